//! Each seed damages one file of a corpus, and then uses it as a user would. The guest runs natively, for speed.
//!
//! A finding is a panic, an `internal` error, a huge allocation or a hang. Any other error is a right answer.

mod damage;
mod guards;
#[cfg(feature = "inputs")]
mod inputs;
mod tables;
mod texts;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

type Random = Xoshiro256PlusPlus;

#[derive(Parser)]
#[command(about = "Feeds seeded damage to lakelet's parsers")]
struct Arguments {
    target: Target,
    /// An unpacked archive of tests/golden; for `inputs`, a folder of input files
    corpus: PathBuf,
    /// How many seeds to run
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// Schemas, snapshots, manifests and their binary rows, index files, data files and our records
    Tables,
    /// Commit messages, with their checksums mended
    Messages,
    /// Columns and types in SQL
    Types,
    /// Conditions in SQL
    Expressions,
    /// Input files without an extension, so that their format is sniffed
    #[cfg(feature = "inputs")]
    Inputs,
}

/// Gives whether the damage was refused.
type Trial = Box<dyn Fn(&mut Random) -> bool>;

fn main() -> anyhow::Result<ExitCode> {
    let Arguments { target, corpus, seeds, from } = Arguments::parse();
    let trial = match target {
        Target::Tables => tables::files(&corpus)?,
        Target::Messages => tables::messages(&corpus)?,
        Target::Types => texts::types(),
        Target::Expressions => texts::expressions(),
        #[cfg(feature = "inputs")]
        Target::Inputs => inputs::inputs(&corpus)?,
    };
    guards::install();
    let (mut refused, mut findings) = (0, BTreeMap::<String, Vec<String>>::new());
    for seed in from..from.saturating_add(seeds) {
        match guards::run(seed, || trial(&mut Random::seed_from_u64(seed))) {
            Ok(was_refused) => refused += u64::from(was_refused),
            Err((place, detail)) => findings.entry(place).or_default().push(detail),
        }
    }
    for (place, details) in &findings {
        println!("{place}, {} times; {}", details.len(), details[0]);
    }
    println!("{seeds} seeds, {refused} refused, {} findings", findings.len());
    Ok(if findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
