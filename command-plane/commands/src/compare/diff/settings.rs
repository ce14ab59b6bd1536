//! The flags of `diff`.

use bstr::ByteSlice;
use mirage_pattern::{Dialect, Regex};
use mirage_runtime::{Args, Context, Error, Result};

use super::template::Templates;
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
    pub context: usize,
    pub horizon: usize,
    pub width: usize,
    pub tab: usize,
    pub space: Space,
    pub color: bool,
    pub ignored: Option<Regex>,
    pub function: Option<Regex>,
    pub labels: [Option<&'a [u8]>; 2],
    pub templates: Templates,
    pub excluded: Exclusions,
    pub clock: Clock,
}

/// Wider than any screen, and narrow enough that padding a line is cheap.
const WIDEST: usize = 1 << 16;

fn any_of(patterns: Vec<&[u8]>) -> Result<Option<Regex>> {
    let regex = (!patterns.is_empty()).then(|| Regex::any_of(&patterns, Dialect::Basic.into()));
    regex.transpose().map_err(Error::fatal)
}

impl<'a> Settings<'a> {
    pub fn new(ctx: &Context<'_>, args: &'a Args<Opt>) -> Result<Self> {
        let mut style = None;
        let mut context = None;
        for (flag, value) in args.flags() {
            let chosen = match flag {
                Opt::Normal => Style::Normal,
                Opt::Context | Opt::ContextLines => Style::Context,
                Opt::Unified | Opt::UnifiedLines => Style::Unified,
                Opt::Ed => Style::Ed,
                Opt::Rcs => Style::Rcs,
                Opt::SideBySide => Style::Columns,
                _ if Templates::FLAGS.contains(&flag) => Style::Template,
                _ => continue,
            };
            if style.replace(chosen).is_some_and(|earlier| earlier != chosen) {
                return Err(Error::fatal("conflicting output style options"));
            }
            if matches!(chosen, Style::Context | Style::Unified) {
                context =
                    context.max(Some(number("invalid context length", value.unwrap_or(b"3"))?));
            }
        }
        let count = |flag, what, usual: usize| {
            args.value(flag).map_or(Ok(usual), |text| number(what, text))
        };
        let columns = |flag, what, usual| match count(flag, what, usual)? {
            count @ 1..=WIDEST => Ok(count),
            count => Err(Error::fatal(format!("{what} '{count}'"))),
        };
        let implied = args.has(Opt::CFunction) && style.is_none();
        let context = count(
            Opt::Lines,
            "invalid context length",
            context.unwrap_or(if implied { 3 } else { 0 }),
        )?;
        let mut labels = args.values(Opt::Label);
        let pair = [labels.next(), labels.next()];
        if labels.next().is_some() {
            return Err(Error::fatal("too many file label options"));
        }
        let mut excluded = Exclusions::default();
        args.values(Opt::Exclude).for_each(|pattern| excluded.add(pattern));
        args.values(Opt::ExcludeFrom).try_for_each(|list| excluded.add_from(ctx, list))?;
        let spaces = [
            (Opt::IgnoreSpace, Space::All),
            (Opt::IgnoreAmount, Space::Amount),
            (Opt::IgnoreTrailing, Space::Trailing),
        ];
        let c_function = args.has(Opt::CFunction).then_some("^[[:alpha:]$_]".as_bytes());
        let whens = [("always", true), ("auto", false), ("never", false)];
        Ok(Self {
            args,
            style: style.unwrap_or(if implied { Style::Context } else { Style::Normal }),
            context: context.min(usize::MAX / 4),
            horizon: count(Opt::Horizon, "invalid horizon length", 0)?.max(context),
            width: columns(Opt::Width, "invalid width", 130)?,
            tab: columns(Opt::TabSize, "invalid tabsize", 8)?,
            space: spaces
                .into_iter()
                .find(|(flag, _)| args.has(*flag))
                .map_or(Space::None, |(_, space)| space),
            color: choice("--color", args.value(Opt::Color).unwrap_or(b"auto"), &whens)?,
            ignored: any_of(args.values(Opt::IgnoreMatching).collect())?,
            function: any_of(args.values(Opt::FunctionLine).chain(c_function).collect())?,
            labels: pair,
            templates: Templates::new(args),
            excluded,
            clock: Clock::new(ctx),
        })
    }

    pub fn has(&self, flag: Opt) -> bool {
        self.args.has(flag)
    }

    /// Whether files differ exactly when their bytes do.
    pub fn is_exact(&self) -> bool {
        let lenient =
            [Opt::IgnoreCase, Opt::IgnoreTabs, Opt::IgnoreBlank, Opt::IgnoreMatching, Opt::StripCr];
        self.space == Space::None && self.args.last_of(&lenient).is_none()
    }

    /// Whether anything is printed for files that are the same.
    pub fn shows_common(&self) -> bool {
        !self.has(Opt::Brief)
            && (self.style == Style::Template
                || (self.style == Style::Columns && !self.has(Opt::SuppressCommon)))
    }

    /// Adds `line` with spaces in place of its tabs.
    pub fn expand(&self, line: &[u8], out: &mut Vec<u8>) {
        let mut column = 0;
        for (index, part) in line.split_str("\t").enumerate() {
            let spaces = if index == 0 { 0 } else { self.tab - column % self.tab };
            out.resize(out.len() + spaces, b' ');
            out.extend_from_slice(part);
            column += spaces + part.chars().count();
        }
    }
}
