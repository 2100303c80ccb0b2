//! Adds and widens columns until a table can hold some input.
//!
//! What cannot widen stays as it is. Its values may still fit, and the writer names those that do not.

mod untyped;

use super::{Alteration, flink};
use crate::base::error::Result;
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::Names;

impl Alteration<'_> {
    pub fn merge_schema(&mut self, inputs: &[Vec<Field>]) -> Result<()> {
        for input in inputs {
            let (place, mut fields) = (self.place_for_new_column()?, self.schema.fields.clone());
            let added = self.merge_fields(&[], &mut fields, input)?;
            let count = added.len();
            fields.splice(place..place, added);
            self.schema.fields = fields;
            if count > 0 {
                self.follow_insertion(place, count);
            }
        }
        self.check()
    }

    /// Widens the fields that the input has, and gives those to add. Names match as they do in a write.
    fn merge_fields(&mut self, parent: &[&str], fields: &mut [Field], input: &[Field]) -> Result<Vec<Field>> {
        let names = Names::of_columns(fields.iter().map(|field| field.name.as_str()));
        let mut added = Vec::new();
        for given in input {
            if names.knows(&given.name) {
                let field = &mut fields[names.find(&given.name)?];
                let name = field.name.clone();
                let path = [parent, &[name.as_str()]].concat();
                if field.is_untyped() {
                    self.give_type(&path, field, given);
                } else if !given.is_untyped() {
                    self.merge_kinds(&path, &mut field.data_type.kind, &given.data_type.kind)?;
                }
            } else {
                let mut field = given.clone();
                field.data_type.nullable = true;
                self.admit(&[parent, &[&given.name]].concat().join("."), &mut field);
                added.push(field);
            }
        }
        Ok(added)
    }

    fn merge_kinds(&mut self, path: &[&str], kind: &mut TypeKind, input: &TypeKind) -> Result<()> {
        let within = |name| [path, &[name]].concat();
        match (kind, input) {
            (TypeKind::Row(members), TypeKind::Row(given)) => {
                let added = self.merge_fields(path, members, given)?;
                members.extend(added);
            }
            (TypeKind::Array(element), TypeKind::Array(given)) => {
                self.merge_kinds(&within("element"), &mut element.kind, &given.kind)?;
            }
            (TypeKind::Map(_, value), TypeKind::Map(_, given)) => {
                self.merge_kinds(&within("value"), &mut value.kind, &given.kind)?;
            }
            (TypeKind::Map(_, value), TypeKind::Row(entries)) => {
                for entry in entries.iter().filter(|entry| !entry.is_untyped()) {
                    self.merge_kinds(&within("value"), &mut value.kind, &entry.data_type.kind)?;
                }
            }
            (kind, _) => {
                if let Some(wider) = kind.widened_for(input)
                    && self.check_not_placing(path[0], "widen").is_ok()
                    && flink::user_of(&self.schema.options, path[0]).is_none()
                    && self.check_widening(path[0], kind, &wider).is_ok()
                {
                    self.changes.push(format!("changed {} from {kind} to {wider}", path.join(".")));
                    *kind = wider;
                }
            }
        }
        Ok(())
    }
}
