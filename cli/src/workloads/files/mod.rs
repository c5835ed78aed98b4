//! The objects that `-f` names, read and checked as far as can be without a server.

mod strict;

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_interpreter::{files, set_field};
use bothy_policy::{matching, prune::remove};
use clap::Args;
use serde_json::Value;

pub use strict::{Own, without_nulls};

use super::{
    flags::{self, is_name},
    kinds::{Discovery, Kind, group, is_definition},
};
use crate::{
    connect::Api,
    objects::{Id, RBAC, name, text},
};

/// What `kubectl apply` last applied, as JSON.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// What a file has if it was saved from a server.
#[rustfmt::skip]
pub const SERVERS_OWN: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

#[derive(Args)]
pub struct Files {
    /// A YAML or JSON file, a directory of them, or - for standard input. Repeatable
    #[arg(short, long, value_name = "FILE", value_delimiter = ',')]
    pub filename: Vec<PathBuf>,
    /// Read the directories below a directory too
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
}

/// An object as a file has it.
pub struct Document {
    pub object: Value,
    /// The file, and which of its objects.
    pub place: String,
}

/// An object as it is to be applied.
pub struct Manifest {
    pub object: Value,
    pub kind: Kind,
    pub place: String,
    /// Whether its kind is that of a CustomResourceDefinition in the files.
    pub is_defined_here: bool,
}

impl Files {
    pub fn read(&self) -> Result<Vec<Document>> {
        let piped = self.filename.iter().filter(|path| path.as_os_str() == "-").count();
        ensure!(piped <= 1, "only one file can be read from standard input");
        let mut all = Vec::new();
        for path in &self.filename {
            let before = all.len();
            for file in self.below(path)? {
                all.extend(read(&file)?);
            }
            let hint =
                if path.is_dir() && !self.recursive { ". -R looks further down" } else { "" };
            ensure!(all.len() > before, "{}: it holds no object{hint}", shown(path));
        }
        Ok(all)
    }

    fn below(&self, path: &Path) -> Result<Vec<PathBuf>> {
        ensure!(!path.to_string_lossy().contains("://"), "-f takes no URL: pipe it into -f -");
        if !path.is_dir() {
            return Ok(vec![path.into()]);
        }
        let mut problems = Vec::new();
        let found = files::manifests(path, self.recursive, &mut problems)?;
        ensure!(problems.is_empty(), "{}", problems.join("\n"));
        Ok(found.into_iter().collect())
    }
}

fn shown(path: &Path) -> String {
    if path.as_os_str() == "-" { "standard input".into() } else { path.display().to_string() }
}

fn read(path: &Path) -> Result<Vec<Document>> {
    let parse = || match path.as_os_str() == "-" {
        true => anyhow::Ok(files::Parsed::read(io::stdin())?),
        false => Ok(files::Parsed::read(File::open(path)?)?),
    };
    let file = parse().with_context(|| shown(path))?;
    let document = |(index, object): (usize, &Value)| {
        let place = format!("{}: object {}", shown(path), index + 1);
        check_identity(object).with_context(|| place.clone())?;
        let place = format!("{place} ({} {})", text(&object["kind"]), name(object));
        let mut object = object.clone();
        let checked = tidy(&mut object).and_then(|()| strict::check(&object, &file, index));
        checked.with_context(|| place.clone())?;
        Ok(Document { object, place })
    };
    file.documents.iter().enumerate().map(document).collect()
}

