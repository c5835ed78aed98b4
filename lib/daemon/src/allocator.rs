//! The system's allocator, without its way of aligning blocks.
//!
//! tokio aligns each task to a cache line, and every request has a task. glibc looks for such a
//! block with room to spare, so the hole that one leaves is too small for the next, and the heap
//! grows to twice what is in use. Blocks that are padded here have one size, and fit each other's holes.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr,
};

/// What `malloc` gives every block, on 64-bit and 32-bit targets.
const NATURAL: usize = 2 * size_of::<usize>();

/// A program's `#[global_allocator]`.
pub struct Allocator;

/// A block within which `layout` can be aligned, with room before it to say where the block starts.
fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, NATURAL).ok()
}

// SAFETY: blocks of natural alignment are the system's own. Any other lies within a padded block,
// from `NATURAL` to `align` bytes after its start, since both are powers of two. That distance is
// kept in the word before it, so it is inside the block and aligned.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's layout is not empty, and so neither is a padded one.
        unsafe {
            if layout.align() <= NATURAL {
                return System.alloc(layout);
            }
            place(padded(layout).map_or(ptr::null_mut(), |it| System.alloc(it)), layout.align())
        }
    }

    /// Large blocks come zeroed from the kernel, and stay out of memory until they are used.
    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        unsafe {
            if layout.align() <= NATURAL {
                return System.alloc_zeroed(layout);
            }
            let block = padded(layout).map_or(ptr::null_mut(), |it| System.alloc_zeroed(it));
            place(block, layout.align())
        }
    }

    #[inline]
    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        // SAFETY: `data` came from `alloc` with this layout, so a padded one has its distance before it.
        unsafe {
            if layout.align() <= NATURAL {
                System.dealloc(data, layout);
            } else if let Some(padded) = padded(layout) {
                System.dealloc(data.sub(data.cast::<usize>().sub(1).read()), padded);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, data: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for `size` at this alignment, and both blocks hold what is copied.
        unsafe {
            if layout.align() <= NATURAL {
                return System.realloc(data, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(data, moved, size.min(layout.size()));
                self.dealloc(data, layout);
            }
            moved
        }
    }
}

/// # Safety
/// `block` must be null, or of a layout that is [`padded`] for `align`.
#[allow(unsafe_code)]
unsafe fn place(block: *mut u8, align: usize) -> *mut u8 {
    if block.is_null() {
        return block;
    }
    let distance = align - block.addr() % align;
    // SAFETY: see the `impl` above.
    unsafe {
        let data = block.add(distance);
        data.cast::<usize>().sub(1).write(distance);
        data
    }
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use std::slice;

    use super::*;

    #[test]
    fn blocks_are_aligned_zeroed_apart_and_keep_their_bytes_when_resized() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut live: Vec<(*mut u8, Layout, u8)> = Vec::new();
        let is_all = |data, size, byte| {
            // SAFETY: only live blocks are read, as far as they were written or zeroed.
            unsafe { slice::from_raw_parts(data, size) }.iter().all(|found: &u8| *found == byte)
        };
        for _ in 0..3000 {
            let (size, mark) = (random.usize(1..3000), random.u8(1..));
            let (data, align) = if live.len() < 50 {
                let layout = Layout::from_size_align(size, 1 << random.u8(..14)).unwrap();
                // SAFETY: the size is not zero.
                let data = unsafe { Allocator.alloc_zeroed(layout) };
                assert!(is_all(data, size, 0));
                (data, layout.align())
            } else {
                let (data, layout, mark) = live.swap_remove(random.usize(..live.len()));
                assert!(is_all(data, layout.size(), mark));
                if random.bool() {
                    // SAFETY: the block is live, with this layout.
                    unsafe { Allocator.dealloc(data, layout) };
                    continue;
                }
                // SAFETY: the block is live, and the new size is small and not zero.
                let data = unsafe { Allocator.realloc(data, layout, size) };
                assert!(is_all(data, size.min(layout.size()), mark));
                (data, layout.align())
            };
            assert_eq!(data.addr() % align, 0);
            // SAFETY: the block has this size.
            unsafe { data.write_bytes(mark, size) };
            live.push((data, Layout::from_size_align(size, align).unwrap(), mark));
        }
    }

    #[test]
    fn a_size_that_cannot_be_padded_is_refused() {
        let layout = Layout::from_size_align(isize::MAX as usize - 127, 128).unwrap();
        // SAFETY: the size is not zero.
        assert!(unsafe { Allocator.alloc(layout) }.is_null());
    }
}
