//! The operations on a connection as a whole.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::{Pending, Wait};
use crate::client::engine::Answer;
use crate::client::{Error, Result, subscription};
use crate::destination::{Destination, DestinationKind, temporary_prefix};
use crate::wire::{ClientFrame, Statistic, Welcome};

const MAX_COMMAND_BYTES: usize = 128 * 1024;

pub async fn handshake(wait: &impl Wait, timeout: Duration) -> Result<Welcome> {
    wait.act(|_| ());
    let welcome = wait.until_or_end(Instant::now().checked_add(timeout), |link| {
        link.engine.welcome().cloned().map(Ok)
    });
    welcome.await?.ok_or_else(|| {
        let error = Error::unanswered(timeout);
        wait.with(|link| link.fail(error.clone()));
        error
    })
}

async fn ask<'a>(wait: &impl Wait, frame: impl FnOnce(u32) -> ClientFrame<'a>) -> Result<Answer> {
    let request = wait.act(|link| link.engine.check_open().map(|()| link.engine.ask(frame)))?;
    Pending { wait, request }.answer().await
}

pub async fn look_up(wait: &impl Wait, destination: &Destination) -> Result<()> {
    let (kind, name) = (destination.kind(), destination.name());
    ask(wait, |request| ClientFrame::Lookup { request, kind, name }).await.map(drop)
}

pub async fn delete_durable(wait: &impl Wait, name: &str) -> Result<()> {
    subscription::check_name(name)?;
    ask(wait, |request| ClientFrame::DeleteDurable { request, name }).await.map(drop)
}

pub async fn create_temporary(
    wait: &impl Wait,
    welcome: &Welcome,
    kind: DestinationKind,
) -> Result<Destination> {
    static MADE: AtomicU64 = AtomicU64::new(0);
    let number = MADE.fetch_add(1, Ordering::Relaxed) + 1;
    let name = &format!("{}{number}", temporary_prefix(welcome.connection_id));
    ask(wait, |request| ClientFrame::CreateTemporary { request, kind, name }).await?;
    Ok(Destination::new(kind, name)?)
}

pub async fn delete_temporary(wait: &impl Wait, destination: &Destination) -> Result<()> {
    ask(wait, deletion_of(destination)).await.map(drop)
}

pub(super) fn deletion_of<'a>(temporary: &'a Destination) -> impl FnOnce(u32) -> ClientFrame<'a> {
    |request| ClientFrame::DeleteTemporary {
        request,
        kind: temporary.kind(),
        name: temporary.name(),
    }
}

pub async fn statistics(wait: &impl Wait) -> Result<Vec<Statistic>> {
    ask(wait, |request| ClientFrame::Statistics { request }).await.map(|it| it.statistics)
}

pub async fn administer(wait: &impl Wait, command: &str) -> Result<String> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Error::Usage("an admin command has at most 128 KB".into()));
    }
    let answer = ask(wait, |request| ClientFrame::Admin { request, command }).await?;
    Ok(String::from_utf8_lossy(&answer.bytes).into_owned())
}

pub fn multicast_statistics(wait: &impl Wait) -> Vec<Statistic> {
    wait.with(|link| link.engine.channels.statistics())
}

/// Returns once the broker has read everything and said goodbye.
pub async fn close(wait: &impl Wait) -> Result<()> {
    wait.act(|link| link.engine.close());
    match wait.wait_for(|_| None).await {
        Err(Error::Closed) => Ok(()),
        outcome => outcome,
    }
}
