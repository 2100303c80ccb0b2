//! One table of a REST catalog: its commits, its changes of schema and its branches.

use std::sync::{Arc, Mutex};

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Description;
use super::client::{Answer, Client, parse};
use super::vended::{Lease, served_options};
use crate::catalog::credentials::plain_location;
use crate::catalog::name::{Name, check_part};
use crate::catalog::store::{CatalogTable, Entry, fact, json_object, read_optional};
use crate::catalog::{Branches, as_failure, exists, no_table, require};
use crate::storage::{self, CatalogAnswer, Context, Failure, Outcome, PublishOutcome, Store};
use crate::sync::lock;
use crate::{Access, Error, ErrorKind, Options, Result};

/// Options that the catalog may set without a trace in the table's files, and the only value that we can honour.
const GUARDED: [(&str, &str); 2] = [("type", "table"), ("query-auth.enabled", "false")];

pub(super) struct RestTable {
    client: Arc<Client>,
    name: Name,
    options: Options,
    id: Option<String>,
    location: String,
    /// Java's `CatalogUtils` has such a table commit by its files alone, and with the client's own credentials.
    is_external: bool,
    files: Files,
    /// The snapshot files whose commits got no clear answer.
    unsettled: Mutex<Vec<String>>,
}

enum Files {
    Own(Arc<dyn Store>),
    Vended(Mutex<Option<Lease>>),
}

