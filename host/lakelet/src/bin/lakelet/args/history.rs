//! The flags of `expire`, `rollback`, `tag` and `branch`, and those that choose a snapshot.

use clap::{ArgGroup, Args, Subcommand};
use lakelet::contract::{self, Millis};

use super::{LiveWriter, Retrying, Target, values};

#[derive(Args)]
#[group(multiple = false)]
pub struct Point {
    /// Use this snapshot in place of the newest
    #[arg(long, value_name = "N")]
    snapshot: Option<u64>,
    /// Use this tag's snapshot
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    /// Use the newest snapshot that is no later, such as '2026-03-01 12:00:00' (UTC) or 2026-03-01T12:00:00+01:00
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
}

impl Point {
    pub fn settings(&self) -> contract::Point {
        contract::Point { snapshot: self.snapshot, tag: self.tag.clone(), as_of: self.as_of.clone() }
    }
}

#[derive(Args)]
pub struct Expire {
    #[command(flatten)]
    pub target: Target,
    /// Leave exactly the newest N snapshots, or with --older-than at least so many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..1 << 62))]
    pub keep: Option<u64>,
    /// Remove the snapshots that were superseded this long ago
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub older_than: Option<Millis>,
    /// Remove at most N snapshots
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Say what would go, and remove nothing
    #[arg(long)]
    pub dry_run: bool,
    /// When to stop retrying the commit that drops expired partitions
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub commit_timeout: Option<Millis>,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}

#[derive(Args)]
#[command(group = ArgGroup::new("earlier").args(["snapshot", "tag", "as_of"]).required(true))]
pub struct Rollback {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub point: Point,
    #[command(flatten)]
    pub retrying: Retrying,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}

#[derive(Args)]
pub struct Named {
    #[command(flatten)]
    pub target: Target,
    /// Up to 200 bytes, with no slash, backslash or colon
    pub name: String,
}

#[derive(Subcommand)]
pub enum Tag {
    /// Name a snapshot, by default the newest, and keep its files
    Create {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        point: Point,
        /// Let the tag expire after this long [default: the table's tag.default-time-retained, or never]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        retain: Option<Millis>,
    },
    /// Delete a tag, and the files that only it needs
    Delete(Named),
    /// List the tags
    List(Target),
}

#[derive(Subcommand)]
pub enum Branch {
    /// Make a branch
    Create {
        #[command(flatten)]
        named: Named,
        /// Begin with this tag's rows [default: none, so the branch is empty]
        #[arg(long, value_name = "NAME")]
        tag: Option<String>,
    },
    /// Delete a branch, and the files that only it needs
    Delete(Named),
    /// Give the main branch this branch's rows, as a new snapshot
    FastForward {
        #[command(flatten)]
        named: Named,
        /// Go ahead although that undoes what was written to the main branch since this one began
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        retrying: Retrying,
        #[command(flatten)]
        live_writer: LiveWriter,
    },
    /// List the branches
    List(Target),
}
