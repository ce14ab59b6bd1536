//! Gathers a program from its files and from the libraries that it names.

use bstr::ByteSlice;
use mirage_pattern::Regex;
use mirage_runtime::{Context, Errno, Error, Follow, Result};

use crate::mode::Mode;
use crate::source::Source;
use crate::syntax::{Program, SyntaxError};

#[derive(Default)]
pub(crate) struct Loader {
    pub source: Source,
    /// Whether the program has asked for the library `inplace`, which is built in.
    pub in_place: bool,
    /// The piece of each library that has been read, by its path without links.
    pieces_by_path: foldhash::HashMap<String, usize>,
}

struct SourceFile {
    path: String,
    text: Vec<u8>,
}

/// The paths at which a program's file may lie, in the order in which they are tried.
fn candidate_paths(cx: &Context<'_>, name: &[u8]) -> Vec<Vec<u8>> {
    let mut directories = Vec::new();
    if name != b"-" && !name.contains(&b'/') {
        directories = cx.shell.variable("AWKPATH").unwrap_or_default();
    }
    let mut paths = Vec::new();
    for suffix in [&b""[..], b".awk"] {
        for directory in directories.split(|&byte| byte == b':') {
            match directory {
                b"" | b"." => paths.push([name, suffix].concat()),
                _ => paths.push([directory, b"/", name, suffix].concat()),
            }
        }
    }
    paths
}

fn read_source_file(cx: &Context<'_>, name: &[u8]) -> Result<SourceFile> {
    let mut first_error = None;
    for path in candidate_paths(cx, name) {
        match cx.input(&path).and_then(|mut input| input.read_all()) {
            Ok(text) => return Ok(SourceFile { path: path.as_bstr().to_string(), text }),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let error = first_error.unwrap_or_else(|| Errno::NotFound.into());
    Err(error.about(format!("fatal: cannot open source file `{}' for reading", name.as_bstr())))
}

impl Loader {
    /// `-f`.
    pub(crate) fn add_file(&mut self, cx: &Context<'_>, name: &[u8]) -> Result<()> {
        let file = read_source_file(cx, name)?;
        self.source.add_root(file.path, &file.text);
        Ok(())
    }

    /// `-i`.
    pub(crate) fn add_library(&mut self, cx: &Context<'_>, name: &[u8]) -> Result<()> {
        let piece = self.load_library(cx, name)?;
        self.source.roots.push(piece);
        Ok(())
    }

    /// Returns the library's piece. A file has only one, however it is named.
    fn load_library(&mut self, cx: &Context<'_>, name: &[u8]) -> Result<usize> {
        let file = if matches!(name, b"inplace" | b"inplace.awk") {
            self.in_place = true;
            SourceFile { path: "inplace.awk".to_owned(), text: Vec::new() }
        } else {
            read_source_file(cx, name)?
        };
        let real_path = match cx.files.resolve(file.path.as_bytes(), Follow::Yes) {
            Ok(entry) => entry.path,
            Err(_) => file.path.clone(),
        };
        let known = self.pieces_by_path.entry(real_path);
        let piece = *known.or_insert_with(|| self.source.add(file.path, &file.text));
        self.source.libraries.insert(name.to_vec(), piece);
        Ok(piece)
    }

    /// Compiles the program. Only parsing shows which libraries it includes, so it is parsed again
    /// after they have been read.
    pub(crate) fn compile(
        &mut self,
        cx: &mut Context<'_>,
        mode: Mode,
    ) -> Result<(Program, Vec<Regex>)> {
        loop {
            let (program, regexes) = match self.source.compile(mode) {
                Ok(compiled) => compiled,
                Err(error) => {
                    self.report(cx, &error)?;
                    return Err(Error::Exit(1));
                }
            };
            if program.missing_libraries.is_empty() {
                return Ok((program, regexes));
            }
            for name in &program.missing_libraries {
                self.load_library(cx, name)?;
            }
        }
    }

    fn report(&self, cx: &mut Context<'_>, error: &SyntaxError) -> Result<()> {
        let place = self.source.place(error.offset);
        let (line, column) = self.source.line(error.offset);
        cx.warn(format_args!("{place} {}", line.as_bstr()))?;
        cx.warn(format_args!("{place} {}^ {error}", " ".repeat(column)))
    }
}
