//! How two brokers come to have a route: each greets the other, judges the other's greeting, and
//! attaches the connection. At its end, the cause is reported.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::frames::{Frame, Greeting};
use super::line::Line;
use super::router::{Attachment, Changes, Route, Router};
use super::{interest, link, not_permitted};
use crate::broker::routes::Side;
use crate::config::Zone;
use crate::wire::refusals::violation;
use crate::wire::{ErrorCode, Refusal};

/// It covers a login that waits to be checked.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
/// How often a connection looks whether the one that it replaces has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A connection that ends so has made way for another of the same route.
pub const REPLACED: ErrorCode = ErrorCode::ALREADY_EXISTS;
/// A connection that ends so is the last of its route.
pub const DELETED: ErrorCode = ErrorCode::NOT_FOUND;

/// Serves a connection that the server `user` has made.
pub async fn accept(router: Rc<Router>, mut line: Line, user: String) {
    let route = match router.route(&user) {
        Ok(route) => route,
        Err(refusal) => return line.close(refusal),
    };
    let handshake = async {
        let theirs = receive(&mut line).await?;
        if theirs.name != user {
            return Err(violation("a server must log in under its own name"));
        }
        attach(&router, &route, &line, &theirs, false).await?;
        greet(&router, &line, &user, &theirs.zone);
        Ok(theirs)
    };
    match within_time(handshake).await {
        Ok(theirs) => serve(&router, &route, line, theirs).await,
        Err(refusal) => {
            report_failure(&router, &route, &refusal);
            line.close(refusal);
        }
    }
}

pub async fn within_time<T>(
    handshake: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Refusal> {
    timeout(HANDSHAKE_TIME, handshake).await.unwrap_or_else(|_| {
        let reason = format!("the route's handshake took over {HANDSHAKE_TIME:?}");
        Err(Refusal::new(ErrorCode::HANDSHAKE_TIMEOUT, reason))
    })
}

pub fn greet(router: &Router, line: &Line, peer: &str, zone: &Zone) {
    let (_, patience) = router.hub.config().route_heartbeats;
    let greeting = Greeting {
        name: router.name.clone(),
        instance: router.instance,
        zone: zone.clone(),
        timeout_ms: patience.map_or(0, |it| u32::try_from(it.as_millis()).unwrap_or(u32::MAX)),
        reach: router.reach_for(&Side::of(peer, zone)),
    };
    let mut bytes = Vec::new();
    Frame::Greeting(greeting).write(&mut bytes);
    line.send(&mut bytes);
}

pub async fn receive(line: &mut Line) -> Result<Greeting, Refusal> {
    let (frame_type, payload) = line.next_frame().await?;
    match Frame::read(frame_type, &payload)? {
        Some(Frame::Greeting(greeting)) => Ok(greeting),
        _ => Err(violation("a route's first frame is not a greeting")),
    }
}

/// Makes `line` the route's connection, unless that would be wrong.
pub async fn attach(
    router: &Router,
    route: &Route,
    line: &Line,
    theirs: &Greeting,
    is_dialed: bool,
) -> Result<(), Refusal> {
    let Greeting { name, instance, zone, reach, .. } = theirs;
    if *name == router.name && *instance == router.instance {
        return Err(not_permitted("the route leads to its own broker"));
    } else if *name == router.name {
        return Err(duplicate_name(name));
    }
    // When both dial at once, both keep the connection that the lesser name has made.
    let is_preferred = is_dialed == (router.name < *name);
    loop {
        let rival = route
            .attachment
            .borrow()
            .as_ref()
            .map(|it| (it.instance, it.is_dialed, it.dismissal.is_some()));
        let replaced = || Refusal::new(REPLACED, "the route has another connection");
        match rival {
            None => break,
            Some((.., true)) => {}
            Some((other, ..)) if other != *instance => return Err(duplicate_name(name)),
            Some((_, other, _)) if other != is_dialed && !is_preferred => return Err(replaced()),
            Some(_) => _ = route.stir(|it| it.dismissal = Some(replaced())),
        }
        sleep(POLL_INTERVAL).await;
    }
    let (config, side) = (router.hub.config(), Side::of(name, zone));
    if let Some(section) = config.route(name).filter(|section| section.zone != *zone) {
        let (own, ours) = (&router.name, &section.zone);
        return Err(not_permitted(format_args!(
            "{own:?} has the route in the {ours}, and {name:?} in the {zone}"
        )));
    } else if router.has_rival_of(zone) {
        let own = &router.name;
        return Err(not_permitted(format_args!("at {own:?}, the {zone} is of the other type")));
    }
    router.check_reach(name, &side, reach)?;
    route.attachment.replace(Some(Attachment {
        instance: *instance,
        is_dialed,
        zone: zone.clone(),
        side,
        reach: reach.clone(),
        duct: line.duct().clone(),
        changes: Changes::default(),
        dismissal: None,
    }));
    router.stir_all(|attachment| attachment.changes.has_new_reach = true);
    Ok(())
}

/// Serves a connection that has been attached, and reports why it ended.
pub async fn serve(router: &Router, route: &Route, mut line: Line, theirs: Greeting) {
    route.peer.mark_up(line.address());
    router.announce("connect", &route.name, None);
    let ending = link::serve(router, route, &mut line, theirs).await;
    line.close(ending.clone());
    // The route may have been deleted while its connection was ending for another cause.
    let dismissal = route.take_changes().err();
    let is_deleted =
        [Some(&ending), dismissal.as_ref()].iter().flatten().any(|it| it.code() == DELETED);
    if is_deleted && !route.is_tended.get() {
        forget(router, route).await;
    } else if ending.code() != REPLACED || dismissal.is_none() {
        route.peer.mark_down(ending.reason());
    }
    router.announce("disconnect", &route.name, Some(&ending));
    if !matches!(ending.code(), REPLACED | DELETED | ErrorCode::CLOSED | ErrorCode::SHUTTING_DOWN) {
        router.announce("error", &route.name, Some(&ending));
    }
    route.attachment.take();
    router.stir_all(|attachment| attachment.changes.has_new_reach = true);
    route.bell.notify_one();
}

/// Drops what is kept for a route that has been deleted.
pub async fn forget(router: &Router, route: &Route) {
    match interest::forget(&route.name, &router.hub.remote).await {
        Ok(()) => tracing::info!("route {:?} has been deleted", route.name),
        Err(refusal) => tracing::warn!("route {:?} is not wholly deleted: {refusal}", route.name),
    }
    if !route.is_tended.get() {
        router.remove(route);
    }
}

/// A connection has failed before it was attached.
pub fn report_failure(router: &Router, route: &Route, why: &Refusal) {
    if why.code() == REPLACED {
        return;
    } else if route.is_attached() {
        let reason = why.reason().escape_debug();
        tracing::warn!("a second connection of route {:?} is refused: {reason}", route.name);
    } else if !route.peer.mark_down(why.reason()) {
        return;
    }
    router.announce("error", &route.name, Some(why));
}

pub fn duplicate_name(name: &str) -> Refusal {
    not_permitted(format_args!("two servers are named {name:?}; give each its own `server` name"))
}
