//! The commands.

mod alter;
mod backup;
mod catalog;
mod changes;
mod commit;
mod compact;
mod convert;
mod create;
mod edit;
mod erase;
mod health;
mod history;
mod ingest;
mod ingest_schema;
mod inspect;
mod load;
mod maintain;
mod message_file;
mod print;
mod removal;
mod repair;
mod rescale;
mod scan;
mod show;
mod sync;
mod two_phase;
mod write;

use clap::CommandFactory;
use lakelet::Report;
use serde_json::Value;

use crate::args::{Cli, Command};
use crate::context::Context;
use crate::failure::Result;

/// The exit status when a staged file was not loaded, a table is no longer mirrored, or a table's upkeep failed.
const DONE_IN_PART: u8 = 5;

/// What a command has to say, to programs and to people.
pub struct Outcome {
    pub report: Value,
    pub text: String,
    pub status: u8,
}

impl Outcome {
    fn new<T>(report: &Report<T>, text: impl FnOnce(&T) -> String) -> Self {
        Self::of_json(report.json().clone(), text(report))
    }

    fn of_json(report: Value, text: String) -> Self {
        Self { report, text, status: 0 }
    }
}

/// Runs a command. One that prints data has no outcome.
pub fn run(command: Command, context: Context) -> Result<Option<Outcome>> {
    let outcome = match command {
        Command::Create(args) => create::run(&args, &context),
        Command::Write(args) => write::run(&args, &context.with_threads(args.rows.resources.threads)),
        Command::Merge(args) => edit::merge(&args, &context.with_threads(args.resources.threads)),
        Command::Update(args) => edit::update(&args, &context.with_threads(args.edit.resources.threads)),
        Command::Delete(args) => edit::delete(&args, &context.with_threads(args.resources.threads)),
        Command::Prepare(args) => two_phase::prepare(&args, &context.with_threads(args.rows.resources.threads)),
        Command::Commit(args) => two_phase::commit(&args, &context),
        Command::Abort(args) => two_phase::abort(&args, &context),
        Command::Stage(args) => ingest::stage(&args, &context),
        Command::Ingest(args) => ingest::ingest(&args, &context.with_threads(args.resources.threads)),
        Command::Convert(args) => convert::run(&args, &context.with_threads(args.resources.threads)),
        Command::Sync(args) => sync::run(&args, &context.with_threads(args.resources.threads)),
        Command::Truncate(args) => removal::truncate(&args, &context),
        Command::Alter(args) => alter::run(&args, &context),
        Command::Compact(args) => compact::run(&args, &context.with_threads(args.resources.threads)),
        Command::Rescale(args) => rescale::run(&args, &context.with_threads(args.resources.threads)),
        Command::Erase(args) => erase::run(&args, &context),
        Command::Expire(args) => history::expire(&args, &context),
        Command::Rollback(args) => history::rollback(&args, &context),
        Command::Tag(args) => history::tag(&args, &context),
        Command::Branch(args) => history::branch(&args, &context),
        Command::Clean(args) => removal::clean(&args, &context),
        Command::Maintain(args) => maintain::run(&args, &context.with_threads(args.resources.threads)),
        Command::Health(args) => health::health(&args, &context),
        Command::Consumer(args) => health::consumer(&args, &context),
        Command::Backup(args) => backup::backup(&args, &context),
        Command::Restore(args) => backup::restore(&args, &context),
        Command::Database(args) => catalog::database(&args, &context),
        Command::Table(args) => catalog::table(&args, &context),
        Command::Show(args) => show::run(&args, &context),
        Command::Log(args) => inspect::log(&args, &context),
        Command::Files(args) => inspect::files(&args, &context),
        Command::Verify(args) => inspect::verify(&args, &context),
        Command::Repair(args) => repair::run(&args, &context.with_threads(args.resources.threads)),
        Command::Scan(args) => return scan::run(&args, &context.with_threads(args.threads)).map(|()| None),
        Command::Changes(args) => return changes::run(&args, &context).map(|()| None),
        Command::Completions { shell } => return completions(shell).map(|()| None),
    };
    outcome.map(Some)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // clap_complete panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "lakelet", &mut script);
    print::Output::default().finish_with(&script)
}
