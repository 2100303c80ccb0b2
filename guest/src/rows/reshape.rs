//! Rewrites JSON rows that a sender cannot change, so that they fit a table: their times, and their unknown fields.
//!
//! Whatever it does not understand stays as it is, for the write to judge.

use std::collections::HashMap;

use lakelet_contract::loose_name;

use super::convert::json::{Elements, Members, Name, split, unquoted};
use super::convert::spell::{write_date, write_time};
use super::convert::{Names, parse};
use super::infer::holding_value;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_FIELDS;
use crate::model::schema::UnknownFields;
use crate::model::types::{Field, TypeKind};

/// The comment of a column whose type was inferred, and may therefore widen.
const INFERRED: &str = "added for an unknown field";

const NANOS_IN_DAY: i128 = 86_400_000_000_000;
/// The years 0000 to 9999.
const DAYS: std::ops::RangeInclusive<i128> = -719_528..=2_932_896;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Times {
    /// With it, a number in a timestamp column counts units of ten to so many nanoseconds since 1970.
    pub epoch_scale: Option<u8>,
    /// Whether the digits of a second that a column cannot hold are cut off.
    pub truncates: bool,
}

pub struct Reshaper {
    row: Object,
    walk: Walk,
}

enum Shape {
    Plain,
    /// With the digits of a second that it holds.
    Time(u8),
    Timestamp(u8),
    /// An inferred BIGINT, and whether a fraction has come for it.
    Whole(bool),
    /// An inferred DOUBLE. Nobody chose it, so it must round no whole number.
    Fraction,
    Row(Box<Object>),
    Array(Box<Shape>),
    Map(Box<Shape>),
}

struct Object {
    fields: Vec<(Field, Shape)>,
    names: Names,
    /// By each spelling that has occurred. An ambiguous one has a place past the fields.
    places: HashMap<String, Option<usize>>,
    unknown: Vec<Field>,
    /// Their places, by their loose names.
    unknown_places: HashMap<String, usize>,
}

struct Walk {
    times: Times,
    unknown_fields: UnknownFields,
    /// Of the value at hand, while fields are gathered.
    path: String,
    gathered: Vec<u8>,
    fault: Option<Error>,
}

impl Reshaper {
    pub fn new(fields: &[Field], unknown_fields: UnknownFields, times: Times) -> Self {
        // A row's own field of that name is gathered like any other, so nothing is lost.
        let is_for_input = |field: &&Field| !matches!(&unknown_fields, UnknownFields::Gather(it) if *it == field.name);
        let row = Object::new(fields.iter().filter(is_for_input));
        Self { row, walk: Walk { times, unknown_fields, path: String::new(), gathered: Vec::new(), fault: None } }
    }

    /// Appends one line, unless it fails.
    pub fn write(&mut self, line: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let changes_rows = self.walk.times != Times::default() || self.walk.unknown_fields != UnknownFields::Refuse;
        let start = out.len();
        self.walk.gathered.clear();
        match str::from_utf8(line).ok().filter(|_| changes_rows).and_then(members) {
            Some(members) => {
                self.row.write(members, &mut self.walk, out);
                if let UnknownFields::Gather(column) = &self.walk.unknown_fields {
                    out.pop();
                    write_name(column, out, start + 1);
                    match &self.walk.gathered[..] {
                        [] => out.extend(b"null}"),
                        gathered => out.extend([b"{", gathered, b"}}"].concat()),
                    }
                }
            }
            None => out.extend(line),
        }
        out.push(b'\n');
        self.walk.fault.take().map_or(Ok(()), Err).inspect_err(|_| out.truncate(start))
    }

    /// The columns and members that would have to be added for the rows so far, and with `widens` also widened.
    pub fn wanted(&self, widens: bool) -> Vec<Field> {
        self.row.wanted(widens)
    }
}

fn members(json: &str) -> Option<Vec<(Name<'_>, &str)>> {
    let mut members = Vec::new();
    split(json, Members(&mut members)).ok().map(|()| members)
}

/// With a comma, unless it is the first of a list that begins at `start`.
fn write_name(name: &str, out: &mut Vec<u8>, start: usize) {
    out.extend((out.len() > start).then_some(b','));
    // A vector takes any write.
    let _ = serde_json::to_writer(&mut *out, name);
    out.push(b':');
}

