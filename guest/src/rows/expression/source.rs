//! The text of an expression, and places in it.

use std::rc::Rc;

use sqlparser::tokenizer::Location;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_EXPRESSION_BYTES;
use crate::rows::convert::shortened;

#[derive(Clone)]
pub struct Source {
    setting: Rc<str>,
    pub text: Rc<str>,
}

impl Source {
    pub fn new(setting: &str, text: &str) -> Result<Self> {
        let fault = match text.len() {
            // An unset shell variable must not choose every row.
            _ if text.trim().is_empty() => "is empty".to_owned(),
            ..=MAX_EXPRESSION_BYTES => return Ok(Self { setting: setting.into(), text: text.into() }),
            _ => format!("is longer than {} MiB", MAX_EXPRESSION_BYTES >> 20),
        };
        Err(Error::invalid(format!("`{setting}` {fault}")).for_setting(setting))
    }

    /// In bytes.
    pub fn offset(&self, at: Location) -> usize {
        let line: usize = self.text.split_inclusive('\n').take((at.line as usize).wrapping_sub(1)).map(str::len).sum();
        let mut chars = self.text[line..].char_indices();
        chars.nth(at.column.saturating_sub(1) as usize).map_or(self.text.len(), |(start, _)| line + start)
    }

    /// Adds the place to an error that has none yet. A location on line 0 is the end of the text.
    pub fn locate(&self, at: Location, mut error: Error) -> Error {
        if error.place.others.iter().any(|(key, _)| key == "character") {
            return error;
        }
        let lines = self.text.split_inclusive('\n').take((at.line as usize).wrapping_sub(1));
        let before = lines.map(|line| line.chars().count()).sum::<usize>() + at.column.saturating_sub(1) as usize;
        let rest = self.text.char_indices().nth(before).map_or("", |(start, _)| &self.text[start..]);
        let place = match rest {
            "" => "at its end".to_owned(),
            _ => format!("at character {} ({})", before + 1, shortened(rest)),
        };
        error.message = format!("in `{}` {place}: {}", self.setting, error.message);
        // Hosts take a reason for a fault of the input's rows, and would advise on those.
        error.place.others.clear();
        error.for_setting(&self.setting).with_detail("character", &(before + 1).to_string())
    }
}
