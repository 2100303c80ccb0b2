//! A statement on an append table, which copies, masks or overlays the files that hold a row to change.
//!
//! Each span of files has an outcome of its own. So after a rival's commit, only the spans that it added or changed
//! are done again. A round on some spans has three stages: `join` pairs their rows with the source's, `decide` finds
//! the rows to delete and to update, and `change` encodes what replaces them. The last two are jobs on slices.

mod bins;
mod bounds;
mod change;
mod commit;
mod decide;
mod digest;
mod job;
mod join;
mod retract;
mod round;
mod rows;
mod state;
mod wanted;

use std::rc::Rc;

pub use commit::commit_at;
pub use job::work;
pub use retract::retracting;

use self::job::Slice;
use self::rows::vector_of;
use super::clauses::Clauses;
use crate::base::env::Storage;
use crate::base::error::Result;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::model::schema::{EngineOptions, Layout};
use crate::rows::expression::Assignment;
use crate::table::read::{Filter, Matches};
use crate::table::{Span, Table};

/// What a statement and its jobs know.
struct Context<'a> {
    table: &'a Table,
    layout: &'a Layout,
    /// That of the files of copied and moved rows.
    written: Layout,
    clauses: &'a Clauses,
    /// The condition on the rows that no source row matches.
    filter: Option<Rc<Filter>>,
    has_vectors: bool,
    scratch: Storage,
    /// The whole statement's.
    memory: u64,
}

/// Why a span must be looked at.
#[derive(Clone, Copy)]
struct Candidate {
    /// Whether the source may match some of its rows.
    joins: bool,
    /// Which of its other rows are to change.
    rest: Matches,
}

/// What a statement does to one span.
struct Outcome {
    span: Span,
    /// The rows that were masked when it was read.
    masked: Vector,
    /// The rows that the source matched or that change.
    matched: Vector,
    /// The numbers of the source rows that matched.
    sources: Vector,
    updated: u64,
    deleted: u64,
    is_removed: bool,
    /// The rows that are newly masked.
    masks: Vector,
    /// Its copies, or the file that lies over it.
    added: Vec<Entry>,
    paths: Vec<String>,
    /// The round whose files hold rows that left it.
    moved_in: Option<usize>,
}

/// A span in a round.
struct Work {
    candidate: Candidate,
    outcome: Outcome,
    slices: Vec<Slice>,
}

impl<'a> Context<'a> {
    fn new(table: &'a Table, layout: &'a Layout, clauses: &'a Clauses, scratch: Storage, memory: u64) -> Result<Self> {
        let condition = clauses.rest.as_ref().and_then(|rest| rest.condition.clone());
        Ok(Self {
            table,
            layout,
            written: if layout.tracks_rows() && !layout.evolves() { layout.with_lineage() } else { layout.clone() },
            clauses,
            filter: condition.map(|condition| Filter::new(table, layout, condition)),
            has_vectors: EngineOptions::new(&layout.schema)?.deletion_vectors,
            scratch,
            memory,
        })
    }

    /// Those of a statement without a source.
    fn assignments(&self) -> &'a [Assignment] {
        self.clauses.rest.as_ref().and_then(|rest| rest.set.as_deref()).unwrap_or_default()
    }

    fn rest_deletes(&self) -> bool {
        self.clauses.rest.as_ref().is_some_and(|rest| rest.set.is_none())
    }
}

impl Outcome {
    fn new(span: Span, masked: Vector) -> Self {
        let (matched, sources, masks, added, paths) = Default::default();
        Self {
            span,
            masked,
            matched,
            sources,
            updated: 0,
            deleted: 0,
            is_removed: false,
            masks,
            added,
            paths,
            moved_in: None,
        }
    }

    fn live(&self) -> Vector {
        vector_of(0..self.span.anchor().file.rows) - &self.masked
    }

    /// Whether it is still the outcome of a span of the same anchor. Rivals may have masked rows that play no part.
    fn holds_for(&self, span: &Span, masked: &Vector) -> bool {
        let gone = masked - &self.masked;
        *span == self.span
            && self.masked.is_subset(masked)
            && (gone.is_empty() || !self.is_removed && gone.is_disjoint(&self.matched))
    }
}
