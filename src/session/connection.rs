//! The life of one connection. Every end has a named reason, which is logged, counted, and sent
//! to the peer.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::admission::{Admission, Seat};
use super::duct::{Duct, RouteEnd, Tiding};
use super::login::{Credentials, LOGIN_TIME, Login, Petition};
use super::token::Token;
use super::{Action, Flow, handshake};
use crate::broker::{ClientKey, Identity, Shard, routes};
use crate::config::Config;
use crate::wire::framing::Deframer;
use crate::wire::refusals::violation;
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, ROUTE, Refusal, Welcome};

/// How long a begun frame may get no further when heartbeats are off.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a closed client has to read its way to the reason, and how long a stranger has.
const LINGER: Duration = Duration::from_secs(30);
const STRANGER_LINGER: Duration = Duration::from_secs(1);

/// What all of a core's connections share.
#[derive(Debug)]
pub struct Host {
    pub shard: Shard,
    pub config: Arc<Config>,
    pub admission: Admission,
    pub now: Instant,
    pub actions: VecDeque<(ClientKey, Action)>,
    pub petitions: Vec<Petition>,
    pub takes_messages: bool,
}

#[derive(Debug)]
pub struct Connection {
    key: ClientKey,
    peer: String,
    phase: Phase,
    deframer: Deframer,
    /// Frames to send ahead of the shard's.
    own_output: Vec<u8>,
    last_received: Instant,
    last_sent: Instant,
    credentials: Credentials,
    /// Whether its HELLO has asked for a route.
    is_route: bool,
    token: Option<Token>,
    /// While an admin command is open: the frames of its answer that have come and not left.
    answer: Option<VecDeque<Vec<u8>>>,
}

#[derive(Debug)]
enum Phase {
    Greeting {
        since: Instant,
    },
    /// The control thread is checking the login.
    Verifying {
        since: Instant,
        client_id: Box<str>,
    },
    Open {
        seat: Seat,
    },
    /// The routing thread speaks on it, and keeps its time.
    Routing {
        duct: Arc<Duct>,
        _seat: Option<Seat>,
    },
    /// Closing a socket with unread input resets it and loses the reason, so input is read and
    /// discarded until the peer hangs up too.
    Closing {
        until: Instant,
        peer_is_done: bool,
        is_flushed: bool,
    },
}

impl Connection {
    pub fn new(key: ClientKey, peer: String, credentials: Credentials, now: Instant) -> Self {
        Self {
            key,
            peer,
            phase: Phase::Greeting { since: now },
            deframer: Deframer::default(),
            own_output: Vec::new(),
            last_received: now,
            last_sent: now,
            credentials,
            token: None,
            answer: None,
            is_route: false,
        }
    }

    pub fn receive(&mut self, bytes: &[u8], host: &mut Host) {
        match &self.phase {
            Phase::Closing { .. } => return,
            Phase::Routing { duct, .. } => {
                return duct.put(bytes).unwrap_or_else(|refusal| self.close(refusal, host));
            }
            _ => {}
        }
        self.last_received = host.now;
        let mut deframer = std::mem::take(&mut self.deframer);
        let result = deframer.feed(bytes, |frame_type, payload| {
            self.handle(ClientFrame::read(frame_type, payload)?, host)
        });
        match (result, &self.phase) {
            (Ok(()), Phase::Verifying { .. } | Phase::Routing { .. })
                if deframer.is_mid_frame() =>
            {
                self.close(impatience(), host)
            }
            (Ok(()), _) => self.deframer = deframer,
            (Err(refusal), Phase::Greeting { .. })
                if matches!(
                    refusal.code(),
                    ErrorCode::MALFORMED_FRAME | ErrorCode::FRAME_TOO_LARGE
                ) =>
            {
                let reason = format!("this is not the Ringcast protocol: {}", refusal.reason());
                self.close(Refusal::new(ErrorCode::BAD_HANDSHAKE, reason), host);
            }
            (Err(refusal), _) => self.close(refusal, host),
        }
    }

