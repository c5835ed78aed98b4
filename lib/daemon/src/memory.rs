//! Keeps the resident size close to what is in use.

use std::{
    ffi::{c_int, c_void},
    ptr, slice,
    time::{Duration, Instant},
};

use nix::libc::{MADV_DONTNEED, PF_W, PT_LOAD, dl_iterate_phdr, dl_phdr_info, madvise};

const RELEASE_EVERY: Duration = Duration::from_secs(5);
/// By then a node has made its connections and its first lists.
const START_UP: Duration = Duration::from_secs(20);
const RELEASE_CODE_EVERY: Duration = Duration::from_secs(600);

/// Sets the allocator up for a small, long-lived process. Call it before any thread starts.
pub fn tune() {
    // glibc otherwise raises this threshold after the first large free, and large buffers then
    // fragment the heap instead of going back to the kernel.
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: `mallopt` takes two integers, and no other thread is allocating yet.
    unsafe {
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Returns freed pages to the kernel every few seconds, for as long as it is polled.
pub async fn release_regularly() {
    let mut code_due = Instant::now() + START_UP;
    loop {
        tokio::time::sleep(RELEASE_EVERY).await;
        if Instant::now() >= code_due {
            release_code();
            code_due = Instant::now() + RELEASE_CODE_EVERY;
        }
        #[cfg(target_env = "gnu")]
        #[allow(unsafe_code)]
        // SAFETY: `malloc_trim` takes an integer, locks the heap itself and touches only free pages.
        unsafe {
            nix::libc::malloc_trim(0);
        }
    }
}

/// Unmaps the code and tables of the program and its libraries. What is still in use comes back
/// from the page cache, and the rest, which was mapped only for lying near it, is the first that the
/// kernel reclaims.
#[allow(unsafe_code)]
fn release_code() {
    /// The largest size of a page, so that none in a range can hold a neighbour's writable data.
    const PAGE: usize = 64 << 10;

    unsafe extern "C" fn release(object: *mut dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid object, with `dlpi_phnum` headers at `dlpi_phdr`.
        let (base, headers) = unsafe {
            let object = &*object;
            (object.dlpi_addr, slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()))
        };
        for segment in headers.iter().filter(|h| h.p_type == PT_LOAD && h.p_flags & PF_W == 0) {
            let from = base.wrapping_add(segment.p_vaddr) as usize;
            let (start, end) = (from.next_multiple_of(PAGE), from + segment.p_filesz as usize);
            let len = end.saturating_sub(start) / PAGE * PAGE;
            // SAFETY: the range lies within a read-only segment. Its pages are never written, so
            // the file gives back the same bytes.
            unsafe { madvise(start as *mut c_void, len, MADV_DONTNEED) };
        }
        0
    }

    // SAFETY: `release` has the signature that the loader expects, and ignores the null.
    unsafe { dl_iterate_phdr(Some(release), ptr::null_mut()) };
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_and_constants_are_the_same_after_their_release() {
        static TABLE: [u8; 256 << 10] = [7; 256 << 10];
        super::release_code();
        assert!(std::hint::black_box(&TABLE).iter().all(|byte| *byte == 7));
    }
}
