//! What every Bothy daemon needs: logs, an HTTP listener, metrics, backoff, election and shutdown.

mod allocator;
mod anew;
mod apart;
mod backoff;
pub mod cpu;
pub mod election;
pub mod files;
pub mod logging;
pub mod memory;
pub mod probes;
pub mod server;
pub mod shutdown;

use std::{
    error::Error,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use allocator::Allocator;
pub use anew::with_each;
pub use apart::apart;
pub use backoff::Backoff;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// An error of any type.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// Locks `mutex` even if a task panicked while holding it, so that one failure stays one failure.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes text safe as one segment of a path, one value of a query, or one word of a stored name.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// An error and its causes on one line, without the causes that it already quotes.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    // rustls gives the present time. A lasting fault is logged once only if its words stay the same.
    match text.split_once(": verification time ") {
        Some((fault, _)) => format!("{fault}, by this machine's clock"),
        None => text,
    }
}
