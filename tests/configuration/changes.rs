//! What each kind of change does to the files.

use ringcast::Destination;
use ringcast::DestinationKind::{Queue, Topic};
use ringcast::config::{
    Alias, Change, ChangeError, Config, DefinitionKind, DurableConfig, Edit, Folder, Grant,
    Permission, Principal, Right,
};

use crate::support::{
    ACL, BRIDGES, DURABLES, GROUPS, MAIN, QUEUES, TOPICS, USERS, change, contents, create_queue,
    create_user, ems_folder, folder, pattern, queue, queue_policy, set_server, settings, text,
};

fn edit(name: &str, edit: Edit, properties: &str) -> Change {
    Change::EditDestination {
        kind: Queue,
        name: pattern(name),
        edit,
        properties: settings(properties),
    }
}

fn delete(name: &str) -> Change {
    Change::DeleteDestination { kind: Queue, name: pattern(name) }
}

fn grant(user: &str, name: &str, rights: &[Right]) -> Grant {
    let permission =
        Permission::Destination { kind: Queue, pattern: pattern(name), rights: rights.into() };
    Grant { principal: Principal::User(user.into()), permission }
}

fn member(group: &str, user: &str) -> Change {
    Change::AddMember { group: group.into(), user: user.into() }
}

fn bridge(source: &str, target: &str, selector: Option<&str>) -> Change {
    let (target, selector) = (Destination::queue(target).unwrap(), selector.map(str::to_owned));
    Change::CreateBridge { source_kind: Topic, source: pattern(source), target, selector }
}

fn alias(name: &str, queue: &str) -> Change {
    Change::CreateAlias(Alias {
        name: name.into(),
        destination: Destination::queue(queue).unwrap(),
    })
}

fn route(name: &str, text: &str) -> Change {
    Change::CreateDefinition {
        kind: DefinitionKind::Route,
        name: name.into(),
        settings: settings(text),
    }
}

#[test]
fn properties_are_added_removed_and_set_in_place() {
    let folder = folder(&[(QUEUES, "# top\n  a\tfailsafe, MAXMSGS=1  # why\nb exclusive\n")]);
    for (change_, line) in [
        (edit("a", Edit::Add, "maxmsgs=2 trace"), "a\tfailsafe,maxmsgs=2,trace"),
        (edit("a", Edit::Remove, "store trace"), "a\tmaxmsgs=2"),
        (edit("a", Edit::Set, ""), "a"),
        (edit("a", Edit::Set, "prefetch=3"), "a prefetch=3"),
    ] {
        change(&folder, &[change_]).unwrap();
        assert_eq!(text(&folder, QUEUES), format!("# top\n  {line}  # why\nb exclusive\n"));
    }
}

#[test]
fn deleting_takes_along_what_names_it() {
    let folder = ems_folder();
    let (config, _) = change(
        &folder,
        &[alias("in", "orders.fx.in"), delete("orders.fx.in"), delete("audit.quotes")],
    )
    .unwrap();
    assert!(!queue(&config, "audit.quotes").unwrap().is_static && config.aliases.is_empty());
    assert_eq!((config.access.grants().count(), text(&folder, BRIDGES).trim()), (4, ""));
    let (config, _) = change(&folder, &[Change::DeleteUser { name: "desk".into() }]).unwrap();
    assert!([USERS, GROUPS, ACL].iter().all(|file| !text(&folder, file).contains("desk")));
    assert_eq!(config.access.group("traders").unwrap().members, ["legacy"]);
    change(&folder, &[Change::DeleteGroup { name: "traders".into() }]).unwrap();
    assert!(!(text(&folder, GROUPS) + &text(&folder, ACL)).contains("traders"));
    assert!(!text(&folder, GROUPS).contains("legacy"));
}

#[test]
fn grants_and_members_come_and_go() {
    let folder = folder(&[(USERS, "ann::")]);
    let [send, both] =
        [&[Right::Send][..], &[Right::Browse, Right::Send]].map(|it| grant("ann", "a", it));
    let (config, _) = change(
        &folder,
        &[Change::Grant(send.clone()), Change::Grant(both.clone()), member("$admin", "ann")],
    )
    .unwrap();
    assert!(config.access.is_admin("ann"));
    assert_eq!(text(&folder, ACL), "QUEUE=a USER=ann PERM=send,browse\n");
    change(&folder, &[Change::Revoke(send)]).unwrap();
    assert_eq!(text(&folder, ACL), "QUEUE=a USER=ann PERM=browse\n");
    let leave = Change::RemoveMember { group: "$admin".into(), user: "ann".into() };
    let (config, _) = change(&folder, &[Change::Revoke(both), leave]).unwrap();
    assert!(!config.access.allows("ann", Right::Browse, Queue, "a"));
}

