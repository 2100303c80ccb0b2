//! From text to sqlparser's tree, within limits that keep its recursion shallow and its backtracking short.

use std::cell::{Cell, RefCell};

use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, InTarget, Subscript,
};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::source::Source;
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_TOKENS};
use crate::rows::convert::shortened;

type Parsed<T> = std::result::Result<T, ParserError>;

pub fn expression(source: &Source) -> Result<Expr> {
    run(source, &|parser, grammar| grammar.checked(parser.parse_expr()?))
}

/// `name = expression, ...`. A name may follow `side` and a dot.
pub fn definitions(source: &Source, side: Option<&str>) -> Result<Vec<(String, Expr)>> {
    run(source, &|parser, grammar| {
        parser.parse_comma_separated(|parser| {
            let mut name = parser.parse_identifier()?.value;
            if side.is_some_and(|side| side.eq_ignore_ascii_case(&name)) && parser.consume_token(&Token::Period) {
                name = parser.parse_identifier()?.value;
            }
            parser.expect_token(&Token::Eq)?;
            Ok((name, grammar.checked(parser.parse_expr()?)?))
        })
    })
}

fn run<T>(source: &Source, parse: &dyn Fn(&mut Parser, &Grammar) -> Parsed<T>) -> Result<T> {
    let grammar = Grammar::default();
    let tokens = tokens(source, &grammar)?;
    grammar.steps_left.set(8 * tokens.len());
    let parser = Parser::new(&grammar).with_recursion_limit(MAX_EXPRESSION_DEPTH + 2);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let parsed = parse(&mut parser, &grammar).and_then(|parsed| match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(parsed),
        next => parser.expected_ref("an operator or the end", next),
    });
    parsed.map_err(|error| {
        let first = source.text.split_whitespace().next().unwrap_or_default().to_ascii_uppercase();
        if matches!(&*first, "WHERE" | "SET") {
            return source.locate(Location::new(1, 1), Error::invalid(format!("leave out the word {first}")));
        }
        let (at, error) = grammar.fault.take().unwrap_or_else(|| match error {
            ParserError::RecursionLimitExceeded => (grammar.reached.get().0, too_deep()),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => restated(&message),
        });
        source.locate(at, error)
    })
}

