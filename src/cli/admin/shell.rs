//! The interactive shell: line editing, history, completion, and a question before it destroys.

use std::cell::RefCell;
use std::path::PathBuf;
use std::{env, fs};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::script::answer;
use super::session::{Flow, Session};
use super::table::printable;
use crate::admin::language::{
    Command, Expected, Statement, expected_after, may_hold_password, parse, quoted,
};
use crate::cli::{is_closed_pipe, notice};

const MAX_HISTORY_LINES: usize = 1_000;

struct Completion<'a>(&'a RefCell<Session>);

pub fn run(session: Session) -> anyhow::Result<()> {
    let session = RefCell::new(session);
    let config = Config::builder()
        .max_history_size(MAX_HISTORY_LINES)?
        .completion_type(CompletionType::List)
        .build();
    let mut editor = Editor::<_, FileHistory>::with_config(config)?;
    editor.set_helper(Some(Completion(&session)));
    // The shell works without a history file.
    let history = history_path();
    let _ = history.as_ref().map(|path| editor.load_history(path));

    notice("Type `help` for the commands. Tab completes, and Ctrl-D leaves.");
    let mut line = String::from("connect");
    loop {
        let outcome = match parse(&line) {
            Ok(Statement::Command(command)) if !is_confirmed(&command, &mut editor) => {
                session.borrow().say("Nothing was done")
            }
            _ => session.borrow_mut().run(&line),
        };
        match outcome {
            Ok(Flow::Continue) => {}
            Ok(Flow::Exit) => return Ok(()),
            Err(error) if is_closed_pipe(&error) => return Err(error),
            Err(error) => notice(format_args!("error: {}", session.borrow().failure(error, None))),
        }
        let prompt = printable(&session.borrow().prompt());
        line = match editor.readline(&prompt) {
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Interrupted) => String::new(),
            line => line?,
        };
        if !may_hold_password(&line) {
            editor.add_history_entry(&line)?;
            let _ = history.as_ref().map(|path| editor.append_history(path));
        }
    }
}

fn is_confirmed(command: &Command, editor: &mut Editor<Completion<'_>, FileHistory>) -> bool {
    let Some(change) = command.change().filter(|_| command.is_destructive()) else { return true };
    let question = format!("{}: are you sure (yes, no)? ", printable(&change));
    editor.readline(&question).is_ok_and(|line| answer(&line) == Some(true))
}

/// Where the XDG base directories keep such a file. Its folder is made here.
fn history_path() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("ringcast");
    fs::create_dir_all(&folder).ok()?;
    Some(folder.join("admin_history"))
}

impl Completer for Completion<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let before = line[..cursor].trim_end_matches(|c: char| !c.is_whitespace());
        let typed = &line[before.len()..cursor];
        let words = match expected_after(before) {
            Expected::Keywords(keywords) => {
                let fitting = keywords.iter().filter(|it| it.starts_with(&typed.to_lowercase()));
                fitting.map(|keyword| format!("{keyword} ")).collect()
            }
            Expected::Name(kind) => {
                let names = self.0.borrow_mut().names(kind).into_iter();
                let fitting = names.filter(|name| name.starts_with(typed));
                fitting.map(|name| printable(&quoted(&name)) + " ").collect()
            }
            Expected::Other => Vec::new(),
        };
        Ok((before.len(), words))
    }
}

impl Hinter for Completion<'_> {
    type Hint = String;
}

impl Highlighter for Completion<'_> {}

impl Validator for Completion<'_> {}

impl Helper for Completion<'_> {}