#[test]
fn bridges_durables_and_routes_come_and_go() {
    let (folder, kind) = (folder(&[]), DefinitionKind::Route);
    let durable = DurableConfig {
        pattern: pattern("t.>"),
        name: "d 1".into(),
        client_id: "c".into(),
        is_shared: true,
        selector: None,
        no_local: false,
    };
    let selector = "a = 'say \"#1\"'";
    let (config, _) = change(
        &folder,
        &[
            bridge("t", "a", Some(selector)),
            bridge("t", "b", None),
            Change::CreateDurable(durable.clone()),
            route("B", "url=tcp://b ssl_password=s3cret zone_name=z"),
            Change::EditDefinition {
                kind,
                name: "B".into(),
                edit: Edit::Set,
                settings: settings("ssl_password=x zone_type=1hop"),
            },
        ],
    )
    .unwrap();
    assert_eq!(config.catalog.all_bridges().next().unwrap().selector.unwrap().as_str(), selector);
    assert_eq!(config.durables, [durable]);
    assert_eq!(
        text(&folder, "routes.conf"),
        "[B]\n  url = tcp://b\n  ssl_password = x\n  zone_type = 1hop\n"
    );
    assert!(config.routes[0].settings.contains(&("ssl_password".into(), "***".into())));
    change(
        &folder,
        &[
            Change::DeleteBridge {
                source_kind: Topic,
                source: pattern("t"),
                target: Destination::queue("a").unwrap(),
            },
            Change::DeleteDurable { name: "d 1".into(), client_id: "c".into() },
            Change::DeleteDefinition { kind, name: "B".into() },
        ],
    )
    .unwrap();
    assert_eq!(
        [BRIDGES, DURABLES, "routes.conf"].map(|file| text(&folder, file)),
        ["[topic:t]\n  queue=b\n", "", ""]
    );
}

#[test]
fn a_refused_change_says_why_and_changes_nothing() {
    let folder = ems_folder();
    let before = contents(folder.path());
    for (refused, expected) in [
        (create_queue("orders.fx.in", ""), "AlreadyExists"),
        (create_user("admin", ""), "AlreadyExists"),
        (member("traders", "desk"), "AlreadyExists"),
        (route("FLOOR-B", ""), "AlreadyExists"),
        (delete("nothing"), "NotFound"),
        (edit("orders.dynamic", Edit::Add, "secure"), "NotFound"),
        (member("traders", "nobody"), "NotFound"),
        (Change::Grant(grant("nobody", "a", &[Right::Send])), "NotFound"),
        (Change::Revoke(grant("desk", "orders.>", &[Right::Send])), "NotFound"),
        (create_queue("a", "secrue"), "Invalid"),
        (create_queue("$mine", ""), "Invalid"),
        (create_queue("*.x", "store=$sys.nonfailsafe"), "Invalid"),
        (edit("orders.>", Edit::Remove, "secrue"), "Invalid"),
        (bridge("t", "a", Some("a ==")), "Invalid"),
        (Change::DeleteUser { name: "admin".into() }, "Invalid"),
        (set_server("max_conections", "1"), "Invalid"),
        (set_server("cores", "0"), "Invalid"),
        (set_server("users", "other.conf"), "Invalid"),
    ] {
        let error = change(&folder, &[create_queue("first", ""), refused.clone()]).unwrap_err();
        assert!(format!("{error:?}").starts_with(expected), "{refused:?}: {error:?}");
        assert_eq!(contents(folder.path()), before);
    }
}

