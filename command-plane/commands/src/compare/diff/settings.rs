//! The flags of `diff`.

use bstr::ByteSlice;
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Args, Context, Error, Result};

use super::template::Templates;
use crate::compare::sides::{Side, Sides};
use crate::files::exclusion::Exclusions;
use crate::files::metadata::Clock;
use crate::files::report::number;
use crate::text::values::choice;

mirage_runtime::flags!(pub(super) Opt {
    Normal: "--normal" => "print the plain format (the default)",
    Brief: "-q, --brief" => "say only whether files differ",
    Identical: "-s, --report-identical-files" => "say when files are the same",
    Context: "-c; --context[=NUM]" => "print the context format, with 3 lines of context or NUM",
    ContextLines: "-C NUM" => "the same as --context=NUM",
    Unified: "-u; --unified[=NUM]" => "print the unified format, with 3 lines of context or NUM",
    UnifiedLines: "-U NUM" => "the same as --unified=NUM",
    Lines: "-NUM" => "with -c or -u, the lines of context",
    Ed: "-e, --ed" => "print an ed script",
    Rcs: "-n, --rcs" => "print the RCS format",
    SideBySide: "-y, --side-by-side" => "print two columns",
    Width: "-W, --width=NUM" => "the width of both columns together (130)",
    LeftColumn: "--left-column" => "print common lines only on the left",
    SuppressCommon: "--suppress-common-lines" => "leave common lines out",
    CFunction: "-p, --show-c-function" => "name the function that each change is in",
    FunctionLine: "-F, --show-function-line=RE" => "show the last line before each change that matches RE",
    Label: "-L, --label=LABEL" => "use LABEL instead of a file's name and time",
    ExpandTabs: "-t, --expand-tabs" => "print tabs as spaces",
    InitialTab: "-T, --initial-tab" => "put a tab before each line",
    TabSize: "--tabsize=NUM" => "tab stops are NUM columns apart (8)",
    SuppressBlank: "--suppress-blank-empty" => "put no space before an empty line",
    Recursive: "-r, --recursive" => "compare subdirectories too",
    NoDereference: "--no-dereference" => "compare links, not what they point to",
    NewFile: "-N, --new-file" => "take a missing file as empty",
    NewFirst: "--unidirectional-new-file" => "take a missing first file as empty",
    Exclude: "-x, --exclude=PATTERN" => "leave out names that match",
    ExcludeFrom: "-X, --exclude-from=FILE" => "leave out names that match a pattern in FILE",
    StartingFile: "-S, --starting-file=FILE" => "start comparing directories at FILE",
    FromFile: "--from-file=FILE" => "compare FILE with every operand",
    ToFile: "--to-file=FILE" => "compare every operand with FILE",
    IgnoreCase: "-i, --ignore-case" => "ignore case",
    IgnoreTabs: "-E, --ignore-tab-expansion" => "a tab equals the spaces that it stands for",
    IgnoreTrailing: "-Z, --ignore-trailing-space" => "ignore white space at the end of a line",
    IgnoreAmount: "-b, --ignore-space-change" => "ignore the amount of white space",
    IgnoreSpace: "-w, --ignore-all-space" => "ignore all white space",
    IgnoreBlank: "-B, --ignore-blank-lines" => "ignore changes whose lines are all blank",
    IgnoreMatching: "-I, --ignore-matching-lines=RE" => "ignore changes whose lines all match RE",
    Text: "-a, --text" => "take every file as text",
    StripCr: "--strip-trailing-cr" => "drop a carriage return before a newline",
    Ifdef: "-D, --ifdef=NAME" => "merge the files with #ifdef NAME",
    LineFormat: "--line-format=FORMAT" => "print every line so; %L is the line, %l without its newline, %dn its number",
    OldLine: "--old-line-format=FORMAT" => "the same, for lines of the first file only",
    NewLine: "--new-line-format=FORMAT" => "the same, for lines of the second file only",
    UnchangedLine: "--unchanged-line-format=FORMAT" => "the same, for common lines",
    OldGroup: "--old-group-format=FORMAT" => "print removed lines so; %<, %> and %= are the old, new and common lines",
    NewGroup: "--new-group-format=FORMAT" => "the same, for added lines",
    ChangedGroup: "--changed-group-format=FORMAT" => "the same, for replaced lines",
    UnchangedGroup: "--unchanged-group-format=FORMAT" => "the same, for common lines",
    Minimal: "-d, --minimal" => "find the smallest set of changes, however long it takes",
    Horizon: "--horizon-lines=NUM" => "keep NUM lines of the common start and end in the search",
    Color: "--color[=WHEN]" => "color the changes: always, auto or never",
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Normal,
    Context,
    Unified,
    Ed,
    Rcs,
    Columns,
    Template,
}

/// How much white space is ignored, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Space {
    None,
    Trailing,
    Amount,
    All,
}

