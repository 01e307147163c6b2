//! Follows one section of routes.conf: dials its URLs while the route has no connection, and ends
//! the connection when the section changes or goes.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::rc::Rc;
use std::time::Duration;

use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::timeout;

use super::frames::Greeting;
use super::greeting::{self, DELETED};
use super::line::Line;
use super::router::{Route, Router};
use super::{changed, not_permitted};
use crate::config::RouteSection;
use crate::local::hello;
use crate::random::random_u64;
use crate::tls::Tunnel;
use crate::tls::client::{ClientFiles, handshake};
use crate::wire::refusals::{lost, violation};
use crate::wire::url::BrokerUrl;
use crate::wire::{BrokerFrame, ClientFrame, ErrorCode, Hello, ROUTE, Refusal};

const CONNECT_TIME: Duration = Duration::from_secs(3);
/// The pause between rounds of dialing doubles from the first of these to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// Ten failed logins in a minute would lock the user out.
const LOGIN_PAUSE: Duration = Duration::from_secs(14);
/// After a refusal that will stand until something is changed.
const REFUSAL_PAUSE: Duration = Duration::from_secs(3);

pub async fn tend(router: Rc<Router>, route: Rc<Route>) {
    let (mut pause, mut dialed) = (PAUSES[0], None::<RouteSection>);
    while let Some(section) = router.hub.config().route(&route.name).cloned() {
        route.stir(|attachment| {
            let is_redirected = dialed
                .as_ref()
                .is_some_and(|it| (&it.urls, &it.tls) != (&section.urls, &section.tls));
            if attachment.zone != section.zone || (attachment.is_dialed && is_redirected) {
                attachment.dismissal.get_or_insert(changed("the route has been changed"));
            }
        });
        if route.is_attached() || section.urls.is_empty() {
            route.bell.notified().await;
            // The end of a connection rings too, and a peer that ends each at once is not hurried.
            if !route.is_attached() {
                tokio::time::sleep(jittered(PAUSES[0] * 4)).await;
            }
            continue;
        }
        let wait = match dial_any(&router, &route, &section).await {
            Ok((line, theirs)) => {
                let (router, route) = (router.clone(), route.clone());
                spawn_local(async move { greeting::serve(&router, &route, line, theirs).await });
                (pause, dialed) = (PAUSES[0], Some(section));
                continue;
            }
            Err(refusal) => {
                if !route.is_attached() {
                    greeting::report_failure(&router, &route, &refusal);
                }
                match refusal.code() {
                    ErrorCode::BAD_LOGIN | ErrorCode::TOO_MANY_LOGINS => LOGIN_PAUSE,
                    ErrorCode::NOT_PERMITTED | ErrorCode::UNSUPPORTED_VERSION => REFUSAL_PAUSE,
                    _ => pause,
                }
            }
        };
        pause = PAUSES[1].min(pause * 2);
        // A change of the configuration cuts it short.
        let _ = timeout(jittered(wait), route.bell.notified()).await;
    }
    route.is_tended.set(false);
    let deletion = Refusal::new(DELETED, "the route has been deleted");
    if !route.stir(|attachment| attachment.dismissal = Some(deletion)) {
        greeting::forget(&router, &route).await;
    }
}

/// From half of `time` to all of it, so that the brokers of a cycle do not all dial at once.
fn jittered(time: Duration) -> Duration {
    time * (512 + (random_u64() % 512) as u32) / 1024
}

/// The failure is that of a broker which answered, if any did.
async fn dial_any(
    router: &Router,
    route: &Route,
    section: &RouteSection,
) -> Result<(Line, Greeting), Refusal> {
    let mut failure = lost("the route has no URL");
    for url in &section.urls {
        match dial(router, route, section, url).await {
            Ok(connected) => return Ok(connected),
            Err(refusal) if failure.code() == ErrorCode::CONNECTION_LOST => failure = refusal,
            Err(_) => {}
        }
    }
    Err(failure)
}

async fn dial(
    router: &Router,
    route: &Route,
    section: &RouteSection,
    url: &BrokerUrl,
) -> Result<(Line, Greeting), Refusal> {
    let (place, files) = (url.clone(), section.tls.clone());
    let connected = spawn_blocking(move || connect(&place, &files)).await.map_err(lost)?;
    let (stream, tunnel) =
        connected.map_err(|error| lost(format_args!("cannot connect to {url}: {error}")))?;
    let remote = &router.hub.remote;
    let (core, end) = remote.adopt_route(stream, tunnel).await?;
    let mut line = Line::new(remote.clone(), core, end);
    let handshake = async {
        log_in(router, &mut line, &section.name, url).await?;
        greeting::greet(router, &line, &section.name, &section.zone);
        let theirs = greeting::receive(&mut line).await?;
        if theirs.name != section.name {
            return Err(violation("the peer's greeting has another name than its WELCOME"));
        }
        greeting::attach(router, route, &line, &theirs, true).await.map(|()| theirs)
    };
    let theirs = greeting::within_time(handshake).await;
    let theirs = theirs.inspect_err(|refusal| line.close(refusal.clone()))?;
    Ok((line, theirs))
}

async fn log_in(
    router: &Router,
    line: &mut Line,
    peer: &str,
    url: &BrokerUrl,
) -> Result<(), Refusal> {
    let (config, mut bytes) = (router.hub.config(), Vec::new());
    let hello = Hello {
        features: ROUTE,
        user: &router.name,
        password: config.password.as_ref().map_or("", |password| password.expose()),
        ..hello()
    };
    ClientFrame::Hello(hello).write(&mut bytes);
    line.send(&mut bytes);
    let (frame_type, payload) = line.next_frame().await?;
    let BrokerFrame::Welcome(welcome) = BrokerFrame::read(frame_type, &payload)? else {
        return Err(violation("the peer's first frame is not WELCOME"));
    };
    let found = &welcome.server_name;
    if welcome.features & ROUTE == 0 {
        let reason = format!("the broker at {url} is of a version that has no routes");
        Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, reason))
    } else if found != peer && *found != router.name {
        Err(not_permitted(format_args!(
            "the server at {url} is named {found:?}; a route must have its peer's name"
        )))
    } else {
        // One of this broker's own name refuses the greeting, and so both know why.
        Ok(())
    }
}

fn connect(url: &BrokerUrl, files: &ClientFiles) -> io::Result<(TcpStream, Option<Box<Tunnel>>)> {
    let connection = url.is_tls.then(|| files.prepare(&url.host)).transpose()?;
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in (url.host.as_str(), url.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIME));
    }
    let stream = outcome?;
    // A socket that dials an unused port of its own host is now and then given that very port.
    if stream.local_addr()? == stream.peer_addr()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let tunnel = connection.map(|it| handshake(it, &stream, CONNECT_TIME)).transpose()?;
    stream.set_read_timeout(None)?;
    stream.set_write_timeout(None)?;
    Ok((stream, tunnel.map(Box::new)))
}
