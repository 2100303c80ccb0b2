//! Change events, and a table's position in their source.

use crate::declare::{Topic, calls, reports, settings};
use crate::{Column, DecimalSpelling, EventFormat, NamedPositions};

pub(super) const TOPIC: Topic =
    Topic { title: "Following a source", calls: CALLS, settings: SETTINGS, reports: REPORTS };

/// Followed by a column's name, it is the table option with the value for rows whose events lack that column, since
/// the source added it later.
pub const BACKFILL_PREFIX: &str = "lakelet.backfill.";

/// The table option that names the column whose stored rows have yet to get that value.
pub const BACKFILL_DUE: &str = "lakelet.backfill-due";

calls! {
    /// Says which tables some change events are about, and which columns would hold them. It needs no table.
    "survey" takes SurveySettings, reports Survey;
    /// Lists the positions that commits have stored.
    "table.positions", reports Positions, operation;
    /// Moves positions on without a snapshot, when the source had nothing for this table. Each counts for as long as
    /// `previous-position` is the committed one.
    "table.advance" takes PositionSettings, reports Advanced, operation;
}

settings! {
    /// How JSON lines are read as change events.
    pub struct EventSettings {
        /// Makes each JSON line a change event of this format, which inserts, updates or deletes rows.
        pub format: Option<EventFormat> = "format",
        /// Takes only the events of this table, such as `orders` or `shop.orders`. Without it, a writer refuses events
        /// of more than one table.
        pub source_table: Option<String> = "source-table",
        /// How Debezium's events without a schema spell a decimal that could be either, such as `"1234"`.
        pub decimals: Option<DecimalSpelling> = "decimals",
    }

    /// The settings of a survey.
    pub struct SurveySettings {
        pub events: EventSettings,
        /// The columns that are known so far, in SQL. They grow only as far as the events need.
        pub known_columns: Option<String> = "known-columns",
    }

    /// How far the table has got in a source. A position is any text, such as an offset.
    pub struct PositionSettings {
        /// The new positions. A commit stores them with its rows, and makes a snapshot even if it has none.
        pub position: NamedPositions = "position.",
        /// The committed position that each of those follows, if there is one. A commit that finds another is a
        /// conflict, so only one of two rivals gets on.
        pub previous_position: NamedPositions = "previous-position.",
    }
}

reports! {
    /// What some change events hold.
    pub struct Survey {
        /// The tables, in the order of their first events.
        pub tables: Vec<SourceTable>,
        /// For each event, the index of its table. It is null for an event that changes no row or cannot be read.
        pub events: Vec<Option<u64>>,
        /// The events that cannot be read.
        pub faults: Vec<EventFault>,
    }

    /// A table as its events show it.
    pub struct SourceTable {
        /// The name of its database, if the events give one.
        pub database: Option<String>,
        /// The name of its schema, in a database that has those.
        pub schema: Option<String>,
        /// Its own name, if the events give one.
        pub name: Option<String>,
        /// Columns that hold every value. One that the source has added has its `default`, as text that a write takes.
        pub columns: Vec<Column>,
        /// Those columns in SQL, without defaults, as `table.create` and `table.merge-schema` take them.
        pub sql: String,
        /// The columns of its key, if the events name them.
        pub primary_key: Vec<String>,
        /// Whether the events state the types. Otherwise those are inferred from the values.
        pub is_typed: bool,
        /// Whether an event removes all its rows.
        pub truncates: bool,
    }

    /// An event that cannot be read.
    pub struct EventFault {
        /// Its place among the events, counted from 1.
        pub row: u64,
        /// What is wrong with it.
        pub error: String,
    }

    /// A table's positions.
    pub struct Positions {
        /// In the order of their names.
        pub positions: Vec<Position>,
    }

    /// How far a table has got in one source.
    pub struct Position {
        /// The name under which it was stored.
        pub name: String,
        /// What the last commit stored, if one did.
        pub committed: Option<String>,
        /// Where `table.advance` has moved it since.
        pub advanced: Option<String>,
    }

    /// What `table.advance` did.
    pub struct Advanced {
        /// How many positions it stored.
        pub positions: u64,
    }
}
