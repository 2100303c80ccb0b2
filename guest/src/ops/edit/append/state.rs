//! All that a statement does at one head, and how it catches up with a later one.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::MergeCounts;

use super::bins::chosen;
use super::join::Join;
use super::round::Round;
use super::wanted::Wanted;
use super::{Candidate, Context, Outcome};
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::ops::edit::clauses::{MergeClauses, When};
use crate::ops::edit::{Edit, MergeSource, not_inserted};
use crate::table::read::{Filter, Matches};
use crate::table::transaction::Base;
use crate::table::{Deletions, Head, Scope, Span};
use crate::write::{Rewritten, rewrite};

pub struct State<'a> {
    context: &'a Context<'a>,
    edit: &'a Edit<'a>,
    join: Option<Join<'a>>,
    /// In place of clauses.
    pub wanted: Option<Wanted>,
    owner: Id,
    /// The head of which it is true.
    base: Option<Base>,
    pub outcomes: Vec<Outcome>,
    /// For each round, the files of the rows that left their spans.
    moved: Vec<Rewritten>,
    inserted: Option<Inserted>,
}

struct Inserted {
    /// The source rows that had a match.
    despite: Vector,
    rows: u64,
    files: Rewritten,
}

impl<'a> State<'a> {
    pub fn new(context: &'a Context, edit: &'a Edit, owner: Id) -> Result<Self> {
        let join =
            edit.source.zip(edit.clauses.merge.as_ref()).map(|(source, merge)| Join::new(context, source, merge));
        let (wanted, base, outcomes, moved, inserted) = Default::default();
        Ok(Self { context, edit, join: join.transpose()?, wanted, owner, base, outcomes, moved, inserted })
    }

    /// After a failure it is true of no head, but can still catch up or be discarded.
    pub fn catch_up(&mut self, head: &Head) -> Result<()> {
        let base = Base::of(head.0.as_ref());
        if self.base.take_if(|known| *known != base).is_none() && self.base.is_some() {
            return Ok(());
        }
        let mut spans = self.candidates(head)?;
        self.drop_outdated(&spans);
        let known: BTreeSet<_> = self.outcomes.iter().map(name).collect();
        spans.retain(|(_, fresh)| !known.contains(name(fresh)));
        let Self { context, edit, owner, .. } = *self;
        let wanted = self.wanted.as_ref().map(|wanted| (wanted, self.taken()));
        let round = Round { context, edit, join: self.join.as_ref(), wanted, owner, head, number: self.moved.len() };
        let (outcomes, moved) = round.run(spans)?;
        self.outcomes.extend(outcomes);
        self.moved.push(moved);
        if let Some((source, merge)) = edit.source.zip(edit.clauses.merge.as_ref()) {
            self.insert(head, source, merge)?;
        }
        self.base = Some(base);
        Ok(())
    }

    /// The spans that may have a row to match or to change, each with an outcome that is yet to be filled in.
    fn candidates(&self, head: &Head) -> Result<Vec<(Candidate, Outcome)>> {
        let Context { table, layout, clauses, filter, has_vectors, .. } = self.context;
        let files = |filter: Option<&Filter>| match filter {
            Some(filter) => filter.plan(head, &Scope::Table).map(|plan| plan.files),
            None => table.live_files(layout, head, &Scope::Table),
        };
        let (mut spans, mut places) = (Vec::new(), BTreeMap::new());
        let of_join = self.join.as_ref().filter(|join| !join.is_empty).map(|join| &join.filter);
        if let Some(filter) = of_join.or(self.wanted.as_ref().map(|wanted| &wanted.filter)) {
            for span in Span::all(layout, files(filter.as_deref())?)? {
                places.insert(span.anchor().file.name.clone(), spans.len());
                spans.push((Candidate { joins: true, rest: Matches::None }, span));
            }
        }
        if clauses.rest.is_some() {
            for span in Span::all(layout, files(filter.as_deref())?)? {
                let rest = filter.as_ref().map_or(Ok(Matches::All), |filter| filter.of_file(span.anchor()))?;
                match places.get(&span.anchor().file.name) {
                    Some(&place) => spans[place].0.rest = rest,
                    None => spans.push((Candidate { joins: false, rest }, span)),
                }
            }
        }
        let index = if *has_vectors { table.index_files(head)? } else { Vec::new() };
        let names: Vec<_> = spans.iter().map(|(_, span)| span.anchor().file.name.as_str()).collect();
        let vectors = Deletions::new(layout, &index)?.read(&table.storage, &names)?;
        let begin = |((candidate, span), masked)| (candidate, Outcome::new(span, masked));
        Ok(spans.into_iter().zip(vectors).map(begin).collect())
    }

