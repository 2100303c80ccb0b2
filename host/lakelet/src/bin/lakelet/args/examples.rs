//! The examples that end each command's help.

pub const OVERVIEW: &str = "\
Examples:
  lakelet write warehouse/shop.db/orders orders.csv --create --primary-key id -o bucket=4
  lakelet write warehouse/shop.db/orders changes.csv
  lakelet scan warehouse/shop.db/orders

Exit status:
  0  done
  1  failed, and the table is unchanged
  2  wrong usage
  3  conflict with another commit; nothing was committed
  4  outcome unknown; repeat with the same --commit-user and --commit-id
  5  done in part: ingest set a file aside, or sync stopped a table";

pub const CREATE: &str = "\
Examples:
  # An append table
  lakelet create warehouse/shop.db/events --schema 'seen TIMESTAMP(3), tags ARRAY<STRING>'

  # A partitioned table with a primary key, with the columns of a file
  lakelet create s3://lake/shop.db/orders --like orders.parquet \\
      --primary-key day,id --partition-by day -o bucket=4";

pub const WRITE: &str = "\
Examples:
  # Make a table from a file
  lakelet write warehouse/shop.db/orders orders.csv --create --primary-key id -o bucket=4

  # Upsert, or append if the table has no primary key
  lakelet write warehouse/shop.db/orders monday.csv tuesday.parquet

  # Delete by key
  lakelet write warehouse/shop.db/orders cancelled.csv --delete

  # Add the file's new columns to the table
  lakelet write warehouse/shop.db/orders june.csv --merge-schema

  # Replace one partition
  lakelet write warehouse/shop.db/sales day.csv --overwrite --partition day=2026-03-02

  # From a pipe, and safe to repeat
  cat new.jsonl | lakelet write s3://lake/shop.db/events - --format jsonl \\
      --commit-user nightly --commit-id 42";

pub const PREPARE: &str = "\
Examples:
  # Two workers write, and one commit makes both parts visible
  lakelet prepare warehouse/shop.db/orders part-0.csv --out 0.msg --worker 0
  lakelet prepare warehouse/shop.db/orders part-1.csv --out 1.msg --worker 1
  lakelet commit warehouse/shop.db/orders 0.msg 1.msg";

pub const COMMIT: &str = "\
Where messages share a key, the later one wins. A message that is already committed has no second effect.

Examples:
  lakelet commit warehouse/shop.db/orders 0.msg 1.msg
  lakelet commit warehouse/shop.db/orders *.msg --overwrite --commit-user nightly --commit-id 42";

pub const ABORT: &str = "\
A message that is already committed is left alone.

Examples:
  lakelet abort warehouse/shop.db/orders 0.msg 1.msg";

pub const TRUNCATE: &str = "\
Earlier snapshots keep their rows, so this frees no space.

Examples:
  lakelet truncate warehouse/shop.db/orders
  lakelet truncate warehouse/shop.db/sales --partition day=2026-03-01 --partition day=2026-03-02";

pub const ALTER: &str = "\
A nested column has a path, such as address.zip, items.element.price or prices.value.

Examples:
  lakelet alter warehouse/shop.db/orders add-column 'note STRING'
  lakelet alter warehouse/shop.db/orders rename-column qty quantity set-type quantity BIGINT
  lakelet alter warehouse/shop.db/orders add-column 'address.country STRING AFTER city'
  lakelet alter warehouse/shop.db/orders set write-only=true target-file-size=64mb";

pub const COMPACT: &str = "\
Writes compact the buckets that they touch, unless the table sets write-only. Earlier snapshots keep their \
files, so this frees no space.

Examples:
  lakelet compact warehouse/shop.db/orders
  lakelet compact s3://lake/shop.db/sales --full --partition day=2026-03-02";

pub const RESCALE: &str = "\
Rewrites the rows in one snapshot. Only a table with postponed buckets (bucket=-2) takes --partition.

Examples:
  lakelet rescale warehouse/shop.db/orders --buckets 16
  lakelet rescale s3://lake/shop.db/sales --buckets 64 --partition day=2026-03-02";

pub const CHANGES: &str = "\
Each row has two more columns: _snapshot, and _kind, which is +I, -U, +U or -D. The table's changelog-producer \
option decides which rows there are.

Examples:
  lakelet changes warehouse/shop.db/orders --from 3 --to 5

  # Everything since the last run
  lakelet changes warehouse/shop.db/orders --consumer nightly --format csv > new.csv

  lakelet changes s3://lake/shop.db/orders --follow --consumer search --format jsonl";

pub const SCAN: &str = "\
The table format is for reading: it shortens long values, and on a terminal it stops at 100 rows unless you \
give --limit. The other formats are exact.

Examples:
  lakelet scan warehouse/shop.db/orders --columns id,total --limit 10
  lakelet scan warehouse/shop.db/sales --partition day=2026-03-02 --format csv > day.csv
  lakelet scan warehouse/shop.db/orders --where 'total > 100 AND customer = $who' --parameter who=Ada
  lakelet scan warehouse/shop.db/orders --as-of '2026-03-01 12:00:00'
  lakelet scan warehouse/shop.db/orders --snapshot 3 --format parquet > orders.parquet";

pub const SHOW: &str = "\
Examples:
  lakelet show warehouse/shop.db/orders

  # Where should a restarted job go on?
  lakelet show warehouse/shop.db/orders --commit-user nightly --json";

pub const LOG: &str = "\
Examples:
  lakelet log warehouse/shop.db/orders --limit 5";

pub const FILES: &str = "\
Examples:
  lakelet files warehouse/shop.db/orders
  lakelet files warehouse/shop.db/sales --snapshot 3 --partition day=2026-03-02 --json";

pub const VERIFY: &str = "\
Reads every data file, and checks sizes, row counts, key order and bounds, sequence ranges, buckets and \
statistics. The exit status is 1 if there is a problem.

Examples:
  lakelet verify warehouse/shop.db/orders
  lakelet verify s3://lake/shop.db/orders --snapshot 3 --json";

pub const EXPIRE: &str = "\
Commits expire snapshots by the table's options, unless it sets write-only. Without --keep and --older-than, so \
does this command. What a tag, a branch or a consumer needs always stays.

Examples:
  lakelet expire warehouse/shop.db/orders --keep 10
  lakelet expire s3://lake/shop.db/orders --older-than 7d";

pub const ROLLBACK: &str = "\
Later snapshots stay, so a rollback can be undone. Files that have left the table are copied back, and the columns \
stay as they are now.

Examples:
  lakelet rollback warehouse/shop.db/orders --snapshot 3
  lakelet rollback warehouse/shop.db/orders --tag month-end";

pub const TAG: &str = "\
Examples:
  lakelet tag create warehouse/shop.db/orders month-end --retain 90d
  lakelet scan warehouse/shop.db/orders --tag month-end
  lakelet tag delete warehouse/shop.db/orders month-end";

pub const BRANCH: &str = "\
Examples:
  lakelet branch create warehouse/shop.db/orders trial --tag month-end
  lakelet write warehouse/shop.db/orders fixes.csv --branch trial
  lakelet branch delete warehouse/shop.db/orders trial";

pub const CLEAN: &str = "\
Examples:
  lakelet clean warehouse/shop.db/orders --dry-run
  lakelet clean warehouse/shop.db/orders --older-than 7d";

pub const COMPLETIONS: &str = "\
Examples:
  lakelet completions bash > ~/.local/share/bash-completion/completions/lakelet
  lakelet completions zsh > ~/.zfunc/_lakelet
  lakelet completions fish > ~/.config/fish/completions/lakelet.fish";
