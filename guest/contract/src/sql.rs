//! Columns in SQL, and the types that hold another database's values.

use crate::Column;

/// A name as a list of columns or a path takes it.
pub fn quoted_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The names, types and comments of these columns, as `table.create` takes them.
pub fn columns_sql<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let spelled = columns.into_iter().map(|column| {
        let comment = column.comment.as_ref().map(|text| format!(" COMMENT '{}'", text.replace('\'', "''")));
        let not_null = if column.nullable { "" } else { " NOT NULL" };
        format!("{} {}{not_null}{}", quoted_name(&column.name), column.r#type, comment.unwrap_or_default())
    });
    spelled.collect::<Vec<_>>().join(", ")
}

/// Paimon's decimals end at 38 digits, and have no more after the point than in all. Text holds the others.
pub fn decimal_type(precision: i32, scale: i32) -> String {
    let (precision, scale) = (precision.saturating_sub(scale.min(0)).max(scale), scale.max(0));
    if (1..=38).contains(&precision) { format!("DECIMAL({precision}, {scale})") } else { "STRING".to_owned() }
}

/// The type that holds every value of a MySQL type, which is spelled as in `int(10) unsigned`.
pub fn type_for_mysql(declared: &str) -> String {
    let declared = declared.trim().to_ascii_lowercase();
    let (name, rest) = declared.split_at(declared.find(['(', ' ']).unwrap_or(declared.len()));
    let arguments = rest.strip_prefix('(').and_then(|rest| rest.split(')').next()).unwrap_or_default();
    let argument = |place: usize| arguments.split(',').nth(place).and_then(|text| text.trim().parse::<i32>().ok());
    let kind = match (name, rest.contains("unsigned")) {
        ("tinyint" | "bool" | "boolean", false) => "TINYINT",
        ("tinyint", true) | ("smallint", false) | ("year", _) => "SMALLINT",
        ("smallint", true) | ("mediumint", _) | ("int" | "integer", false) => "INT",
        ("int" | "integer", true) | ("bigint", false) => "BIGINT",
        ("bit", _) if argument(0).unwrap_or(1) == 1 => "BOOLEAN",
        ("bit", _) if argument(0) < Some(64) => "BIGINT",
        ("bigint", true) | ("bit", _) => "DECIMAL(20, 0)",
        ("float", _) => "FLOAT",
        ("double" | "real", _) => "DOUBLE",
        ("decimal" | "numeric", _) => return decimal_type(argument(0).unwrap_or(10), argument(1).unwrap_or(0)),
        ("date", _) => "DATE",
        ("datetime", _) => return format!("TIMESTAMP({})", argument(0).unwrap_or(0).clamp(0, 6)),
        ("timestamp", _) => return format!("TIMESTAMP({}) WITH LOCAL TIME ZONE", argument(0).unwrap_or(0).clamp(0, 6)),
        ("geometry" | "point" | "linestring" | "polygon" | "vector", _) => "BYTES",
        _ if name.ends_with("blob") || name.ends_with("binary") => "BYTES",
        _ if name.starts_with("multi") || name.ends_with("collection") => "BYTES",
        // MySQL's TIME is a length of time, which may be negative or past a day.
        _ => "STRING",
    };
    kind.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mysql_type_gets_one_that_holds_its_extremes() {
        for (declared, expected) in [
            ("INT(10) UNSIGNED ZEROFILL", "BIGINT"),
            ("bigint unsigned", "DECIMAL(20, 0)"),
            ("tinyint(1)", "TINYINT"),
            ("decimal(65,30)", "STRING"),
            ("decimal(12, 2) unsigned", "DECIMAL(12, 2)"),
            ("enum('unsigned','blob')", "STRING"),
            ("bit(64)", "DECIMAL(20, 0)"),
            ("datetime(6)", "TIMESTAMP(6)"),
            ("time(3)", "STRING"),
            ("varbinary(8)", "BYTES"),
        ] {
            assert_eq!(type_for_mysql(declared), expected, "{declared}");
        }
        assert_eq!([decimal_type(3, -2), decimal_type(2, 5)], ["DECIMAL(5, 0)", "DECIMAL(5, 5)"]);
    }
}
