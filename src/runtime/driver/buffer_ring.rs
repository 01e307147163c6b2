//! The receive buffers that all of a ring's sockets share. The kernel picks one when data comes,
//! so an idle connection holds none.
#![allow(unsafe_code)]

use std::io;
use std::ptr::{self, NonNull};

use io_uring::Submitter;
use io_uring::types::BufRingEntry;
use rustix::mm::{self, MapFlags, ProtFlags};

use super::READ_BYTES;

pub const GROUP: u16 = 0;
/// A power of two. Together the buffers bound what one turn reads: 4 MB.
pub const BUFFERS: u16 = 64;

/// Page-aligned memory that the kernel may write to, so no Rust reference may cover all of it.
#[derive(Debug)]
struct Mapping {
    start: NonNull<u8>,
    length: usize,
}

impl Mapping {
    fn new(length: usize) -> io::Result<Self> {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no existing memory is replaced.
        let start =
            unsafe { mm::mmap_anonymous(ptr::null_mut(), length, protection, MapFlags::PRIVATE) }?;
        Ok(Self { start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?, length })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and borrows of it end with `self`.
        let _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.length) };
    }
}

#[derive(Debug)]
pub struct BufferRing {
    entries: Mapping,
    buffers: Mapping,
    tail: u16,
}

impl BufferRing {
    /// # Safety
    /// The result must not be dropped while the ring of `submitter` has a receive in flight.
    pub unsafe fn register(submitter: &Submitter<'_>) -> io::Result<Self> {
        let count = usize::from(BUFFERS);
        let entries = Mapping::new(count * size_of::<BufRingEntry>())?;
        let mut ring = Self { entries, buffers: Mapping::new(count * READ_BYTES)?, tail: 0 };
        let address = ring.entries.start.as_ptr() as u64;
        // SAFETY: the mapping is page-aligned and holds `BUFFERS` entries, and the caller keeps it
        // for as long as the kernel uses it.
        unsafe { submitter.register_buf_ring_with_flags(address, BUFFERS, GROUP, 0) }?;
        (0..BUFFERS).for_each(|id| ring.give_back(id));
        Ok(ring)
    }

    /// Shows `read` the data in a buffer, then returns the buffer to the kernel.
    ///
    /// # Safety
    /// A completion has just named buffer `id`, with `length` bytes in it.
    pub unsafe fn consume(&mut self, id: u16, length: usize, read: impl FnOnce(&[u8])) {
        assert!(id < BUFFERS && length <= READ_BYTES);
        // SAFETY: the range is inside the mapping, and the kernel leaves a completed buffer alone
        // until it is given back.
        read(unsafe { std::slice::from_raw_parts(self.address_of(id), length) });
        self.give_back(id);
    }

    fn address_of(&self, id: u16) -> *mut u8 {
        self.buffers.start.as_ptr().wrapping_add(usize::from(id) * READ_BYTES)
    }

    fn give_back(&mut self, id: u16) {
        let entries = self.entries.start.as_ptr().cast::<BufRingEntry>();
        // SAFETY: the index is inside the ring. There are as many entries as buffers, so the
        // kernel is done with this one, and it reads it again only after the tail moves.
        let entry = unsafe { &mut *entries.add(usize::from(self.tail % BUFFERS)) };
        entry.set_addr(self.address_of(id) as u64);
        entry.set_len(READ_BYTES as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: `entries` is the start of the registered ring.
        unsafe { BufRingEntry::publish_tail(entries, self.tail) };
    }
}
