//! `ringcast passwd`

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args};

use super::notice;
use crate::config::{Change, Folder, Password};

/// A login has to fit a connection's first frame.
const MAX_PASSWORD_BYTES: usize = 1024;

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("place").required(true)))]
#[command(
    after_help = "Asks at the terminal, or else takes the first line of stdin. A broker reads \
    the new password at its next start; for one that is running, use `ringcast admin`."
)]
pub struct Passwd {
    /// The main configuration file, or a directory with ringcast.conf or tibemsd.conf
    #[arg(long, value_name = "FILE|DIR", group = "place")]
    config: Option<PathBuf>,
    /// The data directory of a broker that runs without --config
    #[arg(long, value_name = "DIR", group = "place")]
    data: Option<PathBuf>,
    /// A user of users.conf, or admin
    user: String,
}

impl Passwd {
    pub fn run(self) -> anyhow::Result<()> {
        let (mut folder, loaded) = match self.config {
            Some(path) => Folder::open_offline(&path)?,
            None => Folder::in_data_dir(&self.data.unwrap_or_default())?,
        };
        let (access, user) = (loaded.config.access, self.user);
        let old = access.user(&user).with_context(|| {
            format!("there is no user {user:?}; add the line `NAME:$0$:` to the users file first")
        })?;
        let password = Password::hash(&read_password()?);
        let draft = folder.draft(&[Change::SetPassword { user: user.clone(), password }])?;
        folder.commit(draft)?;
        notice(format_args!("set the password of {user:?}; a broker reads it at its next start"));
        if let (Password::Plain(_), Some(copy)) = (&old.password, folder.original_users_file()) {
            notice(format_args!(
                "{} may hold passwords in plain text; empty it when you no longer need it",
                copy.display()
            ));
        }
        Ok(())
    }
}

fn read_password() -> anyhow::Result<String> {
    let password = if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("New password: ")?;
        ensure!(
            password == rpassword::prompt_password("Again: ")?,
            "the two differ; nothing was changed"
        );
        password
    } else {
        let mut line = String::new();
        // Room for a byte order mark and a line ending, and to see that there is more.
        let mut input = io::stdin().lock().take(MAX_PASSWORD_BYTES as u64 + 8);
        input.read_line(&mut line).context("cannot read the password from stdin")?;
        line.trim_start_matches('\u{FEFF}').trim_end_matches(['\r', '\n']).into()
    };
    ensure!(!password.is_empty(), "the password is empty; nothing was changed");
    ensure!(
        password.len() <= MAX_PASSWORD_BYTES,
        "a password has at most {MAX_PASSWORD_BYTES} bytes"
    );
    Ok(password)
}
