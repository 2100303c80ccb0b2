//! The component's imports and exports. No table logic is here, and nothing else knows of WIT.

mod exported;
mod imported;
#[rustfmt::skip]
mod operations;
mod service;

#[allow(clippy::all, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
mod wit {
    wit_bindgen::generate!({ path: "../wit", world: "with-service", generate_all });

    use super::exported::Component;
    export!(Component);
}

use self::wit::lakelet::paimon::types;
use crate::base::error::{Error, ErrorKind};

macro_rules! same_kinds {
    ($($kind:ident),*) => {
        fn kind_out(kind: ErrorKind) -> types::ErrorKind {
            match kind { $(ErrorKind::$kind => types::ErrorKind::$kind),* }
        }

        fn kind_in(kind: types::ErrorKind) -> ErrorKind {
            match kind { $(types::ErrorKind::$kind => ErrorKind::$kind),* }
        }
    };
}

same_kinds!(
    InvalidInput,
    Unsupported,
    NotFound,
    AlreadyExists,
    Conflict,
    UnknownOutcome,
    Storage,
    Corrupt,
    Cancelled,
    Internal
);

impl From<Error> for types::Error {
    fn from(Error { kind, message, place }: Error) -> Self {
        let details = [
            ("row", place.row.map(|row| row.to_string())),
            ("column", place.column),
            ("option", place.option),
            ("path", place.path),
        ];
        let details = details.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let details = details.chain(place.others).collect();
        Self { kind: kind_out(kind), message, details }
    }
}

impl From<types::Error> for Error {
    fn from(types::Error { kind, message, details }: types::Error) -> Self {
        let mut error = Self::new(kind_in(kind), message);
        for (key, value) in details {
            match key.as_str() {
                "row" => error.place.row = value.parse().ok(),
                "column" => error.place.column = Some(value),
                "option" => error.place.option = Some(value),
                "path" => error.place.path = Some(value),
                _ => error.place.others.push((key, value)),
            }
        }
        error
    }
}
