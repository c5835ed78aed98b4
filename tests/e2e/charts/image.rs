//! `deploy/image`, and the Dockerfile that wraps it.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use anyhow::Result;
use bothy_tests::{programs, repository, temp_dir};
use serde_json::{Value, json};

const PROGRAMS: [&str; 3] = ["bothy-agent", "bothy-manager", "bothy"];

/// Writes `image.tar` from the programs in `dir`.
async fn assemble(dir: &Path, name: &str) -> Result<String> {
    let mut command = programs::command(repository().join("deploy/image"));
    command.current_dir(dir).args([".", name, "image.tar"]);
    programs::output(command, "").await
}

/// Writes `image.tar` from the programs under test.
pub async fn assemble_ours(dir: &Path, name: &str) {
    let built = [programs::agent(), programs::manager(), programs::cli()];
    for (program, name) in built.into_iter().zip(PROGRAMS) {
        symlink(program, dir.join(name)).unwrap();
    }
    assemble(dir, name).await.unwrap();
}

#[tokio::test]
async fn the_dockerfile_gives_the_image_of_the_script() {
    let dir = temp_dir();
    let refusal = async |name| assemble(dir.path(), name).await.unwrap_err().to_string();
    assert!(refusal("bothy:1").await.contains("has no bothy-agent"));
    assert!(refusal("bothy").await.contains("no image name with a tag"));

    // Its own step, on small programs in place of a release build.
    let release = dir.path().join("target/release");
    fs::create_dir_all(&release).unwrap();
    for name in PROGRAMS {
        symlink(programs::find("true"), release.join(name)).unwrap();
    }
    symlink(repository().join("deploy"), dir.path().join("deploy")).unwrap();
    let dockerfile = fs::read_to_string(repository().join("deploy/Dockerfile")).unwrap();
    let step = dockerfile.lines().filter_map(|line| line.strip_prefix("RUN ")).next_back().unwrap();
    let mut shell = programs::command("sh");
    shell.current_dir(&dir).arg("-c").arg(format!("{step} && tar -xf image.tar config.json"));
    programs::output(shell, "").await.unwrap();
    let root = dir.path().join("rootfs");
    let agent = root.canonicalize().unwrap().join("usr/local/bin/bothy-agent");
    assert_eq!(root.join("bin/karmada-agent").canonicalize().unwrap(), agent);
    assert_eq!(fs::metadata(root.join("tmp")).unwrap().permissions().mode() & 0o7777, 0o1777);

    let mut settings = json!({});
    let last = dockerfile.split("\nFROM scratch\nCOPY --from=build /src/rootfs/ /\n").nth(1);
    for line in last.unwrap().lines() {
        match line.split_once(' ').unwrap() {
            ("USER", user) => settings["User"] = user.into(),
            ("ENV", variable) => settings["Env"] = json!([variable]),
            ("CMD", words) => settings["Cmd"] = serde_json::from_str(words).unwrap(),
            _ => panic!("deploy/image knows nothing of {line}"),
        }
    }
    let config = fs::read(dir.path().join("config.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&config).unwrap()["config"], settings);
    assert!(dockerfile.contains(concat!("/rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
}