impl Object {
    fn new<'a>(fields: impl Iterator<Item = &'a Field>) -> Self {
        let shape = |field: &Field| match field.data_type.kind {
            TypeKind::BigInt if field.description.as_deref() == Some(INFERRED) => Shape::Whole(false),
            TypeKind::Double if field.description.as_deref() == Some(INFERRED) => Shape::Fraction,
            ref kind => Shape::of(kind),
        };
        let fields: Vec<_> = fields.map(|field| (field.clone(), shape(field))).collect();
        let names = Names::of_columns(fields.iter().map(|(field, _)| field.name.as_str()));
        Self { fields, names, places: HashMap::new(), unknown: Vec::new(), unknown_places: HashMap::new() }
    }

    fn place_of(&mut self, name: &str) -> Option<usize> {
        if let Some(&place) = self.places.get(name) {
            return place;
        }
        let place = self.names.knows(name).then(|| self.names.find(name).unwrap_or(usize::MAX));
        if self.places.len() < MAX_FIELDS {
            self.places.insert(name.to_owned(), place);
        }
        place
    }

    fn write(&mut self, members: Vec<(Name, &str)>, walk: &mut Walk, out: &mut Vec<u8>) {
        out.push(b'{');
        let start = out.len();
        for (Name(name), json) in members {
            let place = self.place_of(&name);
            walk.within(
                |path| path.extend([if path.is_empty() { "" } else { "." }, &name]),
                |walk| {
                    match (place, &walk.unknown_fields) {
                        (None, UnknownFields::Gather(_)) => {
                            write_name(&walk.path, &mut walk.gathered, 0);
                            return walk.gathered.extend(json.as_bytes());
                        }
                        // It shows no type, and a column that is added later is null here anyway.
                        (None, UnknownFields::Add) if json == "null" => return,
                        (None, UnknownFields::Add) => self.see(&name, json),
                        _ => {}
                    }
                    write_name(&name, out, start);
                    match place.and_then(|place| self.fields.get_mut(place)) {
                        Some((field, Shape::Fraction)) if is_rounded(json) => {
                            let cause = format!("{json} would be rounded, since fractions made this column a DOUBLE");
                            walk.fault = Some(Error::invalid(cause).in_column(&field.name));
                        }
                        Some((_, shape)) => shape.write(json, walk, out),
                        None => out.extend(json.as_bytes()),
                    }
                },
            );
        }
        out.push(b'}');
    }

    fn see(&mut self, name: &str, json: &str) {
        let loose = loose_name(name);
        if let Some(&place) = self.unknown_places.get(&loose) {
            let kind = &mut self.unknown[place].data_type.kind;
            *kind = holding_value(Some(kind.clone()), json);
        } else if self.unknown.len() < MAX_FIELDS {
            self.unknown_places.insert(loose, self.unknown.len());
            let field = Field::new(-1, name, holding_value(None, json).nullable());
            self.unknown.push(Field { description: Some(INFERRED.to_owned()), ..field });
        }
    }

    fn wanted(&self, widens: bool) -> Vec<Field> {
        let wider = |(field, shape): &(Field, Shape)| {
            Some(Field::new(-1, &field.name, shape.wanted(&field.data_type.kind, widens)?.nullable()))
        };
        self.fields.iter().filter_map(wider).chain(self.unknown.iter().cloned()).collect()
    }
}

impl Walk {
    fn within(&mut self, step: impl FnOnce(&mut String), work: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        if matches!(self.unknown_fields, UnknownFields::Gather(_)) {
            step(&mut self.path);
        }
        work(self);
        self.path.truncate(length);
    }
}

impl Shape {
    fn of(kind: &TypeKind) -> Self {
        let around = |inner: &TypeKind, wrap: fn(Box<Self>) -> Self| match Self::of(inner) {
            Self::Plain => Self::Plain,
            shape => wrap(shape.into()),
        };
        match kind {
            // Paimon keeps times to the millisecond.
            TypeKind::Time(precision) => Self::Time(*precision.min(&3)),
            TypeKind::Timestamp { precision, .. } => Self::Timestamp(*precision),
            TypeKind::Row(members) => Self::Row(Object::new(members.iter()).into()),
            TypeKind::Array(element) => around(&element.kind, Self::Array),
            TypeKind::Map(_, value) => around(&value.kind, Self::Map),
            _ => Self::Plain,
        }
    }

    fn write(&mut self, json: &str, walk: &mut Walk, out: &mut Vec<u8>) {
        let mut elements = Vec::new();
        match self {
            Self::Timestamp(digits) if let Some(nanos) = since_1970(json, walk.times, *digits) => {
                out.push(b'"');
                let _ = write_date(nanos.div_euclid(NANOS_IN_DAY) as i64, out);
                out.push(b'T');
                let _ = write_time(nanos.rem_euclid(NANOS_IN_DAY) as i64, NANOS_IN_DAY as i64, out);
                out.extend(b"Z\"");
            }
            Self::Time(digits) | Self::Timestamp(digits) if walk.times.truncates => {
                out.extend(truncated(json, *digits).concat().as_bytes());
            }
            Self::Row(object) if let Some(members) = members(json) => object.write(members, walk, out),
            Self::Array(element) if split(json, Elements(&mut |json| elements.push(json))).is_ok() => {
                out.push(b'[');
                for (index, json) in elements.into_iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    walk.within(|path| path.push_str(&format!("[{index}]")), |walk| element.write(json, walk, out));
                }
                out.push(b']');
            }
            Self::Map(value) if let Some(entries) = members(json) => {
                out.push(b'{');
                let start = out.len();
                for (Name(key), json) in entries {
                    write_name(&key, out, start);
                    walk.within(|path| path.extend(["[", &key, "]"]), |walk| value.write(json, walk, out));
                }
                out.push(b'}');
            }
            shape => {
                if let Self::Whole(has_fraction) = shape {
                    *has_fraction |= holding_value(None, json) == TypeKind::Double;
                }
                out.extend(json.as_bytes());
            }
        }
    }

    fn wanted(&self, kind: &TypeKind, widens: bool) -> Option<TypeKind> {
        match (self, kind) {
            (Self::Whole(true), _) if widens => Some(TypeKind::Double),
            (Self::Row(object), _) => {
                Some(object.wanted(widens)).filter(|members| !members.is_empty()).map(TypeKind::Row)
            }
            (Self::Array(shape), TypeKind::Array(element)) => {
                Some(TypeKind::Array(shape.wanted(&element.kind, widens)?.nullable().into()))
            }
            (Self::Map(shape), TypeKind::Map(key, value)) => {
                Some(TypeKind::Map(key.clone(), shape.wanted(&value.kind, widens)?.nullable().into()))
            }
            _ => None,
        }
    }
}

