//! Deletes, updates, merges and overwrites by a condition, as lakelet's users ask for them.

use lakelet_contract::{CommitReport, MergeCounts, Settings};
use lakelet_guest::base::error::Result;
use lakelet_guest::ops::{Committer, delete_where, update};
use lakelet_guest::table::Table;

use super::{Actor, settings_of};
use crate::model::{Answer, Batch, Buckets, Engine, Operation};
use crate::statement::{Action, Condition, MERGED, STEP, Statement, is_same_key};

impl Actor {
    /// One with an identifier or a key is repeated until it is acknowledged, and sometimes after that.
    pub fn run_a_statement(&mut self) {
        let (statement, identity) = (self.new_statement(), self.process.world().below(4));
        let batch = self.new_source(&statement);
        let operation = Operation {
            batches: vec![batch],
            series: if identity == 0 { self.next_series() } else { None },
            keys: Vec::from_iter((identity == 1).then(|| format!("statement {batch}"))),
            statement: Some(statement),
            ..Operation::default()
        };
        for _ in 0..if identity < 2 { 3 } else { 1 } {
            let answer =
                self.perform(operation.clone(), |table, actor| Ok(actor.changed(&actor.ask(table, &operation)?)));
            if matches!(answer, Answer::Changed { .. } | Answer::Committed { .. }) && self.process.world().chance(0.6) {
                break;
            }
        }
    }

    fn new_statement(&self) -> Statement {
        let (shape, mut world) = (self.shape, self.process.world());
        let merge = Action::Merge { deletes_missing: world.chance(0.4) };
        let can_move = shape.engine == Engine::Append || shape.buckets == Buckets::CrossPartition;
        let moving = if can_move { Action::Move } else { Action::Update };
        let action = world.pick(&[
            Action::Delete,
            Action::Update,
            Action::Update,
            moving,
            Action::Overwrite,
            Action::Upsert,
            merge,
            merge,
        ]);
        let least = world.below(5) as i64;
        let condition = Condition {
            partition: world.pick(&[None, None, Some(0), Some(shape.partitioned.into())]),
            keys: world.pick(&[None, Some((least, least)), Some((least, least + 2))]),
            parity: world.pick(&[None, None, Some(0), Some(1)]),
        };
        let may_be_refused = matches!(shape.engine, Engine::Sum | Engine::FirstRow)
            || shape.buckets == Buckets::Postponed
            || action == Action::Move;
        Statement { action, condition, began: world.log.len(), may_be_refused, is_only_recorded: false }
    }

    /// A statement without input has an empty batch, by which the model knows its repeats.
    fn new_source(&self, Statement { action, condition, .. }: &Statement) -> usize {
        let (batch, mut source) = (self.new_batch(None), Batch::new());
        let mut world = self.process.world();
        for &(row @ (p, k, v), _) in &world.batches[batch] {
            let is_new = !source.iter().any(|(earlier, _)| is_same_key(self.shape, earlier, &row));
            source.extend(match action {
                Action::Overwrite if is_new && condition.holds(&row) => Some((row, false)),
                Action::Upsert | Action::Merge { .. } if is_new => Some(((p, k, MERGED + v), false)),
                _ => None,
            });
        }
        world.batches[batch] = source;
        batch
    }

    fn ask(&self, table: &Table, operation: &Operation) -> Result<CommitReport> {
        let (Statement { action, condition, .. }, (committer, commit)) =
            (operation.statement.as_ref().unwrap(), settings_of(operation));
        let filter = Settings::default().with("where", condition.sql(""));
        let in_one_call = || {
            let given = |key| Some((key, committer.get(key).or(commit.get(key))?));
            let pairs = ["user", "identifier", "key"].into_iter().filter_map(given);
            pairs.fold(filter.clone(), |settings, (key, value)| settings.with(key, value))
        };
        let on = if self.shape.buckets == Buckets::CrossPartition { "k" } else { "p,k" };
        let merge = Settings::default().with("on", on);
        let (writer, commit) = match *action {
            Action::Delete => return delete_where(table, in_one_call(), None, None),
            Action::Update => return update(table, in_one_call().with("set", format!("v = v + {STEP}")), None, None),
            Action::Move => return update(table, in_one_call().with("set", "p = 1 - p"), None, None),
            Action::Overwrite => (filter, commit.with("overwrite", true)),
            Action::Upsert => (merge, commit),
            Action::Merge { deletes_missing } => {
                let merge = merge
                    .with("delete-if", "source.k = 0")
                    .with("update-if", condition.sql("target."))
                    .with("set", format!("v = target.v + {STEP}"))
                    .with("insert-if", "k < 4");
                let missing = merge.clone().with("delete-missing", true).with("where", condition.sql(""));
                (if deletes_missing { missing } else { merge }, commit)
            }
        };
        let mut writer = self.writer_of(table, operation.batches[0], writer, false)?;
        Committer::new(table, committer)?.commit_writer(&mut writer, commit)
    }

    fn changed(&self, report: &CommitReport) -> Answer {
        let answer = self.committed(report);
        let Some(MergeCounts { updated, inserted, deleted }) = report.merge.filter(|_| !report.duplicate) else {
            assert!(report.duplicate, "a statement reported no counts");
            return answer;
        };
        let mut world = self.process.world();
        world.count("rows updated", updated);
        world.count("rows deleted", deleted);
        world.count("statements that met a rival", (report.profile.retries > 0).into());
        Answer::Changed { snapshot: report.snapshot, counts: [updated, inserted, deleted], log: world.log.len() }
    }
}
