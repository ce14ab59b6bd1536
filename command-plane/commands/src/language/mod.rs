//! Small languages. awk and jq are large enough to have crates of their own.

mod bc;
mod expr;
mod sed;

use mirage_runtime::Command;
pub use sed::check_sed_script;

pub(crate) static COMMANDS: &[&Command] = &[&bc::BC, &expr::EXPR, &sed::SED];
