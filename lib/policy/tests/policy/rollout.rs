//! Which members get a revision next.

use bothy_policy::{
    Member,
    rollout::{Phase::*, *},
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Waves are parted by spaces. `-` has nothing, `e` an earlier revision, `b` is blocked, `t` was sent it, `s` is
/// starting, `f` has failed and `h` is healthy. A capital is away.
fn stops(text: &str) -> Vec<Stop<'static>> {
    let all = text
        .split(' ')
        .zip(1..)
        .flat_map(|(letters, wave)| letters.chars().map(move |it| (wave, it)));
    let stop = |((wave, letter), member): ((usize, char), _)| {
        let stage = match letter.to_ascii_lowercase() {
            '-' => Stage::Absent,
            'e' => Stage::Earlier,
            'b' => Stage::Blocked("why".into()),
            't' => Stage::Sent,
            's' => Stage::Starting,
            'f' => Stage::Failed("why".into()),
            _ => Stage::Healthy,
        };
        Stop { member, wave, is_away: letter.is_uppercase(), stage }
    };
    all.zip(NAMES).map(stop).collect()
}

#[test]
fn each_state_admits_these() {
    let (fresh, proven) = (Record::default(), Record { is_proven: true, ..Default::default() });
    let failed = Record { failed_in: Some("a".into()), ..Default::default() };
    for (record, limit, text, admitted, phase) in [
        (&fresh, 9, "ee ee", "ab", Progressing),
        (&fresh, 1, "-- ee", "a", Progressing),
        (&fresh, 2, "see e", "b", Progressing),
        (&fresh, 9, "hs ee", "", Progressing),
        (&fresh, 9, "hh ee e", "cd", Progressing),
        (&fresh, 1, "hE ee", "c", Progressing),
        (&fresh, 1, "T ee", "b", Progressing),
        (&fresh, 9, "S ee", "", Progressing),
        (&fresh, 9, "e hh e", "a", Progressing),
        (&fresh, 9, "E E", "", Progressing),
        (&fresh, 9, "fe e", "", Halted),
        (&fresh, 9, "e h F", "", Halted),
        (&fresh, 9, "eb e", "b", Halted),
        (&fresh, 9, "e b", "a", Progressing),
        (&proven, 1, "be e", "ab", CatchingUp),
        (&failed, 9, "s e", "", Halted),
        (&failed, 9, "h e", "b", Progressing),
        (&fresh, 9, "hE h", "", CatchingUp),
        (&proven, 1, "fe e-", "bd", CatchingUp),
        (&fresh, 9, "h H", "", Complete),
        (&proven, 9, "f s", "", Complete),
    ] {
        let step = step(limit, record.clone(), &stops(text));
        assert_eq!((&*step.admitted.concat(), step.phase), (admitted, phase), "{text}: {step:?}");
    }
}

#[test]
fn scaling_ends_a_halt_only_if_the_member_can_try_again() {
    let halted = Record {
        revision: "1".into(),
        content: "x".into(),
        failed_in: Some("b".into()),
        is_proven: false,
    };
    for (content, text, stays) in
        [("x", "e", true), ("x", "e E", true), ("x", "e e", false), ("y", "e", false)]
    {
        let next = halted.clone().for_revision("2", content, &stops(text));
        assert_eq!((next.failed_in.is_some(), &*next.revision), (stays, "2"), "{content} {text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Default::default() })]

    /// Members answer, and come and go, in any order. The first never goes.
    #[test]
    fn a_bad_revision_stays_in_the_first_wave_and_a_good_one_reaches_all(
        is_good: bool, limit in 1..4_usize, events in vec((0..6_usize, any::<bool>()), 0..60),
    ) {
        let (mut all, mut record) = (stops("ee eee e"), Record::default());
        let calm = (0..120).map(|turn| (turn % 6, false));
        for (turn, (at, is_link)) in events.iter().copied().chain(calm).enumerate() {
            let step = step(limit, record, &all);
            record = step.record;
            all.iter_mut().filter(|it| step.admitted.contains(&it.member)).for_each(|it| it.stage = Stage::Sent);
            let changing = all.iter().filter(|it| !it.is_away && matches!(it.stage, Stage::Sent | Stage::Starting));
            prop_assert!(step.admitted.is_empty() || changing.count() <= limit);
            prop_assert!(is_good || all.iter().all(|it| it.wave == 1 || it.stage == Stage::Earlier));
            let stop = &mut all[at];
            stop.is_away = turn < events.len() && stop.is_away != (is_link && at > 0);
            stop.stage = match &stop.stage {
                Stage::Sent if !stop.is_away => Stage::Starting,
                Stage::Starting if !is_good => Stage::Failed(String::new()),
                Stage::Starting if !stop.is_away => Stage::Healthy,
                other => other.clone(),
            };
        }
        prop_assert_eq!(step(limit, record, &all).phase, if is_good { Complete } else { Halted });
    }
}

#[test]
fn a_member_is_in_the_first_wave_that_selects_it() {
    let plan = Plan::parse("waves:\n- clusterNames: [no]\n- exclude: [c]\ntimeout: 1m30s").unwrap();
    let waves = ["no", "b", "c"]
        .map(|name| plan.wave_of(&Member { name: name.into(), ..Default::default() }));
    assert_eq!((waves, plan.timeout.as_secs(), plan.max_concurrent), ([1, 2, 3], 90, usize::MAX));
}

#[test]
fn a_mistake_in_the_annotation_is_named() {
    let (deep, many) = ("[".repeat(10_000), format!("waves: [{}]", "{},".repeat(101)));
    for (text, part) in [
        ("{}", "needs waves"),
        ("", ""),
        ("waves: [a]", "wave 1: expected clusterNames"),
        ("wave: []", "unknown field `wave`"),
        ("waves: [{}, {clusterName: a}]", "wave 2: the field \"clusterName\""),
        ("waves: [{clusterNames: []}]", "unknown or empty"),
        ("waves: [{labelSelector: {tier: edge}}]", "\"tier\""),
        ("waves: [{labelSelector: {matchExpressions: [{key: a, operator: in}]}}]", "no operator"),
        (
            "waves: [{fieldSelector: {matchExpressions: [{key: town, operator: In}]}}]",
            "provider, region or zone",
        ),
        ("maxConcurrent: 0", "nonzero"),
        ("{maxConcurrent: 1, timeout: soon}", "no duration"),
        ("{maxConcurrent: 1, timeout: -1m}", "no duration"),
        (&many, "more than 100"),
        (&deep, ""),
    ] {
        let why = Plan::parse(text).unwrap_err();
        assert!(why.contains(part) && why.len() < 400, "{text}: {why}");
    }
}
