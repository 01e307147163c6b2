//! The sending half of a model client's connection: what its producers and consumers share.

use std::collections::BTreeMap;

use ringcast::wire::{ClientFrame, Hello, VERSION};

use crate::faults::Fault;
use crate::network::SharedSocket;

pub fn hello() -> ClientFrame<'static> {
    let (oldest_version, newest_version) = (VERSION, VERSION);
    ClientFrame::Hello(Hello { oldest_version, newest_version, ..Hello::default() })
}

/// What was asked, and for which of the ledger's consumers.
#[derive(Debug, Clone, Copy)]
pub enum Request {
    Subscribe(usize),
    Unsubscribe(usize),
    Drain(usize),
}

pub struct Line {
    pub socket: SharedSocket,
    pub window: usize,
    /// Those that are not answered yet.
    pub requests: BTreeMap<u32, Request>,
    next_request: u32,
    fault: Option<Fault>,
}

impl Line {
    pub fn new(socket: SharedSocket, fault: Option<Fault>) -> Self {
        let mut line =
            Self { socket, window: 0, requests: BTreeMap::new(), next_request: 0, fault };
        line.send(hello());
        line
    }

    pub fn send(&mut self, mut frame: ClientFrame<'_>) {
        if let Some(fault) = self.fault {
            fault.spoil_input(&mut frame);
        }
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.socket.borrow_mut().to_broker.write(&bytes);
    }

    /// Returns the number to send `request` under.
    pub fn open(&mut self, request: Request) -> u32 {
        self.next_request += 1;
        self.requests.insert(self.next_request, request);
        self.next_request
    }
}
