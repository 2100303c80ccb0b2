use lakelet::contract::{CommitterSettings, Parameter, Setting};
use lakelet::{CancelToken, Limits, Options, Settings};
use serde_json::Value;

use crate::{Failure, Result, with_catalog};

/// Names a build of the component to run in place of the embedded one. It is no
/// setting, because whoever may write SQL should not choose the code that runs.
const COMPONENT_VARIABLE: &str = "LAKELET_PLUGIN_COMPONENT";

/// A caller's settings, which a plug-in deals out to the library's calls.
#[derive(Clone, Default)]
pub struct Arguments(Vec<(String, String)>);

impl Arguments {
    /// What [`take_options`](Self::take_options) takes.
    pub const OPENING: [&str; 3] = ["branch", "threads", "memory-limit"];

    /// The members of a JSON object, as for [`add_json`](Self::add_json). A list of objects may repeat a name.
    pub fn parse(json: &str) -> Result<Self> {
        let objects = match serde_json::from_str(json) {
            Ok(Value::Array(objects)) => objects,
            Ok(object) => vec![object],
            Err(error) => return Err(Failure::invalid(format!("the settings are not JSON: {error}"))),
        };
        let mut arguments = Self::default();
        for object in &objects {
            let members = object.as_object().ok_or_else(|| Failure::invalid("the settings must be a JSON object"))?;
            members.iter().try_for_each(|(name, value)| arguments.add_json(name, value))?;
        }
        Ok(arguments)
    }

