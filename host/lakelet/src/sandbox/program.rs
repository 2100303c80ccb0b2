//! A component, compiled and linked. Each is loaded once in a process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine, ProfilingStrategy};
use wasmtime_wasi::clocks::WasiClocks;
use wasmtime_wasi::p2::bindings::{clocks, random};
use wasmtime_wasi::random::WasiRandom;
use xxhash_rust::xxh3::xxh3_128;

use super::cache::Cache;
use super::cpu::Ticker;
use super::state::State;
use super::{engine, precompiled};
use crate::bindings::{LakeletPre, runtime, storage, types};
use crate::sync::lock;
use crate::{Error, ErrorKind, Options, Result};

static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lakelet.wasm"));
/// The magic number, the version, and the layer that tells a component from a core module.
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";

/// By the component's name, and whether it checks the time. Each has a lock of its own,
/// so that compiling one delays no user of another.
type Loaded = BTreeMap<(String, bool), Arc<Mutex<Option<Arc<Program>>>>>;
static LOADED: Mutex<Loaded> = Mutex::new(BTreeMap::new());

pub(super) struct Program {
    pub linked: LakeletPre<State>,
    /// Absent if the code was compiled without checks of the time.
    pub ticker: Option<Ticker>,
}

impl Program {
    pub fn load(options: &Options) -> Result<Arc<Self>> {
        let Some(path) = &options.component else {
            let name = concat!("embedded-", env!("LAKELET_COMPONENT_HASH")).to_owned();
            return Self::load_bytes(name, EMBEDDED, "the embedded component", options);
        };
        let origin = path.display().to_string();
        let wasm = std::fs::read(path)
            .map_err(|error| Error::invalid(format!("cannot read the component {origin}: {error}")))?;
        // The prefix keeps a file crafted to share the embedded component's hash from taking its place.
        Self::load_bytes(format!("file-{:032x}", xxh3_128(&wasm)), &wasm, &origin, options)
    }

    fn load_bytes(name: String, wasm: &[u8], origin: &str, options: &Options) -> Result<Arc<Self>> {
        let timed = options.limits.cpu_time.is_some();
        let slot = Arc::clone(lock(&LOADED).entry((name.clone(), timed)).or_default());
        let mut slot = lock(&slot);
        if let Some(program) = &*slot {
            return Ok(Arc::clone(program));
        }
        if !wasm.starts_with(COMPONENT_HEADER) {
            return Err(Error::invalid(format!("{origin} is not a WebAssembly component")));
        }
        let unfit = |error: wasmtime::Error| Error::invalid(format!("{origin} is not a lakelet component: {error:#}"));
        let component = match precompiled(wasm, timed) {
            Some(component) => component,
            None => {
                let engine = Engine::new(&config(timed))
                    .map_err(|error| Error::new(ErrorKind::Unsupported, format!("{error:#}")))?;
                let key = format!("{name}-{:016x}", engine::fingerprint(&engine));
                Cache::of_user().get(&engine, &key, &options.cancel, || {
                    tracing::info!(origin, "compiling the component");
                    options.report_progress("compile", 0, 1);
                    let compiled = Component::new(&engine, wasm).map_err(unfit);
                    options.report_progress("compile", 1, 1);
                    compiled
                })?
            }
        };
        let linked = link(&component).map_err(unfit)?;
        let ticker = timed.then(|| Ticker::start(component.engine().clone())).transpose()?;
        Ok(Arc::clone(slot.insert(Arc::new(Self { linked, ticker }))))
    }
}

/// A build compiles only the embedded component, and for the default limits.
fn precompiled(wasm: &[u8], timed: bool) -> Option<Component> {
    if !std::ptr::eq(wasm, EMBEDDED) || !timed {
        return None;
    }
    let loaded = precompiled::load(config(timed));
    loaded.inspect_err(|cause| tracing::info!("the precompiled component is not used: {cause:#}")).ok()
}

fn config(timed: bool) -> Config {
    let mut config = engine::config(timed);
    if std::env::var_os("LAKELET_PERF_MAP").is_some() {
        config.profiler(ProfilingStrategy::PerfMap);
    }
    config
}

/// Offers these imports and no others, so a component that wants files or sockets does not link.
fn link(component: &Component) -> wasmtime::Result<LakeletPre<State>> {
    let mut linker = Linker::new(component.engine());
    clocks::wall_clock::add_to_linker::<State, WasiClocks>(&mut linker, State::clocks)?;
    clocks::monotonic_clock::add_to_linker::<State, WasiClocks>(&mut linker, State::clocks)?;
    random::random::add_to_linker::<State, WasiRandom>(&mut linker, State::random)?;
    types::add_to_linker::<State, HasSelf<State>>(&mut linker, |state| state)?;
    storage::add_to_linker::<State, HasSelf<State>>(&mut linker, |state| state)?;
    runtime::add_to_linker::<State, HasSelf<State>>(&mut linker, |state| state)?;
    LakeletPre::new(linker.instantiate_pre(component)?)
}
