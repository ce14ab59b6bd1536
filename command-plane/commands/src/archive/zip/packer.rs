//! Writes the members of a zip archive to a stream.

use std::collections::HashSet;
use std::io::{Read, Write};

use flate2::write::DeflateEncoder;
use jiff::tz::TimeZone;
use mirage_runtime::{CHUNK, Input, Output, Result, Stat};
use zip::write::{FullFileOptions, StreamWriter};
use zip::{CompressionMethod, PreparedZipFile, ZipWriter};

use super::member::percent_saved;
use super::source::{Archive, failure};
use crate::archive::streams::{Counted, drain, read_up_to};
use crate::files::metadata;

pub(super) struct Packer {
    writer: ZipWriter<StreamWriter<Counted>>,
    zone: TimeZone,
    level: u32,
    pub stores_exact_times: bool,
}

impl Packer {
    pub fn new(output: Output, zone: TimeZone, level: u32) -> Self {
        Self { writer: ZipWriter::new_stream(output.into()), zone, level, stores_exact_times: true }
    }

    /// Copies an archive's comment, and the members whose names are not `dropped`.
    pub fn copy_from(&mut self, old: &mut Archive, dropped: &HashSet<String>) -> Result<()> {
        self.writer.set_raw_comment(old.reader.comment().into()).map_err(failure)?;
        for member in old.members.iter().filter(|member| !dropped.contains(&member.name)) {
            let stored = old.reader.by_index_raw(member.index).map_err(failure)?;
            self.writer.raw_copy_file(stored).map_err(failure)?;
        }
        Ok(())
    }

    fn options(&self, stat: &Stat) -> Result<FullFileOptions<'static, 'static>> {
        let time = metadata::modified(stat);
        let local = self.zone.to_datetime(time);
        let dos_time = zip::DateTime::from_date_and_time(
            local.year().cast_unsigned(),
            local.month().cast_unsigned(),
            local.day().cast_unsigned(),
            local.hour().cast_unsigned(),
            local.minute().cast_unsigned(),
            local.second().cast_unsigned(),
        );
        let options = FullFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .unix_permissions(stat.mode)
            .last_modified_time(dos_time.unwrap_or_default());
        match u32::try_from(time.as_second()) {
            Ok(second) if self.stores_exact_times => {
                options.with_extended_timestamp(Some(second), None, None).map_err(failure)
            }
            _ => Ok(options),
        }
    }

    /// Adds a directory or a link.
    pub fn add_without_content(&mut self, name: &str, stat: &Stat) -> Result<()> {
        let options = self.options(stat)?;
        match &stat.target {
            Some(target) => self.writer.add_symlink(name, target, options).map_err(failure),
            None => self.writer.add_directory(name, options).map_err(failure),
        }
    }

    fn deflated_size(&self, bytes: &[u8]) -> Result<u64> {
        let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::new(self.level));
        encoder.write_all(bytes)?;
        Ok(encoder.finish()?.len() as u64)
    }

    fn deflating(&self, stat: &Stat) -> Result<FullFileOptions<'static, 'static>> {
        let options = self.options(stat)?.compression_method(CompressionMethod::Deflated);
        Ok(options.compression_level(Some(self.level.into())))
    }

    /// Adds a file, and says by what percentage it shrank if it was deflated.
    pub fn add_file(&mut self, name: &str, stat: &Stat, mut input: Input) -> Result<Option<f64>> {
        let start = read_up_to(&mut input, CHUNK as u64)?;
        if input.peek()?.is_empty() {
            return self.add_small_file(name, stat, &start);
        }
        let is_deflated = self.level > 0;
        let options = if is_deflated { self.deflating(stat)? } else { self.options(stat)? };
        let may_need_zip64 = !input.stat().is_file()
            || input.stat().size.is_none_or(|size| size >= zip::ZIP64_BYTES_THR / 2);
        self.writer.start_file(name, options.large_file(may_need_zip64)).map_err(failure)?;
        let before = self.position();
        let size =
            drain(&mut start.as_slice().chain(input), |bytes| Ok(self.writer.write_all(bytes)?))?;
        self.writer.flush()?;
        let compressed_size = self.position().saturating_sub(before);
        Ok(is_deflated.then(|| percent_saved(size, compressed_size)))
    }

    /// A file that is at hand is deflated only if that makes it smaller.
    fn add_small_file(&mut self, name: &str, stat: &Stat, bytes: &[u8]) -> Result<Option<f64>> {
        let size = bytes.len() as u64;
        let deflated_size = self.deflated_size(bytes)?;
        let is_deflated = deflated_size < size;
        let options = if is_deflated { self.deflating(stat)? } else { self.options(stat)? };
        let file = PreparedZipFile::from_data(name, options, bytes).map_err(failure)?;
        self.writer.add_prepared_file(file).map_err(failure)?;
        Ok(is_deflated.then(|| percent_saved(size, deflated_size)))
    }

    fn position(&self) -> u64 {
        self.writer.get_ref().map_or(0, |stream| stream.get_ref().count)
    }

    pub fn finish(self) -> Result<()> {
        self.writer.finish().map_err(failure)?.into_inner().output.close()
    }
}
