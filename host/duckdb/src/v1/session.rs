//! The connection that runs a statement.

use lakelet_plugin::warnings;
use serde_json::Value as Json;

use super::api::{self, Context, c_text, ffi};
use super::values;
use crate::error::Result;
use crate::session::Session;

impl Session for Context {
    fn setting(&self, name: &str) -> Result<Json> {
        let value = api::client_context_get_config_option(self, (&c_text(name)?).into(), &mut 0);
        value.map_or(Ok(Json::Null), |value| values::to_json(&value))
    }

    fn expand_path(&self, path: &str) -> Result<String> {
        if let Some(rest) = path.strip_prefix('~') {
            let chosen = self.setting("home_directory")?.as_str().filter(|home| !home.is_empty()).map(str::to_owned);
            return Ok(chosen.or_else(|| std::env::var("HOME").ok()).unwrap_or_default() + rest);
        }
        let is_absolute = |rest: &&str| rest.starts_with('/') && !rest.starts_with("//");
        let mut rests = ["file://localhost", "file://", "file:"].into_iter().filter_map(|it| path.strip_prefix(it));
        Ok(rests.find(is_absolute).unwrap_or(path).to_owned())
    }

    /// To open a path is the only way to ask about it.
    fn refusal(&self, path: &str) -> Result<Option<String>> {
        let (files, options) = (api::client_context_get_file_system(self), api::create_file_open_options());
        api::file_open_options_set_flag(&options, ffi::duckdb_file_flag_DUCKDB_FILE_FLAG_READ, true).check("read")?;
        if api::file_system_open(&files, (&c_text(path)?).into(), &options, &mut None).is_ok() {
            return Ok(None);
        }
        let error = api::file_system_error_data(&files);
        let is_refusal = api::error_data_error_type(&error) == ffi::duckdb_error_type_DUCKDB_ERROR_PERMISSION;
        Ok(is_refusal.then(|| api::error_data_message(&error).to_string()))
    }

    /// No function of this API shows it. DuckDB itself checks between chunks.
    fn is_interrupted(&self, _: &str) -> bool {
        false
    }

    /// This API cannot write to DuckDB's log.
    fn warn(&self, text: &str) -> Result<()> {
        warnings::print(text);
        Ok(())
    }
}
