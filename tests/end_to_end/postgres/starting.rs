//! Starts that a database store refuses, and TLS.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::Signal;
use tempfile::TempDir;

use super::in_database;
use crate::support::*;

#[track_caller]
fn refusal(setup: &Setup) -> String {
    let folder = TempDir::new().unwrap();
    let said = Process::run(&mut setup.command(folder.path()), "").exited(1).stderr;
    assert!(!said.contains("s3cret"), "{said}");
    said
}

#[test]
fn a_start_is_refused_with_its_cause() {
    let Some(mut postgres) = Postgres::start() else { return };
    let (setup, url) = (in_database(&postgres.url()), postgres.url());
    let paired = |setup: &Setup| setup.clone().set("ft_active", "tcp://127.0.0.1:1");

    let stores = database_stores(&url, ["own"]).replace(DATABASE_PASSWORD, "s3cret-but-wrong");
    let wrong = Setup::new().stores(&stores);
    for setup in [paired(&wrong), wrong] {
        assert_contains(refusal(&setup), "password authentication failed for user \"broker\"");
    }
    assert_contains(refusal(&in_database(&format!("{url}_not"))), "does not exist");

    let stores = database_stores(&url, ["own"]);
    let (without, _) = stores.split_once("dbstore_driver_password").unwrap();
    assert_contains(refusal(&paired(&Setup::new().stores(without))), "password missing");
    let twice = stores + &database_stores(&format!("{url}?currentSchema=public"), ["other"]);
    assert_contains(refusal(&paired(&Setup::new().stores(&twice))), "give its stores one URL");

    let broker = setup.start();
    let folder = TempDir::new().unwrap();
    let standby = Process::start(&mut paired(&setup).command(folder.path()));
    standby.await_line("standing by");
    postgres.sql(
        "ALTER USER broker NOLOGIN; COMMIT;
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'broker'
            AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')",
    );
    standby.await_line("not permitted to log in");
    postgres.sql("ALTER USER broker LOGIN");
    await_brokers(postgres.folder(), 2);
    drop(standby);

    let process = format!("process {}", broker.process.id());
    assert_contains(refusal(&setup), &process);
    assert_contains(refusal(&paired(&setup).set("server", "other")), "the same `server`");
    persist(&broker.connect(), &queue("work"), 0..1);
    broker.stop(Signal::TERM);

    let broker = Setup::new().start();
    broker.subscribe(from_topic("news").durable("reader")).close().unwrap();
    let folder = broker.stop(Signal::TERM);
    let said = Process::run(&mut setup.command(folder.path()), "").exited(1).stderr;
    assert_contains(said, "durable subscriptions from before");

    postgres.sql("UPDATE ringcast_schema SET version = 2");
    assert_contains(refusal(&setup), "schema version 2, and this Ringcast knows up to 1");
    postgres.stop(Signal::INT);
    assert_contains(refusal(&setup), "Connection refused");
}

#[test]
fn each_sslmode_checks_what_it_does_in_libpq() {
    let Some(mut postgres) = Postgres::start() else { return };
    let url = postgres.url();
    let with = |query: &str| in_database(&format!("{url}?{query}"));
    assert_contains(refusal(&with("sslmode=require")), "does not support TLS");

    let folder = TempDir::new().unwrap();
    let [(issuer, trusted), (_, other)] = ["trusted", "other"].map(|name| {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer =
            CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), issuer.pem()).unwrap();
        (issuer, format!("sslrootcert={}", folder.path().join(name).display()))
    });
    let serve_as = |postgres: &mut Postgres, name: String| {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name]).unwrap().signed_by(&key, &issuer).unwrap();
        postgres.stop(Signal::INT);
        postgres.give_file("server.crt", &certificate.pem());
        postgres.give_file("server.key", &key.serialize_pem());
        postgres.resume(&["ssl=on"]);
    };
    let is_encrypted = |postgres: &Postgres, query: &str| {
        let broker = with(query).start();
        let owner =
            "SELECT ssl FROM pg_stat_ssl JOIN pg_locks USING (pid) WHERE locktype = 'advisory'";
        let answer = postgres.sql(owner);
        broker.stop(Signal::TERM);
        answer == "t"
    };

    serve_as(&mut postgres, "elsewhere.example".into());
    assert!(!is_encrypted(&postgres, "sslmode=disable"));
    for query in ["", "sslmode=require", &format!("sslmode=verify-ca&{trusted}")] {
        assert!(is_encrypted(&postgres, query), "{query}");
    }
    assert_contains(refusal(&with(&format!("sslmode=verify-ca&{other}"))), "UnknownIssuer");
    let full = format!("sslmode=verify-full&{trusted}");
    assert_contains(refusal(&with(&full)), "not valid for name");
    let host = postgres.host.clone();
    serve_as(&mut postgres, host);
    assert!(is_encrypted(&postgres, &full));
}
