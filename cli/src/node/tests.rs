use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use super::{
    change::{self, Change},
    config::{self, Config},
    flags, redirect,
    unit::{self, Service},
};

const KUBEADM: &str = r#"
[Service]
ExecStart=/usr/bin/kubelet
# /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/b.conf --kubeconfig=/k.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/config.yaml"
EnvironmentFile=-/flags.env
EnvironmentFile=-/missing
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS
"#;

fn service(text: &str, flags_env: &str) -> Service {
    let read = |path: &str| (path == "/flags.env").then(|| flags_env.into());
    Service::parse(text, "box.example", read).unwrap()
}

fn through_the_hub() -> Vec<redirect::Flag> {
    vec![("bootstrap-kubeconfig", String::new()), ("kubeconfig", "/etc/bothy/kubelet.conf".into())]
}

#[test]
fn a_flag_is_found_however_the_unit_passes_it() {
    let plain = |lines: &str| format!("[Service]\nEnvironmentFile=/flags.env\n{lines}");
    for (text, file, wanted) in [
        (KUBEADM.into(), "", Some("/k.conf")),
        (KUBEADM.into(), "KUBELET_KUBEADM_ARGS=\"--v=2 --kubeconfig=/last\"", Some("/last")),
        (KUBEADM.into(), "# x=\"\r\nKUBELET_KUBECONFIG_ARGS=--v=2\r\n", None),
        (plain("ExecStart=/k \\\r\n# no\r\n  --kubeconfig /a \\\r\n  --v=2\r\n"), "", Some("/a")),
        (plain("ExecStart=/k '--kubeconfig=/a b'"), "", Some("/a b")),
        (plain("ExecStart=/k --kubeconfig=${DIR}/%l.%%H"), "DIR = '/a b'", Some("/a b/box.%H")),
        (plain("ExecStart=/k $A"), "A=\"--v=2 \\\n--x\n--kubeconfig=/a\"\nB=1", Some("/a")),
        (plain("WorkingDirectory=/w\nExecStart=/k --kubeconfig=a"), "", Some("/w/a")),
        (plain("Environment=A=--kubeconfig=/a\nEnvironment=\nExecStart=/k $A"), "", None),
        (plain("ExecStart=/k --kubeconfig=/a --kubeconfig=\n[X]\nExecStart=/x"), "", None),
    ] {
        let found = service(&text, file).path("kubeconfig");
        assert_eq!(found.as_deref(), wanted.map(Path::new), "{text}\n{file}");
    }
}

#[test]
fn a_unit_that_cannot_take_more_flags_is_refused() {
    for text in ["# Unit kubelet.service is masked.", "[Service]\nExecStart=/a\nExecStart=/b"] {
        assert!(Service::parse(text, "", |_| None).is_err(), "{text}");
    }
    for (line, direct) in [("-/opt/kubelet --v=2", true), ("/bin/sh -c 'kubelet'", false)] {
        let service = service(&format!("[Service]\nExecStart={line}"), "");
        assert_eq!(service.check_program("kubelet").is_ok(), direct, "{line}");
    }
}

#[test]
fn the_drop_in_redirects_kubelet_and_keeps_its_other_flags() {
    let with_more = KUBEADM.replace("/k.conf", "/k.conf --v=4");
    for (text, file, repeats_the_command) in [
        (KUBEADM, "KUBELET_KUBEADM_ARGS=--v=2", false),
        (KUBEADM, "KUBELET_KUBEADM_ARGS=\"--kubeconfig=/var/lib/openyurt/kubelet.conf\"", true),
        (KUBEADM, "KUBELET_KUBECONFIG_ARGS=--kubeconfig=/a", true),
        (&with_more, "", true),
        ("[Service]\nExecStart=/kubelet \\\n --kubeconfig /a --root-dir='/a %%b'", "", true),
    ] {
        let before = service(text, file);
        let drop_in = redirect::drop_in(&before, &through_the_hub());
        let after = service(&format!("{text}\n{drop_in}"), file);
        assert!(redirect::is_in_force(&after, &through_the_hub()), "{drop_in}");
        assert_eq!(drop_in.contains("ExecStart="), repeats_the_command, "{drop_in}");
        assert_eq!(drop_in == redirect::SHIPPED, !repeats_the_command);
        let others = |service: &Service| {
            Vec::from_iter(service.arguments().into_iter().filter(|it| !it.contains("kubeconfig=")))
        };
        assert_eq!(others(&after), others(&before));
    }
}

