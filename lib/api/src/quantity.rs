//! Kubernetes quantities, such as `250m` and `4Gi`, with exact arithmetic.

use std::{
    borrow::Cow,
    cmp::Ordering,
    error::Error,
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Sub, SubAssign},
    str::FromStr,
};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

const UNIT: i128 = 1_000_000_000;
/// From 10^-9, in steps of 1000.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// From 1, in steps of 1024.
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount, exact to 10^-9. Quantities compare by value, and arithmetic saturates near 10^29.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    format: Format,
}

/// The family of suffixes in which a quantity is shown.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Format {
    /// `12M`
    #[default]
    Decimal,
    /// `12Mi`
    Binary,
    /// `12e6`
    Exponent,
}

/// Text that is not a quantity.
#[derive(Debug)]
pub struct InvalidQuantity(String);

impl Quantity {
    /// A number of whole units.
    pub fn from_units(units: i64) -> Self {
        Self { nanos: i128::from(units) * UNIT, format: Format::Decimal }
    }

    /// A number of thousandths.
    pub fn from_millis(millis: i64) -> Self {
        Self { nanos: i128::from(millis) * 1_000_000, format: Format::Decimal }
    }

    /// The same amount, shown in `format`.
    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// The amount in whole units, rounded away from zero.
    pub fn units(self) -> i64 {
        self.counted_in(UNIT)
    }

    /// The amount in thousandths, rounded away from zero.
    pub fn millis(self) -> i64 {
        self.counted_in(1_000_000)
    }

    /// The nearest floating-point number.
    pub fn to_f64(self) -> f64 {
        (self.nanos / UNIT) as f64 + (self.nanos % UNIT) as f64 / UNIT as f64
    }

    /// Whether the amount is zero.
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    fn counted_in(self, step: i128) -> i64 {
        let count = self.nanos / step + (self.nanos % step).signum();
        count.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// A result keeps the format of its first operand that is not zero.
    fn combined(self, other: Self, nanos: i128) -> Self {
        Self { nanos, format: if self.is_zero() { other.format } else { self.format } }
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        parse(text).ok_or_else(|| InvalidQuantity(text.chars().take(64).collect()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    // The amount in nanos is the number, times 10^tens, times 1024^kibis.
    let (format, tens, kibis) = match (position(&DECIMAL), position(&BINARY)) {
        (Some(step), _) => (Format::Decimal, 3 * step as i64, 0),
        (_, Some(step)) => (Format::Binary, 9, step),
        _ => {
            let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
            (Format::Exponent, 9 + i64::from(exponent), 0)
        }
    };
    // Long multiplication, since a fraction may have more digits than any integer holds.
    let mut digits: Vec<u32> =
        whole.bytes().chain(fraction.bytes()).rev().map(|digit| u32::from(digit - b'0')).collect();
    for _ in 0..kibis {
        let mut carry = 0;
        digits.extend([0; 4]);
        for digit in &mut digits {
            carry += *digit * 1024;
            (*digit, carry) = (carry % 10, carry / 10);
        }
    }
    let (mut nanos, mut inexact) = (0_i128, false);
    for (power, digit) in (tens - fraction.len() as i64..).zip(digits).filter(|(_, d)| *d != 0) {
        match u32::try_from(power) {
            Ok(power) => {
                nanos =
                    nanos.checked_add(10_i128.checked_pow(power)?.checked_mul(digit.into())?)?;
            }
            Err(_) => inexact = true,
        }
    }
    nanos = nanos.checked_add(inexact.into())?;
    Some(Quantity { nanos: if text.starts_with('-') { -nanos } else { nanos }, format })
}

/// The canonical form: a whole number with the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduced = |mut number: i128, base: i128, most: usize| {
            let mut steps = 0;
            while steps < most && number % base == 0 {
                (number, steps) = (number / base, steps + 1);
            }
            (number, steps)
        };
        let whole = self.nanos % UNIT == 0;
        match self.format {
            _ if self.is_zero() => f.write_str("0"),
            Format::Binary if whole && (self.nanos / UNIT).abs() >= 1024 => {
                let (number, steps) = reduced(self.nanos / UNIT, 1024, BINARY.len() - 1);
                write!(f, "{number}{}", BINARY[steps])
            }
            Format::Exponent => match reduced(self.nanos, 1000, usize::MAX) {
                (number, 3) => write!(f, "{number}"),
                (number, steps) => write!(f, "{number}e{}", 3 * steps as i64 - 9),
            },
            _ => {
                let (number, steps) = reduced(self.nanos, 1000, DECIMAL.len() - 1);
                write!(f, "{number}{}", DECIMAL[steps])
            }
        }
    }
}

impl fmt::Display for InvalidQuantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a quantity such as 250m, 2 or 4Gi, below 1e29", self.0)
    }
}

impl Error for InvalidQuantity {}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combined(other, self.nanos.saturating_add(other.nanos))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combined(other, self.nanos.saturating_sub(other.nanos))
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Quantity {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::default(), Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.trim().parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

impl JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    fn q(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn quantities_are_shown_in_canonical_form() {
        let pairs = "0Gi=0 -0=0 1.5=1500m 1000m=1 +2000=2k .5Gi=512Mi 1.5Gi=1536Mi 1024Mi=1Gi \
            0.5Ki=512 1.1Ki=1126400m 1000Ki=1000Ki 12e6=12e6 1E4=10e3 1e0=1 5e-1=500e-3 1E=1E \
            1000E=1000E 0.1n=1n -0.1n=-1n 1e-999999=1e-9 0e999999=0 3.=3 -1.5Mi=-1536Ki \
            0.99999999999999999999999999999999999999999999Ei=1Ei";
        for (text, canonical) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
            assert_eq!(q(text).to_string(), canonical, "{text}");
            assert_eq!(q(canonical), q(text), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ".", "Mi", "1K", "1 Gi", "1GB", "1.2.3", "--1", "1e", "1e1.5", "1e30", "é"]
        {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn arithmetic_is_exact() {
        assert_eq!([q("0.1"), q("200m")].into_iter().sum::<Quantity>().to_string(), "300m");
        assert_eq!((q("0") + q("1Gi") - q("512Mi")).to_string(), "512Mi");
        assert_eq!((q("8Ei") + q("1n") - q("8Ei")).to_string(), "1n");
        assert!(q("1G") < q("1Gi") && q("1e29") + q("1e29") > q("1e29"));
        assert_eq!((q("1001u").millis(), q("1.2").units(), q("1e28").units()), (2, 2, i64::MAX));
        let read: Vec<Quantity> = serde_json::from_str(r#"[2, 0.5, "1Ki"]"#).unwrap();
        assert_eq!(read.iter().map(|q| q.to_f64()).collect::<Vec<_>>(), [2.0, 0.5, 1024.0]);
    }
}
