//! Answers a HELLO: agrees on a version, and tells the client the broker's terms.

use std::time::Duration;

use crate::broker::{Identity, WINDOW_BYTES};
use crate::config::{Config, NpSendCheckMode};
use crate::wire::{Confirmation, ErrorCode, Hello, Refusal, VERSION, Welcome};

pub fn check_version(hello: &Hello<'_>) -> Result<(), Refusal> {
    let (oldest, newest) = (hello.oldest_version, hello.newest_version);
    if !(oldest..=newest).contains(&VERSION) {
        let reason = format!(
            "the client speaks protocol versions {oldest} to {newest}, and the broker {VERSION}"
        );
        return Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, reason));
    }
    Ok(())
}

pub fn welcome(identity: &Identity, config: &Config) -> Welcome {
    Welcome {
        version: VERSION,
        features: 0,
        server_name: config.server_name.clone(),
        session_token: Vec::new(),
        window_bytes: WINDOW_BYTES as u32,
        max_body_bytes: config.max_client_msg_size as u32,
        heartbeat_interval_ms: milliseconds(config.heartbeats.client_interval),
        timeout_ms: milliseconds(config.heartbeats.broker_timeout),
        confirmation: match config.npsend_check_mode {
            NpSendCheckMode::Always => Confirmation::Always,
            NpSendCheckMode::Auth | NpSendCheckMode::TempAuth if config.authorization => {
                Confirmation::Always
            }
            NpSendCheckMode::TempDest | NpSendCheckMode::TempAuth => Confirmation::Temporary,
            NpSendCheckMode::Never | NpSendCheckMode::Auth => Confirmation::Never,
        },
        connection_id: identity.connection_id,
        publisher_mark: identity.mark,
        reconnect_timeout_ms: 0,
    }
}

fn milliseconds(duration: Option<Duration>) -> u32 {
    duration.map_or(0, |duration| u32::try_from(duration.as_millis()).unwrap_or(u32::MAX).max(1))
}