/// sqlparser says "Expected: this, found: that at Line: 1, Column: 2".
fn restated(message: &str) -> (Location, Error) {
    let placed = message.rsplit_once(" at Line: ").and_then(|(cause, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((cause, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let (cause, at) = placed.unwrap_or((message, Location::empty()));
    let wanted = cause.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found"));
    (at, Error::invalid(wanted.map_or_else(|| shortened(cause), |(wanted, _)| format!("expected {wanted}"))))
}

pub fn too_deep() -> Error {
    Error::invalid(format!("an expression nests at most {MAX_EXPRESSION_DEPTH} levels deep"))
}

pub fn unsupported() -> Error {
    Error::invalid("expressions do not have this form of SQL")
}

/// Without spaces and comments.
fn tokens(source: &Source, grammar: &Grammar) -> Result<Vec<TokenWithSpan>> {
    let refuse = |at, message: &str| source.locate(at, Error::invalid(message));
    let read = Tokenizer::new(grammar, &source.text).tokenize_with_location();
    let mut read = read.map_err(|error| refuse(error.location, &error.message.to_lowercase()))?;
    read.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    if let Some(excess) = read.get(MAX_EXPRESSION_TOKENS) {
        let message = format!("an expression has at most {MAX_EXPRESSION_TOKENS} words, values and signs");
        return Err(refuse(excess.span.start, &message));
    }
    let (mut tokens, mut read) = (Vec::<TokenWithSpan>::new(), read.into_iter().peekable());
    let mut subscripts = 0;
    while let Some(TokenWithSpan { mut token, span }) = read.next() {
        let last = tokens.last().map_or(&Token::EOF, |it| &it.token);
        match &mut token {
            Token::Div if read.next_if(|it| it.token == Token::Div && it.span.start == span.end).is_some() => {
                token = Token::DuckIntDiv;
            }
            // The parser tries `a[1][1]` as a type, which it nests without counting.
            Token::LBracket if *last == Token::RBracket => subscripts += 1,
            Token::LBracket => subscripts = 0,
            Token::Word(word) => {
                let next = read.peek().map_or(&Token::EOF, |it| &it.token);
                match word.keyword {
                    Keyword::SELECT if *last == Token::LParen && begins_query(next) => {
                        return Err(refuse(
                            span.start,
                            "an expression cannot hold a query; list the values, as in IN (1, 2)",
                        ));
                    }
                    // The parser knows only TIMESTAMP WITH TIME ZONE, which is the same here.
                    Keyword::LOCAL if keyword_of(last) == Keyword::WITH => continue,
                    keyword if *last != Token::Period && is_syntax(keyword, next) => {}
                    _ => word.keyword = Keyword::NoKeyword,
                }
            }
            Token::LBrace => return Err(source.locate(span.start, unsupported())),
            _ => {}
        }
        if subscripts > MAX_EXPRESSION_DEPTH {
            return Err(source.locate(span.start, too_deep()));
        }
        tokens.push(TokenWithSpan { token, span });
    }
    Ok(tokens)
}

/// Whether it shows that a `select` before it is no column of that name.
fn begins_query(next: &Token) -> bool {
    use Token::*;
    matches!(next, Word(_) | Mul | Number(..) | SingleQuotedString(_) | Placeholder(_) | LParen)
}

fn keyword_of(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

/// Every other word of SQL is a plain name. So a column may be called `user`, and no query is ever parsed.
fn is_syntax(keyword: Keyword, next: &Token) -> bool {
    use Keyword::*;
    match keyword {
        AND | OR | NOT | IS | IN | BETWEEN | LIKE | ILIKE | ESCAPE | NULL | TRUE | FALSE | UNKNOWN | DISTINCT
        | FROM | FOR | CASE | WHEN | THEN | ELSE | END | AS | BOTH | LEADING | TRAILING | AT | TIME | ZONE | DATE
        | TIMESTAMP | TIMESTAMPTZ | PRECISION | CURRENT_DATE | CURRENT_TIMESTAMP | LOCALTIMESTAMP | YEAR | YEARS
        | QUARTER | MONTH | MONTHS | WEEK | WEEKS | DAY | DAYS | HOUR | HOURS | MINUTE | MINUTES | SECOND | SECONDS
        | MILLISECOND | MILLISECONDS | MICROSECOND | MICROSECONDS => true,
        DOUBLE => keyword_of(next) == PRECISION,
        WITH | WITHOUT => matches!(keyword_of(next), TIME | LOCAL),
        CAST | TRY_CAST | EXTRACT | POSITION | SUBSTRING | TRIM => *next == Token::LParen,
        INTERVAL => {
            matches!(next, Token::SingleQuotedString(_) | Token::Number(..) | Token::Placeholder(_) | Token::LParen)
        }
        _ => false,
    }
}

#[derive(Debug, Default)]
struct Grammar {
    /// The parser backtracks, which some nestings would make take for ever.
    steps_left: Cell<usize>,
    reached: Cell<Reached>,
    /// The parser would drop or reword an error of ours.
    fault: RefCell<Option<(Location, Error)>>,
}

impl Grammar {
    fn checked(&self, expr: Expr) -> Parsed<Expr> {
        self.check(&expr).map(|()| expr)
    }

    fn check(&self, expr: &Expr) -> Parsed<()> {
        check_depth(expr, 0).map_err(|error| {
            self.fault.replace(Some((start_of(expr).unwrap_or(self.reached.get().0), error)));
            ParserError::RecursionLimitExceeded
        })
    }

    /// A chain of AND or of OR is one node, with all but its first term in a tuple.
    fn chain(&self, parser: &mut Parser, first: &Expr, keyword: Keyword, precedence: u8) -> Parsed<Expr> {
        let mut rest = Vec::new();
        while parser.parse_keyword(keyword) {
            rest.push(parser.parse_subexpr(precedence)?);
        }
        let op = if keyword == Keyword::AND { BinaryOperator::And } else { BinaryOperator::Or };
        Ok(Expr::BinaryOp { left: first.clone().into(), op, right: Expr::Tuple(rest).into() })
    }
}

impl Dialect for Grammar {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword != Keyword::NoKeyword
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    fn supports_comma_separated_trim(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        let next = parser.peek_token_ref();
        self.reached.set(Reached(next.span.start));
        let Some(left) = self.steps_left.get().checked_sub(1) else {
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.steps_left.set(left);
        use Keyword::*;
        let is_operator = matches!(keyword_of(&next.token), AND | OR | IS | IN | WHEN | THEN | ELSE | END | AS | FROM);
        is_operator.then(|| parser.expected_ref("an expression", next))
    }

    /// DuckDB's order, on sqlparser's scale. Any other operator ends the expression.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        use Keyword::*;
        let after = keyword_of(&parser.peek_nth_token_ref(1).token);
        Some(Ok(match &parser.peek_token_ref().token {
            Token::Word(word) => match (word.keyword, after) {
                (OR, _) => 5,
                (AND, _) => 10,
                (IS, _) => 17,
                (IN | BETWEEN | LIKE | ILIKE, _) | (NOT, IN | BETWEEN | LIKE | ILIKE) => 19,
                (AT, TIME) => 41,
                _ => 0,
            },
            Token::Eq | Token::DoubleEq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq => 18,
            Token::StringConcat => 25,
            Token::Plus | Token::Minus => 30,
            Token::Mul | Token::Div | Token::DuckIntDiv | Token::Mod => 40,
            Token::DoubleColon => 50,
            _ => 0,
        }))
    }

    /// The parser's loop deepens the left side without recursion, but dropping the tree would recurse.
    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed<Expr>> {
        match (self.check(left), keyword_of(&parser.peek_token_ref().token)) {
            (Err(error), _) => Some(Err(error)),
            (_, keyword @ (Keyword::AND | Keyword::OR)) => Some(self.chain(parser, left, keyword, precedence)),
            // The parser knows `//` only in its own dialects.
            _ if parser.consume_token(&Token::DuckIntDiv) => Some(parser.parse_subexpr(precedence).map(|right| {
                Expr::BinaryOp { left: left.clone().into(), op: BinaryOperator::DuckIntegerDivide, right: right.into() }
            })),
            _ => None,
        }
    }
}

/// The start of the latest operand.
#[derive(Clone, Copy, Debug)]
struct Reached(Location);

impl Default for Reached {
    fn default() -> Self {
        Self(Location::empty())
    }
}

fn check_depth(expr: &Expr, depth: usize) -> Result<()> {
    if depth > MAX_EXPRESSION_DEPTH {
        return Err(too_deep());
    }
    operands(expr).ok_or_else(unsupported)?.into_iter().try_for_each(|operand| check_depth(operand, depth + 1))
}

/// Those of a function are its arguments. Gives nothing for a form that we do not know.
pub fn operands(expr: &Expr) -> Option<Vec<&Expr>> {
    Some(match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) | Expr::TypedString(_) => Vec::new(),
        Expr::IsFalse(expr)
        | Expr::IsNotFalse(expr)
        | Expr::IsTrue(expr)
        | Expr::IsNotTrue(expr)
        | Expr::IsNull(expr)
        | Expr::IsNotNull(expr)
        | Expr::IsUnknown(expr)
        | Expr::IsNotUnknown(expr)
        | Expr::Nested(expr)
        | Expr::UnaryOp { expr, .. }
        | Expr::Cast { expr, format: None, .. }
        | Expr::Extract { expr, .. } => vec![expr],
        Expr::Interval(interval) => vec![&interval.value],
        Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => match &**right {
            Expr::Tuple(rest) => [&**left].into_iter().chain(rest).collect(),
            _ => return None,
        },
        Expr::BinaryOp { left, right, .. }
        | Expr::IsDistinctFrom(left, right)
        | Expr::IsNotDistinctFrom(left, right)
        | Expr::AtTimeZone { timestamp: left, time_zone: right }
        | Expr::Position { expr: right, r#in: left } => vec![left, right],
        Expr::In { expr, target: InTarget::List(members), .. } => [&**expr].into_iter().chain(members).collect(),
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::Like { expr, pattern, escape_char, any: false, .. }
        | Expr::ILike { expr, pattern, escape_char, any: false, .. } => {
            [expr, pattern].into_iter().chain(escape_char).map(|it| &**it).collect()
        }
        Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
            [expr, from].into_iter().chain(substring_for).map(|it| &**it).collect()
        }
        Expr::Trim { expr, trim_what, trim_characters, .. } => {
            [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()).collect()
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let branches = conditions.iter().flat_map(|branch| [&branch.condition, &branch.result]);
            operand.as_deref().into_iter().chain(branches).chain(else_result.as_deref()).collect()
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            let steps = access_chain.iter().map(|step| match step {
                AccessExpr::Dot(expr) | AccessExpr::Subscript(Subscript::Index { index: expr }) => Some(expr),
                AccessExpr::Subscript(_) => None,
            });
            [Some(&**root)].into_iter().chain(steps).collect::<Option<_>>()?
        }
        Expr::Function(function) => match (&function.parameters, &function.args) {
            (FunctionArguments::None, FunctionArguments::None) => Vec::new(),
            (FunctionArguments::None, FunctionArguments::List(list))
                if list.duplicate_treatment.is_none() && list.clauses.is_empty() =>
            {
                let plain = list.args.iter().map(|argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
                    _ => None,
                });
                plain.collect::<Option<_>>()?
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// Those of columns, and not of their members.
pub fn names(expr: &Expr) -> Vec<&Ident> {
    match expr {
        Expr::Identifier(name) => vec![name],
        Expr::CompoundIdentifier(path) => path.iter().take(1).collect(),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let indexes = access_chain.iter().filter_map(|step| match step {
                AccessExpr::Subscript(Subscript::Index { index }) => Some(index),
                _ => None,
            });
            [&**root].into_iter().chain(indexes).flat_map(names).collect()
        }
        _ => operands(expr).into_iter().flatten().flat_map(names).collect(),
    }
}

/// Where its first name or value is. The tree does not keep the places of operators.
pub fn start_of(mut expr: &Expr) -> Option<Location> {
    let span: Span = loop {
        match expr {
            Expr::Identifier(name) => break name.span,
            Expr::CompoundIdentifier(names) => break names.first()?.span,
            Expr::Value(value) => break value.span,
            Expr::TypedString(typed) => break typed.value.span,
            Expr::Function(function) => break function.name.0.first()?.as_ident()?.span,
            Expr::Case { case_token, .. } => break case_token.0.span,
            Expr::Tuple(members) => expr = members.first()?,
            _ => expr = operands(expr)?.first()?,
        }
    };
    Some(span.start)
}
