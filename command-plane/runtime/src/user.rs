//! The one user of a workspace, who runs every script and owns every file.
//!
//! It is `root` because modes do not restrict a script. Only mounts and path rules do.

/// The name of the user, and of its group.
pub const NAME: &str = "root";

/// The number of the user, and of its group.
pub const ID: u32 = 0;