    fn handle(&mut self, frame: ClientFrame<'_>, host: &mut Host) -> Result<(), Refusal> {
        match (&self.phase, frame) {
            (
                Phase::Open { .. },
                ClientFrame::Publish(_)
                | ClientFrame::Commit { .. }
                | ClientFrame::NumberedCommit { .. }
                | ClientFrame::CommitTags { .. },
            ) if !host.takes_messages => Ok(()),
            (Phase::Open { .. } | Phase::Verifying { .. }, ClientFrame::Close(_)) => {
                Err(Refusal::new(ErrorCode::CLOSED, "the client closed the connection"))
            }
            (Phase::Open { .. }, ClientFrame::Admin { request, command }) => {
                self.petition(request, command, host)
            }
            (Phase::Open { .. }, frame) => host.shard.request(self.key, frame),
            (Phase::Verifying { .. } | Phase::Routing { .. }, _) => Err(impatience()),
            (_, ClientFrame::Hello(hello)) => {
                handshake::check_version(&hello)?;
                self.token = Token::of(&hello)?;
                self.is_route = hello.features & ROUTE != 0;
                self.credentials.present(&hello, &self.peer);
                match self.credentials.unchecked().filter(|_| host.config.authorization) {
                    Some(login) => {
                        host.petitions.push(Petition::Login(self.key, login));
                        self.phase =
                            Phase::Verifying { since: host.now, client_id: hello.client_id.into() };
                        Ok(())
                    }
                    None => self.open(hello.client_id, host),
                }
            }
            _ => Err(Refusal::new(ErrorCode::BAD_HANDSHAKE, "the first frame is not HELLO")),
        }
    }

    pub fn become_route(&mut self, seat: Option<Seat>) -> RouteEnd {
        let duct = Arc::<Duct>::default();
        self.phase = Phase::Routing { duct: duct.clone(), _seat: seat };
        RouteEnd { client: self.key, duct, address: self.peer.clone() }
    }

    fn open_route(&mut self, host: &mut Host) -> Result<(), Refusal> {
        if !host.config.routing {
            let reason = format!(
                "routing is off at {:?}; write `routing = enabled` in its main file",
                host.config.server_name
            );
            return Err(Refusal::new(ErrorCode::NOT_PERMITTED, reason));
        }
        let identity = Identity::new(&self.peer, "", self.credentials.user());
        if identity.user.chars().count() > 64 || identity.user.contains(char::is_control) {
            let reason = "a server's name has at most 64 characters, and no control character";
            return Err(Refusal::new(ErrorCode::INVALID_NAME, reason));
        }
        let end =
            self.become_route(Some(host.admission.admit("", None, host.config.max_connections)?));
        let welcome = Welcome { features: ROUTE, ..handshake::welcome(&identity, &host.config) };
        self.send(BrokerFrame::Welcome(welcome), host);
        host.petitions.push(Petition::Routing(Tiding::Arrival { end, user: identity.user }));
        Ok(())
    }

    fn open(&mut self, client_id: &str, host: &mut Host) -> Result<(), Refusal> {
        if self.is_route {
            return self.open_route(host);
        } else if routes::peer_of(client_id).is_some() && !self.credentials.is_privileged() {
            return Err(Refusal::new(
                ErrorCode::INVALID_NAME,
                "a client id may not start with $ROUTE$.",
            ));
        }
        let mut identity = Identity::new(&self.peer, client_id, self.credentials.user());
        identity.is_privileged = self.credentials.is_privileged();
        identity.is_transport = self.credentials.is_transport();
        let limit = host.config.max_connections.filter(|_| !self.credentials.is_internal());
        if let Some(token) = self.token {
            identity.join(token.ids(&identity.user));
        }
        let seat = host.admission.admit(client_id, identity.session, limit)?;
        (self.phase, self.last_received) = (Phase::Open { seat }, host.now);
        let mut welcome = handshake::welcome(&identity, &host.config);
        if let Some(token) = self.token {
            token.grant(host.config.failover.reconnect_timeout, &mut welcome);
        }
        self.send(BrokerFrame::Welcome(welcome), host);
        tracing::debug!(peer = %self.peer, ?client_id, user = ?identity.user, "connected");
        host.shard.open(self.key, identity);
        Ok(())
    }

