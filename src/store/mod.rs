//! The store: plain files that `cat` and `jq` can read, private to the user.
//!
//! Reading needs no lock, since every write is a rename. Writing needs a [`Txn`], which holds the
//! store's lock. A file that can't be parsed is an error that names it: it is never read as empty,
//! never overwritten, and stops no other job.

mod access;
pub mod file;
mod gates;
mod history;
mod layout;
mod line;
mod listing;
mod lock;
pub mod migrate;
mod root;
pub mod tick_failures;
pub mod tick_request;
mod txn;

pub use access::Unwritable;
pub use file::names_in;
pub use gates::GateSlots;
pub use layout::{ProjectDir, RunDir};
pub use line::LineEntry;
pub use listing::Listing;
pub use lock::Lock;
pub use root::Store;
pub use txn::Txn;
