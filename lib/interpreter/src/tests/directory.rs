use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use crate::files::{documents, read_directory};

fn yaml(name: &str) -> String {
    format!(
        "apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {{name: {name}}}
spec:
  target: {{apiVersion: example.com/v1, kind: Kiln}}
  customizations:
    retention: {{luaScript: x}}
"
    )
}

#[test]
fn a_tree_gives_its_customizations_and_names_its_faults() {
    let root = tempfile::tempdir().unwrap();
    let wide = format!("\u{feff}{}", yaml("wide").replace('\n', "\r\n"));
    for (path, content) in [
        ("a/b/two.yml", format!("{}---\nkind: Other\n---\n---\n{}", yaml("a"), yaml("b")).into()),
        ("a/cases.yaml", b"name: a case".to_vec()),
        ("a/template.yaml", b"{{ if }}: [".to_vec()),
        ("a/notes.txt", yaml("text").into()),
        ("..data/mounted.yaml", yaml("mounted").into()),
        ("wide.YAML", wide.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("x-kind.yaml", yaml("x").replace("Customization", "Customisation").into()),
        ("x-syntax.yaml", format!("{}  [", yaml("x")).into()),
        ("x-typo.yaml", yaml("x").replace("retention", "retain").into()),
    ] {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    symlink("..data/mounted.yaml", root.path().join("mounted.yaml")).unwrap();
    symlink("..", root.path().join("a/loop")).unwrap();
    symlink("gone", root.path().join("dangling.yaml")).unwrap();

    let directory = read_directory(root.path()).unwrap();
    let names = directory.customizations.iter().map(|c| c.metadata.name.as_deref().unwrap());
    assert_eq!(Vec::from_iter(names), ["a", "b", "mounted", "wide"]);
    let causes = [
        "dangling.yaml: not a regular file",
        "x-kind.yaml: expected apiVersion",
        "x-syntax.yaml: ",
        "x-typo.yaml: spec of x: unknown field customizations.retain",
    ];
    assert_eq!(directory.problems.len(), causes.len(), "{:?}", directory.problems);
    for (problem, cause) in directory.problems.iter().zip(causes) {
        assert!(problem.contains(cause), "{problem}");
    }
    let error = read_directory(&root.path().join("absent")).unwrap_err().to_string();
    assert!(error.contains("absent: No such file"), "{error}");
}

#[test]
fn yaml_is_read_as_kubernetes_reads_it() {
    let text = "kind: List\nitems:\n- {mode: 0644, paused: yes, at: 2020-01-02T03:04:05Z, 80: '1'}";
    let wanted = json!({"mode": 420, "paused": true, "at": "2020-01-02T03:04:05Z", "80": "1"});
    assert_eq!(documents(text.as_bytes()).unwrap(), [wanted]);
    assert_eq!(documents(&br#"["\ud83d\udd25"]"#[..]).unwrap(), ["\u{1f525}"]);
    assert!(documents(std::io::repeat(b' ')).unwrap_err().to_string().contains("8 MiB"));
}
