//! Pathname expansion. Only a name with a wildcard costs a listing, and `**` costs one walk.

use bstr::ByteSlice;
use mirage_pattern::{Wildcard, WildcardOptions};
use mirage_runtime::{Follow, Kind};
use mirage_types::view;

use crate::state::{Opt, Run, Shell, possible};

/// A path that matches so far: empty, or ending with a slash until the last name.
type Path = Vec<u8>;

enum Segment {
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

impl Shell {
    /// Adds the paths that `pattern` matches, or else `text`.
    pub(super) fn glob(
        &mut self,
        text: Vec<u8>,
        pattern: &[u8],
        fields: &mut Vec<Vec<u8>>,
    ) -> Run<()> {
        match self.matching_paths(pattern)? {
            Some(paths) if !paths.is_empty() => fields.extend(paths),
            Some(_) if let views @ [_, ..] = &self.matching_views(pattern)?[..] => {
                fields.extend_from_slice(views);
            }
            Some(_) if self.has(Opt::FAILGLOB) => {
                return Err(self.report(format_args!("no match: {}", text.as_bstr())));
            }
            Some(_) if self.has(Opt::NULLGLOB) => {}
            _ => fields.push(text),
        }
        Ok(())
    }

    /// For a pattern such as `*.parquet@csv`: that view of each file that matches and has it.
    fn matching_views(&self, pattern: &[u8]) -> Run<Vec<Path>> {
        let Some((files, suffix)) = pattern.rsplit_once_str("@") else { return Ok(Vec::new()) };
        let suffix = self.compile_wildcard(suffix, WildcardOptions::default())?;
        let Some(suffix) = suffix.literal().map(|name| self.narrowed(name.into())) else {
            return Ok(Vec::new());
        };
        let word = String::from_utf8_lossy(&suffix);
        let is_added = self.files.system().info().views.iter().any(|view| view.name == word);
        if !is_added && view::parse(&format!("any@{word}")).is_none() {
            return Ok(Vec::new());
        }
        let mut views = Vec::new();
        for file in
            self.matching_paths(files.strip_suffix(b"\\").unwrap_or(files))?.unwrap_or_default()
        {
            let path = [&file[..], b"@", &suffix].concat();
            let is_known = view::parse(&path.to_str_lossy()).is_some_and(|name| name.fits_file());
            if is_known || possible(self.files.stat(&path, Follow::Yes))?.is_some() {
                views.push(path);
            }
        }
        Ok(views)
    }

    /// The paths that match, sorted. `None` if `pattern` has no wildcard.
    pub fn matching_paths(&self, pattern: &[u8]) -> Run<Option<Vec<Path>>> {
        let pattern = self.widened(pattern);
        let ignored = self.text("GLOBIGNORE").unwrap_or_default();
        let hides_dots = !self.has(Opt::DOTGLOB) && ignored.is_empty();
        let exact = WildcardOptions {
            extglob: self.has(Opt::EXTGLOB),
            leading_period: hides_dots,
            ..Default::default()
        };
        let options = WildcardOptions { ignore_case: self.has(Opt::NOCASEGLOB), ..exact };
        let mut segments = Vec::new();
        for name in pattern.split_str("/") {
            let escaped_slash = name.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2;
            let name = &name[..name.len() - escaped_slash];
            match self.compile_wildcard(name, exact)?.literal() {
                Some(name) => segments.push(Segment::Name(self.narrowed(name.into()))),
                None if name != b"**" || !self.has(Opt::GLOBSTAR) => {
                    segments.push(Segment::Pattern(Wildcard::new(name, options)));
                }
                None if matches!(segments.last(), Some(Segment::Tree)) => {}
                None => segments.push(Segment::Tree),
            }
        }
        if segments.iter().all(|segment| matches!(segment, Segment::Name(_))) {
            return Ok(None);
        }
        let mut paths = self.follow_segments(&segments, hides_dots)?;
        for ignored in split_outside(&ignored, b':').into_iter().filter(|each| !each.is_empty()) {
            let ignored =
                self.compile_wildcard(ignored, WildcardOptions { pathname: true, ..options })?;
            paths.retain(|path| !ignored.is_match(path) && !matches!(&path[..], b"." | b".."));
        }
        paths.retain(|path| !path.is_empty());
        paths.sort_unstable();
        Ok(Some(paths))
    }

