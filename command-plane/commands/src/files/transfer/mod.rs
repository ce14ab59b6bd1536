//! The commands that give a file a new place or a new name.

mod backup;
mod copier;
pub(super) mod cp;
pub(super) mod dd;
mod dd_settings;
pub(super) mod install;
pub(super) mod ln;
pub(super) mod mv;
mod placement;
pub(super) mod rename;
mod replacement;
pub(super) mod rsync;
