//! `tree`.

use bstr::ByteSlice;
use mirage_format::compare_versions;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Args, Command, Context, Cost, Error, Follow, Kind, Result, Stat};

use super::ls::kind_mark;
use crate::files::metadata::{self, Clock, ONE_OWNER, OWNER};
use crate::files::names;
use crate::files::report::number;
use crate::files::traversal::{Branch, Descent, Links, Node, Outline, Reach};
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    All: "-a" => "show names that start with a dot",
    Directories: "-d" => "list only directories",
    FollowLinks: "-l" => "follow links to directories",
    FullPath: "-f" => "show each file's whole path",
    OneMount: "-x" => "do not go into other mounts",
    Level: "-L LEVEL" => "go only this many levels down",
    Pattern: "-P PATTERN" => "list only files that match; | separates patterns",
    Ignore: "-I PATTERN" => "leave out what matches",
    IgnoreCase: "--ignore-case" => "match patterns in either case",
    Prune: "--prune" => "leave out directories that hold nothing",
    NoReport: "--noreport" => "do not end with the counts",
    Charset: "--charset=NAME" => "draw with ASCII unless NAME is UTF-8",
    FileLimit: "--filelimit=N" => "do not open directories with more than N entries",
    Quote: "-Q" => "put names in double quotes",
    Raw: "-N" => "show unprintable characters as they are",
    Permissions: "-p" => "show modes",
    User: "-u" => "show owners",
    Group: "-g" => "show groups",
    Size: "-s" => "show sizes",
    Human: "-h" => "show sizes like 1.5K and 23M",
    Si: "--si" => "the same, in powers of 1000",
    Du: "--du" => "a directory's size includes what it holds",
    Date: "-D" => "show times of change",
    TimeFormat: "--timefmt=FORMAT" => "show them in this format",
    Classify: "-F" => "mark kinds with one of */|",
    ByVersion: "-v" => "sort numbers in names by value",
    ByTime: "-t, -c" => "oldest first",
    Unsorted: "-U" => "keep the source's order",
    Reverse: "-r" => "reverse the order",
    DirectoriesFirst: "--dirsfirst" => "put directories before files",
    FilesFirst: "--filesfirst" => "put files before directories",
    Sort: "--sort=WORD" => "name, version, size or mtime",
    NoIndent: "-i" => "draw no lines",
    NoColor: "-n" => "use no color (the default)",
    Json: "-J" => "print JSON",
});

pub(crate) static TREE: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &[ONE_OWNER, "There is no color, HTML or XML, and no --gitignore."],
    ..Command::new("tree", "Draw a tree of files.", "[OPTION]... [DIRECTORY]...", run)
};

