//! What a statement asks of the connection that runs it.

use lakelet_plugin::warnings;
use serde_json::Value as Json;

use crate::error::Result;

pub trait Session {
    /// Structs and maps are objects, lists are arrays, and all else is text.
    fn setting(&self, name: &str) -> Result<Json>;

    /// Expands a leading `~` and drops `file:`, as DuckDB does for its own paths.
    fn expand_path(&self, path: &str) -> Result<String>;

    /// DuckDB's reason, if its settings forbid this path.
    fn refusal(&self, path: &str) -> Result<Option<String>>;

    /// `folder` is a local one that the statement may use.
    fn is_interrupted(&self, folder: &str) -> bool;

    fn warn(&self, text: &str) -> Result<()>;

    /// Warns after a commit, and never fails. Under `warnings_as_errors` the statement would fail,
    /// and the user would repeat a change that has landed.
    fn warn_afterwards(&self, texts: &[String]) {
        texts.iter().filter(|text| self.warn(text).is_err()).for_each(|text| warnings::print(text));
    }
}
