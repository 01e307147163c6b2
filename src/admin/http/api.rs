//! The JSON API's resources, each under the right that the admin command for it needs.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::timeout;

use super::answer::{Answer, Failure, JSON, respond, respond_json};
use super::listing::{Page, Parameters, Row};
use super::routes::Site;
use super::summaries;
use crate::admin::{browse, commands};
use crate::broker::rows::{ConsumerRow, DestinationRow, DurableRow};
use crate::config::{AdminRight, Config, Right};
use crate::destination::{Destination, DestinationKind, Pattern, is_system_queue};
use crate::wire::refusals::shutting_down;
use crate::wire::{ErrorCode, Refusal};

const MAX_BODY_BYTES: usize = 64 * 1024;
const BODY_TIME: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CommandRequest {
    command: String,
}

/// Someone who has logged in.
#[derive(Debug)]
pub struct Caller<'a> {
    site: &'a Site,
    config: Arc<Config>,
    user: String,
}

impl<'a> Caller<'a> {
    pub fn new(site: &'a Site, user: String) -> Self {
        Self { site, config: site.hub.config(), user }
    }

    pub fn require(&self, right: AdminRight) -> Result<(), Refusal> {
        if self.config.access.has_admin_right(&self.user, right) {
            return Ok(());
        }
        Err(self.lacks(&format!("the admin right {right}")))
    }

    fn lacks(&self, what: &str) -> Refusal {
        Refusal::new(ErrorCode::NOT_AUTHORIZED, format!("{:?} lacks {what}", self.user))
    }

    pub async fn get(&self, resource: &str, query: &str) -> Answer {
        let (hub, mut parameters) = (&self.site.hub, Parameters::parse(query));
        let (remote, survey) = (&hub.remote, &self.site.survey);
        let json = match resource {
            "server" | "channels" | "stores" => {
                self.require(AdminRight::ViewServer)?;
                let receivers = match resource {
                    "channels" => summaries::receiver_limit(&mut parameters)?,
                    _ => 0,
                };
                parameters.finish()?;
                let rows = survey.read(remote).await?;
                match resource {
                    "server" => summaries::server(hub, &rows),
                    "channels" => summaries::channels(&self.config, &rows, receivers),
                    _ => summaries::stores(&self.config, &rows),
                }
            }
            "peers" => {
                self.require(AdminRight::ViewServer)?;
                parameters.finish()?;
                let rows = hub.peers.rows();
                json!({ "total": rows.len(), "rows": rows })
            }
            "queues" => self.destinations(DestinationKind::Queue, parameters).await?,
            "topics" => self.destinations(DestinationKind::Topic, parameters).await?,
            "durables" => {
                self.require(AdminRight::ViewDurable)?;
                let pattern = parameters.take_pattern()?;
                let keeps = |row: &DurableRow| overlaps(&pattern, &row.topic);
                self.list(parameters, remote.durables(), keeps).await?
            }
            "consumers" => {
                self.require(AdminRight::ViewConnection)?;
                let pattern = parameters.take_pattern()?;
                let keeps = |row: &ConsumerRow| overlaps(&pattern, &row.destination);
                self.list(parameters, remote.consumers(), keeps).await?
            }
            "connections" => {
                self.require(AdminRight::ViewConnection)?;
                self.list(parameters, remote.connections(), |_| true).await?
            }
            "browse" => self.browse(parameters).await?,
            _ => return Err(Failure::not_found("no such resource")),
        };
        Ok(respond_json(&json))
    }

    async fn list<R: Row>(
        &self,
        parameters: Parameters,
        rows: impl Future<Output = Result<Vec<R>, Refusal>>,
        keeps: impl Fn(&R) -> bool,
    ) -> Result<Json, Failure> {
        let page = Page::new(parameters)?;
        let _turn = self.site.listings.acquire().await;
        let mut rows = rows.await?;
        rows.retain(keeps);
        Ok(page.cut(rows))
    }

    /// Those that the caller may view.
    async fn destinations(
        &self,
        kind: DestinationKind,
        mut parameters: Parameters,
    ) -> Result<Json, Failure> {
        let (access, user) = (&self.config.access, self.user.as_str());
        let views_all = self.require(AdminRight::ViewDestination);
        let everything = Pattern::new(">").map_err(Refusal::from)?;
        if !access.allows_some(user, Right::View, kind, &everything) {
            views_all.clone()?;
        }
        let rows = self.site.hub.remote.destinations(kind, parameters.take_pattern()?);
        let keeps = |row: &DestinationRow| {
            views_all.is_ok() || access.allows(user, Right::View, kind, &row.name)
        };
        self.list(parameters, rows, keeps).await
    }

    /// Takes the right to view the queue. The broker then treats the caller as it does any browser.
    async fn browse(&self, mut parameters: Parameters) -> Result<Json, Failure> {
        let name = parameters.take("queue").ok_or(Failure::bad_request("give a queue"))?;
        let selector = parameters.take("selector").unwrap_or_default();
        let limit = parameters.take_number("limit", browse::MAX_MESSAGES)?;
        parameters.finish()?;
        let (remote, kind) = (&self.site.hub.remote, DestinationKind::Queue);
        let pattern = Destination::queue(&name).and(Pattern::new(&name)).map_err(Refusal::from)?;
        if self.require(AdminRight::ViewDestination).is_err()
            && !self.config.access.allows(&self.user, Right::View, kind, &name)
        {
            return Err(self.lacks("the right to view this queue").into());
        }
        let _turn = self.site.listings.acquire().await;
        // Browsing a queue that is not there would make it.
        if !is_system_queue(&name) && remote.destinations(kind, Some(pattern)).await?.is_empty() {
            return Err(Failure::not_found(format!("there is no queue {name:?}")));
        }
        let limit = limit.unwrap_or(browse::DEFAULT_MESSAGES);
        let head = browse::read(remote, &self.user, (&name, &selector), limit).await?;
        Ok(json!({ "is_complete": head.is_complete, "rows": head.rows }))
    }

    pub async fn command(self, body: Incoming) -> Answer {
        let too_large =
            || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "a body has at most 64 KB");
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let body = match timeout(BODY_TIME, Limited::new(body, MAX_BODY_BYTES).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<http_body_util::LengthLimitError>() => {
                return Err(too_large());
            }
            _ => return Err(Failure::bad_request("the body did not arrive whole")),
        };
        // The parser's own words could quote a password.
        let CommandRequest { command } = serde_json::from_slice(&body)
            .map_err(|_| Failure::bad_request(r#"the body must be {"command": "…"}"#))?;
        // A task of its own, so that a caller who leaves does not stop a change half way.
        let (hub, user) = (self.site.hub.clone(), self.user);
        let task = tokio::spawn(async move { commands::answer(&hub, &user, &command).await });
        Ok(respond(StatusCode::OK, JSON, task.await.map_err(|_| shutting_down())?? + "\n"))
    }
}

/// Whether a subscription to `other` could get what `pattern` matches.
fn overlaps(pattern: &Option<Pattern>, other: &str) -> bool {
    pattern.as_ref().is_none_or(|own| Pattern::new(other).is_ok_and(|other| own.overlaps(&other)))
}
