//! A table as the metastore holds it. Engines read the schema from the table's files; this copy is for Hive's tools.

use serde_json::Value;

use super::thrift::{Properties, Record};
use crate::catalog::credentials::plain_location;
use crate::catalog::iceberg::Registration;
use crate::catalog::name::Name;
use crate::{Error, ErrorKind, Result};

const INPUT_FORMAT: &str = "org.apache.paimon.hive.mapred.PaimonInputFormat";
const OUTPUT_FORMAT: &str = "org.apache.paimon.hive.mapred.PaimonOutputFormat";
const SERDE: &str = "org.apache.paimon.hive.PaimonSerDe";
const STORAGE_HANDLER: &str = "org.apache.paimon.hive.PaimonStorageHandler";
/// Holds the location where the metastore cannot reach the store itself.
pub(super) const LOCATION_PROPERTY: &str = "paimon_location";
const IN_METASTORE: &str = "metastore.partitioned-table";
const METADATA_LOCATION: &str = "metadata_location";
const LONGEST_COMMENT: usize = 255;

/// Fields of `Table`.
const TABLE_NAME: i16 = 1;
const STORAGE: i16 = 7;
const PARTITION_KEYS: i16 = 8;
const PROPERTIES: i16 = 9;
const TABLE_TYPE: i16 = 12;

/// Fields of `StorageDescriptor`.
const COLUMNS: i16 = 1;
const LOCATION: i16 = 2;
const INPUT: i16 = 3;
const OUTPUT: i16 = 4;
const SERDE_INFO: i16 = 7;

/// How a new table is entered.
pub(super) struct Placement {
    pub location: String,
    pub is_in_properties: bool,
    pub is_external: bool,
}

#[derive(Clone)]
pub(super) struct TableEntry(pub Record);

impl TableEntry {
    /// Without columns.
    pub fn new(name: &Name, owner: &str, placement: &Placement) -> Self {
        let mut properties = Properties::from(
            [("table_type", "PAIMON"), ("storage_handler", STORAGE_HANDLER)].map(|(key, it)| (key.into(), it.into())),
        );
        let serde = Record::default().with(2, SERDE).with(3, Properties::new());
        let mut storage =
            Record::default().with(INPUT, INPUT_FORMAT).with(OUTPUT, OUTPUT_FORMAT).with(SERDE_INFO, serde);
        if placement.is_in_properties {
            properties.insert(LOCATION_PROPERTY.into(), placement.location.clone());
        } else {
            storage = storage.with(LOCATION, placement.location.as_str());
        }
        properties.extend(placement.is_external.then(|| ("EXTERNAL".into(), "TRUE".into())));
        let (now, retention, partition_keys) = (now(), i32::MAX, Vec::<Record>::new());
        let table = Record::default().with(TABLE_NAME, name.table.as_str()).with(2, name.database.as_str());
        let table =
            table.with(3, owner).with(4, now).with(5, now).with(6, retention).with(PARTITION_KEYS, partition_keys);
        let kind = if placement.is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" };
        Self(table.with(STORAGE, storage).with(PROPERTIES, properties).with(TABLE_TYPE, kind))
    }

