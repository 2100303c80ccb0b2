//! The rules of a commit, each on a small table in memory. The simulator tries them under faults and races.

mod exactly_once;
mod metadata;
mod ordering;
mod positions;
mod renames;
mod shortcuts;
