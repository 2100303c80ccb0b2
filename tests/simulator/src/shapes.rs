//! The table and the weather that a seed draws.

use lakelet_contract::Settings;

use crate::model::{Buckets, Engine, Shape};
use crate::world::{Faults, World};

pub const COLUMNS: &str = "p INT, k INT, v BIGINT";

pub fn draw_shape(world: &mut World) -> Shape {
    let engines =
        [Engine::Append, Engine::Deduplicate, Engine::Deduplicate, Engine::Deduplicate, Engine::FirstRow, Engine::Sum];
    let engine = world.pick(&engines);
    let modes = [Buckets::Fixed, Buckets::Fixed, Buckets::Dynamic, Buckets::CrossPartition, Buckets::Postponed];
    let buckets = if engine == Engine::Append { Buckets::Fixed } else { world.pick(&modes) };
    Shape {
        engine,
        buckets,
        partitioned: buckets == Buckets::CrossPartition || world.chance(0.5),
        overwrites: world.chance(0.4),
        expires: world.chance(0.35),
    }
}

pub fn draw_faults(world: &mut World) -> Faults {
    Faults {
        crash: world.pick(&[0.0, 0.001, 0.004]),
        stall: world.pick(&[0.0, 0.002, 0.006]),
        failure: world.pick(&[0.0, 0.002, 0.01]),
        switch: world.pick(&[0.03, 0.1, 0.4]),
        idle: world.pick(&[0.0, 0.1, 0.5]),
    }
}

/// The settings that create the table.
pub fn draw_table(world: &mut World, shape: Shape) -> Settings {
    let codec = if world.chance(0.1) { "zstd" } else { "none" };
    let mut options = vec![
        ("file.compression", codec),
        ("manifest.compression", codec),
        ("manifest.merge-min-count", world.pick(&["2", "4", "30"])),
        ("manifest.full-compaction-threshold-size", world.pick(&["12kb", "16mb"])),
        ("target-file-row-num", world.pick(&["2", "1000"])),
        ("num-sorted-run.compaction-trigger", world.pick(&["2", "5"])),
        ("write-only", world.pick(&["false", "false", "true"])),
    ];
    let mut settings = Settings::default().with("partition-by", if shape.partitioned { "p" } else { "" });
    if shape.engine != Engine::Append {
        settings = settings.with("primary-key", if shape.buckets == Buckets::CrossPartition { "k" } else { "p,k" });
        options.extend(match shape.buckets {
            Buckets::Fixed => vec![("bucket", world.pick(&["1", "1", "2"]))],
            Buckets::Postponed => vec![
                ("bucket", "-2"),
                ("postpone.target-row-num-per-bucket", "3"),
                ("postpone.batch-write-fixed-bucket", world.pick(&["false", "true"])),
            ],
            Buckets::Dynamic | Buckets::CrossPartition => {
                vec![("dynamic-bucket.target-row-num", world.pick(&["1", "2", "1000"]))]
            }
        });
        options.extend(draw_merging(world, shape.engine));
    } else if world.chance(0.5) {
        options.extend([("bucket", "2"), ("bucket-key", "k")]);
    }
    options.into_iter().fold(settings, |settings, (key, value)| settings.with(format!("option.{key}"), value))
}

/// Adds the options by which a statement changes an append table's files in other ways than by copying them.
pub fn draw_appending(world: &mut World, shape: Shape, settings: Settings) -> Settings {
    let (vectors, ids) = ("option.deletion-vectors.enabled", "option.row-tracking.enabled");
    let has_buckets = settings.get("option.bucket").is_some();
    let ways: [&[&str]; 5] =
        [&[], &[vectors], &[ids], &[vectors, ids], &[vectors, ids, "option.data-evolution.enabled"]];
    let way = if shape.engine == Engine::Append && !has_buckets { world.pick(&ways) } else { &[] };
    way.iter().fold(settings, |settings, option| settings.with(*option, true))
}

fn draw_merging(world: &mut World, engine: Engine) -> Vec<(&'static str, &'static str)> {
    if engine == Engine::FirstRow {
        return vec![("merge-engine", "first-row"), ("changelog-producer", world.pick(&["none", "lookup"]))];
    }
    let producer = world.pick(&["none", "none", "input", "lookup", "lookup", "full-compaction"]);
    let mut options = vec![("changelog-producer", producer)];
    if engine == Engine::Sum {
        options.extend([("merge-engine", "aggregation"), ("fields.v.aggregate-function", "sum")]);
    }
    if producer == "lookup" && world.chance(0.3) {
        options.push(("table.changelog.image", "wal"));
    }
    if producer != "full-compaction" && world.chance(0.4) {
        options.push(("deletion-vectors.enabled", "true"));
        let switches = ["deletion-vectors.bitmap64", "deletion-vectors.merge-on-read", "index-file-in-data-file-dir"];
        options.extend(switches.map(|key| (key, world.pick(&["false", "true"]))));
    } else if producer == "none" && world.chance(0.3) {
        options.extend([("sequence.snapshot-ordering", "true"), ("write-only", "true")]);
    }
    options
}