fn is_rounded(json: &str) -> bool {
    json.trim_matches('"').parse::<i128>().is_ok_and(|number| number as f64 as i128 != number)
}

/// In nanoseconds. The number may stand in quotes.
fn since_1970(json: &str, times: Times, digits: u8) -> Option<i128> {
    let scale = times.epoch_scale?;
    let nanos = parse::decimal(unquoted(json).ok()?.as_bytes(), scale, i128::MAX).ok()?;
    let excess = if times.truncates { nanos.rem_euclid(10_i128.pow(9_u32.saturating_sub(digits.into()))) } else { 0 };
    DAYS.contains(&nanos.div_euclid(NANOS_IN_DAY)).then(|| nanos - excess)
}

/// What is left of a time's text, before and after the digits that are too many.
fn truncated(json: &str, digits: u8) -> [&str; 2] {
    let Some(point) = json.find(':').and_then(|colon| Some(colon + json[colon..].find('.')?)) else {
        return [json, ""];
    };
    let end = point + 1 + json[point + 1..].bytes().take_while(u8::is_ascii_digit).count();
    let kept = if digits == 0 { point } else { end.min(point + 1 + usize::from(digits)) };
    [&json[..kept], &json[end..]]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::types::parse_columns;

    fn reshaped(columns: &str, unknown: UnknownFields, times: Times, line: &str) -> (String, Vec<String>) {
        let (mut reshaper, mut out) = (Reshaper::new(&parse_columns(columns).unwrap(), unknown, times), Vec::new());
        reshaper.write(line.as_bytes(), &mut out).unwrap();
        let wanted = reshaper.wanted(true).into_iter().map(|field| format!("{} {}", field.name, field.data_type.kind));
        (String::from_utf8(out).unwrap().trim().to_owned(), wanted.collect())
    }

    #[test]
    fn times_are_spelled_out_and_cut_only_on_request() {
        for (scale, truncates, given, expected) in [
            (Some(9), false, "1700000000.5", r#""2023-11-14T22:13:20.500Z""#),
            (Some(6), false, r#""1700000000000""#, r#""2023-11-14T22:13:20Z""#),
            (Some(0), false, "-1", r#""1969-12-31T23:59:59.999999999Z""#),
            (Some(0), true, "-1", r#""1969-12-31T23:59:59.999Z""#),
            (Some(9), false, "1700000000000", "1700000000000"),
            (None, true, r#""2024-05-14T10:15:00.123456+02:00""#, r#""2024-05-14T10:15:00.123+02:00""#),
            (None, true, "1.23456", "1.23456"),
        ] {
            let (times, line) = (Times { epoch_scale: scale, truncates }, format!(r#"{{"at":[{given}],"n":1}}"#));
            let (line, _) = reshaped("at ARRAY<TIMESTAMP(3)>, n BIGINT", UnknownFields::Refuse, times, &line);
            assert_eq!(line, format!(r#"{{"at":[{expected}],"n":1}}"#));
        }
    }

    #[test]
    fn unknown_fields_are_gathered_by_their_paths_or_wanted_as_columns() {
        let (columns, times) = ("id INT, items ARRAY<ROW<sku STRING>>, rest STRING", Times::default());
        let line = r#"{"ID": 1, "rest": 2, "items": [{"sku": "a", "n": 1.5}], "x": null}"#;
        let gathered = r#"{"ID":1,"items":[{"sku":"a"}],"rest":{"rest":2,"items[0].n":1.5,"x":null}}"#;
        assert_eq!(reshaped(columns, UnknownFields::Gather("rest".into()), times, line).0, gathered);
        assert_eq!(reshaped(columns, UnknownFields::Gather("rest".into()), times, "{}").0, r#"{"rest":null}"#);
        let (line, wanted) = reshaped(columns, UnknownFields::Add, times, line);
        assert_eq!(line, r#"{"ID":1,"rest":2,"items":[{"sku":"a","n":1.5}]}"#);
        assert_eq!(wanted.concat().replace('`', ""), "items ARRAY<ROW<n DOUBLE>>");
    }
}
