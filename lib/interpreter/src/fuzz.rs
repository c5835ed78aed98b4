//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../../tests/fuzz/check.rs"]
mod check;

use base64::{Engine, prelude::BASE64_STANDARD};
use mlua::{Function, Lua, chunk::ChunkMode};
use serde_json::{Value, json};

use self::check::{Check, assert_one_line, halves, text};
use crate::{
    Retention, builtin, files,
    lua::{
        limits::Limits,
        order,
        pattern::{Capture, Pattern},
    },
    webhook::patch,
};

pub const DOCUMENTS: &[Check] = &[
    (file, &[
        b"apiVersion: config.karmada.io/v1alpha1\nkind: ResourceInterpreterCustomization\nspec:\n  target: &t {apiVersion: v1, kind: Pod}\n  customizations:\n    retention:\n      luaScript: |\n        return 1\n---\nkind: List\nitems: [{mode: 0644}]\n",
    ]),
    (object, &[
        br#"{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"generation":1},"spec":{"replicas":2,"template":{"spec":{"volumes":[{"secret":{"secretName":"a"}}],"containers":[{"resources":{"requests":{"cpu":"1m"}}}]}}},"status":{"replicas":2}}"#,
        br#"{"apiVersion":"v1","kind":"Pod","spec":{"nodeName":"a","volumes":[{"name":"kube-api-access-a"}],"containers":[{"name":"a","volumeMounts":[{"name":"kube-api-access-a"}]}]}}"#,
    ]),
    (webhook_patch, &[br#"[{"op":"copy","from":"/a","path":"/a/b/0"},{"op":"add","path":"/c~1","value":{}},{"op":"remove","path":"/a/b/1"}]"#]),
    (pattern, &[b"^(%a+)[^%d-f]-()%1$\0ab-ab", b"%f[%w].?%b()[]a]*\0 a(b(c))]a"]),
    (script, &[b"local t = {a = 1; ['b'] = {}, f{--[=[ } ]=]\n2}, \"\\\"{\"} -- {\nreturn #{t == [[{]]}, t\n{}"]),
];

thread_local! {
    static LUA: Lua = Lua::new();
}

/// What a file holds reads the same as JSON, and what is wrong with it fits in a line.
fn file(input: &[u8]) {
    let documents = match files::documents(input) {
        Ok(documents) => documents,
        Err(error) => return assert_one_line(&error.0),
    };
    for document in documents {
        if let Ok(found) = files::customization(&document, "file".as_ref()) {
            assert_eq!(files::customization(&json!(found), "other".as_ref()).unwrap(), found);
        }
    }
}

/// The built-in rules take an object of any shape, and retaining twice is retaining once.
fn object(input: &[u8]) {
    let Ok(live) = serde_json::from_slice::<Value>(input) else { return };
    let _ = (builtin::health::of(&live), builtin::status::reflect(&live));
    let _ = (builtin::dependencies::of(&live), builtin::aggregate::onto(&live, None));
    let _ = (builtin::replicas::of(&live), builtin::replicas::revise(&live, 1));
    for mut desired in
        [json!({"apiVersion": live["apiVersion"], "kind": live["kind"]}), live.clone()]
    {
        let retention = Retention::of(&desired);
        retention.carry_over(&live, &mut desired);
        let once = desired.clone();
        retention.carry_over(&live, &mut desired);
        assert_eq!(desired, once);
    }
}

/// Applied in steps and under limits, a patch gives what the library makes of it whole.
fn webhook_patch(input: &[u8]) {
    let mut object = json!({"a": {"b": [1, {}]}});
    let response = json!({"patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(input)});
    let Ok(patched) = patch::apply(&object, &response) else { return };
    let steps: Option<json_patch::Patch> = serde_json::from_slice(input).unwrap();
    json_patch::patch(&mut object, &steps.unwrap_or_default()).unwrap();
    assert_eq!(patched, object);
}

/// The input is a pattern and a text. Lua's own matcher is the judge of ours.
fn pattern(input: &[u8]) {
    let (source, subject) = halves(input);
    let Ok(pattern) = Pattern::new(source, true) else { return };
    // Nothing can stop Lua's, so its backtracking is kept small.
    if source.iter().filter(|byte| b"*+-?".contains(byte)).count() > 4 || subject.len() > 24 {
        return;
    }
    let Ok(found) = pattern.find(subject, 0, &Limits::start()) else { return };
    let number = |number: usize| number.to_string().into_bytes();
    let ours = found.map_or(Vec::new(), |found| {
        let captures = found.captures.into_iter().map(|capture| match capture {
            Capture::Text(span) => subject[span].into(),
            Capture::Position(at) => number(at + 1),
        });
        [number(found.span.start + 1), number(found.span.end)].into_iter().chain(captures).collect()
    });
    LUA.with(|lua| {
        let find: Function =
            lua.globals().get::<mlua::Table>("string").unwrap().get("find").unwrap();
        let [subject, source] = [subject, source].map(|bytes| lua.create_string(bytes).unwrap());
        let theirs: mlua::Variadic<Option<mlua::LuaString>> = find.call((subject, source)).unwrap();
        assert_eq!(ours, Vec::from_iter(theirs.iter().flatten().map(|it| it.as_bytes().to_vec())));
    });
}

/// A script that compiles still does once its tables keep their order, and has as many lines.
fn script(input: &[u8]) {
    let source = text(input);
    let edited = order::instrument(&source);
    assert_eq!(edited.matches(['\n', '\r']).count(), source.matches(['\n', '\r']).count());
    let compile = |source: &str| {
        LUA.with(|lua| lua.load(source).set_mode(ChunkMode::Text).into_function().map(drop))
    };
    // The edit adds to the nesting, which Lua limits.
    if source.matches('{').count() < 30 && compile(&source).is_ok() {
        compile(&edited).unwrap();
    }
}

#[test]
fn the_seeds_pass() {
    check::replay(&[DOCUMENTS]);
}
