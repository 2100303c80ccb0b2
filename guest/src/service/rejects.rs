//! The table that keeps another's bad rows.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lakelet_contract::{CreateSettings, MatchColumns, Settings};
use serde_json::json;

use super::body::SLICE_BYTES;
use super::post::Posted;
use super::write::committer;
use crate::base::env::Storage;
use crate::base::error::{Error, Result};
use crate::model::types::parse_columns;
use crate::ops::{self, Writer};
use crate::table::Table;
use crate::write::RowFormat;

const COLUMNS: &str = "received TIMESTAMP(3) WITH LOCAL TIME ZONE, idempotency_key STRING, \
    line BIGINT COMMENT 'its place among the rows of the request, from 1', field STRING, error STRING, body STRING, \
    is_base64 BOOLEAN COMMENT 'whether the body is in base64, since it is not UTF-8'";

pub struct Rejects {
    storage: Storage,
    location: Option<String>,
    table: Option<Table>,
}

impl Rejects {
    pub fn new(storage: Storage, location: Option<String>) -> Self {
        Self { storage, location, table: None }
    }

    /// Commits the bad rows that are not there yet. Says for each request whether they were, from an earlier try.
    pub fn keep(&mut self, posts: &mut [&mut Posted]) -> Result<Vec<bool>> {
        let Some(name) = posts.first().map(|post| post.table.rejects()) else { return Ok(Vec::new()) };
        let kept = self.table.take().map_or_else(|| self.open(), Ok).and_then(|table| {
            let repeats = commit(&table, posts)?;
            self.table = Some(table);
            Ok(repeats)
        });
        // Whatever became of these, the good rows are not written, so a client may try again.
        kept.map_err(|error| Error {
            message: format!("cannot keep the bad rows in {name}: {error}"),
            place: Box::default(),
            ..error
        })
    }

    fn open(&self) -> Result<Table> {
        let (location, match_columns) = (self.location.clone(), Some(MatchColumns::Types));
        let settings = CreateSettings { if_not_exists: true, match_columns, location, ..Default::default() };
        ops::create(self.storage.clone(), parse_columns(COLUMNS), settings.into())
    }
}

fn commit(table: &Table, posts: &mut [&mut Posted]) -> Result<Vec<bool>> {
    let (platform, committer) = (table.platform(), committer(table)?);
    let received = jiff::Timestamp::from_millisecond(platform.now()).map_err(Error::internal)?.to_string();
    let indexes = |post: &Posted| post.rejects.iter().map(|(index, _)| *index).collect::<Vec<_>>();
    // After a change to the table, a repeat can have other bad rows, which must not pass for these.
    let key_of = |post: &&mut Posted| {
        let named = json!([post.key.clone().unwrap_or_else(|| post.id.to_string()), post.digest, indexes(post)]);
        let (high, low) = mur3::murmurhash3_x64_128(named.to_string().as_bytes(), 0);
        format!("{high:016x}{low:016x}")
    };
    let keys: Vec<_> = posts.iter().map(key_of).collect();
    let repeats: Vec<_> = committer.find_keys(&keys)?.iter().map(Option::is_some).collect();
    let (mut writer, mut settings) =
        (Writer::new(table, Settings::new().with("memory", "8MiB"), None, None)?, Settings::new());
    let mut slice = Vec::new();
    for ((post, key), _) in posts.iter().zip(keys).zip(&repeats).filter(|(_, is_repeat)| !**is_repeat) {
        settings.set("key", key);
        let mut bad = post.rejects.iter().filter(|(index, _)| post.kept.binary_search(index).is_err()).peekable();
        for (index, line) in post.rows.lines().enumerate() {
            let Some((_, error)) = bad.next_if(|(bad, _)| *bad == index) else { continue };
            let text = str::from_utf8(line).ok();
            let row = json!({
                "received": received, "idempotency_key": post.key, "line": index + 1,
                "field": error.place.column, "error": error.message,
                "body": text.map_or_else(|| STANDARD.encode(line), str::to_owned), "is_base64": text.is_none(),
            });
            slice.extend(format!("{row}\n").bytes());
            if slice.len() >= SLICE_BYTES {
                writer.write(RowFormat::JsonLines, std::mem::take(&mut slice))?;
            }
        }
    }
    writer.write(RowFormat::JsonLines, slice)?;
    committer.commit_writer(&mut writer, settings)?;
    posts.iter_mut().for_each(|post| post.kept = indexes(post));
    Ok(repeats)
}
