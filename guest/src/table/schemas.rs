//! Publishes new schemas. The id of the next schema file is the only arbiter between rivals.

use std::rc::Rc;

use lakelet_contract::Millis;

use super::{Head, Table, Winner, parse_schema, publish_settled};
use crate::base::env::Retry;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::schema_changes::schema_changes;
use crate::model::schema::{Layout, Schema};
use crate::model::types::Field;
use crate::table::definition::{self, Alteration};

const TIMEOUT: i64 = 2 * Millis::MINUTE;

impl Table {
    /// Publishes what `change` makes of the newest schema, unless that is no change. If a
    /// rival comes first, `change` runs again on the rival's schema.
    ///
    /// `publish` is given the head that `change` saw, and says whether the schema was stored.
    pub fn change_schema(
        &self,
        mut change: impl FnMut(&Head, &Schema) -> Result<Schema>,
        mut publish: impl FnMut(&Head, &Schema, &mut Retry) -> Result<bool>,
    ) -> Result<()> {
        let mut retry = Retry::new(self.platform().clone(), TIMEOUT);
        loop {
            let head = self.head()?;
            let old = self.schema();
            let new = change(&head, &old).map_err(|error| match error.kind {
                ErrorKind::InvalidInput if retry.retries > 0 => Error {
                    place: error.place,
                    ..Error::conflict(format!("another change of the table came first, and now {}", error.message))
                },
                _ => error,
            })?;
            if new.defines_the_same_as(&old) {
                return Ok(());
            }
            self.store()?;
            if publish(&head, &self.stamped(Schema { id: old.id + 1, ..new }), &mut retry)? {
                return Ok(());
            }
            if !retry.wait() {
                return Err(Error::conflict("other changes of the table came first in every try"));
            }
        }
    }

    /// Sets `bucket` and moves no row, which is left to the caller.
    pub fn set_bucket_count(&self, count: i32) -> Result<()> {
        let change = |_: &Head, old: &Schema| {
            let mut new = old.clone();
            if old.options.get("bucket")?.unwrap_or(-1) != count {
                new.options.0.insert("bucket".to_owned(), count.to_string());
                definition::check_writable(&new)?;
            }
            Ok(new)
        };
        self.change_schema(change, |_, next, retry| self.publish_schema(next, retry))
    }

    pub fn awaited_columns(&self) -> Vec<Vec<Field>> {
        self.awaited_columns.borrow().clone()
    }

    pub fn await_columns(&self, inputs: Vec<Vec<Field>>) {
        self.awaited_columns.replace(inputs);
    }

    /// The newest schema, or else the next one, if deferred merges call for it.
    pub fn schema_for_writers(&self) -> Result<Rc<Schema>> {
        let newest = self.schema();
        Ok(self.with_awaited_columns(&newest)?.map_or(newest, Rc::new))
    }

    pub fn layout_for_writers(&self) -> Result<Layout> {
        let schema = self.schema_for_writers()?;
        definition::check_writable(&schema)?;
        Layout::new(Schema::clone(&schema))
    }

    fn with_awaited_columns(&self, schema: &Schema) -> Result<Option<Schema>> {
        let inputs = self.awaited_columns.borrow();
        if inputs.is_empty() {
            return Ok(None);
        }
        let mut alteration = Alteration::of(schema);
        alteration.merge_schema(&inputs)?;
        Ok((!alteration.changes.is_empty()).then(|| Schema { id: schema.id + 1, ..alteration.schema }))
    }

    /// Makes sure that the table has the schema that some files were written in. They name it by its id,
    /// so a rival's schema of that id will do only if it is the same.
    pub fn store_with(&self, written: &Schema) -> Result<()> {
        self.store()?;
        if written.id > self.schema().id {
            self.publish_schema(&self.stamped(written.clone()), &mut Retry::new(self.platform().clone(), TIMEOUT))?;
        }
        if !self.schema_at(written.id)?.defines_the_same_as(written) {
            let error = Error::conflict("another change of the schema came first; write the rows again");
            return Err(error.at_path(Schema::path(written.id)));
        }
        if matches!(self.with_awaited_columns(written), Ok(None)) {
            self.awaited_columns.take();
        }
        Ok(())
    }

    pub fn stamped(&self, schema: Schema) -> Schema {
        Schema { version: Schema::VERSION, time_millis: self.platform().now(), ..schema }
    }

    /// Whether ours got the id. Either way, the winner is then the newest schema that is known.
    pub fn publish_schema(&self, schema: &Schema, retry: &mut Retry) -> Result<bool> {
        self.platform().check_cancelled()?;
        self.check_stands().map_err(|error| self.conflict_if_gone(error))?;
        let (path, json) = (Schema::path(schema.id), schema.to_json()?);
        let rival = match publish_settled(&self.storage, &path, &json, &self.catalog_context(schema)?, retry)? {
            Winner::We => None,
            Winner::Rival(theirs) => Some(theirs),
        };
        // Java's `SchemaManager.commit` renames too.
        let replacement = self.replacement_of(&path, rival.as_ref().unwrap_or(&json));
        if self.is_gone() {
            self.withdraw(&path, &json)?;
            return Err(self.gone());
        }
        let replacement = replacement.map_err(|error| {
            let message = format!("cannot tell whether another engine has replaced {path}: {}", error.message);
            Error::new(ErrorKind::UnknownOutcome, message).at_path(&path)
        })?;
        let winner =
            replacement.or(rival).map_or_else(|| Ok(schema.clone()), |bytes| parse_schema(schema.id, &bytes))?;
        self.saw_final_schema(schema.id);
        let is_ours = winner == *schema;
        let older = self.newest_schema.replace(winner.into());
        self.older_schemas.borrow_mut().insert(older.id, older);
        Ok(is_ours)
    }

    /// What a REST catalog takes in place of the schema's file.
    fn catalog_context(&self, next: &Schema) -> Result<Vec<(String, String)>> {
        let Some(previous) = next.id.checked_sub(1) else {
            return Ok(Vec::new());
        };
        Ok(vec![match schema_changes(&*self.schema_at(previous)?, next) {
            Ok(changes) => ("schema-changes".to_owned(), serde_json::Value::Array(changes).to_string()),
            Err(error) => ("schema-changes-obstacle".to_owned(), error.message),
        }])
    }
}
