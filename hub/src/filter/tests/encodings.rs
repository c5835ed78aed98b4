use bothy_wire::{Encoding, Message};
use fastrand::Rng;

use super::{expected, samples::Samples};
use crate::filter::chain::{CHAIN, Verdict};

const CASES: u64 = 300;
const ENCODINGS: [Encoding; 2] = [Encoding::Json, Encoding::Protobuf];

/// Both outputs are, byte for byte, the encodings of one tree in which only the due fields changed.
#[test]
fn each_filter_does_the_same_in_both_encodings_and_leaves_every_other_byte() {
    for (filter, (kind, rule)) in
        CHAIN.iter().flat_map(|f| f.rules.iter().map(move |r| (f.name, r)))
    {
        let mut changed = 0;
        for seed in 0..CASES {
            let mut samples = Samples(Rng::with_seed(seed));
            let (object, inputs) = (samples.object(*kind), samples.inputs());
            let expected = expected::of(filter, *kind, object.clone(), &inputs);
            changed += u64::from(expected.as_ref() != Some(&object));
            for encoding in ENCODINGS {
                let mut message = Message::new(encoding, object.encode(encoding));
                let shown =
                    (rule(&mut message, &inputs) == Verdict::Show).then(|| message.into_bytes());
                let expected = expected.as_ref().map(|tree| tree.encode(encoding));
                assert_eq!(shown, expected, "{filter} on {kind:?} in {encoding:?}, seed {seed}");
            }
        }
        assert!((10..CASES - 10).contains(&changed), "{filter} changed {changed} of {CASES}");
    }
}

#[test]
fn a_damaged_object_is_no_reason_to_panic_and_keeps_its_bounds() {
    for (kind, rule) in CHAIN.iter().flat_map(|filter| filter.rules) {
        for seed in 0..CASES / 3 {
            let mut samples = Samples(Rng::with_seed(seed));
            let (object, inputs) = (samples.object(*kind), samples.inputs());
            for encoding in ENCODINGS {
                let mut bytes = object.encode(encoding).to_vec();
                let at = samples.0.usize(..bytes.len());
                match samples.pick(b"\0\"\\{]:,\xff!") {
                    b'!' => bytes.truncate(at),
                    byte => bytes[at] = byte,
                }
                let (before, mut message) = (bytes.len(), Message::new(encoding, bytes.into()));
                rule(&mut message, &inputs);
                assert!(message.into_bytes().len() < before + 1024, "{kind:?}, seed {seed}");
            }
        }
    }
}
