//! Answers what the cores' connections ask: whether a login is good, and admin commands.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::logins::Occasion;
use super::{Hub, commands};
use crate::runtime::Petitions;
use crate::session::{LOGIN_TIME, Login, Petition};
use crate::wire::{BrokerFrame, ErrorCode, Refusal};

/// Logins and commands that may be open at once. Each connection has at most one.
const MAX_OPEN: usize = 16_384;
/// What one frame carries of a command's answer.
const PIECE_BYTES: usize = 60_000;

pub async fn serve(hub: Arc<Hub>, mut petitions: Petitions) {
    let room = Arc::new(Semaphore::new(MAX_OPEN));
    while let Some((core, petition)) = petitions.recv().await {
        // Passed on here, since tasks would not keep them in order.
        if let Petition::Routing(tiding) = petition {
            // It fails only if the broker is stopping.
            let _ = hub.tidings.send((core, tiding));
            continue;
        }
        let permit = room.clone().try_acquire_owned();
        let hub = hub.clone();
        tokio::spawn(async move {
            answer(&hub, core, petition, permit.as_ref().map(drop).map_err(|_| busy())).await;
        });
    }
}

async fn answer(hub: &Arc<Hub>, core: usize, petition: Petition, room: Result<(), Refusal>) {
    let check = async |login: Option<&Login>| match (&room, login) {
        (Ok(()), Some(login)) => {
            timeout(LOGIN_TIME, hub.check(login, Occasion::Login)).await.unwrap_or(Err(busy()))
        }
        (room, _) => room.clone(),
    };
    match petition {
        Petition::Routing(_) => {}
        Petition::Login(client, login) => {
            let verdict = check(Some(&login)).await;
            hub.remote.tell(core, move |sessions| sessions.judge(client, verdict));
        }
        Petition::Command { client, request, user, login, text } => {
            let verdict = check(login.as_ref()).await;
            let is_verified = verdict.is_ok();
            let outcome = match verdict {
                Ok(()) => commands::answer(hub, &user, &text).await,
                Err(refusal) => Err(refusal),
            };
            let frames = frames(request, outcome);
            hub.remote.tell(core, move |sessions| sessions.reply(client, is_verified, frames));
        }
    }
}

fn busy() -> Refusal {
    Refusal::new(ErrorCode::TOO_MANY_LOGINS, "too many logins and commands are waiting; try again")
}

/// Encoded here, so that the core has only to copy them.
fn frames(request: u32, outcome: Result<String, Refusal>) -> Vec<Vec<u8>> {
    let encode = |frame: BrokerFrame<'_>| {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        bytes
    };
    match outcome {
        Ok(json) => {
            let pieces = json.as_bytes().chunks(PIECE_BYTES);
            let pieces = pieces.map(|bytes| BrokerFrame::Answer { request, bytes });
            pieces.chain([BrokerFrame::Done { request }]).map(encode).collect()
        }
        Err(refusal) => {
            let reason: String = refusal.reason().chars().take(PIECE_BYTES / 4).collect();
            vec![encode(BrokerFrame::Failed {
                request,
                refusal: Refusal::new(refusal.code(), reason),
            })]
        }
    }
}
