//! Spots rows that only look like a header, or like data.

use super::Row;
use crate::input::spelling::{is_null, is_typed};

/// A dash stands for a count, which has no unit.
const UNITS: &[&str] = &["-", "$", "€", "£", "%", "usd", "eur", "kg", "km", "cm", "mm", "ms", "pcs", "°c"];
const TOTALS: &[&str] = &["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"];

/// Whether a would-be header has numbers or dates just where the next row has them.
pub(super) fn looks_like_data(header: &Row, data: &[Row]) -> bool {
    let alike =
        |(ours, theirs): (&String, &String)| ours.is_empty() || theirs.is_empty() || is_typed(ours) == is_typed(theirs);
    !header.could_name(data) && data.first().is_none_or(|next| header.cells.iter().zip(&next.cells).all(alike))
}

/// Whether a would-be header has a single name, above a row of several values.
pub(super) fn looks_like_title(header: &Row, data: &[Row]) -> bool {
    header.cells.len() > 1 && header.used_width() == 1 && data.first().is_some_and(|next| next.filled() > 1)
}

/// Whether a single column has one more word below its would-be header, and then only numbers or dates.
pub(super) fn stands_above_header(header: &Row, data: &[Row]) -> bool {
    let [word, values @ ..] = data else { return false };
    let is_word = |row: &Row| !row.has_typed_cell() && row.cells.first().is_some_and(|cell| !is_null(cell));
    header.used_width() == 1 && is_word(word) && !values.is_empty() && values.iter().all(Row::has_typed_cell)
}

/// Whether the first row of `data` has units such as `kg` or `[m/s]` above columns of numbers, and little else.
pub(super) fn starts_with_units(data: &[Row], nulls: &[String]) -> bool {
    let [first, second, ..] = data else { return false };
    let is_unit = |cell: &str| {
        let bracketed =
            cell.starts_with(['[', '(']) && cell.ends_with([']', ')']) && cell.contains(char::is_alphabetic);
        bracketed || UNITS.contains(&cell.to_lowercase().as_str())
    };
    let pairs =
        || first.cells.iter().zip(&second.cells).filter(|(above, _)| !above.is_empty() && !nulls.contains(above));
    pairs().any(|(above, _)| is_unit(above)) && pairs().all(|(above, below)| !is_typed(above) && is_typed(below))
}

/// Whether the header goes on in the first row of `data`, as after a pandas `groupby` with several aggregates:
/// a name is repeated or spans empty cells, and each of its columns has a word above its numbers.
pub(super) fn continues_header(header: &Row, data: &[Row]) -> bool {
    let [first, below @ ..] = data else { return false };
    let has_subname = |column: usize| {
        let mut values = below.iter().filter_map(|row| row.cells.get(column)).filter(|it| !it.is_empty()).peekable();
        let is_word = first.cells.get(column).is_some_and(|cell| !cell.is_empty() && !is_null(cell));
        is_word && values.peek().is_some() && values.all(|value| is_typed(value))
    };
    let spans = |names: &[String]| !names[0].is_empty() && (names[1].is_empty() || names[0] == names[1]);
    !first.has_typed_cell()
        && header.cells.windows(2).zip(0..).any(|(names, at)| spans(names) && has_subname(at) && has_subname(at + 1))
}

pub(super) fn is_total_label(cell: &str) -> bool {
    cell.starts_with(['T', 'S', 'G', 't', 's', 'g'])
        && cell.len() <= 12
        && TOTALS.iter().any(|label| cell.trim_end_matches([':', ' ']).eq_ignore_ascii_case(label))
}

/// Whether the cells after a label such as "Total" are sums, in a row unlike the first row of data.
pub(super) fn looks_like_totals(cells: &[&str], first_row: &[String]) -> bool {
    let sums = || cells.iter().zip(first_row).skip(1);
    let unlike = first_row.first().is_some_and(|first| is_typed(first))
        || sums().any(|(cell, first)| cell.is_empty() && !first.is_empty() && !is_typed(first));
    unlike && sums().any(|(cell, _)| is_typed(cell)) && sums().all(|(cell, _)| cell.is_empty() || is_typed(cell))
}

/// Whether a row has words in its first cell and nothing else, where the first row of data has a number or a date.
pub(super) fn looks_like_note(cells: &[&str], first_row: &[String]) -> bool {
    let (Some((first, rest)), Some((above, rest_above))) = (cells.split_first(), first_row.split_first()) else {
        return false;
    };
    let is_unlike = is_typed(above) || first.contains(' ') && rest_above.iter().any(|cell| is_typed(cell));
    is_unlike
        && first.contains(char::is_alphabetic)
        && !is_typed(first)
        && rest_above.iter().any(|cell| !cell.is_empty())
        && rest.iter().all(|cell| cell.is_empty())
}
