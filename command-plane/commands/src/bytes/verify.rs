//! Checking files against a list of sums, as `sha256sum -c` does.

use bstr::{BStr, ByteSlice};
use mirage_runtime::{Context, Errno, Result, lines};

use super::algorithm::Algorithm;
use super::digest::escaped;
use crate::text::operands::Opener;

/// The algorithms that a list may use.
#[derive(Clone, Copy)]
pub(super) enum Accepted {
    /// This one. For BLAKE2b, each line has a length of its own.
    Only(Algorithm),
    /// Any that a line names in its tag.
    Tagged,
    /// Any SHA, which the length of a sum tells. Where two have the same length, this one is meant.
    Sha { preferred: Algorithm },
}

impl Accepted {
    fn includes(self, algorithm: Algorithm) -> bool {
        match (self, algorithm) {
            (Self::Only(Algorithm::Blake2b { .. }), Algorithm::Blake2b { .. })
            | (Self::Tagged, _) => true,
            (Self::Only(only), _) => algorithm == only,
            (Self::Sha { .. }, _) => {
                !matches!(algorithm, Algorithm::Md5 | Algorithm::Blake2b { .. })
            }
        }
    }

    /// The algorithm of a line that has no tag, and a sum of so many digits.
    fn for_untagged(self, digits: usize) -> Option<Algorithm> {
        use Algorithm::{Blake2b, Sha1, Sha224, Sha256, Sha384, Sha512};
        match self {
            Self::Only(Blake2b { .. }) => Algorithm::blake2b(digits * 4),
            Self::Only(only) => Some(only),
            Self::Tagged => None,
            Self::Sha { preferred } => [preferred, Sha1, Sha224, Sha256, Sha384, Sha512]
                .into_iter()
                .find(|sha| sha.digits() == digits),
        }
    }
}

/// What is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Report {
    Nothing,
    Failures,
    Files,
    FilesAndBadLines,
}

/// How lists are checked.
pub(super) struct Check {
    pub accepted: Accepted,
    pub report: Report,
    /// Whether a badly formed line is a failure.
    pub is_strict: bool,
    pub ignores_missing: bool,
}

/// One line of a list.
struct Claim<'a> {
    algorithm: Algorithm,
    sum: &'a [u8],
    name: Vec<u8>,
}

#[derive(Default)]
struct Tally {
    well_formed: u64,
    malformed: u64,
    unreadable: u64,
    different: u64,
    matched: u64,
}

fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut name = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        if byte != b'\\' {
            name.push(byte);
            continue;
        }
        match text.split_off_first()? {
            b'\\' => name.push(b'\\'),
            b'n' => name.push(b'\n'),
            b'r' => name.push(b'\r'),
            _ => return None,
        }
    }
    Some(name)
}

impl<'a> Claim<'a> {
    fn parse(line: &'a [u8], accepted: Accepted) -> Option<Self> {
        let mut line = line.trim_ascii_start();
        let is_escaped = line.starts_with(b"\\");
        if is_escaped {
            line = &line[1..];
        }
        let mut claim =
            Self::parse_tagged(line, accepted).or_else(|| Self::parse_untagged(line, accepted))?;
        if is_escaped {
            claim.name = unescape(&claim.name)?;
        }
        let is_sum = claim.sum.len() == claim.algorithm.digits()
            && claim.sum.iter().all(u8::is_ascii_hexdigit);
        (is_sum && !claim.name.is_empty()).then_some(claim)
    }

    /// Reads `TAG (NAME) = SUM`.
    fn parse_tagged(line: &'a [u8], accepted: Accepted) -> Option<Self> {
        let (tag, rest) = line.split_once_str("(")?;
        let algorithm = Algorithm::of_tag(tag.trim_ascii_end())?;
        let (name, rest) = rest.rsplit_once_str(")")?;
        let sum = rest.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start();
        accepted.includes(algorithm).then(|| Self { algorithm, sum, name: name.to_vec() })
    }

    /// Reads `SUM  NAME` or `SUM *NAME`, where the mark before the name may be left out.
    fn parse_untagged(line: &'a [u8], accepted: Accepted) -> Option<Self> {
        let (sum, rest) = line.split_at(line.find_byteset(b" \t")?);
        let name = match &rest[1..] {
            [b' ' | b'*', name @ ..] => name,
            name => name,
        };
        Some(Self { algorithm: accepted.for_untagged(sum.len())?, sum, name: name.to_vec() })
    }
}

