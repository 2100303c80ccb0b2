//! One virtual table of one connection.

use std::ffi::c_int;
use std::rc::{Rc, Weak};

use lakelet::contract::Description;
use lakelet::{ErrorKind, Options, Settings, Table};
use lakelet_plugin::{Failure, Result, open};

use crate::api::ffi::{SQLITE_IGNORE, SQLITE_REPLACE};
use crate::api::{self, Value};
use crate::columns::{Class, Column};
use crate::connection::Connection;
use crate::declaration::Declaration;
use crate::edits::{Edits, refusal};
use crate::statements;
use crate::transaction::{Staged, Target, Transaction};

/// SQLite names the row to change by this hidden column, which holds the row itself.
const IDENTITY: &str = "_lakelet_row";

pub struct VirtualTable {
    pub connection: Rc<Connection>,
    pub declaration: Declaration,
    pub columns: Rc<[Column]>,
    /// The places of the partition columns.
    pub partition: Vec<usize>,
    /// The places of the primary key's columns.
    pub key: Vec<usize>,
    /// The table, with the generation of the storage settings that opened it.
    opened: Option<(Table, u64)>,
    /// Shared by the cursors that are open, so that all parts of a statement read one snapshot.
    view: Weak<View>,
    transaction: Option<Transaction>,
    /// Caches the columns that the running INSERT leaves out. The key is SQLite's count of changes, which rises when it ends.
    left_out: Option<(c_int, Rc<[usize]>)>,
}

/// What a statement reads.
pub struct View {
    pub table: Table,
    pub settings: Settings,
}

impl VirtualTable {
    /// For `CREATE VIRTUAL TABLE`.
    pub fn create(connection: Rc<Connection>, declaration: Declaration) -> Result<Self> {
        let mut this = Self::unopened(connection, declaration);
        let (Declaration { location, definition, .. }, options) = (&this.declaration, this.options()?);
        let table = match definition.columns() {
            Some(columns) => definition.open_or_create(location, columns, false, &options)?,
            None => {
                let advice = "give schema = '…' to make it";
                let table = open(location, &options).map_err(|error| error.advise(ErrorKind::NotFound, advice))?;
                definition.check(&table).map(|()| table)?
            }
        };
        this.opened = Some((table, this.connection.generation.get()));
        api::warn(&this.learn_columns()?.warnings);
        Ok(this)
    }

    /// For a virtual table that the database file has already.
    pub fn connect(connection: Rc<Connection>, declaration: Declaration) -> Result<Self> {
        let mut this = Self::unopened(connection, declaration);
        match this.learn_columns() {
            // SQLite can drop only a virtual table that connects. Any other use finds the cause again.
            Err(failure) if failure.kind == ErrorKind::NotFound => Ok(this),
            learnt => learnt.map(|_| this),
        }
    }

    fn unopened(connection: Rc<Connection>, declaration: Declaration) -> Self {
        let columns = Rc::new([Column::new("table_not_found", Class::Text)]);
        Self {
            connection,
            declaration,
            columns,
            partition: Vec::new(),
            key: Vec::new(),
            opened: None,
            view: Weak::new(),
            transaction: None,
            left_out: None,
        }
    }

    /// Gives the table's description.
    fn learn_columns(&mut self) -> Result<Description> {
        let table = self.table()?;
        let description = table.describe()?.into_inner();
        self.columns = self.columns_of(&table)?;
        let places = |names: &[String]| {
            (0..self.columns.len()).filter(|place| names.contains(&self.columns[*place].name)).collect()
        };
        (self.partition, self.key) = (places(&description.partition_by), places(&description.primary_key));
        Ok(description)
    }

    fn columns_of(&self, table: &Table) -> Result<Rc<[Column]>> {
        let schema = match &self.declaration.past {
            Some(past) => table.scan(past)?.schema(),
            None => table.arrow_schema()?,
        };
        Ok(schema.fields().iter().map(|field| Column::of(field, self.declaration.text_decimals)).collect())
    }

    pub fn schema_sql(&self) -> String {
        let columns: Vec<_> = self.columns.iter().map(Column::declaration).collect();
        format!("CREATE TABLE x ({}, {IDENTITY} HIDDEN PRIMARY KEY) WITHOUT ROWID", columns.join(", "))
    }

    fn options(&self) -> Result<Options> {
        self.connection.options_for(&self.declaration.location, self.declaration.options.clone())
    }

    fn table(&mut self) -> Result<Table> {
        let generation = self.connection.generation.get();
        match &self.opened {
            Some((table, known)) if *known == generation => Ok(table.clone()),
            _ => Ok(self.opened.insert((open(&self.declaration.location, &self.options()?)?, generation)).0.clone()),
        }
    }

    /// The table and its description. One that was removed and made anew is opened again.
    fn current(&mut self) -> Result<(Table, Description)> {
        let ask = |this: &mut Self| this.table().and_then(|table| Ok((table.clone(), this.describe(&table)?)));
        match ask(self) {
            Err(failure) if failure.kind == ErrorKind::NotFound && self.opened.take().is_some() => ask(self),
            answer => answer,
        }
    }

    /// SQLite learns the columns once. An UPDATE would clear one that it does not know.
    fn describe(&self, table: &Table) -> Result<Description> {
        let description = table.describe()?.into_inner();
        if self.declaration.past.is_none() && self.columns_of(table)? != self.columns {
            let advice = "the table's columns have changed; connect again, or drop and create the virtual table";
            return Err(Failure::new(ErrorKind::Conflict, advice));
        }
        Ok(description)
    }

