//! TLS, by rustls: reading certificates, the settings of each side, and a connection's encryption.
//! It opens no socket.

pub mod client;
mod files;
#[cfg(feature = "server")]
pub mod server;
mod tunnel;

use std::sync::Arc;

#[cfg(feature = "server")]
pub use files::FileError;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::{AlertDescription, CertificateError, CipherSuite, Error, InvalidMessage};
pub use tunnel::{Opened, Tunnel};

fn provider() -> Arc<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    // AES-128 goes first: it has 10 rounds to the 14 of AES-256.
    provider
        .cipher_suites
        .sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    Arc::new(provider)
}

/// Whether what came was not TLS at all.
fn is_foreign(error: &Error) -> bool {
    use InvalidMessage::{InvalidContentType, UnknownProtocolVersion};
    matches!(error, Error::InvalidMessage(InvalidContentType | UnknownProtocolVersion))
}

/// Puts a failure into an operator's words. `peer` is "the broker" or "the client".
pub fn describe(error: &Error, peer: &str) -> String {
    use AlertDescription::*;
    match error {
        _ if is_foreign(error) => format!("{peer} does not speak TLS"),
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            format!("{peer}'s certificate is not from a trusted issuer")
        }
        // rustls has no variant of its own for this.
        Error::InvalidCertificate(CertificateError::Other(cause))
            if format!("{cause:?}").contains("CaUsedAsEndEntity") =>
        {
            format!("{peer}'s certificate is a CA's; it needs basicConstraints=CA:FALSE")
        }
        Error::InvalidCertificate(cause) => format!("{peer}'s certificate is refused: {cause}"),
        Error::NoCertificatesPresented => format!("{peer} has sent no certificate"),
        Error::AlertReceived(CertificateRequired) => {
            format!("{peer} requires a client certificate")
        }
        Error::AlertReceived(UnknownCA) => {
            format!("{peer} does not trust the issuer of this side's certificate")
        }
        Error::AlertReceived(
            alert @ (BadCertificate
            | CertificateExpired
            | CertificateUnknown
            | UnsupportedCertificate),
        ) => format!("{peer} has refused this side's certificate: {alert:?}"),
        _ => format!("TLS with {peer} has failed: {error}"),
    }
}
