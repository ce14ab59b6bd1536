//! Sound and video.

use bstr::ByteSlice;

use super::sample::{Recognizer, Sample};
use super::verdict::{UNKNOWN, Verdict};

pub(super) const RECOGNIZERS: &[Recognizer] =
    &[wave, avi, iso_media, matroska, id3, mp3, flac, ogg];

fn channels(count: u64) -> String {
    match count {
        1 => "mono".to_owned(),
        2 => "stereo".to_owned(),
        _ => format!("{count} channels"),
    }
}

fn kilohertz(rate: u64) -> String {
    format!("{} kHz", rate as f64 / 1000.0)
}

fn wave(sample: Sample<'_>) -> Option<Verdict> {
    const PCM: u64 = 1;
    sample.require(0, b"RIFF")?;
    sample.require(8, b"WAVE")?;
    let mut text = "RIFF (little-endian) data, WAVE audio".to_owned();
    if sample.has(12, b"fmt ") {
        if sample.little(20, 2)? == PCM {
            text += &format!(", Microsoft PCM, {} bit", sample.little(34, 2)?);
        }
        text += &format!(", {} {} Hz", channels(sample.little(22, 2)?), sample.little(24, 4)?);
    }
    Some(Verdict::binary(text, "audio/x-wav"))
}

fn avi(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"RIFF")?;
    sample.require(8, b"AVI ")?;
    let mut text = "RIFF (little-endian) data, AVI".to_owned();
    if sample.has(24, b"avih") {
        text += &format!(", {} x {}", sample.little(64, 4)?, sample.little(68, 4)?);
    }
    Some(Verdict::binary(text, "video/x-msvideo"))
}

fn iso_media(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(4, b"ftyp")?;
    let (brand, mime) = match sample.slice(8, 4)? {
        b"isom" => (", MP4 Base Media v1 [ISO 14496-12:2003]", "video/mp4"),
        b"mp41" => (", MP4 v1 [ISO 14496-1:ch13]", "video/mp4"),
        b"mp42" => (", MP4 v2 [ISO 14496-14]", "video/mp4"),
        b"M4A " => (", Apple iTunes ALAC/AAC-LC (.M4A) Audio", "audio/x-m4a"),
        b"M4V " => (", Apple iTunes Video (.M4V) Video", "video/x-m4v"),
        b"qt  " => (", Apple QuickTime movie, Apple QuickTime (.MOV/QT)", "video/quicktime"),
        b"heic" => (", HEIF Image HEVC Main or Main Still Picture Profile", "image/heic"),
        b"mif1" => (", HEIF Image", "image/heif"),
        b"avif" => (", AVIF Image", "image/avif"),
        _ => ("", infer::get(sample.bytes).map_or(UNKNOWN, |kind| kind.mime_type())),
    };
    Some(Verdict::binary(format!("ISO Media{brand}"), mime))
}

fn matroska(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"\x1a\x45\xdf\xa3")?;
    let header = sample.slice(0, 64).unwrap_or(sample.bytes);
    Some(if header.contains_str("webm") {
        Verdict::binary("WebM", "video/webm")
    } else {
        Verdict::binary("Matroska data", "video/x-matroska")
    })
}

fn id3(sample: Sample<'_>) -> Option<Verdict> {
    const HEADER: usize = 10;
    let [b'I', b'D', b'3', major @ 2..=4, minor, ..] = sample.bytes else { return None };
    let text = format!("Audio file with ID3 version 2.{major}.{minor}");
    // Each byte of the length holds seven bits.
    let digits = sample.slice(6, 4)?.iter();
    let length = digits.fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    let Some(bytes) = sample.bytes.get(HEADER + length..) else {
        // A tag with a large picture hides what follows it, which is nearly always MP3.
        return Some(Verdict::binary(text, "audio/mpeg"));
    };
    let rest = Sample { bytes, ..sample };
    Some(match mp3(rest).or_else(|| flac(rest)) {
        Some(inner) => {
            Verdict::binary(format!("{text}, contains: {}", inner.description), inner.mime)
        }
        None => Verdict::binary(text, UNKNOWN),
    })
}

fn mp3(sample: Sample<'_>) -> Option<Verdict> {
    const RATES_V1: [u32; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
    const RATES_V2: [u32; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
    const MODES: [&str; 4] = ["Stereo", "JntStereo", "2x Monaural", "Monaural"];
    let &[0xff, kind, rates, mode] = sample.slice(0, 4)? else { return None };
    let (version, bit_rates, sample_rates) = match kind {
        0xfa | 0xfb => (1, RATES_V1, [44_100, 48_000, 32_000]),
        0xf2 | 0xf3 => (2, RATES_V2, [22_050, 24_000, 16_000]),
        _ => return None,
    };
    let bit_rate = bit_rates.get(usize::from(rates >> 4).checked_sub(1)?)?;
    let sample_rate = kilohertz(*sample_rates.get(usize::from(rates >> 2 & 3))?);
    let mode = MODES[usize::from(mode >> 6)];
    let text = format!("MPEG ADTS, layer III, v{version}, {bit_rate} kbps, {sample_rate}, {mode}");
    Some(Verdict::binary(text, "audio/mpeg"))
}

fn flac(sample: Sample<'_>) -> Option<Verdict> {
    sample.require(0, b"fLaC")?;
    // The rate has 20 bits, the channels 3, the depth 5 and the count of samples 36.
    let packed = sample.big(18, 8)?;
    let rate = kilohertz(packed >> 44);
    let channels = channels((packed >> 41 & 0x7) + 1);
    let depth = (packed >> 36 & 0x1f) + 1;
    let length = match packed & ((1 << 36) - 1) {
        0 => "length unknown".to_owned(),
        count => format!("{count} samples"),
    };
    let text = format!("FLAC audio bitstream data, {depth} bit, {channels}, {rate}, {length}");
    Some(Verdict::binary(text, "audio/flac"))
}

fn ogg(sample: Sample<'_>) -> Option<Verdict> {
    const FIRST_PACKET: usize = 28;
    sample.require(0, b"OggS\0")?;
    Some(if sample.has(FIRST_PACKET, b"\x01vorbis") {
        let channels = channels(sample.little(39, 1)?);
        let rate = sample.little(40, 4)?;
        Verdict::binary(format!("Ogg data, Vorbis audio, {channels}, {rate} Hz"), "audio/ogg")
    } else if sample.has(FIRST_PACKET, b"OpusHead") {
        Verdict::binary("Ogg data, Opus audio", "audio/ogg")
    } else if sample.has(FIRST_PACKET, b"\x80theora") {
        Verdict::binary("Ogg data, Theora video", "video/ogg")
    } else {
        Verdict::binary("Ogg data", UNKNOWN)
    })
}
