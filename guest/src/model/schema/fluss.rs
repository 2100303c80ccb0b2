//! Apache Fluss's table options. Java's `CoreOptions` ignores them, so the Paimon options that mean the same are stored
//! beside them.

use super::engine::{ENGINE, PRODUCER, ROW_DEDUPLICATE, SEQUENCE_FIELD, SORT_ORDER};
use super::{Options, Schema};
use crate::base::error::Result;
use crate::model::types::TypeKind;

const FLUSS_ENGINE: &str = "table.merge-engine";
const VERSION_COLUMN: &str = "table.merge-engine.versioned.ver-column";
const DELETES: &str = "table.delete.behavior";
const IMAGE: &str = "table.changelog.image";
const IGNORE_DELETE: &str = "ignore-delete";

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Versioned,
    FirstRow,
    Aggregation,
}

#[derive(Clone, Copy, PartialEq)]
enum Deletes {
    Allow,
    Ignore,
    Disable,
}

/// What Fluss's options ask for.
pub(super) struct Fluss {
    pub refuses_deletes: bool,
    pub wal_image: bool,
    needs: Vec<Need>,
}

/// The value that a Paimon option must have, and the Fluss option that requires it.
struct Need {
    cause: &'static str,
    key: &'static str,
    value: String,
}

impl Fluss {
    fn new(options: &Options) -> Result<Self> {
        let engines =
            [("versioned", Engine::Versioned), ("first_row", Engine::FirstRow), ("aggregation", Engine::Aggregation)];
        let behaviors = [("allow", Deletes::Allow), ("ignore", Deletes::Ignore), ("disable", Deletes::Disable)];
        let (engine, deletes) = (options.choice(FLUSS_ENGINE, &engines)?, options.choice(DELETES, &behaviors)?);
        let wal_image = options.choice(IMAGE, &[("full", false), ("wal", true)])? == Some(true);

        let mut needs = Vec::new();
        let mut need = |cause, key, value: &str| needs.push(Need { cause, key, value: value.to_owned() });
        match (engine, options.text(VERSION_COLUMN)) {
            (Some(Engine::Versioned), Some(column)) => {
                need(FLUSS_ENGINE, ENGINE, "deduplicate");
                need(FLUSS_ENGINE, SORT_ORDER, "ascending");
                need(VERSION_COLUMN, SEQUENCE_FIELD, column.trim());
            }
            (Some(Engine::Versioned), None) => {
                return Err(Options::fault(VERSION_COLUMN, "must be set with `table.merge-engine=versioned`"));
            }
            (_, Some(_)) => return Err(Options::fault(VERSION_COLUMN, "needs `table.merge-engine=versioned`")),
            (Some(Engine::FirstRow), None) => need(FLUSS_ENGINE, ENGINE, "first-row"),
            (Some(Engine::Aggregation), None) => {
                if let Some(key) = options.0.keys().find(|key| key.starts_with("fields.") && key.ends_with(".agg")) {
                    return Err(Options::fault(key, "is not translated; use `fields.<column>.aggregate-function`"));
                }
                need(FLUSS_ENGINE, ENGINE, "aggregation");
            }
            (None, None) => {}
        }
        match (deletes, engine) {
            (Some(Deletes::Allow), Some(Engine::Versioned | Engine::FirstRow)) => {
                return Err(Options::fault(DELETES, "must be ignore or disable with this `table.merge-engine`"));
            }
            (Some(Deletes::Allow), _) => {
                need(DELETES, IGNORE_DELETE, "false");
                if engine.is_some() {
                    need(DELETES, "aggregation.remove-record-on-delete", "true");
                }
            }
            (Some(Deletes::Ignore), _) => need(DELETES, IGNORE_DELETE, "true"),
            (_, Some(_)) => need(FLUSS_ENGINE, IGNORE_DELETE, "true"),
            (_, None) => {}
        }
        if wal_image {
            need(IMAGE, PRODUCER, "lookup");
        }
        Ok(Self { refuses_deletes: deletes == Some(Deletes::Disable), wal_image, needs })
    }

    fn check_needs(&self, options: &Options) -> Result<()> {
        for need @ Need { cause, key, value } in &self.needs {
            let stored = match *key {
                IGNORE_DELETE => Some(if options.ignore_delete()? { "true" } else { "false" }),
                _ => options.text(key).map(str::trim),
            };
            let met = match stored {
                Some(stored) if *key == SEQUENCE_FIELD => stored == value,
                Some(stored) => stored.eq_ignore_ascii_case(value),
                None => need.is_default(),
            };
            if !met {
                let found = stored.map_or("not set".to_owned(), |stored| format!("`{stored}`"));
                return Err(Options::fault(cause, &format!("needs `{key}={value}`, but that option is {found}")));
            }
        }
        Ok(())
    }
}

impl Need {
    fn is_default(&self) -> bool {
        matches!((self.key, self.value.as_str()), (ENGINE, "deduplicate") | (SORT_ORDER, _) | (IGNORE_DELETE, "false"))
    }
}

