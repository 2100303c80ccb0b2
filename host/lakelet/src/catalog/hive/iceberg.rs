//! Points a metastore's entry at a table's Iceberg metadata.

use std::sync::Arc;

use super::client::{Fault, Servers};
use super::entry::TableEntry;
use super::thrift::{Properties, Record};
use super::{arguments, folded};
use crate::Result;
use crate::catalog::config::Config;
use crate::catalog::iceberg::{Registration, name_is_taken};
use crate::catalog::name::Name;

pub(in crate::catalog) fn register_iceberg(registration: &Registration, name: &Name) -> Result<()> {
    let config = Config([("uri".into(), registration.option("uri").unwrap_or_default().into())].into());
    let (mut client, name) = (Arc::new(Servers::new(&config)?).client(), folded(name));
    let standing = match client.ask_either("get_table", &arguments(&name)) {
        Err(Fault::Thrown(2, _)) => None,
        answer => Some(TableEntry(answer?.record(1))),
    };
    let Some(standing) = standing else {
        let database = Record::default().with(1, name.database.as_str()).with(4, Properties::new());
        let entry = TableEntry::for_iceberg(&name, &client.servers.user, registration).naming(registration)?;
        for (call, made) in [("create_database", database), ("create_table", entry.0)] {
            match client.call(call, &Record::default().with(1, made)) {
                // The database was there, or a rival has just made the entry.
                Err(Fault::Thrown(1, _)) => {}
                answer => drop(answer.map_err(Fault::of_change)?),
            }
        }
        return Ok(());
    };
    let named = standing.metadata_location();
    if named.as_ref() == Some(&registration.metadata_location) {
        return Ok(());
    }
    // As in Java, the table's own entry as a Paimon table serves too.
    if !named.into_iter().chain(standing.location()).any(|url| registration.owns(&url)) {
        return Err(name_is_taken());
    }
    client.alter(&name, &standing.naming(registration)?)
}
