//! The list and frame splitters, against what a real API server sends.

use bothy_tests::{Api, Cluster, JSON, Reply};
use bothy_wire::{Encoding, Error, Event, FrameSplitter, ListMeta, ListSplitter, Meta, Shape};
use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use super::support::{Collection, FORMS, Form, List, noise, pod, with};

/// A body, and each of its objects as a get returns it.
struct Sample {
    what: String,
    encoding: Encoding,
    body: Bytes,
    objects: Vec<Bytes>,
}

async fn fetch(api: &Api, path: &str, accept: &str) -> Reply {
    api.request("GET", path).header("accept", accept).send().await.success().unwrap()
}

/// A watch, as far as its first `count` events. A timeout could come before a busy server has sent them.
async fn first_events(api: &Api, path: &str, accept: &str, count: usize) -> Reply {
    let mut stream = api.request("GET", path).header("accept", accept).stream().await;
    assert_eq!(stream.status, 200, "{path}");
    let json = stream.headers["content-type"] == JSON;
    let frame = |rest: &[u8]| match json {
        true => rest.iter().position(|byte| *byte == b'\n').map(|end| end + 1),
        false => Some(4 + u32::from_be_bytes(*rest.first_chunk()?) as usize),
    };
    let (mut body, mut whole) = (Vec::new(), 0);
    for _ in 0..count {
        whole += loop {
            match frame(&body[whole..]).filter(|size| whole + size <= body.len()) {
                Some(size) => break size,
                None => body.extend(stream.chunk().await.unwrap().expect("the watch ended")),
            }
        };
    }
    Reply { status: stream.status, headers: stream.headers, body: body.into() }
}

/// Built-in and custom collections, with text that looks like structure and lengths of 1 to 3 bytes.
async fn collections() -> (Api, Vec<String>) {
    let cluster = Cluster::shared().await;
    let (api, namespace) = (cluster.admin().keep_alive(), cluster.namespace().await);
    let maps = Collection::config_maps(cluster, &namespace);
    let widgets = Collection::widgets(cluster, &namespace).await;
    for collection in [&maps, &widgets] {
        collection.put("escapes", "\\\"\\\\\" \t\n\u{0}<é🙂>\\").await;
        collection.put("lookalike", "]},\"items\":[{\"metadata\":{}}]}\nk8s\0\x12\x01").await;
        collection.put("long", &noise(0, 17_000)).await;
    }
    let nested = json!({
        "apiVersion": "hub.example/v1",
        "kind": "Widget",
        "data": {"items": [{"metadata": {"name": "inner"}}, [], 1.5e30, null]},
        "metadata": {"name": "nested"},
    });
    api.create(&widgets.path, nested).await;
    let core = |resource| format!("/api/v1/namespaces/{namespace}/{resource}");
    let slices = format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices");
    for name in ["a", "b"] {
        api.create(&core("pods"), pod(name, "nowhere")).await;
        let slice = json!({
            "metadata": {"name": name},
            "addressType": "IPv4",
            "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": true}}],
            "ports": [{"port": 80}],
        });
        api.create(&slices, slice).await;
    }
    (api, vec![maps.path, widgets.path, core("pods"), slices, core("secrets")])
}

async fn samples(queries: &[&str]) -> Vec<Sample> {
    let (api, paths) = collections().await;
    let mut requests = Vec::new();
    for path in &paths {
        for form in &FORMS {
            requests.extend(queries.iter().map(|query| (path, form, query)));
        }
    }
    let sample = async |(path, form, query): (&String, &Form, &&str)| {
        let watch = query.contains("watch");
        let listed = fetch(&api, &with(path, if watch { "" } else { query }), form.list).await;
        let mut objects = Vec::new();
        for name in List::of(&listed).names() {
            let object = fetch(&api, &format!("{path}/{name}"), form.object).await.body;
            let json = object.starts_with(b"{");
            objects.push(if json { object.slice(..object.trim_ascii_end().len()) } else { object });
        }
        let reply = match watch {
            true => first_events(&api, &with(path, query), form.object, objects.len()).await,
            false => listed,
        };
        let encoding = Encoding::of(reply.header("content-type")).unwrap();
        Sample {
            what: format!("{path}?{query} as {}", form.list),
            encoding,
            body: reply.body,
            objects,
        }
    };
    futures::future::join_all(requests.into_iter().map(sample)).await
}

fn chunks<'a>(body: &'a [u8], sizes: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = body;
    sizes.iter().cycle().map_while(move |&size| {
        (!rest.is_empty()).then(|| rest.split_off(..size.min(rest.len())).unwrap())
    })
}

type Split = (Shape, ListMeta, Vec<Bytes>);

fn split_list(encoding: Encoding, body: &[u8], sizes: &[usize]) -> Result<Split, Error> {
    let (mut splitter, mut items) = (ListSplitter::new(encoding), Vec::new());
    for chunk in chunks(body, sizes) {
        items.extend(splitter.push(chunk)?);
    }
    splitter.finish().map(|(shape, meta)| (shape, meta, items))
}

fn split_frames(encoding: Encoding, body: &[u8], sizes: &[usize]) -> Result<Vec<Event>, Error> {
    let (mut splitter, mut events) = (FrameSplitter::new(encoding), Vec::new());
    for chunk in chunks(body, sizes) {
        events.extend(splitter.push(chunk)?);
    }
    splitter.finish().map(|()| events)
}

const WHOLE: &[usize] = &[usize::MAX];

/// Chunk sizes, where to cut the body short, and bytes to overwrite.
type Case = (Vec<usize>, Index, Vec<(Index, u8)>);