pub(super) struct Settings<'a> {
    pub args: &'a Args<Opt>,
    pub style: Style,
    /// How many common lines are shown around a change.
    pub context: usize,
    /// How many lines of the common start and end take part in the search.
    pub horizon: usize,
    /// The width of the side-by-side format.
    pub width: usize,
    pub tab_size: usize,
    pub ignored_space: Space,
    pub ignores_case: bool,
    pub ignores_tab_expansion: bool,
    pub ignores_blank_lines: bool,
    pub has_color: bool,
    pub ignored_lines: Option<Regex>,
    /// What a line that starts a function looks like.
    pub function_line: Option<Regex>,
    pub labels: Sides<Option<&'a [u8]>>,
    pub templates: Templates,
    pub excluded: Exclusions,
    pub clock: Clock,
}

/// Wider than any screen, and narrow enough that padding a line is cheap.
const MAX_WIDTH: usize = 1 << 16;

/// More than any file has, and few enough that sums of line numbers do not overflow.
const MAX_CONTEXT: usize = usize::MAX / 4;

const DEFAULT_CONTEXT: usize = 3;

const C_FUNCTION: &[u8] = b"^[[:alpha:]$_]";

/// The output format, and its lines of context.
struct Layout {
    style: Style,
    context: usize,
}

fn style_of(flag: Opt) -> Option<Style> {
    match flag {
        Opt::Normal => Some(Style::Normal),
        Opt::Context | Opt::ContextLines => Some(Style::Context),
        Opt::Unified | Opt::UnifiedLines => Some(Style::Unified),
        Opt::Ed => Some(Style::Ed),
        Opt::Rcs => Some(Style::Rcs),
        Opt::SideBySide => Some(Style::Columns),
        _ if Templates::FLAGS.contains(&flag) => Some(Style::Template),
        _ => None,
    }
}

fn layout(args: &Args<Opt>) -> Result<Layout> {
    const INVALID: &str = "invalid context length";
    let mut chosen = None;
    let mut context = 0;
    for (flag, value) in args.flags() {
        let Some(style) = style_of(flag) else { continue };
        if chosen.is_some_and(|earlier| earlier != style) {
            return Err(Error::fatal("conflicting output style options"));
        }
        chosen = Some(style);
        if matches!(style, Style::Context | Style::Unified) {
            let asked = match value {
                Some(text) => number(INVALID, text)?,
                None => DEFAULT_CONTEXT,
            };
            context = context.max(asked);
        }
    }
    let style = match chosen {
        Some(style) => style,
        None if args.has(Opt::CFunction) => {
            context = DEFAULT_CONTEXT;
            Style::Context
        }
        None => Style::Normal,
    };
    Ok(Layout { style, context: count(args, Opt::Lines, INVALID, context)? })
}

/// The value of `flag`. `invalid` starts the message if it is no number.
fn count(args: &Args<Opt>, flag: Opt, invalid: &str, default: usize) -> Result<usize> {
    match args.value(flag) {
        Some(text) => number(invalid, text),
        None => Ok(default),
    }
}

fn width(args: &Args<Opt>, flag: Opt, invalid: &str, default: usize) -> Result<usize> {
    match count(args, flag, invalid, default)? {
        width @ 1..=MAX_WIDTH => Ok(width),
        width => Err(Error::fatal(format!("{invalid} '{width}'"))),
    }
}

