//! The whole engine on real files, with a runtime that is down.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use nix::{sys::stat::Mode, unistd::mkfifo};
use tempfile::TempDir;

use super::{release, settings, text, web};
use crate::{
    Engine, Error, Phase, Reason, Settings, Status, disk::RealDisk, journal, machine::Machine,
    preflight::twin,
};

fn installed() -> (TempDir, Settings, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let settings = settings(root.path());
    let file = settings.manifest_dir.join("web.yaml");
    fs::create_dir(&settings.manifest_dir).unwrap();
    fs::write(&file, text("1")).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    (root, settings, file)
}

/// Leaves release 2 staged.
fn staged(settings: &Settings) -> Machine {
    let settings = Arc::new(settings.clone());
    let mut machine =
        Machine::manage(Arc::new(RealDisk), settings, web(), "web".into(), true).unwrap();
    machine.offer(release("2")).unwrap();
    machine.pull("2", false).unwrap();
    machine.has_images(true);
    machine
}

async fn until(engine: &Engine, wanted: impl Fn(&Status) -> bool) -> Status {
    let mut statuses = engine.statuses();
    let reached = statuses.wait_for(|all| all.get(&web()).is_some_and(&wanted));
    let reached = tokio::time::timeout(Duration::from_secs(100), reached).await;
    reached.unwrap_or_else(|_| panic!("{:?}", *engine.statuses().borrow())).unwrap()[&web()].clone()
}

#[tokio::test]
async fn only_a_plain_file_with_the_sets_pod_is_managed() {
    let (root, settings, file) = installed();
    let beside = |name: &str| file.with_file_name(name);
    fs::write(root.path().join("outside.yaml"), text("1")).unwrap();
    fs::write(beside("db.yaml"), text("1").replace("web", "db")).unwrap();
    symlink(&file, beside("link.yaml")).unwrap();
    mkfifo(&beside("pipe.yaml"), Mode::S_IRWXU).unwrap();
    let engine = Engine::start(settings.clone()).await;
    for (name, cause) in [
        ("../outside", "not a bare file name"),
        (".web", "not a bare file name"),
        ("", "not a bare file name"),
        ("absent", "no such file"),
        ("db", "holds the pod default/db"),
        ("link", "not a plain file"),
        ("pipe", "not a plain file"),
    ] {
        let refusal = engine.manage(&web(), name, true).await;
        assert!(matches!(&refusal, Err(Error::Refused(why)) if why.contains(cause)), "{refusal:?}");
    }
    assert_eq!(engine.offer(release("2")).await, Err(Error::Unknown(web())));
    assert!(!Engine::has_state(&settings.root_dir));

    assert_eq!(twin(&file, &web()), Some(beside("link.yaml")));
    fs::rename(beside("link.yaml"), beside(".link.yaml")).unwrap();
    assert_eq!(twin(&file, &web()), None);
}

#[tokio::test]
async fn a_manifest_is_guarded_until_it_is_let_go() {
    let (_root, settings, file) = installed();
    let engine = Engine::start(settings.clone()).await;
    engine.manage(&web(), "web", true).await.unwrap();
    fs::write(&file, "mine").unwrap();
    assert!(until(&engine, |it| it.repairs == 1).await.last_repair.contains("web.yaml was edited"));
    fs::remove_dir_all(&settings.manifest_dir).unwrap();
    assert!(until(&engine, |it| it.repairs == 2).await.last_repair.contains("was deleted"));
    assert_eq!(fs::read_to_string(&file).unwrap(), text("1"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    fs::write(&file, text("2")).unwrap();
    until(&engine, |it| it.hash == "2").await;

    engine.let_go(&web()).await.unwrap();
    assert!(engine.statuses().borrow().is_empty() && !Engine::has_state(&settings.root_dir));
    assert_eq!(fs::read_dir(&settings.manifest_dir).unwrap().count(), 1);
}

#[test]
fn a_manifest_that_was_made_private_stays_so() {
    let (_root, settings, file) = installed();
    let mut machine = staged(&settings);
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    machine.tend();
    machine.swap(machine.target("2").unwrap().clone()).unwrap();
    for file in [file.with_file_name(".web.was"), file] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn nothing_is_managed_in_another_manifest_directory() {
    let (root, settings, _) = installed();
    staged(&settings);
    let manifest_dir = root.path().join("elsewhere");
    let engine = Engine::start(Settings { manifest_dir, ..settings.clone() }).await;
    assert!(engine.statuses().borrow().is_empty());
    let engine = Engine::start(settings).await;
    assert_eq!(engine.statuses().borrow()[&web()].phase, Phase::Staged);
}

#[tokio::test]
async fn nothing_is_swapped_or_blamed_while_the_runtime_is_down() {
    let (_root, settings, file) = installed();
    staged(&settings);
    let engine = Engine::start(settings).await;
    let refusal = engine.confirm(&web(), "2").await.unwrap_err().to_string();
    assert!(refusal.contains("cri.sock does not answer"), "{refusal}");
    assert!(!until(&engine, |it| it.phase == Phase::Staged).await.confirmed);

    engine.offer(release("3")).await.unwrap();
    engine.confirm(&web(), "3").await.unwrap();
    let stuck =
        |it: &Status| it.progress.as_ref().is_some_and(|it| it.setback.contains("cri.sock"));
    assert_eq!(until(&engine, stuck).await.failures, []);
    assert_eq!(fs::read_to_string(&file).unwrap(), text("1"));
}

#[tokio::test]
async fn a_gate_with_a_damaged_journal_and_no_runtime_still_rolls_back() {
    let (_root, settings, file) = installed();
    let mut machine = staged(&settings);
    machine.swap(machine.target("2").unwrap().clone()).unwrap();
    let path = journal::path(&settings.root_dir, &web());
    fs::write(&path, "damaged").unwrap();
    let engine =
        Engine::start(Settings { health_timeout: Duration::from_millis(100), ..settings }).await;
    let failure = until(&engine, |it| it.phase == Phase::Settled).await.failures.remove(0);
    assert_eq!((&*failure.hash, failure.reason), ("2", Reason::Interrupted));
    assert!(failure.message.contains("the old pod is not Ready either"));
    assert_eq!(fs::read_to_string(&file).unwrap(), text("1"));
    assert!(path.with_extension("damaged").exists());
}
