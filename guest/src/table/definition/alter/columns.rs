//! Changes to columns, and to the members of ROWs.

use super::path::{self, place_of};
use super::{Alteration, computed, mentions};
use crate::base::error::{Error, Result};
use crate::model::schema::Options;
use crate::model::types::{
    Field, Position, TypeKind, Widening, number_fields, parse_additions, parse_default, parse_position, parse_type,
};
use crate::rows::compute::OPTION_PREFIX;

const NO_EXPLICIT_CASTS: &str = "disable-explicit-type-casting";

impl Alteration<'_> {
    pub(super) fn add_columns(&mut self, sql: &str) -> Result<()> {
        for (path, field, position) in parse_additions(sql)? {
            self.add_column(&path, field, position).map_err(|error| error.in_column(path.join(".")))?;
        }
        Ok(())
    }

    pub(super) fn add_column(&mut self, path: &[String], mut field: Field, position: Option<Position>) -> Result<()> {
        if !field.data_type.nullable {
            return Err(Error::invalid("a new column cannot be NOT NULL, since earlier rows have no value for it"));
        }
        if path.len() > 1 && field.default_value.is_some() {
            return Err(only_whole_columns_have_defaults());
        }
        self.admit(&path.join("."), &mut field);
        let usual_place = if path.len() == 1 { self.place_for_new_column()? } else { usize::MAX };
        let siblings = path::siblings(&mut self.schema.fields, path)?;
        check_free(siblings, &field.name)?;
        let place = position.map_or(Ok(usual_place.min(siblings.len())), |position| place_at(siblings, &position))?;
        siblings.insert(place, field);
        if path.len() == 1 {
            self.follow_insertion(place, 1);
        }
        Ok(())
    }

    /// Gives a new field ids that no column has had, so that no old file has values for it.
    pub(super) fn admit(&mut self, path: &str, field: &mut Field) {
        number_fields(std::slice::from_mut(field), &mut self.schema.highest_field_id);
        self.changes.push(format!("added {path} {}", field.data_type));
    }

    pub(super) fn place_for_new_column(&self) -> Result<usize> {
        let fields = &self.schema.fields;
        let goes_before = self.schema.options.flag("add-column-before-partition", false)?;
        let partition = fields.iter().position(|field| goes_before && self.schema.partition_keys.contains(&field.name));
        Ok(partition.unwrap_or(fields.len()))
    }

    /// Runs a change on a path, whose first name is spelled as the table spells it.
    fn at(&mut self, text: &str, change: impl FnOnce(&mut Self, &[String]) -> Result<Option<String>>) -> Result<()> {
        let mut path = path::split(&self.schema.fields, text)?;
        path[0] = self.schema.fields[place_of(&self.schema.fields, &path[0])?].name.clone();
        let done = change(self, &path).map_err(|error| error.in_column(path.join(".")))?;
        self.changes.extend(done.map(|done| done.replacen("{}", &path.join("."), 1)));
        Ok(())
    }

    pub(super) fn drop_column(&mut self, text: &str) -> Result<()> {
        self.at(text, |this, path| {
            if let [name] = path {
                this.check_not_placing(name, "be dropped")?;
                for prefix in [OPTION_PREFIX, lakelet_contract::BACKFILL_PREFIX] {
                    this.schema.options.0.remove(&format!("{prefix}{name}"));
                }
                for options in [&mut this.schema.options, &mut this.inherited] {
                    options.0.retain(|key, _| !mentions::is_own(key, name));
                }
                if let Some(key) = mentions::of(&this.schema.options, name).next() {
                    return Err(Options::fault(key, "names this column, so it cannot be dropped"));
                }
            }
            // An option that names a later column of this name is a changed option.
            match path {
                [name] => mentions::rename(&mut this.inherited, name, "\0"),
                [column, _, member] => mentions::rename_member(&mut this.inherited, column, member, "\0"),
                _ => {}
            }
            let (siblings, place) = path::find(&mut this.schema.fields, path)?;
            siblings.remove(place);
            if path.len() == 1 {
                this.follow_removal(place);
            }
            Ok(Some("dropped {}".to_owned()))
        })
    }

    pub(super) fn rename_column(&mut self, text: &str, to: &str) -> Result<()> {
        self.at(text, |this, path| {
            let to = match &path::split(&[], to)?[..] {
                [name] => name.clone(),
                [parent @ .., name] if parent == &path[..path.len() - 1] => name.clone(),
                _ => return Err(Error::invalid("give only the new name, and put one that has a dot in `backticks`")),
            };
            if let [from] = path
                && *from != to
            {
                computed::follow_rename(&mut this.schema.options, &this.schema.fields, from, &to)?;
            }
            let (siblings, place) = path::find(&mut this.schema.fields, path)?;
            if siblings[place].name == to {
                return Ok(None);
            }
            if siblings[place].data_type.kind == TypeKind::BLOB {
                return Err(Error::invalid("a BLOB column cannot be renamed, since Java finds its files by the name"));
            }
            check_free(siblings, &to)?;
            let from = std::mem::replace(&mut siblings[place].name, to.clone());
            match path {
                [_] => this.follow_rename(&from, &to)?,
                [column, _, _] => [&mut this.schema.options, &mut this.inherited]
                    .into_iter()
                    .for_each(|options| mentions::rename_member(options, column, &from, &to)),
                _ => {}
            }
            Ok(Some(format!("renamed {{}} to {to}")))
        })
    }

    fn follow_rename(&mut self, from: &str, to: &str) -> Result<()> {
        if self.schema.partition_keys.iter().any(|key| key == from) {
            return Err(Error::invalid("a partition column cannot be renamed, since folders have its name"));
        }
        if let Some(key) = mentions::of(&self.schema.options, from).next().filter(|_| to.contains([',', '.'])) {
            return Err(Options::fault(key, "names this column, so its name can have no comma or dot"));
        }
        self.schema.primary_keys.iter_mut().filter(|key| *key == from).for_each(|key| *key = to.to_owned());
        mentions::rename(&mut self.schema.options, from, to);
        mentions::rename(&mut self.inherited, from, to);
        Ok(())
    }

    pub(super) fn move_column(&mut self, text: &str, to: &str) -> Result<()> {
        self.at(text, |this, path| {
            let position = parse_position(to)?;
            let (siblings, from) = path::find(&mut this.schema.fields, path)?;
            let before = place_at(siblings, &position)?;
            let to = before - usize::from(before > from);
            let field = siblings.remove(from);
            siblings.insert(to, field);
            if path.len() == 1 {
                this.follow_move(from, to);
            }
            Ok((from != to).then(|| format!("moved {{}} to place {}", to + 1)))
        })
    }

    pub(super) fn set_type(&mut self, text: &str, sql: &str) -> Result<()> {
        self.at(text, |this, path| {
            let (wanted, old) = (parse_type(sql)?, path::type_at(&mut this.schema.fields, path)?.clone());
            if old.nullable && !wanted.nullable {
                return Err(cannot_become_not_null());
            }
            let mut kind = old.kind.clone();
            this.widen(&path[0], &mut kind, &wanted.kind)?;
            if kind == old.kind {
                return Ok(None);
            }
            this.check_not_placing(&path[0], "change its type")?;
            let done = format!("changed {{}} from {} to {kind}", old.kind);
            path::type_at(&mut this.schema.fields, path)?.kind = kind;
            Ok(Some(done))
        })
    }

    /// Members keep their ids, comments and NOT NULL.
    fn widen(&self, column: &str, kind: &mut TypeKind, wanted: &TypeKind) -> Result<()> {
        let names = |members: &[Field]| members.iter().map(|member| member.name.clone()).collect::<Vec<_>>();
        match (&*kind, wanted) {
            (TypeKind::Row(has), TypeKind::Row(wants)) if names(has) != names(wants) => {
                return Err(Error::invalid(
                    "add, drop, rename or move the members of a ROW one by one, by their paths",
                ));
            }
            (TypeKind::Map(has, _), TypeKind::Map(wants, _)) | (TypeKind::Multiset(has), TypeKind::Multiset(wants))
                if has.kind.to_string() != wants.kind.to_string() =>
            {
                return Err(Error::invalid("Paimon cannot change the keys of a MAP or the elements of a MULTISET"));
            }
            _ if kind.is_nested() && std::mem::discriminant(kind) == std::mem::discriminant(wanted) => {}
            _ => return self.check_widening(column, kind, wanted).map(|()| *kind = wanted.clone()),
        }
        for (child, wanted) in kind.children_mut().into_iter().zip(wanted.children()) {
            if child.nullable && !wanted.nullable {
                return Err(cannot_become_not_null());
            }
            self.widen(column, &mut child.kind, &wanted.kind)?;
        }
        Ok(())
    }

    pub(super) fn check_widening(&self, column: &str, from: &TypeKind, to: &TypeKind) -> Result<()> {
        let options = &self.schema.options;
        let refuse = |reason: &str| Error::invalid(format!("{from} cannot become {to}: {reason}"));
        match from.widening_to(to) {
            None if matches!((from, to), (TypeKind::Time(_), TypeKind::Time(_))) => {
                Err(refuse("Paimon has no cast between precisions of TIME"))
            }
            None => Err(refuse("a type can only widen, so that every stored value stays the same")),
            Some(Widening::Recast) if options.flag(NO_EXPLICIT_CASTS, false)? => {
                Err(refuse(&format!("the table sets `{NO_EXPLICIT_CASTS}`")).for_option(NO_EXPLICIT_CASTS))
            }
            Some(Widening::Recast) if to.is_text() => {
                let compares = |key: &&String| super::options::is_for_merging(key);
                let default = options.0.keys().find(|key| *key == "fields.default-aggregate-function");
                match mentions::of(options, column).find(compares).or(default) {
                    Some(key) => Err(refuse(&format!("`{key}` would merge text in another way")).for_option(key)),
                    None => Ok(()),
                }
            }
            Some(_) => Ok(()),
        }
    }

    /// Such a column's bytes decide where rows lie and in which order.
    pub(super) fn check_not_placing(&self, name: &str, what: &str) -> Result<()> {
        let role = match &self.schema {
            schema if schema.partition_keys.iter().any(|key| key == name) => "a partition column",
            schema if schema.primary_keys.iter().any(|key| key == name) => "a column of the primary key",
            schema if mentions::lists(schema.options.text("bucket-key").unwrap_or_default(), name) => {
                "a column of `bucket-key`"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("{role} cannot {what}")))
    }

    pub(super) fn drop_not_null(&mut self, text: &str) -> Result<()> {
        self.at(text, |this, path| {
            if std::mem::replace(&mut path::type_at(&mut this.schema.fields, path)?.nullable, true) {
                return Ok(None);
            }
            if this.schema.primary_keys.contains(&path[0]) {
                return Err(Error::invalid("a column of the primary key stays NOT NULL"));
            }
            Ok(Some("allowed nulls in {}".to_owned()))
        })
    }

    pub(super) fn set_default(&mut self, text: &str, sql: &str) -> Result<()> {
        self.at(text, |this, path| {
            let default = parse_default(sql)?;
            if path.len() > 1 && default.is_some() {
                return Err(only_whole_columns_have_defaults());
            }
            let (siblings, place) = path::find(&mut this.schema.fields, path)?;
            let done = default.as_ref().map_or("dropped the default of {}".to_owned(), |default| {
                format!("set the default of {{}} to {default}")
            });
            Ok((std::mem::replace(&mut siblings[place].default_value, default.clone()) != default).then_some(done))
        })
    }

    pub(super) fn set_comment(&mut self, text: &str, comment: &str) -> Result<()> {
        self.at(text, |this, path| {
            let comment = Some(comment.to_owned()).filter(|comment| !comment.is_empty());
            let (siblings, place) = path::find(&mut this.schema.fields, path)?;
            let is_new = std::mem::replace(&mut siblings[place].description, comment.clone()) != comment;
            Ok(is_new.then(|| "changed the comment of {}".to_owned()))
        })
    }
}

fn check_free(siblings: &[Field], name: &str) -> Result<()> {
    match siblings.iter().any(|field| field.name == name) {
        true => Err(Error::invalid(format!("there is a column `{name}` already"))),
        false => Ok(()),
    }
}

fn place_at(siblings: &[Field], position: &Position) -> Result<usize> {
    match position {
        Position::First => Ok(0),
        Position::Last => Ok(siblings.len()),
        Position::Before(name) => place_of(siblings, name),
        Position::After(name) => Ok(place_of(siblings, name)? + 1),
    }
}

fn cannot_become_not_null() -> Error {
    Error::invalid("what may be null cannot become NOT NULL, since stored and prepared rows may hold nulls")
}

fn only_whole_columns_have_defaults() -> Error {
    Error::invalid("only whole columns have defaults, and not the members of a ROW")
}
