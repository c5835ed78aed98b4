//! Reads customizations and objects from YAML and JSON files.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use bothy_api::interpreter::{API_VERSION, ResourceInterpreterCustomization};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Result, lines, object::text};

/// The kind of a customization.
pub const CUSTOMIZATION: &str = "ResourceInterpreterCustomization";

const UNKNOWN: &str = "unknown field ";
const LARGEST_FILE: u64 = 8 << 20;
const MOST_ENTRIES: usize = 10_000;

/// What a directory holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directory {
    /// The customizations, in the order of their paths.
    pub customizations: Vec<ResourceInterpreterCustomization>,
    /// What could not be read, each with its path.
    pub problems: Vec<String>,
}

/// Reads the customizations in a directory and below it, and passes over other files. Blocks.
pub fn read_directory(root: &Path) -> Result<Directory> {
    let mut directory = Directory::default();
    for path in manifests(root, true, &mut directory.problems)? {
        let mut report = |error| directory.problems.push(format!("{}: {error}", path.display()));
        let content = File::open(&path).map_err(Error::new).and_then(read);
        let found =
            content.and_then(|content| concerns_us(&content).then(|| parse(content)).transpose());
        let Ok(Some(file)) = found.map_err(&mut report) else { continue };
        for (index, document) in file.documents.iter().enumerate() {
            if document["kind"] == CUSTOMIZATION || document["apiVersion"] == API_VERSION {
                let read =
                    customization(document, &path).map_err(|error| file.locate(index, error));
                directory.customizations.extend(read.map_err(&mut report));
            }
        }
    }
    Ok(directory)
}

/// The paths of the YAML and JSON files. Hidden names are left out: a mounted ConfigMap has a
/// second copy of each file under `..data`.
pub fn manifests(
    root: &Path,
    recursive: bool,
    problems: &mut Vec<String>,
) -> Result<BTreeSet<PathBuf>> {
    let (mut files, mut visited, mut entries) = (BTreeSet::new(), BTreeSet::new(), 0);
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        let listing = fs::canonicalize(&directory).and_then(|real| match visited.insert(real) {
            true => fs::read_dir(&directory)?.take(MOST_ENTRIES + 1).collect(),
            false => io::Result::Ok(Vec::new()),
        });
        let listing = match listing.map_err(|error| Error::new(error).within(directory.display())) {
            Ok(listing) => listing,
            Err(error) if directory == root => return Err(error),
            Err(error) => {
                problems.push(error.to_string());
                continue;
            }
        };
        entries += listing.len();
        if entries > MOST_ENTRIES {
            return Err(Error::new("it holds more than 10000 files").within(root.display()));
        }
        let visible =
            listing.iter().filter(|e| !e.file_name().as_encoded_bytes().starts_with(b"."));
        for path in visible.map(fs::DirEntry::path) {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            if path.is_dir() {
                pending.extend(recursive.then_some(path));
            } else if ["yaml", "yml", "json"].iter().any(|known| extension == *known) {
                // Opening a named pipe would block.
                match path.is_file() {
                    true => drop(files.insert(path)),
                    false => problems.push(format!("{}: not a regular file", path.display())),
                }
            }
        }
    }
    Ok(files)
}

/// Spares parsing unrelated files, and complaints about those that are not YAML, such as templates.
fn concerns_us(content: &[u8]) -> bool {
    // Without its zero bytes, ASCII in UTF-16 is ASCII.
    let text = String::from_utf8_lossy(content).replace('\0', "");
    text.contains(CUSTOMIZATION) || text.contains(API_VERSION)
}

/// The documents of a YAML or JSON file. A list, or a `kind: List`, counts as its items.
pub fn documents(file: impl Read) -> Result<Vec<Value>> {
    Parsed::read(file).map(|file| file.documents)
}

/// A file's documents, and where each stands in it.
pub struct Parsed {
    /// As [`documents`] gives them.
    pub documents: Vec<Value>,
    /// For each, its place among the file's own documents, and among the items of a list.
    places: Vec<(usize, Option<usize>)>,
    content: Vec<u8>,
}

impl Parsed {
    /// Reads a YAML or JSON file.
    pub fn read(file: impl Read) -> Result<Self> {
        parse(read(file)?)
    }

    /// Adds the line to an error of [`strictly`] about the document at `index`.
    pub fn locate(&self, index: usize, error: Error) -> Error {
        let place = error.0.rsplit_once(UNKNOWN).zip(self.places.get(index));
        let line = place.and_then(|((_, path), &(document, item))| {
            lines::of_key(&self.content, document, item, path)
        });
        line.map_or(error.clone(), |line| Error(format!("{error} at line {line}")))
    }
}

