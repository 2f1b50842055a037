//! Writes memory: scans histories into the archive, embeds, forgets, checks.
//!
//! Writers take turns. Each commits to the archive before the index, and starts by finishing what an
//! earlier one left undone, so a kill at any moment costs only time.

mod check;
mod courier;
mod embed;
mod forget;
mod notes;
mod scan;
mod scope;

mod status;
mod survey;
mod writer;

pub use check::{Checked, check};
pub use embed::{Embedded, current_model, embed};
pub use forget::{Forgotten, Target, forget, was_forgotten};
pub use scan::{Scan, Scanned};
pub use status::{Status, status};

/// Told how much is done, and how much there is in all.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);
