//! Java stamps tags and data files with `LocalDateTime.now()`, and does not say in which zone.

use lakelet_contract::Millis;

/// How far a wall clock can be ahead of UTC, and how far behind.
pub const MOST_AHEAD: i64 = 14 * Millis::HOUR;
pub const MOST_BEHIND: i64 = 12 * Millis::HOUR;

/// Every zone's offset is a multiple of this.
const STEP: i64 = 15 * Millis::MINUTE;

/// The instant of a stamp. The time at which the store got the stamped file shows the zone.
pub fn instant(stamp: i64, modified: i64) -> i64 {
    let ahead = stamp.saturating_sub(modified).clamp(-MOST_BEHIND, MOST_AHEAD);
    stamp.saturating_sub((ahead + STEP / 2).div_euclid(STEP) * STEP)
}
