//! The marks on Arrow data that the component and its hosts both read.

use arrow_schema::Fields;

/// The key in the metadata of an Arrow schema that a host has made from the members of JSON objects.
pub const SPARSE_KEY: &str = "lakelet.sparse";

/// The key in the metadata of a struct's member `metadata` with which Spark tells a VARIANT from a ROW.
pub const VARIANT_KEY: &str = "variant";

/// Whether a struct of these members is a VARIANT.
pub fn is_variant(members: &Fields) -> bool {
    members.find("metadata").is_some_and(|(_, member)| member.metadata().contains_key(VARIANT_KEY))
}