fn check_identity(object: &Value) -> Result<()> {
    ensure!(object.is_object(), "expected a mapping with apiVersion, kind and metadata");
    let metadata = &object["metadata"];
    for (field, value) in [
        ("apiVersion", &object["apiVersion"]),
        ("kind", &object["kind"]),
        ("metadata.name", &metadata["name"]),
    ] {
        ensure!(value.is_string() || value.is_null(), "{field} must be text: put it in quotes");
        ensure!(!text(value).is_empty(), "it has no {field}");
    }
    let (kind, name) = (text(&object["kind"]), name(object));
    ensure!(kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'), "{kind:?} is no kind");
    let is_free = object["apiVersion"] == RBAC || name.chars().all(|c| c.is_ascii_graphic());
    ensure!(is_name(name) && is_free, "{name:?} is no name of an object");
    match &metadata["namespace"] {
        Value::Null => {}
        Value::String(given) if given.is_empty() || flags::namespace(given).is_ok() => {}
        Value::String(given) => bail!("{given:?} is no name of a namespace"),
        _ => bail!("metadata.namespace must be text: put it in quotes"),
    }
    for map in ["labels", "annotations"] {
        check_strings(&metadata[map], &format!("metadata.{map}"))?;
    }
    Ok(())
}

fn check_strings(map: &Value, field: &str) -> Result<()> {
    ensure!(map.is_object() || map.is_null(), "{field} must be a mapping");
    let mut pairs = map.as_object().into_iter().flatten();
    match pairs.find(|(_, value)| !value.is_string() && !value.is_null()) {
        Some((key, _)) => bail!("{field}.{key} must be text: put it in quotes"),
        None => Ok(()),
    }
}

/// Takes out what is not the file's to say, the manager's claim among it.
fn tidy(object: &mut Value) -> Result<()> {
    remove(object, "/metadata", &SERVERS_OWN);
    remove(object, "/metadata/annotations", &[LAST_APPLIED]);
    matching::claim(object, None);
    if object["kind"] == "Secret" && object["apiVersion"] == "v1" {
        check_strings(&object["data"], "data")?;
        check_strings(&object["stringData"], "stringData")?;
        // A server does not remove a key that was dropped from stringData.
        for (key, value) in bothy_policy::select::strings(&object["stringData"]) {
            set_field(object, &["data", &key], BASE64_STANDARD.encode(value).into());
        }
        remove(object, "", &["stringData"]);
    }
    Ok(())
}

/// Finds the kind and the namespace of each. With no `api`, kinds are guessed.
pub async fn resolve(
    documents: Vec<Document>,
    api: Option<&Api>,
    namespace: Option<&str>,
) -> Result<Vec<Manifest>> {
    let definitions = documents.iter().map(|it| &it.object).filter(|it| is_definition(it));
    let defined = Vec::from_iter(definitions.flat_map(Kind::defined_by));
    let mut discovery = api.map(Discovery::new);
    let (mut all, mut places) = (Vec::new(), BTreeMap::new());
    for Document { mut object, place } in documents {
        let id = Id::of(&object);
        let own = defined.iter().find(|it| it.api_version == id.api_version && it.kind == id.kind);
        let kind = match (own, &mut discovery) {
            (Some(kind), _) => kind.clone(),
            (None, None) => Kind::guess(&id.api_version, &id.kind),
            (None, Some(server)) => {
                server.exactly(&id.api_version, &id.kind).await?.with_context(|| {
                    format!(
                        "{place}: the control plane has no kind {} in {}. Check the spelling, or \
                         add its CustomResourceDefinition",
                        id.kind, id.api_version
                    )
                })?
            }
        };
        if !kind.is_namespaced {
            remove(&mut object, "/metadata", &["namespace"]);
        } else if id.namespace.is_empty() {
            object["metadata"]["namespace"] = flags::home(namespace, api).into();
        } else if let Some(flag) = namespace.filter(|flag| *flag != id.namespace) {
            bail!("{place}: its namespace is {}, but -n says {flag}", id.namespace);
        }
        let key = format!("{} {}", group(&id.api_version), Id::of(&object));
        if let Some(first) = places.insert(key, place.clone()) {
            bail!("{place}: it is given twice, first in {first}");
        }
        all.push(Manifest { object, kind, place, is_defined_here: own.is_some() });
    }
    Ok(all)
}
