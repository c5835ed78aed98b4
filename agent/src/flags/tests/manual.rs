//! `docs/flags.md` and `--help` say what the tables say.

use std::collections::BTreeSet;

use bothy_flags::Treatment;

use super::{Flag, settings};
use crate::flags::flag::Role;

const MANUAL: &str = include_str!("../../../../docs/flags.md");

#[test]
fn no_flag_has_two_rows() {
    let mut names = BTreeSet::new();
    for flag in Flag::all() {
        assert!(names.insert(flag.name), "{}", flag.name);
    }
}

#[test]
fn the_manual_lists_every_flag_in_its_place_and_no_other() {
    let mut listed = BTreeSet::new();
    let mut heading = "";
    for line in MANUAL.lines() {
        heading = line.strip_prefix('#').unwrap_or(heading);
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let ["", names, second, ..] = cells[..] else { continue };
        for name in names.split('`').skip(1).filter_map(|name| name.strip_prefix("--")) {
            let flag = Flag::named(name).unwrap_or_else(|| panic!("--{name} is no flag"));
            let in_place = match flag.treatment {
                Treatment::Used(own) => {
                    heading.to_lowercase().ends_with(flag.role.name().trim_start_matches("the "))
                        && second.trim_matches('`') == own.default
                }
                Treatment::Inert(_) => heading.ends_with("Accepted with a warning"),
                Treatment::Refused(..) => heading.ends_with("Refused"),
            };
            assert!(in_place, "--{name} has the wrong section or default");
            listed.insert(flag.name);
        }
    }
    let missing: Vec<_> = Flag::all().map(|f| f.name).filter(|n| !listed.contains(n)).collect();
    assert!(missing.is_empty(), "the manual lacks {missing:?}");
}

#[test]
fn the_manuals_configuration_file_runs_both_roles() {
    let example = MANUAL.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, example).unwrap();
    let settings = settings(&format!("--config={}", file.path().display()));
    assert!(settings.node.is_some() && settings.member.is_some() && settings.warnings.is_empty());
}

#[test]
fn the_help_lists_what_is_acted_on_within_100_columns() {
    let help = bothy_flags::help::<Role>();
    let named: BTreeSet<_> = help.split([' ', '=', '\n']).collect();
    for flag in Flag::all() {
        let used = matches!(flag.treatment, Treatment::Used(_));
        assert_eq!(named.contains(format!("--{}", flag.name).as_str()), used, "{}", flag.name);
    }
    assert!(help.lines().all(|line| line.len() <= 100));
}
