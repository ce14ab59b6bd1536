//! A directory of the host.
//!
//! No symbolic link is ever followed, so nothing outside the root can be reached, even while a name
//! is being swapped for a link: the kernel refuses links as a directory is opened, and every other
//! call names one entry of an open directory. (`cap-std` follows links that stay inside the root,
//! which would let a link get around the mode of a nested mount.)
//!
//! All calls run on blocking threads. A hop costs more than most of them, so each hop does as much as
//! it can: a whole lookup, a small file, hundreds of entries of a walk.

mod append;
mod attributes;
mod change;
mod directory;
mod handed;
mod place;
mod publish;
mod read;
mod rename;
mod replace;
mod root;
mod version;
mod walk;
mod writers;

pub(crate) use directory::Directory;
