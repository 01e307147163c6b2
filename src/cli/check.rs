//! `ringcast check`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::DestinationKind::{Queue, Topic};
use crate::config::{Config, Diagnostic, Folder, Loaded, Password};

#[derive(Debug, Args)]
#[command(after_help = "Uses no network and opens no store, so host names are not checked. \
    Exits 0 if the configuration loads, even with warnings.")]
pub struct Check {
    /// The main configuration file, or a directory with ringcast.conf or tibemsd.conf
    #[arg(long, value_name = "FILE|DIR")]
    config: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    files: Vec<String>,
    /// A key that repeats has its values joined by commas.
    settings: Map<String, Value>,
    authorization: bool,
    counts: Map<String, Value>,
    logins: Logins,
    warnings: Vec<Value>,
    errors: [Value; 0],
}

/// Users, by what is wrong with their passwords.
#[derive(Default, Serialize)]
struct Logins {
    locked: Vec<String>,
    plain: Vec<String>,
    empty: Vec<String>,
}

impl Check {
    pub fn run(self) -> anyhow::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        let opened = Folder::open_offline(&self.config)
            .and_then(|it| it.1.config.check_tls(&self.config).map(|()| it));
        let (folder, loaded) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                if self.json {
                    let errors = Vec::from_iter(error.errors.iter().map(as_json));
                    // A reader that has gone must not turn the failure into a success.
                    let _ = writeln!(out, "{}", json!({ "ok": false, "errors": errors }));
                }
                return Err(error.into());
            }
        };
        let report = Report::new(&folder, &loaded);
        match self.json {
            true => writeln!(out, "{}", serde_json::to_string(&report)?)?,
            false => report.print(&loaded.warnings, &mut out)?,
        }
        Ok(out.flush()?)
    }
}

impl Report {
    fn new(folder: &Folder, Loaded { config, warnings }: &Loaded) -> Self {
        let mut settings = Map::new();
        for (key, value) in folder.settings() {
            let earlier = settings.get(*key).and_then(Value::as_str);
            let joined = earlier.map_or(value.clone(), |earlier| format!("{earlier}, {value}"));
            settings.insert((*key).into(), joined.into());
        }
        let mut logins = Logins::default();
        for user in config.access.users() {
            match user.password {
                Password::Locked => logins.locked.push(user.name.clone()),
                Password::Plain(_) => logins.plain.push(user.name.clone()),
                Password::Empty => logins.empty.push(user.name.clone()),
                Password::Argon2(_) => {}
            }
        }
        Self {
            ok: true,
            files: folder.paths().map(|path| path.display().to_string()).collect(),
            settings,
            authorization: config.authorization,
            counts: counts(config)
                .into_iter()
                .map(|(name, count)| (name.into(), count.into()))
                .collect(),
            logins,
            warnings: warnings.iter().map(as_json).collect(),
            errors: [],
        }
    }

    fn print(&self, warnings: &[Diagnostic], out: &mut impl Write) -> io::Result<()> {
        let mut section = |title: &str, lines: Vec<String>| match lines.is_empty() {
            true => Ok(()),
            false => writeln!(out, "{title}\n  {}\n", lines.join("\n  ")),
        };
        let setting =
            |(key, value): (_, &Value)| format!("{key} = {}", value.as_str().unwrap_or_default());
        let counts = self.counts.iter().filter(|(_, count)| **count != 0);
        section("Files read", self.files.clone())?;
        section("Settings that take effect", self.settings.iter().map(setting).collect())?;
        section("Entries", counts.map(|(name, count)| format!("{name}: {count}")).collect())?;
        section(
            "Warnings, and what is ignored",
            warnings.iter().map(Diagnostic::to_string).collect(),
        )?;
        let Logins { locked, plain, empty } = &self.logins;
        section(
            "Logins that are locked until `ringcast passwd` sets a new password",
            locked.clone(),
        )?;
        section("Logins with a password in plain text", plain.clone())?;
        section("Logins with no password", empty.clone())?;
        let access = match self.authorization {
            true => "Authorization is on.",
            false => "Authorization is off: anyone who reaches the broker can send and receive.",
        };
        let plural = if warnings.len() == 1 { "" } else { "s" };
        writeln!(out, "The configuration loads, with {} warning{plural}. {access}", warnings.len())
    }
}

fn counts(config: &Config) -> [(&'static str, usize); 13] {
    let Config { catalog, access, .. } = config;
    [
        ("queues", catalog.patterns(Queue).count()),
        ("topics", catalog.patterns(Topic).count()),
        ("bridges", catalog.all_bridges().count()),
        ("durables", config.durables.len()),
        ("stores", config.stores.len()),
        ("channels", config.channels.len()),
        ("users", access.users().count()),
        ("groups", access.groups().count()),
        ("grants", access.grants().count()),
        ("factories", config.factories.len()),
        ("routes", config.routes.len()),
        ("transports", config.transports.len()),
        ("jndinames", config.aliases.len()),
    ]
}

fn as_json(Diagnostic { path, line, column, message, repeats }: &Diagnostic) -> Value {
    let file = path.to_string_lossy();
    json!({ "file": file, "line": line, "column": column, "message": message, "repeats": repeats })
}
