//! Row ids, and the files that hold other columns than the table's.

use lakelet_contract::split_list;

use super::{BucketMode, Layout, Options, Schema};
use crate::base::error::Result;
use crate::model::types::{Field, TypeKind};

pub const ROW_TRACKING: &str = "row-tracking.enabled";
pub const DATA_EVOLUTION: &str = "data-evolution.enabled";
/// An option of lakelet's own. Paimon knows of a global index only by its files, and an empty table has none.
pub const BTREE_COLUMNS: &str = "global-index.btree.columns";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracking {
    None,
    /// A rewritten file stores its rows' ids.
    Ids,
    /// Files over the same ids hold different columns.
    Evolution,
}

impl Tracking {
    pub(super) fn of(schema: &Schema, mode: BucketMode) -> Result<Self> {
        let options = &schema.options;
        match (options.flag(ROW_TRACKING, false)?, options.flag(DATA_EVOLUTION, false)?) {
            (false, false) => Ok(Self::None),
            (false, true) => Err(Options::fault(DATA_EVOLUTION, "needs `row-tracking.enabled=true`")),
            (true, _) if mode != BucketMode::Unaware => {
                Err(Options::fault(ROW_TRACKING, "needs a table without a primary key, and `bucket=-1`"))
            }
            (true, evolves) => Ok(if evolves { Self::Evolution } else { Self::Ids }),
        }
    }
}

pub fn row_id_field() -> Field {
    Field::new(i32::MAX - 5, "_ROW_ID", TypeKind::BigInt.nullable())
}

/// A row's id, and the snapshot that last changed it. A null in a file stands for what its entry says.
pub fn lineage_fields() -> [Field; 2] {
    [row_id_field(), Field::new(i32::MAX - 1, "_SEQUENCE_NUMBER", TypeKind::BigInt.nullable())]
}

impl Layout {
    pub fn tracks_rows(&self) -> bool {
        self.tracking != Tracking::None
    }

    pub fn evolves(&self) -> bool {
        self.tracking == Tracking::Evolution
    }

    /// For rows that are no table's, in scratch space.
    pub fn plain(kinds: impl IntoIterator<Item = TypeKind>) -> Result<Self> {
        let field = |(id, kind): (i32, TypeKind)| Field::new(id, format!("c{id}"), kind.nullable());
        Self::new(Schema {
            version: Schema::VERSION,
            id: 0,
            fields: (0..).zip(kinds).map(field).collect(),
            highest_field_id: 0,
            partition_keys: Vec::new(),
            primary_keys: Vec::new(),
            options: Options::default(),
            comment: None,
            time_millis: 0,
        })
    }

    /// The table's columns and then the lineage, for files of moved rows.
    pub fn with_lineage(&self) -> Self {
        let mut layout = self.clone();
        let Schema { fields, options, .. } = &mut layout.schema;
        for field in lineage_fields() {
            options.0.insert(format!("fields.{}.stats-mode", field.name), "none".to_owned());
            fields.push(field);
        }
        options.0.insert("metadata.stats-dense-store".to_owned(), "true".to_owned());
        layout
    }

    /// For files of some columns. It cannot route rows to their partitions.
    pub fn with_only(&self, places: &[usize]) -> Self {
        let mut layout = Self { partition: Vec::new(), ..self.clone() };
        layout.schema.fields = places.iter().map(|&place| self.fields()[place].clone()).collect();
        layout.schema.options.0.retain(|key, _| !key.starts_with("file-index."));
        layout
    }

    pub fn column_names(&self) -> Vec<String> {
        self.fields().iter().map(|field| field.name.clone()).collect()
    }
}

impl Schema {
    /// The places of the columns that must have a BTree index, if the table says which.
    pub fn btree_columns(&self) -> Result<Option<Vec<usize>>> {
        let Some(names) = self.options.text(BTREE_COLUMNS).map(split_list) else { return Ok(None) };
        let places = self.positions(&names, &format!("`{BTREE_COLUMNS}`"));
        let places = places.map_err(|error| error.for_option(BTREE_COLUMNS))?;
        if !names.is_empty() && !self.options.flag(DATA_EVOLUTION, false)? {
            return Err(Options::fault(BTREE_COLUMNS, "needs `data-evolution.enabled=true`"));
        }
        match places.iter().map(|&place| &self.fields[place]).find(|field| !has_btree_keys(&field.data_type.kind)) {
            Some(Field { name, data_type, .. }) => {
                Err(Options::fault(BTREE_COLUMNS, &format!("cannot index `{name}`, which is {}", data_type.kind)))
            }
            None => Ok(Some(places)),
        }
    }
}

fn has_btree_keys(kind: &TypeKind) -> bool {
    !kind.is_nested() && !matches!(kind, TypeKind::Binary(_) | TypeKind::VarBinary(_) | TypeKind::Variant)
}
