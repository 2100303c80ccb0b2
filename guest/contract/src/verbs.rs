//! The changes that `table.alter` takes. The comments are also the command's help and the manual's.

use crate::declare::verbs;

verbs! {
    /// Adds columns, such as `note STRING DEFAULT 'x' COMMENT 'y', address.zip INT AFTER city`.
    AddColumn = "add-column" "COLUMNS";
    /// Drops a column.
    DropColumn = "drop-column" "COLUMN";
    /// Renames a column.
    RenameColumn = "rename-column" "COLUMN" to "NAME";
    /// Moves a column to `first`, `last`, `before NAME` or `after NAME`.
    MoveColumn = "move-column" "COLUMN" to "POSITION";
    /// Gives a column a wider type.
    SetType = "set-type" "COLUMN" to "TYPE";
    /// Allows nulls in a column.
    DropNotNull = "drop-not-null" "COLUMN";
    /// Sets a column's default to a SQL literal, such as `0`, `true` or `'text'`.
    SetDefault = "set-default" "COLUMN" to "LITERAL";
    /// Removes a column's default.
    DropDefault = "drop-default" "COLUMN";
    /// Stores a rule for later rows, such as `day = CAST(ts AS DATE)`. A new column gets the type of its expression.
    SetCompute = "set-compute" "RULE";
    /// Removes a column's rule. The column stays.
    DropCompute = "drop-compute" "COLUMN";
    /// Sets a column's comment. An empty text removes it.
    SetComment = "set-comment" "COLUMN" to "TEXT";
    /// Sets the table's comment. An empty text removes it.
    SetTableComment = "set-table-comment" "TEXT";
    /// Sets a table option.
    Set = "set" "KEY" to "VALUE";
    /// Removes a table option.
    Unset = "unset" "KEY";
}

impl Verb {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|verb| verb.name() == name)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|verb| verb.name())
    }
}
