//! Runs a script, a command a line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};

use super::session::{Flow, Session};
use super::table::printable;
use crate::admin::language::{Statement, may_hold_password, parse};
use crate::cli::{is_closed_pipe, notice};
use crate::config::decode_text;

const MAX_SCRIPT_BYTES: u64 = 32 << 20;

/// `None` is stdin.
pub fn run(session: &mut Session, path: Option<&Path>, ignores_errors: bool) -> anyhow::Result<()> {
    let name = path.map_or("stdin".into(), Path::to_string_lossy);
    let text = read(path).with_context(|| format!("cannot read {name}"))?;
    let is_said = |(line, _): &(&str, _)| !matches!(parse(line), Ok(Statement::Blank));
    let mut lines = text.split('\n').zip(1..).filter(is_said).peekable();
    let mut failures = 0;
    while let Some((line, number)) = lines.next() {
        // EMS asks before it destroys, so its scripts hold the answers.
        let asks =
            matches!(parse(line), Ok(Statement::Command(command)) if command.is_destructive());
        let answer = lines.next_if(|(next, _)| asks && answer(next).is_some());
        if answer.is_some_and(|(next, _)| self::answer(next) == Some(false)) {
            session.say(&format!("Skipped line {number}, which the script answers with no"))?;
            continue;
        } else if session.echoes && !may_hold_password(line) {
            notice(format_args!("> {}", printable(line.trim())));
        }
        let outcome = if line.split(" #").take(1).any(|it| it.contains(char::REPLACEMENT_CHARACTER))
        {
            Err(anyhow::anyhow!("the line is not valid UTF-8; save the file as UTF-8"))
        } else {
            session.run(line)
        };
        match outcome {
            Ok(Flow::Continue) => {}
            Ok(Flow::Exit) => break,
            Err(error) if is_closed_pipe(&error) => return Err(error),
            Err(error) => {
                let error = session.failure(error, Some((&name, number)));
                if !ignores_errors {
                    return Err(error);
                }
                failures += 1;
                notice(format_args!("error: {error}"));
            }
        }
    }
    if failures > 0 {
        notice(format_args!("{failures} of the commands in {name} failed"));
    }
    Ok(())
}

/// What a line says to a question, if it is an answer.
pub fn answer(line: &str) -> Option<bool> {
    match line.split('#').next()?.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

fn read(path: Option<&Path>) -> anyhow::Result<String> {
    let source: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin()),
    };
    let mut bytes = Vec::new();
    if source.take(MAX_SCRIPT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_SCRIPT_BYTES {
        bail!("it is larger than 32MB; split it");
    }
    Ok(decode_text(&bytes)?)
}
