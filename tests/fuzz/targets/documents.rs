//! Manifests, scripts and other documents.
#![no_main]

mod driver;

const CHECKS: &[&[driver::Check]] = &[
    agent_parsers::fuzz::DOCUMENTS,
    bothy_static_pods::fuzz::DOCUMENTS,
    bothy_interpreter::fuzz::DOCUMENTS,
    bothy_policy::fuzz::DOCUMENTS,
];

libfuzzer_sys::fuzz_target!(init: driver::sow(CHECKS), |input: &[u8]| driver::run(CHECKS, input));
