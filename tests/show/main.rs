//! The demo and the benchmark. `tests/demo` and `tests/bench` set them up.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod bench;
mod demo;
mod services;

use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    match args.as_slice() {
        [name] if name == "demo" => demo::run().await,
        [name] if name == "bench" => bench::run().await,
        _ => {
            eprintln!(
                "usage: tests/demo, or [BOTHY_AGENT=FILE] tests/bench; neither takes arguments"
            );
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