    pub fn view(&mut self) -> Result<Rc<View>> {
        let draft = self.transaction.as_mut().map(|open| open.draft(&self.connection)).transpose()?.flatten();
        if let Some(view) = self.view.upgrade() {
            return Ok(view);
        }
        let (table, description) = match draft {
            Some(draft) => (draft.clone(), self.describe(&draft)?),
            None => self.current()?,
        };
        if let Some(transaction) = &mut self.transaction {
            transaction.note_read(&description);
        }
        let settings = match (&self.declaration.past, &description.snapshot) {
            (Some(past), _) => past.clone(),
            // A snapshot that is asked for by its id comes with the columns of its time.
            (None, Some(newest)) if newest.schema_id == description.schema_id => {
                Settings::new().with("snapshot", newest.id)
            }
            (None, _) => Settings::new(),
        };
        let view = Rc::new(View { table, settings: settings.with("format", "text") });
        self.view = Rc::downgrade(&view);
        Ok(view)
    }

    pub fn is_writing(&self) -> bool {
        self.transaction.is_some()
    }

    pub fn has_changes(&self) -> bool {
        self.transaction.as_ref().is_some_and(Transaction::has_changes)
    }

    pub fn is_writable(&self) -> bool {
        self.declaration.past.is_none()
    }

    pub fn begin(&mut self) -> Result<()> {
        if !self.is_writable() {
            return Err(Failure::invalid("a virtual table of an earlier snapshot cannot be written"));
        }
        let (table, mut description) = self.current()?;
        let Some(rules) = description.row_rules.take() else {
            let obstacle = table.support()?.into_inner().obstacles.into_iter().next();
            let cause = obstacle.map_or("the component lacks the feature `merge`".to_owned(), |it| it.message);
            return Err(refusal("writes", &cause));
        };
        let edits = Edits::new(&self.columns, &description, rules);
        let Declaration { location, writer, .. } = &self.declaration;
        let target = Target { location: location.clone(), options: self.options()?, writer: writer.clone() };
        (self.transaction, self.view) = (Some(Transaction::new(edits, target)), Weak::new());
        Ok(())
    }

    /// Takes the arguments of `xUpdate`.
    pub fn change(&mut self, name: &str, arguments: &[Value], on_conflict: c_int) -> Result<()> {
        let (Some(old), values) = (arguments.first().and_then(Value::as_str), arguments.get(2..)) else {
            let values = arguments.get(2..).unwrap_or_default();
            return self.insert(name, values, on_conflict).inspect_err(|_| self.left_out = None);
        };
        let connection = Rc::clone(&self.connection);
        let transaction = self.transaction()?;
        match values {
            None => transaction.add_delete(&transaction.edits.delete(old)?, &connection),
            Some(values) => transaction
                .add_update(&transaction.edits.update(old, values, on_conflict == SQLITE_IGNORE)?, &connection),
        }
    }

    fn insert(&mut self, name: &str, values: &[Value], on_conflict: c_int) -> Result<()> {
        let has_null = values.iter().take(self.columns.len()).any(|value| matches!(value, Value::Null));
        // With REPLACE, the user asks for the omitted columns to be cleared.
        let may_erase = has_null && on_conflict != SQLITE_REPLACE && self.transaction()?.edits.has_key();
        let left_out = may_erase.then(|| self.left_out(name));
        let (left_out, connection) = (left_out.as_deref().unwrap_or_default(), Rc::clone(&self.connection));
        let transaction = self.transaction()?;
        let line = transaction.edits.insert(values, left_out, on_conflict == SQLITE_IGNORE)?;
        transaction.add_insert(&line, left_out, &connection)
    }

    fn left_out(&mut self, name: &str) -> Rc<[usize]> {
        let changes = self.connection.database.total_changes();
        self.left_out.take_if(|(known, _)| *known != changes);
        let columns = self.columns.iter().map(|column| column.name.as_str());
        let find = || (changes, statements::left_out(&self.connection, name, columns).into());
        Rc::clone(&self.left_out.get_or_insert_with(find).1)
    }

    /// The open transaction, for a change that later reads must see.
    fn transaction(&mut self) -> Result<&mut Transaction> {
        self.view = Weak::new();
        self.transaction.as_mut().ok_or_else(|| Failure::new(ErrorKind::Internal, "no transaction is open"))
    }

    pub fn savepoint(&mut self, level: usize) -> Result<()> {
        self.left_out = None;
        self.transaction.as_mut().map_or(Ok(()), |transaction| transaction.savepoint(level))
    }

    pub fn roll_back_to(&mut self, level: Option<usize>) -> Result<()> {
        self.left_out = None;
        self.transaction().map(|transaction| transaction.roll_back_to(level))
    }

    /// Hands the transaction's rows to a writer, if it has any.
    pub fn stage(&mut self) -> Result<Option<Staged>> {
        if !self.has_changes() {
            return Ok(None);
        }
        let (table, connection) = (self.table()?, Rc::clone(&self.connection));
        let committer = self.declaration.committer.clone();
        self.transaction()?.stage(&table, &committer, &connection).map(Some)
    }

    /// SQLite may ask again for a commit that has landed.
    pub fn forget_rows(&mut self) {
        self.transaction.iter_mut().for_each(Transaction::forget_rows);
    }

    pub fn end(&mut self) {
        (self.transaction, self.view, self.left_out) = (None, Weak::new(), None);
    }
}
