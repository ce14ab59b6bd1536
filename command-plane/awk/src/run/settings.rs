//! What follows from the special variables, worked out when one is assigned to.

use mirage_pattern::{char_len, escape_regex};

use super::{Machine, Run, fatal};
use crate::data::{NumberFormat, Splitter, Text, Value};
use crate::io::Terminator;
use crate::mode::Lint;
use crate::syntax::Special;

pub(crate) struct Settings {
    /// `CONVFMT`.
    pub conversion: NumberFormat,
    /// `OFMT`.
    pub output: NumberFormat,
    /// `OFS`.
    pub field_separator: Text,
    /// `ORS`.
    pub record_separator: Text,
    /// `SUBSEP`.
    pub subscript_separator: Text,
    pub terminator: Terminator,
    pub ignore_case: bool,
    /// `--csv`, which overrides the variables that say how input is split.
    pub is_csv: bool,
    /// Which of `FS`, `FPAT` and `FIELDWIDTHS` was assigned to last.
    splitting: Special,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            conversion: NumberFormat::default(),
            output: NumberFormat::default(),
            field_separator: " ".into(),
            record_separator: "\n".into(),
            subscript_separator: "\x1c".into(),
            terminator: Terminator::Byte(b'\n'),
            ignore_case: false,
            is_csv: false,
            splitting: Special::Fs,
        }
    }
}

fn is_one_character(text: &[u8]) -> bool {
    !text.is_empty() && char_len(text) == text.len()
}

impl Machine<'_, '_> {
    pub(super) fn set_defaults(&mut self) {
        for (special, text) in [
            (Special::Convfmt, "%.6g"),
            (Special::Ofmt, "%.6g"),
            (Special::Fs, " "),
            (Special::Fpat, "[^[:space:]]+"),
            (Special::Ofs, " "),
            (Special::Ors, "\n"),
            (Special::Rs, "\n"),
            (Special::Subsep, "\x1c"),
            (Special::Errno, ""),
            (Special::Filename, ""),
            (Special::Rt, ""),
            (Special::Fieldwidths, ""),
            (Special::Roundmode, "N"),
            (Special::Textdomain, "messages"),
        ] {
            *self.special(special) = text.into();
        }
        use Special::{Argind, Binmode, Fnr, Ignorecase, Nr, Rlength, Rstart};
        for special in [Argind, Binmode, Fnr, Ignorecase, Nr, Rlength, Rstart] {
            *self.special(special) = 0.into();
        }
        *self.special(Special::Lint) = usize::from(self.is_linting()).into();
        *self.special(Special::Prec) = Value::Number(f64::MANTISSA_DIGITS.into());
        *self.special(Special::InplaceEnable) = 1.into();
    }

    /// Reads all input as CSV from now on.
    pub(super) fn use_csv(&mut self) {
        self.settings.is_csv = true;
        self.settings.terminator = Terminator::Csv;
        self.record.set_splitter(Splitter::Csv);
        self.special_array(Special::Procinfo).borrow_mut().insert("CSV", 1.into());
    }

    /// Takes note of the new value of a special variable.
    #[cold]
    pub(super) fn apply(&mut self, special: Special) -> Run {
        let text = self.special_text(special);
        match special {
            Special::Convfmt => self.settings.conversion = NumberFormat::new(&text, self.budget)?,
            Special::Ofmt => self.settings.output = NumberFormat::new(&text, self.budget)?,
            Special::Nr | Special::Fnr => {
                if let Value::Number(count) = self.special(special) {
                    *count = count.trunc();
                }
            }
            Special::Ignorecase | Special::Fpat | Special::Fieldwidths | Special::Lint
                if !self.mode.has_extensions() =>
            {
                let name = &self.program.globals[special as usize];
                self.report("warning", format!("`{name}' is a gawk extension"))?;
            }
            Special::Lint if *text == *b"fatal" => self.mode.lint = Lint::Fatal,
            Special::Lint if self.special(special).is_true() => self.mode.lint = Lint::Warn,
            Special::Lint => self.mode.lint = Lint::Off,
            Special::Ors => self.settings.record_separator = text,
            Special::Subsep => self.settings.subscript_separator = text,
            Special::Ofs => {
                // Fields that have changed are joined by the separator of that time.
                self.whole_record()?;
                self.settings.field_separator = text;
            }
            Special::Fs | Special::Fpat | Special::Fieldwidths | Special::Rs
                if self.settings.is_csv =>
            {
                let name = &self.program.globals[special as usize];
                self.report("warning", format!("assignment to {name} has no effect with --csv"))?;
            }
            Special::Fs | Special::Fpat | Special::Fieldwidths => {
                self.settings.splitting = special;
                let name = &self.program.globals[special as usize];
                self.special_array(Special::Procinfo).borrow_mut().insert("FS", name[..].into());
                self.choose_splitter()?;
            }
            Special::Rs | Special::Ignorecase => {
                self.settings.ignore_case =
                    self.mode.has_extensions() && self.special(Special::Ignorecase).is_true();
                if !self.settings.is_csv {
                    self.choose_terminator()?;
                    self.choose_splitter()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn choose_terminator(&mut self) -> Run {
        let text = self.special_text(Special::Rs);
        let is_regex = matches!(self.special(Special::Rs), Value::Regex(_));
        self.settings.terminator = match *text {
            [] => Terminator::Paragraph,
            [byte] if !is_regex => Terminator::Byte(byte),
            [first, ..] if first.is_ascii() && !self.mode.has_extensions() => {
                Terminator::Byte(first)
            }
            _ => Terminator::Regex(self.regexes.compile(text, self.settings.ignore_case)?),
        };
        Ok(())
    }

    fn choose_splitter(&mut self) -> Run {
        let text = self.special_text(self.settings.splitting);
        let in_paragraphs = matches!(self.settings.terminator, Terminator::Paragraph);
        let splitter = match self.settings.splitting {
            Special::Fpat => {
                Splitter::Content(self.regexes.compile(text, self.settings.ignore_case)?)
            }
            Special::Fieldwidths => {
                Splitter::widths(&text).ok_or_else(|| fatal("invalid FIELDWIDTHS value"))?
            }
            // Without extensions, an empty `FS` leaves the record whole.
            _ if text.is_empty() && !self.mode.has_extensions() => Splitter::whole(),
            _ if in_paragraphs && is_one_character(&text) && *text != *b" " => {
                let either = [b"\n|".to_vec(), escape_regex(&text)].concat();
                Splitter::Separator(self.regexes.compile(either.into(), false)?)
            }
            _ => {
                let separator = self.special(Special::Fs).clone();
                self.splitter(separator)?
            }
        };
        self.record.set_splitter(splitter);
        Ok(())
    }

    /// What a value means as `FS`, or as the third argument of `split`.
    pub(crate) fn splitter(&mut self, separator: Value) -> Run<Splitter> {
        let is_regex = matches!(separator, Value::Regex(_));
        let text = separator.into_text(&self.settings.conversion);
        Ok(match *text {
            [] => Splitter::Characters,
            [b' '] if !is_regex => Splitter::Blanks,
            [byte] if !is_regex => Splitter::Byte(byte),
            _ => Splitter::Separator(self.regexes.compile(text, self.settings.ignore_case)?),
        })
    }
}
