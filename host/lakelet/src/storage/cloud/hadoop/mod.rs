//! Turns Paimon's and Hadoop's options into ours. Each is honoured, known to be mere tuning, or refused.

mod azure;
mod gcs;
mod oss;
mod s3;
#[cfg(test)]
mod tests;

use super::Address;
use super::configuration::Pairs;
use crate::storage::paimon_names::{self, Cloud};
use crate::{Error, ErrorKind, Result};

/// The storage options that one of Hadoop's stands for.
type Meaning = Vec<(&'static str, String)>;

/// One option, as it applies to the bucket. No error repeats its value, which may be a credential.
struct Given<'a> {
    written: &'a str,
    /// In lower case, with dots for dashes, and without the cloud's prefix and the bucket's or account's name.
    name: String,
    value: &'a str,
    /// It names its bucket or account, and so beats one that does not.
    is_specific: bool,
    place: usize,
}

/// Whom an option is for.
enum Scope<'a> {
    All(&'a str),
    Ours(&'a str),
    Others,
}

/// The options in their order, with Hadoop's respelled and those of other clouds, buckets and accounts left out.
pub(super) fn translate(address: &Address, options: &[(String, String)]) -> Result<Pairs<String>> {
    let all = applicable(address, options);
    let mut translated = Vec::new();
    for (place, option) in options.iter().enumerate() {
        if let Some(given) = all.iter().find(|given| given.place == place) {
            let meaning = match address.cloud {
                Cloud::S3 => s3::meaning(given, &all),
                Cloud::Oss => oss::meaning(given),
                Cloud::Gcs => gcs::meaning(given, &all),
                Cloud::Azure => azure::meaning(given, &all),
            };
            translated.extend(meaning?.into_iter().map(|(name, value)| (name.to_owned(), value)));
        } else if !paimon_names::is_paimon_option(&option.0) {
            translated.push(option.clone());
        }
    }
    Ok(translated)
}

/// The winner of each name. As in Hadoop, an empty value unsets it.
fn applicable<'a>(address: &Address, options: &'a [(String, String)]) -> Vec<Given<'a>> {
    let mut all = Vec::<Given>::new();
    for (place, (written, value)) in options.iter().enumerate() {
        let Some((_, name)) = paimon_names::split(written).filter(|(cloud, _)| *cloud == address.cloud) else {
            continue;
        };
        let scope = if address.cloud == Cloud::Azure { azure::scope(&name, address) } else { scope(&name, address) };
        let (name, is_specific) = match scope {
            Scope::All(name) => (name.replace('-', "."), false),
            Scope::Ours(name) => (name.replace('-', "."), true),
            Scope::Others => continue,
        };
        let name = if address.cloud == Cloud::S3 { s3::usual_name(name) } else { name };
        // An unset variable in a script must not turn off the encryption that another option asks for.
        if value.trim().is_empty() && !is_specific && name.starts_with("encryption.") {
            continue;
        }
        if is_specific || !all.iter().any(|other| other.name == name && other.is_specific) {
            all.retain(|other| other.name != name);
            all.push(Given { written, name, value: value.trim(), is_specific, place });
        }
    }
    all.retain(|given| !given.value.is_empty());
    all
}

/// `bucket.<name>.<option>` is for that bucket alone.
fn scope<'a>(name: &'a str, address: &Address) -> Scope<'a> {
    match name.strip_prefix("bucket.").filter(|rest| rest.contains('.') && address.cloud != Cloud::Gcs) {
        Some(rest) => {
            let ours = format!("{}.", address.bucket().to_ascii_lowercase());
            rest.strip_prefix(&ours).map_or(Scope::Others, Scope::Ours)
        }
        None => Scope::All(name),
    }
}

fn value_of<'a>(all: &[Given<'a>], name: &str) -> Option<&'a str> {
    all.iter().find(|given| given.name == name).map(|given| given.value)
}

/// A Java class's name without its package.
fn class_name(class: &str) -> &str {
    class.trim().rsplit('.').next().unwrap_or_default()
}

impl Given<'_> {
    fn means(&self, ours: &'static str) -> Result<Meaning> {
        Ok(vec![(ours, self.value.to_owned())])
    }

    /// Hadoop's endpoints may lack their scheme.
    fn means_url(&self, ours: &'static str, scheme: &str) -> Result<Meaning> {
        if self.value.contains("://") {
            self.means(ours)
        } else {
            Ok(vec![(ours, format!("{scheme}://{}", self.value))])
        }
    }

    /// What stands beside the value, or beside its class's name.
    fn choose<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let chosen = choices.iter().find(|(value, _)| value.eq_ignore_ascii_case(class_name(self.value)));
        chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let values: Vec<_> = choices.iter().map(|(value, _)| *value).collect();
            self.refusal(&format!("is supported only as {}", values.join(" or ")))
        })
    }

    fn flag(&self) -> Result<bool> {
        self.choose(&[("true", true), ("false", false)])
    }

    /// For an option whose only supported values say what we do anyway.
    fn only(&self, values: &[&str]) -> Result<Meaning> {
        self.choose(&values.iter().map(|value| (*value, ())).collect::<Vec<_>>()).map(|()| Vec::new())
    }

    fn needs(&self, all: &[Given], other: &str) -> Result<()> {
        let missing = || Error::invalid(format!("the option `{}` needs the store's `{other}` too", self.written));
        value_of(all, other).map(drop).ok_or_else(missing)
    }

    /// Ignores what only tunes Java's client. An entry of `tuning` stands for all names that begin with it.
    fn tunes(&self, tuning: &[&str]) -> Result<Meaning> {
        if tuning.iter().any(|start| self.name.starts_with(start)) {
            return Ok(Vec::new());
        }
        Err(self.refusal("is not supported, and ignoring it could change how, where or as whom files are written"))
    }

    fn refusal(&self, cause: &str) -> Error {
        Error::new(ErrorKind::Unsupported, format!("the option `{}` {cause}", self.written))
    }
}
