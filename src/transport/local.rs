//! A transport's connection to its own broker, which is made again whenever it ends.

use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::select;
use tokio::time::sleep;

use super::Transport;
use super::exporter::Exporter;
use super::importer::Importer;
use crate::local::Client;
use crate::session::TRANSPORT_USER_PREFIX;
use crate::wire::{ErrorCode, Refusal};

/// The least time between two tries of a subscription that the broker has cancelled.
const RESUBSCRIBE_PAUSE: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

struct Connection<'a> {
    transport: &'a Transport,
    client: Client,
    exporter: Exporter,
    importer: Importer,
    output: Vec<u8>,
    resubscribe_at: Instant,
}

pub async fn serve(transport: Rc<Transport>) {
    let name = &transport.settings.name;
    let user = format!("{TRANSPORT_USER_PREFIX}{name}");
    loop {
        if let Ok(client) = Client::connect(&transport.hub.remote, &user).await {
            let mut connection = Connection::new(&transport, client);
            let Err(cause) = connection.run().await;
            transport.is_aligned.send_replace(false);
            connection.importer.abandon();
            if cause.code() != ErrorCode::SHUTTING_DOWN && transport.hub.is_ready() {
                tracing::warn!("transport {name:?} connects to the broker again: {cause}");
            }
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

impl<'a> Connection<'a> {
    fn new(transport: &'a Transport, client: Client) -> Self {
        let (Transport { settings, peer, .. }, mut output) = (transport, Vec::new());
        let exporter = Exporter::new(&settings.name, peer.clone());
        let importer =
            Importer::new(client.window_bytes, settings.max_backlog, peer.clone(), &mut output);
        Self { transport, client, exporter, importer, output, resubscribe_at: Instant::now() }
    }

    async fn run(&mut self) -> Result<Infallible, Refusal> {
        let Transport { inbox, outbox, local_work, nats_work, .. } = self.transport;
        loop {
            let now = Instant::now();
            self.importer.pump(&mut inbox.borrow_mut(), &mut self.output);
            self.align(now);
            let Self { client, exporter, importer, output, .. } = self;
            client.send(output, now);
            select(pin!(client.wait(!output.is_empty())), pin!(local_work.notified())).await;
            client.receive(|frame| {
                let Some(frame) = importer.take(frame, output) else { return Ok(()) };
                nats_work.notify_one();
                exporter.take(frame, &mut outbox.borrow_mut(), output)
            })?;
        }
    }

    /// Takes the next step toward the subscriptions that the configuration wants.
    fn align(&mut self, now: Instant) {
        let Transport { settings, hub, is_aligned, .. } = self.transport;
        if now >= self.resubscribe_at && std::mem::take(&mut self.exporter.has_cancelled) {
            self.resubscribe_at = now + RESUBSCRIBE_PAUSE;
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
}
