//! Lua 5.1's patterns. Its own matcher can backtrack for years, or overflow the stack, unstoppably.

use std::ops::Range;

use mlua::{Error, Result};

use super::limits::Limits;

const LONGEST: usize = 4096;
const MOST_CAPTURES: usize = 32;
/// Each repetition is a level of recursion.
const MOST_REPETITIONS: usize = 200;
const WORK_PER_CHECK: usize = 4096;

pub struct Pattern<'a> {
    anchored: bool,
    items: Vec<Item<'a>>,
    captures: usize,
}

enum Item<'a> {
    Literal(&'a [u8]),
    One(Class<'a>),
    Repeat {
        class: Class<'a>,
        least: usize,
        most: usize,
        greedy: bool,
    },
    Open(usize),
    Close(usize),
    Position(usize),
    /// `%1`
    Again(usize),
    /// `%b()`
    Balanced(u8, u8),
    /// `%f[set]`
    Frontier(Class<'a>),
    End,
}

#[derive(Clone, Copy)]
enum Class<'a> {
    Any,
    Byte(u8),
    /// What follows a `%`.
    Escaped(u8),
    /// What stands between the brackets.
    Set(&'a [u8]),
}

#[derive(Clone)]
pub enum Capture {
    Text(Range<usize>),
    Position(usize),
}

pub struct Found {
    pub span: Range<usize>,
    pub captures: Vec<Capture>,
}

impl Found {
    pub fn captures_or_whole(self) -> Vec<Capture> {
        if self.captures.is_empty() { vec![Capture::Text(self.span)] } else { self.captures }
    }
}

impl<'a> Pattern<'a> {
    pub fn literal(text: &'a [u8]) -> Self {
        Self { anchored: false, items: vec![Item::Literal(text)], captures: 0 }
    }

    /// Unless `anchorable`, a leading `^` stands for itself.
    pub fn new(source: &'a [u8], anchorable: bool) -> Result<Self> {
        if source.len() > LONGEST {
            return Err(malformed("it is longer than 4096 bytes"));
        }
        let anchored = anchorable && source.starts_with(b"^");
        let mut rest = &source[anchored.into()..];
        let (mut items, mut open, mut captures) = (Vec::new(), Vec::new(), 0);
        while !rest.is_empty() {
            let item;
            (item, rest) = match rest {
                [b'(', b')', rest @ ..] => (Item::Position(captures), rest),
                [b'(', rest @ ..] => {
                    open.push(captures);
                    (Item::Open(captures), rest)
                }
                [b')', rest @ ..] => {
                    (Item::Close(open.pop().ok_or_else(|| malformed("a ) has no ("))?), rest)
                }
                [b'$'] => (Item::End, &[][..]),
                [b'%', b'b', first, last, rest @ ..] => (Item::Balanced(*first, *last), rest),
                [b'%', b'f', b'[', ..] => {
                    class(&rest[2..]).map(|(class, rest)| (Item::Frontier(class), rest))?
                }
                [b'%', b'b' | b'f', ..] => return Err(malformed("%b or %f lacks its operand")),
                [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                    let index = usize::from(digit.wrapping_sub(b'1'));
                    if index >= captures || open.contains(&index) {
                        return Err(malformed("it refers to a capture that is not complete"));
                    }
                    (Item::Again(index), rest)
                }
                _ => class(rest).map(|(class, rest)| repeated(class, rest))?,
            };
            captures += usize::from(matches!(item, Item::Open(_) | Item::Position(_)));
            items.push(item);
        }
        let repetitions = items.iter().filter(|item| matches!(item, Item::Repeat { .. })).count();
        if !open.is_empty() {
            Err(malformed("a ( has no )"))
        } else if captures > MOST_CAPTURES || repetitions > MOST_REPETITIONS {
            Err(malformed("it has more than 32 captures or 200 repetitions"))
        } else {
            Ok(Self { anchored, items, captures })
        }
    }

    /// The first match that starts at `from` or later.
    pub fn find(&self, text: &[u8], from: usize, limits: &Limits) -> Result<Option<Found>> {
        let captures = vec![Capture::Position(0); self.captures];
        let mut matcher = Matcher { text, captures, limits, work: 0 };
        for start in (from..=text.len()).take(if self.anchored { 1 } else { usize::MAX }) {
            if let Some(end) = matcher.run(&self.items, start)? {
                return Ok(Some(Found { span: start..end, captures: matcher.captures }));
            }
        }
        Ok(None)
    }
}

fn malformed(why: &str) -> Error {
    Error::runtime(format!("malformed pattern: {why}"))
}

fn class(source: &[u8]) -> Result<(Class<'_>, &[u8])> {
    match source {
        [] | [b'%'] => Err(malformed("it ends with %")),
        [b'.', rest @ ..] => Ok((Class::Any, rest)),
        [b'%', letter, rest @ ..] => Ok((Class::Escaped(*letter), rest)),
        [b'[', rest @ ..] => {
            // The first member may be a bracket.
            let mut end = usize::from(rest.starts_with(b"^"));
            loop {
                end += if rest.get(end) == Some(&b'%') { 2 } else { 1 };
                match rest.get(end) {
                    Some(b']') => return Ok((Class::Set(&rest[..end]), &rest[end + 1..])),
                    Some(_) => {}
                    None => return Err(malformed("a [ has no ]")),
                }
            }
        }
        [byte, rest @ ..] => Ok((Class::Byte(*byte), rest)),
    }
}

fn repeated<'a>(class: Class<'a>, rest: &'a [u8]) -> (Item<'a>, &'a [u8]) {
    let (least, most, greedy) = match rest.first() {
        Some(b'*') => (0, usize::MAX, true),
        Some(b'+') => (1, usize::MAX, true),
        Some(b'-') => (0, usize::MAX, false),
        Some(b'?') => (0, 1, true),
        _ => return (Item::One(class), rest),
    };
    (Item::Repeat { class, least, most, greedy }, &rest[1..])
}

impl Class<'_> {
    fn has(self, byte: u8) -> bool {
        match self {
            Class::Any => true,
            Class::Byte(own) => own == byte,
            Class::Escaped(letter) => {
                let member = match letter.to_ascii_lowercase() {
                    b'a' => byte.is_ascii_alphabetic(),
                    b'c' => byte.is_ascii_control(),
                    b'd' => byte.is_ascii_digit(),
                    b'l' => byte.is_ascii_lowercase(),
                    b'p' => byte.is_ascii_punctuation(),
                    b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
                    b'u' => byte.is_ascii_uppercase(),
                    b'w' => byte.is_ascii_alphanumeric(),
                    b'x' => byte.is_ascii_hexdigit(),
                    b'z' => byte == 0,
                    _ => return letter == byte,
                };
                member != letter.is_ascii_uppercase()
            }
            Class::Set(set) => {
                let negated = set.starts_with(b"^");
                let (mut rest, mut member) = (&set[negated.into()..], false);
                while !member {
                    (member, rest) = match rest {
                        [] => break,
                        [b'%', letter, rest @ ..] => (Class::Escaped(*letter).has(byte), rest),
                        [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
                        [own, rest @ ..] => (*own == byte, rest),
                    };
                }
                member != negated
            }
        }
    }
}

struct Matcher<'a> {
    text: &'a [u8],
    /// Patterns have no alternatives, so a successful run overwrites all that failed ones left.
    captures: Vec<Capture>,
    limits: &'a Limits,
    work: usize,
}

