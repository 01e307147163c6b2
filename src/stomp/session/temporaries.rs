//! The temporary destinations behind a connection's `/temp-queue/` and `/temp-topic/` names.

use foldhash::HashMap;

use super::Requests;
use crate::destination::{Destination, temporary_prefix};
use crate::textual::names::Address;
use crate::wire::refusals::over_limit;
use crate::wire::{ClientFrame, Refusal};

const MAX_SPELLING_BYTES: usize = 255;

/// The broker limits their number.
#[derive(Debug, Default)]
pub struct Temporaries {
    pub connection_id: u64,
    made: u64,
    by_spelling: HashMap<Box<str>, Destination>,
}

impl Temporaries {
    /// The destination that a header names. `None` if it must be made first, which this asks for.
    pub fn resolve(
        &mut self,
        spelling: &str,
        requests: &mut Requests,
        out: &mut Vec<u8>,
    ) -> Result<Option<Destination>, Refusal> {
        let Address { kind, name, is_private } = Address::parse(spelling)?;
        if !is_private {
            return Ok(Some(Destination::new(kind, name)?));
        } else if let Some(destination) = self.by_spelling.get(spelling) {
            return Ok(Some(destination.clone()));
        } else if spelling.len() > MAX_SPELLING_BYTES {
            return Err(over_limit("a temporary destination's name has at most 255 bytes"));
        }
        self.made += 1;
        let name = &format!("{}{}", temporary_prefix(self.connection_id), self.made);
        self.by_spelling.insert(spelling.into(), Destination::new(kind, name)?);
        ClientFrame::CreateTemporary { request: requests.next(), kind, name }.write(out);
        Ok(None)
    }

    pub fn delete(&mut self, spelling: &str, requests: &mut Requests, out: &mut Vec<u8>) {
        if let Some(destination) = self.by_spelling.remove(spelling) {
            let (kind, name) = (destination.kind(), destination.name());
            ClientFrame::DeleteTemporary { request: requests.next(), kind, name }.write(out);
        }
    }
}
