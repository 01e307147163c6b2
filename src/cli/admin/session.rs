//! What a single command, a script and the shell share: the login, the connection, and printing.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, anyhow, bail};
use serde_json::{Value, json};

use super::table::{self, printable};
use crate::admin::commands::Reply;
use crate::admin::language::{Login, Statement, SyntaxError, parse, quoted};
use crate::cli::arguments::Server;
use crate::cli::{is_closed_pipe, notice};
use crate::{Connection, DestinationKind, Error, ErrorCode};

const DEFAULT_USER: &str = "admin";

pub enum Flow {
    Continue,
    Exit,
}

pub struct Session {
    server: Server,
    connection: Option<Connection>,
    /// After `disconnect` or a refused login, only `connect` tries again.
    is_logged_out: bool,
    is_json: bool,
    /// Whether there is a person to ask for a password.
    pub may_prompt: bool,
    pub echoes: bool,
}

impl Session {
    pub fn new(mut server: Server, is_json: bool) -> Self {
        server.user.get_or_insert(DEFAULT_USER.into());
        let (is_logged_out, may_prompt, echoes) = Default::default();
        Self { server, connection: None, is_logged_out, is_json, may_prompt, echoes }
    }

    pub fn prompt(&self) -> String {
        if self.connection.is_some() { format!("{}> ", self.server.server) } else { "> ".into() }
    }

    pub fn run(&mut self, line: &str) -> anyhow::Result<Flow> {
        match parse(line)? {
            Statement::Blank => Ok(Flow::Continue),
            Statement::Command(_) => self.ask(line).and_then(|reply| self.print(&reply)),
            Statement::Say(text) => self.say(&text),
            Statement::AskPassword(user) => {
                let password = quoted(&self.new_password()?);
                self.run(&format!("set password {} {password}", quoted(&user)))
            }
            Statement::Connect(login) => {
                self.aim(login);
                self.connection()?;
                self.say(&format!("Connected to {} as {}", self.server.server, self.user()))
            }
            Statement::Disconnect => {
                (self.connection, self.is_logged_out) = (None, true);
                self.say("Disconnected")
            }
            Statement::Echo(is_on) => {
                self.echoes = is_on;
                self.say(if is_on { "Echo is on" } else { "Echo is off" })
            }
            Statement::Exit => Ok(Flow::Exit),
        }
    }

    pub fn say(&self, text: &str) -> anyhow::Result<Flow> {
        self.print(&serde_json::to_string(&Reply::said(text))?)
    }

    /// Gives a failed command its object if this prints JSON. Returns the error as people see it,
    /// with its `place` in a script.
    pub fn failure(&self, error: anyhow::Error, place: Option<(&str, usize)>) -> anyhow::Error {
        if is_closed_pipe(&error) {
            return error;
        }
        let reason = format!("{error:#}");
        if self.is_json {
            let code = match error.downcast_ref::<Error>() {
                Some(error) => error.code(),
                None => error.is::<SyntaxError>().then_some(ErrorCode::BAD_COMMAND),
            };
            let mut object = json!({ "error": reason, "code": code.map(ErrorCode::name) });
            if let Some((file, line)) = place {
                (object["file"], object["line"]) = (file.into(), line.into());
            }
            let _ = writeln!(io::stdout(), "{object}");
        }
        let reason = Vec::from_iter(reason.lines().map(printable)).join("\n");
        match place {
            Some((file, line)) => anyhow!("{file}:{line}: {reason}"),
            None => anyhow!(reason),
        }
    }

    /// The names to complete, which are none unless there is a connection.
    pub fn names(&mut self, kind: DestinationKind) -> Vec<String> {
        let reply = self.connection.is_some().then(|| self.ask(&format!("show {kind}s")).ok());
        let reply: Value =
            serde_json::from_str(&reply.flatten().unwrap_or_default()).unwrap_or_default();
        let rows = reply["rows"].as_array().into_iter().flatten();
        rows.filter_map(|row| row["name"].as_str().map(str::to_owned)).collect()
    }

    fn user(&self) -> &str {
        self.server.user.as_deref().unwrap_or_default()
    }

    /// Whatever comes of the new login, no later command goes to the earlier broker.
    fn aim(&mut self, Login { url, user, password }: Login) {
        (self.connection, self.is_logged_out) = (None, false);
        if password.is_some() || user.as_deref().is_some_and(|user| user != self.user()) {
            self.set_password(password.map(|password| password.expose().to_owned()));
        }
        self.server.user = user.or(self.server.user.take());
        if let Some(url) = url {
            self.server.server = url;
        }
    }

    fn set_password(&mut self, password: Option<String>) {
        (self.server.password, self.server.password_file) = (password, None);
    }

    fn connection(&mut self) -> anyhow::Result<&Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None if self.is_logged_out => bail!("not connected; use `connect`"),
            None => self.log_in()?,
        };
        Ok(self.connection.insert(connection))
    }

    fn log_in(&mut self) -> anyhow::Result<Connection> {
        // With authorization off, only an admin command has the login checked.
        let outcome = Connection::connect(self.server.options()?)
            .and_then(|connection| connection.administer("whoami").map(|_| connection));
        if outcome.as_ref().is_err_and(|error| error.code() == Some(ErrorCode::BAD_LOGIN)) {
            if self.may_prompt && self.server.password.is_none() {
                let prompt = format!("Password for {}: ", printable(self.user()));
                self.set_password(Some(ask_password(&prompt)?));
                return self.log_in().inspect_err(|_| self.set_password(None));
            }
            self.is_logged_out = true;
        }
        Ok(outcome?)
    }

    fn ask(&mut self, command: &str) -> anyhow::Result<String> {
        let connection = self.connection()?;
        let outcome = match connection.administer(command) {
            Err(Error::Interrupted(_)) if only_reads(command) => connection.administer(command),
            outcome => outcome,
        };
        if outcome
            .as_ref()
            .is_err_and(|it| !matches!(it, Error::Refused(_) | Error::Interrupted(_)))
        {
            // The next command connects anew. This one may have taken effect, so it is not retried.
            self.connection = None;
        }
        Ok(outcome?)
    }

    fn new_password(&self) -> anyhow::Result<String> {
        if !self.may_prompt {
            bail!("the password is missing; write it after the user, or \"\" for none");
        }
        let password = ask_password("New password: ")?;
        if password != ask_password("The same again: ")? {
            bail!("the two passwords differ");
        }
        Ok(password)
    }

    fn print(&self, reply: &str) -> anyhow::Result<Flow> {
        let mut out = BufWriter::new(io::stdout().lock());
        if self.is_json {
            writeln!(out, "{reply}")?;
        } else {
            let reply: Value = serde_json::from_str(reply).context("the reply is not JSON")?;
            table::write(&reply, &mut out)?;
            out.flush()?;
            for text in reply["notices"].as_array().into_iter().flatten().filter_map(Value::as_str)
            {
                notice(format_args!("notice: {}", printable(text)));
            }
        }
        out.flush()?;
        Ok(Flow::Continue)
    }
}

fn only_reads(command: &str) -> bool {
    let verb = command.split_whitespace().next().unwrap_or_default();
    ["show", "whoami"].iter().any(|reading| verb.eq_ignore_ascii_case(reading))
}

fn ask_password(prompt: &str) -> anyhow::Result<String> {
    rpassword::prompt_password(prompt).context("cannot read a password from the terminal")
}
