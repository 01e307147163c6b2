//! The HTTP port. This file has the client that its tests share; the console's own tests need a
//! browser, and are in `tests/console`.

mod api;
mod guards;
mod metrics;
mod peers;
mod ports;
mod rights;

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::support::{Broker, PATIENCE, Setup};

const ANY_PORT: &str = "http://127.0.0.1:0";
/// Of every user but `admin`, who has none.
const PASSWORD: &str = "secret-example";

fn start(setup: Setup) -> (Broker, Client) {
    start_with_users(setup, &[], "")
}

/// Returns a client that logs in as `admin`.
fn start_with_users(setup: Setup, users: &[&str], acl: &str) -> (Broker, Client) {
    let folder = TempDir::new().unwrap();
    let users: String = users.iter().map(|user| format!("{user}:{PASSWORD}:\n")).collect();
    fs::write(folder.path().join("people.conf"), users).unwrap();
    fs::write(folder.path().join("rights.conf"), acl).unwrap();
    let setup = setup.set("users", "people.conf").set("acl_list", "rights.conf");
    let broker = setup.set("monitor_listen", ANY_PORT).start_in(folder);
    let client = Client::of(&broker, "http on").login("admin", "");
    (broker, client)
}

#[derive(Debug, Clone)]
struct Client {
    address: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    /// In lower case.
    head: String,
    body: String,
}

impl Client {
    /// For the address in the log's line that has `words`.
    fn of(broker: &Broker, words: &str) -> Self {
        let line = broker.process.await_line(&format!("{words} http://"));
        let address = line.split_once("http://").unwrap().1.split([' ', '"']).next().unwrap();
        Self { address: address.parse().unwrap(), headers: vec![("Host", address.into())] }
    }

    fn without(&self, name: &str) -> Self {
        let headers = self.headers.iter().filter(|(own, _)| *own != name).cloned().collect();
        Self { address: self.address, headers }
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.without(name);
        client.headers.push((name, value.into()));
        client
    }

    fn login(&self, user: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.with("Authorization", &format!("Basic {encoded}"))
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// The status is 0 if the connection ends with no answer.
    fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        let lines = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let request = format!("{method} {path} HTTP/1.1\r\n{}\r\n{body}", String::from_iter(lines));
        let (mut stream, mut bytes) = (self.connect(), Vec::new());
        // A refusal may reset the connection, with part of the request unread.
        let _ = stream.write_all(request.as_bytes());
        let _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_default();
        let status = head.split(' ').nth(1).map_or(0, |status| status.parse().unwrap());
        Reply { status, head: head.to_lowercase(), body: body.into() }
    }

    fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    fn post(&self, content_type: &str, body: &str) -> Reply {
        let client = self.with("Content-Type", content_type);
        client.with("Content-Length", &body.len().to_string()).send("POST", "/api/command", body)
    }

    fn command(&self, command: &str) -> Reply {
        self.post("application/json", &json!({ "command": command }).to_string())
    }

    #[track_caller]
    fn json(&self, resource: &str) -> Json {
        serde_json::from_str(&self.get(&format!("/api/{resource}")).expect(200).body).unwrap()
    }

    /// One field of each row of a resource.
    #[track_caller]
    fn column(&self, resource: &str, field: &str) -> Vec<Json> {
        self.json(resource)["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[field].clone())
            .collect()
    }
}

impl Reply {
    #[track_caller]
    fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }
}
