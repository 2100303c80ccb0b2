//! The commands for a catalog's databases and tables.

use clap::{Subcommand, ValueHint};

use super::Create;

#[derive(Subcommand)]
pub enum Database {
    /// Make an empty database
    Create {
        #[arg(value_hint = ValueHint::Other)]
        name: String,
        /// Succeed if it is there already
        #[arg(long)]
        if_not_exists: bool,
    },
    /// List the databases
    List,
    /// Drop a database that has no tables
    Drop {
        #[arg(value_hint = ValueHint::Other)]
        name: String,
        /// Drop its tables too
        #[arg(long)]
        cascade: bool,
        /// Succeed if it is not there
        #[arg(long)]
        if_exists: bool,
    },
}

#[derive(Subcommand)]
pub enum Table {
    /// Make an empty table, as `lakelet create` does
    Create(Box<Create>),
    /// List a database's tables
    List {
        #[arg(value_hint = ValueHint::Other)]
        database: String,
    },
    /// Give a table another name, perhaps in another database
    Rename {
        /// As database.table
        #[arg(value_hint = ValueHint::Other)]
        table: String,
        /// As database.table
        #[arg(value_hint = ValueHint::Other)]
        new_name: String,
    },
    /// Drop a table and delete its files; an external table keeps them
    Drop {
        /// As database.table
        #[arg(value_hint = ValueHint::Other)]
        table: String,
        /// Succeed if it is not there
        #[arg(long)]
        if_exists: bool,
    },
}

pub const DATABASE_EXAMPLES: &str = "\
Examples:
  lakelet --catalog warehouse database create shop
  lakelet --catalog thrift://metastore:9083 database list
  lakelet --catalog warehouse database drop shop --cascade";

pub const TABLE_EXAMPLES: &str = "\
Examples:
  lakelet --catalog warehouse table create shop.orders --schema 'id BIGINT, status STRING' --primary-key id

  # A REST catalog's token may be in LAKELET_CATALOG_TOKEN
  lakelet --catalog https://catalog.example.com --catalog-option warehouse=lake table list shop

  lakelet --catalog warehouse table drop shop.orders";
