//! Makes one target of several checks: the first byte of an input says which it is for.

use std::{env, fs, path::PathBuf};

pub type Check = (fn(&[u8]), &'static [&'static [u8]]);

pub fn run(groups: &[&[Check]], input: &[u8]) {
    let Some((choice, input)) = input.split_first() else { return };
    if let Some((check, _)) = groups.iter().copied().flatten().nth((*choice).into()) {
        check(input);
    }
}

/// Puts the seeds in the corpus, which libFuzzer has yet to read.
pub fn sow(groups: &[&[Check]]) {
    let Some(corpus) = env::var_os("BOTHY_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (choice, (_, seeds)) in (0_u8..).zip(groups.concat()) {
        for (number, seed) in seeds.iter().enumerate() {
            let path = corpus.join(format!("seed-{choice}-{number}"));
            fs::write(path, [&[choice], *seed].concat()).unwrap();
        }
    }
}
