//! The statements that read a table's rows, each as one line. Names are quoted, and values are parameters.

use data_encoding::HEXLOWER;
use mirage_types::{Condition, Errno, Operand, Result, Selection, Test};
use mysql_async::Value;

use crate::database::{Column, Description, Format, Rows, Words};

pub(super) struct Statement {
    pub(super) text: String,
    pub(super) values: Vec<Value>,
    /// What comes before the rows.
    pub(super) header: Option<String>,
}

/// How the values of a column are spelled.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    /// With its precision and scale.
    Decimal,
    Float,
    Date,
    /// A date and a time, with no zone.
    DateTime,
    /// The same, in UTC.
    Timestamp,
    Json,
    Bytes,
    Shape,
    Text,
}

fn kind(column: &Column) -> Kind {
    match column.r#type.split(['(', ' ']).next().unwrap_or_default() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => Kind::Integer,
        "decimal" => Kind::Decimal,
        "float" | "double" => Kind::Float,
        "date" => Kind::Date,
        "datetime" => Kind::DateTime,
        "timestamp" => Kind::Timestamp,
        "json" => Kind::Json,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector" => {
            Kind::Bytes
        }
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geomcollection" | "geometrycollection" => Kind::Shape,
        _ => Kind::Text,
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A text as a literal that needs no quoting.
fn literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", HEXLOWER.encode(text.as_bytes()))
}

/// A column's value as text.
fn spelled(column: &Column) -> String {
    let name = quoted(&column.name);
    let value = match kind(column) {
        // The sum has no leading zeros.
        Kind::Integer | Kind::Decimal => format!("{name} + 0"),
        Kind::Float if column.r#type.contains("zerofill") => format!("{name} + 0"),
        Kind::DateTime => format!("REPLACE({name}, ' ', 'T')"),
        Kind::Timestamp => format!("CONCAT(REPLACE({name}, ' ', 'T'), '+00:00')"),
        Kind::Bytes => format!("CONCAT({}, LOWER(HEX({name})))", literal("\\x")),
        Kind::Shape => format!("ST_AsText({name})"),
        Kind::Float | Kind::Date | Kind::Json | Kind::Text => name,
    };
    format!("CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin")
}

/// A null value gives `null`. A value that is too large for the server to spell makes the whole line null.
fn json_field(column: &Column) -> String {
    let value = match kind(column) {
        Kind::Integer | Kind::Decimal | Kind::Float | Kind::Json => spelled(column),
        _ => format!("JSON_QUOTE({}) COLLATE utf8mb4_bin", spelled(column)),
    };
    format!("IF(ISNULL({}), 'null', {value})", is_null_operand(column))
}

/// `IS NULL` also holds for the date `0000-00-00` in some places, and never for an expression.
fn is_null_operand(column: &Column) -> String {
    let name = quoted(&column.name);
    if matches!(kind(column), Kind::Date | Kind::DateTime) {
        format!("CONCAT({name})")
    } else {
        name
    }
}

/// As PostgreSQL has it: a null is empty, and an empty text is in quotes.
fn csv_field(column: &Column) -> String {
    let value = spelled(column);
    let field = match kind(column) {
        Kind::Text | Kind::Json | Kind::Shape => {
            let has = |special| format!("LOCATE({}, {value})", literal(special));
            let specials = [",", "\"", "\n", "\r"].map(has).join(" OR ");
            let in_quotes = format!(r#"CONCAT('"', REPLACE({value}, '"', '""'), '"')"#);
            format!("IF(LENGTH({value}) = 0 OR {specials}, {in_quotes}, {value})")
        }
        _ => value,
    };
    format!("IF(ISNULL({}), '', {field})", is_null_operand(column))
}

/// The expression for a row's line, with its line break.
fn line(columns: &[&Column], format: Format) -> String {
    let mut parts = vec![literal(if format == Format::Json { "{" } else { "" })];
    for (index, column) in columns.iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        if format == Format::Json {
            let name = serde_json::Value::from(column.name.as_str());
            parts.extend([literal(&format!("{comma}{name}:")), json_field(column)]);
        } else {
            parts.extend([literal(comma), csv_field(column)]);
        }
    }
    parts.push(literal(if format == Format::Json { "}\n" } else { "\n" }));
    format!("CONCAT({})", parts.join(", "))
}

fn header(table: &Description, format: Format) -> Option<String> {
    let names = table.columns.iter().map(|column| Some(column.name.as_str()));
    (format == Format::Csv).then(|| crate::database::csv_line(names))
}

fn name(table: &Description) -> String {
    format!("{}.{}", quoted(&table.table.schema), quoted(&table.table.name))
}

/// All rows in the table's own order, which an index that holds every column would change.
fn all_rows(table: &Description) -> String {
    let hint = if table.kind == "table" { " USE INDEX ()" } else { "" };
    format!("{}{hint}", name(table))
}

