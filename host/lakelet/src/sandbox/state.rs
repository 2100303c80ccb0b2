//! What the host keeps for one instance, and the `runtime` interface.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime::{ResourceLimiter, Result, UpdateDeadline};
use wasmtime_wasi::clocks::{WasiClocksCtx, WasiClocksCtxView};
use wasmtime_wasi::random::WasiRandomCtx;

use super::cpu::Meter;
use super::grant::Grant;
use super::{Call, Pool, Sandbox, Stop, StoreHandle};
use crate::CancelToken;
use crate::bindings::{runtime, types};
use crate::storage::{ScratchStore, Store, Writes};

/// How long the component may go on computing after a cancellation.
const TIME_TO_CANCEL: Duration = Duration::from_secs(30);
const LONGEST_BUG_REPORT: usize = 2000;

pub(crate) struct State {
    pub(super) sandbox: Arc<Sandbox>,
    pub(super) resources: ResourceTable,
    pub(super) call: RunningCall,
    /// For calls that bring none of their own.
    writes: Arc<Writes>,
    /// Bytes of all memories and tables.
    pub(super) memory: u64,
    clocks: WasiClocksCtx,
    random: WasiRandomCtx,
}

pub(super) struct RunningCall {
    pub writes: Arc<Writes>,
    pub bug: Option<String>,
    /// Whether a trap can no longer promise that nothing was committed.
    pub may_have_committed: bool,
    cancel: CancelToken,
    abandoned: Option<CancelToken>,
    meter: Meter,
    /// The meter's reading when the cancellation was first seen.
    cancelled_at: Option<Duration>,
}

impl RunningCall {
    fn new(call: Call, sandbox: &Sandbox, shared: &Arc<Writes>) -> Self {
        let cancel = &sandbox.options.cancel;
        Self {
            writes: call.writes.unwrap_or_else(|| Arc::clone(shared)),
            bug: None,
            may_have_committed: false,
            cancel: if call.cleans_up && cancel.is_cancelled() { CancelToken::new() } else { cancel.clone() },
            abandoned: call.abandoned,
            meter: Meter::start(),
            cancelled_at: None,
        }
    }

    fn is_abandoned(&self) -> bool {
        self.abandoned.as_ref().is_some_and(CancelToken::is_cancelled)
    }
}

impl State {
    pub(super) fn new(sandbox: &Arc<Sandbox>) -> Self {
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(sandbox.options.limits.handles);
        let writes = sandbox.table.new_writes();
        Self {
            sandbox: Arc::clone(sandbox),
            resources,
            call: RunningCall::new(Call::default(), sandbox, &writes),
            writes,
            memory: 0,
            clocks: WasiClocksCtx::default(),
            random: WasiRandomCtx::default(),
        }
    }

    pub(super) fn begin(&mut self, call: Call) {
        self.call = RunningCall::new(call, &self.sandbox, &self.writes);
    }

