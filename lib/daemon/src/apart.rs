//! Lets futures share a task without paying for each other's wake-ups.

use std::{
    future::poll_fn,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
};

use crate::lock;

struct Bell {
    rung: AtomicBool,
    task: Mutex<Waker>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rung.store(true, SeqCst);
        let task = lock(&self.task).clone();
        task.wake();
    }
}

/// Polls `future` only when it has been woken itself. `join!` and `select!` poll all of theirs
/// whenever one is. Unlike a spawned task, it may borrow.
pub fn apart<F: Future>(future: F) -> impl Future<Output = F::Output> {
    let bell = Arc::new(Bell { rung: AtomicBool::new(true), task: Waker::noop().clone().into() });
    let (waker, mut future) = (Waker::from(bell.clone()), Box::pin(future));
    poll_fn(move |task| {
        lock(&bell.task).clone_from(task.waker());
        match bell.rung.swap(false, SeqCst) {
            true => future.as_mut().poll(&mut Context::from_waker(&waker)),
            false => Poll::Pending,
        }
    })
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, pin::pin};

    use super::*;

    #[tokio::test]
    async fn a_busy_neighbour_causes_no_polls_and_a_wake_up_gets_through() {
        let ((sender, receiver), polls) = (tokio::sync::oneshot::channel(), Cell::new(0));
        let mut receiver = pin!(receiver);
        let waiting = apart(poll_fn(|task| {
            polls.set(polls.get() + 1);
            receiver.as_mut().poll(task)
        }));
        let busy = async {
            for _ in 0..50 {
                tokio::task::yield_now().await;
            }
            sender.send(7).unwrap();
        };
        assert_eq!((tokio::join!(waiting, busy).0, polls.get()), (Ok(7), 2));
    }
}
