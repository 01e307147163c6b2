//! Each command against each admin right.

use ringcast::ErrorCode;
use ringcast::config::AdminRight;

use super::*;

/// A right, and commands that it is enough for. They fail afterwards, or do no harm.
const MATRIX: &[(&str, &[&str])] = &[
    ("all", &["set server users=\"\" max_connections=many", "move queue $sys.undelivered none"]),
    ("view-acl", &["showacl queue q", "showacl user admin", "showacl group $admin"]),
    ("view-admin-acl", &["showacl admin"]),
    ("view-bridge", &["show bridges"]),
    ("view-connection", &["show connections", "show consumers"]),
    ("view-destination", &["show queues", "show topics", "show queue q", "browse queue q"]),
    ("view-durable", &["show durables"]),
    ("view-factory", &["show factories", "show jndinames"]),
    ("view-group", &["show groups"]),
    ("view-route", &["show routes"]),
    (
        "view-server",
        &["show server", "show config", "show stores", "show channels", "show transports"],
    ),
    ("view-user", &["show users"]),
    ("change-acl", &["revoke queue q nobody send"]),
    (
        "change-admin-acl",
        &["grant admin nobody change-admin-acl", "revoke admin nobody change-admin-acl"],
    ),
    (
        "change-bridge",
        &[
            "create bridge source=queue:q target=queue:$x",
            "delete bridge source=queue:q target=queue:r",
        ],
    ),
    ("change-connection", &["delete connection 1"]),
    ("change-durable", &["create durable $x d", "delete durable d"]),
    (
        "change-factory",
        &[
            "create factory f none",
            "addprop factory g a=b",
            "delete factory g",
            "delete jndiname j",
            "create jndiname j queue $x",
        ],
    ),
    (
        "change-group",
        &[
            "create group plain",
            "delete group none",
            "add member plain nobody",
            "remove member plain nobody",
        ],
    ),
    ("change-message", &["delete message ID:1:1"]),
    ("change-route", &["create route r zone_type=none", "setprop route s url=x", "delete route s"]),
    ("change-server", &["set server max_connections=many", "compact none"]),
    ("change-user", &["create user plain", "set password nobody \"\"", "delete user nobody"]),
    ("create-destination", &["create queue q", "create topic t maxmsgs=many"]),
    (
        "modify-destination",
        &["addprop queue r secure", "removeprop topic t secure", "setprop queue r"],
    ),
    ("delete-destination", &["delete queue r", "delete all topics none.>"]),
    ("purge-destination", &["purge queue q", "purge all topics", "redeliver"]),
    ("purge-durable", &["purge durable d"]),
];

#[track_caller]
fn assert_allowed(user: &Admin, command: &str, is_allowed: bool) {
    let outcome = user.attempt(command);
    let code = outcome.as_ref().err().and_then(Error::code);
    assert_eq!(code != Some(ErrorCode::NOT_AUTHORIZED), is_allowed, "{command}: {outcome:?}");
}

#[test]
fn each_command_needs_its_right_and_no_other_will_do() {
    for authorization in ["on", "off"] {
        let broker = Setup::new().queues("q").start();
        let admin = Admin::of(&broker);
        admin.run("create user plain\ncreate group plain\ncreate user u\ngrant admin u all");
        admin.run(&format!("set server authorization={authorization}"));
        let user = Admin::named(&broker, "u");
        for held in AdminRight::EVERY.iter().map(|right| right.name()) {
            admin.run(&format!("revoke admin u all\ngrant admin u {held}"));
            println!("--- {held}");
            for &(needed, commands) in MATRIX {
                let views = held == "view-all" && needed.starts_with("view-");
                for command in commands {
                    assert_allowed(&user, command, held == needed || held == "all" || views);
                }
            }
            for command in ["whoami", "showacl user u", "help"] {
                assert_allowed(&user, command, true);
            }
            if !["all", "shutdown"].contains(&held) {
                assert_allowed(&user, "shutdown", false);
            }
        }
        user.run("shutdown");
    }
}

#[test]
fn rights_by_destination_reach_only_their_pattern() {
    let broker = Setup::new().queues("own.a\nown.secret secure\nother").start();
    Admin::of(&broker).run(
        "create user u\ngrant queue own.> u view, create, delete, modify, purge\nset server authorization=on",
    );
    let user = Admin::named(&broker, "u");
    assert_eq!(user.column("show queues", "name"), "own.a own.secret");
    for (command, is_allowed) in [
        ("create queue own.b", true),
        ("create queue own.*.c", true),
        ("addprop queue own.b maxmsgs=1", true),
        ("move queue own.a own.b", true),
        ("browse queue own.a", true),
        ("purge all queues own.>", true),
        ("delete queue own.b", true),
        ("create queue *.b", false),
        ("create topic own.b", false),
        ("show topics", false),
        ("show queue other", false),
        ("setprop queue other", false),
        ("purge all queues", false),
        ("delete all queues *.a", false),
        ("move queue own.a other", false),
        ("move queue other own.a", false),
        ("move queue own.secret own.a", false),
        ("move queue own.a own.secret", false),
        ("browse queue own.secret", false),
    ] {
        assert_allowed(&user, command, is_allowed);
    }
}

#[test]
fn a_lesser_admin_cannot_become_a_greater_one() {
    let broker = Setup::new().start();
    Admin::of(&broker).run(
        "create user u\ncreate user clerk\ncreate user operator\ncreate user deputy
        create group office\ncreate group operators\ncreate group traders
        add member operators operator\nadd member $admin deputy
        grant admin group=operators shutdown\ngrant queue trades traders send
        grant queue orders office send\ngrant queue orders.> clerk receive\ngrant queue orders u send
        grant admin u change-user change-group change-acl change-admin-acl change-server",
    );
    let user = Admin::named(&broker, "u");
    for (command, is_allowed) in [
        ("set password clerk new", true),
        ("grant queue orders clerk send", true),
        ("grant admin clerk change-user", true),
        ("add member office clerk", true),
        ("set server flow_control=on", true),
        ("set password admin new", false),
        ("set password deputy new", false),
        ("set password operator new", false),
        ("delete user deputy", false),
        ("add member $admin u", false),
        ("remove member $admin deputy", false),
        ("add member operators u", false),
        ("add member traders u", false),
        ("delete group operators", false),
        ("grant admin u all", false),
        ("grant admin group=all shutdown", false),
        ("revoke admin operators shutdown", false),
        ("grant queue orders u receive", false),
        ("grant queue > u send", false),
        ("grant queue orders u purge", false),
        ("set server users=other.conf", false),
    ] {
        assert_allowed(&user, command, is_allowed);
    }
}

#[test]
fn a_user_with_no_rights_may_change_their_own_password() {
    let broker = Setup::new().start();
    Admin::of(&broker).run("create user clerk");
    Admin::named(&broker, "clerk").run("set password clerk \"a new one\"");
    let whoami = |password| log_in(&broker, "clerk", password)?.administer("whoami");
    assert_eq!(code_of(whoami("")), ErrorCode::BAD_LOGIN);
    assert_contains(whoami("a new one").unwrap(), "clerk");
}
