//! What a commit's settings ask for.

use std::rc::Rc;

use lakelet_contract::{CommitIdentity, CommitSettings, Overwrite, TruncateSettings};

use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_KEYS, MAX_USER_BYTES};
use crate::format::snapshot::BATCH_IDENTIFIER;
use crate::model::schema::{Layout, Schema};
use crate::table::transaction::Transaction;
use crate::table::transaction::positions::Move;
use crate::table::{Head, Scope, Table};
use crate::write::check_gaps;

pub struct Request {
    /// A named user and this commit's identifier.
    pub series: Option<(String, i64)>,
    /// If present, the commit lands only while this is its user's last identifier, and then makes a snapshot even
    /// without rows.
    pub follows: Option<Option<i64>>,
    pub keys: Vec<String>,
    /// With any, the commit lands only where they start, and then makes a snapshot even without rows.
    pub moves: Vec<Move>,
    pub replaces: Replaces,
    /// The snapshot from which the rows were made, if they must not replace later changes.
    pub read_snapshot: Option<u64>,
    /// Whether it is meant to leave no rows.
    pub truncates: bool,
    /// The digest of a statement. `changes` shows what one replaces.
    pub statement: Option<u16>,
    pub precondition: Option<Rc<dyn Precondition>>,
}

/// Something that must hold of the head on which a commit lands. It is checked on every attempt.
pub trait Precondition {
    fn check(&self, table: &Table, at: (&Layout, &Head)) -> Result<()>;
}

pub enum Replaces {
    Nothing,
    /// The partitions that get new files.
    Touched,
    Fixed(Scope),
}

impl Request {
    pub fn to_write(table: &Table, user: Option<String>, settings: CommitSettings) -> Result<Self> {
        let CommitSettings { identity, overwrite, partition, read_snapshot, positions } = settings;
        let layout = table.writable_layout()?;
        check_not_columns(&layout.schema, &identity.key)?;
        let scope = Scope::from_settings(&layout, partition)?;
        let dynamic_by_default = layout.schema.options.flag("dynamic-partition-overwrite", true)?;
        let replaces = match (overwrite.unwrap_or(Overwrite::False), scope) {
            (Overwrite::False, Scope::Table) => Replaces::Nothing,
            (Overwrite::True, Scope::Table) if dynamic_by_default && !layout.partition.is_empty() => Replaces::Touched,
            (Overwrite::Dynamic, Scope::Table) => Replaces::Touched,
            (Overwrite::True, scope) | (Overwrite::Table, scope @ Scope::Table) => Replaces::Fixed(scope),
            _ => return Err(Error::invalid("partitions can be named only with a plain overwrite (`overwrite=true`)")),
        };
        let moves = Move::all_of(positions)?;
        // A source may well have become empty.
        Ok(Self { read_snapshot, truncates: !moves.is_empty(), moves, ..Self::new(user, replaces, identity)? })
    }

    pub fn to_truncate(table: &Table, user: Option<String>, settings: TruncateSettings) -> Result<Self> {
        let TruncateSettings { identity, partition } = settings;
        let scope = Scope::from_settings(&table.writable_layout()?, partition)?;
        Ok(Self { truncates: true, ..Self::new(user, Replaces::Fixed(scope), identity)? })
    }

    /// Refuses transactions that would lose rows or values of this head which nobody asked to lose.
    pub fn check(
        &self,
        table: &Table,
        at: (&Layout, &Head),
        open: &[&Transaction],
        replaced: Option<&Scope>,
    ) -> Result<()> {
        if replaced.is_some() && !self.truncates && open.iter().all(|transaction| transaction.gaps.is_blank) {
            return Err(Error::invalid(
                "the input has no rows, and no header or schema with the table's columns, as after a failed export, so it overwrites nothing; \
                to remove the rows, use `truncate`",
            ));
        }
        if let Some(precondition) = &self.precondition {
            precondition.check(table, at)?;
        }
        let mut files = open.iter().flat_map(|transaction| &transaction.entries).map(|entry| &entry.file).peekable();
        if replaced.is_some()
            && !self.truncates
            && files.peek().is_some()
            && files.all(|file| file.deleted_rows == Some(file.rows))
        {
            return Err(Error::invalid(
                "an overwrite with only deletes would remove the other rows too; \
                to delete these keys, leave out the overwrite, and to remove all rows, use `truncate`",
            ));
        }
        check_gaps(table, at, open, replaced)
    }

    /// Checks before a new table or a new schema is stored, so that a refusal leaves neither.
    pub fn check_early(&self, table: &Table, written: &Schema, transactions: &[Transaction]) -> Result<()> {
        let may_store = written.id > table.schema().id || table.newest_seen() == 0;
        let is_suspect = |it: &Transaction| match self.replaces {
            Replaces::Nothing => !it.gaps.fields.is_empty(),
            _ => it.gaps.is_blank && !self.truncates,
        };
        if !may_store || !transactions.iter().any(is_suspect) {
            return Ok(());
        }
        let (layout, all) = (Layout::new(written.clone())?, transactions.iter().collect::<Vec<_>>());
        match self.replaces {
            Replaces::Nothing => table.at_head(None, |head| check_gaps(table, (&layout, head), &all, None)),
            _ => self.check(table, (&layout, &Head(None)), &all, Some(&Scope::Table)),
        }
    }

    fn new(user: Option<String>, replaces: Replaces, identity: CommitIdentity) -> Result<Self> {
        let CommitIdentity { identifier, key: mut keys } = identity;
        let series = match (user, identifier) {
            (None, None) => None,
            (Some(user), Some(identifier)) if (0..BATCH_IDENTIFIER).contains(&identifier) => Some((user, identifier)),
            (Some(_), Some(other)) => {
                return Err(Error::invalid(format!(
                    "an identifier is from 0 to {}, not {other}",
                    BATCH_IDENTIFIER - 1
                )));
            }
            _ => return Err(Error::invalid("a commit needs both a user and an identifier, or neither")),
        };
        check_keys(&keys)?;
        keys.sort_unstable();
        keys.dedup();
        Ok(Self {
            series,
            follows: None,
            keys,
            moves: Vec::new(),
            replaces,
            read_snapshot: None,
            truncates: false,
            statement: None,
            precondition: None,
        })
    }
}

/// Whoever takes `key` for the primary key would see every later write dropped as a repeat.
fn check_not_columns(schema: &Schema, keys: &[String]) -> Result<()> {
    let is_column = |name: &str| schema.fields.iter().any(|field| field.name.eq_ignore_ascii_case(name.trim()));
    if keys.is_empty() || !keys.iter().flat_map(|key| key.split(',')).all(is_column) {
        return Ok(());
    }
    let message = format!(
        "`key` is a text that is unique to this write, so that a repeat is recognised, but `{}` names a column; \
        rows are matched by the table's primary key",
        keys[0]
    );
    Err(Error::invalid(message).for_setting("key"))
}

pub fn check_keys(keys: &[String]) -> Result<()> {
    if keys.len() > MAX_KEYS {
        return Err(Error::invalid(format!("one call takes at most {MAX_KEYS} idempotency keys")));
    }
    if keys.iter().any(|key| !(1..=MAX_USER_BYTES).contains(&key.len())) {
        return Err(Error::invalid(format!("an idempotency key has 1 to {MAX_USER_BYTES} bytes")));
    }
    Ok(())
}