    fn follow_segments(&self, mut segments: &[Segment], hides_dots: bool) -> Run<Vec<Path>> {
        let mut paths = vec![Path::new()];
        while let [segment, rest @ ..] = segments {
            let mut found = Vec::new();
            segments = rest;
            for path in &paths {
                match (segment, rest) {
                    (Segment::Name(name), [_, ..]) => found.push([path, name, &b"/"[..]].concat()),
                    (Segment::Name(name), []) => {
                        let path = [&path[..], name].concat();
                        if name.is_empty()
                            || possible(self.files.stat(&path, Follow::No))?.is_some()
                        {
                            found.push(path);
                        }
                    }
                    (Segment::Pattern(pattern), _) => {
                        self.list_matches(path, pattern, rest.is_empty(), &mut found)?
                    }
                    (Segment::Tree, _) => {
                        segments = self.walk_matches(path, rest, hides_dots, &mut found)?
                    }
                }
                self.count_words(found.len())?;
            }
            if let (Segment::Name(_), [Segment::Name(last)]) = (segment, rest)
                && last.is_empty()
            {
                found = self.directories_among(found)?;
            }
            paths = found;
        }
        Ok(paths)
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

    fn list_matches(
        &self,
        directory: &[u8],
        pattern: &Wildcard,
        last: bool,
        found: &mut Vec<Path>,
    ) -> Run<()> {
        let listing = self.files.list(if directory.is_empty() { b"." } else { directory });
        let Some(entries) = possible(listing)? else { return Ok(()) };
        let shows_dots = !self.has(Opt::GLOBSKIPDOTS) && !pattern.is_match(b"x");
        let dots: &[&str] = if shows_dots { &[".", ".."] } else { &[] };
        let dots = dots.iter().map(|&name| (name, Kind::Directory));
        let listed = entries.iter().map(|entry| (&entry.path[..], entry.stat.kind));
        for (name, kind) in dots.chain(listed) {
            if pattern.is_match(&self.widened(name.as_bytes())) {
                let path = [directory, name.as_bytes()].concat();
                if last {
                    found.push(path);
                } else if self.leads_to_directory(&path, kind)? {
                    found.push([&path[..], b"/"].concat());
                }
            }
        }
        Ok(())
    }

    /// Matches `**`, and the last name too if that comes next. It gives the segments that are left.
    fn walk_matches<'a>(
        &self,
        top: &[u8],
        rest: &'a [Segment],
        hides_dots: bool,
        found: &mut Vec<Path>,
    ) -> Run<&'a [Segment]> {
        let wants_directories = match rest {
            [Segment::Name(name)] => name.is_empty(),
            [] | [Segment::Pattern(_)] => false,
            _ => true,
        };
        let left = if wants_directories { rest } else { &[] };
        let options = mirage_runtime::WalkOptions { kinds_only: true, ..Default::default() };
        let walk = self.files.walk_with(if top.is_empty() { b"." } else { top }, options);
        let Some(walk) = possible(walk)? else { return Ok(left) };
        if wants_directories || rest.is_empty() {
            found.push(top.into());
        }
        for item in walk {
            let Some(item) = possible(item)? else { break };
            let (above, name) = item.path.rsplit_once('/').unwrap_or(("", &item.path));
            let Ok(stat) = item.stat else { continue };
            if hides_dots && above.split('/').any(|name| name.starts_with('.')) {
                continue;
            }
            let path = [top, item.path.as_bytes()].concat();
            let visible = !(hides_dots && name.starts_with('.'));
            match rest {
                [_] if wants_directories
                    && visible
                    && self.leads_to_directory(&path, stat.kind)? =>
                {
                    found.push([&path[..], b"/"].concat());
                }
                [_, _, ..] if visible && stat.is_dir() => found.push([&path[..], b"/"].concat()),
                [Segment::Name(wanted)] if wanted == name.as_bytes() => found.push(path),
                [Segment::Pattern(pattern)] if pattern.is_match(&self.widened(name.as_bytes())) => {
                    found.push(path)
                }
                [] if visible => found.push(path),
                _ => {}
            }
            self.count_words(found.len())?;
        }
        Ok(left)
    }
}
