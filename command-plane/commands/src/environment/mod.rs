//! The environment, the clock and the machine as a script sees them.

mod date;
mod env;
mod envsubst;
mod identity;
mod machine;
mod sleep;
mod timeout;
mod uuidgen;
mod which;
mod wrappers;

use mirage_runtime::Command;
pub(crate) use sleep::interval;

pub(crate) static COMMANDS: &[&Command] = &[
    &date::DATE,
    &env::ENV,
    &env::PRINTENV,
    &envsubst::ENVSUBST,
    &identity::GROUPS,
    &identity::ID,
    &identity::WHOAMI,
    &machine::ARCH,
    &machine::HOSTNAME,
    &machine::NPROC,
    &machine::UNAME,
    &sleep::SLEEP,
    &timeout::TIMEOUT,
    &uuidgen::UUIDGEN,
    &which::WHICH,
    &wrappers::NICE,
    &wrappers::NOHUP,
];
