//! Finds hashes in key files, which never change.
//!
//! A small file is read once and kept. Of a large one, a new committer reads only the blocks where its keys would be.
//! One that goes on reads it whole, and keeps four bytes of each key. Those rule out nearly every new key.

use std::collections::BTreeMap;

use super::file::{self, MOST_SMALL};
use super::{Hash, KeyFile, Record, path};
use crate::base::env::Storage;
use crate::base::error::Result;

/// In memory, and in one round trip.
const MOST_BYTES: u64 = 8 << 20;

type Visitor<'a> = &'a mut dyn FnMut(&[Record]);

#[derive(Default)]
pub struct KeyCache(BTreeMap<String, Known>);

enum Known {
    Records(Vec<Record>),
    Prefixes(Vec<u32>),
    /// So many of its blocks have been read.
    Nothing(u64),
}

fn prefix(hash: Hash) -> u32 {
    (hash.0 >> 32) as u32
}

impl KeyCache {
    /// Gives `visit` sorted runs, which include every record of these hashes. It forgets all other files.
    pub(super) fn search(
        &mut self,
        storage: &Storage,
        files: &[KeyFile],
        hashes: &[Hash],
        visit: Visitor,
    ) -> Result<()> {
        self.0.retain(|name, _| files.iter().any(|file| file.name == *name));
        let (mut whole, mut parts, mut room, mut part_bytes) = (Vec::new(), Vec::new(), self.room(), 0);
        for file in files {
            let known = self.0.entry(file.name.clone()).or_insert(Known::Nothing(0));
            let mut sought = hashes.to_vec();
            if let Known::Prefixes(prefixes) = known {
                sought.retain(|&hash| prefixes.binary_search(&prefix(hash)).is_ok());
            }
            let blocks = sought.iter().map(|&hash| file.likely_blocks(hash)).map(|it| it.end.saturating_sub(it.start));
            let blocks: u64 = blocks.sum();
            let mut is_cheaper_whole = blocks > file.blocks() / 2;
            if let Known::Nothing(read) = known {
                *read += blocks;
                if *read > file.blocks() / 2 && file.keys <= room / 4 {
                    (is_cheaper_whole, room) = (true, room - 4 * file.keys);
                }
            }
            if sought.is_empty() {
                continue;
            }
            if !file.in_blocks || is_cheaper_whole || part_bytes > MOST_BYTES {
                whole.push(file.clone());
            } else {
                part_bytes += blocks * file::BLOCK_BYTES as u64;
                parts.extend(sought.into_iter().map(|hash| (file, hash, file.likely_blocks(hash))));
            }
        }
        let requests: Vec<_> = parts.iter().map(|(file, _, blocks)| file.request(blocks)).collect();
        for ((file, hash, blocks), bytes) in parts.into_iter().zip(storage.read_parts(&requests)?) {
            let records = file::decode_from(file, blocks.start, &bytes)?;
            let begins_before = blocks.start == 0 || records.first().is_some_and(|first| first.0 < hash);
            let ends_after = blocks.end == file.blocks() || records.last().is_some_and(|last| hash < last.0);
            if begins_before && ends_after {
                visit(&records);
            } else if !whole.contains(file) {
                whole.push(file.clone());
            }
        }
        self.visit(storage, &whole, visit)
    }

    /// Gives `visit` all of each file.
    pub(super) fn visit(&mut self, storage: &Storage, files: &[KeyFile], visit: Visitor) -> Result<()> {
        let mut unknown = Vec::new();
        for file in files {
            match self.0.get(&file.name) {
                Some(Known::Records(records)) => visit(records),
                _ => unknown.push(file),
            }
        }
        let mut unknown = unknown.into_iter().peekable();
        while unknown.peek().is_some() {
            let (mut group, mut keys) = (Vec::new(), 0_u64);
            while let Some(file) = unknown.next_if(|_| keys < MOST_BYTES / size_of::<Record>() as u64) {
                group.push(file);
                keys = keys.saturating_add(file.keys);
            }
            let paths: Vec<_> = group.iter().map(|file| path(&file.name)).collect();
            for (file, bytes) in group.into_iter().zip(storage.read_all(&paths)?) {
                let records = file::decode(file, &bytes)?;
                visit(&records);
                self.keep(&file.name, records);
            }
        }
        Ok(())
    }

    pub(super) fn keep(&mut self, name: &str, records: Vec<Record>) {
        let known = match records.len() {
            ..=MOST_SMALL => Known::Records(records),
            _ => Known::Prefixes(records.iter().map(|record| prefix(record.0)).collect()),
        };
        if known.bytes() <= self.room() {
            self.0.insert(name.to_owned(), known);
        }
    }

    fn room(&self) -> u64 {
        MOST_BYTES.saturating_sub(self.0.values().map(Known::bytes).sum())
    }
}

impl Known {
    fn bytes(&self) -> u64 {
        match self {
            Self::Records(records) => size_of_val(&records[..]) as u64,
            Self::Prefixes(prefixes) => size_of_val(&prefixes[..]) as u64,
            Self::Nothing(_) => 0,
        }
    }
}
