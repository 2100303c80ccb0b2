//! Limits on input, set well above real use.

/// Columns in a table, nested ones included.
pub const MAX_FIELDS: usize = 10_000;

/// Levels of ARRAY, MAP and ROW within one column.
pub const MAX_NESTING: usize = 32;

/// Bytes of rows in one call.
pub const MAX_BATCH_BYTES: usize = 256 << 20;

/// Bytes that the rows of one call take once converted.
pub const MAX_CONVERTED_BYTES: usize = 512 << 20;

/// The most of a memory budget that one instance plans with, since it can address only 4 GiB.
pub const MAX_INSTANCE_BUDGET: u64 = 1 << 30;

/// Bytes of one VARIANT value, as JSON and as stored.
pub const MAX_VARIANT_BYTES: usize = 16 << 20;

/// Levels of JSON within a value that is stored as text or as a VARIANT.
pub const MAX_JSON_NESTING: usize = 128;

/// Bytes of a schema written as SQL.
pub const MAX_SCHEMA_BYTES: usize = 4 << 20;

/// Bytes of an expression's text.
pub const MAX_EXPRESSION_BYTES: usize = 1 << 20;

/// Words, values and signs in an expression.
pub const MAX_EXPRESSION_TOKENS: usize = 100_000;

/// Levels of operators, functions and parentheses in an expression. A chain of AND or of OR is one level.
/// sqlparser takes up to 14 KiB of the 1 MiB stack for each.
pub const MAX_EXPRESSION_DEPTH: usize = 50;

/// Bytes of a pattern of LIKE, or of a regular expression.
pub const MAX_PATTERN_BYTES: usize = 4096;

/// Rows that one commit retracts from an append table. It holds 16 bytes for each.
pub const MAX_RETRACTED_ROWS: u64 = 8_000_000;

/// Bytes of one piece of a commit message.
pub const MAX_MESSAGE_PIECE_BYTES: usize = 8 << 20;

/// Bytes of a staged file that holds a commit message.
pub const MAX_MESSAGE_FILE_BYTES: u64 = 256 << 20;

/// Bytes of a partition's folder name, which is what file systems allow.
pub const MAX_FOLDER_NAME_BYTES: usize = 255;

/// Bytes of a tag's or a branch's name, which leaves room in a file's name for a temporary ending.
pub const MAX_NAME_BYTES: usize = 200;

/// Bytes of a commit user's name, or of an idempotency key.
pub const MAX_USER_BYTES: usize = 256;

/// Bytes of a position in a source, which every later snapshot repeats.
pub const MAX_POSITION_BYTES: usize = 256 << 10;

/// Idempotency keys in one call.
pub const MAX_KEYS: usize = 10_000;

/// A Bloom filter is held whole when its file ends.
pub const MAX_BLOOM_FILTER_BYTES: u32 = 64 << 20;

/// Larger indexes get a file of their own, whatever the table allows, so that an entry fits a message.
pub const MAX_EMBEDDED_INDEX_BYTES: u64 = 1 << 20;
