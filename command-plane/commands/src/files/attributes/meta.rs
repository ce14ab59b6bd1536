//! `meta`.

use bstr::ByteSlice;
use mirage_format::quote_always;
use mirage_runtime::{Command, Context, Cost, Error, MetadataChanges, Mutation, Result};

use crate::files::report::{Doing, for_each_operand, refuse};

mirage_runtime::flags!(Opt {
    Set: "-s, --set=NAME=VALUE" => "set content-type, cache-control, storage-class, acl, tag.KEY, user.KEY or the like",
    Delete: "-d, --delete=NAME" => "remove an attribute",
    Get: "-g, --get=NAME" => "print only this attribute's value",
});

pub(crate) static META: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new(
        "meta",
        "Show or change the type, tags and other attributes of files in object stores.",
        "[OPTION]... FILE...",
        run,
    )
};

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mut changes = MetadataChanges::default();
    for (flag, word) in args.flags() {
        let word = word.unwrap_or_default().to_str_lossy();
        let noted = match (flag, word.split_once('=')) {
            (Opt::Set, Some((name, value))) => changes.set(name, value),
            (Opt::Set, None) => return Err(Error::fatal("--set takes NAME=VALUE")),
            (Opt::Delete, _) => changes.remove(&word),
            (Opt::Get, _) => Ok(()),
        };
        noted.map_err(|error| Error::fatal(error.to_string()))?;
    }
    let wanted = args.value(Opt::Get).map(ByteSlice::to_str_lossy);
    let operands = args.operands();
    for_each_operand(ctx, &operands, |ctx, name| {
        if !changes.is_empty() {
            let path = ctx.files.absolute(name)?;
            let change = Mutation::SetMetadata { path, changes: changes.clone() };
            ctx.files.change(change).doing(|| format!("cannot change {}", quote_always(name)))?;
        }
        match &wanted {
            Some(attribute) => print_one(ctx, name, attribute),
            None if changes.is_empty() => print_all(ctx, name, operands.len() > 1),
            None => Ok(()),
        }
    })
}

fn print_one(ctx: &mut Context<'_>, name: &[u8], attribute: &str) -> Result<()> {
    let metadata = ctx.files.metadata(name).doing(|| quote_always(name))?;
    match metadata.get(attribute) {
        Some(value) => writeln!(ctx.stdout, "{value}"),
        None => refuse(format_args!("{} has no {attribute}", quote_always(name))),
    }
}

fn print_all(ctx: &mut Context<'_>, name: &[u8], is_one_of_several: bool) -> Result<()> {
    let metadata = ctx.files.metadata(name).doing(|| quote_always(name))?;
    for (attribute, value) in metadata.iter() {
        if is_one_of_several {
            ctx.stdout.put(&[name, b": "].concat())?;
        }
        writeln!(ctx.stdout, "{attribute}={value}")?;
    }
    Ok(())
}
