//! Valid SQL that nobody means, and that would choose the wrong rows without an error.

use sqlparser::ast::{BinaryOperator, Expr, Value};

use crate::base::error::{Error, Result};

pub fn check(left: &Expr, op: &BinaryOperator, right: &Expr) -> Result<()> {
    let has_null = [left, right].iter().any(|side| matches!(side, Expr::Value(it) if it.value == Value::Null));
    let message = match (op, left) {
        (BinaryOperator::Eq, _) if has_null => "nothing equals NULL; write IS NULL".to_owned(),
        (BinaryOperator::NotEq, _) if has_null => "nothing differs from NULL; write IS NOT NULL".to_owned(),
        (BinaryOperator::Minus, Expr::BinaryOp { left: first, op: BinaryOperator::Minus, right: second })
            if let [Some(4), Some(1 | 2), Some(1 | 2)] | [Some(2), Some(2), Some(4)] =
                [&**first, &**second, right].map(digits) =>
        {
            format!("this is a subtraction; a date needs single quotes, as in '{first}-{second}-{right}'")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(message))
}

/// How many digits a whole number is written with.
fn digits(expr: &Expr) -> Option<usize> {
    let Expr::Value(it) = expr else { return None };
    let Value::Number(text, _) = &it.value else { return None };
    text.bytes().all(|byte| byte.is_ascii_digit()).then_some(text.len())
}
