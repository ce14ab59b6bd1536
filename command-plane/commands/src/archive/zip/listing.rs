//! The tables of `unzip -l`, `unzip -v` and `zipinfo`.

use bstr::ByteSlice;
use mirage_format::mode_string;
use mirage_runtime::{Output, Result};

use super::source::{Member, saving};
use crate::files::metadata::Clock;

fn totals(members: &[Member]) -> (u64, u64, String) {
    let sum = |field: fn(&Member) -> u64| members.iter().map(field).fold(0, u64::saturating_add);
    let count = format!("{} file{}", members.len(), if members.len() == 1 { "" } else { "s" });
    (sum(|member| member.size), sum(|member| member.packed), count)
}

/// `framed` adds the headings and the totals.
pub(super) fn table(
    out: &mut Output,
    clock: &Clock,
    members: &[Member],
    verbose: bool,
    framed: bool,
) -> Result<()> {
    out.put(match (framed, verbose) {
        (false, _) => b"",
        (_, false) => b"  Length      Date    Time    Name\n---------  ---------- -----   ----\n",
        (_, true) => {
            b" Length   Method    Size  Cmpr    Date    Time   CRC-32   Name\n\
              --------  ------  ------- ---- ---------- ----- --------  ----\n"
        }
    })?;
    for Member { name, size, packed, stored, crc, modified, .. } in members {
        let time = clock.show(b"%F %R", *modified)?;
        let time = time.as_bstr();
        let method = if *stored { "Stored" } else { "Defl:N" };
        if verbose {
            let saved = saving(*size, *packed).round();
            writeln!(out, "{size:8}  {method} {packed:8} {saved:3}% {time} {crc:08x}  {name}")?;
        } else {
            writeln!(out, "{size:9}  {time}   {name}")?;
        }
    }
    let (size, packed, count) = totals(members);
    let gap = "";
    match (framed, verbose) {
        (false, _) => Ok(()),
        (_, false) => writeln!(out, "---------{gap:21}-------\n{size:9}{gap:21}{count}"),
        (_, true) => {
            let saved = saving(size, packed).round();
            writeln!(
                out,
                "--------{gap:10}-------  ---{gap:28}-------\n{size:8} {packed:16} {saved:3}%{gap:28}{count}"
            )
        }
    }
}

/// The lines of `zipinfo` for the members, and with `framed` the totals.
pub(super) fn details(
    out: &mut Output,
    clock: &Clock,
    members: &[Member],
    framed: bool,
) -> Result<()> {
    for Member { name, size, stored, mode, modified, is_link, .. } in members {
        let kind = if name.ends_with('/') {
            'd'
        } else if *is_link {
            'l'
        } else {
            '-'
        };
        let mode = mode_string(kind, mode.unwrap_or(0o644));
        let time = clock.show(b"%y-%b-%d %R", *modified)?;
        let method = if *stored { "stor" } else { "defN" };
        writeln!(out, "{mode}  3.0 unx {size:8} bx {method} {} {name}", time.as_bstr())?;
    }
    let (size, packed, count) = totals(members);
    if framed {
        writeln!(
            out,
            "{count}, {size} bytes uncompressed, {packed} bytes compressed:  {:.1}%",
            saving(size, packed)
        )?;
    }
    Ok(())
}