    /// Takes the control thread's word on the login.
    pub fn judge(&mut self, verdict: Result<(), Refusal>, host: &mut Host) {
        let outcome = verdict.and_then(|()| {
            self.credentials.mark_checked();
            self.credentials.check_standing(&host.config)?;
            match &mut self.phase {
                Phase::Verifying { client_id, .. } => {
                    let client_id = std::mem::take(client_id);
                    self.open(&client_id, host)
                }
                _ => Ok(()),
            }
        });
        outcome.unwrap_or_else(|refusal| self.close(refusal, host));
    }

    /// Closes the connection if its user is gone. Returns its login, if that must be checked now.
    pub fn call_roll(&mut self, host: &mut Host) -> Option<Login> {
        if let Err(refusal) = self.credentials.check_standing(&host.config) {
            self.close(refusal, host);
        }
        let is_due = host.config.authorization
            && matches!(self.phase, Phase::Open { .. } | Phase::Routing { .. });
        self.credentials.unchecked().filter(|_| is_due)
    }

    fn petition(&mut self, request: u32, command: &str, host: &mut Host) -> Result<(), Refusal> {
        if self.answer.is_some() {
            let reason = "an admin command came before the answer to the last";
            return Err(violation(reason));
        }
        self.answer = Some(VecDeque::new());
        let (user, login) = (self.credentials.user().into(), self.credentials.unchecked());
        host.petitions.push(Petition::Command {
            client: self.key,
            request,
            user,
            login,
            text: command.into(),
        });
        Ok(())
    }

    /// Takes the frames that answer an admin command.
    pub fn reply(&mut self, is_verified: bool, frames: Vec<Vec<u8>>, host: &mut Host) {
        if is_verified {
            self.credentials.mark_checked();
        }
        if let Some(answer) = &mut self.answer {
            answer.extend(frames);
            host.actions.push_back((self.key, Action::Write));
        }
    }

    fn send(&mut self, frame: BrokerFrame<'_>, host: &mut Host) {
        frame.write(&mut self.own_output);
        host.actions.push_back((self.key, Action::Write));
    }

    pub fn close(&mut self, reason: Refusal, host: &mut Host) {
        let linger = match self.phase {
            Phase::Greeting { .. } | Phase::Verifying { .. } => STRANGER_LINGER,
            Phase::Open { .. } => LINGER,
            // The routing thread reports it.
            Phase::Routing { ref duct, .. } => {
                duct.take(&mut self.own_output);
                duct.end(reason.clone());
                return self.take_leave(reason, STRANGER_LINGER, host);
            }
            Phase::Closing { .. } => return,
        };
        let (peer, code) = (&self.peer, reason.code());
        if matches!(
            code,
            ErrorCode::CLOSED
                | ErrorCode::SHUTTING_DOWN
                | ErrorCode::STORE_FAILED
                | ErrorCode::CONNECTION_LOST
        ) {
            tracing::debug!(%peer, reason = %code, "disconnected: {}", reason.reason());
        } else {
            tracing::warn!(%peer, reason = %code, "disconnected: {}", reason.reason());
        }
        host.shard.close(self.key, peer, &reason, &mut self.own_output);
        self.take_leave(reason, linger, host);
    }

    fn take_leave(&mut self, reason: Refusal, linger: Duration, host: &mut Host) {
        self.phase =
            Phase::Closing { until: host.now + linger, peer_is_done: false, is_flushed: false };
        (self.deframer, self.answer) = Default::default();
        self.send(BrokerFrame::Close(reason), host);
    }

