//! The secret by which a fault-tolerant client names its session. All that a broker knows of a
//! session follows from it, so the other broker of a pair needs no word of it.

use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};

use crate::broker::SessionIds;
use crate::random::random_u64;
use crate::wire::{ErrorCode, FAULT_TOLERANT, Hello, Refusal, Welcome};

#[derive(Clone, Copy)]
pub struct Token([u8; 16]);

impl Token {
    /// The one that `hello` presents, or a new one. `None` if it wants no session.
    pub fn of(hello: &Hello<'_>) -> Result<Option<Self>, Refusal> {
        let malformed = |_| Refusal::new(ErrorCode::BAD_HANDSHAKE, "a session token has 16 bytes");
        let bytes = match hello.session_token {
            _ if hello.features & FAULT_TOLERANT == 0 => return Ok(None),
            [] => (u128::from(random_u64()) << 64 | u128::from(random_u64())).to_le_bytes(),
            presented => presented.try_into().map_err(malformed)?,
        };
        Ok(Some(Self(bytes)))
    }

    /// Stores hold these, so the way in which they are made is part of the store format.
    pub fn ids(&self, user: &str) -> SessionIds {
        let mut hash = Context::new(&SHA256);
        hash.update(&self.0);
        hash.update(user.as_bytes());
        let digest = hash.finish();
        let (words, _) = digest.as_ref().as_chunks();
        SessionIds { public: u64::from_le_bytes(words[0]), secret: u64::from_le_bytes(words[1]) }
    }

    pub fn grant(&self, reconnect_timeout: Duration, welcome: &mut Welcome) {
        welcome.features |= FAULT_TOLERANT;
        welcome.session_token = self.0.into();
        welcome.reconnect_timeout_ms = reconnect_timeout.as_millis().try_into().unwrap_or(u32::MAX);
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Token").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sessions_ids_are_the_first_words_of_a_sha256_of_its_token_and_user() {
        let SessionIds { public, secret } = Token([7; 16]).ids("desk");
        assert_eq!((public, secret), (0xcc4a0afc22715dcb, 0x4e801c61770ed33));
    }
}
