//! Which members of an archive the command line asks for.

use bstr::ByteSlice;
use mirage_runtime::{Context, Error, Result};

use super::command::Opt;
use super::operands::{Operand, Scope};
use super::pattern::Pattern;
use super::settings::Settings;
use crate::files::report::number;

struct Request<'a> {
    operand: &'a Operand,
    pattern: Pattern,
    /// How many times it has been met.
    occurrences: u64,
}

pub(super) struct Selection<'a> {
    requests: Vec<Request<'a>>,
    /// The scope at the end of the command line, whose exclusions apply to every member.
    scope: &'a Scope,
    /// Which occurrence of each name is wanted, if not all.
    occurrence: Option<u64>,
    /// The member of `--starting-file`, until it has been met.
    awaited: Option<Pattern>,
}

impl<'a> Selection<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Result<Self> {
        let scope = &*settings.operands.scope;
        let mut requests = Vec::new();
        for operand in &settings.operands.names {
            let pattern = Pattern::for_name(&operand.name, operand.scope.matching);
            requests.push(Request { operand, pattern, occurrences: 0 });
        }
        let mut occurrence = None;
        if settings.has(Opt::Occurrence) {
            if requests.is_empty() {
                return Err(Error::fatal("--occurrence is meaningless without a file list"));
            }
            occurrence = Some(number(
                "Invalid number",
                settings.args.value(Opt::Occurrence).unwrap_or(b"1"),
            )?);
        }
        let awaited = settings
            .args
            .value(Opt::StartingFile)
            .map(|name| Pattern::for_name(name, scope.matching));
        Ok(Self { requests, scope, occurrence, awaited })
    }

    /// If the member `name` is wanted, the directory that `-C` gives it.
    pub fn select(&mut self, name: &[u8]) -> Result<Option<&'a [u8]>> {
        if let Some(first) = &self.awaited
            && !first.covers(name)?
        {
            return Ok(None);
        }
        self.awaited = None;
        let mut scope = self.scope;
        if !self.requests.is_empty() {
            let Some(requested) = self.match_request(name)? else { return Ok(None) };
            scope = requested;
        }
        if self.scope.excludes(name)? {
            return Ok(None);
        }
        Ok(Some(&scope.directory))
    }

    /// As in GNU's tar, a member counts only for the first name that matches it.
    fn match_request(&mut self, name: &[u8]) -> Result<Option<&'a Scope>> {
        for request in &mut self.requests {
            if !request.pattern.covers(name)? {
                continue;
            }
            // What a directory holds belongs to the same occurrence as the directory.
            if request.occurrences == 0 || request.pattern.matches(name) {
                request.occurrences += 1;
            }
            if self.occurrence.is_some_and(|wanted| wanted != request.occurrences) {
                return Ok(None);
            }
            return Ok(Some(&request.operand.scope));
        }
        Ok(None)
    }

    pub fn report_missing(&self, ctx: &mut Context<'_>) -> Result<()> {
        for Request { operand, occurrences, .. } in &self.requests {
            let name = operand.name.as_bstr();
            if *occurrences == 0 {
                if operand.scope.matching.has_wildcards.is_none()
                    && name.find_byteset("*?[").is_some()
                {
                    ctx.warn("Pattern matching characters used in file names")?;
                    ctx.warn("Use --wildcards to enable pattern matching, or --no-wildcards to suppress this warning")?;
                }
                ctx.fail(format_args!("{name}: Not found in archive"))?;
            } else if self.occurrence.is_some_and(|wanted| *occurrences < wanted) {
                ctx.fail(format_args!("{name}: Required occurrence not found in archive"))?;
            }
        }
        if self.awaited.is_some() {
            ctx.fail("the member of --starting-file: Not found in archive")?;
        }
        Ok(())
    }
}
