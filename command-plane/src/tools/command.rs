//! Running a service's command.

use std::sync::Arc;

use mirage_runtime::{Added, Budget, Errno, Error, Input, Process, Result, Runner};
use mirage_sdk::Workspace;
use mirage_types::{Called, Cost, CustomCommand, Printable, Service, Tool};
use serde_json::Value;

use super::{
    arguments::{folded, from_flags},
    output::ToolResult,
    schema::{self, Schema},
};
use crate::files::Queue;

/// The status for a call that is malformed, and so was neither made nor staged.
const USAGE: u8 = 2;

/// The most JSON that is taken from standard input. The data plane takes no more.
const MAX_INPUT: usize = 4 << 20;

struct Services {
    workspace: Workspace,
    queue: Arc<Queue>,
}

/// The commands of a script for its workspace's services.
pub(crate) fn as_commands(
    services: &[Service],
    workspace: &Workspace,
    queue: &Arc<Queue>,
) -> Vec<Added> {
    let runner = Arc::new(Services { workspace: workspace.clone(), queue: queue.clone() });
    let command = |service: &Service| CustomCommand {
        name: service.name.clone(),
        description: service.summary().to_owned(),
        cost: Cost::Network,
        ..CustomCommand::default()
    };
    services
        .iter()
        .map(|it| Added { definition: command(it).into(), runner: runner.clone() })
        .collect()
}

fn print(process: &Process<'_>, descriptor: u32, bytes: impl Into<Vec<u8>>) -> Result<()> {
    process.files.descriptors.writer(descriptor).write(bytes.into())
}

fn find<'a>(tools: &'a [Tool], name: &str) -> Result<&'a Tool> {
    let mut alike = tools.iter().filter(|tool| folded(&tool.name) == folded(name));
    let only_alike = alike.next().filter(|_| alike.next().is_none());
    let found = tools.iter().find(|tool| tool.name == name).or(only_alike);
    found
        .ok_or_else(|| Error::fatal(format_args!("no tool {}: --help lists them", Printable(name))))
}

fn read_json(mut input: Input) -> Result<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = input.chunk()? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_INPUT {
            return Err(Error::fatal("the arguments of a call have at most 4 MiB"));
        }
    }
    let text = String::from_utf8(bytes).map_err(|_| Error::fatal("standard input is not UTF-8"))?;
    match text.trim() {
        // Most likely the command before it has failed, and a call without its filters may do harm.
        "" => Err(Error::fatal("standard input is empty: give {} for a call without arguments")),
        json => Ok(json.to_owned()),
    }
}

/// The arguments of a call, as JSON.
fn arguments(process: &Process<'_>, schema: Schema<'_>, words: &[&str]) -> Result<String> {
    let mut stdin = Input::from(process.files.descriptors.reader(0));
    // Input of which another command has read a part is that of a loop around this one.
    let may_have_json = !schema.flags().is_empty() && !stdin.is_started()?;
    match words {
        ["-"] => read_json(stdin),
        [] if may_have_json && stdin.is_fed()? => read_json(stdin),
        [_, ..]
            if may_have_json
                && stdin.is_pipeline()?
                && stdin.peek()?.trim_ascii_start().starts_with(b"{") =>
        {
            Err(Error::fatal("give flags or JSON on standard input, not both"))
        }
        _ => Ok(Value::Object(from_flags(schema, words)?).to_string()),
    }
}

impl Services {
    fn list(&self, service: &str, budget: &Budget) -> Result<Vec<Tool>> {
        Ok(budget.wait(self.workspace.tools(service))??)
    }

    fn call(&self, command: &CustomCommand, process: &Process<'_>) -> Result<u8> {
        let service = &command.name;
        let words = process.argv.iter().skip(1).map(|word| str::from_utf8(word));
        let words: Vec<_> = words
            .collect::<Result<_, _>>()
            .map_err(|_| Error::fatal("an argument is not UTF-8"))?;
        let is_raw = words.first() == Some(&"--raw");
        let tools = self.list(service, process.budget)?;
        let (name, words) = match &words[usize::from(is_raw)..] {
            [] | ["--help" | "-h"] => {
                return print(process, 1, Tool::index(service, command.summary(), &tools))
                    .map(|()| 0);
            }
            [name, words @ ..] => (name, words),
        };
        let tool = find(&tools, name)?;
        let schema: Value =
            serde_json::from_str(&tool.input_schema).map_err(|it| Errno::Io.because(it))?;
        if matches!(words, ["--help" | "-h"]) {
            return print(process, 1, schema::help(service, tool, Schema::new(&schema)))
                .map(|()| 0);
        }
        let arguments = arguments(process, Schema::new(&schema), words)?;

        // The server is outside, and a staged call is a new file.
        self.queue.store()?;
        let called = process.budget.wait(self.workspace.call_tool(service, &tool.name, &arguments));
        self.queue.note_change();
        let json = match called?? {
            Called::Answered(json) => json,
            Called::Staged(path) => {
                let name = Printable(&tool.name);
                let note =
                    format!("{service}: {name} is staged as {path}, and a sync will send it\n");
                return print(process, 2, note).map(|()| 0);
            }
        };
        let result: ToolResult<'_> =
            serde_json::from_str(&json).map_err(|it| Errno::Io.because(it))?;
        if is_raw {
            print(process, 1, format!("{json}\n"))?;
        } else if result.is_error {
            let heading = format!("{service}: {} failed: ", Printable(&tool.name));
            print(
                process,
                2,
                [heading.as_bytes(), result.to_bytes().trim_ascii_end(), b"\n"].concat(),
            )?;
        } else {
            print(process, 1, result.to_bytes())?;
        }
        Ok(result.is_error.into())
    }
}

impl Runner for Services {
    fn run(&self, command: &CustomCommand, process: &Process<'_>) -> Result<u8> {
        let (status, error) = match self.call(command, process) {
            Err(error) if error.is_broken_pipe() => return Err(error),
            Err(Error::File(error)) if error.errno() != Errno::Invalid => (1, error.to_string()),
            Err(error @ (Error::File(_) | Error::Fatal(_))) => (USAGE, error.to_string()),
            ended => return ended,
        };
        print(process, 2, format!("{}: {error}\n", command.name))?;
        Ok(status)
    }

    fn gets_copies(&self, _: &CustomCommand, _: &Budget) -> bool {
        false
    }

    fn tools(&self, command: &CustomCommand, budget: &Budget) -> Option<Result<Vec<Tool>>> {
        Some(self.list(&command.name, budget))
    }
}
