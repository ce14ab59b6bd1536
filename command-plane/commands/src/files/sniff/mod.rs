//! Tells what a file holds from its first bytes, in the words of Debian's `file`.
//!
//! One ranged read serves every format but ELF, whose tables may lie anywhere in the file. To add a
//! format, write a function in the module of its kind and name it in that module's `RECOGNIZERS`.

mod archives;
mod command;
mod data;
mod documents;
mod elf;
mod encoding;
mod images;
mod language;
mod media;
mod sample;
mod signatures;
mod text;
mod verdict;

pub(super) use command::FILE;
pub(crate) use verdict::examine;
