//! Reads certificates and private keys. Every error names its file, and none quotes from it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{Error, InconsistentKeys, RootCertStore};

/// Several times a system's whole bundle of roots.
const MAX_FILE_BYTES: u64 = 4 << 20;
const DER_SEQUENCE: u8 = 0x30;
/// The version that a PKCS#12 file has just after its first length.
const PKCS12_VERSION: [u8; 3] = [0x02, 0x01, 0x03];
const DAMAGED: &str = "its PEM is damaged";

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {problem}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub problem: String,
}

/// A file of certificates, a private key, or both.
pub struct TlsFile<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> TlsFile<'a> {
    pub fn read(path: &'a Path) -> Result<Self, FileError> {
        let mut bytes = Vec::new();
        let outcome =
            File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        let file = Self { path, bytes };
        match outcome {
            Err(error) => Err(file.fault(error)),
            Ok(length) if length as u64 > MAX_FILE_BYTES => Err(file.fault("it is over 4MB")),
            Ok(_) if file.is_pkcs12() => Err(file.fault(format_args!(
                "it is PKCS#12; convert it with `openssl pkcs12 -in {} -out identity.pem`",
                path.display()
            ))),
            Ok(_) => Ok(file),
        }
    }

    pub fn fault(&self, problem: impl Display) -> FileError {
        FileError { path: self.path.to_owned(), problem: problem.to_string() }
    }

    /// What follows the length of the file's outer sequence, if it is DER.
    fn der_content(&self) -> Option<&[u8]> {
        let [DER_SEQUENCE, length @ 0x80..=0x84, rest @ ..] = &self.bytes[..] else { return None };
        rest.get(usize::from(length - 0x80)..)
    }

    fn is_pkcs12(&self) -> bool {
        self.der_content().is_some_and(|content| content.starts_with(&PKCS12_VERSION))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}').to_owned()
    }

    /// All of the file's certificates, which are at least one.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        if self.der_content().is_some() {
            return Ok(vec![self.bytes.clone().into()]);
        }
        // The headers of a key in OpenSSL's old encrypted form would be taken for damage.
        let text = self.text();
        let sections = sections(&text, "CERTIFICATE");
        let parsed = sections.map(|pem| CertificateDer::from_pem_slice(pem.as_bytes()));
        match parsed.collect::<Result<Vec<_>, _>>() {
            Ok(found) if found.is_empty() => Err(self.fault("it holds no PEM certificate")),
            found => found.map_err(|_| self.fault(DAMAGED)),
        }
    }

    /// The PEM section of an encrypted PKCS#8 key, if the file has one.
    pub fn encrypted_key(&self) -> Option<String> {
        sections(&self.text(), "ENCRYPTED PRIVATE KEY").next().map(str::to_owned)
    }

    /// The file's first private key that is not encrypted.
    pub fn plain_key(&self) -> Result<PrivateKeyDer<'static>, FileError> {
        let (text, path) = (self.text(), self.path.display());
        if text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(self.fault(format_args!(
                "its key is encrypted in OpenSSL's old form; convert it with \
                 `openssl pkcs8 -topk8 -in {path} -out key.pem`"
            )));
        }
        PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| match error {
            rustls::pki_types::pem::Error::NoItemsFound => {
                self.fault("it holds no PEM private key")
            }
            _ => self.fault(DAMAGED),
        })
    }

    /// Joins `key`, which came from `key_file`, to this file's certificates and then `issuers`.
    pub fn identity(
        &self,
        issuers: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
        key_file: &TlsFile<'_>,
    ) -> Result<SingleCertAndKey, FileError> {
        let key = super::provider().key_provider.load_private_key(key).map_err(|_| {
            key_file
                .fault("its key is not RSA of 2,048 to 8,192 bits, P-256, P-384, P-521 or Ed25519")
        })?;
        let mut chain = self.certificates()?;
        for issuer in issuers {
            if !chain.contains(&issuer) {
                chain.push(issuer);
            }
        }
        let identity = CertifiedKey::new(chain, key);
        match identity.keys_match() {
            Ok(()) => Ok(identity.into()),
            Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err(self.fault(format_args!(
                    "its first certificate is not for the key in {}",
                    key_file.path.display()
                )))
            }
            Err(error) => {
                Err(self.fault(format_args!("its first certificate is not X.509 v3: {error}")))
            }
        }
    }
}

/// Each PEM section with this label. One that never ends runs to the end of the text.
fn sections<'a>(text: &'a str, label: &str) -> impl Iterator<Item = &'a str> {
    let (begin, end) = (format!("-----BEGIN {label}-----"), format!("-----END {label}-----"));
    let mut rest = text;
    std::iter::from_fn(move || {
        let section = &rest[rest.find(&begin)?..];
        let length = section.find(&end).map_or(section.len(), |at| at + end.len());
        rest = &section[length..];
        Some(&section[..length])
    })
}

/// Trusts every certificate in these files.
pub fn roots(paths: &[PathBuf]) -> Result<RootCertStore, FileError> {
    let mut roots = RootCertStore::empty();
    for path in paths {
        let file = TlsFile::read(path)?;
        for certificate in file.certificates()? {
            roots.add(certificate).map_err(|_| file.fault("a certificate in it is damaged"))?;
        }
    }
    Ok(roots)
}
