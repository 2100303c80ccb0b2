//! Which columns are blobs, and the tables that can have them.

use lakelet_contract::split_list;

use super::{DATA_EVOLUTION, Layout, Options};
use crate::base::error::{Error, Result};
use crate::model::types::TypeKind;

impl Layout {
    pub fn blob_places(&self) -> Vec<usize> {
        let is_blob = |&place: &usize| self.fields()[place].data_type.kind == TypeKind::BLOB;
        (0..self.fields().len()).filter(is_blob).collect()
    }

    /// The places and the layout of the columns that data files hold, if those are not all.
    pub fn without_blobs(&self) -> Option<(Vec<usize>, Self)> {
        let blobs = Some(self.blob_places()).filter(|blobs| !blobs.is_empty())?;
        let places: Vec<_> = (0..self.fields().len()).filter(|place| !blobs.contains(place)).collect();
        let mut layout = self.with_only(&places);
        layout.schema.options = self.schema.options.clone();
        Some((places, layout))
    }

    pub fn check_blobs(&self) -> Result<()> {
        const NAMED: &str = "blob-field";
        let blobs = self.blob_places();
        for (place, field) in self.fields().iter().enumerate() {
            let cause = match field.data_type.kind.find(&|kind| *kind == TypeKind::BLOB) {
                None => continue,
                Some(_) if !blobs.contains(&place) => "this build does not support a BLOB within another type",
                Some(_) if self.has_key() => "this build does not support a BLOB in a table with a primary key",
                Some(_) if !self.evolves() => "a BLOB column needs a table with `data-evolution.enabled=true`",
                Some(_) if self.partition.contains(&place) => "a BLOB column cannot partition a table",
                Some(_) if blobs.len() == self.fields().len() => "a table needs a column that is not a BLOB",
                Some(_) => continue,
            };
            return Err(Error::unsupported(cause).in_column(&field.name).for_option(DATA_EVOLUTION));
        }
        for name in self.schema.options.text(NAMED).map(split_list).unwrap_or_default() {
            if !blobs.iter().any(|&place| self.fields()[place].name == name) {
                return Err(Options::fault(NAMED, &format!("names `{name}`, which is no BLOB column")));
            }
        }
        Ok(())
    }
}
