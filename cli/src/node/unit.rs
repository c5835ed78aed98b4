//! Works out a service's command line from its unit files, as systemd would.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Service {
    /// `ExecStart=` as it is written.
    pub line: String,
    /// Of `Environment=`.
    pub variables: Environment,
    /// Of the files that `EnvironmentFile=` names, which count for more.
    pub overrides: Environment,
    pub directory: PathBuf,
    pub host: String,
}

impl Service {
    /// `text` is the unit followed by its drop-ins. `read` gives a file's content, if it exists.
    pub fn parse(text: &str, host: &str, read: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut service = Self { host: host.into(), directory: "/".into(), ..Self::default() };
        let (mut commands, mut files, mut section) = (Vec::new(), Vec::new(), String::new());
        for line in logical_lines(text) {
            if line.starts_with('[') {
                section = line;
                continue;
            }
            let Some((key, value)) = line.split_once('=').filter(|_| section == "[Service]") else {
                continue;
            };
            match (key.trim(), value.trim()) {
                ("ExecStart", "") => commands.clear(),
                ("ExecStart", command) => commands.push(command.to_owned()),
                ("EnvironmentFile", "") => files.clear(),
                ("EnvironmentFile", path) => files.push(path.trim_start_matches('-').to_owned()),
                ("Environment", "") => service.variables.clear(),
                ("Environment", pairs) => {
                    let pairs = words(&service.specify(pairs));
                    let pairs = pairs.iter().filter_map(|pair| pair.split_once('='));
                    service
                        .variables
                        .extend(pairs.map(|(name, value)| (name.into(), value.into())));
                }
                ("WorkingDirectory", path) => {
                    service.directory = PathBuf::from("/").join(path.trim_start_matches('-'))
                }
                _ => {}
            }
        }
        ensure!(commands.len() < 2, "it has more than one ExecStart=");
        service.line = commands.pop().context("it has no ExecStart=, or is masked")?;
        service.overrides = files
            .iter()
            .filter_map(|path| read(path))
            .flat_map(|text| assignments(&text))
            .collect();
        Ok(service)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.overrides.get(name).or(self.variables.get(name)).map(String::as_str)
    }

    /// Flags added to the line would not reach `program` through a shell or a wrapper.
    pub fn check_program(&self, program: &str) -> Result<()> {
        let first = words(&self.line).into_iter().next().unwrap_or_default();
        let path = first.trim_start_matches(['-', '+', '!']);
        if path.rsplit('/').next() != Some(program) {
            bail!("it starts {first}, not {program} itself");
        }
        Ok(())
    }

    /// The words of the command, with its variables filled in.
    pub fn arguments(&self) -> Vec<String> {
        let value = |name: &str| self.variable(name).unwrap_or_default();
        let expand = |word: String| {
            if let Some(name) = word.strip_prefix('$').filter(|it| !it.starts_with(['{', '$'])) {
                return words(value(name));
            }
            let mut parts = word.split("${");
            let start = parts.next().unwrap_or_default().to_owned();
            let filled = parts.map(|part| match part.split_once('}') {
                Some((name, rest)) => [value(name), rest].concat(),
                None => ["${", part].concat(),
            });
            vec![start + &filled.collect::<String>()]
        };
        words(&self.specify(&self.line)).into_iter().flat_map(expand).collect()
    }

    /// The value of a flag's last mention. One that has none, such as a switch, gives `true`.
    pub fn flag(&self, name: &str) -> Option<String> {
        let arguments = self.arguments();
        arguments.iter().enumerate().rev().find_map(|(place, word)| {
            let (head, value) = word.split_once('=').map_or((&**word, None), |(h, v)| (h, Some(v)));
            let next = arguments.get(place + 1).filter(|next| !next.starts_with('-'));
            let value = value.or(next.map(String::as_str)).unwrap_or("true");
            (head.strip_prefix("--")?.replace('_', "-") == name).then(|| value.into())
        })
    }

    /// A flag that names a file.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.flag(name).filter(|path| !path.is_empty()).map(|path| self.directory.join(path))
    }

    fn specify(&self, text: &str) -> String {
        let short = self.host.split('.').next().unwrap_or_default();
        let fill = |part: &str| part.replace("%H", &self.host).replace("%l", short);
        text.split("%%").map(fill).collect::<Vec<_>>().join("%")
    }
}

/// Without comments, and with continued lines joined.
fn logical_lines(text: &str) -> Vec<String> {
    let (mut lines, mut open) = (Vec::new(), String::new());
    let trimmed = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
    for line in trimmed.filter(|line| !line.starts_with(['#', ';'])).chain([""]) {
        match line.strip_suffix('\\') {
            Some(start) => open = open + start + " ",
            None => lines.push((std::mem::take(&mut open) + line).trim().to_owned()),
        }
    }
    lines
}

pub fn words(text: &str) -> Vec<String> {
    let (mut all, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(c) = characters.next() {
        match c {
            '\\' if quote != Some('\'') => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ if c.is_whitespace() && quote.is_none() => all.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    all.extend(word);
    all
}

/// The variables of an environment file. A quoted value may take several lines.
fn assignments(text: &str) -> Environment {
    let text = text.replace("\r\n", "\n");
    let (mut all, mut rest) = (Environment::new(), text.trim_start());
    while !rest.is_empty() {
        let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
        let Some((name, _)) = line.split_once('=').filter(|_| !line.starts_with(['#', ';'])) else {
            rest = next.trim_start();
            continue;
        };
        let mut characters = rest[name.len() + 1..].trim_start_matches([' ', '\t']).chars();
        let quote = characters.clone().next().filter(|c| ['"', '\''].contains(c));
        quote.inspect(|_| _ = characters.next());
        let mut value = String::new();
        while let Some(c) = characters.next().filter(|c| *c != quote.unwrap_or('\n')) {
            match c {
                '\\' if quote != Some('\'') => {
                    value.extend(characters.next().filter(|c| *c != '\n'))
                }
                c => value.push(c),
            }
        }
        all.insert(name.trim().into(), value.trim_end().into());
        rest = characters.as_str().trim_start();
    }
    all
}

/// `text` as one word of a setting.
pub fn quoted(text: &str) -> Result<String> {
    ensure!(!text.contains(char::is_control), "{text:?} cannot be written in a unit file");
    Ok(format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%")))
}
