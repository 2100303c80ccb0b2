//! Columns, and what lies within them.

use sqlparser::ast::{AccessExpr, Expr, Ident, Subscript};

use super::Binder;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NESTING;
use crate::model::types::{Field, TypeKind};
use crate::rows::convert::{Names, shortened};
use crate::rows::expression::functions::nested::{element, member};
use crate::rows::expression::parse::{too_deep, unsupported};
use crate::rows::expression::tree::{Node, Op, Tree};

/// The columns that an expression may name.
pub struct Columns<'a>(Vec<Side<'a>>);

struct Side<'a> {
    name: Option<&'a str>,
    fields: &'a [Field],
    names: Names,
    first_place: usize,
}

impl<'a> Columns<'a> {
    /// A column's place is its index.
    pub fn of(fields: &'a [Field]) -> Self {
        Self(vec![Side::new(None, fields, 0)])
    }

    /// Columns that are named like `source.c`. The places of each side follow those of the side before.
    pub fn sides(sides: &[(&'a str, &'a [Field])]) -> Self {
        let mut next_place = 0;
        let side = |&(name, fields): &(&'a str, &'a [Field])| {
            next_place += fields.len();
            Side::new(Some(name), fields, next_place - fields.len())
        };
        Self(sides.iter().map(side).collect())
    }

    pub(in crate::rows::expression) fn first_side(&self) -> Option<&str> {
        self.0.first()?.name
    }

    /// Perhaps a side, then a column, then members of ROWs.
    pub(super) fn find(&self, path: &[Ident]) -> Result<Tree> {
        let [first, rest @ ..] = path else { return Err(unsupported()) };
        let is_named = |side: &&Side| side.name.is_some_and(|name| name.eq_ignore_ascii_case(&first.value));
        let (side, name, members) = match (self.0.iter().find(is_named), rest) {
            (Some(side), [name, members @ ..]) => (side, name, members),
            (None, [name, ..])
                if self.first_side().is_some() && !self.0.iter().any(|it| it.names.knows(&first.value)) =>
            {
                let sides: Vec<_> = self.0.iter().filter_map(|side| side.name).collect();
                let advice = sides.iter().map(|side| format!("{side}.{}", shortened(&name.value)));
                let (unknown, advice) = (shortened(&first.value), advice.collect::<Vec<_>>().join(" or "));
                return Err(Error::invalid(format!("there is no side or column {unknown}; write {advice}")));
            }
            _ => (self.side_with(&first.value)?, first, rest),
        };
        members.iter().try_fold(side.column(name)?, |row, name| member(row, &name.value))
    }

    fn side_with(&self, name: &str) -> Result<&Side<'a>> {
        let mut having = self.0.iter().filter(|side| side.names.knows(name));
        match (having.next(), having.next()) {
            (Some(one), Some(other)) => {
                let (name, [one, other]) = (shortened(name), [one, other].map(|side| side.name.unwrap_or_default()));
                Err(Error::invalid(format!("both sides have it; write {one}.{name} or {other}.{name}")).in_column(name))
            }
            (found, _) => found.or(self.0.first()).ok_or_else(|| Error::invalid("no column can be named here")),
        }
    }
}

impl<'a> Side<'a> {
    fn new(name: Option<&'a str>, fields: &'a [Field], first_place: usize) -> Self {
        Self { name, fields, names: Names::of_columns(fields.iter().map(|field| field.name.as_str())), first_place }
    }

    fn column(&self, name: &Ident) -> Result<Tree> {
        let place = self.names.find(&name.value).map_err(|mut error| {
            if let Some(side) = self.name {
                error.message = error.message.replacen("the table", &format!("the {side}"), 1);
            }
            if name.quote_style == Some('"') {
                error.message +=
                    &format!(" (double quotes name a column; for text, write '{}')", shortened(&name.value));
            }
            error
        })?;
        let Field { name, data_type, .. } = &self.fields[place];
        if let TypeKind::Unsupported(kind) = &data_type.kind {
            return Err(Error::unsupported(format!("this build does not read the type {kind}")).in_column(name));
        }
        Ok(Node::tree(Op::Column(self.first_place + place), Vec::new(), data_type.kind.clone()))
    }
}

impl Binder<'_> {
    /// Such as `source.tags[1].name`.
    pub(super) fn access(&self, root: &Expr, mut steps: &[AccessExpr]) -> Result<Tree> {
        if steps.len() > MAX_NESTING + 1 {
            return Err(too_deep());
        }
        let mut tree = match root {
            Expr::Identifier(first) => {
                let mut path = vec![first.clone()];
                while let [AccessExpr::Dot(Expr::Identifier(name)), rest @ ..] = steps {
                    path.push(name.clone());
                    steps = rest;
                }
                self.columns.find(&path)?
            }
            _ => self.bind(root)?,
        };
        for step in steps {
            tree = match step {
                AccessExpr::Dot(Expr::Identifier(name)) => member(tree, &name.value)?,
                AccessExpr::Subscript(Subscript::Index { index }) => element(tree, self.bind(index)?)?,
                _ => return Err(unsupported()),
            };
        }
        Ok(tree)
    }
}
