//! Values that are bound to the placeholders of expressions, so that nobody has to spell them as SQL.

use crate::settings::Parser;
use crate::{Refusal, Setting, Settings};

/// Each placeholder's name, without its `$`, and its value.
pub type Parameters = Vec<(String, Parameter)>;

/// A typed value. In the pairs it is `null`, or its type, a colon and its text, which needs no escapes.
///
/// ```
/// use lakelet_contract::Parameter;
///
/// assert_eq!(Parameter::from("O'Brien").as_str(), "text:O'Brien");
/// assert_eq!(Parameter::from(vec![Some(1), None]).as_str(), "list:integer:1,null");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Parameter(String);

impl Parameter {
    /// The types are `boolean`, `integer`, `decimal`, `double`, `text`, `bytes`, `date`, `time`, `timestamp` and
    /// `instant`. The text is what a CSV file would hold.
    pub fn typed(kind: &str, text: impl std::fmt::Display) -> Self {
        Self(format!("{kind}:{text}"))
    }

    /// SQL's NULL.
    pub fn null() -> Self {
        Self("null".to_owned())
    }

    /// A value for a column of bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::typed("bytes", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    /// Its spelling in the pairs.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

macro_rules! parameters_from {
    ($($kind:literal: $($type:ty),*;)*) => {$($(
        impl From<$type> for Parameter {
            fn from(value: $type) -> Self {
                Self::typed($kind, value)
            }
        }
    )*)*};
}

parameters_from! {
    "boolean": bool;
    "integer": i32, i64, u32, u64;
    "double": f64;
    "text": &str, String;
}

impl<T: Into<Self>> From<Option<T>> for Parameter {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::null, Into::into)
    }
}

/// The members of `IN ($name)`. Commas stand between them, so their own commas and percent signs are percent-encoded.
impl<T: Into<Self>> From<Vec<T>> for Parameter {
    fn from(values: Vec<T>) -> Self {
        let member = |value: T| value.into().0.replace('%', "%25").replace(',', "%2C");
        Self::typed("list", values.into_iter().map(member).collect::<Vec<_>>().join(","))
    }
}

impl Setting for Parameters {
    fn take(prefix: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        let pairs = <Vec<(String, String)>>::take(prefix, from)?;
        Ok(pairs.into_iter().map(|(name, text)| (name, Parameter(text))).collect())
    }

    fn put(self, prefix: &str, into: &mut Settings) {
        self.into_iter().for_each(|(name, value)| into.set(format!("{prefix}{name}"), value.0));
    }
}
