//! Gives a column that has had no value the type of its first. `read/untyped.rs` proves that it had none.

use crate::model::types::{Field, MAX_LENGTH, TypeKind, number_fields};
use crate::table::definition::alter::{Alteration, flink, mentions};

const TEXT: TypeKind = TypeKind::VarChar(MAX_LENGTH);

impl Alteration<'_> {
    pub(super) fn give_type(&mut self, path: &[&str], field: &mut Field, given: &Field) {
        let (name, was) = (path.join("."), field.data_type.kind.to_string());
        let is_whole_column = path.len() == 1 && field.data_type.kind == TEXT;
        let Some((open, first)) = open_part(&mut field.data_type.kind, &given.data_type.kind) else { return };
        if given.is_untyped() && *first == TEXT {
            return;
        }
        let is_relied_on = self.check_not_placing(path[0], "change").is_err()
            || mentions::of(&self.schema.options, path[0]).next().is_some()
            || flink::user_of(&self.schema.options, path[0]).is_some()
            || field.default_value.is_some();
        if first.is_text() || is_relied_on {
            field.description = None;
            return self.changes.push(format!("settled {name} as {was}"));
        }
        *open = first.clone();
        field.description = given.description.clone().filter(|_| given.is_untyped());
        // Under its own id, an empty list stays one. But Java's `SchemaEvolutionUtil` reads old text as no nested type.
        if is_whole_column || first.is_nested() || *first == TypeKind::BLOB {
            number_fields(std::slice::from_mut(field), &mut self.schema.highest_field_id);
        }
        self.changes.push(format!("changed {name} from {was} to {}", field.data_type.kind));
    }
}

/// The text that stands in for a type, and what the input has in its place.
fn open_part<'a, 'b>(kind: &'a mut TypeKind, input: &'b TypeKind) -> Option<(&'a mut TypeKind, &'b TypeKind)> {
    if *kind == TEXT {
        return Some((kind, input));
    }
    match (kind, input) {
        (TypeKind::Array(inner), TypeKind::Array(given)) | (TypeKind::Map(_, inner), TypeKind::Map(_, given)) => {
            open_part(&mut inner.kind, &given.kind)
        }
        _ => None,
    }
}
