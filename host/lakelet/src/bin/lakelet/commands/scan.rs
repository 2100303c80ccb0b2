//! `scan`: the rows of one snapshot.

use super::print::{self, Query, Subject};
use crate::args::Scan;
use crate::context::Context;
use crate::failure::Result;

pub fn run(args: &Scan, context: &Context) -> Result<()> {
    print::conclude(print_rows(args, context), &args.printing, context)
}

fn print_rows(args: &Scan, context: &Context) -> Result<()> {
    let query = Query::open(&args.at.target.table, Subject::Snapshot, &args.printing, context)?;
    let mut printer = print::printer(Subject::Snapshot, args.limit.is_some(), &args.printing, context);
    let query = query.at(&args.at.point).limit(args.limit);
    printer.print(&query, context)?;
    printer.finish(context)?;
    query.report(context);
    Ok(())
}
