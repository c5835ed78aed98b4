//! `bothy interpret`

mod files;
mod scripts;
mod webhooks;

use std::process::Output;

use serde_json::Value;

use crate::text;

fn run(arguments: &str, input: &str) -> Output {
    crate::run(&format!("interpret {arguments}"), input)
}

fn answer(arguments: &str, input: &str) -> Value {
    crate::answer(&format!("interpret {arguments}"), input)
}

fn assert_refused(arguments: &str, input: &str, cause: &str) {
    crate::assert_refused(&format!("interpret {arguments}"), input, cause);
}
