//! What `dd` says on standard error when it is done.

use std::time::Duration;

use mirage_format::Spec;

use super::settings::Settings;

pub(super) struct Statistics {
    pub read: u64,
    pub written: u64,
    pub truncated: u64,
    pub elapsed: Duration,
}

impl Statistics {
    pub fn describe(&self, settings: &Settings<'_>) -> String {
        let mut text = format!("{} in\n", records(self.read, settings.input_block));
        text += &format!("{} out\n", records(self.written, settings.output_block));
        match self.truncated {
            0 => {}
            1 => text += "1 truncated record\n",
            count => text += &format!("{count} truncated records\n"),
        }
        if settings.status != "noxfer" {
            text += &transfer(self.written, self.elapsed.as_secs_f64());
        }
        text
    }
}

/// The counts of whole and partial blocks.
fn records(bytes: u64, block: u64) -> String {
    format!("{}+{} records", bytes / block, u8::from(!bytes.is_multiple_of(block)))
}

fn transfer(bytes: u64, seconds: f64) -> String {
    let amount = match bytes {
        1 => "byte".to_owned(),
        ..1000 => "bytes".to_owned(),
        1000..1024 => format!("bytes ({})", decimal(bytes as f64)),
        _ => format!("bytes ({}, {})", decimal(bytes as f64), binary(bytes as f64)),
    };
    let mut time = Vec::new();
    Spec::new(b'g', None).write_float(&mut time, seconds);
    let time = String::from_utf8_lossy(&time);
    let rate = decimal(bytes as f64 / seconds);
    format!("{bytes} {amount} copied, {time} s, {rate}/s\n")
}

fn decimal(bytes: f64) -> String {
    scaled(bytes, 1000.0, ["kB", "MB", "GB", "TB"])
}

fn binary(bytes: f64) -> String {
    scaled(bytes, 1024.0, ["KiB", "MiB", "GiB", "TiB"])
}

fn scaled(mut value: f64, base: f64, units: [&str; 4]) -> String {
    let mut unit = "B";
    for next in units {
        if value >= base {
            value /= base;
            unit = next;
        }
    }
    let decimals = usize::from(value < 9.95);
    format!("{value:.decimals$} {unit}")
}
