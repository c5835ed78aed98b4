//! What a node says of its ability to run without the control plane.

use bothy_flags::values::{nanoseconds, quoted};

/// On a Node: `true` keeps its pods bound to it for ever.
pub const AUTONOMY: &str = "node.beta.openyurt.io/autonomy";
/// On a Node: the same.
pub const BINDING: &str = "apps.openyurt.io/binding";
/// On a Node: for how long its pods stay bound, as a Go duration. Zero or less is for ever.
pub const DURATION: &str = "node.openyurt.io/autonomy-duration";
/// On a Node: `true` if it is at the edge.
pub const EDGE_WORKER: &str = "openyurt.io/is-edge-worker";

/// The type of the Node condition that says whether the hub's cache could carry a reboot.
pub const CONDITION: &str = "Autonomy";
/// How that condition's message begins when it is ours, which tells our hub from YurtHub.
pub const SIGNATURE: &str = "bothy-agent: ";

/// For how long a node's pods stay bound to it once it is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autonomy {
    /// Without end.
    Forever,
    /// For this many seconds, and at least one.
    Seconds(i64),
}

impl Autonomy {
    /// Reads a Node's annotations, which `annotation` looks up by name. A value that cannot be read
    /// gives no autonomy, and is an error unless another annotation gives some.
    pub fn of<T: AsRef<str>>(
        annotation: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<Self>, String> {
        let complaint =
            |name, value: &str, why: &str| format!("{name} is {}: {why}", quoted(value));
        let mut otherwise = Ok(None);
        for name in [AUTONOMY, BINDING] {
            match annotation(name).as_ref().map(T::as_ref) {
                Some("true") => return Ok(Some(Self::Forever)),
                None | Some("false" | "") => {}
                Some(value) => otherwise = Err(complaint(name, value, "expected true or false")),
            }
        }
        let Some(value) = annotation(DURATION) else { return otherwise };
        match nanoseconds(value.as_ref()) {
            Ok(..=0) => Ok(Some(Self::Forever)),
            Ok(length) => Ok(Some(Self::Seconds((length / 1_000_000_000).max(1)))),
            Err(why) => Err(complaint(DURATION, value.as_ref(), &why)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Autonomy::*, *};

    #[test]
    fn a_switch_wins_over_a_duration_and_what_cannot_be_read_is_named() {
        for (annotations, expected) in [
            (&[][..], Ok(None)),
            (&[(AUTONOMY, "false"), (BINDING, "")], Ok(None)),
            (&[(AUTONOMY, "true")], Ok(Some(Forever))),
            (&[(AUTONOMY, "yes"), (BINDING, "true"), (DURATION, "1h")], Ok(Some(Forever))),
            (&[(AUTONOMY, "true"), (DURATION, "1d")], Ok(Some(Forever))),
            (&[(AUTONOMY, "false"), (DURATION, "1h30m")], Ok(Some(Seconds(5400)))),
            (&[(DURATION, "0")], Ok(Some(Forever))),
            (&[(DURATION, "-1s")], Ok(Some(Forever))),
            (&[(DURATION, "2.9s")], Ok(Some(Seconds(2)))),
            (&[(DURATION, "1ms")], Ok(Some(Seconds(1)))),
            (&[(DURATION, "600")], Err("autonomy-duration is \"600\": expected a duration")),
            (&[(DURATION, "")], Err("autonomy-duration is \"\"")),
            (&[(BINDING, "True")], Err("binding is \"True\": expected true or false")),
        ] {
            let find = |name: &str| annotations.iter().find(|one| one.0 == name).map(|one| one.1);
            match (Autonomy::of(find), expected) {
                (Err(error), Err(part)) => assert!(error.contains(part), "{error}"),
                (read, _) => assert_eq!(read, expected.map_err(String::from), "{annotations:?}"),
            }
        }
    }
}
