//! `--controllers`.

use bothy_flags::values::{items, quoted};

use super::peers;
use crate::controllers::ALL;

pub struct Selection {
    /// In their order, each with whether it is switched on.
    named: Vec<(&'static str, bool)>,
    others: bool,
}

impl Selection {
    /// An empty list, which a chart's template may leave, stands for all.
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut selection = Self { named: Vec::new(), others: items(list).next().is_none() };
        for item in items(list) {
            let (name, on) = item.strip_prefix('-').map_or((item, true), |name| (name, false));
            let entry = ALL.iter().find(|e| e.name == name || e.aliases.contains(&name));
            match entry {
                Some(entry) => selection.named.push((entry.name, on)),
                None if item == "*" => selection.others = true,
                None if !on && peers::controllers().any(|theirs| theirs == name) => {}
                None if peers::OF_AGENTS.contains(&name) => {
                    return Err(format!("leave {name} out: each member's agent does its work"));
                }
                None if peers::OF_KARMADA.contains(&name) => {
                    return Err(format!("this release does not have Karmada's {name}"));
                }
                None if peers::NODE_LIFECYCLE.contains(&name) => {
                    return Err(format!(
                        "leave {name} out, and switch kube-controller-manager's own back on, or no \
                         failed node is noticed; podbinding keeps autonomous nodes' endpoints ready"
                    ));
                }
                None if peers::CONTROLLERS.contains(&name) => {
                    return Err(format!(
                        "this release does not have {name}; leave it to yurt-manager"
                    ));
                }
                None => {
                    let known: Vec<_> = ALL.iter().map(|entry| entry.name).collect();
                    let (item, known) = (quoted(item), known.join(", "));
                    return Err(format!("{item} is not *, NAME or -NAME, of {known}"));
                }
            }
        }
        Ok(selection)
    }

    /// The first mention counts, as in Kubernetes.
    pub fn runs(&self, controller: &str) -> bool {
        self.named.iter().find(|(name, _)| *name == controller).map_or(self.others, |(_, on)| *on)
    }
}
