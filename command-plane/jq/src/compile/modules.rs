//! `module`, `import`, `include` and `modulemeta`.

use std::mem;

use mirage_runtime::{Budget, Error};

use super::lexer::{Kind, Lexer};
use super::library::{ModuleFile, directory_of, module_name_problem};
use super::names::{Meaning, Name};
use super::parser::{Fault, Parsed, Parser};
use super::{Library, Node};
use crate::json;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Text, Value};

/// A module that has been imported.
pub(super) enum Module {
    /// Its own imports are being compiled, so another import of it is circular.
    Compiling,
    Compiled(Vec<Name>),
}

/// An `import` or an `include`.
struct Directive {
    /// Where its path stands, for messages.
    token: Lexer,
    path: Text,
    /// What follows `as`. That of a data file starts with `$`.
    alias: Option<String>,
    metadata: Map,
}

impl Directive {
    fn data_variable(&self) -> Option<&str> {
        self.alias.as_deref().filter(|alias| alias.starts_with('$'))
    }

    fn has_flag(&self, name: &str) -> bool {
        matches!(self.metadata.get(name), Some(Value::Bool(true)))
    }

    /// The directories in which its file is looked for.
    fn search(&self, library: &Library<'_>) -> Vec<String> {
        let Some(search) = self.metadata.get("search") else {
            return [vec![".".to_owned()], library.search_list()].concat();
        };
        let entries = search.items().unwrap_or(std::slice::from_ref(search));
        entries.iter().filter_map(Value::text).map(str::to_owned).collect()
    }

    /// Its entry in the `deps` of `modulemeta`.
    fn describe(self) -> Value {
        let is_data = self.data_variable().is_some();
        let mut entry = self.metadata;
        if let Some(alias) = self.alias {
            entry.insert("as".into(), alias.trim_start_matches('$').into());
        }
        entry.insert("is_data".into(), is_data.into());
        entry.insert("relpath".into(), self.path.into());
        entry.into()
    }
}

impl ModuleFile {
    fn lexer(&self) -> Lexer {
        let mut lexer = Lexer::new(&String::from_utf8_lossy(&self.text));
        lexer.file = Some(self.path.as_str().into());
        lexer
    }
}

/// `modulemeta`: a module's metadata, with its imports and the names of its functions.
pub(crate) fn describe_module(name: &str, library: &Library<'_>, budget: &Budget) -> Outcome {
    if let Some(problem) = module_name_problem(name) {
        return Err(Unwind::message(problem));
    }
    let Some(file) = library.find(name, "jq", &library.search_list(), ".")? else {
        return Err(Unwind::message(format!("module not found: {name}")));
    };
    match Parser::new(file.lexer(), library, budget).describe() {
        Ok(description) => Ok(description),
        Err(Fault::Invalid(message)) => Err(Unwind::message(message)),
        Err(Fault::Stop(why)) => Err(why.into()),
    }
}

