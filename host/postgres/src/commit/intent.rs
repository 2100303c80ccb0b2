//! Files in the data folder that tell the background worker where there is work.
//!
//! Prepared rows never expire, so those of a transaction that fails must be aborted. Its *intent* lists them, and is
//! locked for as long as the transaction runs.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use lakelet::Message;
use serde::{Deserialize, Serialize};

use crate::remote::Target;

const FOLDER: &str = "pg_lakelet";
const VERSION: u32 = 1;
const INTENT: &str = "intent";
/// The database has an entry to look at.
pub const DUE: &str = "due";
/// The last visit to the database left work undone.
pub const RETRY: &str = "retry";

/// The first line. Each message follows with its length in eight bytes.
#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    target: Target,
}

pub struct Intent {
    path: PathBuf,
    file: File,
}

pub fn marker(database: u32, kind: &str) -> PathBuf {
    Path::new(FOLDER).join(format!("{database}.{kind}"))
}

pub fn mark(database: u32, kind: &str) -> io::Result<()> {
    fs::create_dir_all(FOLDER).and_then(|()| fs::write(marker(database, kind), kind))
}

/// All files, each with its database.
pub fn files() -> Vec<(u32, PathBuf)> {
    let named = |file: fs::DirEntry| Some((file.file_name().to_str()?.split_once('.')?.0.parse().ok()?, file.path()));
    fs::read_dir(FOLDER).into_iter().flatten().flatten().filter_map(named).collect()
}

pub fn is_intent(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == INTENT)
}

impl Intent {
    pub fn begin(database: u32, id: &str, target: &Target) -> io::Result<Self> {
        fs::create_dir_all(FOLDER)?;
        // Nobody may find it before it is locked.
        let (draft, path) = (Path::new(FOLDER).join(id), marker(database, &format!("{id}.{INTENT}")));
        let mut file = File::create_new(&draft)?;
        file.lock()?;
        file.write_all(
            format!("{}\n", serde_json::to_string(&Header { version: VERSION, target: target.clone() })?).as_bytes(),
        )?;
        fs::rename(draft, &path).map(|()| Self { path, file })
    }

    pub fn add(&mut self, message: &[u8]) -> io::Result<()> {
        self.file.write_all(&[&(message.len() as u64).to_le_bytes(), message].concat())
    }

    /// Gives nothing while its transaction runs.
    pub fn adopt(path: &Path) -> Option<Self> {
        let file = File::open(path).ok().filter(|file| file.try_lock().is_ok())?;
        Some(Self { path: path.into(), file })
    }

    /// What a crash has cut short is left out.
    pub fn contents(&mut self) -> Option<(Target, Vec<Message>)> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).ok()?;
        let (header, mut rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        let (header, mut messages) = (serde_json::from_slice::<Header>(header).ok()?, Vec::new());
        while let Some((length, after)) = rest.split_first_chunk()
            && let Some((message, after)) = after.split_at_checked(u64::from_le_bytes(*length) as usize)
        {
            messages.push(Message::from_bytes(message.to_vec()));
            rest = after;
        }
        (header.version == VERSION).then_some((header.target, messages))
    }

    pub fn remove(self) {
        // If it stays, the worker finds nothing to abort.
        let _ = fs::remove_file(self.path);
    }
}
