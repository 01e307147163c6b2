//! The main file's `ft_` keys, which make a broker one of a fault-tolerant pair.

use std::time::Duration;

use super::table::Table;
use super::value::{self, DAY};
use crate::wire::url::BrokerUrl;

const MIN_HEARTBEAT: Duration = Duration::from_millis(10);
/// Stores remember for this long what a client may resend or ask about.
const MAX_RECONNECT_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failover {
    /// The other broker's URL. With one, this broker stands by while its stores are another's.
    pub partner: Option<String>,
    /// How often the active broker makes sure that the stores are still its own.
    pub heartbeat: Duration,
    /// How long a database waits for a silent broker before the standby may take over.
    pub activation: Duration,
    /// How long what is kept for a fault-tolerant client waits for its return.
    pub reconnect_timeout: Duration,
}

impl Default for Failover {
    fn default() -> Self {
        Self {
            partner: None,
            heartbeat: Duration::from_secs(3),
            activation: Duration::from_secs(10),
            reconnect_timeout: Duration::from_secs(60),
        }
    }
}

pub(super) fn read(table: &mut Table<'_>) -> Failover {
    let default = Failover::default();
    let mut time = |key| {
        let found = table.get(key, |text| value::duration(text, Duration::ZERO..=DAY));
        found.filter(|time| !time.is_zero()).map(|time| time.max(MIN_HEARTBEAT))
    };
    let (heartbeat, activation) = match (time("ft_heartbeat"), time("ft_activation")) {
        (Some(heartbeat), Some(activation)) => (heartbeat, activation),
        (Some(heartbeat), None) => (heartbeat, default.activation.max(heartbeat * 3)),
        (None, Some(activation)) => (default.heartbeat.min(activation / 3), activation),
        (None, None) => (default.heartbeat, default.activation),
    };
    let reconnect_timeout = time("ft_reconnect_timeout").unwrap_or(default.reconnect_timeout);
    if reconnect_timeout > MAX_RECONNECT_TIMEOUT {
        let message = "`ft_reconnect_timeout` is lowered to an hour, the longest there is";
        table.report.warn(table.line_of("ft_reconnect_timeout"), message);
    }
    let reconnect_timeout = reconnect_timeout.min(MAX_RECONNECT_TIMEOUT);
    if activation < heartbeat * 2 {
        let message = format!(
            "`ft_activation` is {activation:?} and `ft_heartbeat` is {heartbeat:?}, so one late \
             heartbeat would cause a failover; make it at least twice the heartbeat"
        );
        table.report.error(table.line_of("ft_activation"), message);
    }
    let partner = table.get("ft_active", |url| Ok(url.to_owned()));
    if let Some(Err(fault)) = partner.as_deref().map(BrokerUrl::parse) {
        let message = format!("`ft_active` cannot be used to reach the partner: {fault}");
        table.report.warn(table.line_of("ft_active"), message);
    }
    Failover { partner, heartbeat, activation, reconnect_timeout }
}
