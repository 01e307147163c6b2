//! One connection of a route, from the end of its greetings: the loop that hands each frame to the
//! part that it concerns, and keeps time.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::census::Told;
use super::frames::{Frame, Greeting, LIVE_STREAM, Reach};
use super::interest::{self, Interest};
use super::kept::Kept;
use super::lending::Lending;
use super::line::{Line, heartbeat};
use super::live::{self, Live};
use super::local::{Outbound, Socket};
use super::router::{Route, Router};
use super::sending::{Sending, has_topics};
use super::stand_ins::StandIns;
use super::terms::Terms;
use super::{changed, over_limit, violation};
use crate::broker::routes::{self, Side};
use crate::destination::Pattern;
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Refusal};

/// How often timers are looked at, unless heartbeats are faster.
const TICK: Duration = Duration::from_millis(100);
/// How long the commits that are under way get once the peer has gone.
const LAST_COMMITS_TIME: Duration = Duration::from_secs(2);
/// Answers to the peer's frames do not wait for room, so one that never reads is cut off here.
const MAX_UNSENT_BYTES: usize = 32 << 20;

/// What the parts of a link share.
#[derive(Debug)]
pub struct Desk {
    pub own: Outbound,
    pub to_peer: Vec<u8>,
    pub terms: Terms,
    pub stand_ins: StandIns,
    pub now: Instant,
}

/// All of a link that does no I/O.
struct Parts<'a> {
    router: &'a Router,
    route: &'a Route,
    side: Side,
    desk: Desk,
    sending: Sending,
    live: Live,
    kept: Kept,
    lending: Lending,
    interest: Rc<Interest>,
    keeper: Option<JoinHandle<Result<(), Refusal>>>,
    told: Told,
    /// What the peer was last told, once it has been told all that this broker wants.
    told_reach: Option<Reach>,
}

/// The privileged connection, and the one for the peer's consumers.
struct Sockets {
    own: Socket,
    lending: Socket,
}

/// Serves a connection that the router has attached to `route`, and returns why it ended.
pub async fn serve(router: &Router, route: &Route, line: &mut Line, greeting: Greeting) -> Refusal {
    let (remote, side) = (&router.hub.remote, Side::of(&greeting.name, &greeting.zone));
    let set_side = async |side: Option<Side>| {
        let peer = route.name.clone();
        remote.on_each_core(move |shard| shard.set_route(&peer, side.clone())).await
    };
    let open = async {
        set_side(Some(side.clone())).await?;
        // The receipts of an earlier connection's last commits must be in their stores.
        remote.settle().await?;
        let own = Socket::open(remote, &route.name, &routes::client_id(&route.name)).await?;
        Ok(Sockets { own, lending: Socket::open(remote, &route.name, "").await? })
    };
    let ending = match open.await {
        Ok(mut sockets) => {
            let mut parts = Parts::new(router, route, side, &greeting.reach);
            let Err(ending) = run(&mut parts, &mut sockets, line, greeting.timeout_ms).await;
            line.close(ending.clone());
            parts.finish(sockets).await;
            ending
        }
        Err(refusal) => refusal,
    };
    // It fails only if the broker is stopping.
    let _ = set_side(None).await;
    ending
}

