//! Writes the manifests of one attempt, and makes its snapshot.

use std::collections::BTreeSet;

use super::{Draft, Kind, Publisher};
use crate::base::env::Id;
use crate::base::error::Result;
use crate::commit::manifests::ManifestWriter;
use crate::commit::schema_change;
use crate::commit::shortcuts::{replaced_index, small_files};
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::format::snapshot::{BATCH_IDENTIFIER, Snapshot};
use crate::model::schema::Layout;
use crate::table::Head;
use crate::table::transaction::copies;
use crate::table::transaction::note::{CommitInfo, Ledger, Note};
use crate::table::transaction::positions::Position;

impl Publisher {
    /// Also gives the names of the files that the snapshot needs, data files aside.
    pub(super) fn write_snapshot_files(
        &mut self,
        layout: &Layout,
        head: &Head,
        draft: &Draft,
    ) -> Result<(Snapshot, BTreeSet<String>)> {
        let owner = self.owner(draft);
        let options = layout.schema.options.for_manifests()?;
        let mut writer = ManifestWriter { table: &self.table, layout, options, owner, written: &mut self.written };
        // Past a barrier, `clean` may delete the manifests of our earlier attempts.
        if self.delta_valid_for.replace((owner, self.history.barriers)) != Some((owner, self.history.barriers)) {
            (self.delta, self.changelog) = Default::default();
        }
        let delta = self.delta.update(&mut writer, &draft.entries)?;
        let changelog = self.changelog.update(&mut writer, &draft.changelog)?;
        let changelog_list = (!changelog.is_empty()).then(|| writer.write_list(&changelog)).transpose()?;
        let parent = head.0.clone().unwrap_or_default();
        let mut replaces = replaced_index(&self.table, layout, head, draft)?;
        let index = match &draft.index {
            Some(files) => writer.write_index(files)?,
            None if draft.hashes.is_empty() => parent.index_manifest,
            None => writer.renew_hashes(parent.index_manifest.as_deref(), &draft.hashes)?,
        };
        let inherited = self.table.manifests(head)?;
        let base = if draft.purges_manifests {
            writer.rewrite(&inherited, true)
        } else {
            writer.compact(&inherited, draft.kind)
        }?;
        let base_list = writer.write_list(&base)?;
        let manifests = [&base[..], &delta].concat();
        let small_files = small_files(&self.table, layout, (&base_list.0, index.as_deref()), &manifests)?;
        let delta_list = writer.write_delta_list(&delta, &small_files)?;
        replaces = replaces.filter(|_| base[..] == inherited[..]);

        let rows: i64 = draft.entries.iter().map(Entry::row_change).sum();
        let (user, identifier) = draft.series.clone().unwrap_or((self.id.to_string(), BATCH_IDENTIFIER));
        let mut snapshot = Snapshot {
            version: Snapshot::VERSION,
            uuid: Some(Id::random(&**self.table.platform()).to_string()),
            id: parent.id + 1,
            schema_id: layout.schema.id,
            base_manifest_list: base_list.0.clone(),
            base_manifest_list_size: Some(base_list.1),
            delta_manifest_list: delta_list.0.clone(),
            delta_manifest_list_size: Some(delta_list.1),
            changelog_manifest_list: changelog_list.as_ref().map(|list| list.0.clone()),
            changelog_manifest_list_size: changelog_list.map(|list| list.1),
            changelog_record_count: (!changelog.is_empty())
                .then(|| draft.changelog.iter().map(Entry::row_change).sum()),
            index_manifest: index,
            commit_user: user,
            commit_identifier: identifier,
            writer_version: Some(concat!("lakelet-", env!("CARGO_PKG_VERSION")).to_owned()),
            commit_kind: match draft.kind {
                Kind::Append => "APPEND",
                Kind::Overwrite => "OVERWRITE",
                Kind::Compact => "COMPACT",
            }
            .to_owned(),
            time_millis: self.table.platform().now(),
            total_record_count: Some(parent.total_record_count.unwrap_or(0).saturating_add(rows)),
            delta_record_count: Some(rows),
            watermark: parent.watermark,
            statistics: parent.statistics.filter(|_| parent.schema_id == layout.schema.id && !draft.drops_statistics),
            properties: None,
            next_row_id: parent.next_row_id,
        };
        let mut ledger = self.next_ledger(draft, &snapshot)?;
        let needed =
            manifests.iter().chain(&changelog).map(|manifest| &manifest.name).chain([&base_list.0, &delta_list.0]);
        let needed = needed.chain(&snapshot.changelog_manifest_list).chain(&snapshot.index_manifest);
        let mut needed: BTreeSet<_> = needed.chain(ledger.file_names()).cloned().collect();
        if draft.changes_ledger() {
            needed.insert(
                paths::file_name(&copies::announce(&self.table, &snapshot, &mut ledger, &mut self.written)?).into(),
            );
        }
        let of_parent = head.0.as_ref().map(Note::of).transpose()?.flatten().and_then(|note| note.last_void);
        let last_void = Some(if draft.note.void.is_some() { snapshot.id } else { of_parent.unwrap_or(head.id()) });
        let queue = self.table.is_turn_awaited();
        let mut properties = Note { ledger, last_void, queue, replaces, ..draft.note.clone() }.properties()?;
        properties.extend(draft.next_schema.clone().map(|json| (schema_change::property(&self.table), json)));
        properties.extend(self.table.other_engine_property(head));
        snapshot.properties = Some(properties);
        self.table.remember_manifests(&snapshot, manifests.into());
        Ok((snapshot, needed))
    }

    /// The ledger with the draft's keys, positions and identifier. It stores what no longer fits in a note.
    fn next_ledger(&mut self, draft: &Draft, snapshot: &Snapshot) -> Result<Ledger> {
        let (storage, owner, mut ledger) = (&self.table.storage, self.owner(draft), self.history.ledger().clone());
        if let Some(inherited) = draft.inherited.clone() {
            if !inherited.keys.is_empty() {
                ledger.keys = inherited.keys.clone();
            }
            let known = ledger.clone().all_users(storage)?;
            for (user, last) in inherited.all_users(storage)? {
                if known.get(&user).is_none_or(|known| known.identifier < last.identifier) {
                    ledger.users.insert(user, CommitInfo { snapshot: snapshot.id, ..last });
                }
            }
        }
        let name = || format!("{owner}-{:016x}", storage.platform().random());
        let keys = (&draft.keys[..], snapshot.id);
        if let Some((path, bytes)) = ledger.keys.add(storage, &mut self.key_cache.borrow_mut(), keys, name())? {
            self.written.push(path.clone());
            storage.put(&path, bytes)?;
        }
        for (name, value) in draft.positions.iter().cloned() {
            match value {
                Some(value) => ledger.positions.insert(name, Position { value, snapshot: snapshot.id }),
                None => ledger.positions.remove(&name),
            };
        }
        let Some((user, _)) = &draft.series else { return Ok(ledger) };
        ledger.users.insert(user.clone(), CommitInfo::new(snapshot, draft.note.result));
        if let Some((path, bytes)) = ledger.spill_users(storage, name())? {
            self.written.push(path.clone());
            storage.put(&path, bytes)?;
            // The ledger's copy names this file, and can outlast a crash.
            storage.flush_since(self.failed_flushes)?;
        }
        Ok(ledger)
    }
}