    /// Without columns or metadata. It is external, so that dropping it deletes nothing.
    pub fn for_iceberg(name: &Name, owner: &str, registration: &Registration) -> Self {
        let location = registration.metadata_location.rsplitn(3, '/').last().unwrap_or_default().to_owned();
        let Self(table) = Self::new(name, owner, &Placement { location, is_in_properties: false, is_external: true });
        let serde = Record::default().with(2, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe");
        let storage = table.record(STORAGE).with(SERDE_INFO, serde.with(3, Properties::new()));
        let storage = storage.with(INPUT, "org.apache.hadoop.mapred.FileInputFormat");
        let storage = storage.with(OUTPUT, "org.apache.hadoop.mapred.FileOutputFormat");
        let properties =
            [("EXTERNAL", "TRUE"), ("DO_NOT_UPDATE_STATS", "true")].map(|(key, it)| (key.into(), it.into()));
        Self(table.with(STORAGE, storage).with(PROPERTIES, Properties::from(properties)))
    }

    pub fn metadata_location(&self) -> Option<String> {
        self.0.properties(PROPERTIES).remove(METADATA_LOCATION)
    }

    /// As an Iceberg table with this metadata.
    pub fn naming(self, registration: &Registration) -> Result<Self> {
        let mut all = self.0.properties(PROPERTIES);
        let previous = all.insert(METADATA_LOCATION.into(), registration.metadata_location.clone());
        all.extend(previous.map(|url| (format!("previous_{METADATA_LOCATION}"), url)));
        all.insert("table_type".into(), "ICEBERG".into());
        self.with_columns(&registration.schema, all)
    }

    fn with_columns(&self, schema: &Value, properties: Properties) -> Result<Self> {
        let keys = self.partition_keys();
        let columns = items(&schema["fields"]).filter(|field| !keys.contains(&folded_name(field)));
        let storage = self.0.record(STORAGE).with(COLUMNS, columns.map(column).collect::<Result<Vec<_>>>()?);
        Ok(Self(self.0.clone().with(STORAGE, storage).with(PROPERTIES, properties)))
    }

    pub fn name(&self) -> &str {
        self.0.text(TABLE_NAME).unwrap_or_default()
    }

    pub fn named(self, name: &Name) -> Self {
        Self(self.0.with(TABLE_NAME, name.table.as_str()).with(2, name.database.as_str()))
    }

    pub fn is_paimon(&self) -> bool {
        let storage = self.0.record(STORAGE);
        storage.text(INPUT) == Some(INPUT_FORMAT) && storage.text(OUTPUT) == Some(OUTPUT_FORMAT)
    }

    pub fn location(&self) -> Option<String> {
        let in_storage = || self.0.record(STORAGE).text(LOCATION).map(str::to_owned);
        self.0.properties(PROPERTIES).remove(LOCATION_PROPERTY).or_else(in_storage)
    }

    pub fn is_at(&self, placement: &Placement) -> bool {
        self.location().is_some_and(|location| plain_location(&location) == plain_location(&placement.location))
    }

    /// Hive 4 turns a managed table that is not transactional into an external one with this property.
    pub fn owns_files(&self) -> bool {
        let purges = self.0.properties(PROPERTIES).remove("external.table.purge");
        self.0.text(TABLE_TYPE) != Some("EXTERNAL_TABLE")
            || purges.is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
    }

    /// In lower case.
    pub fn partition_keys(&self) -> Vec<String> {
        self.0.records(PARTITION_KEYS).iter().filter_map(|key| key.text(1)).map(str::to_lowercase).collect()
    }

    /// For a new table, since a metastore never changes them.
    pub fn with_partition_keys(self, schema: &Value) -> Result<Self> {
        let keys = listed_keys(schema).map(column).collect::<Result<Vec<_>>>()?;
        Ok(Self(self.0.with(PARTITION_KEYS, keys)))
    }

    /// The storage and the properties of a partition in this folder of the table.
    pub fn place_partition(&self, folder: &str) -> Option<(Record, Properties)> {
        let (storage, location) =
            (self.0.record(STORAGE), format!("{}/{folder}", self.location()?.trim_end_matches('/')));
        Some(match self.0.properties(PROPERTIES).contains_key(LOCATION_PROPERTY) {
            true => (storage, Properties::from([(LOCATION_PROPERTY.into(), location)])),
            false => (storage.with(LOCATION, location.as_str()), Properties::new()),
        })
    }

    /// With the columns and properties of a schema file, in place of those of the one before it.
    pub fn with_schema(&self, before: &Value, schema: &Value, syncs_all: bool) -> Result<Self> {
        if schema["options"].get("metastore.tag-to-partition").is_some() && before.is_null() {
            let message = "this build cannot enter a table with the option `metastore.tag-to-partition` in Hive";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let (keys, wanted) = (self.partition_keys(), listed_keys(schema).map(folded_name).collect::<Vec<_>>());
        if !wanted.is_empty() && wanted != keys && listed_keys(before).next().is_none() {
            let message = format!("a Hive metastore takes `{IN_METASTORE}=true` only when a table is made");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let mut all = self.0.properties(PROPERTIES);
        let outdated = properties(before, syncs_all);
        all.retain(|key, _| !outdated.contains_key(key));
        all.extend(properties(schema, syncs_all));
        self.with_columns(schema, all)
    }
}

/// In seconds since 1970.
pub(super) fn now() -> i32 {
    chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now()).timestamp().try_into().unwrap_or(i32::MAX)
}

/// The partition columns, if the metastore is to list the partitions.
fn listed_keys(schema: &Value) -> impl Iterator<Item = &Value> {
    let is_listed =
        schema["options"][IN_METASTORE].as_str().is_some_and(|flag| flag.trim().eq_ignore_ascii_case("true"));
    let names = items(&schema["partitionKeys"]).filter(move |_| is_listed);
    names.filter_map(|name| items(&schema["fields"]).find(|field| field["name"] == *name))
}

fn folded_name(field: &Value) -> String {
    field["name"].as_str().unwrap_or_default().to_lowercase()
}

fn properties(schema: &Value, syncs_all: bool) -> Properties {
    let options = schema["options"].as_object().into_iter().flatten();
    let options = options.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?.to_owned())));
    let mut properties = Properties::new();
    if syncs_all {
        let keys = |member: &str| items(&schema[member]).filter_map(Value::as_str).collect::<Vec<_>>();
        let (primary, partition) = (keys("primaryKeys"), keys("partitionKeys"));
        let bucket = primary.iter().filter(|key| !partition.contains(key)).copied().collect();
        let lists = [("primary-key", primary), ("partition", partition), ("bucket-key", bucket)];
        let lists = lists.into_iter().filter(|(_, keys)| !keys.is_empty()).map(|(name, keys)| (name, keys.join(",")));
        properties.extend(lists.chain(options).map(|(key, value)| (key.to_owned(), value)));
    } else {
        let always = |key| ["partition.expiration-time", "data-file.path-directory"].contains(&key).then_some(key);
        properties.extend(
            options.filter_map(|(key, value)| Some((key.strip_prefix("hive.").or(always(key))?.to_owned(), value))),
        );
    }
    // These say what and where the table is, which no option may change.
    properties.retain(|key, _| ![LOCATION_PROPERTY, "table_type", "storage_handler"].contains(&key.as_str()));
    properties.extend(schema["comment"].as_str().map(|comment| ("comment".to_owned(), comment.to_owned())));
    properties
}

