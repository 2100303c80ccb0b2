//! One seed drives writers, cleaners, expiry, a reader and another engine over a store in
//! memory. They switch at storage calls, which crash, stall, fail and lose replies.
//! Afterwards every snapshot must equal a model that applies the commits in order.

mod actors;
mod altering;
mod backups;
mod beside;
mod foreign;
mod history;
mod job;
mod model;
mod reading;
mod run;
mod scheduler;
mod shapes;
mod staging;
mod statement;
mod store;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;

use crate::actors::traps::Trap;
use crate::run::Config;
use crate::world::Sabotage;

#[derive(Parser)]
#[command(about = "Runs lakelet's protocols under seeded faults, against a model")]
struct Arguments {
    /// Which protocols to run
    #[arg(long, value_enum, default_value_t)]
    scenario: Scenario,
    /// How many seeds to run
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Save each table as DIR/sim.db/seed_N, and the model's rows as DIR/seed_N.json
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// Take a safeguard out, so that seeds fail
    #[arg(long, value_enum)]
    without: Option<Sabotage>,
    /// Run one race with expiry at each of its storage calls, in place of random faults
    #[arg(long, value_enum)]
    trap: Option<Trap>,
    /// Print every storage call and outcome
    #[arg(long)]
    trace: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Scenario {
    #[default]
    Commits,
    /// Commits, beside another engine's streaming job
    Job,
    /// Commits, among them deletes, updates and merges
    Statements,
    Ingest,
    Backup,
}

impl Scenario {
    fn run(self, seed: u64, config: &Config) -> Result<Counts, String> {
        match self {
            Self::Commits => run::run(seed, config),
            Self::Job => run::run(seed, config).map_err(|fault| format!("{fault} (with --scenario job)")),
            Self::Statements => run::run(seed, config).map_err(|fault| format!("{fault} (with --scenario statements)")),
            Self::Ingest => staging::run(seed, config).map_err(|fault| format!("{fault} (with --scenario ingest)")),
            Self::Backup => backups::run(seed, config).map_err(|fault| format!("{fault} (with --scenario backup)")),
        }
    }
}

/// How often each kind of event happened.
type Counts = BTreeMap<&'static str, u64>;

/// Stops at the first failure.
fn run_seeds(seeds: Range<u64>, config: &Config) -> Result<Counts, String> {
    let shared = Mutex::new((seeds, Ok(Counts::new())));
    let next_seed = || {
        let (seeds, result) = &mut *shared.lock().unwrap();
        result.as_ref().ok().and_then(|_| seeds.next())
    };
    let work = || {
        while let Some(seed) = next_seed() {
            let outcome = config.scenario.run(seed, config);
            match (outcome, &mut shared.lock().unwrap().1) {
                (Ok(run), Ok(total)) => {
                    run.into_iter().for_each(|(event, count)| *total.entry(event).or_default() += count)
                }
                (Err(fault), result @ Ok(_)) => {
                    *result =
                        Err(format!("seed {seed}: {fault}\nreplay it with: simulate --from {seed} --seeds 1 --trace"));
                }
                (_, Err(_)) => {}
            }
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    shared.into_inner().unwrap().1
}

fn main() -> ExitCode {
    let Arguments { scenario, seeds, from, export, without, trap, trace } = Arguments::parse();
    match run_seeds(from..from + seeds, &Config { scenario, export, sabotage: without, trap, trace }) {
        Ok(counts) => {
            counts.iter().for_each(|(event, count)| println!("{count:>10}  {event}"));
            println!("{seeds} seeds passed");
            ExitCode::SUCCESS
        }
        Err(fault) => {
            eprintln!("{fault}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_promise_holds_under_faults() {
        let counts = run_seeds(0..400, &Config::default()).unwrap_or_else(|fault| panic!("{fault}"));
        for event in [
            "crashes",
            "lost replies",
            "repeats recognised",
            "files rebased",
            "barriers",
            "refusals",
            "expiries",
            "snapshots expired",
            "tags",
            "branches",
            "rollbacks",
            "compactions",
            "changelogs replayed",
        ] {
            assert!(counts.contains_key(event), "no seed had {event}");
        }
    }

    #[test]
    fn each_race_with_expiry_needs_its_safeguard() {
        for (trap, sabotages) in [
            (Trap::Sleeper, &[Sabotage::FreedIds][..]),
            (Trap::Repeat, &[Sabotage::ExpiredLedger, Sabotage::EndedLeases]),
            (Trap::Tag, &[Sabotage::Pins]),
        ] {
            let config = |sabotage| Config { trap: Some(trap), sabotage, ..Config::default() };
            run_seeds(0..12, &config(None)).unwrap_or_else(|fault| panic!("{trap:?}: {fault}"));
            for &sabotage in sabotages {
                assert!(run_seeds(0..100, &config(Some(sabotage))).is_err(), "nothing went wrong without {sabotage:?}");
            }
        }
    }

    #[test]
    fn nothing_is_lost_beside_a_streaming_job_and_each_safeguard_is_needed() {
        let config = |sabotage| Config { scenario: Scenario::Job, sabotage, ..Config::default() };
        let counts = run_seeds(0..150, &config(None)).unwrap_or_else(|fault| panic!("{fault}"));
        for event in ["checkpoints of the job", "snapshots replaced", "commits acknowledged", "refusals"] {
            assert!(counts.contains_key(event), "no seed had {event}");
        }
        for sabotage in [Sabotage::RenameWait, Sabotage::TemporaryFiles, Sabotage::LiveWriters] {
            assert!(run_seeds(0..150, &config(Some(sabotage))).is_err(), "nothing went wrong without {sabotage:?}");
        }
    }

    #[test]
    fn each_statement_acts_as_if_it_ran_alone() {
        let config = Config { scenario: Scenario::Statements, ..Config::default() };
        let counts = run_seeds(0..50, &config).unwrap_or_else(|fault| panic!("{fault}"));
        for event in ["crashes", "rows updated", "rows deleted", "statements that met a rival", "changelogs replayed"] {
            assert!(counts.contains_key(event), "no seed had {event}");
        }
        assert!(run_seeds(0..50, &Config { sabotage: Some(Sabotage::Ledger), ..config }).is_err());
    }

    #[test]
    fn a_statement_meets_a_change_of_columns_just_before_its_first_row() {
        run::run(161, &Config { scenario: Scenario::Statements, ..Config::default() }).unwrap();
    }

    #[test]
    fn staged_files_land_once_and_need_the_ledger_for_it() {
        let config = Config { scenario: Scenario::Ingest, ..Config::default() };
        let counts = run_seeds(0..150, &config).unwrap_or_else(|fault| panic!("{fault}"));
        for event in
            ["crashes", "files set aside", "removals finished by another", "names used again before their removal"]
        {
            assert!(counts.contains_key(event), "no seed had {event}");
        }
        assert!(run_seeds(0..150, &Config { sabotage: Some(Sabotage::Ledger), ..config }).is_err());
    }

    #[test]
    fn backups_and_restores_are_whole_or_absent() {
        let config = Config { scenario: Scenario::Backup, ..Config::default() };
        let counts = run_seeds(0..100, &config).unwrap_or_else(|fault| panic!("{fault}"));
        for event in ["crashes", "files that a backup did not copy again", "restores checked"] {
            assert!(counts.contains_key(event), "no seed had {event}");
        }
        assert!(run_seeds(0..100, &Config { sabotage: Some(Sabotage::ConditionalPublish), ..config }).is_err());
    }

    #[test]
    fn a_seed_replays_exactly() {
        for seed in 0..5 {
            assert_eq!(run::run(seed, &Config::default()), run::run(seed, &Config::default()));
        }
    }

    #[test]
    fn a_missing_safeguard_is_caught() {
        for sabotage in [Sabotage::Barriers, Sabotage::TransactionIds, Sabotage::Ledger, Sabotage::ConditionalPublish] {
            let config = Config { sabotage: Some(sabotage), ..Config::default() };
            assert!(run_seeds(0..400, &config).is_err(), "nothing went wrong without {sabotage:?}");
        }
    }
}
