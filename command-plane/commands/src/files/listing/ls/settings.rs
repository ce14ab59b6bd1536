//! The flags of `ls`.

use bstr::ByteSlice;
use mirage_format::{Base, QuoteStyle, quote_value};
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Args, Context, Error, Result};

use crate::files::listing::scale::Scale;
use crate::files::metadata::{OWNER, OWNER_ID};
use crate::text::values::choice;

mirage_runtime::flags!(pub(super) Opt {
    All: "-a, --all" => "show names that start with a dot",
    AlmostAll: "-A, --almost-all" => "the same, without . and ..",
    Author: "--author" => "with -l, show each file's author",
    Escape: "-b, --escape" => "show unprintable characters as C escapes",
    BlockSize: "--block-size=SIZE" => "show sizes in units of SIZE",
    NoBackups: "-B, --ignore-backups" => "leave out names that end with ~",
    OtherTime: "-c, -u" => "without -l, sort by time",
    Columns: "-C" => "list in columns",
    Color: "--color[=WHEN]" => "color names by kind: always, auto or never",
    Directory: "-d, --directory" => "list directories themselves, not what they hold",
    Raw: "-f" => "the same as -aU",
    Classify: "-F; --classify[=WHEN]" => "mark kinds with one of */@|",
    FileType: "--file-type" => "the same, without *",
    Format: "--format=WORD" => "across, commas, long, single-column or vertical",
    FullTime: "--full-time" => "the same as -l --time-style=full-iso",
    NoOwner: "-g" => "like -l, without the owner",
    DirectoriesFirst: "--group-directories-first" => "put directories before files",
    NoGroup: "-G, --no-group" => "with -l, leave out the group",
    Human: "-h, --human-readable" => "show sizes like 1.5K and 23M",
    Si: "--si" => "the same, in powers of 1000",
    FollowOperands: "-H, --dereference-command-line" => "follow links that are operands",
    Hide: "--hide=PATTERN" => "leave out matching names, unless -a or -A is given",
    Indicator: "--indicator-style=WORD" => "none, slash, file-type or classify",
    Inode: "-i, --inode" => "show each file's number",
    Ignore: "-I, --ignore=PATTERN" => "leave out matching names",
    Kibibytes: "-k, --kibibytes" => "count disk usage in KiB (the default)",
    Long: "-l" => "show mode, links, owner, size and time",
    Dereference: "-L, --dereference" => "show what links point to",
    Commas: "-m" => "list with commas between",
    Numeric: "-n, --numeric-uid-gid" => "like -l, with numbers for owners",
    Literal: "-N, --literal" => "do not quote names",
    LongNoGroup: "-o" => "like -l, without the group",
    Slash: "-p" => "mark directories with /",
    HideControl: "-q, --hide-control-chars" => "show ? for unprintable characters",
    ShowControl: "--show-control-chars" => "show them as they are (the default)",
    QuoteName: "-Q, --quote-name" => "put names in double quotes",
    Quoting: "--quoting-style=WORD" => "literal, shell, shell-always, shell-escape, c, escape or locale",
    Reverse: "-r, --reverse" => "reverse the order",
    Recursive: "-R, --recursive" => "list subdirectories too",
    Usage: "-s, --size" => "show each file's disk usage",
    BySize: "-S" => "largest first",
    Sort: "--sort=WORD" => "none, size, time, version, extension or width",
    Time: "--time=WORD" => "atime, ctime or birth, which are all the time of change",
    TimeStyle: "--time-style=STYLE" => "full-iso, long-iso, iso, locale or +FORMAT",
    ByTime: "-t" => "newest first",
    TabSize: "-T, --tabsize=COLS" => "tab stops are COLS apart",
    Unsorted: "-U" => "keep the source's order",
    ByVersion: "-v" => "sort numbers in names by value",
    Width: "-w, --width=COLS" => "the width of a line; 0 is no limit",
    Across: "-x" => "list in rows",
    ByExtension: "-X" => "sort by extension",
    Zero: "--zero" => "end each line with NUL",
    Single: "-1" => "list one name on each line",
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Single,
    Long,
    Columns,
    Across,
    Commas,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    None,
    Name,
    Size,
    Time,
    Version,
    Extension,
    Width,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Marks {
    None,
    Slash,
    FileType,
    Classify,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dots {
    Hidden,
    Almost,
    All,
}

pub(super) struct Settings {
    pub layout: Layout,
    pub sort: Sort,
    pub marks: Marks,
    pub dots: Dots,
    pub ignored: Vec<Wildcard>,
    pub quoting: QuoteStyle,
    pub hide_control: bool,
    pub color: bool,
    pub inode: bool,
    pub usage: bool,
    /// The columns of `-l` between the links and the size.
    pub owners: String,
    pub size_scale: Scale,
    pub usage_scale: Scale,
    pub time_formats: TimeFormats,
    pub width: usize,
    pub tab: usize,
    pub end: u8,
}

/// How the time of a file is shown.
pub(in crate::files::listing) struct TimeFormats {
    pub old: Vec<u8>,
    /// For a file that has changed in the last six months.
    pub recent: Vec<u8>,
}

/// Whether a value such as `always` turns a flag on. Output is never a terminal, so `auto` does not.
fn when(flag: &str, word: Option<&[u8]>) -> Result<bool> {
    let choices = [
        ("always", true),
        ("yes", true),
        ("force", true),
        ("never", false),
        ("no", false),
        ("none", false),
        ("auto", false),
        ("tty", false),
        ("if-tty", false),
    ];
    choice(flag, word.unwrap_or(b"always"), &choices)
}

fn pattern(text: &[u8]) -> Wildcard {
    Wildcard::new(text, WildcardOptions { leading_period: true, ..WildcardOptions::default() })
}

/// The formats that a `--time-style` stands for.
pub(in crate::files::listing) fn time_formats(style: &[u8]) -> Result<TimeFormats> {
    if let Some(format) = style.strip_prefix(b"+") {
        let (old, recent) = format.split_once_str("\n").unwrap_or((format, format));
        return Ok(TimeFormats { old: old.into(), recent: recent.into() });
    }
    let styles = [
        ("full-iso", ["%F %T.%N %z"; 2]),
        ("long-iso", ["%F %R"; 2]),
        ("iso", ["%F ", "%m-%d %R"]),
        ("locale", ["%b %e  %Y", "%b %e %R"]),
    ];
    let style = if style.starts_with(b"posix-") { b"locale" } else { style };
    let [old, recent] = choice("time style", style, &styles)?;
    Ok(TimeFormats { old: old.into(), recent: recent.into() })
}

/// A count of columns, in decimal, octal or hexadecimal as C writes them.
fn parse_columns(word: &[u8]) -> Option<usize> {
    let text = word.to_str().ok()?.trim_start();
    let (digits, radix) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None if text.starts_with('0') => (text, 8),
        None => (text, 10),
    };
    match usize::from_str_radix(digits, radix) {
        Ok(count) => Some(count),
        // A line that wide has no limit, which is what 0 says.
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Some(0),
        Err(_) => None,
    }
}

fn columns_of_flag(what: &str, word: &[u8]) -> Result<usize> {
    parse_columns(word)
        .ok_or_else(|| Error::fatal(format!("invalid {what}: {}", quote_value(word))))
}

/// The count of columns in a variable. A bad one gets a warning, and is ignored.
fn columns_of_variable(ctx: &mut Context<'_>, name: &str, what: &str) -> Result<Option<usize>> {
    let word = ctx.shell.variable(name).unwrap_or_default();
    let count = parse_columns(&word);
    if count.is_none() && !word.is_empty() {
        let word = quote_value(&word);
        ctx.warn(format!("ignoring invalid {what} in environment variable {name}: {word}"))?;
    }
    Ok(count)
}

impl Settings {
    pub fn new(ctx: &mut Context<'_>, args: &Args<Opt>) -> Result<Self> {
        let time_style = ctx.shell.variable("TIME_STYLE").unwrap_or_else(|| "locale".into());
        let mut settings = Self {
            layout: Layout::Single,
            sort: Sort::Name,
            marks: Marks::None,
            dots: Dots::Hidden,
            ignored: args.values(Opt::Ignore).map(pattern).collect(),
            quoting: QuoteStyle::Literal,
            hide_control: false,
            color: false,
            inode: args.has(Opt::Inode),
            usage: args.has(Opt::Usage),
            owners: owners(args),
            size_scale: Scale::of(1),
            usage_scale: Scale::of(1024),
            time_formats: time_formats(&time_style)?,
            width: 80,
            tab: 8,
            end: b'\n',
        };
        for (flag, value) in args.flags() {
            settings.take(flag, value)?;
        }
        if settings.dots == Dots::Hidden {
            settings.ignored.extend(args.values(Opt::Hide).map(pattern));
        }
        let other_time = args.has(Opt::OtherTime) || args.has(Opt::Time);
        if other_time && settings.sort == Sort::Name && settings.layout != Layout::Long {
            settings.sort = Sort::Time;
        }
        if matches!(settings.layout, Layout::Columns | Layout::Across | Layout::Commas) {
            settings.take_variables(ctx, args)?;
        }
        if settings.color {
            // Some terminals mishandle tabs beside colors.
            settings.tab = 0;
        }
        Ok(settings)
    }

    /// Takes the width and the tab size from the environment, unless flags have given them.
    fn take_variables(&mut self, ctx: &mut Context<'_>, args: &Args<Opt>) -> Result<()> {
        if !args.has(Opt::Width) {
            self.width = columns_of_variable(ctx, "COLUMNS", "width")?.unwrap_or(self.width);
        }
        if !args.has(Opt::TabSize) {
            self.tab = columns_of_variable(ctx, "TABSIZE", "tab size")?.unwrap_or(self.tab);
        }
        Ok(())
    }

    fn take(&mut self, flag: Opt, value: Option<&[u8]>) -> Result<()> {
        use Layout::{Across, Columns, Commas, Long, Single};
        let word = value.unwrap_or_default();
        match flag {
            Opt::All => self.dots = Dots::All,
            Opt::AlmostAll => self.dots = Dots::Almost,
            Opt::Raw => {
                self.dots = Dots::All;
                self.sort = Sort::None;
            }
            Opt::NoBackups => self.ignored.extend([pattern(b"*~"), pattern(b".*~")]),
            Opt::Long | Opt::NoOwner | Opt::LongNoGroup | Opt::Numeric => self.layout = Long,
            Opt::FullTime => {
                self.layout = Long;
                self.time_formats = time_formats(b"full-iso")?;
            }
            Opt::Single | Opt::Zero => {
                if self.layout != Long {
                    self.layout = Single;
                }
                if flag == Opt::Zero {
                    self.end = 0;
                }
            }
            Opt::Columns => self.layout = Columns,
            Opt::Across => self.layout = Across,
            Opt::Commas => self.layout = Commas,
            Opt::Format => {
                let words = [
                    ("verbose", Long),
                    ("long", Long),
                    ("commas", Commas),
                    ("horizontal", Across),
                    ("across", Across),
                    ("vertical", Columns),
                    ("single-column", Single),
                ];
                self.layout = choice("--format", word, &words)?;
            }
            Opt::BySize => self.sort = Sort::Size,
            Opt::ByTime => self.sort = Sort::Time,
            Opt::ByVersion => self.sort = Sort::Version,
            Opt::ByExtension => self.sort = Sort::Extension,
            Opt::Unsorted => self.sort = Sort::None,
            Opt::Sort => {
                let words = [
                    ("none", Sort::None),
                    ("time", Sort::Time),
                    ("size", Sort::Size),
                    ("extension", Sort::Extension),
                    ("version", Sort::Version),
                    ("width", Sort::Width),
                ];
                self.sort = choice("--sort", word, &words)?;
            }
            Opt::Time => {
                let words = ["atime", "access", "use", "ctime", "status", "birth", "creation"];
                choice("--time", word, &words.map(|word| (word, ())))?;
            }
            Opt::TimeStyle => self.time_formats = time_formats(word)?,
            Opt::Slash => self.marks = Marks::Slash,
            Opt::FileType => self.marks = Marks::FileType,
            Opt::Classify if when("--classify", value)? => self.marks = Marks::Classify,
            Opt::Indicator => {
                let words = [
                    ("none", Marks::None),
                    ("slash", Marks::Slash),
                    ("file-type", Marks::FileType),
                    ("classify", Marks::Classify),
                ];
                self.marks = choice("--indicator-style", word, &words)?;
            }
            Opt::Color => self.color = when("--color", value)?,
            Opt::Escape => self.quoting = QuoteStyle::Escape,
            Opt::Literal => self.quoting = QuoteStyle::Literal,
            Opt::QuoteName => self.quoting = QuoteStyle::C,
            Opt::Quoting => {
                let unknown =
                    || Error::fatal(format!("invalid quoting style {}", quote_value(word)));
                self.quoting = QuoteStyle::named(word).ok_or_else(unknown)?;
            }
            Opt::HideControl | Opt::ShowControl => self.hide_control = flag == Opt::HideControl,
            Opt::Human | Opt::Si | Opt::BlockSize => {
                self.size_scale = match flag {
                    Opt::Human => Scale::Human(Base::Binary),
                    Opt::Si => Scale::Human(Base::Decimal),
                    _ => Scale::parse(word)?,
                };
                self.usage_scale = self.size_scale.clone();
            }
            Opt::Width => self.width = columns_of_flag("line width", word)?,
            Opt::TabSize => self.tab = columns_of_flag("tab size", word)?,
            _ => {}
        }
        Ok(())
    }

    /// Whether a directory's entry called `name` is listed.
    pub fn shows(&self, name: &[u8]) -> bool {
        (self.dots != Dots::Hidden || !name.starts_with(b"."))
            && !self.ignored.iter().any(|pattern| pattern.is_match(name))
    }
}

fn owners(args: &Args<Opt>) -> String {
    let shows_user = !args.has(Opt::NoOwner);
    let shows_group = !args.has(Opt::NoGroup) && !args.has(Opt::LongNoGroup);
    let shows_author = args.has(Opt::Author);
    let column = if args.has(Opt::Numeric) { format!("{OWNER_ID} ") } else { format!("{OWNER} ") };
    column.repeat(usize::from(shows_user) + usize::from(shows_group) + usize::from(shows_author))
}
