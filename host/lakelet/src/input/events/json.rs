//! JSON values one after another: on lines, spread over several, or in one array.

use serde_json::value::RawValue;

use super::Events;
use crate::input::error::Result;
use crate::input::text::Text;

pub(in crate::input) struct Values {
    text: Text,
    is_in_array: bool,
}

impl Values {
    pub fn new(text: Text) -> Self {
        Self { text, is_in_array: false }
    }

    /// Moves to the next value, and says whether there is one.
    fn skip_to_value(&mut self) -> Result<bool> {
        loop {
            let rest = self.text.rest();
            // Files that were joined end to end have a byte order mark in the middle.
            let start = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', '\u{feff}']);
            let (skipped, next) = (rest.len() - start.len(), start.chars().next());
            self.text.consume(skipped);
            match (next, self.is_in_array) {
                (Some('['), false) | (Some(']'), true) => {
                    self.is_in_array = !self.is_in_array;
                    self.text.consume(1);
                }
                (Some(_), _) => return Ok(true),
                (None, _) if self.text.fill()? => {}
                (None, true) => return Err(self.text.error_at(0, "the file ends before its array does")),
                (None, false) => return Ok(false),
            }
        }
    }
}

impl Events for Values {
    fn next_event(&mut self) -> Result<Option<(String, u64)>> {
        while self.skip_to_value()? {
            let value =
                serde_json::Deserializer::from_str(self.text.rest()).into_iter::<&RawValue>().next().transpose();
            // A string holds no raw line break.
            match value.map(|value| value.map(RawValue::get).unwrap_or_default().replace(['\r', '\n'], " ")) {
                Ok(event) => {
                    let line = self.text.line();
                    self.text.consume(event.len());
                    return Ok(Some((event, line)));
                }
                Err(error) if error.is_eof() && self.text.fill()? => {}
                Err(error) => {
                    let cause = error.to_string();
                    let cause = cause.split(" at line ").next().unwrap_or_default();
                    return Err(self.text.error_at(0, format!("the event is not JSON: {cause}")));
                }
            }
        }
        Ok(None)
    }
}
