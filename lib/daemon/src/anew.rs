//! Work that follows a changing value.

use std::future::pending;

use tokio::sync::watch;

/// Runs `work` for what `pick` takes from the value, and anew whenever that changes. With `None`
/// nothing runs. It never returns: once the sender is gone, the last work goes on.
pub async fn with_each<V, T: Clone + PartialEq, F: Future<Output = ()>>(
    mut values: watch::Receiver<V>,
    pick: impl Fn(&V) -> Option<T>,
    work: impl Fn(T) -> F,
) {
    loop {
        let picked = pick(&values.borrow_and_update());
        let work = async {
            if let Some(picked) = picked.clone() {
                // Boxed, so that a caller with nothing to run keeps no room for it.
                Box::pin(work(picked)).await;
            }
            pending().await
        };
        let changed = async { values.wait_for(|new| pick(new) != picked).await.is_ok() };
        tokio::select! {
            () = work => {}
            true = changed => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        cell::RefCell,
        pin::pin,
        task::{Context, Waker},
    };

    use super::*;

    #[tokio::test]
    async fn work_begins_anew_only_for_a_new_pick() {
        let ((sender, values), begun) = (watch::channel(0), RefCell::new(Vec::new()));
        let tens = |value: &u8| Some(value / 10).filter(|tens| *tens > 0);
        let mut run = pin!(with_each(values, tens, async |tens| begun.borrow_mut().push(tens)));
        let mut step =
            || assert!(run.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        for value in [1, 10, 11, 20, 2, 21] {
            sender.send_replace(value);
            step();
        }
        drop(sender);
        step();
        assert_eq!(*begun.borrow(), [1, 2, 2]);
    }
}
