//! The flags of `repair`.

use clap::Args;

use super::{LiveWriter, Resources, Retrying, Target};

pub const EXAMPLES: &str = "\
A streaming job that does not know of another writer's commits can leave a key live twice, or out of the hash \
index. `verify` finds that. Stop the job first, and start it again afterwards.

Examples:
  lakelet repair warehouse/shop.db/orders --dry-run
  lakelet repair warehouse/shop.db/orders";

#[derive(Args)]
pub struct Repair {
    #[command(flatten)]
    pub target: Target,
    /// Say what would be mended, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub retrying: Retrying,
    #[command(flatten)]
    pub live_writer: LiveWriter,
}
