//! Everything that this process starts or writes, and the janitor that removes it.
//!
//! Destructors do not run for statics, or after a signal. So every child joins one process group, every file goes
//! under one directory, and a shell outside that group waits for its input to close, which the kernel sees to.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

/// `$1` is the process group and `$2` the directory. A `teardown` script undoes what is neither process nor file.
const JANITOR: &str = r#"
trap '' HUP INT TERM
read -r _
kill -KILL "-$1"
for script in "$2"/*/teardown; do [ ! -f "$script" ] || sh "$script"; done
for _ in 1 2 3 4 5; do chmod -R u+rwX "$2"; rm -rf "$2" && break; sleep 1; done
"#;

/// For the servers, which are written in Go: processor time is scarcer here than memory.
pub(crate) const LAZY_COLLECTOR: [(&str, &str); 2] = [("GOGC", "400"), ("GOMEMLIMIT", "2GiB")];

struct Scratch {
    dir: PathBuf,
    /// Does nothing but keep the group's number from being given to a stranger.
    leader: Child,
    _janitor: Child,
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| {
    let start = |command: &mut Command| {
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().expect("starting the janitor")
    };
    let dir = TempDir::with_prefix("bothy-").expect("making a temporary directory").keep();
    let leader = start(Command::new("sleep").arg("2147483647"));
    let janitor = start(
        Command::new("sh").args(["-c", JANITOR, "janitor", &leader.id().to_string()]).arg(&dir),
    );
    Scratch { dir, leader, _janitor: janitor }
});

/// A command that cannot outlive this process, and takes no proxy or kubeconfig from the environment.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .process_group(SCRATCH.leader.id().cast_signed())
        .stdin(Stdio::null())
        .env_remove("KUBECONFIG");
    for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command
}

/// A directory that is removed when dropped, or when this process is killed.
pub fn temp_dir() -> TempDir {
    TempDir::with_prefix_in("", &SCRATCH.dir).expect("making a temporary directory")
}

/// A name that no other test of this process has.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The top of the source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
