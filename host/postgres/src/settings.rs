//! The server's settings that begin with `lakelet.`.

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};

static MEMORY_MIB: GucSetting<i32> = GucSetting::<i32>::new(256);
static THREADS: GucSetting<i32> = GucSetting::<i32>::new(2);

pub fn define() {
    let (memory, threads) =
        (c"The memory for the rows of each table that is written.", c"The threads of a large write.");
    GucRegistry::define_int_guc(
        c"lakelet.memory",
        memory,
        c"",
        &MEMORY_MIB,
        16,
        1 << 20,
        GucContext::Userset,
        GucFlags::UNIT_MB,
    );
    GucRegistry::define_int_guc(
        c"lakelet.threads",
        threads,
        c"",
        &THREADS,
        1,
        64,
        GucContext::Userset,
        GucFlags::default(),
    );
}

pub fn memory() -> u64 {
    (MEMORY_MIB.get() as u64) << 20
}

pub fn threads() -> usize {
    THREADS.get() as usize
}
