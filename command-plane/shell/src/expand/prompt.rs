//! The escapes of prompts, for `$PS4` and `${name@P}`.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{Dialect, Escape, strftime, strftime_room, time_zone, unescape_one};
use mirage_runtime::user;

use crate::state::{Opt, Run, Shell};
use crate::variables::decimal;

impl Shell {
    pub fn expand_prompt(&mut self, mut prompt: &[u8]) -> Run<Vec<u8>> {
        let mut text = Vec::new();
        let expands = self.has(Opt::PROMPTVARS);
        while let Some((before, after)) = prompt.split_once_str("\\") {
            text.extend_from_slice(before);
            prompt = after.get(1..).unwrap_or_default();
            let variable = |name| self.text(name).unwrap_or_default().into_owned();
            let meaning = match after {
                [b'0'..=b'7' | b'a' | b'e' | b'n' | b'r' | b'\\', ..] => {
                    if let Escape::Took(length) = unescape_one(&mut text, after, Dialect::AnsiC) {
                        prompt = &after[length..];
                    }
                    continue;
                }
                [b'[' | b']', ..] => continue,
                [b'D', b'{', rest @ ..] => {
                    let format;
                    (format, prompt) = rest.split_once_str("}").unwrap_or((rest, b""));
                    self.format_time(
                        if format.is_empty() { b"%X" } else { format },
                        Timestamp::now(),
                    )?
                }
                [b'd', ..] => self.format_time(b"%a %b %d", Timestamp::now())?,
                [b't', ..] => self.format_time(b"%H:%M:%S", Timestamp::now())?,
                [b'T', ..] => self.format_time(b"%I:%M:%S", Timestamp::now())?,
                [b'@', ..] => self.format_time(b"%I:%M %p", Timestamp::now())?,
                [b'A', ..] => self.format_time(b"%H:%M", Timestamp::now())?,
                [b'h' | b'H', ..] => variable("HOSTNAME"),
                [b'u', ..] => user::NAME.into(),
                [b'w', ..] => self.abbreviated(&self.files.cwd).into(),
                [b'W', ..] => last_name(self.abbreviated(&self.files.cwd).as_bytes()),
                [b's', ..] => last_name(&self.name),
                [b'j', ..] => decimal(self.shown_jobs().count()),
                [b'l', ..] => b"tty".into(),
                [b'v', ..] => b"5.2".into(),
                [b'V', ..] => b"5.2.15".into(),
                [b'!' | b'#', ..] => b"1".into(),
                [b'$', ..] => b"#".into(),
                _ => {
                    text.push(b'\\');
                    prompt = after;
                    continue;
                }
            };
            for byte in meaning {
                if expands && b"$`\\".contains(&byte) {
                    text.push(b'\\');
                }
                text.push(byte);
            }
        }
        text.extend_from_slice(prompt);
        if expands { self.expand_document(text.into()) } else { Ok(text) }
    }

    /// Formats `time` in the zone that an exported `$TZ` names.
    pub fn format_time(&self, format: &[u8], time: Timestamp) -> Run<Vec<u8>> {
        self.budget.reserve(strftime_room(format))?;
        let zone = time_zone(self.exported_text("TZ").as_deref());
        let mut text = Vec::new();
        strftime(&mut text, format, &time.to_zoned_datetime(zone));
        Ok(text)
    }
}

fn last_name(path: &[u8]) -> Vec<u8> {
    path.rsplit_str("/").next().filter(|name| !name.is_empty()).unwrap_or(path).into()
}
