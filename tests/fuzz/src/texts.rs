//! Damages what users type.

use lakelet_guest::model::types::{parse_additions, parse_columns, parse_type};
use lakelet_guest::rows::convert::parse_value;
use lakelet_guest::rows::expression::{Columns, Statement};

use crate::damage::{damage, pick};
use crate::{Trial, guards};

const COLUMNS: [&str; 4] = [
    "id BIGINT NOT NULL, `a``é` DECIMAL(38, 10) DEFAULT -1.5 COMMENT 'it''s', c CHAR(3), b VARBINARY(8)",
    "m MAP<STRING NOT NULL, ARRAY<ROW<x INT, \"y z\" MULTISET<DATE>>>>, v VARIANT, image BLOB",
    "t TIMESTAMP(9) WITH LOCAL TIME ZONE DEFAULT '2024-01-01 00:00:00', u TIME(3), d DOUBLE PRECISION",
    "address.zip INT AFTER city, tags ARRAY<STRING> DEFAULT '[a, b]' FIRST",
];

/// What parses must also print as something that parses to the same.
pub fn types() -> Trial {
    Box::new(|random| {
        let mut bytes = pick(random, &COLUMNS).as_bytes().to_vec();
        damage(random, &mut bytes);
        let sql = String::from_utf8_lossy(&bytes);
        guards::name_subject(&sql);
        let Ok(fields) = parse_columns(&sql) else { return parse_additions(&sql).is_err() };
        for printed in fields.iter().map(|field| field.data_type.to_string()) {
            assert_eq!(parse_type(&printed).map(|again| again.to_string()), Ok(printed));
        }
        false
    })
}

const CONDITIONS: [&str; 6] = [
    "n IN (1, -2, NULL) AND NOT (x >= 1e3 OR d * 1.5 % 2 BETWEEN 0.5 AND '7') AND n // 2 IS DISTINCT FROM $1",
    "CASE n WHEN 0 THEN 'a' ELSE lpad(s, n, 'é') || substring(s FROM 2 FOR 1) END NOT ILIKE 'a\\_%' ESCAPE '\\'",
    "date_trunc('month', t + INTERVAL '1 day 2 hours') < now() - 3 * INTERVAL 1 YEAR OR year(t::DATE) = 2024",
    "r.a[1] = m['k'] OR coalesce(TRY_CAST(s AS DECIMAL(38, 37)), round(d, -1), 0) > cardinality(m)",
    "strftime(t AT TIME ZONE 'Europe/Berlin', '%Y-%j') = trim(BOTH 'x' FROM s) OR regexp_matches(s, '^(a|b)+$')",
    "EXTRACT(hour FROM t) = position('a' IN \"s\") OR epoch_ms(n) > TIMESTAMP '2024-01-01 00:00:00.123456789'",
];

const ROWS: [[&str; 2]; 7] = [
    ["0", "-9223372036854775808"],
    ["NaN", "-1e308"],
    ["0.01", "999999999999999999999999999999999999.99"],
    ["", "aé%"],
    ["0000-01-01 00:00:00", "9999-12-31 23:59:59"],
    [r#"{"a": []}"#, r#"{"a": [1, null]}"#],
    ["{}", r#"{"k": 1}"#],
];

/// Whatever binds is also run, and boiled down for skipping.
pub fn expressions() -> Trial {
    Box::new(|random| {
        let mut bytes = pick(random, &CONDITIONS).as_bytes().to_vec();
        damage(random, &mut bytes);
        let sql = String::from_utf8_lossy(&bytes);
        guards::name_subject(&sql);
        let columns =
            "n BIGINT, x DOUBLE, d DECIMAL(38, 2), s STRING, t TIMESTAMP, r ROW<a ARRAY<INT>>, m MAP<STRING, INT>";
        let Ok(fields) = parse_columns(columns) else { return true };
        let statement = Statement::new(vec![("1".to_owned(), 5.into())], 0);
        let Ok(condition) = statement.condition("where", &sql, &Columns::of(&fields)) else { return true };
        condition.test(true);
        condition.test(false);
        (0..2).any(|row| {
            let values = fields.iter().zip(ROWS).map(|(field, texts)| parse_value(texts[row], &field.data_type));
            let values: Vec<_> = values.flatten().collect();
            condition.matches(1, &|place| values[place].clone()).is_err()
        })
    })
}
