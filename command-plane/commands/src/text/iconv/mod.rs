//! `iconv`.

mod charset;
mod command;
mod transliteration;

pub(super) use command::ICONV;
