//! Splits a command line into flags and values, by the rules of Go's pflag.

use std::ffi::OsString;

use super::{
    Error,
    flag::{Flag, Kind, Program},
    given::Given,
    values::quoted,
};

pub fn read<P: Program>(arguments: impl IntoIterator<Item = OsString>) -> Result<Given<P>, Error> {
    let mut arguments = arguments.into_iter().map(|argument| {
        argument.into_string().map_err(|argument| {
            Error(format!("the argument {} is not UTF-8", quoted(&argument.to_string_lossy())))
        })
    });
    let (mut given, mut previous, mut ended) = (Given::default(), None, false);
    while let Some(argument) = arguments.next().transpose()? {
        // An unset variable in a script or a unit leaves an empty argument behind.
        if argument.is_empty() {
            continue;
        }
        if ended || argument == "-" || !argument.starts_with('-') {
            return Err(stray(&argument, previous));
        }
        if argument == "--" {
            ended = true;
            continue;
        }
        let (flag, attached) = split::<P>(&argument)?;
        let value = match attached {
            Some(value) => value.into(),
            None if flag.kind == Kind::Bool => "true".into(),
            // pflag would take the next flag for the value, and so drop it without a word.
            None => (arguments.next().transpose()?.filter(|value| !value.starts_with("--")))
                .ok_or_else(|| Error(format!("--{} needs a value", flag.name)))?,
        };
        given.add(flag, value)?;
        previous = Some(flag).filter(|_| attached.is_none());
    }
    Ok(given)
}

/// The flag that an argument names, and the value attached to it.
fn split<P: Program>(argument: &str) -> Result<(Flag<P>, Option<&str>), Error> {
    let (head, value) = argument.split_once('=').map_or((argument, None), |(h, v)| (h, Some(v)));
    let (name, value) = match (head.strip_prefix("--"), head.trim_start_matches('-')) {
        (Some(name), _) => (name, value),
        (None, "h") => ("help", value),
        (None, "v") => ("v", value),
        (None, name) if Flag::<P>::named(name).is_some() => {
            return Err(Error(format!("-{name} needs two dashes: --{name}")));
        }
        (None, name) => match argument.strip_prefix("-v") {
            Some(level) => ("v", Some(level)),
            None => return Err(Flag::<P>::unknown("flag", "-", name)),
        },
    };
    Ok((Flag::named(name).ok_or_else(|| Flag::<P>::unknown("flag", "--", name))?, value))
}

fn stray<P: Program>(argument: &str, previous: Option<Flag<P>>) -> Error {
    let advice = match previous {
        Some(Flag { name, kind: Kind::Bool, .. }) => {
            format!("write --{name}=true or --{name}=false")
        }
        _ => format!("{} takes only flags; see --help", P::NAME),
    };
    Error(format!("unexpected argument {}: {advice}", quoted(argument)))
}
