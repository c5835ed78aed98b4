//! What an API server or a container runtime sends.
#![no_main]

mod driver;

const CHECKS: &[&[driver::Check]] =
    &[bothy_wire::fuzz::WIRE, bothy_hub::fuzz::WIRE, bothy_static_pods::fuzz::WIRE];

libfuzzer_sys::fuzz_target!(init: driver::sow(CHECKS), |input: &[u8]| driver::run(CHECKS, input));
