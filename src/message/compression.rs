//! Compressed bodies. The body is one zlib stream (RFC 1950), and the `Compression` header says so:
//!
//! ```text
//! u8 method (1: zlib) | varint length of the plain body
//! ```

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::MAX_BODY_BYTES;
use crate::wire::codec::{Malformed, Put, Reader};

const ZLIB: u8 = 1;
/// Memory is taken as the body inflates, from this much on, so a false length costs little.
const FIRST_BYTES: usize = 64 * 1024;

/// A body as it is sent, and the field of its `Compression` header.
#[derive(Debug)]
pub struct Deflated {
    pub field: Vec<u8>,
    pub body: Vec<u8>,
}

/// Compresses `plain`, unless that would not make its message shorter.
pub fn deflate(plain: &[u8]) -> Option<Deflated> {
    let mut field = vec![ZLIB];
    field.put_varint(plain.len() as u64);
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    // Writing to a `Vec` cannot fail.
    let body = encoder.write_all(plain).and_then(|()| encoder.finish()).ok()?;
    (2 + field.len() + body.len() < plain.len()).then_some(Deflated { field, body })
}

pub(super) fn inflate(field: &[u8], body: &[u8]) -> Result<Vec<u8>, Malformed> {
    let mut field = Reader::new(field);
    let (Ok(ZLIB), Ok(declared)) = (field.u8(), field.varint()) else {
        return Err(Malformed("its body is compressed in an unknown way"));
    };
    if declared > MAX_BODY_BYTES as u64 {
        return Err(Malformed("its body would inflate to more than 512 MB"));
    }
    let (declared, mut inflater, mut plain) = (declared as usize, Decompress::new(true), vec![]);
    loop {
        let (read, written) = (inflater.total_in() as usize, inflater.total_out() as usize);
        // One byte past the declared length shows a body that goes on.
        plain.resize((2 * written).max(FIRST_BYTES).min(declared + 1), 0);
        let status = inflater
            .decompress(&body[read..], &mut plain[written..], FlushDecompress::None)
            .map_err(|_| Malformed("its compressed body is corrupt"))?;
        let reached = (inflater.total_in() as usize, inflater.total_out() as usize);
        let fault = match status {
            _ if reached.1 > declared => "its body inflates to more than the declared length",
            Status::StreamEnd if reached == (body.len(), declared) => {
                plain.truncate(declared);
                return Ok(plain);
            }
            Status::StreamEnd if reached.1 == declared => "bytes follow its compressed body",
            Status::StreamEnd => "its body inflates to less than the declared length",
            _ if reached == (read, written) => "its compressed body is cut short",
            _ => continue,
        };
        return Err(Malformed(fault));
    }
}