struct Drawer<'a> {
    args: &'a Args<Opt>,
    clock: Clock,
    /// For an entry that has more after it and for the last: its own line, and what lies below it.
    lines: [[&'static str; 2]; 2],
    order: Option<Opt>,
    limit: usize,
    directories: u64,
    files: u64,
}

/// One directory that is being drawn.
struct Level {
    path: Vec<u8>,
    rest: std::vec::IntoIter<Branch>,
}

fn patterns(args: &Args<Opt>, flag: Opt) -> Vec<(Wildcard, bool)> {
    let options = WildcardOptions { ignore_case: args.has(Opt::IgnoreCase), ..Default::default() };
    let parts = args.values(flag).flat_map(|list| list.split_str("|"));
    parts.map(|part| (Wildcard::new(names::trimmed(part), options), part.ends_with(b"/"))).collect()
}

fn is_matched(patterns: &[(Wildcard, bool)], node: &Node) -> bool {
    patterns.iter().any(|(pattern, only_directories)| {
        (node.stat.is_dir() || !only_directories)
            && (pattern.is_match(names::base(&node.path)) || pattern.is_match(&node.path))
    })
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let max_depth =
        args.value(Opt::Level).map(|text| number::<u32>("invalid level", text)).transpose()?;
    if max_depth == Some(0) {
        return Err(Error::fatal("Invalid level, must be greater than 0."));
    }
    let links = if args.has(Opt::FollowLinks) { Links::Always } else { Links::Operands };
    let reach = Reach { links, max_depth, one_mount: args.has(Opt::OneMount) };
    let wanted = patterns(&args, Opt::Pattern);
    let ignored = patterns(&args, Opt::Ignore);
    let orders = [
        ("name", None),
        ("version", Some(Opt::ByVersion)),
        ("size", Some(Opt::Size)),
        ("mtime", Some(Opt::ByTime)),
        ("ctime", Some(Opt::ByTime)),
    ];
    let order = match args.value(Opt::Sort) {
        Some(word) => choice("--sort", word, &orders)?,
        None => args.last_of(&[Opt::ByVersion, Opt::ByTime, Opt::Unsorted]),
    };
    let lines = match args.value(Opt::Charset).map(<[u8]>::to_ascii_lowercase).as_deref() {
        _ if args.has(Opt::NoIndent) => [["", ""]; 2],
        None | Some(b"utf-8" | b"utf8") => [["├── ", "│\u{a0}\u{a0} "], ["└── ", "    "]],
        Some(_) => [["|-- ", "|   "], ["`-- ", "    "]],
    };
    let limit =
        args.value(Opt::FileLimit).map_or(Ok(usize::MAX), |text| number("invalid limit", text))?;
    let mut drawer = Drawer {
        args: &args,
        clock: Clock::new(ctx),
        lines,
        order,
        limit,
        directories: 0,
        files: 0,
    };
    let json = args.has(Opt::Json);
    let mut status = 0;
    let mut total = 0;
    let operands =
        Some(args.operands()).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![b"."]);
    ctx.stdout.put(if json { drawer.newline("[", 0) } else { String::new() }.as_bytes())?;
    for (index, name) in operands.into_iter().enumerate() {
        if json && index > 0 {
            ctx.stdout.put(drawer.newline(",", 0).as_bytes())?;
        }
        let entry = match ctx.files.resolve(name, Follow::Yes) {
            Ok(entry) if entry.stat.is_dir() => entry,
            Ok(_) | Err(Error::File(_)) => {
                let exists = ctx.files.stat(name, Follow::No).is_ok();
                drawer.files += u64::from(exists);
                status = if exists { status } else { 2 };
                ctx.stdout.line(name, b' ')?;
                ctx.stdout.put(b" [error opening dir]\n")?;
                continue;
            }
            Err(other) => return Err(other),
        };
        let mut stat = entry.stat.clone();
        let files = ctx.files;
        let mut outline = Outline::read(Descent::new(files, name, entry, reach), |node| {
            let is_dir = node.stat.is_dir() || leads_to_directory(ctx, &node.path, &node.stat);
            (args.has(Opt::All) || !names::base(&node.path).starts_with(b"."))
                && (is_dir
                    || (!args.has(Opt::Directories)
                        && (wanted.is_empty() || is_matched(&wanted, node))))
                && !is_matched(&ignored, node)
        })?;
        let below = drawer.arrange(&mut outline);
        stat.size = Some(metadata::size(&stat) + below);
        total += stat.size.unwrap_or(0);
        let name = if args.has(Opt::FullPath) { names::trimmed(name) } else { name };
        let root = Branch { name: name.to_vec(), stat, link: None, contents: Some(0) };
        status = status.max(drawer.draw(ctx, outline, root)?);
    }
    drawer.report(ctx, total)?;
    Ok(status)
}

fn leads_to_directory(ctx: &Context<'_>, path: &[u8], stat: &Stat) -> bool {
    stat.kind == Kind::Symlink && ctx.files.stat(path, Follow::Yes).is_ok_and(|stat| stat.is_dir())
}

fn json_string(text: &[u8]) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\0'..' ' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

