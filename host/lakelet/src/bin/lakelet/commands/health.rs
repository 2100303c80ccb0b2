//! `health` and `consumer`.

use lakelet::Settings;
use lakelet::contract::{ConsumerInfo, Finding, Health};

use super::Outcome;
use crate::args::Target;
use crate::args::maintain::Consumer;
use crate::context::Context;
use crate::failure::Result;
use crate::interrupt;
use crate::terminal::grid::Heading::{Number, Text};
use crate::terminal::grid::grid;
use crate::terminal::text::{count, or_empty, printable, size, time};

/// The exit status when a finding is a warning.
const UNHEALTHY: u8 = 6;
const BAR_WIDTH: u128 = 30;
const HOLDERS_SHOWN: usize = 10;

pub fn health(target: &Target, context: &Context) -> Result<Outcome> {
    let table = context.open(&target.table)?;
    context.progress.activity("reading the metadata");
    let report = table.health(&Settings::new())?;
    let named: Vec<_> = [target.table.clone()].into_iter().chain(context.naming.iter().cloned()).collect();
    let sections = |health: &Health| [storage(health), files(health), others(health), findings(health, &named)];
    let outcome = Outcome::new(&report, |health| Vec::from_iter(sections(health).into_iter().flatten()).join("\n\n"));
    Ok(Outcome { status: if report.healthy { 0 } else { UNHEALTHY }, ..outcome })
}

/// Each row has a label, the number that its bar shows, and that in words.
fn bars(title: String, rows: Vec<(String, u64, String)>) -> Option<String> {
    let most = rows.iter().map(|(_, number, _)| u128::from(*number)).max()?.max(1);
    let width = rows.iter().map(|(label, ..)| label.chars().count()).fold(12, usize::max);
    let line = |(label, number, words): (String, u64, String)| {
        let bar = "█".repeat((u128::from(number) * BAR_WIDTH).div_ceil(most) as usize);
        format!("\n  {label:width$}  {bar:30}  {words}")
    };
    Some(title + &rows.into_iter().map(line).collect::<String>())
}

fn storage(health: &Health) -> Option<String> {
    let shares = health.storage.iter().filter(|share| share.files > 0);
    let row = |share: &lakelet::contract::Share| {
        (share.name.clone(), share.bytes, format!("{:>10}  {}", size(share.bytes), count(share.files, "file")))
    };
    let title = format!("Stored: {}", size(shares.clone().map(|share| share.bytes).sum()));
    let mut text = bars(title, shares.map(row).collect())?;
    let holders = health.holders.iter().filter(|holder| holder.bytes > 0).take(HOLDERS_SHOWN).map(|holder| {
        let words = format!("{:>10}  {} by it alone", size(holder.bytes), size(holder.own_bytes));
        (format!("{} {}", holder.kind, printable(&holder.name)), holder.bytes, words)
    });
    text.extend(bars("\n\nHeld beyond the live data and its history".to_owned(), holders.collect()));
    Some(text)
}

fn files(health: &Health) -> Option<String> {
    let total = Some(health.sizes.iter().map(|class| class.files).sum::<u64>()).filter(|total| *total > 0)?;
    let rows = health.sizes.iter().map(|class| {
        let label = class.below.map_or("larger".to_owned(), |below| format!("< {}", size(below)));
        (label, class.files, format!("{:>10}  {}", size(class.bytes), count(class.files, "file")))
    });
    let mut text =
        bars(format!("Live data: {} in {}", count(total, "file"), count(health.buckets, "bucket")), rows.collect())?;
    if health.most_sorted_runs > 0 {
        text += &format!("\n  A bucket has at most {}.", count(health.most_sorted_runs, "sorted run"));
    }
    if let Some(skew) = &health.skew {
        let rows = [("the largest", skew.largest_bytes), ("the others", skew.mean_bytes)];
        let values = skew.partition.0.iter().map(|(column, value)| format!(" {column}={}", or_empty(value.as_ref())));
        let title = format!("\n\nThe {} buckets{}", skew.buckets, printable(&values.collect::<String>()));
        text.extend(bars(
            title,
            rows.map(|(label, bytes)| (label.to_owned(), bytes, format!("{:>10}", size(bytes)))).into(),
        ));
    }
    Some(text)
}

fn others(health: &Health) -> Option<String> {
    let newest = health.snapshot.zip(health.time_millis);
    let mut text = newest.map_or("The table has no snapshot.".to_owned(), |(id, made)| {
        format!("The newest snapshot is {id}, of {}.", time(made))
    });
    for job in &health.writers {
        text += &format!("\nThe streaming job `{}` last committed at {}.", printable(&job.user), time(job.time_millis));
    }
    let lag = |it: &ConsumerInfo| {
        (printable(&it.name).into_owned(), it.lag_snapshots, format!("{} behind", count(it.lag_snapshots, "snapshot")))
    };
    text.extend(bars("\n\nConsumers".to_owned(), health.consumers.iter().map(lag).collect()));
    Some(text)
}

/// `named` are the words that name the table.
fn findings(health: &Health, named: &[String]) -> Option<String> {
    let finding = |Finding { warning, message, command, arguments, .. }: &Finding| {
        let (table, flags) = named.split_at(1);
        let words = command.iter().chain(table).chain(arguments).chain(flags).map(|word| printable(word));
        let words = Vec::from_iter(words.map(|word| shlex::try_quote(&word).unwrap_or_default().into_owned()));
        format!(
            "{}: {}\n    lakelet {}",
            if *warning { "warning" } else { "note" },
            printable(message),
            words.join(" ")
        )
    };
    let mut lines = Vec::from_iter(health.findings.iter().map(finding));
    lines.extend(health.healthy.then(|| "The table is healthy.".to_owned()));
    Some(lines.join("\n"))
}

pub fn consumer(command: &Consumer, context: &Context) -> Result<Outcome> {
    Ok(match command {
        Consumer::List(target) => Outcome::new(&context.open(&target.table)?.consumers(&Settings::new())?, |report| {
            let mut table = grid(&[Text("consumer"), Number("next snapshot"), Number("behind"), Text("last seen")]);
            for ConsumerInfo { name, next_snapshot, lag_snapshots, time_millis, .. } in &report.consumers {
                table.add_row([
                    or_empty(Some(name)),
                    or_empty(*next_snapshot),
                    lag_snapshots.to_string(),
                    time(*time_millis),
                ]);
            }
            if table.is_empty() { "The table has no consumers.".to_owned() } else { table.to_string() }
        }),
        Consumer::Delete { target, name } => {
            let table = context.open(&target.table)?;
            interrupt::defer();
            Outcome::new(&table.delete_consumer(name, &Settings::new())?, |it| {
                format!("Deleted the consumer `{}`.", printable(&it.name))
            })
        }
    })
}
