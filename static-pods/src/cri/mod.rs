//! The few calls of the container runtime that are needed, by the field numbers of `runtime.v1`.

pub mod grpc;

use std::{path::Path, time::Duration};

use bothy_wire::{Field, Message, Value};
use tokio::{net::UnixStream, time::timeout};

use crate::{SetName, brief, logins::Login, pod::hash_among};
use grpc::{Fault, blank};

/// For every call but a pull.
pub const PATIENCE: Duration = Duration::from_secs(10);
const ID: &[Field] = &[Field("id", 1)];
const IMAGE_NAME: &[Field] = &[Field("image", 1), Field("image", 1)];

#[derive(Clone, Copy)]
pub struct Runtime<'a>(pub &'a Path);

/// All that the runtime has of one static pod, whichever the release and the boot.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub sandboxes: Vec<Sandbox>,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub id: String,
    pub uid: String,
    /// The release from whose manifest kubelet made it.
    pub hash: String,
    pub ready: bool,
}

#[derive(Clone, Debug)]
pub struct Container {
    pub id: String,
    pub sandbox: String,
    pub name: String,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    Exited,
    Other,
}

/// A blob that containerd is downloading.
pub struct Download {
    pub name: String,
    pub done: u64,
    pub size: u64,
}

impl Runtime<'_> {
    pub async fn pod(self, set: &SetName, node: &str) -> Result<Pod, Fault> {
        let name = format!("{}-{node}", set.name);
        let labels = [("name", &name), ("namespace", &set.namespace)].map(|(key, value)| {
            let mut entry = blank();
            entry.set(&[Field("key", 1)], Value::Text(&format!("io.kubernetes.pod.{key}")));
            entry.set(&[Field("value", 2)], Value::Text(value));
            Value::Message(entry)
        });
        let list = async |method, selector| {
            let mut request = blank();
            request.set_all(&[Field("filter", 1), Field("label_selector", selector)], &labels);
            Ok(self.ask(method, request, PATIENCE).await?.each(&[Field("items", 1)]))
        };
        let mut pod = Pod::default();
        for item in list("RuntimeService/ListPodSandbox", 3).await? {
            let annotation =
                |key: &str| item.entry(&[Field("annotations", 6)], key).unwrap_or_default();
            // A pod from the API server can have the same name.
            if annotation("kubernetes.io/config.source") == "file" {
                pod.sandboxes.push(Sandbox {
                    id: item.text(ID).into(),
                    uid: item.text(&[Field("metadata", 2), Field("uid", 2)]).into(),
                    hash: hash_among(annotation),
                    ready: item.number(&[Field("state", 3)]).unwrap_or(0) == 0,
                });
            }
        }
        for item in list("RuntimeService/ListContainers", 4).await? {
            let sandbox = item.text(&[Field("pod_sandbox_id", 2)]).into_owned();
            if pod.sandboxes.iter().any(|known| known.id == sandbox) {
                let state = match item.number(&[Field("state", 6)]) {
                    Some(1) => State::Running,
                    Some(2) => State::Exited,
                    _ => State::Other,
                };
                let name = item.text(&[Field("metadata", 3), Field("name", 1)]).into();
                pod.containers.push(Container { id: item.text(ID).into(), sandbox, name, state });
            }
        }
        Ok(pod)
    }

    /// Empty for a pod on the node's network.
    pub async fn address(self, sandbox: &str) -> Result<String, Fault> {
        let answer =
            self.ask("RuntimeService/PodSandboxStatus", with(ID, sandbox), PATIENCE).await?;
        Ok(answer.text(&[Field("status", 1), Field("network", 5), Field("ip", 1)]).into())
    }

    /// A container's exit code, and the runtime's words for it.
    pub async fn exit(self, container: &str) -> Result<(i32, String), Fault> {
        let answer =
            self.ask("RuntimeService/ContainerStatus", with(ID, container), PATIENCE).await?;
        let status = answer.get(&[Field("status", 1)]);
        let [reason, message] =
            [Field("reason", 10), Field("message", 11)].map(|it| status.text(&[it]));
        let code = status.number(&[Field("exit_code", 7)]).unwrap_or(0) as i32;
        Ok((code, brief(&format!("{reason} {message}"))))
    }

    /// A command's exit code. What it prints may be secret, and is left.
    pub async fn exec(self, id: &str, command: &[String], limit: Duration) -> Result<i32, Fault> {
        let mut request = with(ID, id);
        let words: Vec<_> = command.iter().map(|word| Value::Text(word)).collect();
        request.set_all(&[Field("cmd", 2)], &words);
        request.set(&[Field("timeout", 3)], Value::Number(limit.as_secs().max(1)));
        let answer = self.ask("RuntimeService/ExecSync", request, limit + PATIENCE).await?;
        Ok(answer.number(&[Field("exit_code", 3)]).unwrap_or(0) as i32)
    }

    pub async fn has_image(self, image: &str) -> Result<bool, Fault> {
        let answer =
            self.ask("ImageService/ImageStatus", with(IMAGE_NAME, image), PATIENCE).await?;
        Ok(!answer.text(&[Field("image", 1), Field("id", 1)]).is_empty())
    }

    /// Takes as long as it takes.
    pub async fn pull(self, image: &str, login: Option<&Login>) -> Result<(), Fault> {
        let mut request = with(IMAGE_NAME, image);
        if let Some(Login { user, password, token }) = login {
            let fields = [Field("username", 1), Field("password", 2), Field("identity_token", 5)];
            for (field, text) in fields.into_iter().zip([user, password, token]) {
                request.set(&[Field("auth", 2), field], Value::Text(text));
            }
        }
        self.call("runtime.v1.ImageService/PullImage", &[], request).await.map(drop)
    }

    /// The CRI tells nothing of a pull's progress, but containerd does, on the same socket.
    pub async fn downloads(self) -> Option<Vec<Download>> {
        let method = "containerd.services.content.v1.Content/ListStatuses";
        let call = self.call(method, &[("containerd-namespace", "k8s.io")], blank());
        let statuses = timeout(PATIENCE, call).await.ok()?.ok()?.each(&[Field("statuses", 1)]);
        let read = |status: &Message| Download {
            name: status.text(&[Field("ref", 3)]).into(),
            done: status.number(&[Field("offset", 4)]).unwrap_or(0),
            size: status.number(&[Field("total", 5)]).unwrap_or(0),
        };
        Some(statuses.iter().map(read).collect())
    }

    async fn ask(self, method: &str, request: Message, limit: Duration) -> Result<Message, Fault> {
        let answer = timeout(limit, self.call(&format!("runtime.v1.{method}"), &[], request)).await;
        answer.unwrap_or_else(|_| Err(self.silent(&format!("no answer within {limit:?}"))))
    }

    async fn call(
        self,
        method: &str,
        headers: &[(&str, &str)],
        request: Message,
    ) -> Result<Message, Fault> {
        let socket =
            UnixStream::connect(self.0).await.map_err(|it| self.silent(&it.to_string()))?;
        let answer = Box::pin(grpc::call(Box::new(socket), method, headers, request)).await;
        answer.map_err(|fault| match fault.code {
            None | Some(grpc::UNIMPLEMENTED) => self.silent(&fault.message),
            Some(_) => fault,
        })
    }

    fn silent(self, cause: &str) -> Fault {
        let socket = self.0.display();
        Fault::silent(format!("the container runtime at {socket} does not answer: {cause}"))
    }
}

fn with(path: &[Field], text: &str) -> Message {
    let mut message = blank();
    message.set(path, Value::Text(text));
    message
}
