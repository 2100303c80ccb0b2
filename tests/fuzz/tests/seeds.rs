//! Runs the guest's targets on the golden tables. `make fuzz` runs more seeds.
#![allow(clippy::unwrap_used, unused_crate_dependencies)]

use std::process::Command;

fn damage_is_refused_or_harmless(target: &str) {
    let seeds: u64 = std::env::var("LAKELET_FUZZ_SEEDS").map_or(1000, |count| count.parse().unwrap());
    let corpus = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/../golden/0.1.0.tar.xz");
    assert!(Command::new("tar").args(["-xf", archive, "-C"]).arg(corpus.path()).status().unwrap().success());

    let mut fuzz = Command::new(env!("CARGO_BIN_EXE_fuzz"));
    let output = fuzz.arg(target).arg(corpus.path()).arg(format!("--seeds={seeds}")).output().unwrap();
    let told = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{told}{}", String::from_utf8_lossy(&output.stderr));
    let refused: u64 = told.split(" refused").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(0 < refused && refused < seeds, "{told}");
}

#[test]
fn tables() {
    damage_is_refused_or_harmless("tables");
}

#[test]
fn messages() {
    damage_is_refused_or_harmless("messages");
}

#[test]
fn types() {
    damage_is_refused_or_harmless("types");
}

#[test]
fn expressions() {
    damage_is_refused_or_harmless("expressions");
}

#[test]
fn events() {
    damage_is_refused_or_harmless("events");
}
