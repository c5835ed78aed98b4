//! What a neighbour says of its pods, and what follows for an endpoint on it. No I/O.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::PodStatus;

/// The pods of one node, by `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pods {
    /// Those that upstream may be behind on.
    pub noted: BTreeMap<String, PodStatus>,
    /// The others, as upstream last had them.
    pub known: BTreeMap<String, PodStatus>,
    /// A version at which the node had no further pods.
    pub complete_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Elsewhere {
    /// Upstream is to be believed, but for the pods that are noted.
    Ahead(Arc<Pods>),
    /// This hub is cut off, so the neighbour knows better in everything.
    Reported(Arc<Pods>),
    Dead,
}

/// What an endpoint says of its pod.
pub(crate) struct Claim<'a> {
    /// `namespace/name`, unless it refers to no pod.
    pub pod: Option<String>,
    pub uid: &'a str,
    pub address: &'a str,
    /// That of the object that it is in.
    pub version: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum News<'a> {
    Status(&'a PodStatus),
    Gone,
}

impl Claim<'_> {
    fn among<'a>(&self, pods: &'a BTreeMap<String, PodStatus>) -> Option<&'a PodStatus> {
        let pod = pods.get(self.pod.as_ref()?)?;
        (self.uid.is_empty() || pod.uid.is_empty() || self.uid == pod.uid).then_some(pod)
    }

    /// The pod's status among those that are `noted`, if it is news to this endpoint.
    pub fn news<'a>(&self, noted: &'a BTreeMap<String, PodStatus>) -> Option<News<'a>> {
        self.among(noted).filter(|pod| pod.outdates(self.version, self.address)).map(News::Status)
    }
}

impl Elsewhere {
    pub fn news(&self, claim: &Claim) -> Option<News<'_>> {
        match self {
            Self::Dead => Some(News::Gone),
            Self::Ahead(pods) => claim.news(&pods.noted),
            Self::Reported(pods) => match claim.among(&pods.noted).or(claim.among(&pods.known)) {
                Some(status) => Some(News::Status(status)),
                None => (claim.pod.is_some() && pods.complete_at >= Some(claim.version))
                    .then_some(News::Gone),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbour_outranks_upstream_only_where_upstream_cannot_know() {
        let status = |written| PodStatus { uid: "u".into(), written, ..PodStatus::default() };
        let pods = Arc::new(Pods {
            noted: [("n/unwritten".into(), status(None)), ("n/written".into(), status(Some(50)))]
                .into(),
            known: [("n/quiet".into(), status(None))].into(),
            complete_at: Some(60),
        });
        for (pod, uid, version, online, cut_off) in [
            (Some("n/unwritten"), "u", 99, "status", "status"),
            (Some("n/written"), "u", 49, "status", "status"),
            (Some("n/written"), "u", 51, "", "status"),
            (Some("n/quiet"), "u", 99, "", "status"),
            (Some("n/quiet"), "earlier", 60, "", "gone"),
            (Some("n/deleted"), "u", 60, "", "gone"),
            (Some("n/new"), "u", 61, "", ""),
            (None, "", 1, "", ""),
        ] {
            let claim = Claim { pod: pod.map(String::from), uid, address: "10.0.0.1", version };
            let word = |from: Elsewhere| match from.news(&claim) {
                Some(News::Status(_)) => "status",
                Some(News::Gone) => "gone",
                None => "",
            };
            assert_eq!(word(Elsewhere::Ahead(pods.clone())), online, "{pod:?} {version}");
            assert_eq!(word(Elsewhere::Reported(pods.clone())), cut_off, "{pod:?} {version}");
            assert_eq!(word(Elsewhere::Dead), "gone");
        }
    }
}
