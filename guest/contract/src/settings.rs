//! Settings as pairs of texts, and their way into the declared types and back.

use std::fmt::{self, Display};

use crate::{Spelled, split_list};

/// Key-value settings for one call. A key that the call does not know is an error.
///
/// Build them by name, as in `Settings::new().with("timeout", "2min")`, or convert the call's own struct, such as
/// [`CompactSettings`](crate::CompactSettings), with `into()`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// The pairs, in the order in which they were given.
    pub pairs: Vec<(String, String)>,
}

impl Settings {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`set`](Self::set), for chaining.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.set(key, value);
        self
    }

    /// Appends a pair. Some keys, such as `partition.<column>`, may be repeated.
    pub fn set(&mut self, key: impl Into<String>, value: impl ToString) {
        self.pairs.push((key.into(), value.to_string()));
    }

    /// The last value given for a key, without the spaces around it.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.trim())
    }

    /// Reads the pairs as a call's struct, or as `()` for a call that takes none.
    pub fn parse<T: Setting>(self) -> Result<T, Refusal> {
        let mut parser = Parser { pairs: self.pairs, known: Vec::new() };
        let typed = T::take("", &mut parser)?;
        parser.finish().map(|()| typed)
    }

    /// The keys that a call's struct takes. One that ends in a dot stands for all that begin with it.
    pub fn keys_of<T: Setting>() -> Vec<&'static str> {
        let mut parser = Parser { pairs: Vec::new(), known: Vec::new() };
        // No pairs, so none to refuse.
        let _ = T::take("", &mut parser);
        parser.known
    }
}

impl From<Vec<(String, String)>> for Settings {
    fn from(pairs: Vec<(String, String)>) -> Self {
        Self { pairs }
    }
}

/// Why pairs do not fit a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Unknown { key: String, known: Vec<&'static str> },
    Misspelled { key: String, text: String, expected: &'static str },
}

impl Refusal {
    /// The setting at fault.
    pub fn key(&self) -> &str {
        let (Self::Unknown { key, .. } | Self::Misspelled { key, .. }) = self;
        key
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown { key, .. } => write!(f, "there is no setting `{key}`"),
            Self::Misspelled { key, text, expected } => write!(f, "`{key}` must be {expected}, not `{text}`"),
        }
    }
}

impl std::error::Error for Refusal {}

/// The pairs that no field has taken yet, and the keys that fields have asked for.
pub struct Parser {
    pairs: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl Parser {
    fn take(&mut self, key: &'static str) -> Vec<(String, String)> {
        self.known.push(key);
        let fits = |name: &str| if key.ends_with('.') { name.starts_with(key) } else { name == key };
        self.pairs.extract_if(.., |(name, _)| fits(name)).collect()
    }

    fn finish(mut self) -> Result<(), Refusal> {
        let Some((key, text)) = self.pairs.into_iter().next() else { return Ok(()) };
        if self.known.iter().any(|known| known.strip_suffix('.') == Some(&key)) {
            return Err(Refusal::Misspelled { key, text, expected: "a map from names to values" });
        }
        self.known.retain(|key| !key.ends_with('.'));
        Err(Refusal::Unknown { key, known: self.known })
    }
}

/// The type of a field in a struct of settings, which decides how its pairs are read. Such a struct is one too.
pub trait Setting: Sized {
    #[doc(hidden)]
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal>;

    #[doc(hidden)]
    fn put(self, key: &str, into: &mut Settings);
}

impl Setting for () {
    fn take(_: &'static str, _: &mut Parser) -> Result<Self, Refusal> {
        Ok(())
    }

    fn put(self, _: &str, _: &mut Settings) {}
}

/// The last text given, as it is.
impl Setting for Option<String> {
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        Ok(from.take(key).pop().map(|(_, text)| text))
    }

    fn put(self, key: &str, into: &mut Settings) {
        self.into_iter().for_each(|text| into.set(key, text));
    }
}

