//! `precompile lakelet.wasm` writes `lakelet.cwasm`, which the host's build script embeds.
//!
//! The file is wasmtime's machine code, then a hash of wasmtime's settings, and then one of the component.

#[path = "../lakelet/src/sandbox/engine.rs"]
mod engine;

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use wasmtime::{Engine, Result, format_err};
use xxhash_rust::xxh3::xxh3_128;

fn main() -> Result<()> {
    let source = PathBuf::from(std::env::args_os().nth(1).ok_or_else(|| format_err!("name the component"))?);
    // Other systems do not let a program make its own constants executable.
    if OS != "linux" {
        return Ok(());
    }
    let (engine, wasm, target) = (portable_engine()?, fs::read(&source)?, source.with_extension("cwasm"));
    let hashes = [&engine::fingerprint(&engine).to_le_bytes()[..], &xxh3_128(&wasm).to_le_bytes()].concat();
    if fs::read(&target).is_ok_and(|earlier| earlier.ends_with(&hashes)) {
        return Ok(());
    }
    fs::write(&target, [engine.precompile_component(&wasm)?, hashes].concat())?;
    // Cargo cannot watch a file that is not there, so the build script hears of a new one through the component.
    Ok(File::open(&source)?.set_modified(SystemTime::now())?)
}

/// For any processor of the last ten years, and not just this machine's.
fn portable_engine() -> Result<Engine> {
    let mut config = engine::config(true);
    config.target(&format!("{ARCH}-unknown-linux-gnu"))?;
    if ARCH == "x86_64" {
        // SAFETY: wasmtime refuses to load the code on a processor that lacks one of these.
        unsafe { config.cranelift_flag_enable("x86-64-v3").cranelift_flag_enable("has_avx") };
    }
    Engine::new(&config)
}
