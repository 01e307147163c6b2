use proptest::prelude::*;

use super::forms::FORMS;
use super::*;
use crate::destination::DestinationKind;

#[track_caller]
fn command(line: &str) -> Command {
    match parse(line) {
        Ok(Statement::Command(command)) => command,
        other => panic!("{line}: {other:?}"),
    }
}

#[track_caller]
fn spelled(line: &str) -> String {
    command(line).change().unwrap()
}

fn joined(arguments: &[&str]) -> String {
    from_arguments(&Vec::from_iter(arguments.iter().map(|&argument| argument.to_owned())))
}

#[test]
fn the_forms_of_ems_mean_the_same_as_the_plain_ones() {
    for (written, plain) in [
        ("CREATE Queue a secure, maxmsgs = 3 ,trace\t", "create queue a secure maxmsgs=3 trace"),
        ("\u{FEFF}cr q a import=\"x, y\" # note", "create queue a import=\"x, y\""),
        ("addp t a export= maxmsgs=1", "addprop topic a export=\"\" maxmsgs=1"),
        ("del al q", "delete all queues"),
        ("grant queue a GROUP = g send, receive", "grant queue a group=g send,receive"),
        ("rev topic a.> u ALL", "revoke topic a.> u publish,subscribe,durable,use_durable"),
        ("grant admin user=u view_all shutdown", "grant admin user=u view-all,shutdown"),
        ("add member g a, “b c”", "add member g a,\"b c\""),
        (
            "create bridge target=Queue:b source=topic:a selector=“s='#'”",
            "create bridge source=topic:a target=queue:b selector=\"s='#'\"",
        ),
        ("move queue a b 'x # y' = s # note", "move queue a b selector=\"'x # y' = s\""),
        ("redeliver \"n > 1\"", "redeliver selector=\"n > 1\""),
        (
            "create route B url=tcp://a,tcp://b, zone_name=z",
            "create route B url=\"tcp://a,tcp://b\" zone_name=z",
        ),
        ("create factory f generic url = tcp://a", "create factory f generic url=tcp://a"),
        ("create user 'a=b'", "create user \"a=b\""),
        ("grant admin 'user=u' shutdown", "grant admin \"user=u\" shutdown"),
        ("compact $sys.failsafe 30", "compact $sys.failsafe"),
        ("delete durable d c", "delete durable d clientid=c"),
    ] {
        assert_eq!(spelled(written), plain);
        assert_eq!(spelled(plain), plain);
    }
}

#[test]
fn an_argument_tells_an_abbreviated_keyword_from_its_plural() {
    assert!(matches!(command("show q"), Command::ShowDestinations { .. }));
    assert!(matches!(command("show q a"), Command::ShowDestination { .. }));
    assert!(matches!(command("show queues a"), Command::ShowDestinations { .. }));
}

