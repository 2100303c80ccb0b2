//! The order in which an append table's options want its rows, so that filters skip files.

use lakelet_contract::{SortStrategy, split_list};
use serde::{Deserialize, Serialize};

use super::{BucketMode, Layout, Options};
use crate::base::error::{Error, Result};

pub const INCREMENTAL_CLUSTERING: &str = "clustering.incremental";
const TEXT_BYTES: &str = "zorder.var-length-contribution";
/// Each row has a key of so many bytes for each column.
const MOST_TEXT_BYTES: u32 = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RowOrder {
    /// Their places. With none, rows stay as they come.
    pub columns: Vec<usize>,
    pub curve: Option<Curve>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Curve {
    /// With the count of a string's bytes that matter.
    Z(usize),
    Hilbert,
}

impl RowOrder {
    pub fn by(columns: &[usize]) -> Self {
        Self { columns: columns.to_vec(), curve: None }
    }
}

impl Options {
    /// With the name under which it is given.
    fn for_clustering(&self, keys: [&'static str; 2]) -> Option<(&'static str, &str)> {
        keys.into_iter().find_map(|key| Some((key, self.text(key)?.trim())))
    }

    pub fn clustering_columns(&self) -> Option<(&'static str, Vec<String>)> {
        let (key, names) = self.for_clustering(["clustering.columns", "sink.clustering.by-columns"])?;
        (!names.is_empty()).then(|| (key, split_list(names)))
    }

    pub fn curve(&self, strategy: SortStrategy, columns: usize) -> Result<Option<Curve>> {
        match (strategy, self.get::<u32>(TEXT_BYTES)?.unwrap_or(8)) {
            (SortStrategy::Zorder, bytes @ 1..=MOST_TEXT_BYTES) => Ok(Some(Curve::Z(bytes as usize))),
            (SortStrategy::Zorder, _) => Err(Self::fault(TEXT_BYTES, &format!("must be from 1 to {MOST_TEXT_BYTES}"))),
            (SortStrategy::Hilbert, _) if columns < 2 => {
                Err(Error::invalid("a Hilbert curve needs two columns or more; use the strategy `order`"))
            }
            (SortStrategy::Hilbert, _) => Ok(Some(Curve::Hilbert)),
            _ => Ok(None),
        }
    }
}

impl Layout {
    /// As in Java, a table with buckets is clustered only incrementally. Under data evolution, rows cannot move.
    pub fn clustering(&self) -> Result<Option<RowOrder>> {
        let options = &self.schema.options;
        let Some((key, names)) = options.clustering_columns().filter(|_| !self.has_key() && !self.evolves()) else {
            return Ok(None);
        };
        if self.mode != BucketMode::Unaware && !options.flag(INCREMENTAL_CLUSTERING, false)? {
            return Ok(None);
        }
        let columns = self.schema.positions(&names, &format!("`{key}`")).map_err(|error| error.for_option(key))?;
        if let Some(field) = columns.iter().map(|&it| &self.fields()[it]).find(|it| it.data_type.kind.is_nested()) {
            return Err(Options::fault(
                key,
                &format!("names `{}`, and {} has no order", field.name, field.data_type.kind),
            ));
        }
        let given = options.for_clustering(["clustering.strategy", "sink.clustering.strategy"]);
        let strategy = match given.filter(|(_, name)| !name.eq_ignore_ascii_case("auto")) {
            Some((_, name)) if name.eq_ignore_ascii_case("none") => return Ok(None),
            Some((key, _)) => options.get(key)?.unwrap_or(SortStrategy::Order),
            None if columns.len() == 1 => SortStrategy::Order,
            None if columns.len() < 5 => SortStrategy::Zorder,
            None => SortStrategy::Hilbert,
        };
        let curve =
            options.curve(strategy, columns.len()).map_err(|error| error.for_option(given.map_or(key, |it| it.0)))?;
        Ok(Some(RowOrder { columns, curve }))
    }

    /// Whether compaction keeps the clustered files as sorted runs on levels.
    pub fn clusters_incrementally(&self) -> Result<bool> {
        Ok(self.schema.options.flag(INCREMENTAL_CLUSTERING, false)? && self.clustering()?.is_some())
    }
}
