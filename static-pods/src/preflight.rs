//! The last look before a swap, at what may have changed since the release was staged.

use std::{fs, os::unix::ffi::OsStrExt, path::PathBuf, time::Duration};

use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    SetName, Settings,
    cri::{self, Runtime},
    pod::{self, MAX_MANIFEST, Policy},
    pull,
};

const LIMIT: Duration = Duration::from_secs(30);
/// What kubelet and the runtime mount in a container, from directories named after its pod.
const OWN_FILES: [&str; 4] =
    ["/dev/termination-log", "/etc/hostname", "/etc/hosts", "/etc/resolv.conf"];
pub const IS_SELF: &str = "this agent runs in that pod, so nothing would be left to roll a bad \
                           release back; run the agent as a systemd service";

pub enum Obstacle {
    /// An image has to be pulled again.
    Image(String),
    /// The runtime does not answer, as while the node boots.
    Runtime(String),
    /// It may stay for any length of time.
    Lasting(String),
}

/// Whether the manifest `text` can take the place of `file`.
pub async fn clear(
    settings: &Settings,
    set: &SetName,
    file: PathBuf,
    text: &str,
) -> Result<(), Obstacle> {
    let silent = |fault: cri::grpc::Fault| Obstacle::Runtime(fault.message);
    let runtime = Runtime(&settings.cri_socket);
    let look = async {
        // Without the runtime there would be no gate.
        let running = runtime.pod(set, &settings.node_name).await.map_err(silent)?;
        if is_named_in(&running, &own_marks().await) {
            return Err(Obstacle::Lasting(IS_SELF.into()));
        }
        let name = set.clone();
        if let Ok(Some(twin)) = spawn_blocking(move || twin(&file, &name)).await {
            let twin = twin.display();
            return Err(Obstacle::Lasting(format!("kubelet also reads {set} from {twin}")));
        }
        let images = pod::images(&pod::parse(text).unwrap_or_default()["spec"]);
        for image in images {
            let name = &image.name;
            if !runtime.has_image(name).await.map_err(silent)? {
                return Err(Obstacle::Image(format!("the image {name} is no longer on the node")));
            }
            if image.policy == Policy::Always {
                pull::once(settings, name).await.map_err(|fault| {
                    Obstacle::Lasting(format!("kubelet always pulls {name}, and cannot: {fault}"))
                })?;
            }
        }
        Ok(())
    };
    timeout(LIMIT, Box::pin(look)).await.unwrap_or_else(|_| {
        let why = format!("the images could not be confirmed within {LIMIT:?}");
        // A tag may have moved to an image that takes longer.
        Err(if (settings.online)() { Obstacle::Image(why) } else { Obstacle::Lasting(why) })
    })
}

/// Whether this process is in the set's pod, as far as the runtime tells.
pub async fn is_self(settings: &Settings, set: &SetName) -> bool {
    let running = Runtime(&settings.cri_socket).pod(set, &settings.node_name).await;
    let Ok(running) = running else { return false };
    is_named_in(&running, &own_marks().await)
}

async fn own_marks() -> String {
    let read = async |path| tokio::fs::read(path).await.unwrap_or_default();
    let (cgroups, mounts) = (read("/proc/self/cgroup").await, read("/proc/self/mountinfo").await);
    marks(&String::from_utf8_lossy(&cgroups), &String::from_utf8_lossy(&mounts))
}

/// The paths that would name this process's pod. A cgroup namespace hides the first kind, and other
/// mounts may be those of any pod on the node.
pub fn marks(cgroups: &str, mounts: &str) -> String {
    let source = |line| {
        let mut words = str::split(line, ' ').skip(3);
        words.next().filter(|_| words.next().is_some_and(|target| OWN_FILES.contains(&target)))
    };
    mounts.lines().filter_map(source).chain([cgroups]).collect::<Vec<_>>().join("\n")
}

pub fn is_named_in(pod: &cri::Pod, marks: &str) -> bool {
    let sandboxes = pod.sandboxes.iter().flat_map(|sandbox| [&sandbox.id, &sandbox.uid]);
    let mut names = sandboxes.chain(pod.containers.iter().map(|container| &container.id));
    // A manifest can state a UID so short that it is in any path.
    names.any(|name| name.len() >= 16 && marks.contains(name))
}

/// Another file with the same pod, such as a backup. Which of the two kubelet runs is chance.
pub fn twin(file: &std::path::Path, set: &SetName) -> Option<PathBuf> {
    let entries = fs::read_dir(file.parent()?).ok()?.flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_bytes().starts_with(b"."));
    visible.map(|entry| entry.path()).find(|path| {
        path != file
            && fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= MAX_MANIFEST as u64)
            && fs::read_to_string(path).is_ok_and(|text| pod::of_set(&text, set).is_ok())
    })
}
