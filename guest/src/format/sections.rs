//! A large manifest whose header says which of its blocks have which partitions, so that the rest need no decoding.
//!
//! Other readers ignore the directory, and find an ordinary Avro file.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::container::{Container, from_hex, to_hex};
use crate::base::error::{Error, Result};

const KEY: &str = "lakelet.sections.1";

/// About how many records a section has.
pub const RECORDS: usize = 64;

/// Whether a file of so many records gets a directory.
pub fn are_worth_it(records: usize) -> bool {
    records >= 4 * RECORDS
}

/// Whole blocks.
pub struct Section<'a> {
    /// The bounds of its partitions, as bytes.
    pub least: Vec<u8>,
    pub greatest: Vec<u8>,
    pub blocks: Cow<'a, [u8]>,
}

pub struct Sections<'a> {
    pub container: Container<'a>,
    pub all: Vec<Section<'a>>,
}

impl Section<'_> {
    /// All the blocks of a file that has these partitions.
    pub fn of(file: &[u8], partitions: &[&Vec<u8>]) -> Result<Self> {
        let bound = |bound: Option<&&Vec<u8>>| bound.map_or_else(Vec::new, |bytes| bytes.to_vec());
        let (least, greatest) = (bound(partitions.iter().min()), bound(partitions.iter().max()));
        Ok(Self { least, greatest, blocks: own_container(file)?.blocks.to_vec().into() })
    }
}

impl<'a> Sections<'a> {
    /// None yet, under the header of this file.
    pub fn like(file: &'a [u8]) -> Result<Self> {
        Ok(Self { container: own_container(file)?, all: Vec::new() })
    }

    /// Gives nothing unless the file has a directory that fits its blocks.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let container = Container::parse(file)?;
        let (mut rest, mut all) = (container.blocks, Vec::new());
        for line in container.text(KEY)?.lines() {
            let mut words = line.split(' ');
            let blocks = rest.split_off(..words.next()?.parse().ok()?).filter(|it| it.ends_with(container.marker))?;
            let (least, greatest) = (from_hex(words.next()?)?, from_hex(words.next()?)?);
            all.push(Section { least, greatest, blocks: blocks.into() });
        }
        rest.is_empty().then_some(Self { container, all })
    }

    pub fn to_file(&self) -> Vec<u8> {
        let line = |it: &Section| format!("{} {} {}\n", it.blocks.len(), to_hex(&it.least), to_hex(&it.greatest));
        let blocks: Vec<_> = self.all.iter().map(|section| &*section.blocks).collect();
        self.container.with((KEY, &self.all.iter().map(line).collect::<String>()), &blocks)
    }

    /// A file to decode, which has every record of these partitions. Gives nothing if that is most of the whole.
    pub fn narrowed(&self, partitions: &[&Vec<u8>]) -> Option<Vec<u8>> {
        let partitions = BTreeSet::from_iter(partitions.iter().copied());
        let is_wanted = |section: &&Section| {
            partitions.range::<&Vec<u8>, _>(&section.least..).next().is_some_and(|next| **next <= section.greatest)
        };
        let blocks: Vec<_> = self.all.iter().filter(is_wanted).map(|section| &*section.blocks).collect();
        (2 * blocks.len() <= self.all.len()).then(|| self.file_of(&blocks))
    }

    /// A file to decode, with only these blocks.
    pub fn file_of(&self, blocks: &[&[u8]]) -> Vec<u8> {
        self.container.with((KEY, ""), blocks)
    }
}

fn own_container(file: &[u8]) -> Result<Container<'_>> {
    Container::parse(file).ok_or_else(|| Error::internal("a new manifest has no header"))
}
