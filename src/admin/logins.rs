//! Checks passwords, a few at a time and off the control thread, and limits failed logins.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::{OnceCell, Semaphore};

use crate::config::{Config, Password};
use crate::wire::{ErrorCode, Refusal};

/// Failures count for this long after the first, and whoever reaches a limit is refused until then.
const WINDOW: Duration = Duration::from_secs(60);
const FAILURES_OF_A_USER: u32 = 10;
const FAILURES_OF_AN_ADDRESS: u32 = 100;
/// Past this many tallies, only the addresses that already have one are told apart.
const MAX_TALLIES: usize = 100_000;
/// How long a good password is known without hashing it again.
const MEMORY: Duration = Duration::from_secs(300);
/// Each takes some 20 MB and a whole CPU.
const HASHES_AT_ONCE: usize = 2;

#[derive(Debug)]
pub struct Logins {
    ledger: Mutex<Ledger>,
    hashers: Semaphore,
    /// What the password of a user that cannot log in is held against, so that it takes as long.
    decoy: OnceCell<Password>,
    /// Two keys that nobody outside knows, for 128 bits of SipHash.
    keys: [RandomState; 2],
}

#[derive(Debug, Default)]
struct Ledger {
    /// By address, with a user's digest or for all users.
    failures: HashMap<(IpAddr, Option<Digest>), (Instant, u32)>,
    /// By user: the stored password, and the digest of the text that was found to match it.
    proven: HashMap<String, (Password, Digest, Instant)>,
    swept_at: Option<Instant>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Login,
    /// Authorization has been turned on. Each open connection has one try, outside the limits.
    RollCall,
}

type Digest = [u64; 2];

impl Logins {
    pub fn new() -> Self {
        Self {
            ledger: Mutex::default(),
            hashers: Semaphore::new(HASHES_AT_ONCE),
            decoy: OnceCell::new(),
            keys: Default::default(),
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn digest(&self, text: &str) -> Digest {
        self.keys.each_ref().map(|key| key.hash_one(text))
    }

    pub async fn hash(&self, password: String) -> Password {
        let _permit = self.hashers.acquire().await;
        blocking(move || Password::hash(&password)).await.unwrap_or(Password::Locked)
    }

    pub async fn check(
        &self,
        config: &Config,
        user: &str,
        password: &str,
        peer: IpAddr,
        occasion: Occasion,
    ) -> Result<(), Refusal> {
        let stored = config.access.user(user).map(|user| &user.password);
        let (peer, name, digest) = (peer.to_canonical(), self.digest(user), self.digest(password));
        let is_proven = || -> Result<bool, Refusal> {
            let ledger = self.ledger();
            if occasion == Occasion::Login {
                ledger.check_limits(network_of(peer), name)?;
            }
            let proven = ledger.proven.get(user).filter(|(.., at)| at.elapsed() < MEMORY);
            Ok(proven.is_some_and(|(known, proof, _)| Some(known) == stored && *proof == digest))
        };
        let mut is_good = is_proven()?;
        // Held until the outcome is in the ledger, where those that wait may find theirs.
        let _permit = match stored {
            Some(Password::Argon2(_) | Password::Locked) | None if !is_good => {
                let permit = self.hashers.acquire().await;
                is_good = is_proven()?;
                permit.ok()
            }
            _ => None,
        };
        is_good = is_good || self.verify(stored, password).await;
        let is_exposed = matches!(stored, Some(Password::Empty))
            && config.access.is_admin(user)
            && !peer.is_loopback();
        let cause = match stored {
            Some(stored) if is_good && !is_exposed => {
                let mut ledger = self.ledger();
                ledger.failures.remove(&(network_of(peer), Some(name)));
                ledger.proven.insert(user.to_owned(), (stored.clone(), digest, Instant::now()));
                return Ok(());
            }
            Some(_) if is_good => "an administrator with no password can log in only from loopback",
            Some(Password::Locked) => "the password is in a form of EMS's; set it anew",
            Some(_) => "the password is wrong",
            None => "there is no such user",
        };
        if occasion == Occasion::Login {
            self.ledger().count_failure(network_of(peer), name);
        }
        // What is typed as an unknown name is often a password.
        tracing::warn!(%peer, user = ?stored.map_or("", |_| user), "login refused: {cause}");
        let reason = if is_good {
            cause
        } else {
            "the user name or the password is wrong, or the password must be set anew"
        };
        Err(Refusal::new(ErrorCode::BAD_LOGIN, reason))
    }

    async fn verify(&self, stored: Option<&Password>, password: &str) -> bool {
        let (against, can_match) = match stored {
            Some(hashed @ Password::Argon2(_)) => (hashed.clone(), true),
            Some(Password::Locked) | None => {
                let make =
                    async || blocking(|| Password::hash("decoy")).await.unwrap_or(Password::Locked);
                (self.decoy.get_or_init(make).await.clone(), false)
            }
            Some(plain) => return plain.verify(password),
        };
        let password = password.to_owned();
        blocking(move || against.verify(&password)).await == Some(true) && can_match
    }
}

impl Ledger {
    fn check_limits(&self, network: IpAddr, user: Digest) -> Result<(), Refusal> {
        for (key, limit) in [(Some(user), FAILURES_OF_A_USER), (None, FAILURES_OF_AN_ADDRESS)] {
            if let Some(&(since, count)) = self.failures.get(&(network, key))
                && let Some(left) = WINDOW.checked_sub(since.elapsed()).filter(|_| count >= limit)
            {
                let reason =
                    format!("too many logins have failed; try again in {} s", left.as_secs() + 1);
                return Err(Refusal::new(ErrorCode::TOO_MANY_LOGINS, reason));
            }
        }
        Ok(())
    }

    fn count_failure(&mut self, network: IpAddr, user: Digest) {
        let now = Instant::now();
        if self.swept_at.is_none_or(|swept_at| now - swept_at >= WINDOW) {
            self.failures.retain(|_, (since, _)| now - *since < WINDOW);
            self.swept_at = Some(now);
        }
        for key in [(network, None), (network, Some(user))] {
            if self.failures.len() < MAX_TALLIES || self.failures.contains_key(&key) {
                let tally = self.failures.entry(key).or_insert((now, 0));
                *tally = if now - tally.0 < WINDOW { (tally.0, tally.1 + 1) } else { (now, 1) };
            }
        }
    }
}

/// One IPv6 host may have a whole /64 to choose its address from.
fn network_of(peer: IpAddr) -> IpAddr {
    match peer {
        IpAddr::V4(_) => peer,
        IpAddr::V6(address) => Ipv6Addr::from(address.to_bits() >> 64 << 64).into(),
    }
}

/// `None` if the broker is stopping.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}
