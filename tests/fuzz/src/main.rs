//! Each seed damages one file of a corpus, and then uses it as a user would. The guest runs natively, for speed.
//!
//! A finding is a panic, an `internal` error, a huge allocation or a hang. Any other error is a right answer.

mod damage;
mod events;
mod guards;
mod tables;
mod texts;
mod trials;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use trials::{Random, Seeds, Trial};

#[derive(Parser)]
#[command(about = "Feeds seeded damage to the guest's parsers")]
struct Arguments {
    target: Target,
    /// An unpacked archive of tests/golden
    corpus: PathBuf,
    #[command(flatten)]
    seeds: Seeds,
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
    /// Change events
    Events,
}

fn main() -> anyhow::Result<ExitCode> {
    let Arguments { target, corpus, seeds } = Arguments::parse();
    let trial = match target {
        Target::Tables => tables::files(&corpus)?,
        Target::Messages => tables::messages(&corpus)?,
        Target::Types => texts::types(),
        Target::Expressions => texts::expressions(),
        Target::Events => events::events(),
    };
    Ok(trials::run(seeds, trial))
}
