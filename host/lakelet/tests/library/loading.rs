//! Files reach a table through `Load`.

use std::fs;
use std::sync::mpsc;

use lakelet::contract::DefinitionSettings;
use lakelet::{ErrorKind, InputOptions, Load, LoadEvent, NewColumns, Options, Reason, Settings, Table};

use crate::shop::Shop;

fn save(shop: &Shop, name: &str, text: &str) -> String {
    let path = shop.folder.path().join(name);
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

#[test]
fn a_load_makes_its_table_once_and_then_grows_it() {
    let shop = Shop::keyed();
    let (location, options) = (shop.folder.path().join("new").display().to_string(), Options::new());
    let (sender, made) = mpsc::channel();
    let load = |text: &str| {
        let (sender, key) = (sender.clone(), Some(vec!["id".to_owned()]));
        let load = Load::new([save(&shop, "a.csv", text)])
            .create(NewColumns::Inferred, DefinitionSettings { primary_key: key, ..Default::default() })
            .merge_schema(true)
            .on_event(move |event| {
                if let LoadEvent::Creating(table) = event {
                    sender.send(table.primary_key.clone()).unwrap();
                }
            });
        load.commit(&location, &options).unwrap()
    };
    assert_eq!(load("id,status\n1,new\n2,new\n").rows, 2);
    let grown = load("id,status,day\n1,paid,25.03.2024\n");
    assert_eq!((grown.snapshot, grown.schema.unwrap().changes.len()), (Some(2), 1));
    assert_eq!(made.try_iter().collect::<Vec<_>>(), [["id"]]);
    let columns = Table::open(&location, &options).unwrap().describe().unwrap().into_inner().columns;
    assert_eq!(columns.iter().map(|column| column.r#type.as_str()).collect::<Vec<_>>(), ["BIGINT", "STRING", "DATE"]);
}

#[test]
fn prepared_files_land_with_their_commit() {
    let shop = Shop::keyed();
    let input = InputOptions { delimiter: Some(b':'), no_header: true, ..Default::default() };
    let load = Load::new([save(&shop, "a.txt", "1:paid\n")]).input(input);
    let prepared = load.prepare(shop.path().to_str().unwrap(), &Options::new()).unwrap();
    shop.expect(&[]);
    shop.table.committer(&Settings::new()).unwrap().commit(&prepared.messages, &Settings::new()).unwrap();
    shop.expect(&[(1, "paid")]);
}

#[test]
fn an_error_has_its_file_line_and_column_and_nothing_lands() {
    let shop = Shop::keyed();
    let fail = |text| {
        let files = [save(&shop, "good.csv", "id,status\n1,paid\n"), save(&shop, "bad.csv", text)];
        let error = Load::new(&files).commit(shop.path().to_str().unwrap(), &Options::new()).unwrap_err();
        assert_eq!((error.kind(), error.input_file()), (ErrorKind::InvalidInput, Some(files[1].as_str())));
        assert!(error.to_string().starts_with(&files[1]), "{error}");
        error
    };
    let value = fail("id,status\n2,paid\n\nx,paid\n");
    assert_eq!((value.row(), value.column()), (Some(4), Some("id")));
    let column = fail("id,status,note\n2,paid,x\n");
    assert_eq!((column.reason(), column.column()), (Some(Reason::UnknownColumn), Some("note")));
    assert!(column.hint().unwrap().contains("--merge-schema"));
    assert_eq!(shop.data_files(), Vec::<String>::new());
}
