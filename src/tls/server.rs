//! The broker's side of TLS: its identity, and the clients that it trusts.

use std::path::PathBuf;
use std::sync::Arc;

use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::Document;
use rustls::ServerConfig;
use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};

use super::files::{self, FileError, TlsFile};
use super::provider;
use crate::secret::Secret;

/// The files and settings of the `ssl://` listeners.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerFiles {
    /// The certificate, and the key too if `key` is `None`.
    pub identity: PathBuf,
    pub key: Option<PathBuf>,
    /// The rest of the certificate's chain.
    pub issuers: Vec<PathBuf>,
    /// The authorities that clients' certificates are checked against.
    pub trusted: Vec<PathBuf>,
    /// Decrypts the key.
    pub password: Option<Secret>,
    pub requires_client_certificate: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("an ssl:// listener needs ssl_server_identity in the configuration")]
    NoIdentity,
    #[error("ssl_require_client_cert needs ssl_server_trusted")]
    NobodyTrusted,
    #[error("cannot set up TLS: {0}")]
    Library(String),
}

/// Reads the files, for the listeners to shake hands with.
pub fn read(files: &ServerFiles) -> Result<ServerConfig, SetupError> {
    let certificates = TlsFile::read(&files.identity)?;
    let key_file = TlsFile::read(files.key.as_ref().unwrap_or(&files.identity))?;
    let key = private_key(&key_file, files.password.as_ref().map(|secret| secret.expose()))?;
    let mut issuers = Vec::new();
    for path in &files.issuers {
        issuers.extend(TlsFile::read(path)?.certificates()?);
    }
    let identity = certificates.identity(issuers, key, &key_file)?;

    let builder = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| SetupError::Library(error.to_string()))?;
    let builder = match (&files.trusted[..], files.requires_client_certificate) {
        ([], true) => return Err(SetupError::NobodyTrusted),
        ([], false) => builder.with_no_client_auth(),
        (trusted, is_required) => {
            let roots = files::roots(trusted)?.into();
            let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider());
            let verifier = if is_required { verifier } else { verifier.allow_unauthenticated() };
            builder.with_client_cert_verifier(
                verifier.build().map_err(|error| SetupError::Library(error.to_string()))?,
            )
        }
    };
    let mut settings = builder.with_cert_resolver(Arc::new(identity));
    // Connections are long, so resuming one would save little.
    settings.session_storage = Arc::new(NoServerSessionStorage {});
    settings.send_tls13_tickets = 0;
    settings.ignore_client_order = true;
    Ok(settings)
}

fn private_key(
    file: &TlsFile<'_>,
    password: Option<&str>,
) -> Result<PrivateKeyDer<'static>, FileError> {
    let Some(pem) = file.encrypted_key() else { return file.plain_key() };
    let password =
        password.ok_or_else(|| file.fault("its key is encrypted, and there is no ssl_password"))?;
    let (_, document) =
        Document::from_pem(&pem).map_err(|_| file.fault("its encrypted key is damaged"))?;
    let encrypted = EncryptedPrivateKeyInfoRef::try_from(document.as_bytes())
        .ok()
        .filter(|key| key.encryption_algorithm.pbes2().is_some())
        .ok_or_else(|| {
            file.fault(
                "its key is encrypted in a way that is not supported; convert it with \
                 `openssl pkcs8 -topk8 -v2 aes-256-cbc`",
            )
        })?;
    let key = encrypted
        .decrypt(password)
        .map_err(|_| file.fault("ssl_password does not decrypt its key"))?;
    Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
}