    pub fn hang_up(&mut self, error: Option<io::Error>, host: &mut Host) {
        let reason = match &error {
            Some(error) => Refusal::new(ErrorCode::CONNECTION_LOST, error),
            None if self.deframer.is_mid_frame() => Refusal::new(
                ErrorCode::TRUNCATED_FRAME,
                "the connection ended in the middle of a frame",
            ),
            None => Refusal::new(
                ErrorCode::CONNECTION_LOST,
                "the connection ended without a CLOSE frame",
            ),
        };
        self.close(reason, host);
        if let Phase::Closing { peer_is_done, is_flushed, .. } = &mut self.phase {
            *peer_is_done = true;
            if *is_flushed || error.is_some() {
                host.actions.push_back((self.key, Action::Drop));
            }
        }
    }

    pub fn write_output(&mut self, out: &mut Vec<u8>, host: &mut Host) -> Flow {
        if !self.own_output.is_empty() {
            out.append(&mut std::mem::take(&mut self.own_output));
        }
        if let Some(frame) = self.answer.as_mut().and_then(VecDeque::pop_front) {
            out.extend(frame);
            self.answer.take_if(|rest| rest.is_empty());
        }
        match &self.phase {
            Phase::Routing { duct, .. } => duct.take(out),
            _ => host.shard.write_output(self.key, out),
        }
        if !out.is_empty() {
            self.last_sent = host.now;
        } else if let Phase::Closing { peer_is_done, is_flushed, .. } = &mut self.phase {
            *is_flushed = true;
            if *peer_is_done {
                host.actions.push_back((self.key, Action::Drop));
            }
            return Flow::Finished;
        }
        Flow::Open
    }

    pub fn check_timers(&mut self, host: &mut Host) {
        let (now, heartbeats) = (host.now, host.config.heartbeats);
        match self.phase {
            Phase::Greeting { since } if now - since >= host.config.handshake_timeout => {
                let reason =
                    format!("no handshake came within {:?}", host.config.handshake_timeout);
                self.close(Refusal::new(ErrorCode::HANDSHAKE_TIMEOUT, reason), host);
            }
            Phase::Verifying { since, .. } if now - since >= LOGIN_TIME => {
                let reason = "the broker is checking too many logins; try again";
                self.close(Refusal::new(ErrorCode::TOO_MANY_LOGINS, reason), host);
            }
            Phase::Closing { until, .. } if now >= until => {
                host.actions.push_back((self.key, Action::Drop))
            }
            Phase::Open { ref seat } if seat.is_wanted() => {
                let reason = "another connection is resuming the session";
                self.close(Refusal::new(ErrorCode::SESSION_IN_USE, reason), host);
            }
            Phase::Open { .. } => {
                // Any byte is a sign of life, so a long message may take as long as its link needs.
                let silence = now - self.last_received;
                let (code, limit, what) = if self.deframer.is_mid_frame() {
                    (
                        ErrorCode::STALLED_FRAME,
                        heartbeats.client_timeout.or(Some(STALL_TIMEOUT)),
                        "no more of a frame",
                    )
                } else {
                    (ErrorCode::HEARTBEAT_TIMEOUT, heartbeats.client_timeout, "nothing")
                };
                if let Some(limit) = limit.filter(|&limit| silence >= limit) {
                    return self.close(
                        Refusal::new(code, format!("{what} came from the client for {limit:?}")),
                        host,
                    );
                }
                let is_due = heartbeats
                    .broker_interval
                    .is_some_and(|interval| now - self.last_sent >= interval);
                if is_due && self.own_output.is_empty() {
                    self.send(BrokerFrame::Heartbeat, host);
                }
                self.deframer.shrink();
            }
            Phase::Greeting { .. }
            | Phase::Verifying { .. }
            | Phase::Routing { .. }
            | Phase::Closing { .. } => {}
        }
    }
}

fn impatience() -> Refusal {
    violation("a frame came between HELLO and WELCOME")
}
