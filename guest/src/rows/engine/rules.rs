//! From a table's options to its sequence groups and each column's function.

use arrow_array::{Array, ArrayRef};

use super::DELETE;
use super::choose::Choice;
use super::collection::Collection;
use super::function::{self, Function};
use super::script::{ActionFilter, Script};
use crate::base::error::{Error, Result};
use crate::model::schema::{EngineKind, EngineOptions, Options, Schema};
use crate::model::types::Field;

/// The script of the columns outside any sequence group.
pub const UNGROUPED: usize = 0;

const DEFAULT_FUNCTION: &str = "fields.default-aggregate-function";
const AGGREGATION_REMOVES: &str = "aggregation.remove-record-on-delete";
const UPDATE_REMOVES: &str = "partial-update.remove-record-on-delete";
const GROUP_REMOVES: &str = "partial-update.remove-record-on-sequence-group";

#[derive(Clone, Debug)]
pub struct Rules {
    /// Partial-update, as opposed to aggregation.
    pub partial: bool,
    pub ignore_delete: bool,
    pub delete_removes_row: bool,
    pub key: Vec<usize>,
    /// The partition columns outside the key, which are merged like any other.
    partition: Vec<usize>,
    pub groups: Vec<Group>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub sequence: Vec<usize>,
    pub members: Vec<usize>,
    /// Whether a `-D` that the group admits deletes the whole row.
    pub deletes_row: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub field: Field,
    pub script: usize,
    pub function: Function,
    pub action_filter: ActionFilter,
}

/// What takes the place of a column's stored value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplacedBy {
    Nothing,
    Values,
    ValuesAndNulls,
}

impl Rules {
    pub fn new(schema: &Schema, merging: &EngineOptions) -> Result<Self> {
        let partial = merging.engine == EngineKind::PartialUpdate;
        let mut rules = Self {
            partial,
            ignore_delete: merging.ignore_delete,
            delete_removes_row: schema
                .options
                .flag(if partial { UPDATE_REMOVES } else { AGGREGATION_REMOVES }, false)?,
            key: schema.positions(&schema.primary_keys, "the primary key")?,
            partition: schema.positions(&schema.partition_keys, "the partition key")?,
            groups: Vec::new(),
            columns: Vec::new(),
        };
        rules.partition.retain(|place| !rules.key.contains(place));
        if partial {
            rules.read_groups(schema)?;
            rules.read_delete_mode(schema)?;
        }
        let columns = (0..schema.fields.len()).map(|place| rules.column(schema, merging, place));
        rules.columns = columns.collect::<Result<_>>()?;
        Ok(rules)
    }

    fn read_groups(&mut self, schema: &Schema) -> Result<()> {
        for key in schema.options.0.keys() {
            let Some(names) = key.strip_prefix("fields.").and_then(|rest| rest.strip_suffix(".sequence-group")) else {
                continue;
            };
            let sequence = places(schema, key, &mut names.split(','))?;
            let members = places(schema, key, &mut schema.options.names(key))?;
            let name = |place: usize| &schema.fields[place].name;
            let refuse = |place, reason| Options::fault(key, &format!("names `{}`{reason}", name(place)));
            for (index, &place) in members.iter().enumerate() {
                if members[..index].contains(&place) {
                    return Err(refuse(place, " twice"));
                }
            }
            for &place in sequence.iter().chain(&members) {
                if self.key.contains(&place) {
                    return Err(refuse(place, ", which is in the primary key"));
                }
                // Java's `PartialUpdateMergeFunction` lets groups share a sequence column, with results that depend on
                // the order of a hash map.
                if self.group_of(place).is_some() {
                    return Err(refuse(place, ", which is in another sequence group"));
                }
            }
            if let Some(&place) = sequence.iter().find(|&&place| schema.fields[place].data_type.kind.is_nested()) {
                let message = format!("this build cannot order `{key}` by the nested column `{}`", name(place));
                return Err(Error::unsupported(message).for_option(key));
            }
            self.groups.push(Group { sequence, members, deletes_row: false });
        }
        Ok(())
    }

