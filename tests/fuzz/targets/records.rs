//! What is read back from the disk or from the kernel, and certificates.
#![no_main]

mod driver;

const CHECKS: &[&[driver::Check]] = &[
    bothy_store::fuzz::RECORDS,
    bothy_static_pods::fuzz::RECORDS,
    bothy_hub::fuzz::RECORDS,
    manager_parsers::fuzz::RECORDS,
];

libfuzzer_sys::fuzz_target!(init: driver::sow(CHECKS), |input: &[u8]| driver::run(CHECKS, input));
