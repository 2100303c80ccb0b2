//! The empty objects that Hadoop leaves to mark folders, and the real folders of Azure's hierarchical accounts.

use futures::future::BoxFuture;
use object_store::{Attribute, GetOptions, ObjectStoreExt};

use super::bucket::Bucket;
use super::explain::is_missing_object;
use crate::storage::{ObjectInfo, Outcome};

/// What has the very name of an empty object in a listing.
#[derive(PartialEq)]
enum Found {
    Object,
    AzureFolder,
    /// object_store drops the slash from the end of a listed name, so a marker lists as an object that is not there.
    Nothing,
}

impl Bucket {
    async fn look_at(&self, path: &str) -> Outcome<Found> {
        let flag = Attribute::Metadata("hdi_isfolder".into());
        match self.objects.get_opts(&self.key(path)?, GetOptions::new().with_head(true)).await {
            Ok(found) if found.attributes.get(&flag).is_some() => Ok(Found::AzureFolder),
            Ok(_) => Ok(Found::Object),
            Err(error) if is_missing_object(&error) => Ok(Found::Nothing),
            Err(error) => Err(self.failure("read", path, &error)),
        }
    }

    /// Asks only about names that Paimon's folders can have, so that a stage folder's `.ready` files cost nothing.
    pub async fn is_folder_marker(&self, listed: &ObjectInfo) -> Outcome<bool> {
        let name = listed.path.rsplit('/').next().unwrap_or_default();
        let may_be_folder =
            !name.contains('.') || name.contains('=') || name.starts_with("branch-") || name.ends_with(".db");
        Ok(listed.size == 0 && may_be_folder && self.look_at(&listed.path).await? != Found::Object)
    }

    /// Gives whether the folder itself held no object.
    pub fn remove_empty_folders<'a>(&'a self, folder: &'a str) -> BoxFuture<'a, Outcome<bool>> {
        Box::pin(async move {
            let (objects, folders) = self.children(folder).await?;
            let (mut is_empty, key) = (objects.is_empty(), self.key(folder)?);
            for within in folders {
                is_empty &= self.remove_empty_folders(&within).await?;
            }
            if is_empty && !key.as_ref().is_empty() {
                // Joining an empty part is the one way to a name that ends in a slash.
                let marker = if self.look_at(folder).await? == Found::AzureFolder { key } else { key.join("") };
                match self.objects.delete(&marker).await {
                    Err(error) if !is_missing_object(&error) => return Err(self.failure("delete", folder, &error)),
                    _ => {}
                }
            }
            Ok(is_empty)
        })
    }
}
