//! Runs futures on WASI's pollables. Spawned ones go on whenever any call of this component waits.
//!
//! The libraries for this end their tasks with each `block_on`, but a put must outlive the call that began it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::LocalBoxFuture;
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::io::poll::{Pollable, poll};

thread_local! {
    static SPAWNED: RefCell<Vec<LocalBoxFuture<'static, ()>>> = RefCell::default();
    /// Weak, since a pollable must be dropped before its stream.
    static AWAITED: RefCell<Vec<(Weak<Pollable>, Waker)>> = RefCell::default();
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

pub async fn ready(pollable: Pollable) {
    let pollable = Rc::new(pollable);
    poll_fn(|context| {
        if pollable.ready() {
            return Poll::Ready(());
        }
        AWAITED.with_borrow_mut(|awaited| {
            awaited.retain(|(other, _)| other.as_ptr() != Rc::as_ptr(&pollable));
            awaited.push((Rc::downgrade(&pollable), context.waker().clone()));
        });
        Poll::Pending
    })
    .await;
}

pub async fn sleep(milliseconds: u64) {
    ready(subscribe_duration(milliseconds.saturating_mul(1_000_000))).await;
}

/// Begins the task at once.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    SPAWNED.with_borrow_mut(|spawned| spawned.push(Box::pin(task)));
    block_on(async {});
}

/// For a condition that a spawned task makes true.
pub fn wait_until(holds: impl Fn() -> bool) {
    block_on(poll_fn(|_| if holds() { Poll::Ready(()) } else { Poll::Pending }));
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (woken, mut future) = (Arc::new(Woken(false.into())), pin!(future));
    let waker = Waker::from(woken.clone());
    let mut context = Context::from_waker(&waker);
    loop {
        SPAWNED.with_borrow_mut(|spawned| spawned.retain_mut(|task| task.as_mut().poll(&mut context).is_pending()));
        if let Poll::Ready(output) = future.as_mut().poll(&mut context) {
            return output;
        }
        if !woken.0.swap(false, Relaxed) {
            AWAITED.with_borrow_mut(|awaited| {
                awaited.retain(|(pollable, _)| pollable.strong_count() > 0);
                let pollables: Vec<_> = awaited.iter().filter_map(|(pollable, _)| pollable.upgrade()).collect();
                let done = poll(&pollables.iter().map(AsRef::as_ref).collect::<Vec<_>>());
                done.into_iter().for_each(|place| awaited[place as usize].1.wake_by_ref());
            });
        }
    }
}
