//! The hub's clients in a lane. They outlive the agent, and note all that they are sent.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bothy_tests::decode::{List, Object, with};
use bothy_tests::{Api, JSON, PROTOBUF, Reflector, Sent, Style};
use fastrand::Rng;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::history::History;
use super::objects::{Kind, PERMANENT, SELECTED, slot_name};
use super::oracle::{Item, Scope, Sighting, Witness};
use super::record::Record;

const STYLES: [Style; 3] = [Style::Plain, Style::Paged, Style::Streaming];

fn number(version: &str) -> u64 {
    version.parse().unwrap_or_else(|_| panic!("{version:?} is no resourceVersion"))
}

fn item(object: &Object) -> Item {
    Item { name: object.name.clone(), version: number(&object.version), digest: object.digest() }
}

fn sighting(sent: Sent) -> Sighting {
    match sent {
        Sent::List(version, items) => {
            Sighting::List(number(version), items.iter().map(item).collect())
        }
        Sent::Event(event) => match event.change.as_str() {
            "BOOKMARK" => Sighting::Bookmark(number(&event.object.version)),
            "DELETED" => Sighting::Deleted(event.object.name.clone()),
            _ => Sighting::Put(item(&event.object)),
        },
    }
}

/// What one program asks for, in the encoding in which etcd holds it.
#[derive(Clone)]
pub struct Query {
    api: Api,
    pub path: String,
    accept: &'static str,
    pub scope: Scope,
}

impl Query {
    pub fn all(hub: &Api, lane: &str) -> Vec<Self> {
        let own = |kind: Kind| kind.path(lane);
        let selected = |kind| with(&own(kind), &format!("labelSelector=group%3D{SELECTED}"));
        let queries = [
            ("kubelet", Kind::Pod, format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{lane}")),
            ("kube-proxy", Kind::EndpointSlice, selected(Kind::EndpointSlice)),
            ("operator", Kind::ConfigMap, own(Kind::ConfigMap)),
            ("operator", Kind::ConfigMap, selected(Kind::ConfigMap)),
            ("operator", Kind::Widget, own(Kind::Widget)),
        ];
        let query = |(program, kind, path): (&str, Kind, String)| Self {
            api: hub.with_header("user-agent", &format!("{program}/v1.34.3")),
            // With a choice, a hub that has lost one form gives the other, which etcd has no record of.
            accept: if kind == Kind::Widget { JSON } else { PROTOBUF },
            scope: Scope {
                prefix: kind.prefix(lane),
                has_selector: path.contains("labelSelector"),
                filtered: program != "operator",
            },
            path,
        };
        queries.map(query).into()
    }

    /// The list that the hub's own view gives, or why there is none.
    pub async fn view(&self) -> Result<Sighting> {
        let request = self.api.request("GET", &with(&self.path, "resourceVersion=0"));
        let reply = request.header("accept", self.accept).try_send().await?.success()?;
        ensure!(reply.header("audit-id").is_empty(), "the list was relayed");
        let list = List::of(&reply);
        Ok(sighting(Sent::List(&list.version, &list.items)))
    }

    /// Judges a list by itself, and returns its version.
    pub async fn judge(&self, record: &Record, list: &Sighting) -> Result<u64> {
        record.catch_up().await;
        let verdict = Witness::new(self.scope.clone()).judge(&record.history(), list);
        verdict.with_context(|| format!("the view of {}", self.path))?;
        let Sighting::List(version, _) = list else { panic!("{list:?} is no list") };
        Ok(*version)
    }
}

pub struct Informer {
    path: String,
    reflector: Reflector,
    sightings: Arc<Mutex<Vec<Sighting>>>,
    witness: Witness,
}

impl Informer {
    pub fn start(query: &Query, random: &mut Rng) -> Self {
        let (sightings, style) = (Arc::<Mutex<Vec<_>>>::default(), random.choice(STYLES).unwrap());
        let noted = sightings.clone();
        let note = move |sent: Sent| {
            let sighting = sighting(sent);
            noted.lock().unwrap().push(sighting);
        };
        let reflector = Reflector::witnessed(&query.api, &query.path, query.accept, style, note);
        let witness = Witness::new(query.scope.clone());
        Self { path: query.path.clone(), reflector, sightings, witness }
    }

    /// Judges what it has been sent since the last call, and returns how many lists and events that was.
    pub async fn judge(&mut self, record: &Record) -> Result<usize> {
        ensure!(self.reflector.is_running(), "the client of {} was sent nonsense", self.path);
        let sightings = std::mem::take(&mut *self.sightings.lock().unwrap());
        if !sightings.is_empty() {
            record.catch_up().await;
        }
        for (index, sighting) in sightings.iter().enumerate() {
            self.witness.judge(&record.history(), sighting).with_context(|| {
                let last = &sightings[index.saturating_sub(8)..=index];
                format!("the client of {}, which was last sent {last:?}", self.path)
            })?;
        }
        Ok(sightings.len())
    }

    pub fn is_current(&self, history: &History) -> Result<()> {
        self.witness.is_current(history).with_context(|| format!("the client of {}", self.path))
    }
}

/// Gets single ConfigMaps, of those that are never deleted.
pub struct Getter {
    scope: Scope,
    /// An object, or the name of one that got 404.
    answers: Arc<Mutex<Vec<Result<Item, String>>>>,
    task: JoinHandle<()>,
}

impl Getter {
    pub fn start(hub: &Api, lane: &str) -> Self {
        let (hub, path) = (hub.clone(), Kind::ConfigMap.path(lane));
        let answers = Arc::<Mutex<Vec<_>>>::default();
        let noted = answers.clone();
        let task = tokio::spawn(async move {
            for name in (0..PERMANENT).cycle().map(slot_name) {
                let request = hub.request("GET", &format!("{path}/{name}"));
                let answer = match request.header("accept", PROTOBUF).try_send().await {
                    Ok(reply) if reply.status == 200 => {
                        Some(Ok(item(&Object::decode(&reply.body))))
                    }
                    Ok(reply) if reply.status == 404 => Some(Err(name)),
                    _ => None,
                };
                noted.lock().unwrap().extend(answer);
                sleep(Duration::from_millis(700)).await;
            }
        });
        let scope =
            Scope { prefix: Kind::ConfigMap.prefix(lane), has_selector: false, filtered: false };
        Self { scope, answers, task }
    }

    /// Judges its answers since the last call, and returns their number.
    pub async fn judge(&self, record: &Record) -> Result<usize> {
        ensure!(!self.task.is_finished(), "a get was answered with nonsense");
        let answers = std::mem::take(&mut *self.answers.lock().unwrap());
        record.catch_up().await;
        for answer in &answers {
            match answer {
                Ok(item) => self.scope.identify(&record.history(), item).context("a get")?,
                Err(name) => anyhow::bail!("wrongly deleted: a get of {name} was answered 404"),
            };
        }
        Ok(answers.len())
    }
}

impl Drop for Getter {
    fn drop(&mut self) {
        self.task.abort();
    }
}
