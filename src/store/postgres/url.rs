//! Reads a database's URL, in libpq's form or JDBC's. No message quotes a value from it, since it
//! may hold a password.

use std::path::PathBuf;

use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

const DEFAULT_PORT: u16 = 5432;
const SCHEMES: [&str; 2] = ["postgresql://", "postgres://"];
const MALFORMED: &str = "it is malformed; percent-encode a password, or put it in \
    `dbstore_driver_password`, and write parameters as ?KEY=VALUE&KEY=VALUE";

/// Where a database is, and how to log in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DatabaseUrl {
    /// Names the database and its schema, and no user or password.
    pub address: String,
    pub(super) client: tokio_postgres::Config,
    pub(super) schema: Option<String>,
    pub(super) tls: Tls,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Tls {
    pub check: Check,
    pub roots: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// What is asked of the server's certificate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Check {
    #[default]
    Nothing,
    Issuer,
    IssuerAndName,
}

impl DatabaseUrl {
    /// `user` and `password` win over the URL's. Also returns the parameters that it ignores, with
    /// no name for one that may be the rest of a password.
    pub fn parse(
        url: &str,
        user: Option<&str>,
        password: Option<&str>,
    ) -> Result<(Self, Vec<Option<String>>), String> {
        let url = url.strip_prefix("jdbc:").unwrap_or(url);
        if !SCHEMES.iter().any(|scheme| url.starts_with(scheme)) {
            return Err("only PostgreSQL is supported; write postgresql://HOST/DATABASE".into());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        if may_misplace_password(base, query) {
            return Err(MALFORMED.into());
        }
        let client = base.parse().map_err(|error| super::session::describe(&error))?;
        let mut parsed = Self { address: String::new(), client, schema: None, tls: Tls::default() };
        let (mut ignored, mut ssl_mode, mut jdbc_mode) = (Vec::new(), None, None);
        let mut follows_password = false;
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            follows_password |= key == "password";
            match &*key {
                "sslmode" => ssl_mode = Some(value),
                "ssl" => jdbc_mode = (value != "false").then_some("verify-full"),
                _ if parsed.set(&key, &value)? => {}
                _ => ignored.push((!follows_password).then(|| key.into_owned())),
            }
        }
        parsed.set_ssl_mode(ssl_mode.as_deref().or(jdbc_mode).unwrap_or("prefer"))?;
        if let Some(user) = user {
            parsed.client.user(user);
        }
        if let Some(password) = password {
            parsed.client.password(password);
        }
        // Of several hosts, only the primary is of use.
        parsed.client.application_name("ringcast");
        parsed.client.target_session_attrs(TargetSessionAttrs::ReadWrite);
        parsed.address = parsed.describe()?;
        Ok((parsed, ignored))
    }

    /// Returns whether the parameter is known.
    fn set(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let path = || match PathBuf::from(value) {
            path if path.is_absolute() => Ok(Some(path)),
            _ => Err(format!("`{key}` must be an absolute path")),
        };
        match key {
            "user" => _ = self.client.user(value),
            "password" => _ = self.client.password(value),
            "host" => _ = self.client.host(value),
            "port" => _ = self.client.port(value.parse().map_err(|_| "`port` is not a port")?),
            "currentSchema" => self.schema = Some(value.into()),
            "sslrootcert" if value == "system" => self.tls.roots = None,
            "sslrootcert" => self.tls.roots = path()?,
            "sslcert" => self.tls.certificate = path()?,
            "sslkey" => self.tls.key = path()?,
            "targetServerType" if matches!(value, "primary" | "master") => {}
            "target_session_attrs" if matches!(value, "primary" | "read-write") => {}
            _ if key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') => return Ok(false),
            _ => return Err(MALFORMED.into()),
        }
        Ok(true)
    }

    fn set_ssl_mode(&mut self, mode: &str) -> Result<(), String> {
        let (mode, check) = match mode {
            "disable" => (SslMode::Disable, Check::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Check::Nothing),
            "require" if self.tls.roots.is_none() => (SslMode::Require, Check::Nothing),
            "require" | "verify-ca" => (SslMode::Require, Check::Issuer),
            "verify-full" => (SslMode::Require, Check::IssuerAndName),
            _ => {
                return Err(
                    "`sslmode` is disable, prefer, require, verify-ca or verify-full".into()
                );
            }
        };
        if self.tls.certificate.is_some() != self.tls.key.is_some() {
            return Err("`sslcert` and `sslkey` go together".into());
        } else if self.tls.roots.is_some() && check == Check::Nothing {
            return Err("`sslrootcert` needs `sslmode=verify-full` or `verify-ca`".into());
        }
        self.client.ssl_mode(mode);
        self.tls.check = check;
        Ok(())
    }

    fn describe(&self) -> Result<String, String> {
        let (hosts, ports) = (self.client.get_hosts(), self.client.get_ports());
        let Some(database) = self.client.get_dbname().filter(|_| !hosts.is_empty()) else {
            return Err("it needs a host and a database, as in postgresql://HOST/DATABASE".into());
        };
        if self.client.get_user().is_none() {
            return Err("it names no user; add `dbstore_driver_username`".into());
        }
        let hosts = hosts.iter().enumerate().map(|(index, host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            }
        });
        let schema = self.schema.as_ref().map(|schema| format!("?currentSchema={schema}"));
        let (hosts, schema) = (Vec::from_iter(hosts).join(","), schema.unwrap_or_default());
        Ok(format!("postgresql://{hosts}/{database}{schema}"))
    }
}

/// Whether some of a password might be taken for a user, a host, a database or a parameter, any of
/// which is shown in messages.
fn may_misplace_password(base: &str, query: &str) -> bool {
    let rest = base.split_once("://").map_or(base, |(_, rest)| rest);
    let (login, place) = rest.split_once('@').unwrap_or(("", rest));
    let user = login.split(':').next().unwrap_or_default();
    let names_password = |text: &str| text.to_ascii_lowercase().contains("password=");
    let is_odd = |parameter: &str| match parameter.split_once('=') {
        Some((key, value)) => key != "password" && (value.contains(';') || names_password(value)),
        None => !parameter.is_empty(),
    };
    place.contains(['@', ';', '&', '='])
        || user.contains(['/', ';', '&', '='])
        || names_password(login)
        || query.split('&').any(is_odd)
}
