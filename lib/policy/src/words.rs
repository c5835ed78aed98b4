//! Keeps messages short.

/// The first few of many names: "a, b and 3 more".
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>, shown: usize) -> String {
    let mut names = names.into_iter().fuse();
    let first = Vec::from_iter(names.by_ref().take(shown)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// At most `longest` bytes, with "..." where something is cut.
pub(crate) fn clipped(mut text: String, longest: usize) -> String {
    const MORE: &str = "...";
    if text.len() > longest {
        text.replace_range(text.floor_char_boundary(longest - MORE.len()).., MORE);
    }
    text
}
