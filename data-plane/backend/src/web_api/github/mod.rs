//! A repository on GitHub, through its REST API for git's own objects.
//!
//! Trees and blobs never change, so they are remembered by their hashes, and only the branch is asked
//! about again. A batch of changes becomes one commit on top of the branch as it then is.

mod address;
mod archive;
mod commit;
mod files;
mod kind;
mod objects;
mod plan;
mod service;

use address::Repository;
pub(crate) use kind::KIND;
