//! The printf conversions, escapes and quoting that the shell and the commands share.