fn read(file: impl Read) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    match file.take(LARGEST_FILE + 1).read_to_end(&mut content).map_err(Error::new)? as u64 {
        ..=LARGEST_FILE => Ok(content),
        _ => Err(Error::new("it is larger than 8 MiB")),
    }
}

fn parse(content: Vec<u8>) -> Result<Parsed> {
    // Not all JSON is YAML: it may spell a character as a pair of surrogates.
    let parsed =
        serde_json::from_slice(&content).map(|json| vec![json]).or_else(|_| yaml(&content))?;
    let mut documents = Vec::new();
    for (place, mut document) in
        parsed.into_iter().filter(|document| !document.is_null()).enumerate()
    {
        let named = document["metadata"]["name"].is_string();
        if text(&document["kind"]).ends_with("List") && document["items"].is_array() && !named {
            document = document["items"].take();
        }
        match document {
            Value::Array(items) => {
                documents.extend((0..).zip(items).map(|(i, it)| ((place, Some(i)), it)))
            }
            other => documents.push(((place, None), other)),
        }
    }
    let (places, documents) = documents.into_iter().unzip();
    Ok(Parsed { documents, places, content })
}

fn yaml(mut content: &[u8]) -> Result<Vec<Value>> {
    // Kubernetes reads YAML 1.1, where 0644 is octal. A snippet might show a secret.
    let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
    let explain = |error| match error {
        serde_saphyr::Error::IOError { .. } => Error::new("expected UTF-8 or UTF-16 text"),
        error => Error::new(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)),
    };
    serde_saphyr::read_with_options(&mut content, options)
        .map(|read| read.map_err(explain))
        .collect()
}

/// Reads one customization. If it has no name, it takes that of its file.
pub fn customization(document: &Value, file: &Path) -> Result<ResourceInterpreterCustomization> {
    if document["kind"] != CUSTOMIZATION || document["apiVersion"] != API_VERSION {
        return Err(Error::new(format_args!(
            "expected apiVersion {API_VERSION} and kind {CUSTOMIZATION}, found {} and {}",
            document["apiVersion"], document["kind"]
        )));
    }
    let name = document["metadata"]["name"].as_str();
    let name = name.map_or_else(|| file.display().to_string(), String::from);
    let mut keys = document.as_object().into_iter().flat_map(|fields| fields.keys());
    let typo = keys.find(|key| !["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    if let Some(typo) = typo.filter(|_| document.get("spec").is_none()) {
        return Err(Error::new(format_args!("{name} has no spec, but the {UNKNOWN}{typo}")));
    }
    let spec = strictly(&document["spec"]).map_err(|e| e.within(format_args!("spec of {name}")))?;
    let customization = ResourceInterpreterCustomization::new(&name, spec);
    let target = &customization.spec.target;
    if target.api_version.is_empty() || target.kind.is_empty() {
        return Err(Error::new(format_args!(
            "the target of {name} needs an apiVersion and a kind"
        )));
    }
    Ok(customization)
}

/// Reads a value, and refuses a field that the type does not have: no API server has checked it.
pub fn strictly<T: DeserializeOwned + Serialize>(value: &Value) -> Result<T> {
    if !value.is_object() {
        return Err(Error::new("expected a mapping of fields"));
    }
    let typed = T::deserialize(value).map_err(Error::new)?;
    match dropped(value, &serde_json::to_value(&typed).map_err(Error::new)?) {
        Some(path) => Err(Error::new(format_args!("{UNKNOWN}{}", &path[1..]))),
        None => Ok(typed),
    }
}

/// The path of a value that `given` has and `kept` lacks. Types may leave out what is blank.
fn dropped(given: &Value, kept: &Value) -> Option<String> {
    let below = |key: &dyn std::fmt::Display, given, kept: &Value| {
        let rest = dropped(given, kept)?;
        Some(if kept.is_null() { format!(".{key}") } else { format!(".{key}{rest}") })
    };
    match given {
        Value::Object(fields) => fields.iter().find_map(|(key, v)| below(key, v, &kept[key])),
        Value::Array(items) => items.iter().enumerate().find_map(|(i, v)| below(&i, v, &kept[i])),
        blank if blank.is_null() || blank == false || blank == "" || blank == 0 => None,
        _ => kept.is_null().then(String::new),
    }
}
