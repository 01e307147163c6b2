//! The main file's keys for authorization and TLS, and those of EMS that are not safe to ignore.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;

use super::main_file::path;
use super::table::Table;
use super::value;
use super::{Config, ConfigError, Diagnostic};
use crate::tls::FileError;
use crate::tls::server::{self, ServerFiles, SetupError};

pub(super) const MAX_CERTIFICATE_FILES: usize = 64;
/// Ends the warning about a certificate that no address uses. `--listen` may yet give one.
pub(crate) const WITHOUT_TLS: &str = "without TLS; add `listen = ssl://7243`";
/// Keys that hand logins or permissions to something that Ringcast lacks.
const OUTSIDE_CHECKS: [&str; 4] =
    ["jaas_config_file", "jaci_class", "ldap_url", "oauth2_server_validation_key"];

pub(super) fn read(table: &mut Table<'_>, folder: &Path, config: &mut Config) {
    config.authorization = table.get("authorization", value::boolean).unwrap_or(false);
    config.tls = tls(table, folder, !config.tls_listen.is_empty());

    let mut logins =
        Vec::from_iter(OUTSIDE_CHECKS.into_iter().filter(|key| table.get_secret(key).is_some()));
    let is_local = |text: &str| {
        Ok(text
            .split(',')
            .flat_map(str::split_whitespace)
            .all(|it| it.eq_ignore_ascii_case("local")))
    };
    if table.get("user_auth", is_local) == Some(false) {
        logins.push("user_auth");
    }
    if table.get("ssl_use_cert_username", value::boolean) == Some(true) {
        logins.push("ssl_use_cert_username");
    }
    let lack =
        "checks logins and rights only against its own files; move the users and grants there";
    refuse(table, logins, config.authorization, lack);

    let checks_clients = config.tls.as_ref().is_some_and(|tls| !tls.trusted.is_empty());
    let has_tls = !config.tls_listen.is_empty();
    let revocation = table.get_secret("ssl_crl_path").map(|_| "ssl_crl_path");
    let lack =
        "does not check for revoked certificates; trust only authorities that have revoked none";
    refuse(table, revocation, has_tls && checks_clients, lack);
    let fips = table.get("fips140-2", value::boolean).filter(|&is_on| is_on).map(|_| "fips140-2");
    refuse(table, fips, has_tls, "has no FIPS mode; decide whether its TLS will do");
}

/// Keys that Ringcast cannot obey stop the start where they would matter.
fn refuse(
    table: &mut Table<'_>,
    keys: impl IntoIterator<Item = &'static str>,
    matters: bool,
    lack: &str,
) {
    for key in keys {
        let line = table.line_of(key);
        match matters {
            true => table
                .report
                .error(line, format!("`{key}` is set, but Ringcast {lack}, then remove this line")),
            false => table.ignore(key, "in this version"),
        }
    }
}

fn tls(table: &mut Table<'_>, folder: &Path, is_needed: bool) -> Option<ServerFiles> {
    let mut paths = |key| {
        let found = table.get_all(key, MAX_CERTIFICATE_FILES, |text| Ok(folder.join(text)));
        Vec::from_iter(found.into_iter().map(|(_, path)| path))
    };
    let (issuers, trusted) = (paths("ssl_server_issuer"), paths("ssl_server_trusted"));
    let (identity, key) =
        (path(table, "ssl_server_identity", folder), path(table, "ssl_server_key", folder));
    let password = table.get_secret("ssl_password");
    let requires_client_certificate =
        table.get("ssl_require_client_cert", value::boolean).unwrap_or(false);
    if is_needed {
        let mut fail = |key, message: &str| table.report.error(table.line_of(key), message);
        if identity.is_none() {
            fail(
                "listen",
                "an ssl:// address needs a certificate; name its file in `ssl_server_identity`",
            );
        }
        if requires_client_certificate && trusted.is_empty() {
            fail(
                "ssl_require_client_cert",
                "no client's certificate could be checked; name an authority's file in `ssl_server_trusted`",
            );
        }
        table.refuse_mangled("ssl_password", password.as_ref());
    } else if identity.is_some() || requires_client_certificate {
        let key =
            if identity.is_some() { "ssl_server_identity" } else { "ssl_require_client_cert" };
        table.ignore(key, WITHOUT_TLS);
    }
    Some(ServerFiles {
        identity: identity?,
        key,
        issuers,
        trusted,
        password,
        requires_client_certificate,
    })
}

/// The certificate that a route or a transport presents, and its key, which may be in the same file.
pub(super) fn client_identity(table: &mut Table<'_>, folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let (certificates, key) =
        (path(table, "ssl_identity", folder), path(table, "ssl_private_key", folder));
    if certificates.is_none() && key.is_some() {
        let fault = "a key needs its certificate; name that file in `ssl_identity`";
        table.report.error(table.line_of("ssl_private_key"), fault);
    }
    certificates.map(|certificates| (certificates.clone(), key.unwrap_or(certificates)))
}

impl Config {
    /// Reads the files that the `ssl://` listeners need, if there are any.
    pub(crate) fn tls_settings(&self) -> Result<Option<Arc<ServerConfig>>, SetupError> {
        if self.tls_listen.is_empty() {
            return Ok(None);
        }
        Ok(Some(server::read(self.tls.as_ref().ok_or(SetupError::NoIdentity)?)?.into()))
    }

    /// Finds the fault that a start would in those files. `main` is the configuration's path.
    pub(crate) fn check_tls(&self, main: &Path) -> Result<(), ConfigError> {
        let fault = match self.tls_settings() {
            Ok(_) => return Ok(()),
            Err(SetupError::File(FileError { path, problem })) => {
                Diagnostic::of_file(&path, problem)
            }
            Err(other) => Diagnostic::of_file(main, other.to_string()),
        };
        Err(ConfigError { errors: vec![fault] })
    }
}
