//! A certificate authority for the tests of TLS, and the files that it issues.

use std::fs;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

pub struct Issued {
    pub certificate: String,
    pub key: KeyPair,
}

impl Issued {
    /// The certificate and the key, as one file has them.
    pub fn pem(&self) -> String {
        self.certificate.clone() + &self.key.serialize_pem()
    }
}

fn authority_named(name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let key = KeyPair::generate().unwrap();
        let issuer = CertifiedIssuer::self_signed(authority_named(name), key).unwrap();
        Self { issuer, folder: TempDir::new().unwrap() }
    }

    pub fn intermediate(&self) -> Self {
        let (name, key) = (authority_named("intermediate"), KeyPair::generate().unwrap());
        let issuer = CertifiedIssuer::signed_by(name, key, &self.issuer).unwrap();
        Self { issuer, folder: TempDir::new().unwrap() }
    }

    pub fn issue(&self, host: &str) -> Issued {
        self.issue_until(host, 4000)
    }

    pub fn issue_until(&self, host: &str, year: i32) -> Issued {
        let mut parameters = CertificateParams::new([host.to_owned()]).unwrap();
        parameters.not_after = rcgen::date_time_ymd(year, 1, 1);
        let key = KeyPair::generate().unwrap();
        Issued { certificate: parameters.signed_by(&key, &self.issuer).unwrap().pem(), key }
    }

    /// Writes a file that lasts as long as this authority, and returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path: PathBuf = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.into_os_string().into_string().unwrap()
    }

    /// The file of this authority's own certificate.
    pub fn own_file(&self) -> String {
        self.file("ca.pem", self.issuer.pem())
    }

    /// A file with a new certificate for `host`, and its key.
    pub fn identity(&self, host: &str) -> String {
        self.file(&format!("{host}.pem"), self.issue(host).pem())
    }
}
