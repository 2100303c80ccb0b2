//! What a table's figures mean, and the command that mends each fault.

use lakelet_contract::{Finding, Health, Millis};

use crate::base::error::Result;
use crate::model::schema::Layout;
use crate::ops::compact::Due;
use crate::ops::expire::Retention;
use crate::table::Table;
use crate::table::transaction::jobs::STOPPED_WRITERS;

/// Fewer bytes are worth no warning, whatever their share.
const LEAST_BYTES: u64 = 16 << 20;
/// Commits leave up to half as many between their compactions.
const MANY_FILES: u64 = 64;
const MANY_SNAPSHOTS: u64 = 200;
/// A bucket should hold less, since it is read and compacted by one thread.
const LARGE_BUCKET: u64 = 4 << 30;

struct Findings(Vec<Finding>);

impl Findings {
    /// `remedy` is the command, and what follows the table.
    fn add(&mut self, kind: &str, warning: bool, message: String, (command, arguments): (&str, &[&str])) {
        let command = command.split_whitespace().map(str::to_owned).collect();
        let arguments = arguments.iter().map(|&word| word.to_owned()).collect();
        self.0.push(Finding { kind: kind.to_owned(), warning, message, command, arguments });
    }
}

fn size(bytes: u64) -> String {
    let unit = (bytes.max(1).ilog2() / 10).min(4) as usize;
    let digits = usize::from(unit > 0);
    format!("{:.digits$} {}", bytes as f64 / (1_u64 << (10 * unit)) as f64, ["B", "KiB", "MiB", "GiB", "TiB"][unit])
}

fn span(millis: i64) -> String {
    match millis {
        _ if millis >= 2 * Millis::DAY => format!("{} days", millis / Millis::DAY),
        _ if millis >= 2 * Millis::HOUR => format!("{} hours", millis / Millis::HOUR),
        _ => format!("{} min", millis.max(0) / Millis::MINUTE),
    }
}

/// `missing` counts the live data files that are not stored.
pub fn of(table: &Table, layout: &Layout, health: &Health, due: Due, missing: usize) -> Result<Vec<Finding>> {
    let mut found = Findings(Vec::new());
    if missing > 0 {
        found.add("missing-files", true, format!("the store lacks {missing} of the live data files"), ("verify", &[]));
    }
    if let Err(error) = table.writable_layout() {
        found.add("read-only", false, format!("lakelet cannot look after this table: {error}"), ("show", &[]));
    }
    of_files(layout, health, due, &mut found)?;
    of_storage(table, layout, health, &mut found)?;
    of_readers_and_writers(table, layout, health, &mut found);
    found.0.sort_by_key(|finding| !finding.warning);
    Ok(found.0)
}

fn of_files(layout: &Layout, health: &Health, due: Due, found: &mut Findings) -> Result<()> {
    let (options, compact) = (&layout.schema.options, ("compact", &[][..]));
    // A streaming job compacts by itself, and lakelet would refuse to.
    let is_ours = !due.is_left_to_others;
    if health.hidden_rows > 0 {
        let message = format!("batch readers will not see {} rows until a compaction", health.hidden_rows);
        found.add("hidden-rows", is_ours, message, compact);
    }
    let trigger = options.get::<u32>("num-sorted-run.compaction-trigger")?.unwrap_or(5);
    let most_runs = options.get("num-sorted-run.stop-trigger")?.unwrap_or(trigger.saturating_add(3));
    if health.most_sorted_runs > most_runs.into() {
        let message = format!("a reader must merge {} sorted runs in one bucket", health.most_sorted_runs);
        found.add("sorted-runs", is_ours, message, compact);
    } else if due.files > 0 && health.hidden_rows == 0 {
        let message = format!("{} files of {} in all are due for compaction", due.files, size(due.bytes));
        found.add("small-files", due.files >= MANY_FILES.max(8 * health.buckets), message, compact);
    }
    if let Some(skew) =
        health.skew.as_ref().filter(|it| it.largest_bytes > LEAST_BYTES.max(it.mean_bytes.saturating_mul(4)))
    {
        let message = format!(
            "one of {} buckets has {}, and the others {} on average; the bucket key has too few values, or the count fits them badly",
            skew.buckets,
            size(skew.largest_bytes),
            size(skew.mean_bytes)
        );
        found.add("skew", true, message, ("rescale", &["--buckets", &(skew.buckets + 1).to_string()]));
    }
    let mean = health.sizes.iter().map(|class| class.bytes).sum::<u64>() / health.buckets.max(1);
    if let Some(buckets) = layout.buckets.as_ref().filter(|_| mean > LARGE_BUCKET && layout.has_key()) {
        let count = (buckets.count as u64 * (mean >> 30)).to_string();
        found.add(
            "large-buckets",
            true,
            format!("a bucket has {} on average", size(mean)),
            ("rescale", &["--buckets", &count]),
        );
    }
    Ok(())
}

