//! Checking files against a list of sums, as `sha256sum -c` does.

use bstr::ByteSlice;
use mirage_runtime::{Context, Errno, Result, lines};

use super::digest::{Algorithm, Opt, each_input, escaped};

/// How lists are checked.
pub(super) struct Check<'a> {
    /// What a line may name. A line without a tag needs there to be only one.
    pub algorithms: &'a [&'a Algorithm],
    /// The last of `--quiet`, `--status` and `--warn`.
    pub report: Option<Opt>,
    pub strict: bool,
    pub ignore_missing: bool,
}

/// One line of a list.
struct Claim<'a> {
    algorithm: &'a Algorithm,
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
        name.push(match byte {
            b'\\' => b"\\\n\r"[b"\\nr".find_byte(*text.split_off_first()?)?],
            _ => byte,
        });
    }
    Some(name)
}

impl<'a> Check<'a> {
    fn parse(&self, line: &'a [u8]) -> Option<Claim<'a>> {
        let line = line.trim_ascii_start();
        let (is_escaped, line) =
            line.strip_prefix(b"\\").map_or((false, line), |rest| (true, rest));
        let tagged = self.algorithms.iter().find_map(|&algorithm| {
            let rest = line.strip_prefix(algorithm.tag.as_bytes())?.trim_ascii_start();
            let (name, rest) = rest.strip_prefix(b"(")?.rsplit_once_str(")")?;
            Some((algorithm, rest.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start(), name))
        });
        let (algorithm, sum, name) = tagged.or_else(|| {
            let &[algorithm] = self.algorithms else { return None };
            match line.split_at_checked(algorithm.digits)? {
                (sum, [b' ' | b'\t', b' ' | b'*', name @ ..] | [b' ' | b'\t', name @ ..]) => {
                    Some((algorithm, sum, name))
                }
                _ => None,
            }
        })?;
        let name = if is_escaped { unescape(name)? } else { name.to_vec() };
        let is_sum = sum.len() == algorithm.digits && sum.iter().all(u8::is_ascii_hexdigit);
        (is_sum && !name.is_empty()).then_some(Claim { algorithm, sum, name })
    }

    /// Checks every list, and gives the exit status.
    pub fn run(&self, ctx: &mut Context<'_>, lists: &[&[u8]]) -> Result<u8> {
        let mut passed = true;
        for list in lists {
            let result = self.check_list(ctx, list);
            passed &= ctx.attempt(list.as_bstr(), result)? == Some(true);
        }
        Ok(u8::from(!passed))
    }

    fn check_list(&self, ctx: &mut Context<'_>, list: &[u8]) -> Result<bool> {
        let mut input = ctx.input(list)?;
        let mut tally = Tally::default();
        let mut number = 0u64;
        let list = if list == b"-" { b"'standard input'".as_bstr() } else { list.as_bstr() };
        while let Some(block) = input.block(b'\n')? {
            let mut claims = Vec::new();
            for line in lines(&block, b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)) {
                number += 1;
                if line.is_empty() || line.starts_with(b"#") {
                    continue;
                }
                let claim = self.parse(line);
                tally.malformed += u64::from(claim.is_none());
                if claim.is_none() && self.report == Some(Opt::Warn) {
                    ctx.warn(format_args!("{list}: {number}: improperly formatted checksum line"))?;
                }
                claims.extend(claim);
            }
            self.check_claims(ctx, &claims, &mut tally)?;
        }
        if tally.well_formed == 0 {
            ctx.warn(format_args!("{list}: no properly formatted checksum lines found"))?;
        } else if self.report != Some(Opt::Status) {
            for (count, one, many, what) in [
                (tally.malformed, "line is", "lines are", "improperly formatted"),
                (tally.unreadable, "listed file", "listed files", "could not be read"),
                (tally.different, "computed checksum", "computed checksums", "did NOT match"),
            ] {
                if count > 0 {
                    let subject = if count == 1 { one } else { many };
                    ctx.warn(format_args!("WARNING: {count} {subject} {what}"))?;
                }
            }
            if self.ignore_missing && tally.matched == 0 {
                ctx.warn(format_args!("{list}: no file was verified"))?;
            }
        }
        let faults = tally.unreadable + tally.different + u64::from(self.strict) * tally.malformed;
        Ok(tally.matched > 0 && faults == 0)
    }

    fn check_claims(
        &self,
        ctx: &mut Context<'_>,
        claims: &[Claim<'_>],
        tally: &mut Tally,
    ) -> Result<()> {
        tally.well_formed += claims.len() as u64;
        let names: Vec<_> = claims.iter().map(|claim| claim.name.as_slice()).collect();
        each_input(ctx, &names, |ctx, index, input| {
            let Claim { algorithm, sum, name } = &claims[index];
            let found = input.and_then(algorithm.sum);
            if self.ignore_missing && matches!(&found, Err(e) if e.errno() == Some(Errno::NotFound))
            {
                return Ok(());
            }
            let (count, verdict) = match ctx.attempt(name.as_bstr(), found)? {
                None => (&mut tally.unreadable, "FAILED open or read"),
                Some(found) if sum.eq_ignore_ascii_case(found.as_bytes()) => {
                    (&mut tally.matched, "OK")
                }
                Some(_) => (&mut tally.different, "FAILED"),
            };
            *count += 1;
            if matches!((self.report, verdict), (Some(Opt::Status), _) | (Some(Opt::Quiet), "OK")) {
                return Ok(());
            }
            match escaped(name).filter(|_| name.contains(&b'\n')) {
                Some(name) => ctx.stdout.put(&[b"\\", &name[..]].concat())?,
                None => ctx.stdout.put(name)?,
            }
            writeln!(ctx.stdout, ": {verdict}")
        })
    }
}
