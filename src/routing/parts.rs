//! The parts of a link, and which of them each frame and each change concerns. It does no I/O.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::{JoinHandle, spawn_local};

use super::census::Told;
use super::changed;
use super::desk::Desk;
use super::frames::{Frame, LIVE_STREAM, Reach};
use super::interest::{self, Interest};
use super::kept::Kept;
use super::lending::Lending;
use super::live::{self, Live};
use super::outbound::Outbound;
use super::router::{Route, Router};
use super::sending::{Sending, has_topics};
use super::stand_ins::StandIns;
use super::terms::Terms;
use crate::broker::routes::Side;
use crate::destination::Pattern;
use crate::wire::refusals::violation;
use crate::wire::{BrokerFrame, ClientFrame, Refusal};

pub struct Parts<'a> {
    router: &'a Router,
    route: &'a Route,
    side: Side,
    pub desk: Desk,
    sending: Sending,
    live: Live,
    pub kept: Kept,
    pub lending: Lending,
    interest: Rc<Interest>,
    keeper: Option<JoinHandle<Result<(), Refusal>>>,
    told: Told,
    /// What the peer was last told, once it has been told all that this broker wants.
    told_reach: Option<Reach>,
}

impl<'a> Parts<'a> {
    pub fn new(
        router: &'a Router,
        route: &'a Route,
        side: Side,
        reach: &Reach,
        own: Outbound,
    ) -> Self {
        let mut desk = Desk {
            own,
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
    pub fn follow_router(&mut self) -> Result<(), Refusal> {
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

    pub fn hear_peer(&mut self, frame_type: u8, payload: &[u8]) -> Result<(), Refusal> {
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

    pub fn hear_broker(&mut self, frame: BrokerFrame<'_>) -> Result<(), Refusal> {
        let desk = &mut self.desk;
        match frame {
            BrokerFrame::Deliver { consumer, records } => {
                self.sending.pass(consumer, records, desk)
            }
            BrokerFrame::Window { bytes } => desk.own.window.widen(bytes),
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

    pub fn advance(&mut self, is_tick: bool) -> Result<(), Refusal> {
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

    /// The peer has gone, and with it the twins of this broker's consumers.
    pub fn lose_peer(&mut self) {
        self.router.borrow(&self.route.name, |borrowing| {
            borrowing.disconnect();
            self.router.relay(borrowing);
        });
    }

    /// Leaves what the route's next connection needs to know.
    pub async fn finish(self) {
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
