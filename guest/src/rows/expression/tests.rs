use std::sync::Arc;

use arrow_array::{Float64Array, Int32Array, StringArray};
use lakelet_contract::Parameter;

use super::*;
use crate::model::datum::Datum;
use crate::model::types::parse_columns;
use crate::rows::convert::to_text;

fn fields() -> Vec<Field> {
    parse_columns("n INT, x DOUBLE, s STRING").unwrap()
}

fn column(place: usize) -> ArrayRef {
    match place {
        0 => Arc::new(Int32Array::from(vec![Some(0), Some(5), None])),
        1 => Arc::new(Float64Array::from(vec![-0.0, f64::NAN, 1.5])),
        _ => Arc::new(StringArray::from(vec![Some("O'Brien"), Some("a,b"), None])),
    }
}

fn statement() -> Statement {
    let parameters = [("who", Parameter::from("O'Brien")), ("all", vec!["a,b", "%"].into())];
    Statement::new(parameters.map(|(name, value)| (name.to_owned(), value)).into(), 86_400_000)
}

fn spelled(values: &ArrayRef) -> String {
    let texts = to_text(values, &TypeKind::Int).unwrap();
    texts.iter().map(|text| text.unwrap_or("null")).collect::<Vec<_>>().join(" ")
}

fn values(text: &str) -> Result<String> {
    Ok(spelled(&statement().expression("where", text, &Columns::of(&fields()))?.evaluate(3, &column)?))
}

#[test]
fn expressions_have_duckdbs_values() {
    for (text, expected) in [
        ("n > 1 OR x = 1.5", "false true true"),
        ("n NOT IN (5, NULL)", "null false null"),
        ("x = 0", "true false false"),
        ("x > 1e300", "false true false"),
        ("n IS DISTINCT FROM 5 AND true", "true false true"),
        ("n * 1.50", "0.00 7.50 null"),
        ("n <> 0 AND 10 // n = 2", "false true null"),
        ("CASE WHEN n = 0 THEN -1 ELSE 10 // n END", "-1 2 null"),
        ("s = $who", "true false null"),
        ("s IN ($all)", "false true null"),
        ("current_date + n", "1970-01-02 1970-01-07 null"),
    ] {
        assert_eq!(values(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn a_wrong_expression_names_its_place() {
    for (text, expected) in [
        ("n > 1 AND m = 2", "at character 11 (m = 2): the table has no such column"),
        ("s = \"abc\"", "double quotes name a column"),
        ("n >", "at its end"),
        ("n / 2", "write a // b"),
        ("n + 9223372036854775807", "does not fit BIGINT"),
    ] {
        let message = values(text).unwrap_err().message;
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn an_assignment_refuses_what_does_not_fit_its_column() {
    let (fields, sides) = (fields(), fields());
    let columns = Columns::sides(&[("target", &fields), ("source", &sides)]);
    let set = |text: &str| {
        let all = statement().assignments("set", &[text.to_owned()], &fields, &columns)?;
        all[0].evaluate(3, &|place| column(place % 3)).map(|values| spelled(&values))
    };
    assert_eq!(set("target.n = source.n + target.n").unwrap(), "0 10 null");
    assert_eq!(set("n = source.n * 0.5").unwrap_err().place.row, Some(2));
    assert!(set("n = n").unwrap_err().message.contains("both sides have it"));
    assert!(set("n = 1, N = 2").unwrap_err().message.contains("set twice"));
}

#[test]
fn a_condition_tells_which_values_a_column_can_have() {
    let condition =
        statement().condition("where", "n IN (1, 2, 7) AND NOT (n < 1.5 OR s = '')", &Columns::of(&fields()));
    let (values, null) = condition.unwrap().test(true).values_of(0);
    assert_eq!((values.members(9), null), (Some(vec![Datum::Int(2), Datum::Int(7)]), false));
}
