//! Keeps the resident size close to what is in use.

use std::time::{Duration, Instant};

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

/// Unmaps the program's own code and tables. What is still in use comes back from the page cache,
/// and the rest, which was mapped only for lying near it, is the first that the kernel reclaims.
#[allow(unsafe_code)]
fn release_code() {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    /// The largest size of a page, so that the last one cannot hold writable data.
    const PAGE: usize = 64 << 10;
    let start = &raw const __executable_start;
    let len = ((&raw const etext).addr() - start.addr()) / PAGE * PAGE;
    // SAFETY: the linker puts only read-only segments between these two symbols. Their pages are
    // never written, so the file gives back the same bytes.
    unsafe { nix::libc::madvise(start.cast_mut().cast(), len, nix::libc::MADV_DONTNEED) };
}
