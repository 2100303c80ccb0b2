//! Embeds the component: the file that `LAKELET_COMPONENT` names, that of a packaged crate, or a build of `guest/`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const GUEST_SOURCES: [&str; 5] = ["guest", "wit", "scripts", "Cargo.toml", "Cargo.lock"];

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error={error}");
        std::process::exit(1);
    }
}

fn embed() -> Result<(), Box<dyn Error>> {
    let own = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let root = own.join("../..").canonicalize()?;
    // Cargo leaves this file in a package, so a stray component in a checkout is never taken.
    let packaged = own.join("Cargo.toml.orig").exists().then(|| own.join("lakelet.wasm"));
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let embedded = out.join("lakelet.wasm");

    let given = setting("LAKELET_COMPONENT").or(packaged).map(|given| root.join(given));
    match &given {
        Some(given) => {
            println!("cargo::rerun-if-changed={}", given.display());
            let bytes = fs::read(given).map_err(|error| format!("the component {}: {error}", given.display()))?;
            fs::write(&embedded, bytes)?;
        }
        None => build_guest(&root, &out, &embedded)?,
    }
    // Hashed here so that no run has to read the component to find its compiled form.
    let hash = xxhash_rust::xxh3::xxh3_128(&fs::read(&embedded)?);
    println!("cargo::rustc-env=LAKELET_COMPONENT_HASH={hash:032x}");
    fs::write(out.join("lakelet.cwasm"), given.and_then(|given| machine_code(&given, hash)).unwrap_or_default())?;
    Ok(())
}

/// What `host/precompile` left beside the component, unless it was made from another.
fn machine_code(component: &Path, hash: u128) -> Option<Vec<u8>> {
    let path = component.with_extension("cwasm");
    let file = fs::read(&path).ok()?;
    println!("cargo::rerun-if-changed={}", path.display());
    let (code, _settings) = file.strip_suffix(&hash.to_le_bytes())?.split_last_chunk::<8>()?;
    Some(code.to_vec())
}

fn setting(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn build_guest(root: &Path, out: &Path, embedded: &Path) -> Result<(), Box<dyn Error>> {
    for source in GUEST_SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    println!("cargo::rerun-if-env-changed=LAKELET_PROFILE");

    let mut script = Command::new("bash");
    script.current_dir(root).arg("scripts/build-component").arg("lakelet-guest").arg(embedded);
    // Cargo marks its own checkouts of git dependencies, which a build must not write to.
    if setting("LAKELET_WASM_TARGET_DIR").is_none() && root.join(".cargo-ok").exists() {
        script.env("LAKELET_WASM_TARGET_DIR", out.join("wasm"));
    }
    // Our standard output is for instructions to cargo.
    let status = script.stdout(std::io::stderr()).status().map_err(|error| format!("cannot run bash: {error}"))?;
    if !status.success() {
        return Err("the component did not build; the cause is below. LAKELET_COMPONENT may name a built one".into());
    }
    Ok(())
}
