//! What our own writes made of Works, so that the watch's news of them needs no fetch.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use bothy_daemon::lock;
use tokio::{sync::oneshot, time::timeout};

use super::work::Pulled;

/// A write's answer and its event leave the server together. A write that hangs holds up no news.
const ANSWER_WITHIN: Duration = Duration::from_millis(500);

/// By the Work's name.
#[derive(Default)]
pub struct Echoes(Mutex<HashMap<String, oneshot::Receiver<Pulled>>>);

impl Echoes {
    /// Called before a write. The sender takes the Work as the write has left it.
    pub fn expect(&self, name: &str) -> oneshot::Sender<Pulled> {
        let (sender, receiver) = oneshot::channel();
        lock(&self.0).insert(name.into(), receiver);
        sender
    }

    /// The Work at this version, if a write of ours made that.
    pub async fn claim(&self, name: &str, version: &str) -> Option<Pulled> {
        let answer = lock(&self.0).remove(name)?;
        timeout(ANSWER_WITHIN, answer).await.ok()?.ok().filter(|work| work.version() == version)
    }

    pub fn forget(&self, name: &str) {
        lock(&self.0).remove(name);
    }

    /// After a restore, a version may mean something else.
    pub fn forget_all(&self) {
        lock(&self.0).clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_the_version_that_an_answered_write_made_is_an_echo() {
        let echoes = Echoes::default();
        let written = || serde_json::from_str(r#"{"metadata":{"resourceVersion":"7"}}"#).unwrap();
        for (version, is_echo) in [("7", true), ("8", false)] {
            let write = echoes.expect("a");
            let answer = async { write.send(written()).unwrap() };
            let (echo, ()) = tokio::join!(biased; echoes.claim("a", version), answer);
            assert_eq!(echo.is_some(), is_echo);
        }
        let _hanging = echoes.expect("a");
        assert!(echoes.claim("a", "7").await.is_none());
        echoes.expect("a").send(written()).unwrap();
        echoes.forget_all();
        assert!(echoes.claim("a", "7").await.is_none());
    }
}
