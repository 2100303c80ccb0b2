//! What INSERT, UPDATE and DELETE mean on a table, for hosts that offer those statements.

use lakelet_contract::{ComputedColumn, InsertEffect, RowRules};

use crate::model::schema::{EngineKind, EngineOptions, LEGACY_ORC_INSTANTS, ROW_TRACKING, Schema};
use crate::rows::compute::Rules;

/// Nothing if the table's options of merging are faulty, which `obstacles` reports.
pub fn row_rules(schema: &Schema) -> Option<RowRules> {
    let merging = EngineOptions::new(schema).ok()?;
    let rules = Rules::stored(schema).unwrap_or_default().all.into_iter();
    let computed_columns = rules.map(|rule| ComputedColumn { name: rule.column, reads: rule.reads }).collect();
    if !schema.has_key() {
        let obstacle = Some("it has no primary key".to_owned());
        return Some(RowRules {
            insert: InsertEffect::Append,
            update_obstacle: obstacle.clone(),
            delete_obstacle: obstacle,
            retract_obstacle: retract_obstacle(schema),
            computed_columns,
            ..Default::default()
        });
    }
    let insert = match merging.engine {
        EngineKind::Deduplicate => InsertEffect::Replace,
        EngineKind::FirstRow => InsertEffect::Ignore,
        EngineKind::PartialUpdate => InsertEffect::Patch,
        EngineKind::Aggregation => InsertEffect::Aggregate,
    };
    Some(RowRules {
        insert,
        update_obstacle: update_obstacle(schema, merging.engine),
        delete_obstacle: delete_obstacle(schema, &merging),
        retract_obstacle: retract_obstacle(schema),
        key_columns: schema.key_columns(),
        sequence_columns: merging.sequence_fields.iter().map(|&place| schema.fields[place].name.clone()).collect(),
        row_kind_column: schema.options.text("rowkind.field").map(|name| name.trim().to_owned()),
        computed_columns,
    })
}

pub fn retract_obstacle(schema: &Schema) -> Option<String> {
    if schema.has_key() {
        Some("it has a primary key".to_owned())
    } else if schema.options.flag(ROW_TRACKING, false) != Ok(false) {
        Some(format!("with `{ROW_TRACKING}`, equal rows differ by their ids"))
    } else {
        update_obstacle(schema, EngineKind::Deduplicate)
    }
}

fn update_obstacle(schema: &Schema, engine: EngineKind) -> Option<String> {
    let aggregates = |key: &&String| key.ends_with(".sequence-group") || key.ends_with("aggregate-function");
    match engine {
        _ if schema.has_shifted_instants() => {
            Some(format!("until `{LEGACY_ORC_INSTANTS}` is false, an instant that was read may be shifted"))
        }
        EngineKind::Deduplicate => None,
        EngineKind::PartialUpdate => {
            schema.options.0.keys().find(aggregates).map(|key| format!("`{key}` would merge the row with itself"))
        }
        _ => Some(format!("`merge-engine={}` would not replace the row", engine.name())),
    }
}

fn delete_obstacle(schema: &Schema, merging: &EngineOptions) -> Option<String> {
    let engine = merging.engine.name();
    let removes = format!("{engine}.remove-record-on-delete");
    match merging.engine {
        _ if merging.refuses_deletes => Some("`table.delete.behavior=disable` forbids deletes".to_owned()),
        _ if merging.ignore_delete => Some("`ignore-delete` would keep the row".to_owned()),
        EngineKind::Deduplicate => None,
        EngineKind::FirstRow => Some(format!("`merge-engine={engine}` removes no rows")),
        _ if schema.options.flag(&removes, false) == Ok(true) => None,
        _ => Some(format!("`merge-engine={engine}` removes no rows without `{removes}`")),
    }
}

#[cfg(test)]
mod tests {
    use InsertEffect::*;

    use super::*;

    #[test]
    fn the_engine_decides_what_each_statement_does() {
        for (options, expected) in [
            ("", (Replace, true, true)),
            ("deduplicate.ignore-delete=true", (Replace, true, false)),
            ("table.delete.behavior=disable", (Replace, true, false)),
            ("file.format=orc", (Replace, false, true)),
            ("file.format=orc orc.timestamp-ltz.legacy.type=false", (Replace, true, true)),
            ("merge-engine=First-Row", (Ignore, false, false)),
            ("merge-engine=partial-update", (Patch, true, false)),
            ("merge-engine=partial-update partial-update.remove-record-on-delete=true", (Patch, true, true)),
            ("merge-engine=partial-update fields.a.sequence-group=b", (Patch, false, false)),
            ("merge-engine=aggregation aggregation.remove-record-on-delete=true", (Aggregate, false, true)),
        ] {
            let rules = row_rules(&Schema::sketch("k INT, a INT, b TIMESTAMP_LTZ(3)", options)).unwrap();
            let found = (rules.insert, rules.update_obstacle.is_none(), rules.delete_obstacle.is_none());
            assert_eq!(found, expected, "{options}");
        }
    }

    #[test]
    fn a_table_without_a_key_only_appends_and_an_unknown_engine_has_no_rules() {
        let rules = row_rules(&Schema::sketch("a INT", "merge-engine=first-row")).unwrap();
        assert!(rules.insert == Append && rules.update_obstacle.is_some() && rules.delete_obstacle.is_some());
        assert_eq!(row_rules(&Schema::sketch("k INT", "merge-engine=newest")), None);
    }
}
