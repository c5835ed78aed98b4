//! The parts of an image's name, `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]`.

use bothy_api::policy::{ImageComponent, ImageOverrider, Operator};

const MAX_REPOSITORY_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// `None` if `image` is not the name of one.
pub fn overridden(image: &str, overrider: &ImageOverrider) -> Option<String> {
    let [registry, repository, version] = parts(image)?;
    let changed = |old: &str| match overrider.operator {
        Operator::Add => format!("{old}{}", overrider.value),
        Operator::Remove => String::new(),
        Operator::Replace => overrider.value.clone(),
    };
    Some(match overrider.component {
        ImageComponent::Registry => join(&changed(registry), repository, version),
        ImageComponent::Repository => join(registry, &changed(repository), version),
        ImageComponent::Tag => {
            let new = changed(version);
            // Karmada skips a bad tag, and Works that it made must not change.
            let counts = overrider.operator == Operator::Remove || is_tag(&new) || is_digest(&new);
            join(registry, repository, if counts { &new } else { version })
        }
    })
}

/// The registry, the repository, and the tag or else the digest.
fn parts(image: &str) -> Option<[&str; 3]> {
    let (rest, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
    let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
    let hosted = name.split_once('/');
    let path = hosted.filter(|(first, _)| is_host(first)).map_or(name, |(_, path)| path);
    let is_valid = path.len() <= MAX_REPOSITORY_BYTES
        && path.split('/').all(is_segment)
        && tag.is_none_or(is_tag)
        && digest.is_none_or(is_digest);
    let hosted = hosted.filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost");
    let (registry, repository) = hosted.unwrap_or(("", name));
    is_valid.then_some([registry, repository, tag.or(digest).unwrap_or_default()])
}

fn join(registry: &str, repository: &str, version: &str) -> String {
    let slash = if registry.is_empty() { "" } else { "/" };
    let mark = match version {
        "" => "",
        _ if version.contains(':') => "@",
        _ => ":",
    };
    [registry, slash, repository, mark, version].concat()
}

fn is_all(text: &str, allowed: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(allowed)
}

fn is_host(text: &str) -> bool {
    let ported = text.rsplit_once(':').filter(|(_, port)| is_all(port, |c| c.is_ascii_digit()));
    let host = ported.map_or(text, |(host, _)| host);
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => is_all(address, |c| c.is_ascii_hexdigit() || c == ':'),
        None => host.split('.').all(|label| {
            is_all(label, |c| c.is_ascii_alphanumeric() || c == '-')
                && label.trim_matches('-') == label
        }),
    }
}

fn is_segment(text: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |run: &str| matches!(run, "." | "_" | "__") || run.chars().all(|c| c == '-');
    text.starts_with(is_letter) && text.ends_with(is_letter) && text.split(is_letter).all(is_joint)
}

fn is_tag(text: &str) -> bool {
    text.len() <= MAX_TAG_BYTES
        && !text.starts_with(['.', '-'])
        && is_all(text, |c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

fn is_digest(text: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && is_all(word, |c| c.is_ascii_alphanumeric())
    };
    text.split_once(':').is_some_and(|(algorithm, sum)| {
        algorithm.split(['-', '_', '+', '.']).all(is_word)
            && sum.len() >= 32
            && is_all(sum, |c| c.is_ascii_hexdigit())
    })
}
