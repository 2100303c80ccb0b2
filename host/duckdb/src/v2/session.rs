//! The connection that runs a statement.

use lakelet_plugin::warnings;
use serde_json::Value as Json;

use super::api::ffi::DUCKDB_V2_LOG_LEVEL::DUCKDB_V2_LOG_LEVEL_WARNING;
use super::api::{self, Context, Error, Result};
use super::values;
use crate::session::Session;

impl Session for Context {
    fn setting(&self, name: &str) -> Result<Json> {
        let mut value = None;
        api::config_get_option_value(api::context_get_config(self)?, &name.into(), &mut value)?;
        value.map_or(Ok(Json::Null), |value| values::to_json(api::context_get_factory(self)?, &value))
    }

    fn expand_path(&self, path: &str) -> Result<String> {
        api::expand_path(api::context_get_file_system(self)?, path)
    }

    fn refusal(&self, path: &str) -> Result<Option<String>> {
        let error = api::file_system_path_exists(api::context_get_file_system(self)?, &path.into()).err();
        Ok(error.filter(|error| error.code == Error::PERMISSION).map(|error| error.text))
    }

    /// The C API has no call for this, but a glob fails with an interrupt error once the query is interrupted.
    fn is_interrupted(&self, folder: &str) -> bool {
        let glob = |files| api::glob(files, &format!("{folder}/.nothing/*"));
        api::context_get_file_system(self).and_then(glob).is_err_and(|error| error.code == Error::INTERRUPT)
    }

    /// Writes to DuckDB's log, which its shell prints. Other clients start with the log off, and get standard error.
    fn warn(&self, text: &str) -> Result<()> {
        if !self.setting("enable_logging")?.as_str().is_some_and(|on| ["1", "true"].contains(&on)) {
            warnings::print(text);
            return Ok(());
        }
        api::context_log(self, DUCKDB_V2_LOG_LEVEL_WARNING, &"".into(), &format!("lakelet: {text}").as_str().into())
    }
}
