//! users.conf, groups.conf and acl.conf, and the rights that they add up to.

use ringcast::DestinationKind::{Queue, Topic};
use ringcast::config::{Access, AdminRight, Password, Right};

use crate::support::{ACL, GROUPS, USERS, ems_folder, folder, load, pattern, refused, warned};

fn access(acl: &str) -> Access {
    let groups = "$admin:\n  boss\n  gone\ndesk:\n\tann\n";
    warned(&[(USERS, "ann::\nbob::\nboss::"), (GROUPS, groups), (ACL, acl)]).0.access
}

#[test]
fn the_ems_folder_loads_as_it_is() {
    let (config, warnings) = load(ems_folder().path()).unwrap();
    let access = &config.access;
    assert!(config.authorization && access.user("desk").unwrap().password.verify("desk-example"));
    assert_eq!(access.user("desk").unwrap().description, "FX desk");
    assert_eq!(access.user("legacy").unwrap().password, Password::Locked);
    assert!(access.allows("desk", Right::Send, Queue, "orders.fx.in"));
    assert!(!access.allows("risk", Right::Send, Queue, "orders.fx.in"));
    assert!(access.has_admin_right("risk", AdminRight::ViewUser) && !access.is_admin("risk"));
    assert_eq!(config.route_sections[0].urls[0].to_string(), "tcp://127.0.0.1:7022");
    assert!(!format!("{warnings:?} {config:?} {:?}", access.user("desk")).contains("-example"));
}

#[test]
fn a_password_fits_only_itself_and_a_foreign_hash_fits_nothing() {
    let Password::Argon2(hash) = Password::hash("sesame") else { panic!("not a hash") };
    assert!(hash.expose().starts_with("$argon2id$"));
    let users = format!(
        "h:{}:\np: a #b;c :x # note\ne::\n1:$1$x:\n3:$3$x\nm:$man$x:\nu:$6$x:",
        hash.expose()
    );
    let access = warned(&[(USERS, &users)]).0.access;
    let fits = |user, text| access.user(user).unwrap().password.verify(text);
    assert!(fits("h", "sesame") && !fits("h", "sesam") && !fits("h", hash.expose()));
    assert!(fits("p", "a #b;c") && !fits("p", "a") && !fits("p", ""));
    assert!(fits("e", "") && !fits("e", "x") && fits("admin", ""));
    for (user, text) in [("1", "$1$x"), ("3", "$3$x"), ("m", "$man$x"), ("u", "$6$x")] {
        assert!(!fits(user, text) && !fits(user, ""));
    }
    assert_eq!(access.user("p").unwrap().description, "x");
    refused(
        USERS,
        &format!("h:{}:", hash.expose().replace("m=19456", "m=4000000")),
        1,
        "over 256MB",
    );
}

#[test]
fn rights_are_the_union_over_the_user_its_groups_and_patterns() {
    let access = access(
        "QUEUE=a.> GROUP=desk PERM=send\nqueue = a.b, user = ann, perm = Receive, browse\n\
         TOPIC=* GROUP=all PERM=durable\nQUEUE=z USER=bob PERM=all\nADMIN USER=bob PERM=purge-destination",
    );
    for (user, right, kind, name, expected) in [
        ("ann", Right::Send, Queue, "a.b", true),
        ("ann", Right::Browse, Queue, "a.b", true),
        ("ann", Right::Browse, Queue, "a.c", false),
        ("bob", Right::Send, Queue, "a.b", false),
        ("bob", Right::UseDurable, Topic, "t", true),
        ("bob", Right::Durable, Topic, "$t", false),
        ("bob", Right::Receive, Queue, "z", true),
        ("bob", Right::Delete, Queue, "z", false),
        ("bob", Right::Purge, Topic, "any", true),
        ("boss", Right::Send, Queue, "any", true),
        ("gone", Right::Durable, Topic, "t", false),
    ] {
        assert_eq!(access.allows(user, right, kind, name), expected, "{user} {right} {name}");
    }
}

#[test]
fn a_pattern_is_allowed_in_whole_in_part_or_not_at_all() {
    let access = access("TOPIC=a.* USER=ann PERM=subscribe");
    for (text, expected) in [
        ("a.*", (true, true)),
        ("a.>", (true, false)),
        ("*.b", (true, false)),
        ("b.>", (false, false)),
    ] {
        let some = access.allows_some("ann", Right::Subscribe, Topic, &pattern(text));
        assert_eq!(
            (some, access.allows_all("ann", Right::Subscribe, Topic, &pattern(text))),
            expected,
            "{text}"
        );
    }
}

#[test]
fn view_all_gives_every_view_and_all_makes_an_admin() {
    let access = access("ADMIN USER=ann PERM=view-all\nADMIN USER=bob PERM=all");
    for &right in AdminRight::EVERY {
        assert_eq!(access.has_admin_right("ann", right), right.name().starts_with("view-"));
        assert!(access.has_admin_right("bob", right));
    }
    assert!(access.is_admin("admin") && access.is_admin("bob") && !access.is_admin("gone"));
}

#[test]
fn a_line_that_could_be_misread_stops_the_start() {
    refused(ACL, "QUEUE=a USER=admin", 1, "not complete");
    refused(ACL, "QUEUE=a USER= PERM=send", 1, "has no value");
    refused(ACL, "QUEUE=a USER=admin PERM=publish", 1, "not a right here");
    refused(ACL, "QUEUE=a USER=admin PERM=recieve", 1, "did you mean `receive`?");
    refused(ACL, "ADMIN USER=admin PERM=protect1", 1, "not a right here");
    refused(ACL, "QUEUE=a USER=admin GROUP=all PERM=send", 1, "one grant");
    refused(USERS, "ann:\"s3cret:Ann\"", 1, "starts with a quote");
    refused(GROUPS, "$admin:\nguests", 2, "a group or a member");
    refused(GROUPS, "  admin", 1, "in no group");
    let error = load(folder(&[(USERS, "ann s3cret")]).path()).unwrap_err();
    assert!(error.starts_with("users.conf:1: the line has no `:`") && !error.contains("s3cret"));
}