fn of_storage(table: &Table, layout: &Layout, health: &Health, found: &mut Findings) -> Result<()> {
    let bytes = |name: &str| health.storage.iter().find(|share| share.name == name).map_or(0, |share| share.bytes);
    let is_much = |some: u64| some > LEAST_BYTES.max(bytes("live") / 4);
    let (earliest, kept) = Retention::of(&layout.schema.options)?.overdue(table, health.snapshot.unwrap_or(0))?;
    let unread = health.consumers.iter().map(|it| it.next_snapshot.unwrap_or(0)).fold(kept, u64::min);
    if unread > earliest {
        let (count, held) = (unread - earliest, bytes("expirable"));
        let message = format!("{count} snapshots are past their retention, and hold {}", size(held));
        found.add("old-snapshots", count >= MANY_SNAPSHOTS || is_much(held), message, ("expire", &[]));
    }
    if bytes("history") > LEAST_BYTES.max(bytes("live")) {
        let message = format!("the retained snapshots hold {} beside the live data", size(bytes("history")));
        found.add("history", false, message, ("expire", &["--keep", "10"]));
    }
    if bytes("orphans") > 0 {
        let message = format!("nothing refers to files of {}", size(bytes("orphans")));
        found.add("orphans", is_much(bytes("orphans")), message, ("clean", &[]));
    }
    for holder in health.holders.iter().filter(|holder| is_much(holder.own_bytes)) {
        let (kind, name, held) = (holder.kind.as_str(), holder.name.as_str(), size(holder.own_bytes));
        if let ("tag" | "branch", command) = (kind, format!("{kind} delete")) {
            found.add(kind, false, format!("only the {kind} `{name}` holds {held}"), (&command, &[name]));
        } else if kind == "prepared" {
            let message = format!("the prepared write {name} holds {held}, until its message is committed or aborted");
            found.add(kind, false, message, ("abort", &["MESSAGE"]));
        }
    }
    Ok(())
}

fn of_readers_and_writers(table: &Table, layout: &Layout, health: &Health, found: &mut Findings) {
    let now = table.platform().now();
    for consumer in &health.consumers {
        let held = health.holders.iter().find(|it| it.kind == "consumer" && it.name == consumer.name);
        let (name, held) = (consumer.name.as_str(), held.map_or(0, |holder| holder.bytes));
        let fault = match (consumer.next_snapshot, consumer.lag_millis) {
            (None, _) => "has a damaged file, which stops all expiry".to_owned(),
            (Some(next), None) => format!("is at snapshot {next}, which is gone"),
            (_, Some(lag)) if held > 0 || lag > Millis::DAY => {
                format!("is {} snapshots and {} behind, and holds {}", consumer.lag_snapshots, span(lag), size(held))
            }
            _ => continue,
        };
        let is_stuck = consumer.next_snapshot.is_none() || consumer.lag_millis.is_none_or(|lag| lag > Millis::DAY);
        found.add(
            "consumer",
            is_stuck || held > LEAST_BYTES,
            format!("the consumer `{name}` {fault}"),
            ("consumer delete", &[name]),
        );
    }
    let stopped = layout.schema.options.text(STOPPED_WRITERS).map(|ids| format!("{ids},")).unwrap_or_default();
    for job in health.writers.iter().filter(|job| now.saturating_sub(job.time_millis) > Millis::HOUR) {
        let (user, silence) = (&job.user, span(now.saturating_sub(job.time_millis)));
        let message = format!(
            "the streaming job `{user}` has been silent for {silence}, but counts as running until you say that it has stopped"
        );
        found.add(
            "silent-writer",
            false,
            message,
            ("alter", &["set", &format!("{STOPPED_WRITERS}={stopped}{}", job.snapshot)]),
        );
    }
}