    /// SQL spells `primary-key` as `PRIMARY_KEY`. What follows a dot is the user's own name, and stays.
    pub fn add(&mut self, name: &str, value: impl Into<String>) {
        let (own, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        self.0.push((own.to_ascii_lowercase().replace('_', "-") + rest, value.into()));
    }

    /// An object's members become `name.member`. An array is a list with commas, or several of a partition's values.
    /// `parameters` has the values of placeholders, by name or in order.
    pub fn add_json(&mut self, name: &str, value: &Value) -> Result<()> {
        let text = |value: &Value| match value {
            Value::String(text) => Ok(text.clone()),
            Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
            _ => Err(Failure::invalid(format!("`{name}` takes text, a number, true or false"))),
        };
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
        match value {
            Value::Object(members) if is("parameters") => {
                members.iter().try_for_each(|(member, value)| self.add_parameter(member, value))?;
            }
            Value::Array(items) if is("parameters") => {
                items.iter().zip(1..).try_for_each(|(value, number)| self.add_parameter(&number.to_string(), value))?;
            }
            Value::Array(items) if is("set") || is("compute") => {
                items.iter().try_for_each(|item| text(item).map(|item| self.add(name, item)))?;
            }
            // Leaving out an empty choice of partitions would choose them all.
            Value::Object(members) if members.is_empty() && is("partition") => {
                return Err(Failure::invalid("`partition` names no column"));
            }
            Value::Object(members) => {
                return members
                    .iter()
                    .try_for_each(|(member, value)| self.add_json(&format!("{name}.{member}"), value));
            }
            Value::Array(items) if name.to_ascii_lowercase().starts_with("partition.") || name == "key" => {
                if items.is_empty() {
                    return Err(Failure::invalid(format!("`{name}` has no value")));
                }
                items.iter().try_for_each(|item| text(item).map(|item| self.add(name, item)))?;
            }
            Value::Array(items) => self.add(name, items.iter().map(text).collect::<Result<Vec<_>>>()?.join(",")),
            _ => self.add(name, text(value)?),
        }
        Ok(())
    }

    fn add_parameter(&mut self, name: &str, value: &Value) -> Result<()> {
        parameter(value).map(|value| self.add(&format!("parameter.{name}"), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The last value of this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.take_all(&[name]).0.pop().map(|(_, value)| value)
    }

    pub fn require(&mut self, name: &str) -> Result<String> {
        self.take(name).ok_or_else(|| Failure::invalid(format!("this call needs the setting `{name}`")))
    }

    /// Moves out the settings with these names. One that ends in a dot stands for all that begin with it.
    pub fn take_all(&mut self, names: &[&str]) -> Self {
        let fits = |name: &str, wanted: &str| name == wanted || wanted.ends_with('.') && name.starts_with(wanted);
        Self(self.0.extract_if(.., |(name, _)| names.iter().any(|wanted| fits(name, wanted))).collect())
    }

    /// Gives a setting, or all that begin with a name that ends in a dot, the library's name.
    pub fn rename(&mut self, from: &str, to: &str) {
        for (name, value) in self.take_all(&[from]).0 {
            self.0.push((name.replacen(from, to, 1), value));
        }
    }

    /// Takes the settings that say how a table is opened.
    pub fn take_options(&mut self) -> Result<Options> {
        let mut options = Options::new();
        if let Some(branch) = self.take("branch") {
            options = options.branch(branch);
        }
        if let Some(threads) = self.take_parsed("threads", "a whole number")? {
            options = options.threads(threads);
        }
        if let Some(bytesize::ByteSize(bytes)) = self.take_parsed("memory-limit", "a size such as 1GiB")? {
            options = options.limits(Limits::new().memory(bytes));
        }
        if let Some(path) = std::env::var_os(COMPONENT_VARIABLE).filter(|path| !path.is_empty()) {
            options = options.component(path);
        }
        Ok(options)
    }

    /// For libraries. Also takes `scratch-dir`, `storage.<name>` and `catalog.<name>`, which SQL keeps apart.
    pub fn take_all_options(&mut self, location: &str, cancel: &CancelToken) -> Result<Options> {
        let mut options = self.take_options()?.cancel(cancel.clone());
        if let Some(folder) = self.take("scratch-dir") {
            options = options.scratch_dir(folder);
        }
        with_catalog(self.take_storage(options), location, self.take_members("catalog."))
    }

    pub fn take_storage(&mut self, options: Options) -> Options {
        self.take_members("storage.").fold(options, |options, (name, value)| options.storage_option(name, value))
    }

    fn take_members(&mut self, prefix: &'static str) -> impl Iterator<Item = (String, String)> + use<> {
        self.take_all(&[prefix]).0.into_iter().map(|(name, value)| (name[prefix.len()..].to_owned(), value))
    }

    /// Takes the settings of a committer. The rest are those of one commit.
    pub fn take_committer(&mut self) -> Settings {
        self.take_declared::<CommitterSettings>(&[]).settings()
    }

    /// Moves out the settings that a struct of `lakelet::contract` declares, but for some. A dot within a name may be
    /// spelled as a dash is, so `COMPACT_MEMORY` is `compact.memory`.
    pub fn take_declared<T: Setting>(&mut self, except: &[&str]) -> Self {
        let keys = declared::<T>(except);
        for key in keys.iter().filter(|key| key.contains('.') && !key.ends_with('.')) {
            self.rename(&key.replace('.', "-"), key);
        }
        self.take_all(&keys)
    }

    /// The names that [`take_declared`](Self::take_declared) takes, as SQL spells them, with commas.
    pub fn list_declared<T: Setting>(except: &[&str]) -> String {
        declared::<T>(except).join(", ").replace("parameter.", "parameters").replace(['-', '.'], "_")
    }

    pub fn take_parsed<T: std::str::FromStr>(&mut self, name: &str, expected: &str) -> Result<Option<T>> {
        let unfit = |text: &str| Failure::invalid(format!("`{name}` must be {expected}, not `{text}`"));
        self.take(name).map(|text| text.trim().to_ascii_lowercase().parse().map_err(|_| unfit(&text))).transpose()
    }

    pub fn settings(&self) -> Settings {
        self.iter().fold(Settings::new(), |settings, (name, value)| settings.with(name, value))
    }

    /// Refuses what is left. Only its name is shown, since its value may be a credential.
    pub fn finish(self, known: &str) -> Result<()> {
        match self.0.first() {
            Some((name, _)) => Err(Failure::invalid(format!("there is no setting `{name}`; {known}"))),
            None => Ok(()),
        }
    }
}

fn parameter(value: &Value) -> Result<Parameter> {
    Ok(match value {
        Value::Null => Parameter::null(),
        Value::Bool(value) => Parameter::from(*value),
        Value::Number(number) => Parameter::typed(if number.is_f64() { "double" } else { "integer" }, number),
        Value::String(text) => Parameter::from(text.as_str()),
        Value::Array(items) => items.iter().map(parameter).collect::<Result<Vec<_>>>()?.into(),
        Value::Object(_) => return Err(Failure::invalid("a parameter is one value, or a list of values")),
    })
}

fn declared<T: Setting>(except: &[&str]) -> Vec<&'static str> {
    Settings::keys_of::<T>().into_iter().filter(|key| !except.contains(key)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_flattened_and_only_our_part_of_a_name_is_respelled() {
        let json =
            r#"{"Older_Than": "1h", "full": true, "columns": ["a", "b"], "partition": {"Ship_Day": [1, "x,y"]}}"#;
        let arguments = Arguments::parse(json).unwrap();
        let lists = [("columns", "a,b"), ("partition.Ship_Day", "1"), ("partition.Ship_Day", "x,y")];
        assert_eq!(
            arguments.iter().collect::<Vec<_>>(),
            [&[("older-than", "1h"), ("full", "true")], &lists[..]].concat()
        );
    }

    #[test]
    fn declared_settings_are_taken_in_either_spelling_and_the_rest_stay() {
        let json = r#"{"USER": "a", "COMPACT_MEMORY": "1mb", "compact.max-bytes": 1, "identifier": 2}"#;
        let mut arguments = Arguments::parse(json).unwrap();
        let taken = arguments.take_declared::<CommitterSettings>(&["user"]);
        assert_eq!(taken.iter().collect::<Vec<_>>(), [("compact.max-bytes", "1"), ("compact.memory", "1mb")]);
        assert_eq!(arguments.iter().collect::<Vec<_>>(), [("user", "a"), ("identifier", "2")]);
    }

    #[test]
    fn a_choice_of_no_partitions_never_becomes_a_choice_of_all() {
        for json in [r#"{"partition": {}}"#, r#"{"partition": {"day": []}}"#, r#"{"partition": {"day": null}}"#] {
            assert!(Arguments::parse(json).is_err(), "{json}");
        }
    }
}
