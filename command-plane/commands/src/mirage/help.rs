//! `help` and `man`: the definitions of the commands, as text.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use mirage_runtime::{Added, Budget, Command, Context, Cost, Error, Registry, Result};
use mirage_types::{Printable, Tool, ToolRule};

mirage_runtime::flags!(Opt {});

mirage_runtime::flags!(HelpOpt {
    Search: "-k, --search=WORDS" => "list the commands, and the tools of services, that have all these words",
});

pub(super) static HELP: Command = Command {
    flags: HelpOpt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new(
        "help",
        "List the commands with their costs, or describe some.",
        "[-k WORDS] [NAME]...",
        help,
    )
};

pub(super) static MAN: Command = Command {
    cost: Cost::Cheap,
    differences: &["A page is the command's `--help`. Of a builtin it only says that it is one."],
    ..Command::new("man", "Describe a command.", "[SECTION] NAME...", man)
};

/// What the shell runs itself, and so has no definition in the registry.
const BUILTINS: &str = ". : [ [[ alias bash break builtin case cd command continue declare dirs echo \
    eval exec exit export false for function getopts hash if jobs kill let local mapfile popd printf \
    pushd pwd read readarray readonly return set sh shift shopt source test time trap true type \
    typeset umask unalias unset until wait while";

/// The exit status of `man` for a page that does not exist.
const NO_PAGE: u8 = 16;

fn page(commands: &Registry, name: &[u8]) -> Option<String> {
    commands.get(name).map(Command::help).or_else(|| {
        let builtin = BUILTINS.split(' ').find(|builtin| builtin.as_bytes() == name)?;
        Some(format!("{builtin}: a bash builtin or keyword; it works as in bash 5.2.\n"))
    })
}

fn added_page(Added { definition: it, runner }: &Added, budget: &Budget) -> Result<String> {
    if let Some(tools) = runner.tools(it, budget) {
        return Ok(Tool::index(&it.name, it.summary(), &tools?));
    }
    let sight = if runner.gets_copies(it, budget) {
        "It gets copies of the working directory and of what its arguments name, and sees nothing else."
    } else {
        "It sees the whole workspace."
    };
    let name = &it.name;
    Ok(format!(
        "Usage: {name} [ARG]...\n{}\nCost: {}\n\n{sight} What it writes is staged.\n",
        it.summary(),
        it.cost
    ))
}

fn describe(ctx: &mut Context<'_>, names: &[&[u8]]) -> Result<u8> {
    for name in names {
        let added = ctx.files.system().info().added(name).map(|it| added_page(it, ctx.budget));
        match added.transpose()?.or_else(|| page(ctx.shell.commands(), name)) {
            Some(text) => ctx.stdout.put(text.as_bytes())?,
            None => {
                ctx.fail(format_args!("no entry for '{}'; `help` lists all", name.as_bstr()))?
            }
        }
    }
    Ok(ctx.status())
}

/// Lists the commands and the tools whose names or descriptions have all of some words.
fn search(ctx: &mut Context<'_>, words: &[u8]) -> Result<u8> {
    let words = words.to_str_lossy().to_lowercase();
    // Each has its name, its line, and all that is said of it.
    let mut all = Vec::new();
    for command in ctx.shell.commands().iter() {
        all.push((command.name.to_owned(), command.summary.to_owned(), String::new()));
    }
    for Added { definition, runner } in &ctx.files.system().info().commands {
        all.push((definition.name.clone(), definition.summary().to_owned(), String::new()));
        match runner.tools(definition, ctx.budget) {
            Some(Ok(tools)) => {
                for tool in tools.into_iter().filter(|tool| tool.rule != ToolRule::Deny) {
                    let name = format!("{} {}", definition.name, Printable(&tool.name));
                    all.push((name, tool.summary(), tool.description));
                }
            }
            Some(Err(Error::File(error))) => ctx.fail(error.about(&definition.name))?,
            Some(Err(error)) => return Err(error),
            None => {}
        }
    }
    all.retain(|(name, summary, description)| {
        let text = format!("{name} {summary} {description}").to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    });
    for (name, summary, _) in &all {
        writeln!(ctx.stdout, "{name}  {summary}")?;
    }
    Ok(ctx.status().max(all.is_empty().into()))
}

fn help(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<HelpOpt>()?;
    let names = args.operands();
    if let Some(words) = args.value(HelpOpt::Search) {
        return search(ctx, &[&[words], &names[..]].concat().join(&b' '));
    }
    if !names.is_empty() {
        return describe(ctx, &names);
    }
    let info = ctx.files.system().info();
    let mut commands: BTreeMap<&str, (Cost, &str)> =
        ctx.shell.commands().iter().map(|it| (it.name, (it.cost, it.summary))).collect();
    let added = info.commands.iter().map(|command| &command.definition);
    commands.extend(added.map(|it| (it.name.as_str(), (it.cost, it.summary()))));
    let width = commands.keys().map(|name| name.len()).max().unwrap_or(0);
    for (name, (cost, summary)) in commands {
        writeln!(ctx.stdout, "{name:<width$}  {cost:<9}  {summary}")?;
    }
    for (index, view) in info.views.iter().enumerate() {
        let heading = if index == 0 { "\nAdded views:\n" } else { "" };
        writeln!(ctx.stdout, "{heading}  {}", view.summary())?;
    }
    if let Some(programs) = &info.programs {
        let which = if programs.allows_all() { "Other programs" } else { "Some other programs" };
        writeln!(ctx.stdout, "\n{which} on PATH run too, in a sandbox that sees this workspace.")?;
    }
    writeln!(
        ctx.stdout,
        "\nBash's builtins work too. `help NAME` describes a command, and `help -k WORD` finds one."
    )?;
    Ok(0)
}

fn man(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let status = match args.operands().as_slice() {
        [] | [[b'1'..=b'9']] => return Err(Error::fatal("What manual page do you want?")),
        [[b'1'..=b'9'], names @ ..] | names => describe(ctx, names)?,
    };
    Ok(if status == 0 { 0 } else { NO_PAGE })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry;

    #[test]
    fn knows_commands_and_builtins_and_nothing_else() {
        assert!(page(registry(), b"sync").unwrap().contains("--theirs"));
        assert!(page(registry(), b"cd").unwrap().contains("bash builtin"));
        assert_eq!(page(registry(), b""), None);
    }
}
