//! What systemd itself makes of the unit and of kubelet's drop-in.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use bothy_tests::{programs, repository, skip, temp_dir};

/// In tenths. docs/install.md has the score.
const MAX_EXPOSURE: u8 = 25;

fn analyze(root: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new(programs::find("systemd-analyze"));
    let output = command.arg("--root").arg(root).args(arguments).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{said}");
    said
}

#[test]
fn the_unit_is_sound_hardened_and_waits_for_nothing() {
    if programs::try_find("systemd-analyze").is_none() {
        return skip("needs systemd-analyze on PATH");
    }
    let (root, shipped) = (temp_dir(), repository().join("systemd"));
    let (root, drop_in) = (root.path(), "kubelet.service.d/zz-bothy.conf");
    let units = root.join("etc/systemd/system");
    fs::create_dir_all(units.join("kubelet.service.d")).unwrap();
    fs::create_dir_all(root.join("usr/bin")).unwrap();
    fs::copy(programs::find("true"), root.join("usr/bin/bothy-agent")).unwrap();
    symlink("bothy-agent", root.join("usr/bin/kubelet")).unwrap();
    fs::write(units.join("kubelet.service"), "[Service]\nExecStart=/usr/bin/kubelet\n").unwrap();
    fs::write(units.join("sysinit.target"), "[Unit]\n").unwrap();
    for name in ["bothy-agent.service", drop_in] {
        fs::copy(shipped.join(name), units.join(name)).unwrap();
        let text = fs::read_to_string(shipped.join(name)).unwrap();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let waits = line.starts_with("After=") && line != "After=bothy-agent.service";
            assert!(!waits && !line.starts_with("Requi") && !line.starts_with("BindsTo"), "{line}");
        }
    }

    // A misspelt setting is only warned of.
    assert_eq!(analyze(root, &["verify", "bothy-agent.service", "kubelet.service"]), "");
    let threshold = format!("--threshold={MAX_EXPOSURE}");
    let report = analyze(root, &["security", "--offline=true", &threshold, "bothy-agent.service"]);
    assert!(report.contains("Overall exposure level"), "{report}");
}
