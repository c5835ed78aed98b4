//! What an operator writes in flags and annotations.
#![no_main]

mod driver;

const CHECKS: &[&[driver::Check]] =
    &[agent_parsers::fuzz::SETTINGS, manager_parsers::fuzz::SETTINGS];

libfuzzer_sys::fuzz_target!(init: driver::sow(CHECKS), |input: &[u8]| driver::run(CHECKS, input));
