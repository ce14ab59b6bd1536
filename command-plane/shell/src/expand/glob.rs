//! Pathname expansion. Only a name with a wildcard costs a listing, and `**` costs one walk.

use bstr::ByteSlice;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Follow, Kind, WalkOptions};
use mirage_types::view;

use crate::state::{Opt, Run, Shell, possible};

/// A path that matches so far: empty, or ending with a slash until the last name.
type Path = Vec<u8>;

/// What stands between two slashes of a pattern.
enum Segment {
    /// A name without wildcards. It is empty after a final slash.
    Name(Vec<u8>),
    Pattern(Wildcard),
    /// `**`
    Tree,
}

/// Splits at each `separator` that is outside brackets and parentheses.
fn split_outside(text: &[u8], separator: u8) -> Vec<&[u8]> {
    let mut depth = 0usize;
    let separates = |&byte: &u8| {
        match byte {
            b'[' | b'(' => depth += 1,
            b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        byte == separator && depth == 0
    };
    text.split(separates).collect()
}

/// What is looked for in the walk that `**` makes.
#[derive(Clone, Copy)]
enum Sought<'a> {
    /// `**` at the end.
    Everything,
    /// `**/` at the end, which also takes links to directories.
    Directories,
    /// `**/name` at the end.
    Name(&'a [u8]),
    /// `**/pattern` at the end.
    Pattern(&'a Wildcard),
    /// The directories from which the rest of the pattern goes on.
    StartingPoints,
}

impl<'a> Sought<'a> {
    /// `rest` is what follows `**`.
    fn new(rest: &'a [Segment]) -> Self {
        match rest {
            [] => Self::Everything,
            [Segment::Name(name)] if name.is_empty() => Self::Directories,
            [Segment::Name(name)] => Self::Name(name),
            [Segment::Pattern(pattern)] => Self::Pattern(pattern),
            _ => Self::StartingPoints,
        }
    }

    /// Whether it has used up the last segment, which then needs no step of its own.
    fn matches_last_segment(self) -> bool {
        matches!(self, Self::Name(_) | Self::Pattern(_))
    }
}

/// A segment without the backslash that escapes the slash after it, if it has one.
fn without_slash_escape(segment: &[u8]) -> &[u8] {
    let backslashes = segment.iter().rev().take_while(|&&byte| byte == b'\\').count();
    &segment[..segment.len() - backslashes % 2]
}

fn or_working_directory(directory: &[u8]) -> &[u8] {
    if directory.is_empty() { b"." } else { directory }
}

fn with_slash(mut path: Path) -> Path {
    path.push(b'/');
    path
}

impl Shell {
    /// Adds the paths that `pattern` matches, or else `text`.
    pub(super) fn glob(
        &mut self,
        text: Vec<u8>,
        pattern: &[u8],
        fields: &mut Vec<Vec<u8>>,
    ) -> Run<()> {
        let Some(mut paths) = self.matching_paths(pattern)? else {
            fields.push(text);
            return Ok(());
        };
        if paths.is_empty() {
            paths = self.matching_views(pattern)?;
        }
        if !paths.is_empty() {
            fields.extend(paths);
        } else if self.has(Opt::FAILGLOB) {
            return Err(self.report(format_args!("no match: {}", text.as_bstr())));
        } else if !self.has(Opt::NULLGLOB) {
            fields.push(text);
        }
        Ok(())
    }

    /// For a pattern such as `*.parquet@csv`: that view of each file that matches and has it.
    fn matching_views(&self, pattern: &[u8]) -> Run<Vec<Path>> {
        let Some((files, suffix)) = pattern.rsplit_once_str("@") else { return Ok(Vec::new()) };
        let suffix = self.compile_wildcard(suffix, WildcardOptions::default())?;
        let Some(suffix) = suffix.literal() else { return Ok(Vec::new()) };
        let suffix = self.narrowed(suffix.into());
        if !self.is_view_name(&suffix.to_str_lossy()) {
            return Ok(Vec::new());
        }
        // A quoted `@` has a backslash in front of it.
        let files = files.strip_suffix(b"\\").unwrap_or(files);
        let mut views = Vec::new();
        for file in self.matching_paths(files)?.unwrap_or_default() {
            let path = [&file[..], b"@", &suffix].concat();
            let is_known = view::parse(&path.to_str_lossy()).is_some_and(|name| name.fits_file());
            if is_known || possible(self.files.stat(&path, Follow::Yes))?.is_some() {
                views.push(path);
            }
        }
        Ok(views)
    }

    fn is_view_name(&self, name: &str) -> bool {
        let is_added = self.files.system().info().views.iter().any(|view| view.name == name);
        is_added || view::parse(&format!("any@{name}")).is_some()
    }

    /// The paths that match, sorted. `None` if `pattern` has no wildcard.
    pub fn matching_paths(&self, pattern: &[u8]) -> Run<Option<Vec<Path>>> {
        let ignored = self.text("GLOBIGNORE").unwrap_or_default();
        let hides_dots = !self.has(Opt::DOTGLOB) && ignored.is_empty();
        let options = WildcardOptions {
            extglob: self.has(Opt::EXTGLOB),
            leading_period: hides_dots,
            ignore_case: self.has(Opt::NOCASEGLOB),
            ..Default::default()
        };
        let segments = self.segments(&self.widened(pattern), options)?;
        if segments.iter().all(|segment| matches!(segment, Segment::Name(_))) {
            return Ok(None);
        }
        let mut paths = self.follow_segments(&segments, hides_dots)?;
        self.remove_ignored(&mut paths, &ignored, options)?;
        paths.retain(|path| !path.is_empty());
        paths.sort_unstable();
        Ok(Some(paths))
    }

    fn segments(&self, pattern: &[u8], options: WildcardOptions) -> Run<Vec<Segment>> {
        // Even under `nocaseglob`, a name without wildcards is taken as it is spelled.
        let exact = WildcardOptions { ignore_case: false, ..options };
        let mut segments = Vec::new();
        for text in pattern.split_str("/").map(without_slash_escape) {
            let is_tree = text == b"**" && self.has(Opt::GLOBSTAR);
            if let Some(name) = self.compile_wildcard(text, exact)?.literal() {
                segments.push(Segment::Name(self.narrowed(name.into())));
            } else if !is_tree {
                segments.push(Segment::Pattern(Wildcard::new(text, options)));
            } else if !matches!(segments.last(), Some(Segment::Tree)) {
                segments.push(Segment::Tree);
            }
        }
        Ok(segments)
    }

    /// Removes the paths that match one of `patterns`, which is the value of `$GLOBIGNORE`.
    fn remove_ignored(
        &self,
        paths: &mut Vec<Path>,
        patterns: &[u8],
        options: WildcardOptions,
    ) -> Run<()> {
        let options = WildcardOptions { pathname: true, ..options };
        for pattern in split_outside(patterns, b':') {
            if !pattern.is_empty() {
                let ignored = self.compile_wildcard(pattern, options)?;
                paths.retain(|path| !ignored.is_match(path) && !matches!(&path[..], b"." | b".."));
            }
        }
        Ok(())
    }

    /// Extends the paths that match so far, by one segment at a time.
    fn follow_segments(&self, mut segments: &[Segment], hides_dots: bool) -> Run<Vec<Path>> {
        let mut paths = vec![Path::new()];
        while let [segment, rest @ ..] = segments {
            let is_last = rest.is_empty();
            let sought = Sought::new(rest);
            let mut found = Vec::new();
            for path in &paths {
                match segment {
                    Segment::Name(name) => self.add_name(path, name, is_last, &mut found)?,
                    Segment::Pattern(pattern) => {
                        self.list_matches(path, pattern, is_last, &mut found)?
                    }
                    Segment::Tree => self.walk_matches(path, sought, hides_dots, &mut found)?,
                }
                self.count_words(found.len())?;
            }
            match (segment, sought) {
                // No later step would notice that the name before a final slash is missing.
                (Segment::Name(_), Sought::Directories) => found = self.directories_among(found)?,
                (Segment::Tree, _) if sought.matches_last_segment() => return Ok(found),
                _ => {}
            }
            paths = found;
            segments = rest;
        }
        Ok(paths)
    }

    /// Only the last name is looked up. If an earlier one is missing, the next step finds nothing.
    fn add_name(
        &self,
        directory: &[u8],
        name: &[u8],
        is_last: bool,
        found: &mut Vec<Path>,
    ) -> Run<()> {
        if !is_last {
            found.push([directory, name, b"/"].concat());
            return Ok(());
        }
        let path = [directory, name].concat();
        if name.is_empty() || possible(self.files.stat(&path, Follow::No))?.is_some() {
            found.push(path);
        }
        Ok(())
    }

    fn directories_among(&self, paths: Vec<Path>) -> Run<Vec<Path>> {
        let mut directories = Vec::new();
        for path in paths {
            if self.is_directory(&path)? {
                directories.push(path);
            }
        }
        Ok(directories)
    }

    pub fn is_directory(&self, path: &[u8]) -> Run<bool> {
        Ok(possible(self.files.stat(path, Follow::Yes))?.is_some_and(|stat| stat.is_dir()))
    }

    fn leads_to_directory(&self, path: &[u8], kind: Kind) -> Run<bool> {
        Ok(kind == Kind::Directory || (kind == Kind::Symlink && self.is_directory(path)?))
    }

    /// Adds the entries of `directory` that match. Before the last segment, only directories count.
    fn list_matches(
        &self,
        directory: &[u8],
        pattern: &Wildcard,
        is_last: bool,
        found: &mut Vec<Path>,
    ) -> Run<()> {
        let listing = self.files.list(or_working_directory(directory));
        let Some(entries) = possible(listing)? else { return Ok(()) };
        // `.` and `..` are never offered to a pattern such as `*`, which also matches a name with no dot.
        let shows_dots = !self.has(Opt::GLOBSKIPDOTS) && !pattern.is_match(b"x");
        let dots: &[&str] = if shows_dots { &[".", ".."] } else { &[] };
        let dots = dots.iter().map(|&name| (name, Kind::Directory));
        let listed = entries.iter().map(|entry| (&entry.path[..], entry.stat.kind));
        for (name, kind) in dots.chain(listed) {
            if !pattern.is_match(&self.widened(name.as_bytes())) {
                continue;
            }
            let path = [directory, name.as_bytes()].concat();
            if is_last {
                found.push(path);
            } else if self.leads_to_directory(&path, kind)? {
                found.push(with_slash(path));
            }
        }
        Ok(())
    }

    /// Adds what is `sought` at any depth below `top`.
    fn walk_matches(
        &self,
        top: &[u8],
        sought: Sought<'_>,
        hides_dots: bool,
        found: &mut Vec<Path>,
    ) -> Run<()> {
        let options = WalkOptions { kinds_only: true, ..Default::default() };
        let walk = self.files.walk_with(or_working_directory(top), options);
        let Some(walk) = possible(walk)? else { return Ok(()) };
        // `**` also matches no directory at all.
        if !sought.matches_last_segment() {
            found.push(top.into());
        }
        let is_hidden = |name: &str| hides_dots && name.starts_with('.');
        for item in walk {
            let Some(item) = possible(item)? else { break };
            let Ok(stat) = item.stat else { continue };
            let (parents, name) = item.path.rsplit_once('/').unwrap_or(("", &item.path));
            if hides_dots && parents.split('/').any(is_hidden) {
                continue;
            }
            let path = [top, item.path.as_bytes()].concat();
            let is_match = match sought {
                Sought::Name(wanted) => wanted == name.as_bytes(),
                Sought::Pattern(pattern) => pattern.is_match(&self.widened(name.as_bytes())),
                _ if is_hidden(name) => false,
                Sought::Everything => true,
                Sought::Directories => self.leads_to_directory(&path, stat.kind)?,
                Sought::StartingPoints => stat.is_dir(),
            };
            if is_match {
                let needs_slash = matches!(sought, Sought::Directories | Sought::StartingPoints);
                found.push(if needs_slash { with_slash(path) } else { path });
            }
            self.count_words(found.len())?;
        }
        Ok(())
    }
}
