//! Makes tables remember the order of their keys, as those of Karmada's Lua do. Scripts rely on it.
//!
//! Lua cannot be told of new tables, so the source is edited: `{b = 1, a = 2}` becomes
//! `__ordered{"b","a",}^{b = 1, a = 2}`, which order.lua defines. No operator binds tighter than
//! `^`, so the meaning stays, and so do line numbers.

/// The keywords that an expression can follow. After any other word, a table is a call's argument.
const BEFORE_EXPRESSION: [&str; 9] =
    ["and", "elseif", "if", "in", "not", "or", "return", "until", "while"];

struct Constructor {
    /// Which piece of the output stands before its brace.
    prefix: usize,
    keys: String,
    is_argument: bool,
}

pub fn instrument(source: &str) -> String {
    let (mut pieces, mut open) = (Vec::<String>::new(), Vec::<Constructor>::new());
    let (mut rest, mut recent, mut new_line) = (source, [""; 4], false);
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(rest.ceil_char_boundary(token_length(rest)));
        pieces.push(token.into());
        if token.starts_with("--") || token.trim().is_empty() {
            new_line |= token.contains(['\n', '\r']);
            continue;
        }
        match (recent, token, open.last_mut()) {
            ([.., last], "{", _) => {
                let is_argument = ends_value(last);
                // Lua refuses a parenthesis that opens a call on a new line.
                let prefix = if is_argument && new_line { usize::MAX } else { pieces.len() - 1 };
                open.push(Constructor { prefix, keys: String::new(), is_argument });
            }
            (_, "}", _) => {
                if let Some(Constructor { prefix, keys, is_argument }) = open.pop()
                    && let Some(brace) = pieces.get_mut(prefix)
                {
                    let before = if is_argument { "(" } else { " " };
                    *brace = format!("{before}__ordered{{{keys}}}^{{");
                    pieces.extend(is_argument.then(|| ")".into()));
                }
            }
            ([_, _, "{" | "," | ";", name], "=", Some(table)) if name.starts_with(is_word) => {
                table.keys += &format!("\"{name}\",");
            }
            (["{" | "," | ";", "[", key, "]"], "=", Some(table))
                if key.starts_with(['"', '\'']) && !key.contains(['\n', '\r']) =>
            {
                table.keys += &format!("{key},");
            }
            _ => {}
        }
        (recent, new_line) = ([recent[1], recent[2], recent[3], token], false);
    }
    pieces.concat()
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn ends_value(token: &str) -> bool {
    token.ends_with([')', ']', '}', '"', '\''])
        || token.starts_with(is_word) && !BEFORE_EXPRESSION.contains(&token)
}

/// Tells apart only what matters here. A string or comment that never ends takes all the rest.
fn token_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'-', b'-', ..] => {
            let line = || text.find(['\n', '\r']).unwrap_or(text.len());
            long_bracket(&text[2..]).map_or_else(line, |length| length + 2)
        }
        [b'[', ..] => long_bracket(text).unwrap_or(1),
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut escaped = false;
            let end = rest.iter().position(|byte| {
                let closes = byte == quote && !escaped;
                escaped = *byte == b'\\' && !escaped;
                closes
            });
            end.map_or(text.len(), |end| end + 2)
        }
        [b'=', b'=', ..] => 2,
        [first, ..] if first.is_ascii_whitespace() => text.len() - text.trim_ascii_start().len(),
        _ => text.find(|c| !is_word(c)).unwrap_or(text.len()).max(1),
    }
}

/// The length of a leading `[[...]]` or `[==[...]==]`.
fn long_bracket(text: &str) -> Option<usize> {
    let inner = text.strip_prefix('[')?;
    let body = inner.trim_start_matches('=').strip_prefix('[')?;
    let close = format!("]{}]", &inner[..inner.len() - body.len() - 1]);
    Some(body.find(&close).map_or(text.len(), |at| at + 2 * close.len()))
}
