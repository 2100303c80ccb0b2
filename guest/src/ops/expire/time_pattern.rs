//! Reads times as Java's `DateTimeFormatter` does, for the pattern letters that name a partition's time.

use chrono::NaiveDate;

/// Year, month, day, hour, minute, second, and a fraction that is left aside.
const LETTERS: &str = "yMdHmsS";

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Literal(char),
    /// A place in `LETTERS`, and the fewest and most digits.
    Field(usize, usize, usize),
}

#[derive(Clone, Debug)]
pub struct TimePattern(Vec<Token>);

impl TimePattern {
    /// Gives nothing for a pattern with other letters, without a whole date, or that Java would read otherwise.
    pub fn new(pattern: &str) -> Option<Self> {
        let (mut tokens, mut is_quoted) = (Vec::new(), false);
        let mut rest = pattern.chars().peekable();
        while let Some(c) = rest.next() {
            match c {
                '\'' if rest.next_if_eq(&'\'').is_none() => is_quoted = !is_quoted,
                '[' | ']' | '{' | '}' | '#' if !is_quoted => return None,
                c if is_quoted || !c.is_ascii_alphabetic() => tokens.push(Token::Literal(c)),
                c => {
                    let width = 1 + std::iter::from_fn(|| rest.next_if_eq(&c)).count();
                    let place = LETTERS.find(if c == 'u' { 'y' } else { c })?;
                    tokens.push(match (place, width) {
                        (0, 2 | 4) | (1..=5, 2) | (6, ..=9) => Token::Field(place, width, width),
                        (1..=5, 1) => Token::Field(place, 1, 2),
                        _ => return None,
                    });
                }
            }
        }
        let count =
            |wanted| tokens.iter().filter(|it| matches!(it, Token::Field(place, ..) if *place == wanted)).count();
        let is_whole = (0..LETTERS.len()).all(|place| count(place) == 1 || place >= 3 && count(place) == 0);
        // Java gives a field of one letter all the digits that it finds.
        let run_together = |pair: &[Token]| match *pair {
            [Token::Field(_, fewest, most), Token::Field(_, next_fewest, next_most)] => {
                fewest < most || next_fewest < next_most
            }
            _ => false,
        };
        (!is_quoted && is_whole && !tokens.windows(2).any(run_together)).then_some(Self(tokens))
    }

    /// Paimon's own: a date, perhaps with a time.
    pub fn usual() -> Vec<Self> {
        let fractions = (1..=9).map(|digits| format!("yyyy-M-d H:m:s.{}", "S".repeat(digits)));
        let patterns = ["yyyy-M-d".to_owned(), "yyyy-M-d H:m:s".to_owned()].into_iter().chain(fractions);
        patterns.filter_map(|pattern| Self::new(&pattern)).collect()
    }

    /// Milliseconds since 1970, taking the time to be UTC.
    pub fn read(&self, mut text: &str) -> Option<i64> {
        let mut fields = [0_u32; LETTERS.len()];
        for token in &self.0 {
            text = match *token {
                Token::Literal(c) => text.strip_prefix(c)?,
                Token::Field(place, fewest, most) => {
                    let digits = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
                    let value: u32 = text[..digits].parse().ok().filter(|_| digits >= fewest)?;
                    fields[place] = if (place, most) == (0, 2) { 2000 + value } else { value };
                    &text[digits..]
                }
            };
        }
        let [year, month, day, hour, minute, second, _] = fields;
        // Java has no year 0 under a pattern, and moves a day that its month lacks in one of two ways.
        let date = NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| text.is_empty() && year > 0)?;
        Some(date.and_hms_opt(hour, minute, second)?.and_utc().timestamp_millis())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_what_java_reads() {
        let (midnight, hour) = (1_772_323_200_000, 3_600_000);
        for (pattern, text, expected) in [
            ("yyyyMMdd", "20260301", Some(midnight)),
            ("yyMMddHH", "26030112", Some(midnight + 12 * hour)),
            ("uuuu-MM-dd'T'HH:mm", "2026-03-01T01:00", Some(midnight + hour)),
            ("d/M/yyyy", "1/3/2026", Some(midnight)),
            ("yyyy-MM-dd", "2026-02-31", None),
            ("yyyyMMdd", "00000101", None),
            ("yyyy-MM-dd", "2026-3-1", None),
            ("yyyyMMdd", "202603011", None),
            ("yyyyMMdd", "20261301", None),
            ("yyyyMMdd", "latest", None),
        ] {
            assert_eq!(TimePattern::new(pattern).unwrap().read(text), expected, "{text}");
        }
        for pattern in
            ["yyyy-MM", "yyyy-MMM-dd", "YYYY-MM-dd", "yyyy-MM-dd[ HH]", "yyyy-MM-dd'", "yyyyMd", "yyyy-MM-dd yy"]
        {
            assert!(TimePattern::new(pattern).is_none(), "{pattern}");
        }
    }
}
