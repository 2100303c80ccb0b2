//! The little SQL that rules need without a parser: where each one ends, and the commonest of them.

use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::rows::convert::quoted;

/// A word, something in quotes, or one other character.
struct Token<'a> {
    text: &'a str,
    span: Range<usize>,
}

impl Token<'_> {
    fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    fn within(&self, quote: &str) -> Option<String> {
        Some(self.text.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote))
    }

    fn name(&self) -> Option<String> {
        let is_word = self.text.starts_with(|c: char| c.is_alphabetic() || c == '_');
        is_word.then(|| self.text.to_owned()).or_else(|| self.within("\"")).or_else(|| self.within("`"))
    }
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut chars) = (Vec::new(), text.char_indices().peekable());
    while let Some((start, first)) = chars.next() {
        match first {
            _ if first.is_whitespace() => continue,
            '-' if text[start..].starts_with("--") => {
                chars.find(|(_, c)| *c == '\n');
                continue;
            }
            '/' if text[start..].starts_with("/*") => {
                chars.find(|&(at, _)| at > start + 2 && text[..at].ends_with('*') && text[at..].starts_with('/'));
                continue;
            }
            // A doubled quote stands for itself.
            '\'' | '"' | '`' => while chars.any(|(_, c)| c == first) && chars.next_if(|it| it.1 == first).is_some() {},
            _ => while in_word(first) && chars.next_if(|it| in_word(it.1)).is_some() {},
        }
        let span = start..chars.peek().map_or(text.len(), |it| it.0);
        tokens.push(Token { text: &text[span.clone()], span });
    }
    tokens
}

/// Cuts `column = expression, ...` into columns and the texts of their expressions.
pub fn definitions(text: &str) -> Result<Vec<(String, &str)>> {
    let mut depth = 0;
    let is_separator = |token: &Token| {
        depth += i64::from(token.is("(") || token.is("[")) - i64::from(token.is(")") || token.is("]"));
        depth == 0 && token.is(",")
    };
    let definition = |tokens: &[Token]| match tokens {
        [name, sign, rest @ ..] if sign.is("=") => Some((name.name()?, &text[sign.span.end..rest.last()?.span.end])),
        _ => None,
    };
    let all = tokens(text).split(is_separator).map(definition).collect::<Option<_>>();
    all.ok_or_else(|| Error::invalid(format!("expected `column = expression` but found {}", quoted(text))))
}

/// `CAST(column AS DATE)`, `date(column)`, or `strftime(column, 'format')`.
pub struct OfTime {
    pub column: String,
    pub span: Range<usize>,
    pub format: Option<String>,
}

pub fn of_time(text: &str) -> Option<OfTime> {
    let tokens = tokens(text);
    let [function, open, column, rest @ .., close] = &tokens[..] else { return None };
    let format = match rest {
        [] if function.is("date") => None,
        [word, kind] if function.is("cast") && word.is("as") && kind.is("date") => None,
        [comma, format] if function.is("strftime") && comma.is(",") => Some(format.within("'")?),
        _ => return None,
    };
    let values = ["null", "true", "false", "current_date", "current_timestamp", "localtimestamp"];
    let is_call = open.is("(") && close.is(")") && !values.iter().any(|value| column.is(value));
    Some(OfTime { column: column.name().filter(|_| is_call)?, span: column.span.clone(), format })
}
