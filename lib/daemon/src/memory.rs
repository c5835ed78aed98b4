//! Keeps the resident size close to what is in use.

use std::{
    ffi::{c_int, c_void},
    mem::MaybeUninit,
    ops::Range,
    ptr, slice,
    time::{Duration, Instant},
};

use nix::libc::{self, PF_W, PT_LOAD, dl_iterate_phdr, dl_phdr_info};

const RELEASE_EVERY: Duration = Duration::from_secs(5);
/// By then a node has made its connections and its first lists.
const START_UP: Duration = Duration::from_secs(20);
const RELEASE_CODE_EVERY: Duration = Duration::from_secs(600);

/// Sets the allocator up for a small, long-lived process. Call it before any thread starts.
pub fn tune() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: `mallopt` takes two integers, and no other thread is allocating yet.
    unsafe {
        // glibc otherwise raises this threshold after the first large free, and large buffers then
        // fragment the heap instead of going back to the kernel.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        // The few threads seldom contend, and in one heap each can use what another has freed.
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Returns freed pages to the kernel every few seconds, for as long as it is polled.
pub async fn release_regularly() {
    // The first time is for the code that reads flags and sets things up.
    let mut pauses = [START_UP - RELEASE_EVERY].into_iter();
    let mut code_due = Instant::now();
    loop {
        tokio::time::sleep(RELEASE_EVERY).await;
        if Instant::now() >= code_due {
            release_code();
            release_stack();
            code_due = Instant::now() + pauses.next().unwrap_or(RELEASE_CODE_EVERY);
        }
        #[cfg(target_env = "gnu")]
        #[allow(unsafe_code)]
        // SAFETY: `malloc_trim` takes an integer, locks the heap itself and touches only free pages.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

/// Unmaps the code and tables of the program and its libraries. What is still in use comes back
/// from the page cache, and the rest, which was mapped only for lying near it, is the first that the
/// kernel reclaims.
#[allow(unsafe_code)]
fn release_code() {
    unsafe extern "C" fn release(object: *mut dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid object, with `dlpi_phnum` headers at `dlpi_phdr`.
        let (base, headers) = unsafe {
            let object = &*object;
            (object.dlpi_addr, slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()))
        };
        for segment in headers.iter().filter(|h| h.p_type == PT_LOAD && h.p_flags & PF_W == 0) {
            let from = base.wrapping_add(segment.p_vaddr) as usize;
            // SAFETY: the pages of a read-only segment are never written, so the file gives back
            // the same bytes.
            unsafe { discard(from..from + segment.p_filesz as usize) };
        }
        0
    }

    // SAFETY: `release` has the signature that the loader expects, and ignores the null.
    unsafe { dl_iterate_phdr(Some(release), ptr::null_mut()) };
}

/// Frees the part of this thread's stack that only deeper calls, such as those of the start, have used.
#[allow(unsafe_code)]
fn release_stack() {
    /// More than this frame and those of the calls that it makes.
    const IN_USE: usize = 32 << 10;
    let (mut attributes, mut lowest, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once they are filled in. Stacks grow down,
    // so nothing lives between the stack's lowest address and the frames in use.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return;
        }
        let known = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size) == 0;
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        let here = (&raw const attributes).addr();
        if known && (lowest.addr()..lowest.addr() + size).contains(&here) {
            discard(lowest.addr()..here.saturating_sub(IN_USE));
        }
    }
}

/// Drops the whole pages within `range`.
///
/// # Safety
/// Nothing that was written to them may be read again.
#[allow(unsafe_code)]
unsafe fn discard(range: Range<usize>) {
    // SAFETY: `sysconf` takes an integer.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    let Ok(page @ 1..) = usize::try_from(page) else { return };
    let start = range.start.next_multiple_of(page);
    let len = range.end.saturating_sub(start) / page * page;
    // SAFETY: the caller vouches for the range, and these pages lie within it.
    unsafe { libc::madvise(start as *mut c_void, len, libc::MADV_DONTNEED) };
}

#[cfg(test)]
mod tests {
    #[test]
    fn constants_and_live_frames_are_the_same_after_a_release() {
        static TABLE: [u8; 256 << 10] = [7; 256 << 10];
        let frame = std::hint::black_box([9u8; 128 << 10]);
        super::release_code();
        super::release_stack();
        assert!(std::hint::black_box(&frame).iter().all(|byte| *byte == 9));
        assert!(std::hint::black_box(&TABLE).iter().all(|byte| *byte == 7));
    }
}
