//! How the program was called: by its own name, or as kubectl's plugin.

use std::{ffi::OsString, path::Path};

/// kubectl takes these before the command as well as after it.
const LEADING: [&str; 7] =
    ["--kubeconfig", "--context", "--request-timeout", "--namespace", "-n", "--output", "-o"];

/// The name that help should show.
pub fn name(program: &OsString) -> &'static str {
    match Path::new(program).file_name() {
        Some(name) if name == "kubectl-bothy" => "kubectl bothy",
        _ => "bothy",
    }
}

/// Moves kubectl's flags from before the command to the end, where the command judges them.
pub fn in_order(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut leading = 0;
    while let Some(argument) = arguments.get(leading).and_then(|argument| argument.to_str()) {
        let joined = |flag: &&str| match argument.strip_prefix(*flag) {
            Some(value) => value.starts_with('=') || !flag.starts_with("--"),
            None => false,
        };
        leading += match argument {
            _ if LEADING.contains(&argument) => 2,
            _ if LEADING.iter().any(joined) => 1,
            _ => break,
        };
    }
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    if leading < end {
        arguments[..end].rotate_left(leading);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_flags_may_come_first() {
        for (given, meant) in [
            ("--kubeconfig a --context=b token list", "token list --kubeconfig a --context=b"),
            ("-nedge -o json cache list -- x", "cache list -nedge -o json -- x"),
            ("--request-timeout 5s init", "init --request-timeout 5s"),
            ("token list --context b", "token list --context b"),
            ("--help init", "--help init"),
            ("--contexts init", "--contexts init"),
            ("--kubeconfig", "--kubeconfig"),
        ] {
            let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
            assert_eq!(in_order(words(given)), words(meant));
        }
    }
}
