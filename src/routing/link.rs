//! One connection of a route, from the end of its greetings: the loop that moves frames between the
//! peer, the link's `parts` and its own broker, and keeps time.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::time::{MissedTickBehavior, interval, timeout};

use super::frames::Greeting;
use super::line::Line;
use super::outbound::Outbound;
use super::parts::Parts;
use super::router::{Route, Router};
use crate::broker::routes::{self, Side};
use crate::local::Client;
use crate::wire::refusals::over_limit;
use crate::wire::{ClientFrame, ErrorCode, Refusal};

/// How often timers are looked at, unless heartbeats are faster.
const TICK: Duration = Duration::from_millis(100);
/// How long the commits that are under way get once the peer has gone.
const LAST_COMMITS_TIME: Duration = Duration::from_secs(2);
/// Answers to the peer's frames do not wait for room, so one that never reads is cut off here.
const MAX_UNSENT_BYTES: usize = 32 << 20;

/// The privileged connection, and the one for the peer's consumers.
struct Clients {
    own: Client,
    lending: Client,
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
        let own = Client::connect_privileged(remote, &route.name, &routes::client_id(&route.name))
            .await?;
        Ok(Clients { own, lending: Client::connect(remote, &route.name).await? })
    };
    let ending = match open.await {
        Ok(mut clients) => {
            let own = Outbound::new(clients.own.window_bytes);
            let mut parts = Parts::new(router, route, side, &greeting.reach, own);
            let Err(ending) = run(&mut parts, &mut clients, line, greeting.timeout_ms).await;
            line.close(ending.clone());
            finish(parts, clients).await;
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
    clients: &mut Clients,
    line: &mut Line,
    peer_timeout_ms: u32,
) -> Result<std::convert::Infallible, Refusal> {
    let (own_interval, patience) = parts.desk.terms.config.route_heartbeats;
    let asked = Duration::from_millis(peer_timeout_ms.into()) * 2 / 7;
    let beat = own_interval.into_iter().chain(Some(asked).filter(|it| !it.is_zero())).min();
    let shortest = [beat, clients.own.heartbeat_interval].into_iter().flatten();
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
            clients.own.receive(|frame| parts.hear_broker(frame))?;
            clients.lending.receive_encoded(|frame, frame_type, payload| {
                parts.lending.hear_broker((frame_type, payload), &frame, &mut parts.desk);
                Ok(())
            })?;
        }
        parts.advance(is_tick)?;

        let Parts { desk, lending, .. } = parts;
        if beat.is_some_and(|beat| now - last_sent + period >= beat) && line.has_room() {
            ClientFrame::Heartbeat.write(&mut desk.to_peer);
        }
        if !desk.to_peer.is_empty() {
            if duct.unsent_bytes() + desk.to_peer.len() > MAX_UNSENT_BYTES + longest_telling {
                let megabytes = MAX_UNSENT_BYTES >> 20;
                return Err(over_limit(format_args!("the peer has left {megabytes} MB unread")));
            }
            line.send(&mut desk.to_peer);
            last_sent = now;
        }
        clients.own.send(&mut desk.own.ready, now);
        clients.lending.send(&mut lending.output, now);

        let (reads, mut bell) = (line.has_room(), pin!(duct.bell.notified()));
        tokio::task::coop::consume_budget().await;
        is_tick = poll_fn(|context| {
            let is_tick = ticks.poll_tick(context).is_ready();
            let is_ready = is_tick
                || bell.as_mut().poll(context).is_ready()
                || clients.own.is_ready(reads, !desk.own.ready.is_empty(), context)
                || clients.lending.is_ready(reads, !lending.output.is_empty(), context);
            if is_ready { Poll::Ready(is_tick) } else { Poll::Pending }
        })
        .await;
    }
}

async fn finish(mut parts: Parts<'_>, Clients { mut own, lending }: Clients) {
    parts.lose_peer();
    lending.close(std::mem::take(&mut parts.lending.output)).await;
    // What they commit is then known when the peer sends it again.
    let last_commits = async {
        while parts.kept.is_committing() {
            parts.desk.to_peer.clear();
            parts.desk.own.release();
            own.send(&mut parts.desk.own.ready, Instant::now());
            own.wait(!parts.desk.own.ready.is_empty()).await;
            own.receive(|frame| parts.hear_broker(frame))?;
        }
        Ok::<_, Refusal>(())
    };
    // The stores know them in any case.
    let _ = timeout(LAST_COMMITS_TIME, last_commits).await;
    own.close(std::mem::take(&mut parts.desk.own.ready)).await;
    parts.finish().await;
}