impl<T: Spelled + Display> Setting for Option<T> {
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        from.take(key).pop().map(|(_, text)| T::parse_for(key, &text)).transpose()
    }

    fn put(self, key: &str, into: &mut Settings) {
        self.into_iter().for_each(|value| into.set(key, value));
    }
}

/// A switch that is off by default.
impl Setting for bool {
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        <Option<Self> as Setting>::take(key, from).map(Option::unwrap_or_default)
    }

    fn put(self, key: &str, into: &mut Settings) {
        self.then_some(true).put(key, into);
    }
}

/// A count that must be given. A missing one is 0, which the call refuses as it does any other bad count.
impl Setting for i32 {
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        <Option<Self> as Setting>::take(key, from).map(Option::unwrap_or_default)
    }

    fn put(self, key: &str, into: &mut Settings) {
        into.set(key, self);
    }
}

/// [`Names`](crate::Names), in one text with commas.
impl Setting for Option<Vec<String>> {
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        Ok(from.take(key).pop().map(|(_, text)| split_list(&text)))
    }

    fn put(self, key: &str, into: &mut Settings) {
        self.map(|names| names.join(",")).put(key, into);
    }
}

/// [`Repeated`](crate::Repeated) texts, each in a pair of its own.
impl Setting for Vec<String> {
    fn take(key: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        Ok(from.take(key).into_iter().map(|(_, text)| text).collect())
    }

    fn put(self, key: &str, into: &mut Settings) {
        self.into_iter().for_each(|text| into.set(key, text));
    }
}

/// The pairs whose keys begin with a prefix such as `partition.`, without it.
impl Setting for Vec<(String, String)> {
    fn take(prefix: &'static str, from: &mut Parser) -> Result<Self, Refusal> {
        let mut pairs = from.take(prefix);
        pairs.iter_mut().for_each(|(name, _)| drop(name.drain(..prefix.len())));
        Ok(pairs)
    }

    fn put(self, prefix: &str, into: &mut Settings) {
        self.into_iter().for_each(|(name, text)| into.set(format!("{prefix}{name}"), text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CommitSettings, CompactSettings, Millis, Overwrite, RowKind, Size, WriterSettings};

    #[test]
    fn pairs_become_a_struct_and_come_back_the_same() {
        let pairs = Settings::new().with("full", " TRUE").with("sort-by", "a, b").with("timeout", "1s");
        let pairs = pairs.with("memory", "1kb").with("memory", "2kb").with("partition.Day", "x,y ");
        let expected = CompactSettings {
            full: true,
            sort_by: Some(vec!["a".into(), "b".into()]),
            partition: vec![("Day".into(), "x,y ".into())],
            memory: Some(Size(2048)),
            timeout: Some(Millis(1000)),
            ..Default::default()
        };
        assert_eq!(pairs.parse(), Ok(expected.clone()));
        assert_eq!(Settings::from(expected.clone()).parse(), Ok(expected));
        assert_eq!(Settings::from(CompactSettings::default()), Settings::new());
    }

    #[test]
    fn a_nested_struct_takes_its_pairs_from_the_same_list() {
        let pairs = Settings::new().with("key", "a").with("overwrite", "dynamic").with("key", "b");
        let commit: CommitSettings = pairs.parse().unwrap();
        assert_eq!((commit.identity.key, commit.overwrite), (vec!["a".into(), "b".into()], Some(Overwrite::Dynamic)));
        let writer: WriterSettings = Settings::new().with("row-kind", "delete").parse().unwrap();
        assert_eq!(writer.rows.row_kind, Some(RowKind::Delete));
    }

    #[test]
    fn what_a_call_does_not_take_is_refused() {
        let refusal = |key, text| Settings::new().with(key, text).parse::<WriterSettings>().unwrap_err().to_string();
        assert_eq!(refusal("user", "a"), "there is no setting `user`");
        assert_eq!(refusal("partition.day", "a"), "there is no setting `partition.day`");
        assert_eq!(refusal("row-kind", "upsert"), "`row-kind` must be insert or delete, not `upsert`");
        assert!(Settings::new().with("limit", 1).parse::<()>().is_err());
    }
}
