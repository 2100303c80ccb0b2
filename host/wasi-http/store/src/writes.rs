//! The writes of one store that go on behind the component's back.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_util::future::join;
use rusty_s3::Method;
use wasip2::random::random::get_random_u64;

use crate::client::{Call, Client};
use crate::{Failure, denied, tasks};

const MOST_BYTES: usize = 16 << 20;
const MOST_REQUESTS: usize = 32;

pub struct Writes {
    pub client: Client,
    /// The count and the size of those that a flush waits for.
    under_way: Cell<(usize, usize)>,
    /// Of those and all others.
    tasks: Cell<usize>,
    failure: Cell<Option<Failure>>,
    /// The newest value of `LATEST`, until it is stored.
    hint: RefCell<Option<Rc<[u8]>>>,
    probe: RefCell<Probe>,
}

#[derive(Clone)]
enum Probe {
    Due,
    Running,
    Done(Result<(), Failure>),
}

impl Writes {
    pub fn new(client: Client) -> Rc<Self> {
        let probe = RefCell::new(if client.0.needs_probe { Probe::Due } else { Probe::Done(Ok(())) });
        let (under_way, tasks, failure, hint) = Default::default();
        Rc::new(Self { client, under_way, tasks, failure, hint, probe })
    }

    fn spawn(self: &Rc<Self>, task: impl AsyncFnOnce(&Self) + 'static) {
        let this = self.clone();
        this.tasks.update(|count| count + 1);
        tasks::spawn(async move {
            task(&this).await;
            this.tasks.update(|count| count - 1);
        });
    }

    /// Waits for room, and leaves a failure for the next flush.
    pub fn start(self: &Rc<Self>, bytes: usize, write: impl AsyncFnOnce(&Client) -> Result<(), Failure> + 'static) {
        // A publish will follow, so this costs it no time.
        self.start_probe();
        tasks::wait_until(|| matches!(self.under_way.get(), (..MOST_REQUESTS, ..MOST_BYTES)));
        self.under_way.update(|(count, size)| (count + 1, size + bytes));
        self.spawn(async move |this| {
            let failure = write(&this.client).await.err();
            this.failure.set(this.failure.take().or(failure));
            this.under_way.update(|(count, size)| (count - 1, size - bytes));
        });
    }

    pub fn settle(&self) {
        tasks::wait_until(|| self.under_way.get().0 == 0);
    }

    pub fn flush(&self) -> Result<(), Failure> {
        self.settle();
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn finish_all(&self) {
        tasks::wait_until(|| self.tasks.get() == 0);
    }

    /// Readers cope with a hint that is stale or missing. One task writes them all, so that the newest lands last.
    pub fn hint(self: &Rc<Self>, path: String, bytes: Vec<u8>) {
        if self.hint.replace(Some(bytes.into())).is_some() {
            return;
        }
        self.spawn(async move |this| {
            while let Some(bytes) = { this.hint.borrow().clone() } {
                let _ = this.client.run("write", Call { body: &bytes, ..Call::new(Method::Put, &path) }).await;
                this.hint.borrow_mut().take_if(|newest| *newest == bytes);
            }
        });
    }

    /// Fails if the store would let one commit overwrite another.
    pub fn check_conditions(self: &Rc<Self>) -> Result<(), Failure> {
        self.start_probe();
        tasks::wait_until(|| matches!(*self.probe.borrow(), Probe::Done(_)));
        // After a failure, the next publish asks again.
        let Probe::Done(Err(failure)) = self.probe.borrow().clone() else { return Ok(()) };
        self.probe.replace(Probe::Due);
        Err(failure)
    }

    /// Some stores that speak S3 ignore the condition in silence. So create one object twice, and see that refused.
    fn start_probe(self: &Rc<Self>) {
        if !matches!(*self.probe.borrow(), Probe::Due) {
            return;
        }
        self.probe.replace(Probe::Running);
        self.spawn(async |this| {
            // `clean` knows a temporary file by the UUID in its name.
            let id = format!("{:016x}{:016x}", get_random_u64(), get_random_u64());
            let path = format!(
                "manifest/.probe.{}-{}-{}-{}-{}.tmp",
                &id[..8],
                &id[8..12],
                &id[12..16],
                &id[16..20],
                &id[20..]
            );
            let client = &this.client;
            let create = || client.retrying(("write", &path), async || client.create(&path, &[]).await);
            let overwrote = match join(create(), create()).await {
                (Ok(true), Ok(true)) => Ok(true),
                (Ok(_), Ok(_)) => Ok(false),
                (Err(failure), _) | (_, Err(failure)) => Err(failure),
            };
            let cause =
                "the store ignores conditional puts (If-None-Match), without which one commit could overwrite another";
            let refusal = || denied(format!("cannot write to {}: {cause}", client.0.url));
            this.probe.replace(Probe::Done(overwrote.and_then(|it| if it { Err(refusal()) } else { Ok(()) })));
            let _ = client.delete(&path).await;
        });
    }
}
