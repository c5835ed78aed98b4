//! Files as people save them.

use serde_json::{Value, json};

use super::{run, text};

const CLEAN: &str = include_str!("../../../../docs/examples/kiln.customization.yaml");
const OBJECT: &str = include_str!("../../../../docs/examples/kiln.yaml");

/// The ways to save `yaml`, each with the number of lines that it puts before the first.
fn ways(yaml: &str) -> Vec<(&'static str, Vec<u8>, Option<usize>)> {
    let object: Value = serde_saphyr::from_str(yaml).unwrap();
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", yaml.replace('\n', "\n  "));
    let json_list = json!({"apiVersion": "v1", "kind": "List", "items": [object]});
    vec![
        ("clean", yaml.into(), Some(0)),
        ("UTF-16", windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), Some(0)),
        ("BOM and CRLF", windows.into(), Some(0)),
        ("comments", format!("# Ours.\n\n{yaml}# The end.").into(), Some(2)),
        ("documents", format!("---\n# Source: none\n---\n{yaml}---\n").into(), Some(3)),
        ("a List", list.into(), Some(3)),
        ("JSON", format!("{object:#}").into(), None),
        ("JSON from Windows", format!("\u{feff}{object:#}").replace('\n', "\r\n").into(), None),
        ("a List in JSON, with tabs", format!("{json_list:#}").replace("  ", "\t").into(), None),
    ]
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let dir = tempfile::tempdir().unwrap();
    let [script, object] = ["script.yaml", "object.yaml"].map(|name| dir.path().join(name));
    for ((way, saved, _), (_, observed, _)) in ways(CLEAN).into_iter().zip(ways(OBJECT)) {
        std::fs::write(&script, saved).unwrap();
        std::fs::write(&object, observed).unwrap();
        let (script, object) = (script.display(), object.display());
        let words =
            format!("-f {script} --operation InterpretStatus --observed-file {object} -o json");
        let output = run(&words, "");
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        assert_eq!(answer, json!({"status": {"lit": 2}}), "{way}: {}", text(&output.stderr));
    }
}

#[test]
fn an_unknown_key_is_named_with_its_line() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("script.yaml");
    for (right, wrong, line) in [("retention", "retain", 10), ("spec", "sepc", 5)] {
        for (way, saved, before) in
            ways(&CLEAN.replacen(&format!("{right}:"), &format!("{wrong}:"), 1))
        {
            let find = || {
                text(&saved).lines().position(|it| it.contains(&format!("\"{wrong}\""))).unwrap()
                    + 1
            };
            let line = before.map_or_else(find, |before| before + line);
            std::fs::write(&file, &saved).unwrap();
            for given in [&file, dir.path()] {
                let output = run(&format!("-f {} --check", given.display()), "");
                let said = [text(&output.stdout), text(&output.stderr)].concat();
                let named = said.contains(&format!("{wrong} at line {line}\n"));
                assert!(named && !output.status.success(), "{way}, line {line}: {said}");
            }
        }
    }
}
