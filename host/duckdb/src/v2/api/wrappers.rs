//! Safe forms of the functions that take an array, a buffer or a callback's data.

use std::ffi::c_void;
use std::ptr;

use super::functions::unchecked;
use super::{Chunk, Context, ErrorSlot, Exporter, Factory, FileSystem, Owned, Result, Str, Type, TypeId, Value};

/// A type without parameters.
pub fn type_from_id(factory: &Factory, id: TypeId) -> Result<Owned<Type>> {
    // SAFETY: with a count of zero, neither array is read.
    unsafe { unchecked::factory_create_type_from_id(factory, id, ptr::null(), ptr::null(), 0) }
}

/// A type as SQL.
pub fn type_to_text(of: &Type) -> Result<String> {
    // SAFETY: with a capacity of zero, DuckDB only returns the length.
    let length = unsafe { unchecked::logical_type_to_text(of, ptr::null_mut(), 0) }? as usize;
    let mut text = vec![0_u8; length + 1];
    // SAFETY: the capacity is the buffer's length.
    unsafe { unchecked::logical_type_to_text(of, text.as_mut_ptr().cast(), text.len() as u64) }?;
    Ok(String::from_utf8_lossy(&text[..length]).into_owned())
}

pub fn create_map(
    factory: &Factory,
    (key_type, value_type): (&Type, &Type),
    entries: Vec<(Owned<Value>, Owned<Value>)>,
) -> Result<Owned<Value>> {
    let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    // SAFETY: both arrays have as many handles as the count says.
    unsafe {
        unchecked::value_create_map(factory, key_type, value_type, keys.as_ptr(), values.as_ptr(), keys.len() as u64)
    }
}

pub fn create_chunk(factory: &Factory, types: &[Owned<Type>]) -> Result<Owned<Chunk>> {
    // SAFETY: the count is the array's length.
    unsafe { unchecked::data_chunk_create(factory, types.as_ptr(), types.len() as u64) }
}

/// An exporter with no batch size, so that each chunk becomes one array.
pub fn create_exporter(context: &Context, names: &[String], types: &[Owned<Type>]) -> Result<Owned<Exporter>> {
    let names: Vec<Str> = names.iter().map(|name| name.as_str().into()).collect();
    let count = names.len().min(types.len()) as u64;
    // SAFETY: both arrays have at least `count` elements.
    unsafe { unchecked::arrow_exporter_create(context, types.as_ptr(), names.as_ptr(), count, 0) }
}

/// Converts a chunk, whose array the exporter then has ready.
pub fn export_chunk(exporter: &Exporter, mut chunk: &Chunk) -> Result<()> {
    let (consume, flush) = (false, true);
    // SAFETY: without `consume`, DuckDB leaves the borrowed chunk and its pointer alone.
    unsafe { unchecked::arrow_exporter_append(exporter, &mut chunk, consume, flush) }
}

/// Expands a leading `~`, as DuckDB does for its own paths.
pub fn expand_path(files: &FileSystem, path: &str) -> Result<String> {
    let mut texts = Vec::<String>::new();
    // SAFETY: `push_text` runs only during this call, and gets the vector that it expects.
    unsafe { unchecked::file_system_path_expand(files, &path.into(), push_text, (&raw mut texts).cast()) }?;
    Ok(texts.pop().unwrap_or_default())
}

/// The paths that match a pattern.
pub fn glob(files: &FileSystem, pattern: &str) -> Result<Vec<String>> {
    let mut paths = Vec::<String>::new();
    // SAFETY: `push_text` runs only during this call, and gets the vector that it expects.
    unsafe { unchecked::file_system_path_glob(files, &pattern.into(), push_text, (&raw mut paths).cast()) }?;
    Ok(paths)
}

/// # Safety
/// `texts` points to a `Vec<String>` that nothing else is using.
unsafe extern "C" fn push_text(text: &Str, texts: *mut c_void, _: ErrorSlot) {
    // SAFETY: the caller promises the vector.
    unsafe { &mut *texts.cast::<Vec<String>>() }.push(text.to_string());
}
