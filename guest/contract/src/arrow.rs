//! The marks on Arrow data that the component and its hosts both read.

use arrow_schema::{DataType, Field, Fields};

/// The key in the metadata of an Arrow schema that a host has made from the members of JSON objects.
pub const SPARSE_KEY: &str = "lakelet.sparse";

/// The key in the metadata of a struct's member `metadata` with which Spark tells a VARIANT from a ROW.
pub const VARIANT_KEY: &str = "variant";

/// Whether a struct of these members is a VARIANT.
pub fn is_variant(members: &Fields) -> bool {
    members.find("metadata").is_some_and(|(_, member)| member.metadata().contains_key(VARIANT_KEY))
}

/// Whether the field is a VARIANT, or has one within it.
pub fn holds_variant(field: &Field) -> bool {
    match field.data_type() {
        DataType::Struct(members) => is_variant(members) || members.iter().any(|member| holds_variant(member)),
        DataType::List(inner) | DataType::Map(inner, _) => holds_variant(inner),
        _ => false,
    }
}
