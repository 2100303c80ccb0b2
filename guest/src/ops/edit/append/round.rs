//! One round of a statement: from some spans to their outcomes, with all new files durable.

use super::job::{Done, Slice, Step};
use super::join::Join;
use super::wanted::Wanted;
use super::{Candidate, Context, Outcome, Work};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::format::deletion::Vector;
use crate::format::manifest::SOURCE_APPEND;
use crate::model::schema::{DATA_EVOLUTION, Layout};
use crate::ops::edit::Edit;
use crate::ops::edit::clauses::When;
use crate::rows::convert::without_row;
use crate::table::Head;
use crate::table::read::{Matches, copy_mark};
use crate::write::{
    Destination, Rewriter, Rewritten, RollingWriter, SpilledBatches, Workspace, check_members, rewrite,
};

pub struct Round<'a> {
    pub context: &'a Context<'a>,
    pub edit: &'a Edit<'a>,
    pub join: Option<&'a Join<'a>>,
    /// With the numbers of those that earlier rounds have found.
    pub wanted: Option<(&'a Wanted, Vector)>,
    pub owner: Id,
    pub head: &'a Head,
    pub number: usize,
}

impl Round<'_> {
    /// Also gives the files of the rows that left their spans. A failure leaves no file.
    pub fn run(&self, spans: Vec<(Candidate, Outcome)>) -> Result<(Vec<Outcome>, Rewritten)> {
        let mut works =
            spans.into_iter().map(|(candidate, outcome)| self.begin(candidate, outcome)).collect::<Result<Vec<_>>>()?;
        let join = self.join.filter(|_| works.iter().any(|work| work.candidate.joins));
        let _in_scratch = join.map(|join| join.run(self.context, &mut works)).transpose()?;
        self.wanted.iter().try_for_each(|(wanted, taken)| wanted.mark(self.context, &mut works, taken.clone()))?;
        self.decide(&mut works)?;
        works.iter_mut().try_for_each(|work| self.choose_way(work))?;
        if let Some(source) = self.edit.source {
            let updated = works.iter().filter(|work| work.outcome.updated > 0);
            let files: Vec<_> = updated.flat_map(|work| &work.outcome.span.files).collect();
            check_members(self.context.table, self.context.layout, &source.gaps.fields, &files)?;
        }
        let moved = self.change(&mut works);
        let outcomes: Vec<_> = works.into_iter().map(|work| work.outcome).collect();
        if moved.is_err() {
            self.context.table.storage.discard(&outcomes.iter().flat_map(|it| it.paths.clone()).collect::<Vec<_>>());
        }
        Ok((outcomes, moved?))
    }

    fn begin(&self, candidate: Candidate, mut outcome: Outcome) -> Result<Work> {
        let context = self.context;
        if candidate.rest == Matches::All && !candidate.joins && context.rest_deletes() {
            outcome.deleted = outcome.live().len();
            return Ok(Work { candidate, outcome, slices: Vec::new() });
        }
        let (room, given) = (context.memory / 4, self.edit.source.map_or(0, |source| source.rows));
        let wide = self.join.filter(|join| candidate.joins && join.bytes > room);
        let most_rows = wide.map_or(u64::MAX, |join| room / join.bytes.div_ceil(given));
        Ok(Work { candidate, slices: context.slices(&outcome.span, &outcome.masked, most_rows)?, outcome })
    }

    /// Reads only where a condition cannot be told from metadata.
    fn decide(&self, works: &mut [Work]) -> Result<()> {
        let (context, mut open) = (self.context, Vec::new());
        let merge = context.clauses.merge.as_ref();
        for Work { candidate, slices, .. } in works {
            for slice in slices {
                if candidate.rest == Matches::All {
                    let rest = slice.live() - &slice.joined;
                    *(if context.rest_deletes() { &mut slice.deleted } else { &mut slice.updated }) = rest;
                }
                match merge.map(|merge| (&merge.delete_if, &merge.update_if)) {
                    Some((When::Always, _)) => slice.deleted |= &slice.joined,
                    Some((When::Never, When::Always)) => slice.updated |= &slice.joined,
                    _ => {}
                }
                let rest = candidate.rest == Matches::Some;
                if rest || !slice.joined.is_empty() && merge.is_some_and(|merge| merge.has_conditions()) {
                    slice.step = Step::Decide { rest };
                    open.push(slice);
                }
            }
        }
        let mut found = Vec::new();
        context.run(
            (self.edit.workspace, "match"),
            &open.iter().map(|slice| &**slice).collect::<Vec<_>>(),
            &mut |_, done| {
                found.push(done);
                Ok(())
            },
        )?;
        for (slice, done) in open.into_iter().zip(found) {
            slice.deleted |= done.deleted;
            slice.updated |= done.updated;
        }
        Ok(())
    }

    fn choose_way(&self, Work { outcome, slices, .. }: &mut Work) -> Result<()> {
        let Context { layout, has_vectors, .. } = self.context;
        for slice in slices.iter() {
            outcome.deleted += slice.deleted.len();
            outcome.updated += slice.updated.len();
            outcome.matched |= &slice.joined | &slice.deleted | &slice.updated;
        }
        let (live, changing) = (outcome.live().len(), outcome.deleted + outcome.updated);
        let way = if changing == 0 || outcome.deleted == live {
            Step::Skip
        } else if layout.evolves() {
            Step::Overlay
        } else if *has_vectors && changing < live {
            Step::Move
        } else {
            Step::Copy
        };
        if way == Step::Overlay && outcome.deleted > 0 && !has_vectors {
            let message = format!("with `{DATA_EVOLUTION}`, deleting rows needs `deletion-vectors.enabled=true`");
            return Err(Error::unsupported(message).for_option("deletion-vectors.enabled"));
        }
        outcome.is_removed = way == Step::Copy || way == Step::Skip && changing > 0;
        for slice in slices {
            match way {
                Step::Overlay => outcome.masks |= &slice.deleted,
                Step::Move => outcome.masks |= &slice.deleted | &slice.updated,
                _ => {}
            }
            let is_idle = way == Step::Overlay && outcome.updated == 0 || way == Step::Move && slice.updated.is_empty();
            slice.step = if is_idle { Step::Skip } else { way };
        }
        Ok(())
    }

    fn change(&self, works: &mut [Work]) -> Result<Rewritten> {
        let (context, workspace) = (self.context, self.edit.workspace);
        let (mut slices, mut owners, mut outcomes) = (Vec::<&Slice>::new(), Vec::new(), Vec::new());
        for (number, Work { outcome, slices: its, .. }) in works.iter_mut().enumerate() {
            slices.extend(its.iter().filter(|slice| slice.step != Step::Skip));
            owners.resize(slices.len(), number);
            outcomes.push(outcome);
        }
        if slices.is_empty() {
            return Ok(Rewritten::default());
        }
        let layout = &if context.layout.evolves() { context.overlaid()?.1 } else { context.written.clone() };
        let mut open = None;
        let mut take = |rewriter: &mut Rewriter, place: usize, done: Done| {
            let outcome = &mut *outcomes[owners[place]];
            for path in &done.moved {
                outcome.moved_in = Some(self.number);
                rewriter.write(SpilledBatches::read(&context.scratch, path)?, None).map_err(without_row)?;
            }
            for segment in done.segments {
                let output = match &mut open {
                    Some(output) => output,
                    closed => closed.insert(self.output(layout, outcome)?),
                };
                output.add_segment(segment, &mut outcome.paths)?;
            }
            let ended = open.take_if(|_| owners.get(place + 1) != Some(&owners[place]));
            ended.map_or(Ok(()), |output| self.finish(layout, output, outcome))
        };
        let shared = Workspace { memory: workspace.memory / 2, ..workspace.clone() };
        let mut moved = rewrite(context.table, &context.written, (self.owner, self.head), &shared, &mut |rewriter| {
            context.run((workspace, "encode"), &slices, &mut |place, done| take(rewriter, place, done))
        })?;
        let left = outcomes.iter().filter(|outcome| outcome.moved_in.is_some());
        let oldest = left.map(|outcome| outcome.span.anchor().file.min_sequence).min().unwrap_or(0);
        for entry in moved.entries.iter_mut().filter(|_| layout.tracks_rows()) {
            entry.file.name_columns(layout);
            entry.file.min_sequence = oldest;
        }
        Ok(moved)
    }

    fn output<'l>(&self, layout: &'l Layout, outcome: &Outcome) -> Result<RollingWriter<'l>> {
        let (table, original) = (self.context.table, outcome.span.anchor());
        let destination = Destination {
            stem: format!("{}-{:016x}{}", self.owner, table.platform().random(), copy_mark(&original.file.name)),
            bucket: original.bucket_id(),
            total_buckets: original.total_buckets,
            level: 0,
            source: SOURCE_APPEND,
            memory: self.context.memory,
        };
        let output = RollingWriter::new(&table.storage, layout, layout.file_options(0)?, destination);
        Ok(if layout.evolves() { output.in_one_file() } else { output })
    }

    fn finish(&self, layout: &Layout, output: RollingWriter, outcome: &mut Outcome) -> Result<()> {
        let first = outcome.span.anchor().file.min_sequence;
        let mut next = first;
        for mut entry in output.finish(&mut outcome.paths)? {
            let file = &mut entry.file;
            if layout.tracks_rows() {
                // The commit puts its snapshot's id for a sequence number of 0.
                file.name_columns(layout);
                file.first_row_id = layout.evolves().then(|| outcome.span.ids().start);
                file.min_sequence = if layout.evolves() { 0 } else { first };
            } else {
                // The rows keep their place in the bucket's order.
                file.min_sequence = next;
                next = next.saturating_add_unsigned(file.rows);
                file.max_sequence = next - 1;
            }
            outcome.added.push(entry);
        }
        Ok(())
    }
}
