//! Whether the waiting jobs will run, in what order, and for how much.

mod estimate;
mod forecast;
mod gates;
mod obstacles;
mod plan;
mod planned;
mod text;

pub use gates::try_gates;
pub use plan::Tonight;
pub use text::write;
