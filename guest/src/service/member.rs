//! One request of a batch: the keys that make it land once, and its answer.

use lakelet_contract::Settings;
use serde_json::json;

use super::post::Posted;
use super::response::{Failure, Outcome, Response};
use super::write::Batches;
use crate::base::error::{Error, Result};
use crate::format::iceberg::schema as iceberg;
use crate::model::schema::{BucketMode, EngineOptions, Producer};
use crate::ops::Writer;
use crate::table::Scope;

pub struct Member {
    pub post: Posted,
    /// Why it cannot be written. That is the answer, unless it was written before.
    pub fault: Option<Failure>,
    /// Whether its bad rows were kept before.
    pub is_repeat: bool,
    pub answer: Option<Outcome<Response>>,
}

pub fn with_keys(keys: impl Iterator<Item = String>) -> Settings {
    keys.map(|key| ("key".to_owned(), key)).collect::<Vec<_>>().into()
}

impl Member {
    pub fn new(post: Posted) -> Self {
        Self { post, fault: None, is_repeat: false, answer: None }
    }

    /// What its commit records: its own key, that the body of that key is known, which body it is, and its id.
    /// A key that another writer of the table has committed lacks the two about the body.
    fn records(&self) -> [Option<String>; 4] {
        let Posted { key, digest: (high, low), id, is_handed_over, .. } = &self.post;
        let hash = key.as_ref().map(|key| mur3::murmurhash3_x64_128(key.as_bytes(), 0));
        let mark = hash.map(|hash| format!("body of {:016x}{:016x}", hash.0, hash.1));
        let body = mark.as_ref().map(|mark| format!("{mark}: {high:016x}{low:016x}"));
        [key.clone(), mark, body, is_handed_over.then(|| format!("request {id}"))]
    }

    pub fn keys(&self) -> impl Iterator<Item = String> + use<> {
        self.records().into_iter().flatten()
    }

    pub fn succeed(&mut self, snapshot: Option<u64>, duplicate: bool, visible: bool, warnings: &[String]) {
        let post = &self.post;
        let mut receipt =
            json!({"snapshot": snapshot, "rows": post.good_rows(), "duplicate": duplicate, "visible": visible});
        if let Some((_, first)) = post.rejects.first() {
            let table = post.table.rejects().to_string();
            receipt["rejected"] = json!({"rows": post.rejects.len(), "table": table, "first_error": first.to_string()});
        }
        if !duplicate && !post.schema_changes.is_empty() {
            receipt["schema_changes"] = json!(post.schema_changes);
        }
        let notes = warnings.iter().map(|warning| format!("{}: {warning}", post.table)).collect();
        self.answer = Some(Ok(Response { notes, ..Response::json(200, &receipt) }));
    }

    pub fn into_answer(self) -> Outcome<Response> {
        self.answer.unwrap_or_else(|| Err(Error::internal("a request got no answer").into()))
    }
}

impl Batches {
    /// Answers those whose keys are committed, and says whether there are any.
    pub(super) fn answer_repeats(&self, members: &mut [&mut Member]) -> Result<bool> {
        let keys: Vec<_> = members.iter().flat_map(|member| member.keys()).collect();
        let snapshots = if keys.is_empty() { Vec::new() } else { self.committer.find_keys(&keys)? };
        let mut next = snapshots.iter().copied();
        let found: Vec<_> = members.iter().map(|it| it.records().map(|key| key.and_then(|_| next.next()?))).collect();
        if found.iter().all(|[key, .., id]| key.or(*id).is_none()) {
            return Ok(false);
        }
        // The first commit may have died before the steps that follow it. A repeat of the known keys sees to those.
        let (mut visible, mut warnings) = (true, Vec::new());
        if self.has_steps_left(found.iter().any(|[key, .., id]| key.is_some() && id.is_none()))? {
            let known = keys.into_iter().zip(&snapshots).filter(|(_, found)| found.is_some()).map(|(key, _)| key);
            self.table.await_columns(Vec::new());
            let mut nothing = Writer::new(&self.table, Settings::new(), None, None)?;
            let report = self.committer.commit_writer(&mut nothing, with_keys(known))?;
            (visible, warnings) = (report.visible, report.warnings());
        }
        for (member, found) in members.iter_mut().zip(found) {
            match found {
                [.., Some(snapshot)] => member.succeed(Some(snapshot), false, visible, &warnings),
                [Some(snapshot), Some(_), None, _] => {
                    let message = format!(
                        "this Idempotency-Key came with another body or query, which snapshot {snapshot} holds; \
                        nothing was written, so send these rows under a new key"
                    );
                    member.answer = Some(Err(Failure::new(422, "key-reused", message)));
                }
                [Some(snapshot), ..] => member.succeed(Some(snapshot), true, visible, &warnings),
                _ => {}
            }
        }
        Ok(true)
    }

    /// Whether readers may still wait for something. A repeat has to queue, so it is made only then.
    fn has_steps_left(&self, is_retry: bool) -> Result<bool> {
        let (table, layout) = (&self.table, self.table.writable_layout()?);
        let rules = EngineOptions::new(&layout.schema)?;
        if is_retry && (iceberg::is_wanted(&layout.schema) || rules.producer == Producer::FullCompaction) {
            return Ok(true);
        }
        if !rules.needs_lookup && layout.mode != BucketMode::Postponed {
            return Ok(false);
        }
        let files = table.at_head(None, |head| table.live_files(&layout, head, &Scope::Table))?;
        Ok(files.iter().any(|entry| entry.bucket < 0 || rules.needs_lookup && entry.file.level == 0))
    }
}
