//! The conditions that mean the same to the component as to PostgreSQL.

use std::ptr::null_mut;

use arrow_schema::DataType;
use lakelet::contract::Parameter;
use lakelet_plugin::{Operator, Predicate};
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid};

use crate::pg;
use crate::values::write::spelled;
use crate::values::{Column, Element};

const MOST_MEMBERS: usize = 10_000;

pub struct Pushdown<'a> {
    pub columns: &'a [Column],
    pub scan: *mut pg_sys::PlanState,
    /// Without it, parameters have no values.
    pub is_running: bool,
}

/// The kind of parameter for a type's values.
unsafe fn kind_of(declared: Oid) -> Option<&'static str> {
    Some(match pg::base_type(declared, -1).0 {
        pg_sys::BOOLOID => "boolean",
        pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID => "integer",
        pg_sys::NUMERICOID => "decimal",
        pg_sys::TEXTOID | pg_sys::VARCHAROID => "text",
        pg_sys::DATEOID => "date",
        pg_sys::TIMESTAMPOID => "timestamp",
        pg_sys::TIMESTAMPTZOID => "instant",
        _ => return None,
    })
}

fn stored_kind(stored: &DataType) -> Option<&'static str> {
    Some(match stored {
        DataType::Boolean => "boolean",
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => "integer",
        DataType::Decimal128(..) => "decimal",
        DataType::Utf8 => "text",
        DataType::Date32 => "date",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Timestamp(..) => "instant",
        _ => return None,
    })
}

unsafe fn parameter(declared: Oid, value: Datum, wanted: &str) -> Option<Parameter> {
    let base = pg::base_type(declared, -1).0;
    let text = match kind_of(base).filter(|kind| *kind == wanted)? {
        // Whatever DateStyle and TimeZone say.
        "date" | "timestamp" | "instant" => pg::text(pg_sys::JsonEncodeDateTime(null_mut(), value, base, &0)),
        // NaN, the infinities and longer numbers would be compared as doubles.
        "decimal" => {
            Some(spelled(base, value)).filter(|it| it.len() <= 38 && it.ends_with(|c: char| c.is_ascii_digit()))?
        }
        _ => spelled(base, value),
    };
    Some(Parameter::typed(wanted, text))
}

unsafe fn operator(id: Oid, kind: &str, collation: Oid) -> Option<Operator> {
    let operator = match pg::text(pg_sys::get_opname(id)).as_str() {
        _ if id.to_u32() >= pg_sys::FirstNormalObjectId => return None,
        "=" => Operator::Equal,
        "<>" => Operator::Unequal,
        "<" => Operator::Less,
        "<=" => Operator::AtMost,
        ">" => Operator::Greater,
        ">=" => Operator::AtLeast,
        _ => return None,
    };
    // Paimon compares texts by their bytes.
    let is_alike = match operator {
        _ if kind != "text" => true,
        _ if collation == pg_sys::InvalidOid => false,
        Operator::Equal | Operator::Unequal => pg_sys::get_collation_isdeterministic(collation),
        _ => collation == pg_sys::C_COLLATION_OID,
    };
    is_alike.then_some(operator)
}

impl Pushdown<'_> {
    pub unsafe fn terms(&self, conditions: *mut pg_sys::List) -> Vec<Predicate> {
        pg::items(conditions).into_iter().filter_map(|condition| self.term(condition)).collect()
    }

    unsafe fn term(&self, node: *mut Node) -> Option<Predicate> {
        pg_sys::check_stack_depth();
        match (*node).type_ {
            NodeTag::T_BoolExpr => {
                let joined = &*node.cast::<pg_sys::BoolExpr>();
                match joined.boolop {
                    pg_sys::BoolExprType::AND_EXPR => Some(Predicate::All(self.terms(joined.args))),
                    pg_sys::BoolExprType::OR_EXPR => pg::items(joined.args)
                        .into_iter()
                        .map(|it| self.term(it))
                        .collect::<Option<_>>()
                        .map(Predicate::Any),
                    _ => None,
                }
            }
            NodeTag::T_NullTest => {
                let test = &*node.cast::<pg_sys::NullTest>();
                let (name, _) = self.column(test.arg.cast())?;
                let is_null = test.nulltesttype == pg_sys::NullTestType::IS_NULL;
                Some(if is_null { Predicate::IsNull(name) } else { Predicate::IsNotNull(name) })
            }
            NodeTag::T_OpExpr => {
                let call = &*node.cast::<pg_sys::OpExpr>();
                let [left, right] = pg::items(call.args)[..] else { return None };
                let ((name, kind), other) =
                    self.column(left).zip(Some(right)).or_else(|| self.column(right).zip(Some(left)))?;
                let operator = operator(call.opno, kind, call.inputcollid)?;
                let value = parameter(pg_sys::exprType(other), self.value(other)?, kind)?;
                Some(Predicate::Compare(name, if other == left { operator.mirrored() } else { operator }, value))
            }
            NodeTag::T_ScalarArrayOpExpr => {
                let call = &*node.cast::<pg_sys::ScalarArrayOpExpr>();
                let [left, right] = pg::items(call.args)[..] else { return None };
                let (name, kind) = self.column(left)?;
                operator(call.opno, kind, call.inputcollid).filter(|it| call.useOr && *it == Operator::Equal)?;
                let element = Element::of(pg_sys::exprType(right))?;
                let members = element.values(self.value(right)?).filter(|it| it.len() <= MOST_MEMBERS)?;
                let members = members.into_iter().flatten().map(|value| parameter(element.kind, value, kind));
                Some(Predicate::In(name, members.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    unsafe fn column(&self, mut node: *mut Node) -> Option<(String, &'static str)> {
        let seen_as = kind_of(pg_sys::exprType(node))?;
        while (*node).type_ == NodeTag::T_RelabelType {
            node = (*node.cast::<pg_sys::RelabelType>()).arg.cast();
        }
        let number = ((*node).type_ == NodeTag::T_Var).then(|| (*node.cast::<pg_sys::Var>()).varattno)?;
        let Column { attribute, field, .. } = self.columns.iter().find(|column| column.attribute.attnum == number)?;
        let is_alike = [kind_of(attribute.atttypid), stored_kind(field.data_type())] == [Some(seen_as); 2];
        is_alike.then(|| (field.name().clone(), seen_as))
    }

    /// Of an expression that is the same for all rows, unless it is null.
    unsafe fn value(&self, node: *mut Node) -> Option<Datum> {
        let varies = pg_sys::contain_var_clause(node)
            || pg_sys::contain_volatile_functions(node)
            || pg_sys::contain_subplans(node);
        if varies || !self.is_running && (*node).type_ != NodeTag::T_Const {
            return None;
        }
        let (expression, mut is_null) = (pg_sys::ExecInitExpr(node.cast(), self.scan), false);
        Some(pg_sys::ExecEvalExpr(expression, (*self.scan).ps_ExprContext, &mut is_null)).filter(|_| !is_null)
    }
}
