//! wasmtime's settings. `host/precompile` shares this file, since machine code loads only under those that made it.

use std::hash::Hash;

use wasmtime::{Config, Engine};
use xxhash_rust::xxh3::Xxh3;

/// Timed code checks for the end of its CPU time.
pub fn config(timed: bool) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(timed);
    // Both serve debuggers only, and make the compiled form larger and slower to load.
    config.generate_address_map(false).native_unwind_info(false);
    config
}

/// Covers wasmtime's version, its settings and the processor's features.
pub fn fingerprint(engine: &Engine) -> u64 {
    let mut hasher = Xxh3::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    hasher.digest()
}
