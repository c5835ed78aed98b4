//! Just enough protobuf to check the hub with something other than its own parser.

const MAGIC: &[u8] = b"k8s\0";

fn varint(bytes: &mut &[u8]) -> usize {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0).expect("a varint is cut short") + 1;
    let digits = bytes.split_off(..length).unwrap();
    digits.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f))
}

/// Its bytes, or its number.
type Value<'a> = Result<&'a [u8], usize>;

fn fields(mut message: &[u8]) -> Vec<(usize, Value<'_>)> {
    let mut values = Vec::new();
    while !message.is_empty() {
        let (tag, value) = (varint(&mut message), varint(&mut message));
        assert!([0, 2].contains(&(tag & 7)), "an unexpected wire type");
        let bytes =
            (tag & 7 == 2).then(|| message.split_off(..value).expect("a field is cut short"));
        values.push((tag >> 3, bytes.ok_or(value)));
    }
    values
}

fn occurrences(message: &[u8], number: usize) -> Vec<Value<'_>> {
    fields(message).into_iter().filter(|field| field.0 == number).map(|field| field.1).collect()
}

pub(crate) fn other_fields(message: &[u8], number: usize) -> Vec<(usize, Value<'_>)> {
    fields(message).into_iter().filter(|field| field.0 != number).collect()
}

/// Every value of a length-delimited field.
pub fn repeated(message: &[u8], number: usize) -> Vec<&[u8]> {
    occurrences(message, number).into_iter().flatten().collect()
}

/// Every text or number at a path, of which only the field numbers count.
pub fn values(message: &[u8], path: &[(&str, usize)]) -> Vec<String> {
    let [(_, number), rest @ ..] = path else { return vec![text(message, &[])] };
    let inside = |value: Result<&[u8], usize>| match value {
        Ok(bytes) => values(bytes, rest),
        Err(number) => vec![number.to_string()],
    };
    occurrences(message, *number).into_iter().flat_map(inside).collect()
}

/// The field at a path of field numbers, or nothing.
pub fn field<'a>(message: &'a [u8], path: &[usize]) -> &'a [u8] {
    path.iter().fold(message, |message, &number| repeated(message, number).pop().unwrap_or(&[]))
}

/// The text at a path of field numbers.
pub fn text(message: &[u8], path: &[usize]) -> String {
    String::from_utf8(field(message, path).into()).unwrap()
}

/// A body's `apiVersion/kind`, and the message inside its envelope.
pub fn open(body: &[u8]) -> (String, &[u8]) {
    let envelope = body.strip_prefix(MAGIC).expect("the body is not Kubernetes' protobuf");
    (format!("{}/{}", text(envelope, &[1, 1]), text(envelope, &[1, 2])), field(envelope, &[2]))
}

/// A message of length-delimited fields.
pub fn message(fields: &[(u8, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, value) in fields {
        bytes.push(number << 3 | 2);
        let mut length = value.len();
        while length >= 0x80 {
            bytes.push(length as u8 | 0x80);
            length >>= 7;
        }
        bytes.push(length as u8);
        bytes.extend(*value);
    }
    bytes
}

/// Puts a message in its envelope.
pub fn seal(api_version: &str, kind: &str, object: &[u8]) -> Vec<u8> {
    let type_meta = message(&[(1, api_version.as_bytes()), (2, kind.as_bytes())]);
    [MAGIC, &message(&[(1, &type_meta), (2, object)])].concat()
}
