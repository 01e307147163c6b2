//! What NATS's `nsc` tool makes: an operator with one account, and a user's credentials file.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

const BASE32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

pub struct Operator {
    operator: Key,
    account: Key,
}

struct Key {
    /// `operator`, `account` or `user`. Its initial opens the public key.
    role: &'static str,
    seed: [u8; 32],
    pair: Ed25519KeyPair,
}

impl Operator {
    pub fn new() -> Self {
        Self { operator: Key::new("operator"), account: Key::new("account") }
    }

    pub fn server_settings(&self) -> String {
        let Self { operator, account } = self;
        let accounts = format!("{}: {:?}", account.public(), operator.issue(account));
        let own = operator.issue(operator);
        format!("operator: {own:?}\nresolver: MEMORY\nresolver_preload: {{ {accounts} }}")
    }

    pub fn user_file(&self) -> String {
        let user = Key::new("user");
        let block =
            |title, text| format!("-----BEGIN {title}-----\n{text}\n------END {title}------\n");
        let start = [(b'S' - b'A') << 3 | user.initial() >> 2, user.initial() << 6];
        block("NATS USER JWT", self.account.issue(&user))
            + &block("USER NKEY SEED", spell(&[&start, &user.seed[..]].concat()))
    }
}

impl Key {
    fn new(role: &'static str) -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).unwrap();
        Self { role, pair: Ed25519KeyPair::from_seed_unchecked(&seed).unwrap(), seed }
    }

    fn initial(&self) -> u8 {
        self.role.as_bytes()[0] - b'a'
    }

    fn public(&self) -> String {
        spell(&[&[self.initial() << 3], self.pair.public_key().as_ref()].concat())
    }

    /// A JWT for `subject`, with no limits.
    fn issue(&self, subject: &Self) -> String {
        let limits = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1 });
        let mut nats = limits.clone();
        (nats["type"], nats["version"], nats["limits"]) = (subject.role.into(), 2.into(), limits);
        let claims = json!({ "iss": self.public(), "sub": subject.public(), "nats": nats });
        let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(self.pair.sign(signed.as_bytes())))
    }
}

/// The bytes and their CRC-16/XMODEM, in Base32.
fn spell(bytes: &[u8]) -> String {
    let shift = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x1021);
    let crc = bytes.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ (u16::from(byte) << 8), shift));
    let bytes = [bytes, &crc.to_le_bytes()].concat();
    let bit = |place: usize| bytes.get(place / 8).map_or(0, |byte| (byte >> (7 - place % 8)) & 1);
    let digit = |first| (first..first + 5).fold(0, |digit, place| digit * 2 + bit(place));
    (0..bytes.len() * 8)
        .step_by(5)
        .map(|first| char::from(BASE32[usize::from(digit(first))]))
        .collect()
}
