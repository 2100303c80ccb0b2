//! The part of a key table that a statement reads, and whether later commits have left it alone.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Int64Array};
use arrow_row::{RowConverter, SortField};
use xxhash_rust::xxh64::xxh64;

use super::search::Search;
use super::sections::{Others, files, sections};
use super::sought::{Spans, Unsorted, whole_key};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::request::Precondition;
use crate::format::manifest::Entry;
use crate::model::schema::Layout;
use crate::ops::edit::Edit;
use crate::rows::expression::Condition;
use crate::rows::sort_merge::{Merger, retracts};
use crate::table::read::{Filter, Matches, visit_columns};
use crate::table::{Head, Table};
use crate::write::Workspace;

pub struct ReadSet {
    layout: Layout,
    workspace: Workspace,
    key: Vec<usize>,
    spelling: RowConverter,
    /// Present if the statement has a clause for rows that are not sought, with that one's condition.
    rest: Option<Option<Rc<Filter>>>,
    spans: RefCell<Vec<Rc<Spans>>>,
    /// Of the keys that were sought or changed, unless they are too many to hold.
    hashes: RefCell<Option<Vec<u64>>>,
    /// The newest snapshot that is known to have the rows that were read.
    holds_at: RefCell<Head>,
    is_stale: Cell<bool>,
}

impl ReadSet {
    pub fn new(edit: &Edit, head: &Head) -> Result<Self> {
        let (layout, key) = (edit.layout, whole_key(edit.layout));
        let order = key.iter().map(|&place| SortField::new(layout.fields()[place].data_type.kind.arrow_type()));
        let filter = |condition: Condition| Filter::new(&edit.session.table, layout, condition);
        Ok(Self {
            layout: layout.clone(),
            workspace: edit.workspace.clone(),
            spelling: RowConverter::new(order.collect())?,
            key,
            rest: edit.clauses.rest.as_ref().map(|rest| rest.condition.clone().map(filter)),
            spans: RefCell::default(),
            hashes: Some(Vec::new()).into(),
            holds_at: head.clone().into(),
            is_stale: false.into(),
        })
    }

