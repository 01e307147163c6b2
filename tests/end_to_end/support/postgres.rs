//! A PostgreSQL server of a test's own, and a way to have any test's stores in it.

use std::io::{self, Write};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::{Process, note_skip, wait_until};

pub const DATABASE_USER: &str = "broker";
pub const DATABASE_PASSWORD: &str = "s3cret-of-the-database";
/// Below the ephemeral ports. Each server has a loopback address of its own.
pub const DATABASE_PORT: u16 = 15432;
/// The folder with a server's socket. With this, every broker has all its stores in that server.
const SOCKET_FOLDER: &str = "RINGCAST_TEST_POSTGRES";
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub host: String,
    programs: PathBuf,
    server: Option<Process>,
    folder: TempDir,
}

impl Postgres {
    /// `None`, with a notice, if PostgreSQL is not installed.
    pub fn start() -> Option<Self> {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let mut folders = Vec::from_iter(versions.map(|version| version.path().join("bin")));
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        let Some(programs) = folders.into_iter().find(|it| it.join("initdb").exists()) else {
            let is_required = env::var("RINGCAST_REQUIRE_SERVICES").is_ok_and(|it| it == "1");
            assert!(!is_required, "PostgreSQL is required, and is not installed");
            note_skip("PostgreSQL is not installed");
            return None;
        };
        let host = format!("127.{}.{}.1", fastrand::u8(1..), fastrand::u8(..));
        let mut postgres = Self { host, programs, server: None, folder: TempDir::new().unwrap() };
        give_away(postgres.folder.path());
        let flags = "--no-sync --no-locale -D data -U postgres --auth-local=trust --auth-host=scram-sha-256";
        Process::run(postgres.command("initdb").args(flags.split(' ')), "").exited(0);
        postgres.resume(&[]);
        postgres.sql(&format!(
            "CREATE USER {DATABASE_USER} PASSWORD '{DATABASE_PASSWORD}';
             GRANT CREATE ON SCHEMA public TO {DATABASE_USER}"
        ));
        Some(postgres)
    }

    /// The server refuses to run as root.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Starts the server on its data, with these settings.
    pub fn resume(&mut self, settings: &[&str]) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-F", "-h", &self.host, "-p", &DATABASE_PORT.to_string()]);
        command.arg("-k").arg(self.folder.path());
        command.args(settings.iter().map(|setting| format!("--{setting}")));
        let server = self.server.insert(Process::start(&mut command));
        server.await_line("ready to accept connections");
    }

    /// `INT` stops it in good order, and `QUIT` as a crash does.
    pub fn stop(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take() {
            server.signal(signal);
            server.wait();
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file that only the server may read.
    pub fn give_file(&self, name: &str, content: &str) {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        give_away(&path);
    }

    pub fn url(&self) -> String {
        format!("jdbc:postgresql://{}:{DATABASE_PORT}/postgres", self.host)
    }

    /// Runs statements as the superuser, and returns the first value of the last row.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        sql_in(self.folder.path(), statements)
    }

    /// Starts statements as the brokers' user, and does not wait for them.
    pub fn start_sql(&self, statements: &str) -> Process {
        let mut psql = self.command("psql");
        psql.args(["-X", "-U", DATABASE_USER, "-p", &DATABASE_PORT.to_string(), "-c", statements]);
        Process::start(psql.arg("-h").arg(self.folder.path()).arg("postgres"))
    }

    /// Runs other tests with their stores in this server, and returns how many have passed.
    pub fn host_tests(&self, arguments: &[&str]) -> usize {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(arguments).arg("--color=never").env(SOCKET_FOLDER, self.folder.path());
        let output = command.output().unwrap();
        io::stderr().write_all(&output.stderr).unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "with the stores in PostgreSQL:\n{said}");
        said.lines().filter(|line| line.ends_with("... ok")).count()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike a kill, this has it remove its shared memory.
        self.stop(Signal::QUIT);
    }
}

fn give_away(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// The folder of the server's socket, in a test that [`Postgres::host_tests`] runs.
pub fn hosting_database() -> Option<PathBuf> {
    env::var_os(SOCKET_FOLDER).map(PathBuf::from)
}

#[track_caller]
pub fn sql_in(socket_folder: &Path, statements: &str) -> String {
    let mut config = tokio_postgres::Config::new();
    config.host_path(socket_folder).port(DATABASE_PORT).user("postgres");
    let asking = async move {
        let (client, connection) = config.connect(NoTls).await?;
        tokio::spawn(connection);
        client.simple_query(statements).await
    };
    // The caller may be in a runtime of its own.
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let answers = thread::scope(|scope| scope.spawn(|| runtime().block_on(asking)).join().unwrap());
    let last = answers.unwrap().into_iter().rev().find_map(|answer| match answer {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    });
    last.unwrap_or_default()
}

/// Waits until so many brokers have asked who owns the database.
#[track_caller]
pub fn await_brokers(socket_folder: &Path, count: usize) {
    let brokers = "SELECT count(*) FROM pg_stat_activity
        WHERE application_name = 'ringcast' AND state = 'idle' AND query ~ 'ringcast_owner'";
    let seen = || sql_in(socket_folder, brokers) == count.to_string();
    wait_until("the brokers are connected to the database", seen);
}

/// A stores.conf that has these stores at `url`.
pub fn database_stores<'a>(url: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let section = |name| {
        format!(
            "[{name}]\ntype = dbstore\ndbstore_driver_url = {url}\n\
             dbstore_driver_username = {DATABASE_USER}\n\
             dbstore_driver_password = {DATABASE_PASSWORD}\n"
        )
    };
    names.into_iter().map(section).collect()
}

pub const BUILT_IN_STORES: [&str; 3] = ["$sys.meta", "$sys.failsafe", "$sys.nonfailsafe"];

/// In a hosted test, moves every store of a stores.conf to a schema that stands for `folder`.
pub(super) fn hosted(stores: &str, folder: &Path) -> String {
    let Some(socket) = hosting_database().filter(|_| !stores.contains("dbstore")) else {
        return stores.into();
    };
    let schema = folder.file_name().unwrap().to_str().unwrap().replace('.', "s").to_lowercase();
    sql_in(&socket, &format!("CREATE SCHEMA IF NOT EXISTS {schema} AUTHORIZATION {DATABASE_USER}"));
    let url = format!(
        "postgresql:///postgres?host={}&port={DATABASE_PORT}&currentSchema={schema}",
        socket.display()
    );
    let named = stores.lines().filter_map(|line| line.strip_prefix('[')?.strip_suffix(']'));
    database_stores(&url, named.filter(|name| !name.starts_with('$')).chain(BUILT_IN_STORES))
}
