// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

use super::{Call, committed, quiet};

pub const OPERATIONS: &[(&str, Call)] = &[
    ("delete-where", |table, given| committed(table.delete_where(&given.settings())?)),
    ("update", |table, given| committed(table.update(&given.settings())?)),
    ("positions", |table, given| quiet(table.positions(&given.settings())?)),
    ("advance", |table, given| quiet(table.advance(&given.settings())?)),
    ("log", |table, given| quiet(table.log(&given.settings())?)),
    ("files", |table, given| quiet(table.files(&given.settings())?)),
    ("verify", |table, given| quiet(table.verify(&given.settings())?)),
    ("compact", |table, given| quiet(table.compact(&given.settings())?)),
    ("rescale", |table, given| quiet(table.rescale(&given.settings())?)),
    ("repair", |table, given| quiet(table.repair(&given.settings())?)),
    ("clean", |table, given| quiet(table.clean(&given.settings())?)),
    ("health", |table, given| quiet(table.health(&given.settings())?)),
    ("needs", |table, given| quiet(table.needs(&given.settings())?)),
    ("maintain", |table, given| quiet(table.maintain(&given.settings())?)),
    ("expire", |table, given| quiet(table.expire(&given.settings())?)),
    ("rollback", |table, given| quiet(table.rollback(&given.settings())?)),
    ("create-tag", |table, mut given| quiet(table.create_tag(&given.require("name")?, &given.settings())?)),
    ("delete-tag", |table, mut given| quiet(table.delete_tag(&given.require("name")?, &given.settings())?)),
    ("tags", |table, given| quiet(table.tags(&given.settings())?)),
    ("create-branch", |table, mut given| quiet(table.create_branch(&given.require("name")?, &given.settings())?)),
    ("delete-branch", |table, mut given| quiet(table.delete_branch(&given.require("name")?, &given.settings())?)),
    ("branches", |table, given| quiet(table.branches(&given.settings())?)),
    ("fast-forward", |table, mut given| quiet(table.fast_forward(&given.require("name")?, &given.settings())?)),
    ("consumers", |table, given| quiet(table.consumers(&given.settings())?)),
    ("delete-consumer", |table, mut given| quiet(table.delete_consumer(&given.require("name")?, &given.settings())?)),
    ("erase", |table, given| quiet(table.erase(&given.settings())?)),
];
