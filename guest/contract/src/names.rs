//! How a name in the input finds its column, and the order of files. Hosts must agree with the component on both.

/// The ways to compare names, from the strictest to the loosest. The first that finds any column decides.
pub const NAME_SPELLINGS: [fn(&str) -> String; 3] = [str::to_owned, |name| name.trim().to_lowercase(), loose_name];

/// A name without its case or the spaces around it, and with spaces, `_` and `-` alike.
pub fn loose_name(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// The place of the first of `names` that `name` stands for.
pub fn find_name<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    NAME_SPELLINGS.iter().find_map(|spell| names.clone().position(|other| spell(other) == spell(name)))
}

/// A text that sorts as people count, with `part-9` before `part-10`. Stored plans of ingest rely on this order.
pub fn natural_key(name: &str) -> String {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padded = |run: &[u8]| match String::from_utf8_lossy(run) {
        digits if run[0].is_ascii_digit() => format!("{digits:0>20}"),
        text => text.into_owned(),
    };
    runs.map(padded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_spelling_wins() {
        let find = |name| find_name(name, ["row-kind", "Row_Kind", "row_kind"].into_iter());
        assert_eq!(["row_kind", "ROW_KIND", " row kind", "rowkind"].map(find), [Some(2), Some(1), Some(0), None]);
    }
}