fn labels(args: &Args<Opt>) -> Result<Sides<Option<&[u8]>>> {
    let mut given = args.values(Opt::Label);
    let labels = Sides { old: given.next(), new: given.next() };
    if given.next().is_some() {
        return Err(Error::fatal("too many file label options"));
    }
    Ok(labels)
}

fn exclusions(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Exclusions> {
    let mut excluded = Exclusions::default();
    for pattern in args.values(Opt::Exclude) {
        excluded.add(pattern);
    }
    for list in args.values(Opt::ExcludeFrom) {
        excluded.add_from(ctx, list)?;
    }
    Ok(excluded)
}

fn ignored_space(args: &Args<Opt>) -> Space {
    if args.has(Opt::IgnoreSpace) {
        Space::All
    } else if args.has(Opt::IgnoreAmount) {
        Space::Amount
    } else if args.has(Opt::IgnoreTrailing) {
        Space::Trailing
    } else {
        Space::None
    }
}

fn any_of(patterns: Vec<&[u8]>) -> Result<Option<Regex>> {
    if patterns.is_empty() {
        return Ok(None);
    }
    Ok(Some(Regex::any_of(&patterns, Dialect::Basic.into()).map_err(Error::fatal)?))
}

impl<'a> Settings<'a> {
    pub fn new(ctx: &Context<'_>, args: &'a Args<Opt>) -> Result<Self> {
        let Layout { style, context } = layout(args)?;
        let labels = labels(args)?;
        let excluded = exclusions(ctx, args)?;
        let mut function_patterns: Vec<_> = args.values(Opt::FunctionLine).collect();
        if args.has(Opt::CFunction) {
            function_patterns.push(C_FUNCTION);
        }
        let color_choices = [("always", true), ("auto", false), ("never", false)];
        Ok(Self {
            args,
            style,
            context: context.min(MAX_CONTEXT),
            horizon: count(args, Opt::Horizon, "invalid horizon length", 0)?.max(context),
            width: width(args, Opt::Width, "invalid width", 130)?,
            tab_size: width(args, Opt::TabSize, "invalid tabsize", 8)?,
            ignored_space: ignored_space(args),
            ignores_case: args.has(Opt::IgnoreCase),
            ignores_tab_expansion: args.has(Opt::IgnoreTabs),
            ignores_blank_lines: args.has(Opt::IgnoreBlank),
            has_color: choice(
                "--color",
                args.value(Opt::Color).unwrap_or(b"auto"),
                &color_choices,
            )?,
            ignored_lines: any_of(args.values(Opt::IgnoreMatching).collect())?,
            function_line: any_of(function_patterns)?,
            labels,
            templates: Templates::new(args),
            excluded,
            clock: Clock::new(ctx),
        })
    }

    pub fn has(&self, flag: Opt) -> bool {
        self.args.has(flag)
    }

    /// Whether all that matters is if the files have the same bytes: no line is shown or ignored.
    pub fn only_compares_bytes(&self) -> bool {
        let ignores_something = self.ignored_space != Space::None
            || self.ignores_case
            || self.ignores_tab_expansion
            || self.ignores_blank_lines
            || self.ignored_lines.is_some()
            || self.has(Opt::StripCr);
        self.has(Opt::Brief) && !ignores_something
    }

    /// Whether anything is printed for files that are the same.
    pub fn shows_common_lines(&self) -> bool {
        match self.style {
            _ if self.has(Opt::Brief) => false,
            Style::Template => true,
            Style::Columns => !self.has(Opt::SuppressCommon),
            _ => false,
        }
    }

    pub fn takes_missing_as_empty(&self, side: Side) -> bool {
        self.has(Opt::NewFile) || (side == Side::Old && self.has(Opt::NewFirst))
    }

    /// Adds `line` with spaces in place of its tabs.
    pub fn expand_tabs(&self, line: &[u8], out: &mut Vec<u8>) {
        let mut column = 0;
        for (index, part) in line.split_str("\t").enumerate() {
            let spaces = if index == 0 { 0 } else { self.tab_size - column % self.tab_size };
            out.resize(out.len() + spaces, b' ');
            out.extend_from_slice(part);
            column += spaces + part.chars().count();
        }
    }
}
