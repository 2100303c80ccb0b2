//! Tags, branches, rollback and expiry.

use lakelet::{Access, ErrorKind, Options, Settings};

use crate::shop::{Shop, settings, writer_with};

#[test]
fn a_tag_keeps_a_state_to_branch_from_and_to_roll_back_to() {
    let (shop, none) = (Shop::keyed(), Settings::new());
    shop.commit(&[(1, "new")]);
    shop.table.create_tag("first", &none).unwrap();
    shop.table.committer(&none).unwrap().truncate(&none).unwrap();
    assert_eq!(shop.table.expire(&settings(&[("keep", "1")])).unwrap().json()["snapshots"], 1);

    shop.table.create_branch("trial", &settings(&[("tag", "first")])).unwrap();
    let branch = shop.open(&Options::new().branch("trial").access(Access::READ | Access::WRITE));
    let mut writer = writer_with(&branch, &[("ttl", "1h")], &[(2, "tried")]);
    assert_eq!(writer.commit().unwrap().snapshot(), Some(2));
    assert!(!shop.path().join("branch/branch-trial/_lakelet/transactions").exists());
    assert_eq!(shop.table.branches(&none).unwrap().json()["branches"][0]["snapshot"], 2);
    shop.expect(&[]);

    assert_eq!(shop.table.rollback(&settings(&[("tag", "first")])).unwrap().snapshot(), Some(3));
    assert_eq!(shop.table.delete_tag("first", &none).unwrap_err().kind(), ErrorKind::InvalidInput);
    shop.table.delete_branch("trial", &none).unwrap();
    shop.table.delete_tag("first", &none).unwrap();
    assert_eq!(branch.tags(&none).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(shop.data_files().len(), 1);
    shop.expect(&[(1, "new")]);
}
