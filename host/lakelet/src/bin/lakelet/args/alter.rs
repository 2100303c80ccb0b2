//! The help of `alter`, which lists the contract's changes.

use lakelet::contract::Verb;

use super::examples;

pub fn help() -> String {
    let changes = Verb::ALL.iter().map(|verb| format!("  {}\n      {}\n", usage(*verb), verb.doc().replace('`', "\"")));
    format!("Changes:\n{}\n{}", changes.collect::<String>(), examples::ALTER)
}

/// How a change is written on the command line.
pub fn usage(verb: Verb) -> String {
    let (name, subject) = (verb.name(), verb.subject());
    match (verb, verb.to()) {
        (Verb::AddColumn, _) => format!("{name} 'NAME TYPE [DEFAULT LITERAL] [COMMENT TEXT] [POSITION], ...'"),
        (Verb::Set, Some(to)) => format!("{name} {subject}={to}..."),
        (Verb::Unset, _) => format!("{name} {subject}..."),
        (_, Some(to)) => format!("{name} {subject} {to}"),
        (_, None) => format!("{name} {subject}"),
    }
}
