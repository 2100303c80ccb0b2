//! Which files a compaction picks, and what it makes of them.

mod picking;
mod rewriting;
mod steps;
