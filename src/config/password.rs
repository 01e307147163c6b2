//! Passwords: how they are kept, and how one is checked. No `Debug` output shows one.

use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher, PasswordVerifier};
use subtle::ConstantTimeEq;

use super::value::Fault;
use crate::secret::Secret;

/// The most that a hash from a file may ask of each login.
const MAX_MEMORY_KB: u32 = 256 * 1024;
const MAX_PASSES: u32 = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Password {
    /// Only the empty password fits.
    Empty,
    Plain(Secret),
    /// A hash in the PHC string format.
    Argon2(Secret),
    /// A hash of another kind, which nothing fits.
    Locked,
}

impl Password {
    /// Hashes with Argon2id, which takes some tens of milliseconds. No text gives `Empty`.
    pub fn hash(text: &str) -> Self {
        if text.is_empty() {
            return Self::Empty;
        }
        // It fails only if the system has no randomness or no memory.
        let hash = Argon2::default().hash_password(text.as_bytes());
        hash.map_or(Self::Locked, |hash| Self::Argon2(Secret::new(&hash.to_string())))
    }

    /// Whether `given` is this password. For a hash, takes as long as making it did.
    pub fn verify(&self, given: &str) -> bool {
        match self {
            Self::Empty => given.is_empty(),
            Self::Plain(text) => text.expose().as_bytes().ct_eq(given.as_bytes()).into(),
            Self::Argon2(hash) => PasswordHash::new(hash.expose()).is_ok_and(|hash| {
                Argon2::default().verify_password(given.as_bytes(), &hash).is_ok()
            }),
            Self::Locked => false,
        }
    }

    /// Reads the field of users.conf. Any `$scheme$` opens a hash, which must not pass as text.
    pub(super) fn parse(field: &str) -> Result<Self, Fault> {
        let scheme = field.strip_prefix('$').and_then(|rest| rest.split_once('$'));
        match scheme.map(|(scheme, _)| scheme) {
            _ if field.is_empty() => Ok(Self::Empty),
            Some(scheme) if scheme.starts_with("argon2") => match is_usable_hash(field) {
                true => Ok(Self::Argon2(Secret::new(field))),
                false => Err("the Argon2 hash is damaged, or asks for over 256MB or 16 passes; \
                              replace it with `$0$`, then set it with `ringcast passwd`"
                    .into()),
            },
            Some(scheme) if !scheme.is_empty() => Ok(Self::Locked),
            _ => Ok(Self::Plain(Secret::new(field))),
        }
    }
}

fn is_usable_hash(text: &str) -> bool {
    let Ok(hash) = PasswordHash::new(text) else { return false };
    let is_bounded =
        |costs: Params| costs.m_cost() <= MAX_MEMORY_KB && costs.t_cost() <= MAX_PASSES;
    hash.hash.is_some()
        && Algorithm::new(hash.algorithm.as_str()).is_ok()
        && Params::try_from(&hash).is_ok_and(is_bounded)
}
