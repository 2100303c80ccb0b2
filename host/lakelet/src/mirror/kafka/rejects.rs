//! What becomes of bad records: they end the run, or go to a table of their own.

use serde_json::json;

use super::record::Record;
use crate::contract::DefinitionSettings;
use crate::mirror::Run;
use crate::{Error, Result, Settings};

const COLUMNS: &str = "topic STRING, `partition` INT, `offset` BIGINT, `timestamp` TIMESTAMP(3) WITH LOCAL TIME ZONE, \
    `table` STRING COMMENT 'the table that it was for, if that is known', error STRING, `key` BYTES, `value` BYTES";

/// A record, and what is wrong with it.
pub type Bad<'a> = (&'a Record, String);

/// They must be kept before any position passes them. Their key makes it harmless to keep them again.
pub fn keep(run: &Run, table: Option<&str>, bad: &[Bad]) -> Result<()> {
    let Some((first, cause)) = bad.iter().min_by_key(|(record, _)| (&record.partition, record.offset)) else {
        return Ok(());
    };
    let Some(name) = &run.mirror.rejects else {
        return Err(Error::invalid(format!("{}: {cause}", first.place()))
            .with_detail("hint", "--rejects DATABASE.TABLE keeps bad records there, and goes on"));
    };
    let hex = |bytes: &Option<Vec<u8>>| {
        bytes.as_ref().map(|bytes| bytes.iter().fold("0x".to_owned(), |text, it| text + &format!("{it:02x}")))
    };
    run.warehouse.with_table(name, |found| {
        let key = ["topic", "partition", "offset"].map(str::to_owned).to_vec();
        let definition = DefinitionSettings { primary_key: Some(key), ..Default::default() };
        let rejects = found.take().map_or_else(|| run.warehouse.create(name, COLUMNS.into(), definition), Ok)?;
        let mut writer = found.insert(rejects).writer(&Settings::new())?;
        for (Record { partition, offset, millis, key, value, .. }, error) in bad {
            let time = millis.and_then(chrono::DateTime::from_timestamp_millis).map(|time| time.naive_utc().to_string());
            let row = json!({
                "topic": partition.0, "partition": partition.1, "offset": offset, "timestamp": time.filter(|it| !it.starts_with(['+', '-'])),
                "table": table, "error": error, "key": hex(key), "value": hex(value),
            });
            writer.write_json_lines(row.to_string().as_bytes())?;
        }
        writer.commit()
    })?;
    run.monitor.change(|status| status.rejected += bad.len() as u64);
    let others = if bad.len() > 1 { format!(", with {} more", bad.len() - 1) } else { String::new() };
    run.monitor.warn(&format!("{}: {cause}; it is kept in {name}{others}", first.place()));
    Ok(())
}
