use lakelet_contract::Settings;

use super::*;
use crate::model::types::{TypeKind, parse_columns};
use crate::table::definition::define;

fn table(columns: &str, options: &str) -> Schema {
    let pairs = options.split_whitespace().filter_map(|pair| pair.split_once('='));
    let settings = Settings::default().with("primary-key", "k").with("option.bucket", 1);
    let settings = pairs.fold(settings, |settings, (key, value)| settings.with(format!("option.{key}"), value));
    define(parse_columns(columns).unwrap(), settings.parse().unwrap(), 0).unwrap()
}

fn altered(old: &Schema, changes: &[(&str, &str)]) -> Result<Schema> {
    let mut alteration = Alteration::of(old);
    alteration.apply(&changes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect::<Vec<_>>())?;
    alteration.needs().map(|_| alteration.schema)
}

#[test]
fn ids_are_never_used_twice() {
    let old = table("k INT, r ROW<a INT, b INT>", "");
    let new = altered(&old, &[("drop-column", "r.b"), ("add-column", "r.b ROW<c INT> FIRST, z INT")]).unwrap();
    let TypeKind::Row(members) = &new.fields[1].data_type.kind else { panic!() };
    assert_eq!(members.iter().map(|member| member.id).collect::<Vec<_>>(), [4, 2]);
    assert_eq!((new.fields[2].id, new.highest_field_id), (6, 6));
}

#[test]
fn options_follow_a_rename() {
    let options = "merge-engine=partial-update bucket-key=X fields.Y,b.sequence-group=Z,c \
        partial-update.remove-record-on-sequence-group=Y fields.Z.aggregate-function=sum fields.Z.stats-mode=none \
        file-index.bitmap.columns=Z,c file-index.bitmap.Z.version=2 parquet.enable.dictionary#Z=false";
    let named = |x, y, z| options.replace('X', x).replace('Y', y).replace('Z', z);
    let old = table("k INT, s INT, b INT, v INT, c INT", &named("k", "s", "v"));
    let renames = [("k", "id"), ("s", "seq"), ("v", "cc")].map(|(from, to)| [("rename-column", from), ("to", to)]);
    let new = altered(&old, renames.as_flattened()).unwrap();
    assert_eq!(new.options, Schema::sketch("k INT", &format!("bucket=1 {}", named("id", "seq", "cc"))).options);
    assert_eq!(new.primary_keys, ["id"]);
}

#[test]
fn malformed_changes_are_errors() {
    let old = table("k INT, `a.b` INT, l ARRAY<INT>", "");
    for verb in Verb::names().chain(["to", ""]) {
        for text in ["", " ", ".", "a.", "`", "l.element", "l.element.x", "k.k", "é.é", "a.b", "{}"] {
            for changes in [&[(verb, text)][..], &[(verb, text), ("to", text)], &[(verb, "l"), ("to", text)]] {
                if let Err(error) = altered(&old, changes) {
                    assert_eq!(error.kind, crate::base::error::ErrorKind::InvalidInput, "{changes:?}: {error}");
                }
            }
        }
    }
}
