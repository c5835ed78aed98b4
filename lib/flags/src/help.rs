//! The text of `--help`.

use super::{Own, Program};

/// Describes the flags that the program acts on.
pub fn help<P: Program>() -> String {
    let mut text = String::from(P::INTRODUCTION);
    for (part, flags) in P::OWN {
        text += &format!("\n{}:\n", part.heading());
        text.extend(flags.iter().map(describe));
    }
    text + P::CLOSING
}

fn describe(&Own { name, placeholder, default, help, .. }: &Own) -> String {
    let short = match name {
        "v" => "-v, ",
        "help" => "-h, ",
        _ => "",
    };
    let equals = if placeholder.is_empty() { "" } else { "=" };
    let default = if default.is_empty() { String::new() } else { format!("  (default {default})") };
    format!("  {short}--{name}{equals}{placeholder}{default}\n      {help}\n")
}
