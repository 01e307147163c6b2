//! A client's connection, and the requests that are open on it.

use std::collections::BTreeMap;

use ringcast::wire::framing::Deframer;
use ringcast::wire::{BrokerFrame, ClientFrame};
use ringcast::{ErrorCode, Refusal};

use crate::client::hello;
use crate::faults::Fault;
use crate::network::{Micros, SharedSocket};
use crate::world::Context;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Subscribe,
    Unsubscribe,
    Release,
    Drain,
    Commit,
    Create,
    Delete,
}

pub struct Link {
    socket: SharedSocket,
    deframer: Deframer,
    fault: Option<Fault>,
    requests: BTreeMap<u32, Request>,
    next_request: u32,
    is_closing: bool,
    pub is_gone: bool,
}

impl Link {
    pub fn new(socket: SharedSocket, fault: Option<Fault>) -> Self {
        let (deframer, requests, next_request, is_closing, is_gone) = Default::default();
        let link = Self { socket, deframer, fault, requests, next_request, is_closing, is_gone };
        link.send(hello());
        link
    }

    pub fn send(&self, mut frame: ClientFrame<'_>) {
        self.fault.into_iter().for_each(|fault| fault.spoil_input(&mut frame));
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.socket.borrow_mut().to_broker.write(&bytes);
    }

    pub fn ask<'a>(&mut self, request: Request, frame: impl FnOnce(u32) -> ClientFrame<'a>) {
        self.next_request += 1;
        self.requests.insert(self.next_request, request);
        self.send(frame(self.next_request));
    }

    pub fn answer(&mut self, number: u32) -> Request {
        self.requests.remove(&number).expect("the request is open")
    }

    pub fn awaits(&self, request: Request) -> bool {
        self.requests.values().any(|&open| open == request)
    }

    pub fn assert_answered(&self) {
        assert!(self.requests.is_empty(), "unanswered: {:?}", self.requests);
    }

    pub fn readable_at(&self) -> Micros {
        self.socket.borrow().to_client.readable_at()
    }

    /// The type and payload of each frame that has come, but for heartbeats and CLOSE.
    pub fn receive(&mut self, context: &mut Context) -> Vec<(u8, Vec<u8>)> {
        let mut frames = Vec::new();
        if self.readable_at() > context.now {
            return frames;
        }
        let socket = &mut *self.socket.borrow_mut();
        let bytes = socket.to_client.read(&mut context.random);
        socket.to_client.stalled_until = context.stall();
        let result = self.deframer.feed(&bytes, |frame_type, payload| {
            match BrokerFrame::read(frame_type, payload)? {
                BrokerFrame::Heartbeat => return Ok(()),
                BrokerFrame::Close(reason) => {
                    let is_asked_for = self.is_closing && reason.code() == ErrorCode::CLOSED;
                    assert!(is_asked_for, "a healthy client was disconnected: {reason}");
                    (self.is_gone, socket.to_broker.is_shut) = (true, true);
                }
                _ => frames.push((frame_type, payload.to_vec())),
            }
            context.progress += 1;
            Ok(())
        });
        result.unwrap();
        frames
    }

    pub fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closing, true) {
            self.send(ClientFrame::Close(Refusal::new(ErrorCode::CLOSED, "done")));
        }
    }

    /// All that it has written still arrives, so that the books know which acks count.
    pub fn vanish(&mut self) {
        let socket = &mut *self.socket.borrow_mut();
        (socket.to_broker.is_shut, socket.is_reset, self.is_gone) = (true, true, true);
    }
}
