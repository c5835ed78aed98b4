//! The values of flags that several commands have.

use std::time::Duration;

use bothy_flags::values;
use bothy_link::Server;

use crate::progress::duration;

/// What the API server takes for `expirationSeconds`.
pub const LIFETIMES: std::ops::RangeInclusive<u64> = 600..=i32::MAX as u64;

/// kubectl's values, and karmadactl's.
pub fn dry_run(text: &str) -> Result<bool, String> {
    match text {
        "client" => Ok(true),
        "none" => Ok(false),
        _ => values::boolean(text).map_err(|_| "write --dry-run or --dry-run=client".into()),
    }
}

/// `HOST:PORT`, or a URL.
pub fn endpoint(text: &str) -> Result<Server, String> {
    let url = if text.contains("://") { text.into() } else { format!("https://{text}") };
    url.parse().map_err(|_| "expected HOST:PORT or https://HOST:PORT".into())
}

pub fn image(text: &str) -> Result<String, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "./:@_-[]".contains(c);
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[');
    if starts_well && text.len() <= 512 && text.chars().all(allowed) && !text.contains("://") {
        return Ok(text.into());
    }
    Err("expected an image such as registry.example/bothy:0.1.0".into())
}

pub fn lifetime(text: &str) -> Result<Duration, String> {
    let seconds = duration(text)?.as_secs();
    let sound = LIFETIMES.contains(&seconds).then(|| Duration::from_secs(seconds));
    sound.ok_or_else(|| "it must be from 10m to 68 years".into())
}

/// The shortest way to write a whole number of seconds as a flag's value.
pub fn spell(seconds: u64) -> String {
    match seconds {
        _ if seconds.is_multiple_of(3600) => format!("{}h", seconds / 3600),
        _ if seconds.is_multiple_of(60) => format!("{}m", seconds / 60),
        _ => format!("{seconds}s"),
    }
}

/// Karmada's limit leaves room for the prefix of the execution namespace.
pub fn member_name(text: &str) -> Result<String, String> {
    match text {
        "rbac-generator" => Err("Karmada keeps that name for itself".into()),
        _ if text.len() <= 48 && values::is_label(text) => Ok(text.into()),
        _ => Err("expected at most 48 lower-case letters, digits and dashes, as in site-1".into()),
    }
}

/// The name of a Secret, a claim or a StorageClass.
pub fn object_name(text: &str) -> Result<String, String> {
    let sound = text.len() <= 253 && text.split('.').all(values::is_label);
    sound.then(|| text.into()).ok_or("expected lower-case letters, digits, dashes and dots".into())
}

/// One flag for a daemon, but none of `reserved`, each of which comes with what to do instead.
pub fn extra_flag(text: &str, reserved: &[(&[&str], &str)]) -> Result<String, String> {
    let name = text.strip_prefix("--").and_then(|flag| flag.split('=').next());
    let name = name.map(|name| name.replace('_', "-")).filter(|name| values::is_label(name));
    let name = name.ok_or("expected one flag, as in --v=4")?;
    match reserved.iter().find(|(names, _)| names.contains(&name.as_str())) {
        Some((_, instead)) => Err(format!("--{name} cannot be passed on: {instead}")),
        None => Ok(text.into()),
    }
}

/// `word` as a POSIX shell, or zsh, has to be given it.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_what_was_quoted() {
        for word in ["a:1", "[::1]:6443", "it's $HOME; `x` *", "", "~", "a\nb"] {
            let mut shell = std::process::Command::new("sh");
            let output = shell.args(["-c", &format!("printf %s. {}", quote(word))]).output();
            assert_eq!(output.unwrap().stdout, format!("{word}.").as_bytes());
        }
    }

    #[test]
    fn lifetimes_are_spelt_as_they_are_read() {
        for text in ["10m", "720h", "601s"] {
            assert_eq!(spell(lifetime(text).unwrap().as_secs()), text);
        }
        assert!(["9m", "0", "-1h", "30d", "600000h"].iter().all(|text| lifetime(text).is_err()));
    }
}