#[test]
fn an_error_gives_the_column_the_cause_and_the_usage() {
    for (line, expected) in [
        ("crate queue a", "column 1: unknown keyword; did you mean `create`?"),
        ("sh queues", "column 1: the abbreviation could be any of: show, showacl, shutdown"),
        ("purge queue", "column 12: the name is missing\nusage: purge queue|topic NAME"),
        ("purge queue é b", "column 15: the command should end here"),
        ("create queue a,secure", "column 14: put a blank after the name"),
        ("create queue a..b", "an element is empty"),
        ("create group g \"open", "column 16: a quote is not closed"),
        ("grant queue a u send publish", "column 22: "),
        ("setprop route B ,", "KEY=VALUE is missing"),
        ("setprop route B '# url=x'", "KEY=VALUE is missing"),
        ("move queue a b.* ", "column 14: "),
        ("set password u #x", "quote text that starts with `#`"),
        (&format!("echo {}", "a".repeat(MAX_COMMAND_BYTES)), "a command has at most"),
    ] {
        let error = parse(line).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_password_reaches_no_error_log_or_history() {
    for line in [
        "create user u password=hunter2",
        "create user u pasword=hunter2",
        "create user u \"text\" password=\"hunter2",
        "cr us u password=a hunter2",
        "set pass u hunter2",
        "set password u a hunter2",
        "set server ssl_password=hunter2",
        "set server password=a hunter2",
        "create route r url=tcp://u:hunter2@host",
        "create factory f generic ssl_password=hunter2",
        "conn tcp://host u hunter2",
        "conect tcp://host u hunter2",
        "hunter2",
        "# set password u hunter2",
    ] {
        let change = match parse(line) {
            Ok(Statement::Command(command)) => command.change(),
            _ => None,
        };
        assert!(!format!("{:?} {change:?}", parse(line)).contains("hunter2"), "{line}");
        assert!(may_hold_password(line), "{line}");
    }
    for line in ["create user u", "set password u", "connect tcp://host u", "show queues a..b"] {
        assert!(!may_hold_password(line), "{line}");
    }
}

#[test]
fn arguments_get_back_the_quotes_that_a_shell_took() {
    for (arguments, plain) in [
        (&["create queue a secure"][..], "create queue a secure"),
        (&["create", "queue", "a b", "secure, maxmsgs=5"], "create queue \"a b\" secure maxmsgs=5"),
        (
            &["grant", "queue", "a", "user=b c", "send,", "receive"],
            "grant queue a user=\"b c\" send,receive",
        ),
        (&["grant", "queue", "a", "u", "send, receive"], "grant queue a u send,receive"),
        (&["move", "queue", "a", "b", "s = 'x y'"], "move queue a b selector=\"s = 'x y'\""),
        (&["redeliver", "selector=s='x'"], "redeliver selector=\"s='x'\""),
        (&["redeliver", "selector=\"s='x'\""], "redeliver selector=\"s='x'\""),
        (&["set", "server", "logfile=a b"], "set server logfile=\"a b\""),
    ] {
        assert_eq!(spelled(&joined(arguments)), plain);
    }
}

#[test]
fn connect_takes_a_url_a_login_both_or_neither() {
    for (line, expected) in [
        ("connect", [None, None, None]),
        ("connect 7222", [Some("7222"), None, None]),
        ("connect u p", [None, Some("u"), Some("p")]),
        ("connect tcp://h u", [Some("tcp://h"), Some("u"), None]),
        ("connect h u \"\"", [Some("h"), Some("u"), Some("")]),
    ] {
        let Ok(Statement::Connect(login)) = parse(line) else { panic!("{line}") };
        let password = login.password.as_ref().map(|password| password.expose());
        assert_eq!([login.url.as_deref(), login.user.as_deref(), password], expected);
    }
}

#[test]
fn every_form_is_in_the_help_and_in_the_manual() {
    let Ok(Statement::Say(help)) = parse("help") else { panic!() };
    let manual = include_str!("../../../docs/administration.md").replace("\\|", "|");
    for form in FORMS {
        assert!(help.contains(&form.usage()), "{}", form.usage());
        assert!(manual.contains(&format!("`{}`", form.usage())), "{}", form.usage());
    }
    let Ok(Statement::Say(help)) = parse("help add") else { panic!() };
    assert_eq!(help.lines().count(), 1);
}

#[test]
fn completion_offers_keywords_and_then_names() {
    assert_eq!(
        expected_after("PURGE "),
        Expected::Keywords(vec!["all", "durable", "queue", "topic"])
    );
    assert_eq!(expected_after("help add "), Expected::Keywords(vec!["member"]));
    assert_eq!(expected_after("del t "), Expected::Name(DestinationKind::Topic));
    assert_eq!(expected_after("move queue a "), Expected::Name(DestinationKind::Queue));
    assert_eq!(expected_after("purge queue a "), Expected::Other);
}

proptest! {
    #[test]
    fn any_text_survives_being_an_argument(text in "[a \"'“”#,=\\\\\n\u{FEFF}]{0,8}") {
        let line = joined(&["create", "user", "u", &format!("a {text}"), &format!("password={text}")]);
        let Command::CreateUser { description, password, .. } = command(&line) else { panic!() };
        let password = password.unwrap();
        prop_assert_eq!((description, password.expose()), (format!("a {text}"), text.as_str()));

        let line = joined(&["set", "password", "u", &text]);
        let Command::SetPassword { password, .. } = command(&line) else { panic!() };
        prop_assert_eq!(password.expose(), text);
    }

    #[test]
    fn a_fault_is_placed_within_its_line(
        form in 0..FORMS.len(),
        rest in "([ ,=\"'“#é:.>*1a]|user=|selector=|source=queue:|password=){0,12}",
    ) {
        let keywords = (0..3).filter_map(|depth| FORMS[form].keywords_at(depth).next());
        let line = format!("{} {rest}", Vec::from_iter(keywords).join(" "));
        expected_after(&line);
        let column = parse(&line).err().map_or(1, |error| error.column);
        prop_assert!(column <= line.chars().count() + 1);
    }
}