/// Gives a new table the Paimon options that mean what its Fluss options say.
pub fn translate_fluss_options(options: &mut Options) -> Result<()> {
    let fluss = Fluss::new(options)?;
    for need in fluss.needs.iter().filter(|need| !need.is_default()) {
        options.set_default(need.key, &need.value);
    }
    if options.text(VERSION_COLUMN).is_some() {
        options.set_default(ROW_DEDUPLICATE, "true");
    }
    fluss.check_needs(options)
}

/// Fails unless the Paimon options, which are all that Java's `CoreOptions` reads, agree with the Fluss options.
pub(super) fn check(schema: &Schema) -> Result<Fluss> {
    let options = &schema.options;
    let fluss = Fluss::new(options)?;
    if !schema.has_key() && options.text(FLUSS_ENGINE).is_some() {
        return Err(Options::fault(FLUSS_ENGINE, "needs a primary key"));
    }
    if !schema.has_key() && fluss.wal_image {
        return Err(Options::fault(IMAGE, "needs a primary key"));
    }
    if let Some(name) = options.text(VERSION_COLUMN) {
        let place = schema.position(name.trim(), &format!("`{VERSION_COLUMN}`"));
        let kind = &schema.fields[place.map_err(|error| error.for_option(VERSION_COLUMN))?].data_type.kind;
        if !matches!(kind, TypeKind::Int | TypeKind::BigInt | TypeKind::Timestamp { .. }) {
            let reason = format!("must name an INT, BIGINT or TIMESTAMP column, not one of type {kind}");
            return Err(Options::fault(VERSION_COLUMN, &reason));
        }
    }
    fluss.check_needs(options)?;
    Ok(fluss)
}

pub fn merging_warnings(schema: &Schema) -> Vec<String> {
    let warning = "`table.changelog.image=wal` writes no -U rows, so its changelog is only for consumers keyed by \
        the primary key; Flink takes every changelog for a full one and would miscount";
    Fluss::new(&schema.options).iter().filter(|fluss| fluss.wal_image).map(|_| warning.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::schema::EngineOptions;

    const COLUMNS: &str = "k INT, v BIGINT, s STRING";
    const VERSIONED: &str = "table.merge-engine=versioned table.merge-engine.versioned.ver-column=v";

    fn created(options: &str) -> Result<Schema> {
        let mut schema = Schema::sketch(COLUMNS, options);
        translate_fluss_options(&mut schema.options)?;
        EngineOptions::new(&schema).map(|_| schema)
    }

    #[test]
    fn paimons_options_are_stored_beside_fluss_options() {
        for (given, added) in [
            (VERSIONED, "sequence.field=v ignore-delete=true changelog-producer.row-deduplicate=true"),
            ("table.merge-engine=FIRST_ROW", "merge-engine=first-row ignore-delete=true"),
            ("table.merge-engine=aggregation", "merge-engine=aggregation ignore-delete=true"),
            (
                "table.merge-engine=aggregation table.delete.behavior=allow",
                "merge-engine=aggregation aggregation.remove-record-on-delete=true",
            ),
            ("table.delete.behavior=ignore", "ignore-delete=true"),
            ("table.delete.behavior=disable table.changelog.image=full", ""),
            ("table.changelog.image=wal", "changelog-producer=lookup"),
        ] {
            assert_eq!(created(given).unwrap(), Schema::sketch(COLUMNS, &format!("{given} {added}")));
            assert_eq!(EngineOptions::new(&Schema::sketch(COLUMNS, given)).is_ok(), added.is_empty(), "{given}");
        }
    }

    #[test]
    fn contradictions_are_refused_by_name() {
        for (options, option) in [
            ("table.merge-engine=versioned", VERSION_COLUMN),
            ("table.merge-engine.versioned.ver-column=v", VERSION_COLUMN),
            (&format!("{VERSIONED} {VERSION_COLUMN}=s"), VERSION_COLUMN),
            (&format!("{VERSIONED} sequence.field=s"), VERSION_COLUMN),
            (&format!("{VERSIONED} sequence.field.sort-order=descending"), FLUSS_ENGINE),
            (&format!("{VERSIONED} merge-engine=partial-update"), FLUSS_ENGINE),
            (&format!("{VERSIONED} ignore-delete=false"), FLUSS_ENGINE),
            (&format!("{VERSIONED} table.delete.behavior=allow"), DELETES),
            ("table.delete.behavior=allow deduplicate.ignore-delete=true", DELETES),
            ("table.changelog.image=wal changelog-producer=input", IMAGE),
            ("table.merge-engine=aggregation fields.v.agg=sum", "fields.v.agg"),
        ] {
            assert_eq!(created(options).unwrap_err().place.option.as_deref(), Some(option), "{options}");
        }
    }

    #[test]
    fn the_wal_image_gets_a_warning() {
        let schema = created("table.changelog.image=wal table.delete.behavior=disable").unwrap();
        let merging = EngineOptions::new(&schema).unwrap();
        assert!(merging.wal_image && merging.refuses_deletes);
        assert_eq!(merging_warnings(&schema).len(), 1);
        assert!(merging_warnings(&created(VERSIONED).unwrap()).is_empty());
    }
}
