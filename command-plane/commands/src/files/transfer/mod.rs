//! The commands that give a file a new place or a new name.

mod backup;
mod copier;
pub(super) mod cp;
pub(super) mod dd;
pub(super) mod install;
mod links;
pub(super) mod ln;
pub(super) mod mv;
mod placement;
pub(super) mod rename;
mod replacement;
pub(super) mod rsync;