impl Parser<'_> {
    fn describe(&mut self) -> Parsed<Value> {
        let mut description = self.module_metadata()?;
        let mut imports = Vec::new();
        while let Some(directive) = self.directive()? {
            imports.push(directive.describe());
        }
        self.definitions()?;
        self.expect_end()?;
        // A function that is defined twice is listed once, at its first place.
        let mut functions = Map::default();
        for name in &self.scope.names {
            functions.insert(name.spelling.as_str().into(), Value::Null);
        }
        let functions = functions.entries().iter().map(|(name, _)| name.clone()).collect();
        description.insert("deps".into(), imports.into());
        description.insert("defs".into(), functions);
        Ok(description.into())
    }

    /// Compiles the directives at the start of a file, and brings their names into scope.
    pub(super) fn imports(&mut self) -> Parsed<()> {
        self.module_metadata()?;
        while let Some(directive) = self.directive()? {
            self.import(&directive)?;
        }
        Ok(())
    }

    fn module_metadata(&mut self) -> Parsed<Map> {
        if self.eat("module") { self.metadata() } else { Ok(Map::default()) }
    }

    /// A constant object, and the `;` after it.
    fn metadata(&mut self) -> Parsed<Map> {
        let token = self.lexer.clone();
        let node = self.query_until(";")?;
        match self.program.constant_value(node, 0) {
            Ok(Value::Object(map)) => Ok(Map::clone(&map)),
            Ok(_) => Err(token.fault("Module metadata must be an object")),
            Err(why) => match why.into_error() {
                Error::Stop(why) => Err(Fault::Stop(why)),
                _ => Err(token.fault("Module metadata must be constant")),
            },
        }
    }

    fn directive(&mut self) -> Parsed<Option<Directive>> {
        let has_alias = self.eat("import");
        if !has_alias && !self.eat("include") {
            return Ok(None);
        }
        let token = self.lexer.clone();
        let path = self.string()?;
        let Node::Constant(Value::String(path)) = self.program.node(path) else {
            return Err(token.fault("Import path must be constant"));
        };
        let path = path.clone();
        let mut alias = None;
        if has_alias {
            self.expect("as")?;
            alias = Some(self.variable_or_word()?);
        }
        let metadata = if self.eat(";") { Map::default() } else { self.metadata()? };
        Ok(Some(Directive { token, path, alias, metadata }))
    }

    fn import(&mut self, directive: &Directive) -> Parsed<()> {
        let Directive { token, path, alias, .. } = directive;
        if let Some(problem) = module_name_problem(path) {
            return Err(token.fault(&problem));
        }
        let origin = match &token.file {
            Some(file) => directory_of(file),
            None => self.library.program_origin(),
        };
        let extension = if directive.data_variable().is_some() { "json" } else { "jq" };
        let search = directive.search(self.library);
        let Some(file) = self.library.find(path, extension, &search, &origin)? else {
            if directive.has_flag("optional") {
                return Ok(());
            }
            return Err(token.fault(&format!("module not found: {}", &**path)));
        };
        match directive.data_variable() {
            Some(variable) => self.import_data(directive, variable, file),
            None => self.import_module(&file, alias.as_deref()),
        }
    }

    /// Binds both `$name` and `$name::name`.
    fn import_data(
        &mut self,
        directive: &Directive,
        variable: &str,
        file: ModuleFile,
    ) -> Parsed<()> {
        let data: Value = if directive.has_flag("raw") {
            Text::lossy(&file.text).into()
        } else {
            match json::parse_all(file.text) {
                Ok(values) => values.into(),
                Err(why) => {
                    let message =
                        format!("error loading data file {}: {}", file.path, why.into_error());
                    return Err(directive.token.fault(&message));
                }
            }
        };
        self.scope.add(format!("{variable}::{}", &variable[1..]), Meaning::Data(data.clone()));
        self.scope.add(variable.to_owned(), Meaning::Data(data));
        Ok(())
    }

    pub(super) fn import_module(&mut self, file: &ModuleFile, alias: Option<&str>) -> Parsed<()> {
        let functions = match self.modules.get(&file.path) {
            Some(Module::Compiled(functions)) => functions.clone(),
            Some(Module::Compiling) => {
                return Err(Fault::Invalid(format!("circular import of {}", file.path)));
            }
            None => self.nested(|this| this.compile_module(file))?,
        };
        for Name { spelling, meaning } in functions {
            match alias {
                Some(alias) => self.scope.add(format!("{alias}::{spelling}"), meaning),
                None => self.scope.add(spelling, meaning),
            }
        }
        Ok(())
    }

    /// Returns the module's own functions, without those that it imports.
    fn compile_module(&mut self, file: &ModuleFile) -> Parsed<Vec<Name>> {
        self.modules.insert(file.path.clone(), Module::Compiling);
        let functions = self.in_other_source(file.lexer(), |this| {
            this.imports()?;
            let imported = this.scope.names.len();
            this.definitions()?;
            this.expect_end()?;
            Ok(this.scope.names.split_off(imported))
        })?;
        self.modules.insert(file.path.clone(), Module::Compiled(functions.clone()));
        Ok(functions)
    }

    /// Runs `parse` on another text, which sees none of the names that are in scope here.
    pub(super) fn in_other_source<T>(
        &mut self,
        lexer: Lexer,
        parse: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        let outer_lexer = mem::replace(&mut self.lexer, lexer);
        let outer_scope = mem::take(&mut self.scope);
        let parsed = parse(self);
        self.lexer = outer_lexer;
        self.scope = outer_scope;
        parsed
    }

    pub(super) fn variable_or_word(&mut self) -> Parsed<String> {
        if self.lexer.kind == Kind::Variable {
            self.take(Kind::Variable)
        } else {
            self.take(Kind::Word)
        }
    }
}
