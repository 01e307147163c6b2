//! A session's heartbeats, with the client and with the broker.

use std::time::{Duration, Instant};

use crate::textual::number;
use crate::wire::{ErrorCode, Refusal};

const SHORTEST_INTERVAL_MS: u64 = 500;
/// How long a begun frame may get no further.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TICK: Duration = Duration::from_secs(1);
const SHORTEST_TICK: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub struct Pulse {
    /// When bytes last came from the client.
    pub heard: Instant,
    /// When bytes last left for the client.
    pub spoken: Instant,
    reported: Instant,
    to_client: Option<Duration>,
    from_client: Option<Duration>,
    to_broker: Option<Duration>,
    /// The time that the handshake may take, until it is over.
    handshake: Option<Duration>,
}

impl Pulse {
    pub fn new(handshake: Duration, now: Instant) -> Self {
        Self {
            heard: now,
            spoken: now,
            reported: now,
            to_client: None,
            from_client: None,
            to_broker: None,
            handshake: Some(handshake),
        }
    }

    /// Takes the `heart-beat` header of CONNECT.
    pub fn negotiate(&mut self, offer: &str) -> Result<(), Refusal> {
        let (sends, wants) = offer.split_once(',').unwrap_or((offer, ""));
        let read = |text| {
            let interval = number("a half of heart-beat", text, u32::MAX.into())?;
            Ok::<_, Refusal>(period(interval).map(|it| it.max(milliseconds(SHORTEST_INTERVAL_MS))))
        };
        (self.from_client, self.to_client) = (read(sends)?, read(wants)?);
        Ok(())
    }

    /// Returns the `heart-beat` header of CONNECTED.
    pub fn start(&mut self, broker_interval_ms: u32, now: Instant) -> String {
        (self.to_broker, self.handshake) = (period(broker_interval_ms.into()), None);
        self.heard = now;
        let [sends, wants] = [self.to_client, self.from_client].map(Option::unwrap_or_default);
        format!("{},{}", sends.as_millis(), wants.as_millis())
    }

    pub fn tick_interval(&self) -> Duration {
        let periods = [self.to_client, self.from_client, self.to_broker, self.handshake];
        let quarters = periods.into_iter().flatten().map(|period| period / 4);
        quarters.fold(LONGEST_TICK, Duration::min).max(SHORTEST_TICK)
    }

    /// Due at half the interval, since a tick may come a quarter later.
    pub fn is_client_due(&self, now: Instant) -> bool {
        self.to_client.is_some_and(|interval| now - self.spoken >= interval / 2)
    }

    /// Whether to send the broker a heartbeat, which the caller then does.
    pub fn take_broker_turn(&mut self, now: Instant) -> bool {
        let is_due = self.to_broker.is_some_and(|interval| now - self.reported >= interval / 2);
        self.reported = if is_due { now } else { self.reported };
        is_due
    }

    pub fn check_silence(&self, is_mid_frame: bool, now: Instant) -> Result<(), Refusal> {
        let silence = now - self.heard;
        match self.from_client.map(|interval| 2 * interval) {
            Some(limit) if silence > limit => Err(Refusal::new(
                ErrorCode::HEARTBEAT_TIMEOUT,
                format!("no heart-beat or frame came from the client for {limit:?}"),
            )),
            _ if is_mid_frame && silence > STALL_TIMEOUT => Err(Refusal::new(
                ErrorCode::STALLED_FRAME,
                format!("no more of a frame came from the client for {STALL_TIMEOUT:?}"),
            )),
            _ => Ok(()),
        }
    }
}

fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn period(interval_ms: u64) -> Option<Duration> {
    (interval_ms > 0).then(|| milliseconds(interval_ms))
}
