//! The environment, the clock, the processes and the machine as a script sees them.

mod cal;
mod clear;
mod date;
mod env;
mod envsubst;
mod flock;
mod getconf;
mod identity;
mod machine;
mod mkfifo;
mod pgrep;
mod ps;
mod ps_columns;
mod sleep;
mod timeout;
mod uuidgen;
mod watch;
mod which;
mod wrappers;

use mirage_runtime::Command;
pub(crate) use sleep::interval;

pub(crate) static COMMANDS: &[&Command] = &[
    &cal::CAL,
    &clear::CLEAR,
    &date::DATE,
    &env::ENV,
    &env::PRINTENV,
    &envsubst::ENVSUBST,
    &flock::FLOCK,
    &getconf::GETCONF,
    &identity::GROUPS,
    &identity::ID,
    &identity::WHOAMI,
    &machine::ARCH,
    &machine::HOSTNAME,
    &machine::NPROC,
    &machine::UNAME,
    &mkfifo::MKFIFO,
    &pgrep::PGREP,
    &pgrep::PKILL,
    &ps::PS,
    &sleep::SLEEP,
    &timeout::TIMEOUT,
    &uuidgen::UUIDGEN,
    &watch::WATCH,
    &which::WHICH,
    &wrappers::NICE,
    &wrappers::NOHUP,
];