fn column(field: &Value) -> Result<Record> {
    let name = field["name"].as_str().unwrap_or_default();
    let kind = hive_type(&field["type"])
        .ok_or_else(|| Error::new(ErrorKind::Unsupported, format!("Hive has no type for the column `{name}`")))?;
    let column = Record::default().with(1, name).with(2, kind.as_str());
    let Some(comment) = field["description"].as_str() else { return Ok(column) };
    let mut comment = comment.replace(['\n', '\r'], " ");
    if comment.chars().count() > LONGEST_COMMENT {
        comment = comment.chars().take(LONGEST_COMMENT - 3).chain("...".chars()).collect();
    }
    Ok(column.with(3, comment.as_str()))
}

fn hive_type(data_type: &Value) -> Option<String> {
    let text = data_type.as_str().or(data_type["type"].as_str())?.trim_end_matches(" NOT NULL").to_ascii_lowercase();
    let keyword = text.split(['(', ' ']).next()?;
    let length = || text.split(['(', ')']).nth(1)?.parse::<u32>().ok();
    let inner = |member: &str| hive_type(&data_type[member]);
    Some(match keyword {
        "boolean" | "tinyint" | "smallint" | "int" | "bigint" | "float" | "double" | "date" => keyword.into(),
        "decimal" => text.replace(' ', ""),
        "char" if length()? <= 255 => text.clone(),
        "varchar" if length()? <= 65_535 => text.clone(),
        "char" | "varchar" | "string" | "time" => "string".into(),
        "binary" | "varbinary" | "bytes" | "blob" => "binary".into(),
        // Hive 2 has no type for an instant.
        "timestamp" => "timestamp".into(),
        "variant" => "struct<value:binary,metadata:binary>".into(),
        "array" => format!("array<{}>", inner("element")?),
        "multiset" => format!("map<{},int>", inner("element")?),
        "map" => format!("map<{},{}>", inner("key")?, inner("value")?),
        "row" => {
            let member = |field: &Value| Some(format!("{}:{}", field["name"].as_str()?, hive_type(&field["type"])?));
            format!("struct<{}>", items(&data_type["fields"]).map(member).collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => return None,
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
