//! The program's memory. Most comes from jemalloc, whose own thread gives what is freed back to the
//! system. The C library would keep what the largest burst has taken, or stall a core to return it.
//!
//! The largest blocks do come from the C library, which maps each by itself and grows it without a
//! copy. The index of a deep backlog is such a block.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CStr, c_char};

use tikv_jemallocator::Jemalloc;

/// The most that glibc lets its threshold for mapping rise to.
const MAPPED_BYTES: usize = 32 << 20;

/// Freed pages go back within half a second, and until then serve a block of any size. So a burst's
/// peak stays near what is in use.
///
/// `cache_oblivious` stays on, though it adds a page to each block of 16 KB or more. Without it
/// they all start on a page, and Zen 3 is several times slower to copy between two such blocks
/// when a short header shifts the destination.
const OPTIONS: &CStr = c"background_thread:true,max_background_threads:1,dirty_decay_ms:500,\
    lg_extent_max_active_fit:30,oversize_threshold:0";

/// jemalloc reads this before the first allocation.
#[unsafe(export_name = "_rjem_malloc_conf")]
// SAFETY: a C string has at least one character, and this one lasts for ever.
static CONFIGURATION: &c_char = unsafe { &*OPTIONS.as_ptr() };

pub struct Allocator;

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= MAPPED_BYTES
}

// SAFETY: a block's layout decides its allocator, and callers give the layout that it was made with.
// Each call passes its caller's promises on.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { if is_mapped(layout) { System.alloc(layout) } else { Jemalloc.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if is_mapped(layout) {
                System.alloc_zeroed(layout)
            } else {
                Jemalloc.alloc_zeroed(layout)
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe {
            if is_mapped(layout) {
                System.dealloc(block, layout)
            } else {
                Jemalloc.dealloc(block, layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above. The caller promises that `size` makes a layout, and a fresh block
        // overlaps no other.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            match (is_mapped(old), is_mapped(new)) {
                (true, true) => System.realloc(block, old, size),
                (false, false) => Jemalloc.realloc(block, old, size),
                _ => {
                    let moved = self.alloc(new);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, old.size().min(size));
                        self.dealloc(block, old);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_and_shrinks_from_one_allocator_to_the_other() {
        let original: Vec<u8> = (0..100_000).map(|index| (index % 251) as u8).collect();
        let mut block = original.clone();
        for size in [MAPPED_BYTES - 1, MAPPED_BYTES, 3 * MAPPED_BYTES] {
            block.reserve_exact(size - block.len());
            assert!(block == original);
        }
        for size in [MAPPED_BYTES, MAPPED_BYTES - 1, 0] {
            block.shrink_to(size);
            assert!(block == original);
        }
    }
}