    fn read_delete_mode(&mut self, schema: &Schema) -> Result<()> {
        let removing = places(schema, GROUP_REMOVES, &mut schema.options.names(GROUP_REMOVES))?;
        if self.ignore_delete && (self.delete_removes_row || !removing.is_empty()) {
            let key = if self.delete_removes_row { UPDATE_REMOVES } else { GROUP_REMOVES };
            return Err(Options::fault(key, "cannot go with `ignore-delete`"));
        }
        if self.delete_removes_row && !self.groups.is_empty() {
            let reason = format!("cannot go with sequence groups; use `{GROUP_REMOVES}`");
            return Err(Options::fault(UPDATE_REMOVES, &reason));
        }
        for place in removing {
            let Some(group) = self.groups.iter_mut().find(|group| group.sequence.contains(&place)) else {
                let reason = format!("names `{}`, which is not the sequence of a group", schema.fields[place].name);
                return Err(Options::fault(GROUP_REMOVES, &reason));
            };
            group.deletes_row = true;
        }
        Ok(())
    }

    fn group_of(&self, place: usize) -> Option<usize> {
        self.groups.iter().position(|group| group.sequence.contains(&place) || group.members.contains(&place))
    }

    fn column(&self, schema: &Schema, merging: &EngineOptions, place: usize) -> Result<Column> {
        let (options, field) = (&schema.options, &schema.fields[place]);
        let group = self.group_of(place);
        let script = group.map_or(UNGROUPED, |group| UNGROUPED + 1 + group);
        let column = |function, action_filter| Ok(Column { field: field.clone(), script, function, action_filter });
        let own = format!("fields.{}.aggregate-function", field.name);
        let named = [own.as_str(), DEFAULT_FUNCTION].into_iter().find_map(|key| Some((key, options.text(key)?)));
        if let Some((key, name)) = named {
            function::check_name(key, name)?;
        }

        let only_newest = ActionFilter { skips_late_rows: true, ..ActionFilter::default() };
        if self.key.contains(&place) || group.is_some_and(|group| self.groups[group].sequence.contains(&place)) {
            return column(Function::Choose(Choice::Always), only_newest);
        }
        let function = match named {
            _ if !self.partial && merging.sequence_fields.contains(&place) => Function::Choose(Choice::Last),
            None if group.is_some() => return column(Function::Choose(Choice::Last), only_newest),
            None => Function::Choose(Choice::LastNonNull),
            Some((key, name)) if self.partial && group.is_none() && name != "last_non_null_value" => {
                let reason = format!("needs `{}` to be in a sequence group, with partial-update", field.name);
                return Err(Options::fault(key, &reason));
            }
            Some((key, name)) => Function::new(key, name, field, options)?,
        };
        let ignore_retract = ignore_retract(field);
        let skips_retractions = options.flag(&ignore_retract, false)?;
        if skips_retractions && options.flag(AGGREGATION_REMOVES, false)? {
            return Err(Options::fault(&ignore_retract, &format!("cannot go with `{AGGREGATION_REMOVES}`")));
        }
        // Under `ignore-retract`, Java's `FieldIgnoreRetractAgg` wraps `collect` and hides its `aggReversed`.
        let appends_late_rows = named.is_some_and(|(_, name)| name == "collect") && !skips_retractions;
        column(function, ActionFilter { skips_late_rows: false, skips_retractions, appends_late_rows })
    }

    /// Refuses rules under which a merge could give a row the values of another partition than its folder's.
    pub fn check_partitions_stay(&self) -> Result<()> {
        for &place in &self.partition {
            let Column { field, function, .. } = &self.columns[place];
            if self.group_of(place).is_some() {
                let message = format!("the partition column `{}` cannot be in a sequence group", field.name);
                return Err(Error::unsupported(message).for_option("merge-engine"));
            }
            if !matches!(function, Function::Choose(_)) {
                let key = format!("fields.{}.aggregate-function", field.name);
                let message =
                    format!("a merge would change the partition column `{}`; set `{key}=last_value`", field.name);
                return Err(Error::unsupported(message).for_option(key));
            }
        }
        Ok(())
    }

