//! What the HTTP ports say while the broker stands by: that it is live, and not ready.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use hyper::StatusCode;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::answer::{Answer, Failure, Request, respond};
use super::routes::{Scope, Visitor, verdict};
use super::{Answers, Ports, accept, metrics};

/// Answers until it is dropped.
#[derive(Debug)]
pub struct Standby(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Standby {
    pub fn serve(ports: &Ports) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        for (listener, scope) in &ports.0 {
            let _context = runtime.enter();
            let listener = TcpListener::from_std(listener.try_clone()?)?;
            scope.announce(listener.local_addr()?);
            runtime.spawn(accept(listener, *scope, Arc::new(Waiting)));
        }
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("standby".into());
        Ok(Self(Some((stop, thread.spawn(move || drop(runtime.block_on(stopped)))?))))
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}

#[derive(Debug)]
struct Waiting;

impl Answers for Waiting {
    async fn answer(&self, request: Request, visitor: &Visitor) -> Answer {
        match (request.uri().path(), visitor.scope) {
            ("/isLive", _) => Ok(verdict(true)),
            ("/isReady", _) => Ok(verdict(false)),
            ("/metrics", Scope::Everything) => {
                Ok(respond(StatusCode::OK, metrics::CONTENT_TYPE, metrics::OfStandby.to_string()))
            }
            _ => {
                let reason = "this broker is standing by; ask the active one";
                Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "standby", reason))
            }
        }
    }
}