    /// Spans whose moved rows share files go together.
    fn drop_outdated(&mut self, spans: &[(Candidate, Outcome)]) {
        let now: BTreeMap<_, _> = spans.iter().map(|(_, fresh)| (name(fresh), fresh)).collect();
        let holds = |it: &Outcome| now.get(name(it)).is_some_and(|now| it.holds_for(&now.span, &now.masked));
        let rounds: BTreeSet<_> = self.outcomes.iter().filter(|it| !holds(it)).filter_map(|it| it.moved_in).collect();
        let is_outdated = |it: &mut Outcome| !holds(it) || it.moved_in.is_some_and(|round| rounds.contains(&round));
        let mut paths: Vec<_> = self.outcomes.extract_if(.., is_outdated).flat_map(|outcome| outcome.paths).collect();
        paths.extend(rounds.iter().flat_map(|&round| std::mem::take(&mut self.moved[round]).paths));
        self.context.table.storage.discard(&paths);
    }

    fn insert(&mut self, head: &Head, source: &MergeSource, merge: &MergeClauses) -> Result<()> {
        let Context { table, layout, .. } = self.context;
        let matched = self.taken();
        if let Some(outdated) = self.inserted.take_if(|inserted| inserted.despite != matched) {
            table.storage.discard(&outdated.files.paths);
        }
        if self.inserted.is_some() || matched.len() == source.rows || matches!(merge.insert_if, When::Never) {
            return Ok(());
        }
        let (mut first, mut count) = (0, 0);
        let files = rewrite(table, layout, (self.owner, head), self.edit.workspace, &mut |rewriter| {
            for batch in 0..source.batches.count() {
                let columns = source.batches.get(batch)?;
                let start = first;
                first += columns[0].len() as u64;
                let numbers: Vec<_> = (start..first).filter(|&number| !matched.contains(number)).collect();
                if numbers.is_empty() {
                    continue;
                }
                let columns = chosen(&columns, numbers.iter().map(|number| (number - start) as u32).collect())?;
                let wanted =
                    merge.inserts(numbers.len(), &|slot| columns[slot].clone()).map_err(|error| {
                        match error.place.row {
                            Some(row) => error.at_index(numbers[row as usize - 1] as usize),
                            None => error,
                        }
                    })?;
                let rows: Vec<_> = wanted.set_indices().map(|row| row as u32).collect();
                if !rows.is_empty() {
                    count += rows.len() as u64;
                    let written =
                        source.to_insert(chosen(&columns, rows.clone())?).and_then(|it| rewriter.write(it, None));
                    written.map_err(|error| not_inserted(error, &|row| numbers[rows[row] as usize] as i64))?;
                }
            }
            Ok(())
        })?;
        self.inserted = Some(Inserted { despite: matched, rows: count, files });
        Ok(())
    }

    /// The numbers of the source's rows, or of the wanted ones, that have a match.
    pub fn taken(&self) -> Vector {
        let cancelled = self.wanted.as_ref().map(|wanted| wanted.cancelled.clone()).unwrap_or_default();
        self.outcomes.iter().fold(cancelled, |all, outcome| all | &outcome.sources)
    }

    pub fn counts(&self) -> MergeCounts {
        MergeCounts {
            updated: self.outcomes.iter().map(|outcome| outcome.updated).sum(),
            inserted: self.inserted.as_ref().map_or(0, |inserted| inserted.rows),
            deleted: self.outcomes.iter().map(|outcome| outcome.deleted).sum(),
        }
    }

    fn appended_files(&self) -> impl Iterator<Item = &Rewritten> {
        self.moved.iter().chain(self.inserted.iter().map(|inserted| &inserted.files))
    }

    /// The files that go to the ends of their buckets.
    pub fn appended(&self) -> impl Iterator<Item = &Entry> {
        self.appended_files().flat_map(|files| &files.entries)
    }

    /// Of all its new files.
    pub fn paths(&self) -> Vec<String> {
        let of_spans = self.outcomes.iter().flat_map(|outcome| &outcome.paths);
        of_spans.chain(self.appended_files().flat_map(|files| &files.paths)).cloned().collect()
    }
}

fn name(outcome: &Outcome) -> &String {
    &outcome.span.anchor().file.name
}
