//! What `set -x` and `time` print.

use std::time::Duration;

use mirage_format::single_quote;
use mirage_pattern::char_len;

use super::redirect::descriptor_number;
use crate::state::{Flow, Opt, Run, Shell};
use crate::syntax::Timing;
use crate::variables::Item;

impl Shell {
    /// Prints `line` after `$PS4`, under `set -x`.
    #[inline]
    pub(super) fn trace(&mut self, line: impl FnOnce() -> Vec<u8>) -> Run<()> {
        if self.has(Opt::XTRACE) { self.write_trace(&line()) } else { Ok(()) }
    }

    fn write_trace(&mut self, line: &[u8]) -> Run<()> {
        let format = self.text("PS4").unwrap_or_default().into_owned();
        let status = self.status;
        let substituted = self.substituted;
        self.options.set(Opt::XTRACE, false);
        let prompt = self.expand_prompt(&format);
        self.options.set(Opt::XTRACE, true);
        self.status = status;
        self.substituted = substituted;
        let prompt = match prompt {
            Err(stop @ Flow::Stop(_)) => return Err(stop),
            other => other.unwrap_or(format),
        };
        let levels = prompt.get(..char_len(&prompt)).unwrap_or_default().repeat(self.indirection);
        let writer = self.files.descriptors.writer(self.trace_descriptor());
        // A trace that cannot be written does not stop the script.
        let _ = writer.write([&levels, &prompt, line, b"\n"].concat());
        Ok(())
    }

    /// The descriptor that `$BASH_XTRACEFD` names if that is open, or else standard error.
    fn trace_descriptor(&self) -> u32 {
        match self.text("BASH_XTRACEFD").and_then(|text| descriptor_number(&text)) {
            Some(number) if self.files.descriptors.get(number).is_some() => number,
            _ => 2,
        }
    }

    pub(super) fn trace_array(&mut self, left: &[u8], items: &[Item]) -> Run<()> {
        let shown = |item: &Item| match &item.key {
            Some(key) => [b"[", &single_quote(key)[..], b"]=", &single_quote(&item.value)].concat(),
            None => single_quote(&item.value),
        };
        self.trace(|| [left, b"(", &bstr::join(" ", items.iter().map(shown)), b")"].concat())
    }

    /// Processor time is not counted by script, so it shows as zero.
    pub(super) fn report_time(&self, timing: Timing, real: Duration) {
        let format = match timing {
            Timing::Posix => b"real %2R\nuser %2U\nsys %2S".into(),
            Timing::Formatted => {
                self.text("TIMEFORMAT").unwrap_or(b"\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS".into())
            }
        };
        let mut bytes = format.iter().copied().peekable();
        let mut text = Vec::new();
        while let Some(byte) = bytes.next() {
            if byte != b'%' || bytes.peek().is_none() || bytes.next_if_eq(&b'%').is_some() {
                text.push(byte);
                continue;
            }
            let digits = bytes
                .next_if(u8::is_ascii_digit)
                .map_or(3, |digit| usize::from(digit - b'0').min(3));
            let long = bytes.next_if_eq(&b'l').is_some();
            let (seconds, digits) = match bytes.next() {
                Some(b'R' | b'E') => (real.as_secs_f64(), digits),
                Some(b'U' | b'S') => (0.0, digits),
                Some(b'P') => (0.0, 2),
                _ => return self.warn("TIMEFORMAT: invalid format character"),
            };
            text.extend(format_seconds(seconds, digits, long).bytes());
        }
        if !text.is_empty() {
            text.push(b'\n');
            self.print_error(text);
        }
    }
}

/// A time that is cut to `digits` decimals. The `long` form also has minutes.
fn format_seconds(seconds: f64, digits: usize, long: bool) -> String {
    let scale = 10f64.powi(digits as i32);
    let seconds = (seconds * scale).floor() / scale;
    if long {
        format!("{}m{:.digits$}s", (seconds / 60.0).floor(), seconds % 60.0)
    } else {
        format!("{seconds:.digits$}")
    }
}