    pub fn check_retraction(&self, kind: i8) -> Result<()> {
        if self.ignore_delete || self.delete_removes_row && (self.partial || kind == DELETE) {
            return Ok(());
        }
        if self.partial && self.groups.is_empty() {
            let reason = format!(
                "is partial-update, which takes no -U or -D row without `ignore-delete`, `{UPDATE_REMOVES}` \
                or a `fields.<column>.sequence-group`"
            );
            return Err(Options::fault("merge-engine", &reason));
        }
        let ways_out = match (self.partial, kind) {
            (false, DELETE) => format!("`ignore-delete` or `{AGGREGATION_REMOVES}`"),
            (_, DELETE) => "`ignore-delete`".to_owned(),
            _ => "`ignore-delete` or `ignore-update-before`".to_owned(),
        };
        if !self.partial && !self.partition.is_empty() {
            let reason = format!(
                "is aggregation, where a retraction would clear a partition column outside the primary key; set {ways_out}"
            );
            return Err(Options::fault("merge-engine", &reason));
        }
        for column in self.columns.iter().filter(|column| !self.partial || column.script != UNGROUPED) {
            let name = &column.field.name;
            if column.lacks_retraction() {
                let key = ignore_retract(&column.field);
                let message = format!("the function of `{name}` takes no -U or -D row; set `{key}`, {ways_out}");
                return Err(Error::invalid(message).for_option(key));
            }
            if !column.field.data_type.nullable && column.retracts_to_null(self.partial) {
                let message = format!(
                    "a -U or -D row could leave the NOT NULL column `{name}` null; allow nulls, or set {ways_out}"
                );
                return Err(Error::invalid(message).for_option("ignore-delete"));
            }
        }
        Ok(())
    }
}

impl Column {
    pub fn replaced_by(&self) -> ReplacedBy {
        match &self.function {
            Function::Choose(Choice::Always | Choice::Last) => ReplacedBy::ValuesAndNulls,
            Function::Choose(Choice::LastNonNull) | Function::Collection(Collection::Map | Collection::TimedMap(_)) => {
                ReplacedBy::Values
            }
            Function::Collection(Collection::Keyed(nested)) if !nested.partial => ReplacedBy::Values,
            _ => ReplacedBy::Nothing,
        }
    }

    /// An error's row is the index of its key.
    pub fn fold(&self, parts: &[&dyn Array], script: &Script) -> Result<ArrayRef> {
        if self.lacks_retraction()
            && let Some(key) = script.first_retraction()
        {
            let option = ignore_retract(&self.field);
            return Err(Options::fault(&option, "is not set, and the function takes no -U or -D row").at_index(key));
        }
        let folded = self.function.fold(&self.field.data_type.kind, parts, script, self.action_filter)?;
        let forbidden = folded.nulls().filter(|nulls| !self.field.data_type.nullable && nulls.null_count() > 0);
        match forbidden.and_then(|nulls| nulls.iter().position(|valid| !valid)) {
            Some(key) => Err(Error::invalid("the result is null, but the column is NOT NULL").at_index(key)),
            None => Ok(folded),
        }
    }

    fn lacks_retraction(&self) -> bool {
        !self.action_filter.skips_retractions && !self.function.retracts()
    }

    /// Partial-update starts from the values of a leading retraction, and aggregation from nulls.
    fn retracts_to_null(&self, partial: bool) -> bool {
        match self.function {
            Function::Choose(Choice::Always) => false,
            _ if self.action_filter.skips_retractions => !partial,
            Function::Choose(_) => true,
            Function::Sum => false,
            _ => !partial,
        }
    }
}

fn ignore_retract(field: &Field) -> String {
    format!("fields.{}.ignore-retract", field.name)
}

fn places(schema: &Schema, key: &str, names: &mut dyn Iterator<Item = &str>) -> Result<Vec<usize>> {
    names.map(|name| schema.position(name, &format!("`{key}`")).map_err(|error| error.for_option(key))).collect()
}
