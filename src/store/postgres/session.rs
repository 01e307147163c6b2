//! One connection to a database whose schema this version knows, and the ways that it can fail.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::files::Statements;
use super::url::DatabaseUrl;

const SCHEMA_VERSION: i32 = 1;
const SCHEMA: &str = include_str!("schema.sql");
/// A commit must be durable, whatever the server's default. Plans are kept for the connection's
/// life, so none may count on a table being as empty as it is now.
const SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// A new connection may do better.
    #[error("{0}")]
    Unreachable(String),
    /// The server lacks room or memory. The connection is sound.
    #[error("{0}")]
    Exhausted(String),
    /// It takes an administrator: a wrong password, or a missing right.
    #[error("{0}")]
    Rejected(String),
    /// This broker must not use the database again.
    #[error("{0}")]
    Final(String),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let problem = describe(&error);
        let Some(code) = error.code() else {
            // As for a missing password. The driver tells its kinds of error apart only in words.
            let is_misconfigured = error.to_string() == "invalid configuration";
            return if is_misconfigured {
                Self::Rejected(problem)
            } else {
                Self::Unreachable(problem)
            };
        };
        match code.code().get(..2) {
            _ if *code == SqlState::UNDEFINED_TABLE => Self::Final(problem),
            Some("53") => Self::Exhausted(problem),
            Some("08" | "25" | "40" | "55" | "57" | "58") => Self::Unreachable(problem),
            _ => Self::Rejected(problem),
        }
    }
}

pub fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// Gives `work` so long. After that its connection must be dropped.
pub async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let silence = |_| Fault::Unreachable(format!("it has not answered within {patience:?}"));
    tokio::time::timeout(patience, work).await.map_err(silence)?
}

#[derive(Debug)]
pub struct Session {
    pub client: Client,
    pub statements: Statements,
    driver: Driver,
}

/// The task that has the socket. Dropping it hangs up, even on a server that is silent.
#[derive(Debug)]
struct Driver(JoinHandle<Result<(), tokio_postgres::Error>>);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Session {
    /// With `may_create`, an empty database gets the tables.
    pub async fn connect(url: &DatabaseUrl, may_create: bool) -> Result<Self, Fault> {
        let tls = super::tls::connector(&url.tls).map_err(|it| Fault::Rejected(it.to_string()))?;
        let (client, connection) = url.client.connect(tls).await?;
        let driver = Driver(tokio::spawn(connection));
        client.batch_execute(SETTINGS).await?;
        if let Some(schema) = &url.schema {
            client.execute("SELECT set_config('search_path', $1, false)", &[schema]).await?;
        }
        let has_tables = client.query_one("SELECT to_regclass('ringcast_schema') IS NOT NULL", &[]);
        if !has_tables.await?.try_get::<_, bool>(0)? {
            if !may_create {
                return Err(Fault::Final("it has none of Ringcast's tables".into()));
            }
            client.batch_execute(SCHEMA).await?;
        }
        let version: i32 =
            client.query_one("SELECT max(version) FROM ringcast_schema", &[]).await?.try_get(0)?;
        if version > SCHEMA_VERSION {
            return Err(Fault::Final(format!(
                "it has schema version {version}, and this Ringcast knows up to {SCHEMA_VERSION}; \
                 use a newer one"
            )));
        }
        Ok(Self { statements: Statements::prepare(&client).await?, client, driver })
    }

    /// Waits for the connection to end. Nothing more may be asked of it then.
    pub async fn ended(&mut self) -> Fault {
        Fault::Unreachable(match (&mut self.driver.0).await {
            Ok(Err(error)) => describe(&error),
            _ => "the connection has been closed".into(),
        })
    }
}
