//! A query's text: which tables it names, its parameters, and the case of its names.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::ControlFlow,
};

use datafusion::sql::sqlparser::{
    ast::{Expr, ObjectName, SelectItem, SetExpr, Statement, visit_relations},
    dialect::GenericDialect,
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Token, TokenWithSpan, Tokenizer, Word},
};
use mirage_runtime::{Error, Result};

use crate::refusals;

const MAX_DEPTH: usize = 200;

/// A query that parses.
pub(crate) struct Query {
    tokens: Vec<TokenWithSpan>,
}

fn syntax_error(cause: impl std::fmt::Display) -> Error {
    Error::fatal(format_args!("syntax error: {cause}"))
}

fn only_reads(statement: &Statement) -> bool {
    match statement {
        Statement::Query(_) | Statement::ExplainTable { .. } => true,
        Statement::Explain { statement, .. } => only_reads(statement),
        _ => false,
    }
}

fn parse(tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let mut parser = Parser::new(&GenericDialect)
        .with_recursion_limit(MAX_DEPTH)
        .with_tokens_with_locations(tokens);
    let mut statements = parser.parse_statements().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => {
            Error::fatal(format_args!("the query is nested over {MAX_DEPTH} deep"))
        }
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => syntax_error(cause),
    })?;
    match (statements.pop(), statements.is_empty()) {
        (None, _) => Err(Error::fatal("give a query, as an argument or on standard input")),
        (Some(_), false) => Err(Error::fatal("give one query at a time; WITH can name its steps")),
        (Some(statement), true) if only_reads(&statement) => {
            refusals::check(&statement).map(|()| statement)
        }
        _ => {
            Err(Error::fatal("only SELECT, DESCRIBE and EXPLAIN run here; -o FILE saves a result"))
        }
    }
}

/// The path that a table's name is, if it is one.
fn as_path(name: &ObjectName) -> Option<&str> {
    let [part] = &name.0[..] else { return None };
    let name = part.as_ident()?;
    let is_path = match name.quote_style? {
        '\'' => true,
        _ => name.value.contains(['/', '.']),
    };
    is_path.then_some(&name.value)
}

/// A number with an exponent is a float. The engine would make it a decimal, which `1e300` does not fit.
fn with_floats(token: TokenWithSpan) -> Vec<TokenWithSpan> {
    let Token::Number(digits, _) = &token.token else { return vec![token] };
    if !digits.contains(['e', 'E']) {
        return vec![token];
    }
    let cast = [
        Token::SingleQuotedString(digits.clone()),
        Token::DoubleColon,
        Token::make_keyword("DOUBLE"),
    ];
    cast.map(|part| TokenWithSpan::new(part, token.span)).into()
}

/// For each column of a query's result: its text, if it is computed and has no name.
pub(crate) fn unnamed_columns(statement: &Statement) -> Option<Vec<Option<String>>> {
    let Statement::Query(query) = statement else { return None };
    let mut body = &*query.body;
    while let SetExpr::SetOperation { left, .. } = body {
        body = left;
    }
    let text = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(Expr::Identifier(_)) | SelectItem::ExprWithAlias { .. } => {
            Some(None)
        }
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(names)) => {
            Some(Some(names.last()?.value.clone()))
        }
        SelectItem::UnnamedExpr(computed) => Some(Some(computed.to_string())),
        // A `*` stands for any number of columns.
        _ => None,
    };
    body.as_select()?.projection.iter().map(text).collect()
}

