//! A pair of brokers on one folder, and a link that can be cut and used again.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use ringcast::{Connection, Consumer, Event};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

pub struct Pair {
    /// The active broker, then the standby.
    brokers: [Process; 2],
    commands: [Command; 2],
    pub urls: String,
    _folders: [TempDir; 3],
}

impl Pair {
    pub fn start() -> Self {
        Self::of(Setup::new())
    }

    pub fn of(setup: Setup) -> Self {
        // A standby leaves its port free, so each broker gets a loopback address of its own.
        let urls = [(); 2].map(|()| {
            let ip = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
            format!("tcp://{}", TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap())
        });
        let folders = [(); 3].map(|()| TempDir::new().unwrap());
        let mut commands = [0, 1].map(|side| {
            let setup = setup.clone().listen(&urls[side]).set("ft_active", &urls[1 - side]);
            let mut command = setup.set("server", "pair").command(folders[side].path());
            command.arg("--data").arg(folders[2].path());
            command
        });
        // Where the stores are in a database, each folder has been given a schema of its own.
        let [first, second, _] = folders.each_ref().map(|folder| folder.path().join("stores.conf"));
        std::fs::copy(first, second).unwrap();
        let active = launch(&mut commands[0], "listening on");
        let brokers = [active, launch(&mut commands[1], "standing by")];
        Self { brokers, commands, urls: urls.join(","), _folders: folders }
    }

    #[track_caller]
    pub fn connect(&self) -> Connection {
        Connection::connect(&self.urls).unwrap()
    }

    pub fn client(&self, arguments: &str) -> Command {
        ringcast(&format!("{arguments} --server {}", self.urls))
    }

    /// Kills the active broker, and starts it again once its partner serves.
    pub fn fail_over(&mut self) {
        self.fail_over_by(Signal::KILL);
    }

    pub fn fail_over_by(&mut self, signal: Signal) {
        self.brokers[0].signal(signal);
        self.brokers[0].wait();
        self.brokers.swap(0, 1);
        self.commands.swap(0, 1);
        self.brokers[0].await_line("listening on");
        self.brokers[1] = launch(&mut self.commands[1], "standing by");
    }
}

fn launch(command: &mut Command, awaited: &str) -> Process {
    let process = Process::start(command);
    process.await_line(awaited);
    process
}

/// Passes any number of connections on to a broker.
pub struct Proxy {
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    streams: Mutex<Vec<Arc<TcpStream>>>,
    is_barred: AtomicBool,
    /// Toward the broker, and from it.
    directions: [Direction; 2],
}

#[derive(Default)]
struct Direction {
    is_losing: AtomicBool,
    lost_bytes: AtomicUsize,
}

impl Proxy {
    pub fn to(broker: &Broker) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("tcp://{}", listener.local_addr().unwrap());
        let (state, address) = (Arc::new(State::default()), broker.address);
        let shared = Arc::downgrade(&state);
        thread::spawn(move || {
            while let (Ok((client, _)), Some(state)) = (listener.accept(), shared.upgrade()) {
                let mut streams = state.streams.lock().unwrap();
                if !state.is_barred.load(Ordering::SeqCst) {
                    let ends = [client, TcpStream::connect(address).unwrap()].map(Arc::new);
                    streams.extend(ends.clone());
                    for way in 0..2 {
                        let (ends, state) = (ends.clone(), state.clone());
                        thread::spawn(move || {
                            state.directions[way].copy(&ends[way], &ends[1 - way])
                        });
                    }
                }
            }
        });
        Self { url, state }
    }

    pub fn urls(&self) -> String {
        format!("{0},{0}", self.url)
    }

    #[track_caller]
    pub fn connect(&self) -> Connection {
        Connection::connect(self.urls()).unwrap()
    }

    pub fn lose_requests(&self) {
        self.state.directions[0].is_losing.store(true, Ordering::SeqCst);
    }

    pub fn lose_replies(&self) {
        self.state.directions[1].is_losing.store(true, Ordering::SeqCst);
    }

    pub fn await_loss(&self) {
        let has_lost = |way: &Direction| way.lost_bytes.load(Ordering::SeqCst) > 0;
        wait_until("something is lost", || self.state.directions.iter().any(has_lost));
    }

    /// Ends the connections, and turns new ones away until [`Self::mend`].
    pub fn sever(&self) {
        let mut streams = self.state.streams.lock().unwrap();
        self.state.is_barred.store(true, Ordering::SeqCst);
        streams.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    pub fn mend(&self) {
        for way in &self.state.directions {
            way.is_losing.store(false, Ordering::SeqCst);
            way.lost_bytes.store(0, Ordering::SeqCst);
        }
        self.state.is_barred.store(false, Ordering::SeqCst);
    }

    pub fn cut(&self) {
        self.sever();
        self.mend();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.sever();
    }
}

impl Direction {
    fn copy(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let mut piece = vec![0; 64 * 1024];
        let _ = to.set_nodelay(true);
        while let Ok(length @ 1..) = from.read(&mut piece) {
            if self.is_losing.load(Ordering::SeqCst) {
                self.lost_bytes.fetch_add(length, Ordering::SeqCst);
            } else if to.write_all(&piece[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    }
}

/// Returns once `connection`, whose broker has gone, has been answered by the next.
#[track_caller]
pub fn await_reconnect(connection: &Connection) {
    connection.statistics().unwrap();
}

#[track_caller]
pub fn expect_resubscribed(consumer: &mut Consumer) {
    let event = next_event(consumer);
    assert!(matches!(event, Event::Resubscribed), "{event:?}");
}
