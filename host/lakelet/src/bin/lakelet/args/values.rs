//! Parsers of flag values. A bad value is refused here, so that the message names the flag.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use lakelet::contract::{DecimalSpelling, Millis, Names, Size, Spelled};

type Parsed<T> = Result<T, &'static str>;

pub type Pair = (String, String);

pub fn pair(text: &str) -> Parsed<Pair> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err("write a name, then =, then the value"),
    }
}

pub fn table(text: &str) -> Parsed<String> {
    if text.is_empty() {
        return Err("give a path or URL");
    }
    if Path::new(text).is_file() {
        return Err("this is a file, and a table is a folder; name the table first, then the files");
    }
    Ok(text.to_owned())
}

pub fn column(text: &str) -> Parsed<String> {
    match text.trim() {
        "" => Err("a column's name is missing"),
        name => Ok(name.to_owned()),
    }
}

/// The columns of a flag, if it was given.
pub fn given(columns: &[String]) -> Option<Names> {
    (!columns.is_empty()).then(|| columns.to_vec())
}

pub fn interval(text: &str) -> Parsed<Duration> {
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 3600);
    // To humantime `M` is months, but whoever types `5M` most likely means minutes.
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("the longest duration is 100 years"),
        Err(_) => Err("write a number and a unit, such as 500ms, 90s, 10min, 1h or 7d"),
    }
}

pub fn duration(text: &str) -> Parsed<Millis> {
    interval(text).map(Millis::from)
}

/// As in Paimon, `MB` means `MiB`.
pub fn size(text: &str) -> Parsed<Size> {
    let lower = text.trim().to_lowercase();
    let stem = lower.trim_end_matches(['i', 'b']);
    let binary = if stem.ends_with(char::is_alphabetic) { format!("{stem}ib") } else { stem.to_owned() };
    binary
        .parse::<ByteSize>()
        .map(|size| Size(size.as_u64()))
        .map_err(|_| "write a number and a unit, such as 256MiB or 2GiB")
}

pub fn delimiter(text: &str) -> Parsed<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [b'"' | b'\n' | b'\r'] => Err("a quote or a line break cannot separate fields"),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or the word tab"),
    }
}

pub fn decimal_mark(text: &str) -> Parsed<char> {
    match text {
        "." => Ok('.'),
        "," => Ok(','),
        _ => Err("give . or ,"),
    }
}

pub fn decimals(text: &str) -> Parsed<DecimalSpelling> {
    DecimalSpelling::parse_for("decimals", text).map_err(|_| "give base64 or digits")
}