#[test]
fn a_path_stays_one_word_in_a_unit() {
    assert_eq!(unit::quoted(r#"/a "b\%H"#).unwrap(), r#""/a \"b\\%%H""#);
    assert!(unit::quoted("/a\nExecStart=/b").is_err());
}

#[test]
fn settings_are_added_to_a_file_however_it_was_saved() {
    let wanted = vec![("node-name", "007".to_owned()), ("namespace", "a: #b\n".into())];
    let utf16 = "\u{feff}serve-port: 9\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (old, is_kept) in [
        (format!("{}serve-port: 9", config::TEMPLATE).into_bytes(), true),
        ("\u{feff}# mine\r\nserve_port: 9\r\nnode-name: '007'\r\n".into(), true),
        (r#"{"serve-port": 9}"#.into(), false),
        ("---\nserve-port: 9\n...\n".into(), true),
        ("---\nv: 2\n---\nserve-port: 9\n---\n".into(), true),
        (utf16, false),
    ] {
        let merged = Config::merge(&old, &wanted).unwrap();
        assert_eq!(merged.content.starts_with(&old), is_kept);
        let again = Config::merge(&merged.content, &wanted).unwrap();
        assert_eq!(again.added, "");
        let admin = again.address("bind-address", "serve-port", "1").unwrap();
        assert_eq!(admin.to_string(), "127.0.0.1:9");
    }
}

#[test]
fn a_file_that_says_otherwise_is_refused_without_showing_its_token() {
    let wanted = vec![("node-name", "a".to_owned()), ("bootstrap-mode", "token".into())];
    for (old, why) in [
        ("node_name: b", "has node-name: b, but this join needs a"),
        ("join-token: abcdef.secret", "take join-token out"),
        ("abcdef.secret", "expected lines"),
        ("v: 1\n---\nv: 2", "two documents have the key v"),
        ("join-token: abcdef.secret\nv: [", "line 2"),
    ] {
        let error = format!("{:#}", Config::merge(old.as_bytes(), &wanted).err().unwrap());
        assert!(error.contains(why) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn only_labels_that_kubelet_takes_are_passed_on() {
    for good in ["a=", "example.com/a_b=c.d", "x.node.kubernetes.io/a=b", "notk8s.io/a=b"] {
        assert!(flags::label(good).is_ok(), "{good}");
    }
    for bad in ["a", "=b", "/a=b", "a=b c", "a=$B", "a=\"", "a=-b", "node-role.kubernetes.io/a="] {
        assert!(flags::label(bad).is_err(), "{bad}");
    }
}

fn listing(dir: &Path) -> Vec<(String, String, u32)> {
    let describe = |entry: fs::DirEntry| {
        let mode = entry.metadata().unwrap().permissions().mode();
        (entry.file_name().display().to_string(), fs::read_to_string(entry.path()).unwrap(), mode)
    };
    let mut all = Vec::from_iter(fs::read_dir(dir).unwrap().flatten().map(describe));
    all.sort();
    all
}

#[tokio::test]
async fn a_write_is_undone_wherever_it_was_cut_short() {
    for was in ["missing", "file", "link"] {
        for (steps, edited) in [(0, false), (1, false), (2, false), (3, false), (3, true)] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("a");
            fs::write(dir.path().join("a.edited-1"), "earlier").unwrap();
            match was {
                "file" => change::write(&path, b"old", 0o640).unwrap(),
                "link" => std::os::unix::fs::symlink("a.edited-1", &path).unwrap(),
                _ => {}
            }
            let mut expected = listing(dir.path());
            let change = Change::file(&path, b"new").unwrap();
            let all: [&dyn Fn() -> std::io::Result<()>; 3] = [
                &|| change::keep_original(&path),
                &|| fs::write(dir.path().join("a.bothy-draft"), "ne"),
                &|| change::write(&path, b"new", 0o600),
            ];
            all[..steps].iter().for_each(|step| step().unwrap());
            if edited {
                fs::write(&path, "edited").unwrap();
                expected.push(("a.edited-2".into(), "edited".into(), 0o100_600));
            }
            for _ in 0..2 {
                change.undo().await.unwrap();
                assert_eq!(listing(dir.path()), expected, "{was}, after {steps} steps");
            }
        }
    }
}
