//! A source table's definition, and the checkpoint that stores it with a position.

use serde::{Deserialize, Serialize};

use super::Position;
use crate::contract::PositionSettings;
use crate::mirror::selection::SourceName;
use crate::mirror::warehouse::{VERSION, parse_position};
use crate::{Error, ErrorKind, Result, Table};

/// The name of the position that holds a table's checkpoint.
const POSITION: &str = "sync";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub name: SourceName,
    pub columns: Vec<Column>,
    pub key: Vec<String>,
    /// Only PostgreSQL has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marks: Option<Marks>,
    #[serde(skip)]
    pub facts: Facts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// It stays the same when the column is renamed.
    pub id: u32,
    pub name: String,
    /// Its type in the source.
    pub declared: String,
    /// The Paimon type that holds its values.
    pub kind: String,
    /// In PostgreSQL, the transaction that last altered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// In PostgreSQL, a hash for each label of its enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<i32>,
}

/// What shows that PostgreSQL has changed a table's rows without logging them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub oid: u32,
    /// That of its entry in the publication, or 0 if it has none.
    pub membership: u32,
    /// Dropped ones count too.
    pub columns_ever: u32,
    /// For it or each of its partitions, the oid and the number of the file.
    pub files: Vec<(u32, u32)>,
}

/// What the catalog says besides. It is not stored, and makes no difference between shapes.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub comment: Option<String>,
    /// By the column's name.
    pub comments: Vec<(String, String)>,
    /// Why the table cannot be followed, and the way on.
    pub obstacle: Option<String>,
    /// The generated columns that the log lacks, and that the shape therefore leaves out.
    pub unlogged: Vec<String>,
    /// An estimate.
    pub bytes: u64,
    /// In PostgreSQL, the ids of the columns that were added with a value for the rows before.
    pub backfilled: Vec<u32>,
    /// In MySQL, the changes of other tables that reach its rows through foreign keys.
    pub cascades: Vec<Cascade>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cascade {
    pub database: String,
    pub table: String,
    pub on_delete: bool,
    /// The places of the columns whose update does it, unless they are unknown.
    pub on_update: Option<Vec<usize>>,
}

impl PartialEq for Facts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Shape {
    pub fn column(&self, id: u32) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn named(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Whether a table that holds the one holds the other.
    pub fn has_columns_of(&self, other: &Self) -> bool {
        let essence = |column: &Column| (column.id, column.name.clone(), column.kind.clone());
        self.columns.iter().map(essence).eq(other.columns.iter().map(essence))
    }

    /// Whether a name has passed from one column to another since `then`, so that names no longer tell them apart.
    pub fn reuses_a_name_of(&self, then: &Self) -> bool {
        self.columns.iter().any(|column| then.named(&column.name).is_some_and(|it| it.id != column.id))
    }

    pub fn has_key_of(&self, other: &Self) -> bool {
        let ids = |shape: &Self| shape.key.iter().map(|name| shape.named(name).map(|it| it.id)).collect::<Vec<_>>();
        ids(self) == ids(other)
    }
}

/// Says that a table holds exactly the rows that its source had at a position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    version: u32,
    pub source: String,
    pub slot: String,
    pub position: Position,
    /// As it was there.
    pub shape: Shape,
}

/// What the warehouse has of a table.
#[derive(Clone, Default)]
pub struct Stored {
    /// The newest, which may be a bookmark's.
    pub checkpoint: Option<Checkpoint>,
    /// The text that its last commit stored, which the next one must name.
    pub committed: Option<String>,
    pub has_snapshot: bool,
    /// Whether it keeps the row before an update, in its changelog.
    pub keeps_before: bool,
}

impl Checkpoint {
    pub fn new(source: &str, slot: &str, position: Position, shape: Shape) -> Self {
        Self { version: VERSION, source: source.to_owned(), slot: slot.to_owned(), position, shape }
    }

    pub fn to_text(&self) -> Result<String> {
        serde_json::to_string(self).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
    }
}

impl Stored {
    pub fn of(table: &Table) -> Result<Self> {
        let positions = table.positions(&Default::default())?.into_inner().positions;
        let (position, description) = (positions.into_iter().find(|it| it.name == POSITION), table.describe()?);
        let (committed, advanced) = position.map(|it| (it.committed, it.advanced)).unwrap_or_default();
        Ok(Self {
            checkpoint: advanced.as_ref().or(committed.as_ref()).map(|text| parse_position(text)).transpose()?,
            committed,
            has_snapshot: description.snapshot.is_some(),
            keeps_before: description
                .options
                .get("changelog-producer")
                .is_some_and(|it| it.eq_ignore_ascii_case("input")),
        })
    }

    /// The settings that store a checkpoint's text in place of this one's.
    pub fn moving_to(&self, text: &str) -> PositionSettings {
        let named = |text: &str| (POSITION.to_owned(), text.to_owned());
        PositionSettings {
            position: vec![named(text)],
            previous_position: Vec::from_iter(self.committed.as_deref().map(named)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_of_the_checkpoint_stays_readable() {
        let golden = include_str!("../../../golden/checkpoint-1.json").trim();
        let checkpoint: Checkpoint = parse_position(golden).unwrap();
        assert_eq!((checkpoint.position.end("wal"), checkpoint.to_text().unwrap().as_str()), (24, golden));
        assert_eq!(parse_position::<Checkpoint>(r#"{"version":2}"#).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
