//! The flags of the commands that change stored rows.

use clap::{Args, ValueHint};
use lakelet::contract::{EditSettings, MergeClauses, RowKind, RowSettings, WriterSettings};

use super::{Committing, Compacting, InputFlags, MissingColumns, Resources, Target, Where, values};

pub const DELETE_EXAMPLES: &str = "\
Examples:
  lakelet delete warehouse/shop.db/orders --where \"status = 'cancelled' AND day < '2026-01-01'\"

  # A parameter needs no quoting in SQL
  lakelet delete warehouse/shop.db/orders --where 'customer = $name' --parameter name=\"O'Brien\"";

pub const UPDATE_EXAMPLES: &str = "\
Examples:
  lakelet update warehouse/shop.db/orders --set \"status = 'late'\" --where \"day < '2026-01-01'\"

  # Each value is computed from the row as it was
  lakelet update warehouse/shop.db/orders --set 'total = total * 2' --set 'old_total = total'";

pub const MERGE_EXAMPLES: &str = "\
In an expression, source.c is a column of the input, and target.c one of the stored row.

Examples:
  # Set the columns that the file has, in the rows with its ids, and add its other rows
  lakelet merge warehouse/shop.db/events corrections.csv --on id

  # Remove a customer's rows
  lakelet merge warehouse/shop.db/events customers.csv --on customer --delete

  # Apply changes whose column op, which the table lacks, marks the deletes
  lakelet merge warehouse/shop.db/orders changes.csv \\
      --delete-if \"source.op = 'D'\" --insert-if \"source.op <> 'D'\"

  # Make one day equal to the file
  lakelet merge warehouse/shop.db/orders monday.csv --delete-missing --where \"day = '2026-03-02'\"";

#[derive(Args)]
pub struct Edit {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub filter: Where,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub committing: Committing,
    #[command(flatten)]
    pub compacting: Compacting,
}

impl Edit {
    pub fn settings(&self) -> EditSettings {
        EditSettings {
            filter: self.filter.settings(),
            memory: self.resources.memory,
            committer: self.committing.settings(self.compacting.settings()),
            identity: self.committing.identity(),
        }
    }
}

#[derive(Args)]
pub struct Update {
    /// A column's new value in SQL, such as 'total = total * 2'; repeat for more
    #[arg(long, value_name = "COLUMN=EXPR", required = true, value_hint = ValueHint::Other)]
    pub set: Vec<String>,
    #[command(flatten)]
    pub edit: Edit,
}

#[derive(Args)]
#[command(mut_arg("condition", |flag| flag.help("With --delete-missing, remove only rows for which this is true")))]
pub struct Merge {
    #[command(flatten)]
    pub target: Target,
    /// Files of rows, or - for standard input; columns that they lack keep their values
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<String>,
    /// The columns on which rows match [default: the primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = values::column)]
    on: Vec<String>,
    /// Let a null match a null in those columns
    #[arg(long)]
    match_nulls: bool,
    /// Remove the rows that match, and insert none
    #[arg(long, conflicts_with_all = ["update_if", "insert_if", "set"])]
    delete: bool,
    /// Remove the rows that match and for which this is true, such as "source.op = 'D'"
    #[arg(long, value_name = "EXPR", value_hint = ValueHint::Other, allow_hyphen_values = true)]
    delete_if: Option<String>,
    /// Of the other rows that match, update only those for which this is true, such as 'source.at > target.at'
    #[arg(long, value_name = "EXPR", value_hint = ValueHint::Other, allow_hyphen_values = true)]
    update_if: Option<String>,
    /// Update by this, such as 'n = target.n + source.n', and not with the input's columns; repeat for more
    #[arg(long, value_name = "COLUMN=EXPR", value_hint = ValueHint::Other)]
    set: Vec<String>,
    /// Of the input's rows that match none, insert only those for which this is true
    #[arg(long, value_name = "EXPR", value_hint = ValueHint::Other, allow_hyphen_values = true)]
    insert_if: Option<String>,
    /// Remove the stored rows that the input lacks
    #[arg(long)]
    delete_missing: bool,
    #[command(flatten)]
    filter: Where,
    /// Add the input's new columns to the table, and widen those that are too narrow for it
    #[arg(long, conflicts_with = "delete")]
    pub merge_schema: bool,
    #[command(flatten)]
    missing_columns: MissingColumns,
    /// Compute a column from others, as in 'day = CAST(ts AS DATE)'; repeat for more
    #[arg(long, value_name = "RULE", value_hint = ValueHint::Other)]
    compute: Vec<String>,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub input: InputFlags,
    #[command(flatten)]
    pub committing: Committing,
    #[command(flatten)]
    pub compacting: Compacting,
}

impl Merge {
    pub fn settings(&self) -> WriterSettings {
        let rows = RowSettings {
            memory: self.resources.memory,
            row_kind: self.delete.then_some(RowKind::Delete),
            missing_columns: self.missing_columns.setting(),
            compute: self.compute.clone(),
            ..Default::default()
        };
        let clauses = MergeClauses {
            delete_if: self.delete_if.clone(),
            update_if: self.update_if.clone(),
            insert_if: self.insert_if.clone(),
            set: self.set.clone(),
            delete_missing: self.delete_missing,
            match_nulls: self.match_nulls,
        };
        let (on, filter) = (values::given(&self.on), self.filter.settings());
        WriterSettings { rows, on, merge: Some(true), clauses, filter, ..Default::default() }
    }
}
