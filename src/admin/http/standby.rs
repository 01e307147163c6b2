//! What the HTTP ports say while the broker stands by: that it is live, and not ready.

use std::io;
use std::sync::Arc;

use hyper::StatusCode;
use tokio::net::TcpListener;

use super::answer::{Answer, Failure, Request, respond};
use super::routes::{Scope, Visitor, verdict};
use super::{Answers, Ports, metrics, serve_port};
use crate::runtime::SideThread;

/// Answers until it is dropped.
#[derive(Debug)]
pub struct Standby {
    _thread: SideThread,
}

impl Standby {
    pub fn serve(ports: &Ports) -> io::Result<Self> {
        let runtime = SideThread::runtime()?;
        for (listener, scope) in &ports.0 {
            let _context = runtime.enter();
            let listener = TcpListener::from_std(listener.try_clone()?)?;
            scope.announce(listener.local_addr()?);
            runtime.spawn(serve_port(listener, *scope, Arc::new(Waiting)));
        }
        Ok(Self { _thread: SideThread::serve("standby", runtime, || ())? })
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
