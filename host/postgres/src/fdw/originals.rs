//! The stored text of the values that a declared type may respell, such as `jsonb`, from a scan to the statement that
//! changes its rows. A plan carries only a row's `ctid` beside its values, so that says where the texts are.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::{Rc, Weak};

use pgrx::pg_sys::{EState, Index};

use crate::errors::{Code, raise};

/// A row's place in its scan, and the texts with their columns' indexes.
pub type Record = (u64, Vec<(usize, String)>);

pub struct Originals {
    /// The statement, and the table's number in it.
    owner: (*mut EState, Index),
    file: File,
    length: Cell<u64>,
}

thread_local! {
    static OPEN: RefCell<Vec<Weak<Originals>>> = const { RefCell::new(Vec::new()) };
}

fn or_raise<T>(result: io::Result<T>) -> T {
    result
        .unwrap_or_else(|error| raise(Code::ERRCODE_IO_ERROR, format!("lakelet cannot use a temporary file: {error}")))
}

impl Originals {
    pub fn begin(owner: (*mut EState, Index)) -> Rc<Self> {
        let originals = Rc::new(Self { owner, file: or_raise(tempfile::tempfile()), length: Cell::new(0) });
        OPEN.with_borrow_mut(|all| {
            all.retain(|other| other.strong_count() > 0);
            all.push(Rc::downgrade(&originals));
        });
        originals
    }

    pub fn of(owner: (*mut EState, Index)) -> Option<Rc<Self>> {
        OPEN.with_borrow(|all| all.iter().rev().filter_map(Weak::upgrade).find(|it| it.owner == owner))
    }

    /// Gives the record's address.
    pub fn add(&self, place: u64, texts: &[(usize, &str)]) -> u64 {
        let json = or_raise(serde_json::to_vec(&(place, texts)).map_err(Into::into));
        let address = self.length.replace(self.length.get() + 8 + json.len() as u64);
        or_raise(self.file.write_all_at(&[&(json.len() as u64).to_le_bytes(), &json[..]].concat(), address));
        address
    }

    pub fn get(&self, address: u64) -> Record {
        let mut length = [0; 8];
        or_raise(self.file.read_exact_at(&mut length, address));
        let mut json = vec![0; u64::from_le_bytes(length) as usize];
        or_raise(self.file.read_exact_at(&mut json, address + 8));
        or_raise(serde_json::from_slice(&json).map_err(Into::into))
    }
}