fn check(sample: &Sample, property: impl Fn(&[usize], &[u8], &[u8]) -> Result<(), TestCaseError>) {
    let sizes = vec(prop_oneof![1..4_usize, 1..200_usize, 1..20_000_usize], 1..6);
    let byte = prop_oneof![any::<u8>(), proptest::sample::select(&b"{}[]\",\\\n\x00\x12\xff"[..])];
    let cases = (sizes, any::<Index>(), vec((any::<Index>(), byte), 1..4));
    let config = Config {
        cases: if bothy_tests::long() { 2_000 } else { 40 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |(sizes, cut, edits): Case| {
        let mut mutant = sample.body.to_vec();
        for (n, (at, byte)) in edits.into_iter().enumerate() {
            // Most of the structure is near the start.
            let span = if n == 1 { mutant.len().min(150) } else { mutant.len() };
            mutant[at.index(span)] = byte;
        }
        property(&sizes, &sample.body[..cut.index(sample.body.len())], &mutant)
    });
    outcome.unwrap_or_else(|error| panic!("{}: {error}", sample.what));
}

#[tokio::test]
async fn lists_split_into_the_objects_of_single_gets_and_join_into_the_same_bytes() {
    for sample in samples(&["", "limit=1"]).await {
        let Sample { what, encoding, body, objects } = &sample;
        let split = split_list(*encoding, body, WHOLE).unwrap();
        let (shape, meta, items) = &split;
        let joined: Vec<u8> = shape.list(meta, items.clone()).flatten().collect();
        assert_eq!(Bytes::from(joined), body, "{what}");
        assert_eq!(shape.list(meta, items.clone()).remaining(), body.len(), "{what}");
        assert_eq!(
            &items.iter().map(|item| shape.object(item)).collect::<Vec<_>>(),
            objects,
            "{what}"
        );
        for (item, object) in items.iter().zip(objects) {
            assert_eq!(shape.item(object).unwrap(), item, "{what}");
            let meta = Meta::of_item(*encoding, item).unwrap();
            assert!(
                meta.uid.len() == 36 && meta.resource_version.parse::<u64>().is_ok(),
                "{meta:?}"
            );
            assert_eq!(Meta::of_object(*encoding, object).unwrap(), meta, "{what}");
        }

        check(&sample, |sizes, short, mutant| {
            prop_assert_eq!(&split_list(*encoding, body, sizes)?, &split);
            // Only a closing newline, or the envelope's two empty fields, can go unmissed.
            if let Ok(unmissed) = split_list(*encoding, short, sizes) {
                prop_assert!(unmissed == split && body.len() - short.len() <= 4);
            }
            // A changed letter is still a list. Whatever it is, it is the same in any chunks.
            let mutated = split_list(*encoding, mutant, sizes).ok();
            prop_assert_eq!(&mutated, &split_list(*encoding, mutant, WHOLE).ok());
            for item in mutated.iter().flat_map(|(_, _, items)| items) {
                read_whatever_it_is(*encoding, item)?;
            }
            Ok(())
        });
    }
}

/// An item that was damaged never causes a panic, and if it still has a version can be given another.
fn read_whatever_it_is(encoding: Encoding, item: &[u8]) -> Result<(), TestCaseError> {
    let edited = Meta::with_version(encoding, item, "7");
    if let (Ok(meta), Ok(edited)) = (Meta::of_item(encoding, item), edited)
        && !meta.resource_version.is_empty()
    {
        let wanted = Meta { resource_version: "7".into(), ..meta };
        prop_assert_eq!(Meta::of_item(encoding, &edited)?, wanted);
    }
    Ok(())
}

#[tokio::test]
async fn watches_split_into_the_objects_of_single_gets_and_join_into_the_same_bytes() {
    let mut samples = samples(&["watch=true&resourceVersion=0"]).await;
    samples.retain(|sample| !sample.objects.is_empty());
    for sample in samples {
        let Sample { what, encoding, body, objects } = &sample;
        let events = split_frames(*encoding, body, WHOLE).unwrap();
        let join = |events: &[Event]| -> Bytes {
            events.iter().flat_map(|event| event.frame(*encoding)).collect()
        };
        assert_eq!(join(&events), body, "{what}");
        assert_eq!(events.len(), objects.len(), "{what}");
        assert!(events.iter().all(|event| objects.contains(&event.object)), "{what}");

        check(&sample, |sizes, short, mutant| {
            prop_assert_eq!(&split_frames(*encoding, body, sizes)?, &events);
            match split_frames(*encoding, short, sizes) {
                // It was cut between frames, or before a frame's newline.
                Ok(first) => {
                    prop_assert!(events.starts_with(&first));
                    prop_assert!(
                        join(&first).len().checked_sub(short.len()).is_some_and(|lack| lack <= 1)
                    );
                }
                Err(error) => prop_assert_eq!(error, Error::Truncated),
            }
            let mutated = split_frames(*encoding, mutant, sizes).ok();
            prop_assert_eq!(&mutated, &split_frames(*encoding, mutant, WHOLE).ok());
            for event in mutated.iter().flatten() {
                Meta::of_object(*encoding, &event.object).ok();
            }
            Ok(())
        });
    }
}

#[tokio::test]
async fn an_answer_that_is_not_a_list_is_not_taken_for_an_empty_one() {
    let api = Cluster::shared().await.admin();
    for path in ["/api/v1/namespaces/default", "/api/v1/namespaces/absent"] {
        for form in &FORMS[..2] {
            let reply = api.request("GET", path).header("accept", form.list).send().await;
            let encoding = Encoding::of(reply.header("content-type")).unwrap();
            assert!(split_list(encoding, &reply.body, WHOLE).is_err(), "{path} as {}", form.list);
        }
    }
}