impl Check {
    /// Checks every list, and gives the exit status.
    pub fn run(&self, ctx: &mut Context<'_>, lists: &[&[u8]]) -> Result<u8> {
        let mut status = 0;
        for list in lists {
            let passed = self.check_list(ctx, list);
            if ctx.attempt(list.as_bstr(), passed)? != Some(true) {
                status = 1;
            }
        }
        Ok(status)
    }

    fn check_list(&self, ctx: &mut Context<'_>, list: &[u8]) -> Result<bool> {
        let mut input = ctx.input(list)?;
        let mut tally = Tally::default();
        let mut number = 0u64;
        let list = if list == b"-" { b"'standard input'".as_bstr() } else { list.as_bstr() };
        while let Some(block) = input.block(b'\n')? {
            let mut claims = Vec::new();
            for line in lines(&block, b'\n') {
                number += 1;
                let line = line.strip_suffix(b"\r").unwrap_or(line);
                if line.is_empty() || line.starts_with(b"#") {
                    continue;
                }
                if let Some(claim) = Claim::parse(line, self.accepted) {
                    claims.push(claim);
                    continue;
                }
                tally.malformed += 1;
                if self.report == Report::FilesAndBadLines {
                    ctx.warn(format_args!("{list}: {number}: improperly formatted checksum line"))?;
                }
            }
            self.check_claims(ctx, &claims, &mut tally)?;
        }
        self.summarize(ctx, list, &tally)?;
        let has_faults =
            tally.unreadable > 0 || tally.different > 0 || (self.is_strict && tally.malformed > 0);
        Ok(tally.matched > 0 && !has_faults)
    }

    fn summarize(&self, ctx: &mut Context<'_>, list: &BStr, tally: &Tally) -> Result<()> {
        if tally.well_formed == 0 {
            return ctx.warn(format_args!("{list}: no properly formatted checksum lines found"));
        }
        if self.report == Report::Nothing {
            return Ok(());
        }
        for (count, singular, plural, fault) in [
            (tally.malformed, "line is", "lines are", "improperly formatted"),
            (tally.unreadable, "listed file", "listed files", "could not be read"),
            (tally.different, "computed checksum", "computed checksums", "did NOT match"),
        ] {
            if count > 0 {
                let subject = if count == 1 { singular } else { plural };
                ctx.warn(format_args!("WARNING: {count} {subject} {fault}"))?;
            }
        }
        if self.ignores_missing && tally.matched == 0 {
            ctx.warn(format_args!("{list}: no file was verified"))?;
        }
        Ok(())
    }

    fn check_claims(
        &self,
        ctx: &mut Context<'_>,
        claims: &[Claim<'_>],
        tally: &mut Tally,
    ) -> Result<()> {
        tally.well_formed += claims.len() as u64;
        let names: Vec<_> = claims.iter().map(|claim| claim.name.as_slice()).collect();
        for (claim, (name, input)) in claims.iter().zip(Opener::new(ctx.files, &names)) {
            let sum = input.and_then(|input| claim.algorithm.sum(input));
            let is_missing =
                sum.as_ref().is_err_and(|error| error.errno() == Some(Errno::NotFound));
            if is_missing && self.ignores_missing {
                continue;
            }
            match ctx.attempt(name.as_bstr(), sum)? {
                Some(sum) if claim.sum.eq_ignore_ascii_case(sum.as_bytes()) => {
                    tally.matched += 1;
                    if self.report != Report::Failures {
                        self.print_verdict(ctx, name, "OK")?;
                    }
                }
                Some(_) => {
                    tally.different += 1;
                    self.print_verdict(ctx, name, "FAILED")?;
                }
                None => {
                    tally.unreadable += 1;
                    self.print_verdict(ctx, name, "FAILED open or read")?;
                }
            }
        }
        Ok(())
    }

    fn print_verdict(&self, ctx: &mut Context<'_>, name: &[u8], verdict: &str) -> Result<()> {
        if self.report == Report::Nothing {
            return Ok(());
        }
        if name.contains(&b'\n') {
            ctx.stdout.put(b"\\")?;
            ctx.stdout.put(&escaped(name))?;
        } else {
            ctx.stdout.put(name)?;
        }
        writeln!(ctx.stdout, ": {verdict}")
    }
}
