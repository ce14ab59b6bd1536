//! A workspace as a directory, through FUSE.
