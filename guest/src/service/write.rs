//! Commits the rows of requests together. Each is written whole or not at all, and fails for no other's rows.

use std::collections::BTreeSet;

use lakelet_contract::{CommitterSettings, Millis, PublishSettings, Size};

use super::body::MOST_BYTES;
use super::member::{Member, with_keys};
use super::post::Post;
use super::rejects::Rejects;
use super::response::Response;
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_KEYS;
use crate::commit::publisher::has_yielded;
use crate::model::schema::Intake;
use crate::ops::Committer;
use crate::table::Table;

/// How often to start again because others changed the schema while columns were added.
const SCHEMA_RACES: u32 = 8;

/// An edge function goes on for 30 seconds after its client hangs up.
pub const COMMIT_MILLIS: i64 = 20_000;

/// A request waits for the compaction after its commit, so what does not fit is left for upkeep.
pub fn committer(table: &Table) -> Result<Committer> {
    let publish = PublishSettings {
        timeout: Some(Millis(COMMIT_MILLIS)),
        compact_max_bytes: Some(Size(8 << 20)),
        compact_memory: Some(Size(16 << 20)),
        ..PublishSettings::default()
    };
    Committer::new(table, CommitterSettings { user: None, publish }.into())
}

#[derive(Clone)]
pub struct Batches {
    pub(super) table: Table,
    pub(super) committer: Committer,
}

/// Requests that one writer can take.
#[derive(Default)]
pub(super) struct Batch {
    pub members: Vec<Member>,
    keys: BTreeSet<String>,
    bytes: usize,
}

impl Batch {
    pub fn has_room_for(&self, post: &Post) -> bool {
        self.bytes < MOST_BYTES / 2
            && self.members.len() < MAX_KEYS / 4
            && self.members.first().is_none_or(|first| first.post.settings == post.settings)
            && post.key.as_ref().is_none_or(|key| !self.keys.contains(key))
    }

    pub fn add(&mut self, member: Member) {
        self.bytes += member.post.rows.bytes();
        self.keys.extend(member.post.key.clone());
        self.members.push(member);
    }
}

fn unanswered<'a>(members: &'a mut [&mut Member]) -> Vec<&'a mut Member> {
    members.iter_mut().map(|member| &mut **member).filter(|member| member.answer.is_none()).collect()
}

impl Batches {
    pub fn new(table: Table) -> Result<Self> {
        Ok(Self { committer: committer(&table)?, table })
    }

    pub fn look_again(&self) -> Result<()> {
        self.table.look_again()
    }

    pub fn write(&self, mut posts: Vec<Post>, rejects: &mut Rejects) -> Vec<Response> {
        if posts.len() == 1 {
            return Vec::from_iter(
                posts.pop().map(|post| self.write_alone(post, rejects).unwrap_or_else(Response::from)),
            );
        }
        let mut responses = vec![Response::default(); posts.len()];
        let mut waiting: Vec<_> = posts.into_iter().enumerate().collect();
        while !waiting.is_empty() {
            let (mut batch, mut places) = (Batch::default(), Vec::new());
            for (place, post) in std::mem::take(&mut waiting) {
                if !batch.has_room_for(&post) {
                    waiting.push((place, post));
                    continue;
                }
                match post.unpack(Id::random(&**self.table.platform())) {
                    Ok(post) => {
                        batch.add(Member::new(post));
                        places.push(place);
                    }
                    Err(failure) => responses[place] = failure.into(),
                }
            }
            self.settle(&mut Vec::from_iter(&mut batch.members), rejects);
            for (place, member) in places.into_iter().zip(batch.members) {
                responses[place] = member.into_answer().unwrap_or_else(Response::from);
            }
        }
        responses
    }

