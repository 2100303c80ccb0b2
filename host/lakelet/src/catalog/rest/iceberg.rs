//! Tells an Iceberg REST catalog of a table's newest snapshot. Its protocol begins as Paimon's does.

use http::Method;
use serde_json::{Value, json};

use super::client::{Answer, Client};
use crate::catalog::config::Config;
use crate::catalog::iceberg::{Registration, name_is_taken};
use crate::catalog::name::Name;
use crate::{CancelToken, Error, Result};

const OPTIONS: &str = "metadata.iceberg.rest.";
const TRIES: usize = 8;
const CONFLICT: u16 = 409;

pub(in crate::catalog) fn register_iceberg(
    registration: &Registration,
    name: &Name,
    cancel: &CancelToken,
) -> Result<()> {
    let options = registration.schema["options"].as_object().into_iter().flatten();
    let options =
        options.filter_map(|(key, it)| Some((key.strip_prefix(OPTIONS)?.to_owned(), it.as_str()?.to_owned())));
    let client = Client::new(Config(options.collect()))?.signed_in(cancel)?.configured(cancel)?;
    let entry = Entry { client, registration, name, cancel };
    for _ in 1..TRIES {
        match entry.update() {
            Err(fault) if fault.is(CONFLICT) => {}
            done => return Ok(done?),
        }
    }
    Ok(entry.update()?)
}

struct Entry<'a> {
    client: Client,
    registration: &'a Registration,
    name: &'a Name,
    cancel: &'a CancelToken,
}

impl Entry<'_> {
    fn post(&self, path: &[&str], body: Value) -> Answer<()> {
        self.client.send(Method::POST, path, Some(&body), self.cancel).map(drop)
    }

    fn update(&self) -> Answer<()> {
        let (path, ours) =
            (["namespaces", &self.name.database, "tables", &self.name.table], &self.registration.metadata);
        let theirs = match self.client.get::<Value>(&path, self.cancel) {
            Err(fault) if fault.is(404) => {
                // The catalog keeps files in the table's folder, so a drop of the table leaves an entry that cannot load.
                let folder = format!("{}/metadata/", ours["location"].as_str().unwrap_or_default());
                if Error::from(fault).message().contains(&folder) {
                    self.client.send(Method::DELETE, &path, None, self.cancel)?;
                }
                return self.register(false);
            }
            loaded => loaded?["metadata"].take(),
        };
        if !theirs["location"].as_str().is_some_and(|url| self.registration.owns(url)) {
            return Err(name_is_taken().into());
        }
        let (standing, mut snapshot) = (current(&theirs), current(ours).clone());
        let number = |snapshot: &Value, name: &str| snapshot[name].as_i64();
        if number(&theirs, "last-sequence-number") >= number(&snapshot, "sequence-number") {
            // Either this or a later one is there, or a rollback has freed the numbers.
            let is_told = number(standing, "timestamp-ms") >= number(&snapshot, "timestamp-ms");
            return if is_told { Ok(()) } else { self.register(true) };
        }
        let schema = ours["schemas"].as_array().and_then(|all| all.last());
        // The catalog numbers schemas by itself.
        snapshot.as_object_mut().map(|members| members.remove("schema-id"));
        let older = Vec::from_iter(theirs["snapshots"].as_array().into_iter().flatten().map(|it| &it["snapshot-id"]));
        let id = &ours["current-snapshot-id"];
        let updates = json!([
            {"action": "upgrade-format-version", "format-version": ours["format-version"]},
            {"action": "add-schema", "schema": schema, "last-column-id": ours["last-column-id"]},
            {"action": "set-current-schema", "schema-id": schema_id(&theirs, schema)},
            {"action": "add-snapshot", "snapshot": snapshot},
            {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": id},
            {"action": "remove-snapshots", "snapshot-ids": older},
            {"action": "set-properties", "updates": {"write.metadata.delete-after-commit.enabled": "true"}},
        ]);
        let unchanged = json!({"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": theirs["refs"]["main"]["snapshot-id"]});
        self.post(&path, json!({"requirements": [unchanged], "updates": updates}))
    }

    fn register(&self, overwrites: bool) -> Answer<()> {
        let (Name { database, table }, location) = (self.name, &self.registration.metadata_location);
        if self.client.get::<Value>(&["namespaces", database], self.cancel).is_err_and(|fault| fault.is(404)) {
            self.post(&["namespaces"], json!({"namespace": [database]}))?;
        }
        let request = json!({"name": table, "metadata-location": location, "overwrite": overwrites});
        self.post(&["namespaces", database, "register"], request)
    }
}

fn current(metadata: &Value) -> &Value {
    let mut snapshots = metadata["snapshots"].as_array().into_iter().flatten();
    snapshots.find(|snapshot| snapshot["snapshot-id"] == metadata["current-snapshot-id"]).unwrap_or(&Value::Null)
}

/// That of an equal schema in the catalog, or else -1, which stands for the one just added.
fn schema_id(theirs: &Value, schema: Option<&Value>) -> Value {
    let mut known = theirs["schemas"].as_array().into_iter().flatten();
    known
        .find(|it| Some(&it["fields"]) == schema.map(|it| &it["fields"]))
        .map_or(json!(-1), |it| it["schema-id"].clone())
}
