//! What a local client sends.
#![no_main]

mod driver;

const CHECKS: &[&[driver::Check]] =
    &[bothy_hub::fuzz::REQUESTS, agent_parsers::fuzz::REQUESTS, &[(selector, SELECTORS)]];

libfuzzer_sys::fuzz_target!(init: driver::sow(CHECKS), |input: &[u8]| driver::run(CHECKS, input));

const SELECTORS: &[&[u8]] = &[b"a = 1, x.io/b=, !c, c!=1", b"a in (2, 1),c notin (1)", b"a>0,a==1"];

/// The hub and the manager each have a reader of label selectors. The hub's may decline.
fn selector(input: &[u8]) {
    let selector = String::from_utf8_lossy(input);
    for labels in [&[("a", "1"), ("x.io/b", "")][..], &[("c", "1"), ("a", "b")], &[]] {
        let managers = manager_parsers::fuzz::selects(&selector, labels);
        let hubs = bothy_hub::fuzz::selects(&selector, labels);
        assert!(hubs.is_none() || hubs == managers, "{selector:?} on {labels:?}: {hubs:?}");
    }
}
