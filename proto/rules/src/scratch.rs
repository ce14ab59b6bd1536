//! The rule for files that are staged but never shown or published.

use mirage_types::{MountSpec, Result};

use crate::{Rules, Spelling};

/// A mount's `scratch` globs. They are read as those of [`Rules`] are.
#[derive(Default)]
pub struct Scratch(Rules);

impl Scratch {
    /// Those of a mount.
    pub fn of_mount(mount: &MountSpec) -> Result<Self> {
        let prefix = mount.prefix.clone();
        let globs = MountSpec { prefix, hide: mount.scratch.clone(), ..MountSpec::default() };
        Rules::of_mount(&globs, Spelling::Exact).map(Self)
    }

    /// Whether they cover a path, which is relative to the mount.
    pub fn fits(&self, key: &str) -> bool {
        self.0.hides(key)
    }
}
