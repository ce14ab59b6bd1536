//! Finding text in files.

mod grep;
mod haystacks;
mod rg;

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] =
    &[&grep::EGREP, &grep::FGREP, &grep::GREP, &grep::ZGREP, &rg::RG];
