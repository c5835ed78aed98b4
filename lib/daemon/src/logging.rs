//! Logs on standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For people.
    Text,
    /// One JSON object a line.
    Json,
}

/// Starts logging at a klog verbosity: 4 adds every request, and 6 the libraries' own messages.
pub fn init(verbosity: u8, format: Format) {
    let (ours, libraries) = match verbosity {
        0..=3 => (LevelFilter::INFO, LevelFilter::OFF),
        4..=5 => (LevelFilter::DEBUG, LevelFilter::OFF),
        _ => (LevelFilter::TRACE, LevelFilter::INFO),
    };
    let filter = Targets::new().with_default(libraries).with_target("bothy", ours);
    // Reporting a failed write with `eprintln!` would panic when the log's own disk is full.
    let layer =
        fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let layer = match format {
        Format::Text => layer.boxed(),
        Format::Json => layer.json().flatten_event(true).boxed(),
    };
    // Fails only when a logger is already installed, and then that one serves.
    let _ = tracing_subscriber::registry().with(layer).with(filter).try_init();
}
