//! The declarations, by topic. Their comments are also the manual's, so they are whole sentences.

mod backup;
mod changes;
mod definition;
mod erase;
mod health;
mod history;
mod ingest;
mod reading;
mod upkeep;
mod writing;

pub use backup::*;
pub use changes::*;
pub use definition::*;
pub use erase::*;
pub use health::*;
pub use history::*;
pub use ingest::*;
pub use reading::*;
pub use upkeep::*;
pub use writing::*;

#[doc(hidden)]
pub const TOPICS: &[crate::declare::Topic] = &[
    definition::TOPIC,
    writing::TOPIC,
    ingest::TOPIC,
    changes::TOPIC,
    reading::TOPIC,
    upkeep::TOPIC,
    health::TOPIC,
    history::TOPIC,
    erase::TOPIC,
    backup::TOPIC,
];