async fn run(
    parts: &mut Parts<'_>,
    sockets: &mut Sockets,
    line: &mut Line,
    peer_timeout_ms: u32,
) -> Result<std::convert::Infallible, Refusal> {
    let (own_interval, patience) = parts.desk.terms.config.route_heartbeats;
    let asked = Duration::from_millis(peer_timeout_ms.into()) * 2 / 7;
    let beat = own_interval.into_iter().chain(Some(asked).filter(|it| !it.is_zero())).min();
    let shortest = [beat, sockets.own.heartbeat_interval()].into_iter().flatten();
    let period = shortest.map(|it| it / 2).fold(TICK, Duration::min).max(Duration::from_millis(1));
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut last_heard, mut last_sent, mut is_tick) = (Instant::now(), Instant::now(), false);
    let duct = line.duct().clone();
    // All that this broker wants is told at once, and comes on top of the limit.
    let mut longest_telling = 0;
    loop {
        let now = Instant::now();
        parts.desk.now = now;
        parts.follow_router()?;
        longest_telling = parts.desk.to_peer.len().max(longest_telling);
        if line.receive(|frame_type, payload| parts.hear_peer(frame_type, payload))? {
            last_heard = now;
        } else if let Some(patience) = patience.filter(|&it| now - last_heard > it) {
            let reason = format!("nothing came over the route for {patience:?}");
            return Err(Refusal::new(ErrorCode::HEARTBEAT_TIMEOUT, reason));
        }
        if line.has_room() {
            sockets.own.receive(|_, _, frame| parts.hear_broker(frame))?;
            sockets.lending.receive(|frame_type, payload, frame| {
                parts.lending.hear_broker((frame_type, payload), &frame, &mut parts.desk);
                Ok(())
            })?;
        }
        parts.advance(is_tick)?;

        let Parts { desk, lending, .. } = parts;
        if beat.is_some_and(|beat| now - last_sent + period >= beat) && line.has_room() {
            heartbeat(&mut desk.to_peer);
        }
        if !desk.to_peer.is_empty() {
            if duct.unsent_bytes() + desk.to_peer.len() > MAX_UNSENT_BYTES + longest_telling {
                let megabytes = MAX_UNSENT_BYTES >> 20;
                return Err(over_limit(format_args!("the peer has left {megabytes} MB unread")));
            }
            line.send(&mut desk.to_peer);
            last_sent = now;
        }
        sockets.own.send(&mut desk.own.ready, now)?;
        sockets.lending.send(&mut lending.output, now)?;

        let (reads, mut bell) = (line.has_room(), pin!(duct.bell.notified()));
        tokio::task::coop::consume_budget().await;
        is_tick = poll_fn(|context| {
            let is_tick = ticks.poll_tick(context).is_ready();
            let is_ready = is_tick
                || bell.as_mut().poll(context).is_ready()
                || sockets.own.is_ready(reads, !desk.own.ready.is_empty(), context)
                || sockets.lending.is_ready(reads, !lending.output.is_empty(), context);
            if is_ready { Poll::Ready(is_tick) } else { Poll::Pending }
        })
        .await;
    }
}

impl<'a> Parts<'a> {
    fn new(router: &'a Router, route: &'a Route, side: Side, reach: &Reach) -> Self {
        let mut desk = Desk {
            own: Outbound::new(),
            to_peer: Vec::new(),
            terms: Terms::new(&route.name, route.peer.clone(), router.hub.config()),
            stand_ins: StandIns::new(router.stand_ins.clone()),
            now: Instant::now(),
        };
        desk.terms.secrets = secrets(reach);
        route.peer.mark_waiting(None);
        router.borrow(&route.name, |borrowing| borrowing.connect());
        Self {
            router,
            route,
            side,
            sending: Sending::open(&mut desk),
            live: Live::open(&mut desk),
            kept: Kept::new(route.seen.take()),
            lending: Lending::default(),
            interest: Rc::default(),
            keeper: None,
            told: Told::default(),
            told_reach: None,
            desk,
        }
    }

    /// Acts on what has changed at this broker, and tells the peer.
    fn follow_router(&mut self) -> Result<(), Refusal> {
        let Self { router, desk, side, .. } = self;
        let changes = self.route.take_changes()?;
        if changes.is_reconfigured {
            desk.terms.reconfigure(router.hub.config());
            if has_topics(&desk.terms.config) != self.sending.has_topics {
                return Err(changed("the topics have changed, and the route starts anew"));
            }
            self.lending.check(&desk.terms)?;
            self.sending.revise(desk);
            self.live.revise(desk);
        }
        let (is_first, mut patterns) = (self.told_reach.is_none(), changes.patterns);
        if is_first || changes.is_reconfigured || changes.has_new_reach {
            let reach = router.reach_for(side);
            if self.told_reach.as_ref() != Some(&reach) {
                Frame::Reach(self.told_reach.insert(reach).clone()).write(&mut desk.to_peer);
            }
        }
        let census = router.census.borrow();
        if is_first || changes.is_reconfigured {
            patterns.extend(census.patterns().cloned());
        }
        self.told.update(patterns, (&census, &desk.terms.config.catalog), side, &mut desk.to_peer);
        if is_first {
            Frame::InterestEnd.write(&mut desk.to_peer);
        }
        Ok(())
    }

    fn hear_peer(&mut self, frame_type: u8, payload: &[u8]) -> Result<(), Refusal> {
        let desk = &mut self.desk;
        match Frame::read(frame_type, payload)? {
            Some(Frame::Batch { stream: LIVE_STREAM, records }) => {
                self.live.receive(records, desk)?
            }
            Some(Frame::Batch { stream, records }) => self.kept.receive(stream, records, desk)?,
            Some(Frame::Grant { stream, bytes, settled }) => {
                self.sending.grant(stream, bytes, settled, desk)?
            }
            Some(Frame::StreamEnd(stream)) => self.kept.end_stream(stream),
            Some(Frame::Interest(pattern, level)) => self.interest.set(pattern, level)?,
            Some(Frame::InterestEnd) => self.interest.complete(),
            Some(Frame::Reach(reach)) => {
                let secrets = secrets(&reach);
                self.router.set_reach(self.route, reach)?;
                if std::mem::replace(&mut desk.terms.secrets, secrets) != desk.terms.secrets {
                    self.live.revise(desk);
                }
            }
            Some(Frame::Greeting(_)) => return Err(violation("a greeting came a second time")),
            None if frame_type < 0x80 => self.lending.hear_peer(frame_type, payload, desk)?,
            None => {
                let frame = BrokerFrame::read(frame_type, payload)?;
                self.router.borrow(&self.route.name, |it| it.hear_peer(frame, desk))?
            }
        }
        Ok(())
    }

