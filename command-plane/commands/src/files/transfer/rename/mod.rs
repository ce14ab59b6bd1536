//! `rename`: gives many files new names, by a Perl expression or by replacing a piece of text.

mod command;
mod expression;
mod substitution;
mod transliteration;

pub(crate) use command::RENAME;
