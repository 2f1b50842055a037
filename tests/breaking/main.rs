//! Random input, kills, full disks, oversized files, and the stores of earlier versions.

mod answers;
mod faults;
mod formats;
mod limits;
mod plans;
mod streams;
mod texts;
