//! The drop-in that gives a service other flags, and changes none of its own files.

use std::path::PathBuf;

use super::unit::{Service, words};

pub const SHIPPED: &str = include_str!("../../../systemd/kubelet.service.d/zz-bothy.conf");
/// kubeadm's drop-in has this variable for the two kubeconfigs.
const KUBEADM: &str = "KUBELET_KUBECONFIG_ARGS";

/// A flag's name and value. Neither has a character that needs quoting.
pub type Flag = (&'static str, String);

pub fn path(unit: &str) -> PathBuf {
    format!("/etc/systemd/system/{unit}.d/zz-bothy.conf").into()
}

pub fn is_in_force(service: &Service, flags: &[Flag]) -> bool {
    flags.iter().all(|(name, value)| service.flag(name).as_ref() == Some(value))
}

/// Sets kubeadm's variable if that is enough, so that later changes to the command still count.
/// Otherwise it repeats the command with `flags` at its end, where they win.
pub fn drop_in(service: &Service, flags: &[Flag]) -> String {
    let added: Vec<_> = flags.iter().map(|(name, value)| format!("--{name}={value}")).collect();
    let added = added.join(" ");
    let replaced = words(service.variable(KUBEADM).unwrap_or_default());
    let loses_nothing = replaced.iter().all(|word| {
        word.starts_with("--kubeconfig=") || word.starts_with("--bootstrap-kubeconfig=")
    });
    let mut trial = service.clone();
    trial.variables.insert(KUBEADM.into(), added.clone());

    let (head, _) = SHIPPED.split_once("Environment=").unwrap_or_default();
    if loses_nothing && !replaced.is_empty() && is_in_force(&trial, flags) {
        format!("{head}Environment=\"{KUBEADM}={added}\"\n")
    } else {
        let warning =
            "# A copy of the unit's command, with more flags. Make later changes here too.";
        format!("{head}{warning}\nExecStart=\nExecStart={} {added}\n", service.line)
    }
}
