//! `tar --compare`.

use std::io::Read;

use bstr::ByteSlice;
use mirage_runtime::{Context, Errno, Follow, Input, Result, Stat};

use super::member::{Member, MemberKind};
use crate::archive::streams::drain;
use crate::files::{metadata, names};

/// Says how a file differs from its member, and whether it does.
pub(super) fn compare(
    ctx: &mut Context<'_>,
    directory: &[u8],
    member: &Member,
    content: &mut dyn Read,
) -> Result<bool> {
    let path = names::join(directory, &member.name);
    let name = names::trimmed(&member.name).as_bstr();
    let Some(stat) = ctx.files.find(&path, Follow::No)? else {
        ctx.warn(format_args!("{name}: Warning: Cannot stat: {}", Errno::NotFound.text()))?;
        return Ok(true);
    };
    let mut differences = Vec::from_iter(kind_or_mode_difference(&stat, member));
    if member.kind == MemberKind::File && stat.is_file() {
        if metadata::modified(&stat).as_second() != member.modified.as_second() {
            differences.push("Mod time differs");
        }
        if stat.size != Some(member.size) {
            differences.push("Size differs");
        } else if !has_content(ctx.files.read(&path)?, content)? {
            differences.push("Contents differ");
        }
    }
    for difference in &differences {
        writeln!(ctx.stdout, "{name}: {difference}")?;
    }
    Ok(!differences.is_empty())
}

fn kind_or_mode_difference(stat: &Stat, member: &Member) -> Option<&'static str> {
    let target = stat.target.as_deref().map(str::as_bytes);
    match member.kind {
        MemberKind::Symlink if target != Some(&member.target) => Some("Symlink differs"),
        MemberKind::File if !stat.is_file() => Some("File type differs"),
        MemberKind::Directory if stat.is_file() => Some("File type differs"),
        MemberKind::File | MemberKind::Directory if stat.mode != member.mode => {
            Some("Mode differs")
        }
        _ => None,
    }
}

/// Compares a file with content of the same length.
fn has_content(mut file: Input, content: &mut dyn Read) -> Result<bool> {
    let mut is_same = true;
    let mut actual = Vec::new();
    drain(content, |expected| {
        actual.resize(expected.len(), 0);
        file.read_exact(&mut actual)?;
        is_same &= actual == expected;
        Ok(())
    })?;
    Ok(is_same)
}