impl Query {
    /// A parameter becomes one token, a string, after the text has been cut into tokens.
    pub(crate) fn new(text: &str, parameters: &[(String, String)]) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let mut tokens =
            Tokenizer::new(&GenericDialect, text).tokenize_with_location().map_err(syntax_error)?;
        let mut wants_count = false;
        for token in tokens.iter_mut().filter(|it| !matches!(it.token, Token::Whitespace(_))) {
            let Token::Placeholder(spelled) = &token.token else {
                let is_counted =
                    |word: &Word| matches!(word.keyword, Keyword::LIMIT | Keyword::OFFSET);
                wants_count = matches!(&token.token, Token::Word(word) if is_counted(word));
                continue;
            };
            let name = spelled.strip_prefix('$').unwrap_or("NAME");
            let Some((_, value)) = parameters.iter().rfind(|(known, _)| known == name) else {
                return Err(Error::fatal(format_args!(
                    "{spelled} has no value: give --param {name}=VALUE, for ${name}"
                )));
            };
            token.token = match value.parse::<u64>() {
                Ok(count) if wants_count => Token::Number(count.to_string(), false),
                _ => Token::SingleQuotedString(value.clone()),
            };
        }
        Ok(Self { tokens: tokens.into_iter().flat_map(with_floats).collect() })
    }

    /// Gives a column its own case, where tables have it in several. Says whether that changed anything.
    pub(crate) fn respell(&mut self, table: Option<&str>, typed: &str, meant: &str) -> bool {
        let mut has_changed = false;
        let mut qualifier = None;
        let mut last_word = None;
        for token in &mut self.tokens {
            match &mut token.token {
                Token::Period => qualifier = last_word.take(),
                Token::Word(word) => {
                    let is_same_table = qualifier.take() == table.map(str::to_lowercase);
                    if is_same_table && word.quote_style.is_none() && word.value == typed {
                        *word = Word {
                            value: meant.to_owned(),
                            quote_style: Some('"'),
                            keyword: Keyword::NoKeyword,
                        };
                        has_changed = true;
                    }
                    last_word = Some(word.value.to_lowercase());
                }
                _ => qualifier = None,
            }
        }
        has_changed
    }

    /// Whether it has this name, in any case.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.tokens
            .iter()
            .any(|it| matches!(&it.token, Token::Word(word) if word.value.to_lowercase() == name))
    }

    /// The paths that it names as tables.
    pub(crate) fn paths(&self) -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::new();
        let _: ControlFlow<()> = visit_relations(&parse(self.tokens.clone())?, |name| {
            paths.extend(as_path(name).map(str::to_owned));
            ControlFlow::Continue(())
        });
        Ok(paths)
    }

    /// The statement, in which a name without quotes has the case of the column that it means. Any other
    /// such name has the case that it first had.
    pub(crate) fn statement<'a>(
        &self,
        columns: impl Iterator<Item = &'a str>,
    ) -> Result<Statement> {
        let mut spellings = HashMap::<_, HashSet<_>>::new();
        for column in columns {
            spellings.entry(column.to_lowercase()).or_default().insert(column.to_owned());
        }
        let mut tokens = self.tokens.clone();
        for token in &mut tokens {
            let Token::Word(word) = &mut token.token else { continue };
            let known = spellings
                .entry(word.value.to_lowercase())
                .or_insert_with(|| [word.value.clone()].into());
            if word.quote_style.is_none() && known.len() == 1 {
                word.value = known.iter().next().cloned().unwrap_or_default();
            }
        }
        parse(tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_names_of_tables_are_paths_at_any_depth() {
        let text =
            "with t as (select 'x' from 'a b.csv') select (select 1 from \"/c\") from t join '-' s";
        let paths = Query::new(text, &[]).unwrap().paths().unwrap();
        assert_eq!(Vec::from_iter(paths), ["-", "/c", "a b.csv"]);
    }

    #[test]
    fn a_name_takes_the_case_of_its_column() {
        let query =
            Query::new("select REGION, \"region\", T.x as Sum from 'a' t order by sum", &[])
                .unwrap();
        let statement = query.statement(["Region"].into_iter()).unwrap().to_string();
        assert_eq!(statement, "SELECT Region, \"region\", T.x AS Sum FROM 'a' T ORDER BY Sum");
    }

    #[test]
    fn only_a_query_is_taken() {
        for text in [
            "copy (select 1) to '/x'",
            "create external table t stored as csv location '/etc'",
            "set a = 1",
            "select 1; select 2",
            "explain drop table t",
        ] {
            assert!(Query::new(text, &[]).unwrap().paths().is_err(), "{text}");
        }
    }
}
