//! Typed calls to git. Nothing here knows what a job should do next.

mod base;
mod checkout;
pub mod history;
mod index;
mod run;
pub mod settings;
mod status;
pub mod submodules;
mod version;

pub use base::Base;
pub use checkout::{Checkout, PROJECT_FILE, common_dir, git_dir, operation, project_root};
pub use index::{path_list, stage, with_index_of};
pub use run::{Output, Repo, left_by};
pub use status::{Change, Kind, Status, changed, changes, dirty_paths, touched_by};
pub use version::check_version;
