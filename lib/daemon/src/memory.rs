//! Keeps the resident size close to what is in use.

use std::time::Duration;

const RELEASE_EVERY: Duration = Duration::from_secs(5);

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
    loop {
        tokio::time::sleep(RELEASE_EVERY).await;
        #[cfg(target_env = "gnu")]
        #[allow(unsafe_code)]
        // SAFETY: `malloc_trim` takes an integer, locks the heap itself and touches only free pages.
        unsafe {
            nix::libc::malloc_trim(0);
        }
    }
}
