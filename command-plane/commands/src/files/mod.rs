//! Commands that list, make, move and remove files.

mod attributes;
pub(crate) mod batch;
mod creation;
pub(crate) mod exclusion;
mod find;
mod listing;
pub(crate) mod lookup;
pub(crate) mod metadata;
pub(crate) mod names;
pub(crate) mod paths;
mod removal;
pub(crate) mod report;
pub(crate) mod sniff;
mod transfer;
pub(crate) mod traversal;
mod xargs;

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[
    &attributes::chmod::CHMOD,
    &attributes::chown::CHGRP,
    &attributes::chown::CHOWN,
    &attributes::touch::TOUCH,
    &attributes::meta::META,
    &attributes::truncate::TRUNCATE,
    &creation::mkdir::MKDIR,
    &creation::mktemp::MKTEMP,
    &find::FIND,
    &listing::df::DF,
    &listing::du::DU,
    &listing::ls::LS,
    &listing::stat::STAT,
    &listing::tree::TREE,
    &paths::basename::BASENAME,
    &paths::dirname::DIRNAME,
    &paths::readlink::READLINK,
    &paths::realpath::REALPATH,
    &removal::rm::RM,
    &removal::rmdir::RMDIR,
    &removal::shred::SHRED,
    &removal::unlink::UNLINK,
    &sniff::FILE,
    &transfer::cp::CP,
    &transfer::dd::DD,
    &transfer::install::INSTALL,
    &transfer::ln::LINK,
    &transfer::ln::LN,
    &transfer::mv::MV,
    &transfer::rename::RENAME,
    &transfer::rsync::RSYNC,
    &xargs::XARGS,
];
