//! Takes a request past the guards and the login, to what answers it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{ALLOW, AUTHORIZATION, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::answer::{Answer, Failure, Request, Response, TEXT, respond};
use super::api::Caller;
use super::guards::{self, HostNames};
use super::metrics::{self, Exposition};
use super::survey::Survey;
use super::{Answers, assets};
use crate::admin::Hub;
use crate::config::AdminRight;
use crate::wire::{ErrorCode, Refusal};

/// How long the cores have to answer a probe.
const PROBE_TIME: Duration = Duration::from_secs(3);
/// Each holds a row for everything that it lists, so further ones wait.
const MAX_LISTINGS: usize = 4;

/// What a port serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Everything,
    Probes,
}

impl Scope {
    pub fn announce(self, address: SocketAddr) {
        match self {
            Self::Everything => tracing::info!("http on http://{address}"),
            Self::Probes => tracing::info!("health checks on http://{address}"),
        }
    }
}

/// The other end of one connection.
#[derive(Debug)]
pub struct Visitor {
    peer: IpAddr,
    pub scope: Scope,
    pub has_logged_in: AtomicBool,
}

impl Visitor {
    pub fn new(peer: IpAddr, scope: Scope) -> Self {
        Self { peer, scope, has_logged_in: AtomicBool::new(false) }
    }
}

/// What all requests share.
#[derive(Debug)]
pub struct Site {
    pub hub: Arc<Hub>,
    pub survey: Survey,
    pub listings: Semaphore,
    host_names: HostNames,
}

impl Site {
    pub fn new(hub: Arc<Hub>) -> Self {
        let host_names = HostNames::of_this_host(&hub.config().http_host_names);
        Self { hub, survey: Survey::default(), listings: Semaphore::new(MAX_LISTINGS), host_names }
    }

    async fn is_live(&self) -> bool {
        matches!(timeout(PROBE_TIME, self.hub.remote.ping()).await, Ok(Ok(())))
    }

    async fn metrics(&self, headers: &HeaderMap, visitor: &Visitor) -> Answer {
        if self.hub.config().authorization {
            self.log_in(headers, visitor).await?.require(AdminRight::ViewServer)?;
        }
        let rows = self.survey.read(&self.hub.remote).await?;
        let text = Exposition { rows: &rows, started: self.hub.started }.to_string();
        Ok(respond(StatusCode::OK, metrics::CONTENT_TYPE, text))
    }

    async fn log_in(&self, headers: &HeaderMap, visitor: &Visitor) -> Result<Caller<'_>, Refusal> {
        let missing = || Refusal::new(ErrorCode::BAD_LOGIN, "log in with HTTP Basic");
        let (user, password) = credentials(headers).ok_or_else(missing)?;
        self.hub.log_in(&user, &password, visitor.peer).await?;
        visitor.has_logged_in.store(true, Ordering::Relaxed);
        Ok(Caller::new(self, user))
    }
}

impl Answers for Site {
    async fn answer(&self, request: Request, visitor: &Visitor) -> Answer {
        let (path, headers) = (request.uri().path(), request.headers());
        let is_command = path == "/api/command";
        match (request.method(), is_command) {
            (&Method::POST, true) | (&Method::GET | &Method::HEAD, false) => {}
            _ => return Ok(wrong_method(if is_command { "POST" } else { "GET, HEAD" })),
        }
        // The probes tell nothing secret, and load balancers ask for them by any name.
        match path {
            "/isLive" => return Ok(verdict(self.is_live().await)),
            "/isReady" => return Ok(verdict(self.hub.is_ready() && self.is_live().await)),
            _ if visitor.scope == Scope::Probes => {
                return Err(Failure::not_found("this port has only /isLive and /isReady"));
            }
            _ => self.host_names.check(headers)?,
        }
        // Another site may link to the console. Its files are the same for everyone.
        if let Some(file) = assets::find(path) {
            return Ok(file);
        }
        guards::check_origin(headers)?;
        if path == "/metrics" {
            return self.metrics(headers, visitor).await;
        }
        let resource = path.strip_prefix("/api/").ok_or(Failure::not_found("no such page"))?;
        if is_command {
            guards::check_is_json(headers)?;
            self.log_in(headers, visitor).await?.command(request.into_body()).await
        } else {
            let query = request.uri().query().unwrap_or_default();
            self.log_in(headers, visitor).await?.get(resource, query).await
        }
    }
}

fn credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = guards::only(headers, AUTHORIZATION.as_str())?.split_once(' ')?;
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (user, password) = text.split_once(':')?;
    scheme.eq_ignore_ascii_case("basic").then(|| (user.into(), password.into()))
}

pub fn verdict(is_good: bool) -> Response {
    match is_good {
        true => respond(StatusCode::OK, TEXT, "OK\n"),
        false => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, "BAD\n"),
    }
}

fn wrong_method(allowed: &'static str) -> Response {
    let failure =
        Failure::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", format!("use {allowed}"));
    let mut response = failure.into_response();
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}
