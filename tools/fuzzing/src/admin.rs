//! The admin language. The input is a line, or several arguments as a shell hands them over.

use ringcast::admin::language::{
    Command, Statement, expected_after, from_arguments, may_hold_password, parse, quoted,
};

use crate::input::{join, parts};
use crate::repository;

pub fn check(input: &[u8]) {
    let arguments = parts(input).into_iter().map(|part| String::from_utf8(part.into()).ok());
    let Some(arguments) = arguments.collect::<Option<Vec<_>>>() else { return };
    let line = from_arguments(&arguments);
    expected_after(&line);
    let is_kept_from_history = may_hold_password(&line);
    match parse(&line) {
        Ok(Statement::Command(command)) if command.holds_password() => {
            assert!(is_kept_from_history)
        }
        Ok(Statement::Command(command)) => check_spelling(command),
        Ok(_) => {}
        Err(error) => assert!((1..=line.chars().count() + 1).contains(&error.column)),
    }
    check_quoting(&arguments[arguments.len() - 1]);
}

fn command(line: &str) -> Command {
    match parse(line) {
        Ok(Statement::Command(command)) => command,
        other => panic!("{line:?} is no command: {other:?}"),
    }
}

/// What the log says of a change is that change, but for descriptions.
fn check_spelling(mut original: Command) {
    let Some(spelled) = original.change() else { return };
    if let Command::CreateUser { description, .. } | Command::CreateGroup { description, .. } =
        &mut original
    {
        description.clear();
    }
    let again = command(&spelled);
    assert_eq!(format!("{again:?}"), format!("{original:?}"), "{spelled:?}");
    assert_eq!(again.change(), Some(spelled));
}

fn check_quoting(text: &str) {
    match command(&format!("set password u {}", quoted(text))) {
        Command::SetPassword { password, .. } => assert_eq!(password.expose(), text),
        other => panic!("{other:?}"),
    }
}

/// With the fixture's script, these have each way to write an argument.
const COMMANDS: &str = "\
addprop queue settle.in maxmsgs=5,overflowPolicy=discardOld
setprop topic settle.events lastValue=key export=\"a, b\"
removeprop queue settle.in maxmsgs
grant admin user=clerk view-all,shutdown
revoke queue settle.in group=backoffice send
set password clerk “a b”
create durable settle.events audit clientid=c selector=\"n > 1\"
delete durable audit c
create route B url=tcp://a,tcp://b zone_name=z
setprop route B url=tcp://c
create factory f generic url=tcp://7222
addprop factory f clientid=c
delete factory f
create jndiname n queue settle.in
delete jndiname n
set server max_connections=5 authorization=enabled
delete bridge source=topic:settle.events target=queue:settle.dead
remove member backoffice clerk
delete group backoffice
delete user clerk
move queue a b 'x # y' = s # note
connect tcp://h u p";

pub fn script() -> String {
    repository::text("tests/fixtures/setup.script").trim_end().to_owned() + "\n" + COMMANDS
}

pub fn seeds() -> Vec<Vec<u8>> {
    let Ok(Statement::Say(help)) = parse("help") else { panic!("there is no help") };
    let script = script();
    let arguments = |line: &str| join(&Vec::from_iter(line.split(' ').map(Vec::from)));
    let lines = script.lines().chain(help.lines().map(str::trim)).map(Vec::from);
    lines.chain(script.lines().map(arguments)).collect()
}