    pub fn others(&self) -> Others<'_> {
        match &self.rest {
            None => Others::None,
            Some(None) => Others::All,
            Some(Some(filter)) => Others::Where(filter),
        }
    }

    pub fn add_spans(&self, spans: &Rc<Spans>) {
        self.spans.borrow_mut().push(spans.clone());
    }

    /// `slot_of` says where among the columns a column of the whole key is.
    pub fn add_keys(&self, columns: &[ArrayRef], slot_of: &dyn Fn(usize) -> usize) -> Result<()> {
        let mut hashes = self.hashes.borrow_mut();
        hashes.take_if(|hashes| (hashes.len() + columns[0].len()) as u64 > self.workspace.own_memory() / 64);
        let Some(hashes) = &mut *hashes else { return Ok(()) };
        let key: Vec<_> = self.key.iter().map(|&place| columns[slot_of(place)].clone()).collect();
        self.hashes_of(&key).map(|more| hashes.extend(more))
    }

    /// From now on, any rival's file that may hold a row of the statement makes it stale.
    pub fn forget_keys(&self) {
        self.hashes.take();
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.get()
    }

    pub fn make_stale(&self) {
        self.is_stale.set(true);
    }

    fn hashes_of(&self, key: &[ArrayRef]) -> Result<Vec<u64>> {
        Ok(self.spelling.convert_columns(key)?.iter().map(|key| xxh64(key.data(), 0)).collect())
    }

    fn is_near(&self, entry: &Entry) -> Result<bool> {
        for spans in self.spans.borrow().iter() {
            if spans.meet(&self.layout, entry)? {
                return Ok(true);
            }
        }
        Ok(self.others().of_keys(entry)? != Matches::None)
    }

    /// It reads only what is new, so that writers of other rows cannot starve a large statement.
    fn is_unchanged_at(&self, table: &Table, head: &Head) -> Result<bool> {
        let since = self.holds_at.borrow();
        if since.0 == head.0 {
            return Ok(true);
        }
        let (mut appends, mut overwrites, mut is_unchanged) = (Vec::new(), Vec::new(), since.id() < head.id());
        let expired = table.walk_back(since.id()..=head.id(), |snapshot| {
            match snapshot.commit_kind.as_str() {
                _ if snapshot.id == since.id() => is_unchanged &= since.0.as_ref() == Some(&snapshot),
                "APPEND" => appends.push(snapshot.delta_manifest_list),
                "OVERWRITE" => overwrites.push(snapshot.delta_manifest_list),
                "COMPACT" | "ANALYZE" => {}
                _ => is_unchanged = false,
            }
            Ok(is_unchanged)
        })?;
        let near = |lists: &[String]| {
            let mut near = Vec::new();
            table.visit_entries(&table.read_lists(lists)?.concat(), |_, entries| {
                entries
                    .iter()
                    .try_for_each(|it| self.is_near(it).map(|is_near| near.extend(is_near.then(|| it.clone()))))
            })?;
            Ok::<_, Error>(near)
        };
        if !is_unchanged || expired.is_some() || !near(&overwrites)?.is_empty() {
            return Ok(false);
        }
        let rivals = near(&appends)?;
        Ok(rivals.is_empty() || !rivals.iter().any(|entry| entry.deletes) && self.are_harmless(table, head, rivals)?)
    }

    /// Whether none of these rows has one of our keys, or meets the condition.
    fn are_harmless(&self, table: &Table, head: &Head, rivals: Vec<Entry>) -> Result<bool> {
        let (layout, mut hashes) = (&self.layout, self.hashes.borrow_mut());
        let Some(hashes) = &mut *hashes else { return Ok(false) };
        hashes.sort_unstable();
        let condition = self.rest.iter().flatten().next().map(|filter| &filter.condition);
        let (deciding, folds) = (condition.map_or(&[][..], Condition::columns), Merger::new(layout)?.folds());
        let places = [&self.key, deciding].concat();
        let slot_of = |place| places.iter().position(|&read| read == place).unwrap_or(0);
        // An engine that folds can make a row that matches of versions that do not, so the whole row must decide.
        let (scratch, mut unfolded) = (self.workspace.scratch_or_memory(table), None);
        if folds && deciding.iter().any(|place| !self.key.contains(place)) {
            let kinds = self.key.iter().map(|&place| layout.fields()[place].data_type.kind.clone()).collect();
            unfolded = Some(Unsorted::new(layout, kinds, &slot_of, (&scratch, self.workspace.own_memory() / 2))?);
        }
        let mut is_harmless = true;
        visit_columns(table, layout, (rivals, Default::default()), &places, &mut |columns| {
            let (key, kinds) = (&columns[..self.key.len()], columns[places.len()].as_primitive::<Int8Type>().values());
            is_harmless &= self.hashes_of(key)?.iter().all(|hash| hashes.binary_search(hash).is_err());
            if let Some(unfolded) = &mut unfolded {
                return unfolded.add(key.to_vec(), Int64Array::from_value(0, kinds.len()));
            }
            let counts = |row: usize| folds || !retracts(kinds[row]);
            is_harmless &= self.rest.is_none()
                || !meets(condition, kinds.len(), &|place| columns[slot_of(place)].clone(), &counts);
            Ok(())
        })?;
        let Some(unfolded) = unfolded.filter(|_| is_harmless) else { return Ok(is_harmless) };

        let sought = unfolded.sort(&|_, _| Ok(()))?;
        let files = files(table, (layout, head), &sought.spans, Others::None)?;
        if files.iter().any(|entry| entry.bucket < 0) {
            return Ok(false);
        }
        let (workspace, wanted) = (&self.workspace, deciding.to_vec());
        let search =
            Search { table, layout, head, workspace, scratch: &scratch, text: None, sought: Some(&sought), wanted };
        search.run(sections(layout, files, &sought.spans, Others::None)?, &mut |pairs| {
            let (live, stored) = (pairs.live(), pairs.stored());
            is_harmless &= stored.is_empty()
                || !meets(condition, pairs.rows(), &|place| stored[place].clone(), &|row| live.value(row));
            Ok(())
        })?;
        Ok(is_harmless)
    }
}

/// Whether a row that counts meets the condition. If that fails, the next try says whether the failure is real.
fn meets(
    condition: Option<&Condition>,
    rows: usize,
    column: &dyn Fn(usize) -> ArrayRef,
    counts: &dyn Fn(usize) -> bool,
) -> bool {
    match condition.map(|condition| condition.matches(rows, column)) {
        Some(Ok(matching)) => matching.set_indices().any(counts),
        Some(Err(_)) | None => (0..rows).any(counts),
    }
}

impl Precondition for ReadSet {
    /// After a failure, `is_stale` says whether to do the statement again.
    fn check(&self, table: &Table, (layout, head): (&Layout, &Head)) -> Result<()> {
        if layout.schema.id != self.layout.schema.id {
            return Err(Error::conflict("the table was altered during the statement"));
        }
        match self.is_unchanged_at(table, head) {
            Ok(true) => {
                self.holds_at.replace(head.clone());
                Ok(())
            }
            // A rival's files may have expired.
            Err(error) if error.kind != ErrorKind::Corrupt => Err(error),
            _ => {
                self.make_stale();
                Err(Error::conflict("another commit changed the rows of this statement"))
            }
        }
    }
}
