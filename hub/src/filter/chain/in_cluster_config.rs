//! Takes the kubeconfig out of kube-proxy's settings, so that it dials the address in its environment.

use bothy_wire::Message;

use super::{Filter, Kind, Verdict};
use crate::filter::{
    Input, Inputs,
    fields::{CONFIG_MAP_DATA, key},
};

const FILE: &str = "config.conf";

pub(super) const FILTER: Filter = Filter {
    name: "inclusterconfig",
    components: &["kubelet"],
    edge_only: false,
    // With no hub there, that address is a ClusterIP, which only a running kube-proxy makes work.
    reads: &[Input::Hub],
    rules: &[(Kind::ConfigMap, comment_out)],
};

fn comment_out(map: &mut Message, _: &Inputs) -> Verdict {
    if key(map) == "kube-system/kube-proxy"
        && let Some(file) = map.entry(CONFIG_MAP_DATA, FILE)
    {
        let comment = |line: &str| match line.split_once(':') {
            Some((name, path)) if name.trim() == "kubeconfig" && !path.contains(':') => {
                line.replacen("kubeconfig", "#kubeconfig", 1)
            }
            _ => line.to_owned(),
        };
        let edited: String = file.split_inclusive('\n').map(comment).collect();
        map.replace_entry(CONFIG_MAP_DATA, FILE, &edited);
    }
    Verdict::Show
}
