//! The forms that an identity may take, and what a bad file says.

use pkcs8::der::pem::LineEnding;
use pkcs8::pkcs5::pbes2::Parameters;
use ringcast::ConnectOptions;
use tempfile::TempDir;

use super::authority::Issued;
use super::{Authority, HOST, Secured, refusal, with_listener};
use crate::support::*;

const PASSWORD: &str = "correct-horse";

fn encrypted_key(issued: &Issued) -> String {
    let cipher = Parameters::generate_pbkdf2_sha256_aes256cbc(10, b"salt", [7; 16]).unwrap();
    let key = pkcs8::PrivateKeyInfoRef::try_from(issued.key.serialized_der()).unwrap();
    let encrypted = key.encrypt_with_params(cipher, PASSWORD).unwrap();
    encrypted.to_pem("ENCRYPTED PRIVATE KEY", LineEnding::CRLF).unwrap().to_string()
}

#[test]
fn an_identity_may_have_a_separate_encrypted_key_and_issuers() {
    let root = Authority::new("root");
    let middle = root.intermediate();
    let issued = middle.issue(HOST);
    let exported = format!("Bag Attributes\n    localKeyID: 01\n{}", encrypted_key(&issued));
    let setup = Setup::new()
        .set("ssl_server_identity", root.file("cert.pem", &issued.certificate))
        .set("ssl_server_key", root.file("key.pem", exported))
        .set("ssl_password", PASSWORD);
    let unchained = Secured::start_as_set(setup.clone(), &root);
    assert_contains(refusal(unchained.options()), "not from a trusted issuer");
    Secured::start_as_set(setup.set("ssl_server_issuer", middle.own_file()), &root).connect();
}

#[test]
fn a_bad_file_stops_the_start_and_fails_the_check_with_its_name_and_cause() {
    let authority = Authority::new("root");
    let (issued, other) = (authority.issue(HOST), authority.issue(HOST));
    let with_key = |key: &str| (issued.certificate.clone() + key).into_bytes();
    let old_key = "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n";
    for (content, cause) in [
        (Vec::new(), "no PEM private key"),
        (noise(5000), "no PEM private key"),
        (issued.key.serialize_pem().into(), "no PEM certificate"),
        (with_key(&other.key.serialize_pem()), "is not for the key"),
        (with_key(&issued.key.serialize_pem()[..100]), "damaged"),
        (with_key(&encrypted_key(&issued)), "ssl_password does not decrypt"),
        (with_key(old_key), "openssl pkcs8 -topk8"),
        (vec![0x30, 0x82, 0x04, 0x00, 0x02, 0x01, 0x03], "openssl pkcs12 -in"),
    ] {
        let (folder, file) = (TempDir::new().unwrap(), authority.file("bad.pem", content));
        let setup = Setup::new().set("ssl_server_identity", &file).set("ssl_password", "mistaken");
        let mut serve = with_listener(setup).command(folder.path());
        for command in [&mut serve, ringcast("check --config").arg(folder.path())] {
            let outcome = Process::run(command, "").exited(1);
            let said = outcome.stdout + &outcome.stderr;
            assert_contains(&said, &format!("{file}: "));
            assert_contains(&said, cause);
            assert!(!said.contains("mistaken"), "{said}");
        }
    }
}

#[test]
fn an_ssl_listener_needs_an_identity() {
    let folder = TempDir::new().unwrap();
    let mut serve = Setup::new().command(folder.path());
    let outcome = Process::run(serve.args(["--listen", "ssl://127.0.0.1:0"]), "").exited(1);
    assert_contains(outcome.stderr, "needs ssl_server_identity");
}

#[test]
fn an_identity_is_called_useless_only_if_no_flag_gives_an_ssl_listener_either() {
    let authority = Authority::new("root");
    let setup = Setup::new().set("ssl_server_identity", authority.identity(HOST));
    for (url, is_warned) in [("tcp://127.0.0.1:0", true), ("ssl://127.0.0.1:0", false)] {
        let folder = TempDir::new().unwrap();
        let broker = Process::start(setup.command(folder.path()).args(["--listen", url]));
        broker.await_line("listening on");
        assert_eq!(broker.stderr().contains("no effect without TLS"), is_warned);
    }
}

#[test]
fn a_client_names_its_own_bad_file() {
    let authority = Authority::new("root");
    let (_socket, url) = refusing_socket();
    let options = || ConnectOptions::new(url.replace("tcp", "ssl"));
    let missing = authority.own_file() + ".missing";
    assert_contains(refusal(options().tls_ca(&missing)), &format!("{missing}: No such file"));

    let issued = authority.issue("desk");
    let file = authority.file("desk.pem", encrypted_key(&issued) + &issued.certificate);
    let error = refusal(options().tls_ca(authority.own_file()).tls_identity(&file, &file));
    assert_contains(error, &format!("{file}: a client's key cannot be encrypted"));
}
