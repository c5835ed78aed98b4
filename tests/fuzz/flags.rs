//! The check of a program's flags, which the agent and the manager share.

use std::{ffi::OsString, os::unix::ffi::OsStringExt};

use bothy_flags::{Command, Error, Given, Program};

use super::check::{assert_one_line, halves, in_file};

const TOKEN: &str = "abcdef.0123456789abcdef";

/// The input is an argument on each line, then a zero byte and the content of `--config`.
/// `warnings` makes the program's settings. No message may take two lines, or show a token.
pub fn check<P: Program>(input: &[u8], warnings: fn(&Given<P>) -> Result<Vec<String>, Error>) {
    let (line, file) = halves(input);
    // No file is read but the one made here.
    let arguments = line.split(|byte| *byte == b'\n').filter(|it| !it.starts_with(b"--config"));
    let arguments = arguments.map(|argument| OsString::from_vec(argument.into()));
    let outcome = match file {
        [] => bothy_flags::parse(arguments, warnings),
        _ => in_file(file, |path| {
            bothy_flags::parse(
                ["--config".into(), path.into()].into_iter().chain(arguments),
                warnings,
            )
        }),
    };
    let messages = match outcome {
        Ok(Command::Print(_)) => Vec::new(),
        Ok(Command::Run(warnings)) => *warnings,
        Err(Error(message)) => vec![message],
    };
    for message in messages {
        assert_one_line(&message);
        assert!(!message.contains(TOKEN), "{message}");
    }
}
