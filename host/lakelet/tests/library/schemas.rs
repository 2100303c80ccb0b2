//! Schemas change under a writer that lives on.

use lakelet::{Columns, ErrorKind, Options, Settings, Table};

use crate::shop::Shop;

#[test]
fn a_deferred_merge_that_loses_to_a_rival_joins_the_next_transaction() {
    let shop = Shop::keyed();
    shop.table.merge_schema(Columns::Sql("ours INT".into()), &Settings::new().with("deferred", true)).unwrap();
    let mut writer = shop.table.writer(&Settings::new()).unwrap();
    let row = br#"{"id": 1, "status": "paid", "ours": 7}"#;
    writer.write_json_lines(row).unwrap();
    writer.keep_alive().unwrap();
    shop.open(&Options::new()).alter(&Settings::new().with("add-column", "theirs DATE")).unwrap();
    assert_eq!(writer.commit().unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(shop.data_files(), Vec::<String>::new());

    writer.abort().unwrap();
    writer.write_json_lines(row).unwrap();
    writer.commit().unwrap();
    let schema = shop.table.arrow_schema().unwrap();
    assert_eq!(
        schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>(),
        ["id", "status", "theirs", "ours"]
    );
    shop.expect(&[(1, "paid")]);
}

#[test]
fn if_not_exists_makes_a_table_and_then_opens_it_if_it_agrees() {
    let folder = tempfile::tempdir().unwrap();
    let create = |columns: &str, settings: Settings| {
        let settings = settings.with("if-not-exists", true).with("primary-key", "id");
        Table::create(folder.path().to_str().unwrap(), Columns::Sql(columns.into()), &settings, &Options::new())
    };
    let made = create("id INT, v STRING", Settings::new()).unwrap().describe().unwrap().into_inner();
    assert_eq!(create("id INTEGER, v STRING", Settings::new()).unwrap().describe().unwrap().into_inner(), made);
    assert_eq!(create("id INT", Settings::new()).unwrap_err().kind(), ErrorKind::AlreadyExists);
    let any_columns = Settings::new().with("match-columns", "any");
    create("id INT", any_columns.clone()).unwrap();
    assert_eq!(create("id INT", any_columns.with("option.bucket", 3)).unwrap_err().option(), Some("bucket"));
}

#[test]
fn if_not_exists_opens_a_branch_and_never_makes_one() {
    let folder = tempfile::tempdir().unwrap();
    let create = |settings: Settings, options: Options| {
        let settings = settings.with("if-not-exists", true);
        Table::create(folder.path().to_str().unwrap(), Columns::Sql("id INT".into()), &settings, &options)
    };
    let on_branch = || create(Settings::new(), Options::new().branch("b"));
    assert_eq!(on_branch().unwrap_err().setting(), Some("branch"));
    let main = create(Settings::new(), Options::new()).unwrap();
    assert_eq!(on_branch().unwrap_err().setting(), Some("branch"));
    main.create_branch("b", &Settings::new()).unwrap();
    on_branch().unwrap().alter(&Settings::new().with("add-column", "v INT")).unwrap();
    assert_eq!(on_branch().unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(main.describe().unwrap().columns.len(), 1);
    assert_eq!(
        create(Settings::new().with("branch", "b"), Options::new()).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}
