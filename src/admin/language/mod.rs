//! The admin language: text in, a typed [`Command`] out. It touches nothing.
//!
//! `scanner` cuts the text, `keywords` finds its row in the table of `forms`, and that row's
//! function in `arguments` reads the rest.

mod arguments;
mod command;
mod forms;
mod keywords;
mod scanner;
mod spelling;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use command::{Acl, DurableChoice, Listing, Login};
pub use command::{Command, Statement, Who};
use keywords::Candidates;
pub(crate) use keywords::Expected;
pub use keywords::expected_after;
pub use scanner::quoted;
use scanner::{Fault, Scanner};

/// Less than the longest line of a configuration file.
pub(crate) const MAX_COMMAND_BYTES: usize = 60 * 1024;

/// Why some text is no command. It repeats nothing that could be a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct SyntaxError {
    /// In characters, from 1.
    pub column: usize,
    pub problem: String,
    /// The forms that it could have been meant for.
    pub usages: Vec<String>,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}: {}", self.column, self.problem)?;
        self.usages.iter().try_for_each(|usage| write!(f, "\nusage: {usage}"))
    }
}

pub fn parse(text: &str) -> Result<Statement, SyntaxError> {
    let located = |Fault { offset, problem }, usages| {
        let column = text.char_indices().take_while(|&(at, _)| at < offset).count() + 1;
        SyntaxError { column, problem, usages }
    };
    let mut scanner = Scanner::new(text);
    if text.len() > MAX_COMMAND_BYTES {
        let problem = format!("a command has at most {MAX_COMMAND_BYTES} bytes");
        return Err(located(Fault { offset: MAX_COMMAND_BYTES, problem }, Vec::new()));
    } else if scanner.is_done() {
        return Ok(Statement::Blank);
    }
    let (candidates, fault) = Candidates::read(&mut scanner);
    let outcome = match (fault, candidates.found()) {
        (Some(fault), _) => Err(fault),
        (None, None) => Err(scanner.missing("a keyword")),
        (None, Some((form, choice))) => (form.read)(&mut scanner, choice)
            .and_then(|statement| scanner.finish().map(|()| statement)),
    };
    outcome.map_err(|fault| located(fault, candidates.usages()))
}

/// Whether `line` holds a password, or is so broken that it might.
pub fn may_hold_password(line: &str) -> bool {
    match parse(line) {
        Ok(Statement::Command(command)) => command.holds_password(),
        Ok(Statement::Connect(login)) => {
            login.password.is_some() || login.url.is_some_and(|url| url.contains('@'))
        }
        Ok(Statement::Blank) => true,
        Ok(_) => false,
        Err(_) => {
            let (candidates, _) = Candidates::read(&mut Scanner::new(line));
            candidates.forms.iter().any(|(form, _)| form.takes_password())
                || line.to_lowercase().contains("password")
        }
    }
}

/// The command that a program's arguments spell, with the quotes that the user's shell took off.
/// A lone argument is a whole command.
pub fn from_arguments(arguments: &[String]) -> String {
    const KEYS: [&str; 7] =
        ["password", "selector", "clientid", "user", "group", "source", "target"];
    if let [command] = arguments {
        return command.clone();
    }
    let is_setting = Candidates::read(&mut Scanner::new(&arguments.join(" ")))
        .0
        .found()
        .is_some_and(|(form, _)| form.arguments.contains("=VALUE"));
    let is_password_last = matches!(
        parse(&arguments[..arguments.len().saturating_sub(1)].join(" ")),
        Ok(Statement::AskPassword(_) | Statement::Connect(Login { user: Some(_), .. }))
    );
    let requote = |(place, argument): (usize, &String)| match argument.split_once('=') {
        _ if is_password_last && place + 1 == arguments.len() => quoted(argument),
        Some(("selector", value)) if value.starts_with('"') => argument.clone(),
        Some((key, value)) if is_setting || KEYS.iter().any(|it| it.eq_ignore_ascii_case(key)) => {
            format!("{key}={}", quoted(value))
        }
        // Commas join lists, which must stay lists.
        _ if argument.split(',').all(|item| item.is_empty() || quoted(item) == item)
            && !argument.is_empty() =>
        {
            argument.clone()
        }
        _ => quoted(argument),
    };
    Vec::from_iter(arguments.iter().enumerate().map(requote)).join(" ")
}