impl Matcher<'_> {
    /// Where a match of `items` that starts at `at` ends.
    fn run(&mut self, items: &[Item], mut at: usize) -> Result<Option<usize>> {
        for (index, item) in items.iter().enumerate() {
            self.spend(1)?;
            let length = match *item {
                Item::Repeat { class, least, most, greedy } => {
                    return self.repeat(class, least..most, greedy, &items[index + 1..], at);
                }
                Item::Literal(literal) => self.literal(literal, at)?,
                Item::One(class) => self.is(class, at).then_some(1),
                Item::Open(capture) | Item::Position(capture) => {
                    self.captures[capture] = Capture::Position(at);
                    Some(0)
                }
                Item::Close(capture) => {
                    let (Capture::Position(start) | Capture::Text(Range { start, .. })) =
                        self.captures[capture];
                    self.captures[capture] = Capture::Text(start..at);
                    Some(0)
                }
                Item::Again(capture) => match self.captures[capture].clone() {
                    Capture::Text(span) => self.literal(&self.text[span], at)?,
                    Capture::Position(_) => None,
                },
                Item::Balanced(first, last) => self.balanced(first, last, at)?,
                Item::Frontier(class) => {
                    let inside = |at| class.has(self.text.get(at).copied().unwrap_or(0));
                    (!inside(at.wrapping_sub(1)) && inside(at)).then_some(0)
                }
                Item::End => (at == self.text.len()).then_some(0),
            };
            let Some(length) = length else { return Ok(None) };
            at += length;
        }
        Ok(Some(at))
    }

    fn repeat(
        &mut self,
        class: Class,
        Range { start: least, end: most }: Range<usize>,
        greedy: bool,
        rest: &[Item],
        at: usize,
    ) -> Result<Option<usize>> {
        let mut count = 0;
        loop {
            self.spend(1)?;
            if !greedy && let Some(end) = self.run(rest, at + count)? {
                return Ok(Some(end));
            }
            if count == most || !self.is(class, at + count) {
                break;
            }
            count += 1;
        }
        for count in (least..=count).rev().take_while(|_| greedy) {
            if let Some(end) = self.run(rest, at + count)? {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    fn is(&self, class: Class, at: usize) -> bool {
        self.text.get(at).is_some_and(|byte| class.has(*byte))
    }

    fn literal(&mut self, literal: &[u8], at: usize) -> Result<Option<usize>> {
        self.spend(literal.len() / 64)?;
        Ok(self.text[at..].starts_with(literal).then_some(literal.len()))
    }

    fn balanced(&mut self, first: u8, last: u8, at: usize) -> Result<Option<usize>> {
        let [opening, rest @ ..] = &self.text[at..] else { return Ok(None) };
        let mut depth = 1;
        for (index, byte) in rest.iter().enumerate().take_while(|_| *opening == first) {
            self.spend(1)?;
            depth += if *byte == last { -1 } else { i32::from(*byte == first) };
            if depth == 0 {
                return Ok(Some(index + 2));
            }
        }
        Ok(None)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work < WORK_PER_CHECK {
            return Ok(());
        }
        self.work = 0;
        self.limits.check()
    }
}