    /// Answers them all, unless the committer yields.
    pub(super) fn settle(&self, all: &mut [&mut Member], rejects: &mut Rejects) {
        let (mut is_suspect, mut races) = (false, 0);
        loop {
            let mut members = unanswered(all);
            if members.is_empty() {
                return;
            }
            let attempt = self.attempt(&mut members, is_suspect, rejects);
            let adds_columns = !self.table.awaited_columns().is_empty();
            self.table.await_columns(Vec::new());
            let Err(error) = attempt else { continue };
            // Nothing was committed, and any of them may be the cause.
            match (error.kind, &mut unanswered(&mut members)[..]) {
                _ if has_yielded(&error) => return,
                (ErrorKind::Conflict, _) if adds_columns && races < SCHEMA_RACES => races += 1,
                (ErrorKind::InvalidInput, [only]) if adds_columns && error.place.row.is_none() && only.post.widens => {
                    only.post.widens = false;
                }
                (ErrorKind::InvalidInput, [only]) if only.fault.is_none() => {
                    let error = only.post.locate(error);
                    let explained = Intake::of(&self.table.schema()).map(|it| only.post.explained(error.clone(), &it));
                    only.fault = Some(explained.unwrap_or(error).into());
                }
                (ErrorKind::InvalidInput, [_, _, ..]) if !is_suspect => is_suspect = true,
                (ErrorKind::InvalidInput, several @ [_, _, ..]) => {
                    several.chunks_mut(several.len().div_ceil(2)).for_each(|half| self.settle(half, rejects));
                }
                (_, left) => left.iter_mut().for_each(|member| member.answer = Some(Err(error.clone().into()))),
            }
        }
    }

    /// Answers at least one of them, or fails. Under suspicion, each one's rows are checked before any are written.
    fn attempt(&self, members: &mut [&mut Member], is_suspect: bool, rejects: &mut Rejects) -> Result<()> {
        self.table.recent_head()?;
        let intake = Intake::of(&self.table.schema())?;
        for member in members.iter_mut().filter(|member| member.fault.is_none()) {
            member.fault = member.post.sift(&self.table, &intake, is_suspect || intake.keeps_bad_rows).err();
        }
        // For the others, the commit itself finds out.
        let is_odd = |it: &&mut Member| it.fault.is_some() || !it.post.rejects.is_empty() || it.post.good_rows() == 0;
        let mut odd: Vec<_> = unanswered(members).into_iter().filter(is_odd).collect();
        let has_repeats = self.answer_repeats(&mut odd)?;
        for member in unanswered(&mut odd) {
            member.answer = member.fault.take().map(Err);
        }
        // A repeat may have asked for columns.
        if has_repeats {
            return Ok(());
        }
        // The bad rows go first, so that no answer leaves any out.
        let is_unkept =
            |it: &&mut Member| it.post.rejects.iter().any(|bad| it.post.kept.binary_search(&bad.0).is_err());
        let mut unkept: Vec<_> = unanswered(members).into_iter().filter(is_unkept).collect();
        let repeats = rejects.keep(&mut unkept.iter_mut().map(|member| &mut member.post).collect::<Vec<_>>())?;
        unkept.into_iter().zip(repeats).for_each(|(member, is_repeat)| member.is_repeat = is_repeat);
        for member in unanswered(members).into_iter().filter(|member| member.post.good_rows() == 0) {
            member.post.writer(&self.table)?;
            member.post.schema_changes.clear();
            member.succeed(None, member.is_repeat, true, &[]);
        }
        self.commit(&mut unanswered(members), &intake)
    }

    fn commit(&self, members: &mut [&mut Member], intake: &Intake) -> Result<()> {
        let Some(first) = members.first() else { return Ok(()) };
        let mut writer = first.post.writer(&self.table)?;
        let written = members.iter().try_for_each(|member| member.post.write(&self.table, intake, &mut writer));
        let keys = with_keys(members.iter().flat_map(|member| member.keys()));
        let committed = written.and_then(|()| self.committer.commit_writer(&mut writer, keys));
        writer.abort();
        let refusal = match committed {
            // A duplicate commit writes nothing, not even for the requests that have no key.
            Ok(report) if report.duplicate => Error::conflict("a key was forgotten during its repeat"),
            Ok(report) => {
                members
                    .iter_mut()
                    .for_each(|member| member.succeed(report.snapshot, false, report.visible, &report.warnings()));
                return Ok(());
            }
            Err(error) if error.kind == ErrorKind::Conflict && !has_yielded(&error) => error,
            Err(error) => return Err(error),
        };
        if self.answer_repeats(members)? { Ok(()) } else { Err(refusal) }
    }
}
