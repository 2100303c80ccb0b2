//! Java judges the results in `tests/e2e/test_sketches.py`.

use super::*;

/// Each kind with a small value.
fn samples() -> Vec<(Union, Vec<u8>)> {
    let theta = [&[2, 3, 3, 0, 0, 26, 0xcc, 0x93, 2, 0, 0, 0, 0, 0, 128, 63][..], &[5; 8], &[7; 8]].concat();
    let packed = vec![1, 4, 3, 4, 1, 26, 0xcc, 0x93, 2, 0x35];
    let coupons = vec![2, 1, 7, 4, 3, 8, 1, 0, 9, 0, 0, 4];
    let registers = [&[10, 1, 7, 4, 0, 24, 1, 2][..], &[0; 32], &[0x21; 8]].concat();
    let leaf = [1, 1, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0];
    let containers = [1, 0, 0, 0, 0xfe, 1, 0, 0, 0, 1, 0, 10, 0, 0, 0, 1, 0, 0xf0, 0xff, 9, 0];
    let bitmap = [&leaf[..], &containers, &[1], &[0; 15]].concat();
    let named = [("theta_sketch", theta), ("theta_sketch", packed), ("hll_sketch", coupons), ("hll_sketch", registers)];
    named.into_iter().chain([("rbm64", bitmap)]).map(|(name, bytes)| (Union::named(name).unwrap(), bytes)).collect()
}

#[test]
fn a_damaged_value_is_refused_or_unites_to_a_sound_one() {
    for (union, sound) in samples() {
        assert!((union.is_valid)(&sound), "{}", union.name);
        for (place, byte) in (0..sound.len()).flat_map(|place| [0, 1, 2, 4, 15, 63, 255].map(|byte| (place, byte))) {
            let mut changed = sound.clone();
            changed[place] = byte;
            for damaged in [&changed[..], &sound[..place]] {
                let united = (union.unite)([&sound[..], damaged, &sound[..]].into());
                assert_eq!(united.is_some(), (union.is_valid)(damaged), "{damaged:?}");
                assert!(united.is_none_or(|bytes| (union.is_valid)(&bytes)), "{damaged:?}");
            }
        }
    }
}
