//! The flags of `rg`.

use bstr::ByteSlice;
use mirage_runtime::{Args, Error, Result, flags};

use crate::text::values::count;

flags!(pub(super) Opt {
    Pattern: "-e, --regexp=PATTERN" => "search for PATTERN",
    PatternFile: "-f, --file=FILE" => "take patterns from FILE",
    Fixed: "-F, --fixed-strings" => "patterns are plain text",
    NoFixed: "--no-fixed-strings" => "undo -F",
    IgnoreCase: "-i, --ignore-case" => "match letters in either case",
    MatchCase: "-s, --case-sensitive" => "match case",
    SmartCase: "-S, --smart-case" => "match case only if a pattern has a capital",
    Word: "-w, --word-regexp" => "match only whole words",
    Line: "-x, --line-regexp" => "match only whole lines",
    Invert: "-v, --invert-match" => "select the lines that do not match",
    Multiline: "-U, --multiline" => "let a match span lines",
    NoMultiline: "--no-multiline" => "undo -U",
    DotAll: "--multiline-dotall" => "with -U, let . match a newline",
    Perl: "-P, --pcre2" => "allow look-around and back-references",
    NoPerl: "--no-pcre2" => "undo -P",
    Engine: "--engine=NAME" => "default, pcre2 or auto",
    Hybrid: "--auto-hybrid-regex" => "the same as --engine=auto",
    NoUnicode: "--no-unicode" => "match bytes, not characters",
    Crlf: "--crlf" => "lines may end with CR LF",
    NullData: "--null-data" => "lines end with NUL",
    Encoding: "-E, --encoding=NAME" => "the encoding of the files, auto or none",
    MaxCount: "-m, --max-count=NUM" => "leave a file after NUM selected lines",
    StopOnNonmatch: "--stop-on-nonmatch" => "leave a file where its first run of matches ends",
    Text: "-a, --text" => "search binary files as text",
    Binary: "--binary" => "search binary files, and say only that they match",
    Zip: "-z, --search-zip" => "search inside gzip, bzip2, xz and zstd files",
    Documents: "--documents" => "search PDF, Word, PowerPoint and spreadsheet files as their view @text",
    ShowSkipped: "--show-skipped" => "name the binary files that were not searched",
    Glob: "-g, --glob=GLOB" => "search only such files, or with ! skip them",
    InsensitiveGlob: "--iglob=GLOB" => "as -g, in either case",
    InsensitiveGlobs: "--glob-case-insensitive" => "treat every -g as --iglob",
    Type: "-t, --type=TYPE" => "search only files of TYPE",
    NotType: "-T, --type-not=TYPE" => "skip files of TYPE",
    AddType: "--type-add=NAME:GLOB" => "add a glob to a type",
    ClearType: "--type-clear=TYPE" => "forget the globs of a type",
    ListTypes: "--type-list" => "print the types",
    Hidden: "-., --hidden" => "search hidden files and directories",
    NoHidden: "--no-hidden" => "undo --hidden",
    Follow: "-L, --follow" => "follow symbolic links",
    NoFollow: "--no-follow" => "undo -L",
    MaxDepth: "-d, --max-depth, --maxdepth=NUM" => "go at most NUM levels down",
    MaxSize: "--max-filesize=SIZE" => "skip larger files",
    OneMount: "--one-file-system" => "do not enter other mounts",
    Unrestricted: "-u, --unrestricted" => "--no-ignore; twice, --hidden too; three times, --binary too",
    IgnoreFile: "--ignore-file=FILE" => "take more rules from FILE",
    InsensitiveRules: "--ignore-file-case-insensitive" => "apply ignore files in either case",
    NoIgnore: "--no-ignore" => "obey no ignore file that is found",
    Ignore: "--ignore" => "undo --no-ignore",
    NoIgnoreDot: "--no-ignore-dot" => "do not obey .ignore and .rgignore",
    NoIgnoreExclude: "--no-ignore-exclude" => "do not obey .git/info/exclude",
    NoIgnoreFiles: "--no-ignore-files" => "do not obey --ignore-file",
    NoIgnoreParent: "--no-ignore-parent" => "do not obey ignore files above the operands",
    NoIgnoreVcs: "--no-ignore-vcs" => "do not obey .gitignore",
    NoRequireGit: "--no-require-git" => "obey .gitignore outside a repository too",
    Sort: "--sort=KEY" => "search in order of path or modified; or none",
    SortReversed: "--sortr=KEY" => "as --sort, in reverse",
    SortFiles: "--sort-files" => "the same as --sort=path",
    After: "-A, --after-context=NUM" => "print NUM lines after each match",
    Before: "-B, --before-context=NUM" => "print NUM lines before each match",
    Context: "-C, --context=NUM" => "print NUM lines on both sides",
    Passthru: "--passthru, --passthrough" => "print every line",
    ContextSeparator: "--context-separator=TEXT" => "print TEXT between groups of lines, not --",
    NoContextSeparator: "--no-context-separator" => "print nothing between groups of lines",
    ContextField: "--field-context-separator=TEXT" => "use TEXT, not -, in lines of context",
    MatchField: "--field-match-separator=TEXT" => "use TEXT, not :, in matching lines",
    PathSeparator: "--path-separator=BYTE" => "print BYTE for each / in a path",
    ByteOffset: "-b, --byte-offset" => "print the offset of each line",
    Column: "--column" => "print the line and column of the first match",
    NoColumn: "--no-column" => "undo --column",
    LineNumber: "-n, --line-number" => "print the number of each line",
    NoLineNumber: "-N, --no-line-number" => "print no line numbers",
    WithName: "-H, --with-filename" => "print the file's name with each line",
    NoName: "-I, --no-filename" => "never print the file's name",
    Heading: "--heading" => "print each file's name once, above its lines",
    NoHeading: "--no-heading" => "undo --heading",
    Null: "-0, --null" => "put NUL after a file's name",
    OnlyMatching: "-o, --only-matching" => "print only the parts that match",
    Replace: "-r, --replace=TEXT" => "print TEXT, with $1 for a group, in place of each match",
    MaxColumns: "-M, --max-columns=NUM" => "do not print longer lines",
    Preview: "--max-columns-preview" => "print the start of a line that is too long",
    Trim: "--trim" => "drop the white space that starts a line",
    Vimgrep: "--vimgrep" => "print each match as path:line:column:text",
    Color: "--color=WHEN" => "always, ansi, never or auto; output is never a terminal",
    Colors: "--colors=SPEC" => "change a colour, as in match:fg:blue",
    Pretty: "-p, --pretty" => "the same as --color=always --heading -n",
    Count: "-c, --count" => "print only the number of matching lines",
    CountMatches: "--count-matches" => "print only the number of matches",
    IncludeZero: "--include-zero" => "print counts of zero too",
    List: "-l, --files-with-matches" => "print only the names of files that match",
    ListOthers: "--files-without-match" => "print only the names of files that do not",
    Files: "--files" => "print the files that would be searched",
    Json: "--json" => "print JSON Lines",
    Quiet: "-q, --quiet" => "print nothing, and stop at the first match",
    Stats: "--stats" => "end with totals",
    NoMessages: "--no-messages" => "say nothing of files that cannot be read",
    NoIgnoreMessages: "--no-ignore-messages" => "say nothing of faults in ignore files",
    LineBuffered: "--line-buffered" => "pass lines on without delay",
    Moot: "--block-buffered, --mmap, --no-mmap, --no-config, --no-ignore-global" => "have no effect here",
    Tuning: "-j, --threads, --dfa-size-limit, --regex-size-limit=NUM" => "have no effect here",
    Help: "-h" => "print this help",
    Version: "-V" => "print the version",
});

/// Readings of the flags that several parts of `rg` need.
pub(super) trait Flags {
    /// Whether `flag` was given, and not undone by a later `rival`.
    fn on(&self, flag: Opt, rival: Opt) -> bool;
    fn number(&self, flag: Opt) -> Result<Option<u64>>;
    /// How many times `-u` was given.
    fn unrestricted(&self) -> usize;
}

impl Flags for Args<Opt> {
    fn on(&self, flag: Opt, rival: Opt) -> bool {
        self.last_of(&[flag, rival]) == Some(flag)
    }

    fn number(&self, flag: Opt) -> Result<Option<u64>> {
        let what = || {
            format!(
                "invalid value for {}",
                Opt::FLAGS[flag as usize].names().last().unwrap_or_default()
            )
        };
        self.value(flag).map(|text| count(text, 0, &what())).transpose()
    }

    fn unrestricted(&self) -> usize {
        self.flags().filter(|&(flag, _)| flag == Opt::Unrestricted).count()
    }
}

/// A value that ripgrep's libraries take as text.
pub(super) fn text(value: &[u8]) -> Result<&str> {
    value
        .to_str()
        .map_err(|_| Error::fatal(format_args!("not valid UTF-8: {}", value.escape_ascii())))
}
