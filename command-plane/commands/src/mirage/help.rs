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
    if let Some(command) = commands.get(name) {
        return Some(command.help());
    }
    let builtin = BUILTINS.split(' ').find(|builtin| builtin.as_bytes() == name)?;
    Some(format!("{builtin}: a bash builtin or keyword; it works as in bash 5.2.\n"))
}

/// The page of a command that the operator has added.
fn added_page(Added { definition, runner }: &Added, budget: &Budget) -> Result<String> {
    let name = &definition.name;
    let summary = definition.summary();
    if let Some(tools) = runner.tools(definition, budget) {
        return Ok(Tool::index(name, summary, &tools?));
    }
    let sight = if runner.gets_copies(definition, budget) {
        "It gets copies of the working directory and of what its arguments name, and sees nothing else."
    } else {
        "It sees the whole workspace."
    };
    let cost = definition.cost;
    Ok(format!(
        "Usage: {name} [ARG]...\n{summary}\nCost: {cost}\n\n{sight} What it writes is staged.\n"
    ))
}

fn describe(ctx: &mut Context<'_>, names: &[&[u8]]) -> Result<u8> {
    for name in names {
        let text = match ctx.files.system().info().added(name) {
            Some(added) => Some(added_page(added, ctx.budget)?),
            None => page(ctx.shell.commands(), name),
        };
        match text {
            Some(text) => ctx.stdout.put(text.as_bytes())?,
            None => {
                ctx.fail(format_args!("no entry for '{}'; `help` lists all", name.as_bstr()))?
            }
        }
    }
    Ok(ctx.status())
}

/// A command, or a tool of a service, as a search sees it.
struct Topic {
    name: String,
    summary: String,
    description: String,
}

impl Topic {
    fn of_command(name: &str, summary: &str) -> Self {
        Self { name: name.to_owned(), summary: summary.to_owned(), description: String::new() }
    }
}

/// All that can be searched. A service that does not answer is reported, and its tools are left out.
fn topics(ctx: &mut Context<'_>) -> Result<Vec<Topic>> {
    let mut topics = Vec::new();
    for command in ctx.shell.commands().iter() {
        topics.push(Topic::of_command(command.name, command.summary));
    }
    for Added { definition, runner } in &ctx.files.system().info().commands {
        topics.push(Topic::of_command(&definition.name, definition.summary()));
        let Some(tools) = runner.tools(definition, ctx.budget) else { continue };
        let Some(tools) = ctx.attempt(&definition.name, tools)? else { continue };
        for tool in tools.into_iter().filter(|tool| tool.rule != ToolRule::Deny) {
            let name = format!("{} {}", definition.name, Printable(&tool.name));
            topics.push(Topic { name, summary: tool.summary(), description: tool.description });
        }
    }
    Ok(topics)
}

/// Lists the commands and the tools whose names or descriptions have all of some words.
fn search(ctx: &mut Context<'_>, words: &[u8]) -> Result<u8> {
    let words = words.to_str_lossy().to_lowercase();
    let mut found_any = false;
    for Topic { name, summary, description } in topics(ctx)? {
        let text = format!("{name} {summary} {description}").to_lowercase();
        if words.split_whitespace().all(|word| text.contains(word)) {
            writeln!(ctx.stdout, "{name}  {summary}")?;
            found_any = true;
        }
    }
    Ok(if found_any { ctx.status() } else { 1 })
}

fn help(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<HelpOpt>()?;
    let mut operands = args.operands();
    if let Some(words) = args.value(HelpOpt::Search) {
        operands.insert(0, words);
        return search(ctx, &operands.join(&b' '));
    }
    if !operands.is_empty() {
        return describe(ctx, &operands);
    }
    print_index(ctx)?;
    Ok(0)
}

fn print_index(ctx: &mut Context<'_>) -> Result<()> {
    let info = ctx.files.system().info();
    let mut commands: BTreeMap<&str, (Cost, &str)> = BTreeMap::new();
    for command in ctx.shell.commands().iter() {
        commands.insert(command.name, (command.cost, command.summary));
    }
    for Added { definition, .. } in &info.commands {
        commands.insert(&definition.name, (definition.cost, definition.summary()));
    }
    let width = commands.keys().map(|name| name.len()).max().unwrap_or(0);
    for (name, (cost, summary)) in commands {
        writeln!(ctx.stdout, "{name:<width$}  {cost:<9}  {summary}")?;
    }
    if !info.views.is_empty() {
        writeln!(ctx.stdout, "\nAdded views:")?;
    }
    for view in &info.views {
        writeln!(ctx.stdout, "  {}", view.summary())?;
    }
    if let Some(programs) = &info.programs {
        let which = if programs.allows_all() { "Other programs" } else { "Some other programs" };
        writeln!(ctx.stdout, "\n{which} on PATH run too, in a sandbox that sees this workspace.")?;
    }
    writeln!(
        ctx.stdout,
        "\nBash's builtins work too. `help NAME` describes a command, and `help -k WORD` finds one."
    )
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
