//! Which script or webhook answers for a kind.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bothy_api::interpreter::{
    Operation, ResourceInterpreterCustomization, ResourceInterpreterWebhookConfiguration,
};
use serde_json::Value;

use crate::{
    lua::{Print, Script},
    object::text,
    webhook::Hook,
};

/// What an interpreter is built from, in order of precedence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    /// The control plane's scripts.
    pub customizations: Vec<ResourceInterpreterCustomization>,
    /// The control plane's webhooks.
    pub webhooks: Vec<ResourceInterpreterWebhookConfiguration>,
    /// Scripts from local files.
    pub directory: Vec<ResourceInterpreterCustomization>,
    /// The Services that webhooks name. One that is absent is looked up in DNS.
    pub services: Vec<Value>,
}

impl Sources {
    /// The namespace and name of each Service that a webhook names.
    pub fn service_references(&self) -> BTreeSet<(String, String)> {
        let hooks = self.webhooks.iter().flat_map(|configuration| &configuration.webhooks);
        let services = hooks.filter_map(|hook| hook.client_config.service.clone());
        services.map(|service| (service.namespace, service.name)).collect()
    }
}

/// By apiVersion, kind and operation. Only dependencies have more than one.
type Scripts = BTreeMap<(String, String, Operation), Vec<Script>>;

/// Answers questions about objects. The default knows the built-in rules only.
#[derive(Debug, Default)]
pub struct Interpreter {
    customizations: Scripts,
    hooks: Vec<Hook>,
    directory: Scripts,
    problems: Vec<String>,
    pub(crate) print: Print,
}

pub(crate) enum Answerer<'a> {
    /// The first script, and any others.
    Lua(&'a Script, &'a [Script]),
    Webhook(&'a Hook),
    BuiltIn,
}

impl Interpreter {
    /// Never fails: a script or webhook that cannot work fails the objects that it is asked about.
    pub fn new(sources: &Sources) -> Self {
        let mut problems = Vec::new();
        let customizations = index(&sources.customizations, &mut problems);
        let directory = index(&sources.directory, &mut problems);
        let mut hooks = Vec::new();
        for configuration in &sources.webhooks {
            let name = configuration.metadata.name.as_deref().unwrap_or_default();
            let each = configuration.webhooks.iter();
            hooks.extend(each.map(|hook| Hook::new(name, hook, &sources.services)));
        }
        hooks.sort_by(|a, b| a.name.cmp(&b.name));
        problems.extend(hooks.iter().filter_map(Hook::problem));
        Self { customizations, hooks, directory, problems, print: Print::default() }
    }

    /// Sends the lines that scripts print to `print` instead of the debug log.
    pub fn printing_to(self, print: fn(&str)) -> Self {
        Self { print: Print(print), ..self }
    }

    /// The scripts that are overruled by another, and the webhooks that cannot be called.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// A digest of the scripts and webhooks that interpret a kind: 0 if there are none.
    pub fn revision(&self, api_version: &str, kind: &str) -> u64 {
        let mut parts = Vec::new();
        for operation in Operation::ALL {
            let mut add = |digest: u64| parts.extend([operation as u64, digest]);
            match self.answerer(api_version, kind, operation) {
                Answerer::Lua(first, others) => {
                    [first].into_iter().chain(others).for_each(|script| add(script.digest));
                }
                Answerer::Webhook(hook) => add(hook.digest),
                Answerer::BuiltIn => {}
            }
        }
        if parts.is_empty() { 0 } else { digest(parts.iter().flat_map(|n| n.to_be_bytes())).max(1) }
    }

    /// Whether a script or a webhook takes the place of the built-in rule.
    pub fn customizes(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        !matches!(self.answerer(api_version, kind, operation), Answerer::BuiltIn)
    }

    pub(crate) fn answerer_for(&self, object: &Value, operation: Operation) -> Answerer<'_> {
        self.answerer(text(&object["apiVersion"]), text(&object["kind"]), operation)
    }

    fn answerer<'a>(&'a self, api_version: &str, kind: &str, operation: Operation) -> Answerer<'a> {
        let lua = |scripts: &'a Scripts| {
            let scripts = Some(scripts).filter(|scripts| !scripts.is_empty())?;
            let found = scripts.get(&(api_version.into(), kind.into(), operation))?;
            found.split_first().map(|(first, others)| Answerer::Lua(first, others))
        };
        let hook = || self.hooks.iter().find(|hook| hook.answers(api_version, kind, operation));
        lua(&self.customizations)
            .or_else(|| hook().map(Answerer::Webhook))
            .or_else(|| lua(&self.directory))
            .unwrap_or(Answerer::BuiltIn)
    }
}

fn index(all: &[ResourceInterpreterCustomization], problems: &mut Vec<String>) -> Scripts {
    let mut by_name: Vec<_> = all.iter().collect();
    by_name.sort_by_key(|customization| &customization.metadata.name);
    let mut scripts = Scripts::new();
    for customization in by_name {
        let name = customization.metadata.name.as_deref().unwrap_or_default();
        let (api_version, kind) =
            (&customization.spec.target.api_version, &customization.spec.target.kind);
        let turn = Arc::default();
        for operation in Operation::ALL {
            let Some(source) = customization.spec.customizations.get(operation) else { continue };
            let known = scripts.entry((api_version.clone(), kind.clone(), operation)).or_default();
            match known.first() {
                Some(first) if operation != Operation::InterpretDependency => {
                    problems.push(format!(
                        "customization {name}: its {operation} script for {api_version} {kind} \
                         is not used, since customization {} has one too",
                        first.owner
                    ));
                }
                _ => known.push(Script::new(name, source, Arc::clone(&turn))),
            }
        }
    }
    scripts
}

/// FNV-1a, which stays the same from one release to the next: revisions are stored.
pub(crate) fn digest(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