impl RestTable {
    pub fn open(client: &Arc<Client>, name: &Name, options: &Options) -> Result<Self> {
        let described = client.get(&["databases", &name.database, "tables", &name.table], &options.cancel);
        let Description { id, path, is_external, schema, .. } =
            described.map_err(|fault| fault.or_missing(|| no_table(name)))?;
        for (key, honoured) in GUARDED {
            if let Some(value) = schema["options"][key].as_str().filter(|value| !value.eq_ignore_ascii_case(honoured)) {
                let message = format!("this build does not support the table option `{key}={value}`");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        let options = served_options(options, &client.config, &schema["options"])?;
        let location = plain_location(&path).to_owned();
        let files = match client.config.flag("data-token.enabled", false)? && !is_external {
            true => Files::Vended(Mutex::default()),
            false => Files::Own(storage::open(&location, &options)?),
        };
        let (client, name, unsettled) = (Arc::clone(client), name.clone(), Mutex::default());
        let table = Self { client, name, options, id, location, is_external, files, unsettled };
        table.current_files().map(drop).map(|()| table)
    }

    fn send(&self, method: Method, branch: Option<&str>, rest: &[&str], body: Option<&Value>) -> Answer<bytes::Bytes> {
        let table = ["databases", &self.name.database, "tables", &self.name.object(branch)];
        self.client.send(method, &[&table[..], rest].concat(), body, &self.options.cancel)
    }

    fn get<T: serde::de::DeserializeOwned>(&self, branch: Option<&str>, rest: &[&str]) -> Answer<T> {
        Ok(parse(&self.send(Method::GET, branch, rest, None)?)?)
    }

    fn current_files(&self) -> Result<Arc<dyn Store>> {
        let mut lease = match &self.files {
            Files::Own(files) => return Ok(Arc::clone(files)),
            Files::Vended(lease) => lock(lease),
        };
        if let Some(lease) = lease.as_ref().filter(|lease| !lease.is_due()) {
            return Ok(Arc::clone(&lease.files));
        }
        let token = self.get(None, &["token"]).map_err(Error::from);
        match token
            .and_then(|token| Lease::new(token, &self.client.config, &self.location, &self.options, lease.as_ref()))
        {
            Ok(new) => Ok(Arc::clone(&lease.insert(new).files)),
            Err(error) => lease.as_mut().and_then(|old| old.prolong().then(|| Arc::clone(&old.files))).ok_or(error),
        }
    }

    fn gone(&self, branch: Option<&str>) -> Error {
        let name = Name { table: self.name.object(branch), ..self.name.clone() };
        Error::new(ErrorKind::NotFound, format!("the catalog has no table `{name}`, or another than was opened"))
    }

    fn newest(&self, branch: Option<&str>) -> Outcome<Option<Value>> {
        match self.get::<Value>(branch, &["snapshot"]) {
            Ok(answer) => Ok(answer.pointer("/snapshot/snapshot").filter(|json| !json.is_null()).cloned()),
            Err(fault) if fault.is(404) && fault.resource == "SNAPSHOT" => Ok(None),
            Err(fault) => Err(as_failure(fault.or_missing(|| self.gone(branch)))),
        }
    }

    fn has_reached(&self, entry: &Entry) -> Outcome<bool> {
        Ok(self.newest(entry.branch)?.is_some_and(|snapshot| snapshot["id"].as_u64() >= Some(entry.id)))
    }

    fn explain_refusal(&self, entry: &Entry) -> Outcome<PublishOutcome> {
        if self.has_reached(entry)? {
            return Ok(PublishOutcome::Exists);
        }
        Err(Failure::failed(format!(
            "the catalog refuses {} but has no such snapshot; the table was rolled back, or written by its path",
            entry.path
        )))
    }

    fn schema_at(&self, path: &str) -> Outcome<Option<Value>> {
        read_optional(&*self.files()?, path)?.map(|bytes| json_object(path, &bytes)).transpose()
    }
}

impl CatalogTable for RestTable {
    fn files(&self) -> Outcome<Arc<dyn Store>> {
        self.current_files().map_err(as_failure)
    }

    fn publish_snapshot(&self, entry: &Entry, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome> {
        #[derive(Deserialize)]
        struct Verdict {
            success: bool,
        }
        if self.is_external {
            return self.files()?.publish(entry.path, bytes);
        }
        let statistics =
            fact(context, "partition-statistics").and_then(|text| serde_json::from_str::<Value>(text).ok());
        let request = json!({
            "tableId": self.id,
            "baseSnapshotUuid": fact(context, "parent-uuid"),
            "snapshot": json_object(entry.path, &bytes)?,
            "statistics": statistics.ok_or_else(|| Failure::denied("a REST catalog takes snapshots only as commits"))?,
        });
        match self.send(Method::POST, entry.branch, &["commit"], Some(&request)).map(|body| parse(&body)) {
            Ok(Ok(Verdict { success: true })) => Ok(PublishOutcome::Created),
            Ok(Ok(Verdict { success: false })) => self.explain_refusal(entry),
            Err(fault) if fault.is(409) => self.explain_refusal(entry),
            Err(fault) if !fault.is_in_doubt() => Err(as_failure(fault.or_missing(|| self.gone(entry.branch)))),
            Ok(Err(_)) | Err(_) => {
                let mut unsettled = lock(&self.unsettled);
                unsettled.retain(|path| path != entry.path);
                unsettled.push(entry.path.to_owned());
                Ok(PublishOutcome::Unknown)
            }
        }
    }

    /// The API takes changes and no schema, nor a condition. So we look before, and compare afterwards.
    fn publish_schema(&self, entry: &Entry, bytes: Vec<u8>, context: &Context) -> Outcome<PublishOutcome> {
        let wanted = json_object(entry.path, &bytes)?;
        let look = || Ok(self.schema_at(entry.path)?.map(|stored| are_alike(&stored, &wanted)));
        // A schema like ours may be our own earlier try, and serves as well if it is not.
        let outcome = |is_alike| if is_alike { PublishOutcome::Created } else { PublishOutcome::Exists };
        let Some(changes) = fact(context, "schema-changes").and_then(|text| serde_json::from_str::<Value>(text).ok())
        else {
            let obstacle = fact(context, "schema-changes-obstacle");
            return Err(Failure::denied(obstacle.unwrap_or("a REST catalog takes a schema only as a list of changes")));
        };
        let request = json!({"changes": changes});

        let described = self.get::<Description>(entry.branch, &[]);
        let described = described.map_err(|fault| as_failure(fault.or_missing(|| self.gone(entry.branch))))?;
        if entry.branch.is_none() && described.id != self.id {
            return Err(as_failure(self.gone(None)));
        }
        if let Some(is_alike) = look()? {
            return Ok(outcome(is_alike));
        }
        if described.schema_id >= entry.id {
            return Ok(PublishOutcome::Exists);
        }
        match (self.send(Method::POST, entry.branch, &[], Some(&request)), look()) {
            (Ok(_), Ok(Some(false))) => Err(Failure::denied(format!(
                "the catalog made the change, but {} is not what was meant; look at the table before repeating it",
                entry.path
            ))),
            (_, Ok(Some(is_alike))) => Ok(outcome(is_alike)),
            (Err(fault), Ok(None) | Err::<_, Failure>(_)) if !fault.is_in_doubt() => Err(as_failure(fault.into())),
            _ => Ok(PublishOutcome::Unknown),
        }
    }

    fn latest_snapshot(&self, branch: Option<&str>) -> Outcome<CatalogAnswer> {
        if self.is_external {
            return Ok(CatalogAnswer::Unmanaged);
        }
        Ok(self.newest(branch)?.map_or(CatalogAnswer::Empty, |json| CatalogAnswer::Snapshot(json.to_string().into())))
    }

    /// A server that failed half way may have written the file, and not recorded it.
    fn withholds(&self, snapshot: &Entry) -> Outcome<bool> {
        if !lock(&self.unsettled).iter().any(|path| path == snapshot.path) {
            return Ok(false);
        }
        let is_recorded = self.has_reached(snapshot)?;
        lock(&self.unsettled).retain(|path| !is_recorded || path != snapshot.path);
        Ok(!is_recorded)
    }

    fn branches(&self) -> Option<&dyn Branches> {
        (!self.is_external).then_some(self)
    }
}

impl Branches for RestTable {
    fn create(&self, branch: &str, tag: Option<&str>) -> Result<()> {
        check_branch(branch)?;
        require(&self.options, Access::WRITE, "make a branch")?;
        match self.send(Method::POST, None, &["branches"], Some(&json!({"branch": branch, "fromTag": tag}))) {
            Err(fault) if fault.is(409) => Err(exists("branch", branch)),
            answer => Ok(answer.map(drop)?),
        }
    }

    fn delete(&self, branch: &str) -> Result<()> {
        check_branch(branch)?;
        require(&self.options, Access::DELETE, "delete a branch")?;
        let missing = || Error::new(ErrorKind::NotFound, format!("there is no branch `{branch}`"));
        self.send(Method::DELETE, None, &["branches", branch], None)
            .map(drop)
            .map_err(|fault| fault.or_missing(missing))
    }
}

/// Whether two schema files define the same table.
fn are_alike(one: &Value, other: &Value) -> bool {
    let comment = |schema: &Value| schema["comment"].as_str().unwrap_or_default().to_owned();
    ["fields", "partitionKeys", "primaryKeys", "options"].iter().all(|member| one[member] == other[member])
        && comment(one) == comment(other)
}

fn check_branch(name: &str) -> Result<()> {
    check_part("branch", name)?;
    if name == "main" || name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid("a branch's name is neither `main` nor a number"));
    }
    Ok(())
}