    fn hear_broker(&mut self, frame: BrokerFrame<'_>) -> Result<(), Refusal> {
        let desk = &mut self.desk;
        match frame {
            BrokerFrame::Deliver { consumer, records } => {
                self.sending.pass(consumer, records, desk)
            }
            BrokerFrame::Window { bytes } => desk.own.widen(bytes),
            BrokerFrame::Pause { producer: live::PRODUCER, .. } => self.live.pauses += 1,
            BrokerFrame::Resume { producer: live::PRODUCER, .. } => self.live.pauses -= 1,
            BrokerFrame::Subscribed { request, .. } => {
                self.sending.subscribed(request);
                desk.stand_ins.answer(request, true, &mut desk.own);
            }
            BrokerFrame::Done { request } => {
                self.kept.answer(request, Ok(()), desk);
                self.sending.done(request, desk);
                desk.stand_ins.answer(request, true, &mut desk.own);
            }
            BrokerFrame::Failed { request, refusal } => {
                self.kept.answer(request, Err(&refusal), desk);
                desk.stand_ins.answer(request, false, &mut desk.own);
                self.sending.lose(request, &refusal, desk)?;
            }
            BrokerFrame::Cancel { consumer, refusal } => {
                self.sending.lose(consumer, &refusal, desk)?
            }
            _ => {}
        }
        Ok(())
    }

    fn advance(&mut self, is_tick: bool) -> Result<(), Refusal> {
        let Self { router, route, desk, .. } = self;
        if self.keeper.is_none() && self.sending.is_ready() {
            let (interest, remote) = (self.interest.clone(), router.hub.remote.clone());
            let keeper =
                interest::keep(interest, Arc::clone(&route.name), self.side.clone(), remote);
            self.keeper = Some(spawn_local(keeper));
        }
        desk.own.release();
        // A message is not shown before there is a way back for its reply.
        let may_deliver = desk.own.holds == 0;
        self.live.advance(is_tick, desk)?;
        self.kept.advance(desk);
        while let Some((stand_in, stream)) = desk.stand_ins.take_excess() {
            self.sending.end(stream, desk);
            let (request, kind, name) = (desk.own.next_number(), stand_in.kind(), stand_in.name());
            desk.own.send(&ClientFrame::DeleteTemporary { request, kind, name });
        }
        router.borrow(&route.name, |borrowing| {
            desk.to_peer.append(&mut borrowing.to_peer);
            if may_deliver {
                router.relay(borrowing);
            }
        });
        Ok(())
    }

    async fn finish(mut self, Sockets { mut own, lending }: Sockets) {
        self.router.borrow(&self.route.name, |borrowing| {
            borrowing.disconnect();
            self.router.relay(borrowing);
        });
        lending.close(std::mem::take(&mut self.lending.output)).await;
        // What they commit is then known when the peer sends it again.
        let last_commits = async {
            while self.kept.is_committing() {
                self.desk.to_peer.clear();
                self.desk.own.release();
                own.send(&mut self.desk.own.ready, Instant::now())?;
                let writes = !self.desk.own.ready.is_empty();
                let poll = |is_ready| if is_ready { Poll::Ready(()) } else { Poll::Pending };
                poll_fn(|context| poll(own.is_ready(true, writes, context))).await;
                own.receive(|_, _, frame| self.hear_broker(frame))?;
            }
            Ok::<_, Refusal>(())
        };
        // The stores know them in any case.
        let _ = timeout(LAST_COMMITS_TIME, last_commits).await;
        own.close(self.desk.own.ready).await;
        self.route.seen.replace(self.kept.seen);
        self.interest.end();
        if let Some(keeper) = self.keeper {
            // It fails only if the broker is stopping.
            let _ = keeper.await;
        }
    }
}

fn secrets(reach: &Reach) -> Vec<Pattern> {
    reach.secrets.iter().filter_map(|secret| Pattern::new(secret).ok()).collect()
}