#[test]
fn any_text_comes_back_exactly_or_is_refused() {
    let pieces = [
        "a", "b", "\n", "\r", ":", "\"", "'", "“", "”", "#", ";", " ", "\t", "\\", "<b>", "=", ",",
        "[", "]", "{", "\u{FEFF}", "\u{2028}", "PERM=all", "perm",
    ];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), [0; 7]);
    let (files, _) = Folder::open(folder(&[]).path()).unwrap();
    for _ in 0..2_000 {
        let odd: String =
            (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let mut try_out =
            |case: usize, changes: &[Change], is_back: &dyn Fn(&Config) -> bool| match files
                .draft(changes)
            {
                Ok(draft) => {
                    assert!(is_back(&draft.config), "case {case}: {odd:?}");
                    accepted[case] += 1;
                }
                Err(error) => assert!(matches!(error, ChangeError::Invalid(_)), "{odd:?}: {error}"),
            };
        try_out(0, &[create_user("u", &odd)], &|it| {
            it.access.users().count() == 2 && it.access.user("u").unwrap().description == odd
        });
        let (group, granted) = (
            Change::CreateGroup { name: odd.clone(), description: odd.clone() },
            grant(&odd, "q", &[Right::Send]),
        );
        try_out(
            1,
            &[create_user(&odd, ""), group, member(&odd, &odd), Change::Grant(granted.clone())],
            &|it| {
                let group = it.access.group(&odd).unwrap();
                group.description == odd
                    && group.members == [&*odd]
                    && it.access.grants().eq([&granted])
            },
        );
        try_out(2, &[set_server("server", &odd)], &|it| it.server_name == odd);
        try_out(3, &[alias(&odd, "q")], &|it| it.aliases.len() == 1 && it.aliases[0].name == odd);
        try_out(4, &[route(&odd, "url=x")], &|it| it.routes.len() == 1 && it.routes[0].name == odd);
        if let Ok(target) = Destination::queue(&odd) {
            try_out(5, &[create_queue(&odd, "exclusive")], &|it| {
                it.catalog.static_destinations().eq([&target]) && queue(it, &odd).unwrap().exclusive
            });
            try_out(6, &[bridge(&odd, &odd, None)], &|it| {
                it.catalog
                    .all_bridges()
                    .map(|it| (it.source.as_str(), it.target))
                    .eq([(&*odd, &target)])
            });
        }
    }
    assert!(accepted.iter().all(|&count| count > 200), "{accepted:?}");
}

#[test]
fn a_server_key_acts_at_once_or_says_that_it_waits() {
    let folder = folder(&[
        (MAIN, "multicast   = on # keep\nnp_send_check_mode=never"),
        (QUEUES, "a flowControl"),
        (TOPICS, "t channel=red"),
    ]);
    let (files, loaded) = Folder::open(folder.path()).unwrap();
    let changes = [
        ("flow_control", "on"),
        ("npsend_check_mode", "always"),
        ("cores", "3"),
        ("multicast", "off"),
    ]
    .map(|(key, value)| set_server(key, value));
    let draft = files.draft(&changes).unwrap();
    let running = loaded.config.adopt(&draft.config);
    assert!(queue_policy(&running, "a").flow_control.is_some() && running.cores.is_none());
    assert!(
        running.catalog.has_same_channels(&loaded.config.catalog) && running.channels.len() == 2
    );
    assert!(draft.notices.len() == 2 && draft.notices.iter().all(|it| it.contains("next start")));
    change(&folder, &changes).unwrap();
    assert_eq!(
        text(&folder, MAIN),
        "multicast   = off # keep\nnp_send_check_mode= always\nflow_control = on\ncores = 3\n"
    );
}

#[test]
fn a_change_that_would_stop_the_next_start_is_refused() {
    let folder = folder(&[(MAIN, "multicast=off"), (TOPICS, "t channel=undefined")]);
    let error = change(&folder, &[set_server("multicast", "on")]).unwrap_err();
    assert!(error.to_string().starts_with("the next start would fail"), "{error}");
}

#[test]
fn a_broker_with_no_configuration_keeps_its_changes_in_its_data_directory() {
    let data = tempfile::tempdir().unwrap();
    let (mut files, loaded) = Folder::in_data_dir(data.path()).unwrap();
    let standalone = Config { data_dir: data.path().into(), ..Config::standalone() };
    assert_eq!(format!("{:?} {:?}", loaded.config, loaded.warnings), format!("{standalone:?} []"));
    assert!(contents(data.path()).is_empty());
    for change in [create_queue("a", "secure"), set_server("authorization", "enabled")] {
        files.commit(files.draft(&[change]).unwrap()).unwrap();
    }
    let kept = data.path().join("ringcast/config");
    for config in
        [Folder::in_data_dir(data.path()).unwrap().1.config, Config::load(&kept).unwrap().config]
    {
        assert!(
            config.authorization
                && queue(&config, "a").unwrap().secure
                && queue(&config, "b").is_some()
        );
        assert_eq!((&config.listen, &config.channels), (&standalone.listen, &standalone.channels));
    }
    std::fs::remove_file(kept.join(QUEUES)).unwrap();
    assert!(Folder::in_data_dir(data.path()).unwrap().1.warnings[0].path.ends_with(QUEUES));
    std::fs::remove_file(kept.join(USERS)).unwrap();
    assert!(Folder::in_data_dir(data.path()).is_err());
}