impl Drawer<'_> {
    /// Sorts and prunes, gives each file the size to show, and returns what `--du` adds to the root's.
    fn arrange(&self, outline: &mut Outline) -> u64 {
        let has = |flag| self.args.has(flag);
        let (bytes, _) = outline.fold(|branches, below: &[(u64, usize)]| {
            let inside = |branch: &Branch| branch.contents.and_then(|at| below.get(at)).copied();
            if has(Opt::Prune) && !has(Opt::Directories) {
                branches.retain(|branch| inside(branch).is_none_or(|(_, count)| count > 0));
            }
            for branch in &mut *branches {
                branch.stat.size = Some(
                    metadata::size(&branch.stat) + inside(branch).map_or(0, |(bytes, _)| bytes),
                );
            }
            if self.order != Some(Opt::Unsorted) {
                branches.sort_by(|a, b| {
                    let order = match self.order {
                        Some(Opt::ByVersion) => compare_versions(&a.name, &b.name),
                        Some(Opt::ByTime) => a.stat.modified.cmp(&b.stat.modified),
                        Some(_) => b.stat.size.cmp(&a.stat.size),
                        None => std::cmp::Ordering::Equal,
                    };
                    let order = order.then_with(|| a.name.cmp(&b.name));
                    if has(Opt::Reverse) { order.reverse() } else { order }
                });
                if let Some(first) = self.args.last_of(&[Opt::DirectoriesFirst, Opt::FilesFirst]) {
                    branches
                        .sort_by_key(|branch| branch.stat.is_dir() == (first == Opt::FilesFirst));
                }
            }
            (
                branches
                    .iter()
                    .filter(|_| has(Opt::Du))
                    .filter_map(|branch| branch.stat.size)
                    .sum(),
                branches.len(),
            )
        });
        bytes
    }

    /// `text`, then a new line of JSON at `depth`.
    fn newline(&self, text: &str, depth: usize) -> String {
        if self.args.has(Opt::NoIndent) {
            text.to_owned()
        } else {
            format!("{text}\n{}", "  ".repeat(depth + 1))
        }
    }

    fn draw(&mut self, ctx: &mut Context<'_>, mut outline: Outline, root: Branch) -> Result<u8> {
        let json = self.args.has(Opt::Json);
        let mut status = 0;
        let mut levels = vec![Level { path: Vec::new(), rest: vec![root].into_iter() }];
        while let Some(level) = levels.last_mut() {
            let Some(branch) = level.rest.next() else {
                levels.pop();
                if let Some(above) = levels.last().filter(|_| json) {
                    let comma = if above.rest.len() > 0 {
                        self.newline(",", levels.len() - 1)
                    } else {
                        String::new()
                    };
                    write!(ctx.stdout, "{}]}}{comma}", self.newline("", levels.len() - 1))?;
                }
                continue;
            };
            let path = if level.path.is_empty() {
                branch.name.clone()
            } else {
                names::join(&level.path, &branch.name)
            };
            let more = level.rest.len() > 0;
            let mut contents = branch.contents.map(|at| outline.take(at)).unwrap_or_default();
            let note = match contents.branches.len() {
                _ if !contents.failures.is_empty() => "  [error opening dir]".to_owned(),
                count if count > self.limit => {
                    format!("  [{count} entries exceeds filelimit, not opening dir]")
                }
                _ if branch.stat.is_dir() && branch.contents.is_none() => {
                    "  [recursive, not followed]".to_owned()
                }
                _ => String::new(),
            };
            if !contents.failures.is_empty() || contents.branches.len() > self.limit {
                status = if levels.len() > 1 { 2 } else { status };
                contents.branches.clear();
            }
            let is_dir = branch.stat.is_dir() || leads_to_directory(ctx, &path, &branch.stat);
            let is_empty_root =
                levels.len() == 1 && contents.branches.is_empty() && note.is_empty();
            *if is_dir { &mut self.directories } else { &mut self.files } +=
                u64::from(!is_empty_root);
            let name = if self.args.has(Opt::FullPath) { &path } else { &branch.name };
            if json {
                let end = match contents.branches.is_empty() {
                    false => self.newline(",\"contents\":[", levels.len()),
                    true if more => self.newline("},", levels.len() - 1),
                    true => "}".to_owned(),
                };
                write!(ctx.stdout, "{}{end}", self.object(&branch, name)?)?;
            } else {
                for (depth, level) in levels.iter().enumerate().skip(1) {
                    let line = self.lines[usize::from(level.rest.len() == 0)]
                        [usize::from(depth + 1 < levels.len())];
                    ctx.stdout.put(line.as_bytes())?;
                }
                writeln!(ctx.stdout, "{}{note}", self.label(&branch, name, is_dir)?)?;
            }
            if !contents.branches.is_empty() {
                levels.push(Level { path, rest: contents.branches.into_iter() });
            }
        }
        Ok(status)
    }

    fn size(&self, bytes: u64) -> Option<String> {
        let (base, units) = match self.args.last_of(&[Opt::Human, Opt::Si]) {
            Some(Opt::Si) => (1000, "kMGTPE"),
            Some(_) => (1024, "KMGTPE"),
            None => {
                return (self.args.has(Opt::Size) || self.args.has(Opt::Du))
                    .then(|| format!("{bytes:11}"));
            }
        };
        let power = bytes.max(1).ilog(base);
        let Some(unit) = units.chars().nth((power as usize).wrapping_sub(1)) else {
            return Some(format!("{bytes:4}"));
        };
        let value = (bytes / base.pow(power - 1)) as f64 / base as f64;
        Some(format!("{value:3.0$}{unit}", usize::from(value < 10.0)))
    }

    fn time(&self, stat: &Stat) -> Result<Option<String>> {
        let time = metadata::modified(stat);
        let usual: &[u8] = if self.clock.is_recent(time) { b"%b %e %R" } else { b"%b %e  %Y" };
        let format = self.args.value(Opt::TimeFormat).or(self.args.has(Opt::Date).then_some(usual));
        format
            .map(|format| Ok(self.clock.show(format, time)?.to_str_lossy().into_owned()))
            .transpose()
    }

    fn label(&self, branch: &Branch, name: &[u8], is_dir: bool) -> Result<String> {
        let has = |flag| self.args.has(flag);
        let own = branch.link.as_deref().unwrap_or(&branch.stat);
        let owner = |flag| has(flag).then(|| format!("{OWNER:8}"));
        let mode = has(Opt::Permissions).then(|| metadata::permissions(own));
        let fields = [
            mode,
            owner(Opt::User),
            owner(Opt::Group),
            self.size(own.size.unwrap_or(0)),
            self.time(own)?,
        ];
        let fields: Vec<_> = fields.into_iter().flatten().collect();
        let mut text =
            if fields.is_empty() { String::new() } else { format!("[{}]  ", fields.join(" ")) };
        let shown = |name: &[u8]| {
            let plain = |c: char| {
                if c.is_control() && !has(Opt::Raw) {
                    format!("\\{:03o}", u32::from(c))
                } else {
                    c.to_string()
                }
            };
            let quote = if has(Opt::Quote) { "\"" } else { "" };
            format!("{quote}{}{quote}", name.chars().map(plain).collect::<String>())
        };
        text += &shown(name);
        if let Some(target) = &own.target {
            text += &format!(" -> {}", shown(target.as_bytes()));
        }
        let mark = if is_dir {
            Some(b'/').filter(|_| !has(Opt::Directories))
        } else {
            kind_mark(&branch.stat)
        };
        text.extend(mark.filter(|&mark| has(Opt::Classify) && mark != b'@').map(char::from));
        Ok(text)
    }

    /// The start of a file's JSON object.
    fn object(&self, branch: &Branch, name: &[u8]) -> Result<String> {
        let own = branch.link.as_deref().unwrap_or(&branch.stat);
        let kind = match own.kind {
            Kind::File => "file",
            Kind::Directory => "directory",
            Kind::Symlink => "link",
            Kind::Device => "char",
            Kind::Pipe => "fifo",
        };
        let has = |flag| self.args.has(flag);
        let size = own.size.unwrap_or(0);
        let quoted = |text: &str| json_string(text.trim_start().as_bytes());
        let fields = [
            ("target", own.target.as_deref().map(quoted)),
            ("mode", has(Opt::Permissions).then(|| format!("\"{:04o}\"", own.mode))),
            ("prot", has(Opt::Permissions).then(|| quoted(&metadata::permissions(own)))),
            ("user", has(Opt::User).then(|| quoted(OWNER))),
            ("group", has(Opt::Group).then(|| quoted(OWNER))),
            (
                "size",
                self.size(size).map(|text| {
                    if has(Opt::Human) || has(Opt::Si) { quoted(&text) } else { size.to_string() }
                }),
            ),
            ("time", self.time(own)?.as_deref().map(quoted)),
        ];
        let fields =
            fields.into_iter().filter_map(|(key, value)| Some(format!(",\"{key}\":{}", value?)));
        Ok(format!(
            "{{\"type\":\"{kind}\",\"name\":{}{}",
            json_string(name),
            fields.collect::<String>()
        ))
    }

    fn report(&self, ctx: &mut Context<'_>, total: u64) -> Result<()> {
        let has = |flag| self.args.has(flag);
        let Self { directories, files, .. } = self;
        let only_if = |shown: bool, text: String| if shown { text } else { String::new() };
        if has(Opt::Json) {
            let size = only_if(has(Opt::Du), format!(",\"size\":{total}"));
            let files = only_if(!has(Opt::Directories), format!(",\"files\":{files}"));
            let end = if has(Opt::NoIndent) { "" } else { "\n" };
            let report = format!(
                "{}{{\"type\":\"report\"{size},\"directories\":{directories}{files}}}",
                self.newline(",", 0)
            );
            return writeln!(ctx.stdout, "{end}{}{end}]", only_if(!has(Opt::NoReport), report));
        }
        let unit = if has(Opt::Human) || has(Opt::Si) { "" } else { " bytes" };
        let size = only_if(
            has(Opt::Du),
            format!(" {}{unit} used in ", self.size(total).unwrap_or_default()),
        );
        let files = only_if(
            !has(Opt::Directories),
            format!(", {files} file{}", if *files == 1 { "" } else { "s" }),
        );
        let report = format!(
            "\n{size}{directories} director{}{files}\n",
            if *directories == 1 { "y" } else { "ies" }
        );
        ctx.stdout.put(only_if(!has(Opt::NoReport), report).as_bytes())
    }
}