    pub(super) fn clocks(&mut self) -> WasiClocksCtxView<'_> {
        WasiClocksCtxView { ctx: &mut self.clocks, table: &mut self.resources }
    }

    pub(super) fn random(&mut self) -> &mut WasiRandomCtx {
        &mut self.random
    }

    pub fn lend_table(&mut self) -> Result<Resource<StoreHandle>> {
        self.lend(StoreHandle::new(Arc::clone(&self.sandbox.table)))
    }

    pub fn lend_other(&mut self, store: &Arc<dyn Store>) -> Result<Resource<StoreHandle>> {
        self.lend(StoreHandle::new(Arc::new(Grant::other(Arc::clone(store)))))
    }

    #[cfg(feature = "input")]
    pub fn lend_to_read(&mut self, store: &Arc<dyn Store>) -> Result<Resource<StoreHandle>> {
        self.lend(StoreHandle::new(Arc::new(Grant::table(Arc::clone(store), crate::Access::READ))))
    }

    pub fn lend_scratch(&mut self, scratch: &Arc<ScratchStore>) -> Result<Resource<StoreHandle>> {
        self.lend(StoreHandle::new(Arc::new(Grant::scratch(Arc::clone(scratch) as _))))
    }

    /// A scratch store, and with more than one thread a pool that shares it.
    pub fn lend_workspace(
        &mut self,
        scratch: &Arc<ScratchStore>,
    ) -> Result<(Resource<StoreHandle>, Option<Resource<Pool>>)> {
        let pool = self.lend_pool(scratch)?;
        Ok((self.lend_scratch(scratch)?, pool))
    }

    /// Nothing, if there is one thread.
    pub fn lend_pool(&mut self, scratch: &Arc<ScratchStore>) -> Result<Option<Resource<Pool>>> {
        match self.sandbox.options.thread_count() {
            1 => Ok(None),
            threads => self.lend(Pool::new(&self.sandbox, scratch, threads)).map(Some),
        }
    }

    pub(super) fn lend<T: Send + 'static>(&mut self, resource: T) -> Result<Resource<T>> {
        self.resources.push(resource).map_err(|_| Stop::limit("handles", self.sandbox.options.limits.handles))
    }

    /// Does the host's part of an import, whose time is not the component's.
    pub(super) fn in_host<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let began = Instant::now();
        let result = work(self);
        self.call.meter.leave_out(began.elapsed());
        result
    }

    pub(super) fn on_tick(&mut self) -> Result<UpdateDeadline> {
        let call = &mut self.call;
        let used = call.meter.tick();
        if let Some(limit) = self.sandbox.options.limits.cpu_time.filter(|limit| used > *limit) {
            return Err(Stop::limit("CPU time", humantime::format_duration(limit)));
        }
        if call.is_abandoned() {
            return Err(Stop::because("its writer is gone"));
        }
        if call.cancel.is_cancelled() && used > *call.cancelled_at.get_or_insert(used) + TIME_TO_CANCEL {
            return Err(Stop::because("it went on after it was cancelled"));
        }
        Ok(UpdateDeadline::Continue(1))
    }

    /// Traps where a refusal would do, since a guest that is refused memory aborts without saying why.
    fn grow(&mut self, bytes: usize) -> Result<bool> {
        let limit = self.sandbox.options.limits.memory;
        self.memory = self.memory.saturating_add(bytes as u64);
        if self.memory > limit { Err(Stop::limit("memory", ByteSize(limit))) } else { Ok(true) }
    }
}

/// No write may go on behind the back of a caller who thinks that the instance is gone.
impl Drop for State {
    fn drop(&mut self) {
        self.writes.wait();
        self.call.writes.wait();
    }
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    /// Each memory reserves gigabytes of the process's address space.
    fn memories(&self) -> usize {
        4
    }
}

impl types::Host for State {}

impl runtime::Host for State {
    fn pause(&mut self, milliseconds: u32) -> Result<()> {
        self.in_host(|state| {
            tracing::info!(pause_ms = milliseconds, "the component pauses before a retry");
            // In steps, since there are two tokens to watch.
            let end = Instant::now() + Duration::from_millis(milliseconds.into());
            while let Some(left) = end.checked_duration_since(Instant::now())
                && !state.cancelled()?
            {
                state.call.cancel.sleep(left.min(Duration::from_millis(100)));
            }
            Ok(())
        })
    }

    fn cancelled(&mut self) -> Result<bool> {
        Ok(self.call.cancel.is_cancelled() || self.call.is_abandoned())
    }

    fn progress(&mut self, stage: String, done: u64, total: u64) -> Result<()> {
        self.in_host(|state| {
            state.sandbox.options.report_progress(&stage, done, total);
            Ok(())
        })
    }

    fn report_bug(&mut self, message: String) -> Result<()> {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        self.call.bug = Some(message.chars().take(LONGEST_BUG_REPORT).map(printable).collect());
        Ok(())
    }
}
