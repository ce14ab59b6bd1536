//! `tree`: reads a whole tree, puts it in order, and then draws it or prints it as JSON.

mod arrangement;
mod command;
mod drawing;
mod entry;
mod settings;

pub(crate) use command::TREE;
