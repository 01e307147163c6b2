//! A transport's connection to its own broker, which is made again whenever it ends.

use std::convert::Infallible;
use std::io::ErrorKind::WouldBlock;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::select;
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout_at};

use super::Transport;
use super::exporter::Exporter;
use super::importer::Importer;
use crate::session::TRANSPORT_USER_PREFIX;
use crate::wire::framing::Deframer;
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Hello, Refusal, VERSION};

const READ_BYTES: usize = 256 * 1024;
/// The longest time between heartbeats.
const TICK: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

struct Connection<'a> {
    transport: &'a Transport,
    exporter: Exporter,
    /// `None` until WELCOME.
    importer: Option<Importer>,
    output: Vec<u8>,
    tick: Duration,
    next_tick: Instant,
}

pub async fn serve(transport: Rc<Transport>) {
    let name = &transport.settings.name;
    let user = format!("{TRANSPORT_USER_PREFIX}{name}");
    loop {
        if let Ok(stream) = transport.hub.remote.connect(&user, false).await {
            let mut connection = Connection::new(&transport);
            let Err(cause) = connection.run(&stream).await;
            transport.is_aligned.send_replace(false);
            connection.importer.into_iter().for_each(Importer::abandon);
            if cause.code() != ErrorCode::SHUTTING_DOWN && transport.hub.is_ready() {
                tracing::warn!("transport {name:?} connects to the broker again: {cause}");
            }
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

impl<'a> Connection<'a> {
    fn new(transport: &'a Transport) -> Self {
        let mut output = Vec::new();
        let hello = Hello { oldest_version: VERSION, newest_version: VERSION, ..Hello::default() };
        ClientFrame::Hello(hello).write(&mut output);
        let exporter = Exporter::new(&transport.settings.name, transport.peer.clone());
        let next_tick = Instant::now() + TICK;
        Self { transport, exporter, importer: None, output, tick: TICK, next_tick }
    }

    async fn run(&mut self, stream: &UnixStream) -> Result<Infallible, Refusal> {
        let (mut deframer, mut input) = (Deframer::default(), vec![0; READ_BYTES]);
        loop {
            self.work();
            let interest = self.write(stream);
            let work = pin!(self.transport.local_work.notified());
            let _ = timeout_at(self.next_tick, select(pin!(stream.ready(interest)), work)).await;
            match stream.try_read(&mut input) {
                Ok(0) => return Err(lost("its connection ended")),
                Ok(length) => deframer.feed(&input[..length], |frame_type, payload| {
                    self.take(BrokerFrame::read(frame_type, payload)?)
                })?,
                Err(error) if error.kind() == WouldBlock => {}
                Err(error) => return Err(lost(error)),
            }
            // Being ready takes nothing of a task's budget, and other tasks share this thread.
            yield_now().await;
        }
    }

    fn work(&mut self) {
        let Transport { settings, hub, inbox, is_aligned, .. } = self.transport;
        let is_due = Instant::now() >= self.next_tick;
        if is_due {
            self.next_tick = Instant::now() + self.tick;
        }
        let Some(importer) = &mut self.importer else { return };
        importer.pump(&mut inbox.borrow_mut(), &mut self.output);
        if is_due && self.output.is_empty() {
            ClientFrame::Heartbeat.write(&mut self.output);
        }
        if is_due && std::mem::take(&mut self.exporter.has_cancelled) {
            is_aligned.send_replace(false);
        }
        // It is aligned once aligning asks nothing more of the broker.
        if self.exporter.is_answered() && !*is_aligned.borrow() {
            self.exporter.align(hub.config().catalog.exported(&settings.name), &mut self.output);
            if self.exporter.is_answered() {
                self.exporter.forget_refusals();
                is_aligned.send_replace(true);
            }
        }
    }

    /// Returns what to wait for.
    fn write(&mut self, stream: &UnixStream) -> Interest {
        if !self.output.is_empty() {
            match stream.try_write(&self.output) {
                Ok(length) => drop(self.output.drain(..length)),
                Err(error) if error.kind() == WouldBlock => {}
                // Reading finds the broker's reason.
                Err(_) => self.output.clear(),
            }
        }
        match self.output.is_empty() {
            true => Interest::READABLE,
            false => Interest::READABLE | Interest::WRITABLE,
        }
    }

    fn take(&mut self, frame: BrokerFrame<'_>) -> Result<(), Refusal> {
        let Transport { settings, peer, outbox, nats_work, .. } = self.transport;
        let out = &mut self.output;
        match (frame, &mut self.importer) {
            (BrokerFrame::Close(refusal), _) => return Err(refusal),
            (BrokerFrame::Welcome(welcome), importer) => {
                let (window, most) = (welcome.window_bytes, settings.max_backlog);
                *importer = Some(Importer::new(window, most, peer.clone(), out));
                if welcome.heartbeat_interval_ms > 0 {
                    let interval = Duration::from_millis(welcome.heartbeat_interval_ms.into());
                    (self.tick, self.next_tick) = (TICK.min(interval), Instant::now());
                }
            }
            (frame, Some(importer)) => {
                if let Some(frame) = importer.take(frame, out) {
                    self.exporter.take(frame, &mut outbox.borrow_mut(), out)?;
                    nats_work.notify_one();
                }
            }
            (_, None) => {}
        }
        Ok(())
    }
}

fn lost(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::CONNECTION_LOST, cause)
}
