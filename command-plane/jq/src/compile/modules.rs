//! `import` and `include`.

use std::mem;

use mirage_runtime::{Error, Files};

use super::Node;
use super::lexer::{Kind, Lexer};
use super::names::Meaning;
use super::parser::{Fault, Parsed, Parser};
use crate::json;
use crate::value::{Map, Value};

/// Modules that lie deeper are taken to import each other in a circle.
const DEEPEST: usize = 32;

/// What a program may name without defining it.
pub(crate) struct Library<'a> {
    /// `$ENV`, `$ARGS` and the named arguments.
    pub variables: Map,
    /// Where modules are looked for.
    pub directories: Vec<String>,
    pub files: &'a Files,
}

impl Parser<'_> {
    pub(super) fn imports(&mut self) -> Parsed<()> {
        self.imports_at(0)
    }

    fn imports_at(&mut self, depth: usize) -> Parsed<()> {
        if self.eat("module") {
            self.query_until(";")?;
        }
        while let Some(keyword) = ["import", "include"].into_iter().find(|word| self.eat(word)) {
            let token = self.lexer.clone();
            let path = self.string()?;
            let Node::Constant(Value::String(path)) = self.program.node(path) else {
                return Err(token.fault("Import path must be constant"));
            };
            let path = path.clone();
            let mut alias = None;
            if keyword == "import" {
                self.expect("as")?;
                alias = Some(self.take(Kind::Variable).or_else(|_| self.take(Kind::Word))?);
            }
            let directory = self.search_directory()?;
            let is_data = alias.as_ref().is_some_and(|alias| alias.starts_with('$'));
            let text = self.load(directory, &path, if is_data { "json" } else { "jq" })?;
            let text = text.ok_or_else(|| token.fault(&format!("module not found: {}", &*path)))?;
            match alias {
                _ if depth > DEEPEST => return Err(token.fault("circular import")),
                Some(name) if is_data => {
                    let data = json::parse_all(text)
                        .map_err(|why| token.fault(&why.into_error().to_string()))?;
                    let data = Meaning::Data(data.into());
                    self.scope.names.push((format!("{name}::{}", &name[1..]), data.clone()));
                    self.scope.names.push((name, data));
                }
                _ => self.module(&String::from_utf8_lossy(&text), alias, depth)?,
            }
        }
        Ok(())
    }

    /// The `search` of the metadata that may end a directive.
    fn search_directory(&mut self) -> Parsed<Option<String>> {
        if self.eat(";") {
            return Ok(None);
        }
        let metadata = self.query_until(";")?;
        let text =
            |id| if let Node::Constant(it) = self.program.node(id) { it.text() } else { None };
        let Node::Object(members) = self.program.node(metadata) else { return Ok(None) };
        let search = members.iter().find(|(key, _)| text(*key) == Some("search"));
        Ok(search.and_then(|(_, value)| text(*value)).map(str::to_owned))
    }

    fn load(
        &self,
        directory: Option<String>,
        path: &str,
        extension: &str,
    ) -> Parsed<Option<Vec<u8>>> {
        let last = path.rsplit('/').next().unwrap_or(path);
        for directory in directory.iter().chain(&self.library.directories) {
            for stem in [path, &format!("{path}/{last}")] {
                let file =
                    self.library.files.read(format!("{directory}/{stem}.{extension}").as_bytes());
                match file.and_then(|mut file| file.read_all()) {
                    Ok(text) => return Ok(Some(text)),
                    Err(Error::Stop(why)) => return Err(Fault::Stop(why)),
                    Err(_) => {}
                }
            }
        }
        Ok(None)
    }

    fn module(&mut self, source: &str, alias: Option<String>, depth: usize) -> Parsed<()> {
        let lexer = mem::replace(&mut self.lexer, Lexer::new(source));
        let scope = mem::take(&mut self.scope);
        self.nested(|this| this.imports_at(depth + 1))?;
        let imported = self.scope.names.len();
        self.definitions()?;
        self.expect("")?;
        self.lexer = lexer;
        let own = mem::replace(&mut self.scope, scope).names.into_iter().skip(imported);
        let prefix = alias.map(|alias| alias + "::").unwrap_or_default();
        self.scope.names.extend(own.map(|(name, meaning)| (format!("{prefix}{name}"), meaning)));
        Ok(())
    }
}
