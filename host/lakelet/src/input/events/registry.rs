//! A schema registry with Confluent's API, and the messages that name a schema in it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::io::Read;

use serde::Deserialize;

use super::connect::Restater;
use crate::storage::redact;
use crate::{Error, Result};

/// The URL of a schema registry. It may hold a user and a password, and so is never shown.
#[derive(Clone, Deserialize)]
pub struct RegistryAddress(String);

impl From<String> for RegistryAddress {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Debug for RegistryAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&redact(&self.0, &[]))
    }
}

pub(crate) struct Registry {
    address: RegistryAddress,
    schemas: HashMap<u32, Result<Restater>>,
}

impl Registry {
    pub fn new(address: Option<&RegistryAddress>) -> Result<Self> {
        let needs =
            || Error::invalid("Avro messages name their schemas in a registry; give its URL as --schema-registry");
        Ok(Self { address: address.ok_or_else(needs)?.clone(), schemas: HashMap::new() })
    }

    /// Reads one message, and gives it as JSON with its schema. Only an error of invalid input is the message's fault.
    pub fn restate(&mut self, message: &mut impl Read) -> Result<String> {
        let mut header = [0; 5];
        let (Ok(()), [0, id @ ..]) = (message.read_exact(&mut header), header) else {
            return Err(Error::invalid("the message does not begin with a zero byte and the id of its Avro schema"));
        };
        let id = u32::from_be_bytes(id);
        let schema = match self.schemas.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(match fetch(&self.address, id)? {
                Some(text) => Restater::new(&text).map_err(Error::invalid_because),
                None => Err(Error::invalid(format!("the registry has no schema {id}"))),
            }),
        };
        schema.as_ref().map_err(Error::clone)?.restate(message).map_err(Error::invalid_because)
    }
}

#[cfg(not(feature = "registry"))]
fn fetch(_: &RegistryAddress, _: u32) -> Result<Option<String>> {
    Err(Error::left_out("schema registries", "registry"))
}

#[cfg(feature = "registry")]
fn fetch(address: &RegistryAddress, id: u32) -> Result<Option<String>> {
    use crate::ErrorKind;
    use crate::storage::{Failure, block_on};

    /// Confluent's code for a schema that is not there. Any other 404 means that the URL is wrong.
    const NO_SUCH_SCHEMA: u32 = 40403;

    #[derive(Default, Deserialize)]
    struct Answer {
        schema: Option<String>,
        error_code: Option<u32>,
    }

    let url = format!("{}/schemas/ids/{id}", address.0.trim_end_matches('/'));
    let asked = block_on(async move {
        let ask = async {
            let client = reqwest::Client::builder().timeout(std::time::Duration::from_secs(30)).build()?;
            let response = client.get(url).send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        ask.await
            .map_err(|error: reqwest::Error| Failure::failed(format!("{:#}", anyhow::Error::from(error.without_url()))))
    });
    let failed = |cause| Error::new(ErrorKind::Storage, format!("cannot read schema {id} from {address:?}: {cause}"));
    let (status, body) = asked.map_err(|failure| failed(failure.message))?;
    match serde_json::from_slice(&body).unwrap_or_default() {
        Answer { schema: Some(text), .. } if status.is_success() => Ok(Some(text)),
        Answer { error_code: Some(NO_SUCH_SCHEMA), .. } => Ok(None),
        _ => Err(failed(format!("it answered {status}, and no schema"))),
    }
}
