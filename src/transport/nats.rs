//! A transport's connection to NATS: making it, telling how it is, and the messages both ways.
//! Once it has been made, the official client makes it again and restores its subscriptions.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ClientError, ConnectErrorKind, ConnectOptions, Event, Subscriber};
use foldhash::HashMap;
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::task::coop::{consume_budget, unconstrained};
use tokio::task::{JoinHandle, spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::Transport;
use super::backlog::Parcel;
use super::coverage::{Coverage, Difference};
use super::mapping::{self, Outgoing};
use crate::clock::wall_clock_ms;
use crate::config::{NatsLogin, NatsTransport};
use crate::destination::{Destination, DestinationKind};

/// A server that has left two pings unanswered when the third is due is given up.
const PING_INTERVAL: Duration = Duration::from_secs(3);
const CONNECT_TIME: Duration = Duration::from_secs(3);
/// The pause before a try grows by a step for each that has failed, up to a second.
const RETRY_STEP: Duration = Duration::from_millis(50);
const MAX_RETRY_STEPS: usize = 20;
/// Events may be lost when there are many, so the connection's state is also looked at this often.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// The exports that the client may hold beyond the outbox, and its events that may wait.
const CLIENT_CAPACITY: usize = 128;
/// More than the client reads in one turn, after which its subscriptions are emptied.
const SUBSCRIPTION_CAPACITY: usize = 1 << 20;
const LOST: &str = "the connection has been lost, and no server can be reached";

pub struct Nats {
    pub transport: Rc<Transport>,
    client: OnceCell<Client>,
    queues: RefCell<Subscriptions>,
    topics: RefCell<Subscriptions>,
}

/// One for each entry with `import`.
#[derive(Default)]
struct Subscriptions {
    coverage: Coverage,
    readers: HashMap<u32, JoinHandle<()>>,
}

impl Nats {
    pub fn start(transport: Rc<Transport>) -> Rc<Self> {
        let (client, queues, topics) = Default::default();
        let nats = Rc::new(Self { transport, client, queues, topics });
        spawn_local(nats.clone().watch());
        spawn_local(nats.clone().export());
        nats
    }

    /// The client, while it is connected.
    fn connected(&self) -> Option<&Client> {
        self.client.get().filter(|client| client.connection_state() == State::Connected)
    }

    fn subscriptions(&self, kind: DestinationKind) -> &RefCell<Subscriptions> {
        match kind {
            DestinationKind::Queue => &self.queues,
            DestinationKind::Topic => &self.topics,
        }
    }

    /// Subscribes to what the configuration imports, and to nothing else.
    pub async fn align(self: &Rc<Self>) {
        let Some(client) = self.client.get() else { return };
        let Transport { settings: NatsTransport { name, .. }, hub, .. } = &*self.transport;
        let mut has_added = false;
        for kind in [DestinationKind::Queue, DestinationKind::Topic] {
            let Subscriptions { coverage, readers } = &mut *self.subscriptions(kind).borrow_mut();
            let Difference { added, removed } =
                coverage.align(&hub.config().catalog.imported(kind, name));
            removed.iter().filter_map(|it| readers.remove(it)).for_each(|reader| reader.abort());
            for (number, pattern) in added {
                let (nats, client) = (self.clone(), client.clone());
                let reader = async move {
                    match subscribe(&client, pattern.as_str()).await {
                        Ok(subscriber) => nats.import(kind, number, subscriber).await,
                        Err(cause) => {
                            let name = &nats.transport.settings.name;
                            tracing::warn!("transport {name:?} cannot import {pattern}: {cause}");
                        }
                    }
                };
                readers.insert(number, spawn_local(reader));
                has_added = true;
            }
        }
        // The readers subscribe as soon as they run.
        yield_now().await;
        if has_added && self.connected().is_some() {
            let _ = client.flush().await;
        }
    }

    /// Returns once the broker's last exports have gone to the server, unless that is down.
    pub async fn finish(&self) {
        let _ = self.transport.is_aligned.subscribe().wait_for(|&is_aligned| !is_aligned).await;
        while let Some(client) = self.connected() {
            let is_empty = self.transport.outbox.borrow().is_empty();
            if client.flush().await.is_err() || is_empty {
                break;
            }
        }
    }

    async fn watch(self: Rc<Self>) {
        let Transport { settings, peer, nats_work, .. } = &*self.transport;
        let (sender, mut events) = mpsc::channel(CLIENT_CAPACITY);
        let mut failures = 0;
        let client = loop {
            match connect(settings, sender.clone()).await {
                Ok(client) => break client,
                Err(cause) => drop(peer.mark_down(cause)),
            }
            failures += 1;
            sleep(retry_pause(failures)).await;
        };
        let _ = self.client.set(client);
        let _ = timeout(WATCH_INTERVAL, self.align()).await;
        let (address, mut problem) = (settings.urls.join(","), LOST.to_owned());
        loop {
            if self.connected().is_some() {
                LOST.clone_into(&mut problem);
                peer.mark_up(&address);
                nats_work.notify_one();
            } else {
                peer.mark_down(&problem);
            }
            match timeout(WATCH_INTERVAL, events.recv()).await {
                // The client may be back already, and that is still to be told and counted.
                Ok(Some(Event::Disconnected)) => drop(peer.mark_down(LOST)),
                Ok(Some(Event::ClientError(ClientError::Other(cause)))) => {
                    let is_plain = cause == ConnectErrorKind::Io.to_string();
                    problem = if is_plain { LOST.into() } else { explain(cause) };
                }
                Ok(Some(Event::ServerError(error))) => {
                    let cause = format!("the server says: {error}");
                    let messages = cause.contains("Violation for Publish").into();
                    peer.note_dropped(messages, cause);
                }
                Ok(Some(Event::SlowConsumer(_))) => {
                    peer.note_dropped(1, "the transport lags behind its subjects");
                }
                _ => {}
            }
        }
    }

    async fn import(&self, kind: DestinationKind, number: u32, mut subscriber: Subscriber) {
        let Transport { settings, peer, inbox, local_work, .. } = &*self.transport;
        // Without a budget, so that messages gather in the inbox, which counts their bytes.
        while let Some(message) = unconstrained(subscriber.next()).await {
            let subject = message.subject.as_str();
            // A status is the server's own word, such as that a request has no responder.
            if message.status.is_some()
                || !self.subscriptions(kind).borrow().coverage.is_answerable(number, subject)
            {
                continue;
            }
            peer.count_received(1);
            let parcel = Destination::new(kind, subject).map_err(Into::into).and_then(|it| {
                let bytes = mapping::import(&message, kind, settings, wall_clock_ms())?;
                Ok::<_, crate::wire::Refusal>(Parcel { destination: it, bytes })
            });
            match parcel {
                Ok(parcel) => inbox.borrow_mut().push(parcel),
                Err(cause) => peer.note_dropped(1, format_args!("subject {subject}: {cause}")),
            }
            local_work.notify_one();
        }
    }

    async fn export(self: Rc<Self>) {
        let Transport { peer, outbox, nats_work, .. } = &*self.transport;
        loop {
            let next = self.connected().and_then(|it| Some((it, outbox.borrow_mut().pop()?)));
            let Some((client, parcel)) = next else {
                nats_work.notified().await;
                continue;
            };
            match self.publish(client, &parcel).await {
                Ok(()) => peer.count_sent(1),
                Err(cause) => {
                    peer.note_dropped(1, format_args!("{}: {cause}", parcel.destination));
                    consume_budget().await;
                }
            }
        }
    }

    async fn publish(&self, client: &Client, parcel: &Parcel) -> Result<(), String> {
        let (settings, most) = (&self.transport.settings, client.max_payload());
        let Outgoing { subject, reply, headers, payload } =
            mapping::export(parcel, settings, most, wall_clock_ms())?;
        let outcome = match reply {
            Some(reply) => {
                client.publish_with_reply_and_headers(subject, reply, headers, payload).await
            }
            None if headers.is_empty() => client.publish(subject, payload).await,
            None => client.publish_with_headers(subject, headers, payload).await,
        };
        outcome.map_err(|error| error.to_string())
    }
}

async fn subscribe(client: &Client, pattern: &str) -> Result<Subscriber, String> {
    let subject = mapping::subject(pattern)?;
    client.subscribe(subject).await.map_err(|error| error.to_string())
}

fn retry_pause(failures: usize) -> Duration {
    RETRY_STEP * failures.min(MAX_RETRY_STEPS) as u32
}

async fn connect(settings: &NatsTransport, events: mpsc::Sender<Event>) -> Result<Client, String> {
    let mut options = match &settings.login {
        NatsLogin::None => ConnectOptions::new(),
        NatsLogin::User(user, password) => {
            ConnectOptions::with_user_and_password(user.clone(), password.expose().into())
        }
        NatsLogin::Token(token) => ConnectOptions::with_token(token.expose().into()),
        NatsLogin::CredentialsFile(path) => ConnectOptions::with_credentials_file(readable(path)?)
            .await
            .map_err(|error| unreadable(path, &error))?,
    };
    if let Some(trusted) = &settings.trusted {
        options = options.add_root_certificates(readable(trusted)?);
    }
    if let Some((certificates, key)) = &settings.identity {
        options = options.add_client_certificate(readable(certificates)?, readable(key)?);
    }
    let options = options
        .name(format!("ringcast {}", settings.name))
        .no_echo()
        .ping_interval(PING_INTERVAL)
        .connection_timeout(CONNECT_TIME)
        .reconnect_delay_callback(|tries| retry_pause(tries.saturating_sub(1)))
        .client_capacity(CLIENT_CAPACITY)
        .subscription_capacity(SUBSCRIPTION_CAPACITY)
        .event_callback(move |event| {
            let events = events.clone();
            async move { drop(events.send(event).await) }
        });
    options.connect(&settings.urls).await.map_err(|error| explain(error.to_string()))
}

fn explain(cause: String) -> String {
    if cause.starts_with(&ConnectErrorKind::AuthorizationViolation.to_string()) {
        "the server refuses the login: the user, password, token or credentials are wrong".into()
    } else {
        format!("cannot connect: {cause}")
    }
}

/// The client's own error would not name the file.
fn readable(path: &Path) -> Result<PathBuf, String> {
    std::fs::File::open(path).map(|_| path.into()).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}
