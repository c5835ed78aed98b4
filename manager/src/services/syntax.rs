//! What Kubernetes accepts as a name or a label.

use bothy_flags::values::is_label as is_dns_label;

pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

pub fn is_label_value(text: &str) -> bool {
    let inner = ['-', '_', '.'];
    text.len() <= 63
        && text.trim_matches(inner) == text
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || inner.contains(&letter))
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_label_value(name)
}
