//! TLS: traffic through it, who is let in, and the files that set it up.

pub mod authority;
mod files;
mod handshakes;
mod traffic;

use ringcast::{ConnectOptions, Connection};

use self::authority::Authority;
use crate::support::{Broker, Setup};

const HOST: &str = "127.0.0.1";

/// A broker with an `ssl://` listener beside its plain one.
struct Secured {
    broker: Broker,
    url: String,
    ca: String,
}

fn with_listener(setup: Setup) -> Setup {
    setup.set("listen", "ssl://127.0.0.1:0")
}

impl Secured {
    fn start(setup: Setup, authority: &Authority) -> Self {
        Self::start_as_set(setup.set("ssl_server_identity", authority.identity(HOST)), authority)
    }

    /// `setup` has the identity, and clients trust `root`.
    fn start_as_set(setup: Setup, root: &Authority) -> Self {
        let broker = with_listener(setup).start();
        let line = broker.process.await_line("listening on ssl://");
        let url = line.split(' ').find(|word| word.starts_with("ssl://")).unwrap().to_owned();
        Self { broker, url, ca: root.own_file() }
    }

    fn address(&self) -> &str {
        self.url.trim_start_matches("ssl://")
    }

    fn options(&self) -> ConnectOptions {
        ConnectOptions::new(&self.url).tls_ca(&self.ca)
    }

    #[track_caller]
    fn connect(&self) -> Connection {
        Connection::connect(self.options()).unwrap()
    }
}

#[track_caller]
fn refusal(options: impl Into<ConnectOptions>) -> ringcast::Error {
    Connection::connect(options).unwrap_err()
}
