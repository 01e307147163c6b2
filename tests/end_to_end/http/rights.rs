//! Who may have what over HTTP.

use super::{PASSWORD, start_with_users};
use crate::support::*;

/// Each resource, and the admin right that it needs.
const RESOURCES: [(&str, &str); 9] = [
    ("server", "view-server"),
    ("channels", "view-server"),
    ("stores", "view-server"),
    ("peers", "view-server"),
    ("queues", "view-destination"),
    ("topics", "view-destination"),
    ("durables", "view-durable"),
    ("consumers", "view-connection"),
    ("connections", "view-connection"),
];

#[test]
fn each_resource_needs_its_right_whether_authorization_is_on_or_off() {
    let rights = ["view-server", "view-destination", "view-durable", "view-connection", "view-all"];
    let acl = rights.map(|right| format!("ADMIN USER={right} PERM={right}\n")).concat();
    let users = [&rights[..], &["nobody"]].concat();
    for authorization in ["enabled", "disabled"] {
        let setup = Setup::new().set("authorization", authorization);
        let (_broker, admin) = start_with_users(setup, &users, &acl);
        let stranger = admin.without("Authorization");
        for (resource, right) in RESOURCES {
            let path = format!("/api/{resource}");
            assert_contains(stranger.get(&path).expect(401).head, "www-authenticate: basic");
            for &user in &users {
                let expected = if user == right || user == "view-all" { 200 } else { 403 };
                assert_eq!(
                    admin.login(user, PASSWORD).get(&path).status,
                    expected,
                    "{user} {path}"
                );
            }
        }
        stranger.command("create queue made").expect(401);
        admin.login("view-all", "wrong").get("/api/server").expect(401);
        admin.login("view-all", PASSWORD).command("create queue made").expect(403);
        assert_eq!(admin.json("queues?pattern=made")["total"], 0);
    }
}

#[test]
fn metrics_need_a_right_from_the_moment_that_authorization_is_on() {
    let acl = "ADMIN USER=scraper PERM=view-server";
    let (_broker, admin) = start_with_users(Setup::new(), &["scraper", "nobody"], acl);
    admin.without("Authorization").get("/metrics").expect(200);
    admin.command("set server authorization=enabled").expect(200);
    admin.without("Authorization").get("/metrics").expect(401);
    admin.login("nobody", PASSWORD).get("/metrics").expect(403);
    let scraper = admin.login("scraper", PASSWORD);
    scraper.get("/metrics").expect(200);
    admin.command("revoke admin scraper view-server").expect(200);
    scraper.get("/metrics").expect(403);
    admin.command("set password scraper another").expect(200);
    scraper.get("/metrics").expect(401);
}

#[test]
fn a_right_to_view_some_queues_shows_those_and_no_secure_messages() {
    let acl = "QUEUE=fx.> USER=desk PERM=view\nQUEUE=fx.open USER=desk PERM=browse";
    let queues = "fx.open secure\nfx.closed secure\nrates";
    let setup = Setup::new().set("authorization", "enabled").queues(queues);
    let (_broker, admin) = start_with_users(setup, &["desk"], acl);
    let desk = admin.login("desk", PASSWORD);
    assert_eq!(desk.column("queues", "name"), ["fx.closed", "fx.open"]);
    assert_eq!(desk.json("queues?limit=0")["total"], 2);
    desk.get("/api/browse?queue=fx.open").expect(200);
    for queue in ["fx.closed", "rates", "absent"] {
        desk.get(&format!("/api/browse?queue={queue}")).expect(403);
    }
}

#[test]
fn guessing_passwords_is_cut_short_and_none_is_logged() {
    let (broker, admin) = start_with_users(Setup::new(), &["ops"], "");
    let guess = |n| admin.login("ops", &format!("hunter{n}")).get("/api/server").status;
    assert_eq!((0..1000).map(guess).find(|&status| status != 401), Some(429));
    assert!(!broker.process.stderr().contains("hunter"));
}

#[test]
fn malformed_credentials_are_no_login() {
    let (_broker, admin) = start_with_users(Setup::new(), &[], "");
    // The last two are "admin" with no colon, and "admin:" under another scheme.
    for header in ["", "Basic", "Basic !!", "Basic /w==", "Basic YWRtaW4=", "Bearer YWRtaW46"] {
        admin.with("Authorization", header).get("/api/server").expect(401);
    }
}