fn column<'a>(table: &'a Description, name: &str) -> Result<&'a Column> {
    let found = table.columns.iter().find(|column| column.name == name);
    found.ok_or_else(|| Errno::Invalid.because(format_args!("the table has no column {name:?}")))
}

impl Statement {
    pub(super) fn reading(table: &Description, rows: Rows) -> Result<Self> {
        let format = match rows {
            Rows::All(format) => format,
            Rows::Selected(selection) => return Self::selecting(table, selection),
        };
        let line = line(&Vec::from_iter(&table.columns), format);
        let text = format!("SELECT {line} FROM {}", all_rows(table));
        Ok(Self { text, values: Vec::new(), header: header(table, format) })
    }

    fn selecting(table: &Description, selection: Selection) -> Result<Self> {
        let columns: Vec<_> =
            selection.columns.iter().map(|name| column(table, name)).collect::<Result<_>>()?;
        let rows = if selection.conditions.is_empty() { all_rows(table) } else { name(table) };
        let mut text = format!("SELECT {} FROM {rows}", line(&columns, Format::Json));
        let mut values = Vec::new();
        for (index, condition) in selection.conditions.into_iter().enumerate() {
            text += if index == 0 { " WHERE " } else { " AND " };
            text += &spell(column(table, &condition.column)?, condition, &mut values)?;
        }
        if let Some(limit) = selection.limit {
            text += &format!(" LIMIT {limit}");
        }
        Ok(Self { text, values, header: None })
    }

    /// The rows that have one of the words, each after the number of its last line.
    pub(super) fn searching(table: &Description, format: Format, words: &Words) -> Self {
        let line = line(&Vec::from_iter(&table.columns), format);
        let number = match format {
            Format::Json => "ROW_NUMBER() OVER ()".to_owned(),
            Format::Csv => format!(
                "SUM(LENGTH({line}) - LENGTH(REPLACE({line}, {}, ''))) OVER (ROWS UNBOUNDED PRECEDING)",
                literal("\n")
            ),
        };
        let mut tests = vec!["line IS NULL".to_owned()];
        for (text, is_lower_case) in [("line", false), ("LOWER(line)", true)] {
            let patterns = words.patterns(is_lower_case);
            tests
                .extend(patterns.iter().map(|hex| format!("CAST({text} AS BINARY) LIKE X'{hex}'")));
        }
        let text = format!(
            "SELECT CONCAT(number, ',', line)
             FROM (SELECT {number} AS number, {line} AS line FROM {}) s WHERE {}",
            all_rows(table),
            tests.join(" OR ")
        );
        let header = header(table, format).map(|header| format!("0,{header}"));
        Self { text, values: Vec::new(), header }
    }
}

fn spell(column: &Column, condition: Condition, values: &mut Vec<Value>) -> Result<String> {
    let operator = match condition.test {
        Test::Null => return Ok(format!("ISNULL({})", is_null_operand(column))),
        Test::NotNull => return Ok(format!("NOT ISNULL({})", is_null_operand(column))),
        Test::Equal => "=",
        Test::Unequal => "<>",
        Test::Less => "<",
        Test::AtMost => "<=",
        Test::Greater => ">",
        Test::AtLeast => ">=",
    };
    if condition.values.is_empty() {
        return Err(Errno::Invalid.because("a comparison needs a value"));
    }
    let compare = |operand| comparison(column, operator, operand, values);
    let tests: Vec<_> = condition.values.into_iter().map(compare).collect();
    Ok(format!("({})", tests.join(" OR ")))
}

fn comparison(
    column: &Column,
    operator: &str,
    operand: Operand,
    values: &mut Vec<Value>,
) -> String {
    let name = quoted(&column.name);
    let text = match operand {
        Operand::Integer(number) => return format!("{name} {operator} {number}"),
        Operand::Text(text) => text,
    };
    match kind(column) {
        // A text would be compared as a float.
        Kind::Integer | Kind::Decimal => {
            let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(30));
            values.push(text.into());
            format!("{name} {operator} CAST(? AS DECIMAL(65, {scale}))")
        }
        Kind::Date | Kind::DateTime | Kind::Timestamp => {
            values.push(text.trim_end_matches('Z').trim_end_matches("+00:00").into());
            format!("{name} {operator} CAST(? AS DATETIME(6))")
        }
        // A collation may ignore case and trailing spaces, so bytes decide. The first test is for an index.
        _ => {
            let is_indexed = operator == "=" && text.is_ascii();
            values.extend(is_indexed.then(|| text.clone().into()));
            values.push(text.into());
            let first = if is_indexed { format!("{name} = ? AND ") } else { String::new() };
            format!("{first}CAST({} AS BINARY) {operator} CAST(? AS BINARY)", spelled(column))
        }
    }
}
