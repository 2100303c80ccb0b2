//! When buffered rows are encoded, and how sorted runs are cut into jobs.

use std::sync::Arc;

use arrow_array::Int32Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;

use super::Budget;
use super::pieces::Piece;
use super::sort::Sorter;
use super::spill::{SortedRun, Spill};
use super::spool::{Run, Spool};
use crate::fixtures::{layout, storage};
use crate::format::manifest::BucketId;

fn budget(run_bytes: u64, scratch_bytes: u64) -> Budget {
    Budget { run_bytes, scratch_bytes, ..Budget::new(1 << 20, true) }
}

fn bucket(number: i32) -> BucketId {
    (Vec::new(), number)
}

/// It weighs 100 bytes, in scratch space and in memory.
fn piece(object: u32) -> Piece {
    Piece { object, offset: 0, bytes: 100, unpacked_bytes: 100, rows: 0 }
}

/// Each run's bucket, and the objects of its pieces.
fn described(runs: Vec<(BucketId, Run)>) -> Vec<(i32, Vec<u32>)> {
    runs.into_iter().map(|(bucket, run)| (bucket.1, run.pieces.iter().map(|piece| piece.object).collect())).collect()
}

#[test]
fn a_run_is_encoded_before_it_would_pass_its_budget() {
    let mut spool = Spool::new(budget(250, u64::MAX), false);
    let mut add = |object| described(spool.add(vec![(bucket(0), piece(object))]));
    assert_eq!([add(0), add(1), add(2)], [vec![], vec![], vec![(0, vec![0, 1])]]);
}

#[test]
fn full_scratch_space_sends_off_the_buckets_of_its_oldest_object() {
    let mut spool = Spool::new(budget(u64::MAX, 250), false);
    assert!(spool.add(vec![(bucket(0), piece(0)), (bucket(1), piece(0))]).is_empty());
    assert_eq!(described(spool.add(vec![(bucket(2), piece(1))])), [(0, vec![0]), (1, vec![0])]);
}

#[test]
fn an_object_is_freed_with_its_last_piece() {
    let mut spool = Spool::new(budget(u64::MAX, u64::MAX), false);
    spool.add(vec![(bucket(0), piece(7)), (bucket(1), piece(7))]);
    let freed: Vec<_> = spool.take_all(|_| true).iter().map(|(_, run)| spool.release(&run.pieces)).collect();
    assert_eq!(freed, [vec![], vec![7]]);
}

#[test]
fn key_ranges_adjoin_and_read_each_piece_that_may_hold_their_keys() {
    let mut spill = Spill::new(budget(500, 0), 0);
    for (object, keys) in [(0, [1, 3, 5]), (1, [2, 4, 6])] {
        spill.add(
            &bucket(0),
            SortedRun(keys.map(|key| (vec![key].into(), Piece { offset: key.into(), ..piece(object) })).into()),
        );
    }
    let (ranges, objects) = spill.take(&bucket(0));
    let bounds: Vec<_> = ranges.iter().map(|range| (range.first[0], range.end.as_ref().map(|end| end[0]))).collect();
    let read: Vec<Vec<_>> =
        ranges.iter().map(|range| range.runs.iter().flatten().map(|it| it.offset).collect()).collect();
    assert_eq!(bounds, [(1, Some(4)), (4, None)]);
    assert_eq!(read, [vec![1, 3, 2], vec![3, 5, 4, 6]]);
    assert_eq!(objects, [0, 1]);
}

#[test]
fn a_sort_of_more_runs_than_it_can_merge_at_once_is_whole_and_leaves_no_scratch_object() {
    let scratch = storage();
    let mut sorter =
        Sorter::new(&layout("v INT", ""), &crate::model::schema::RowOrder::by(&[0]), &scratch, 4096, u64::MAX).unwrap();
    for batch in (0..100).rev() {
        sorter.add(vec![Arc::new(Int32Array::from_iter_values((0..10).map(|row| row * 100 + batch)))]).unwrap();
    }
    assert!(!scratch.list("").unwrap().is_empty());
    let mut sorted = Vec::<i32>::new();
    let mut collect = |rows: Option<Vec<arrow_array::ArrayRef>>| {
        rows.iter().for_each(|columns| sorted.extend(columns[0].as_primitive::<Int32Type>().values()));
        Ok(())
    };
    sorter.finish(&mut collect).unwrap();
    assert_eq!(sorted, Vec::from_iter(0..1000));
    assert!(scratch.list("").unwrap().is_empty());
}
