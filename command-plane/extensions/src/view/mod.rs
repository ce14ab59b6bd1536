//! Views that a `ViewProviderService` makes. It is given bytes and gives bytes, and names no path.

mod calls;
mod editing;
mod filesystem;

pub use filesystem::Provided;
