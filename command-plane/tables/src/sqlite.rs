//! The tables of a SQLite file. It is copied to the scratch space, where SQLite opens it.

use std::{collections::VecDeque, fs::File, io, sync::Arc};

use data_encoding::BASE64;
use mirage_runtime::{Error, Range, Result, disk_error};
use rusqlite::{Connection, config::DbConfig, limits::Limit, types::ValueRef};
use tempfile::TempDir;

use crate::{
    TableFile, closest,
    file::{budget, is_absent},
    json::{Object, ObjectSource},
    options::advice,
    stored::unreadable,
};

const MAGIC: &[u8] = b"SQLite format 3\0";

/// The files beside a database that hold what it lacks, or must give up.
const COMPANIONS: [&str; 2] = ["-wal", "-journal"];

const TABLES: &str = "SELECT name FROM sqlite_schema
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name";

/// How many rows its thread may be ahead of their reader.
const ROWS_AT_ONCE: usize = 1024;

fn corrupt(error: rusqlite::Error) -> Error {
    unreadable(format_args!("cannot read the SQLite file: {error}"))
}

/// A copy of a database.
struct Copy(TempDir);

impl Copy {
    fn of(file: &TableFile) -> Result<Self> {
        let directory = TempDir::new().map_err(disk_error)?;
        let create = |suffix: &str| File::create(directory.path().join(format!("db{suffix}")));
        let mut content = file.stream()?;
        if !content.start(MAGIC.len())?.starts_with(MAGIC) {
            return Err(unreadable("not a SQLite file, or encrypted"));
        }
        io::copy(&mut content, &mut create("").map_err(disk_error)?)?;
        for suffix in COMPANIONS.iter().filter(|_| !file.is_pipe()) {
            match file.inputs.range(&format!("{}{suffix}", file.found.path), None, Range::ALL) {
                Err(error) if is_absent(&error) => {}
                companion => {
                    _ = io::copy(&mut companion?, &mut create(suffix).map_err(disk_error)?)?
                }
            }
        }
        Ok(Self(directory))
    }

    /// The file's own views and triggers are not trusted, and can reach no other file.
    fn connect(&self) -> Result<Connection> {
        let memory = budget()?.limits().memory;
        let connect = || {
            let connection = Connection::open(self.0.path().join("db"))?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
            connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
            // SQLite allocates in C, where the budget cannot count.
            connection.pragma_update(None, "hard_heap_limit", (memory / 2) as i64)?;
            connection.pragma_update(None, "query_only", true)?;
            Ok(connection)
        };
        connect().map_err(corrupt)
    }

    fn table_names(&self) -> Result<Vec<String>> {
        let connection = self.connect()?;
        let list = || -> rusqlite::Result<_> {
            connection.prepare(TABLES)?.query_map([], |row| row.get(0))?.collect()
        };
        list().map_err(corrupt)
    }
}

/// The tables and views of a SQLite file.
pub fn table_names(file: &TableFile) -> Result<Vec<String>> {
    Copy::of(file)?.table_names()
}

/// One table of a SQLite file.
pub(crate) struct SqliteTable {
    copy: Copy,
    statement: String,
    pub(crate) columns: Vec<String>,
}

impl SqliteTable {
    pub(crate) fn open(file: &TableFile) -> Result<Self> {
        let copy = Copy::of(file)?;
        let names = copy.table_names()?;
        let listed = names.join(", ");
        let name = match (file.options.part(), &names[..]) {
            (_, []) => return Err(unreadable("it has no tables")),
            (None, [only]) => only,
            (None, _) => {
                let how = advice("table", "NAME");
                return Err(unreadable(format_args!(
                    "choose a table ({how}); there are: {listed}"
                )));
            }
            (Some(wanted), _) => {
                names.iter().find(|name| name.eq_ignore_ascii_case(wanted)).ok_or_else(|| {
                    let likely = closest(wanted, names.iter().map(String::as_str));
                    let hint = likely.map(|name| format!(" (is it '{name}'?)")).unwrap_or_default();
                    unreadable(format_args!("no table '{wanted}'{hint}; there are: {listed}"))
                })?
            }
        };
        let statement = format!("SELECT * FROM \"{}\"", name.replace('"', "\"\""));
        let connection = copy.connect()?;
        let prepared = connection.prepare(&statement).map_err(corrupt)?;
        let columns = prepared.column_names().map(str::to_owned).collect();
        Ok(Self { copy, statement, columns })
    }

    /// Its rows. A statement borrows its connection, so a thread of its own holds both.
    pub(crate) fn rows(self: &Arc<Self>) -> Result<Box<dyn ObjectSource>> {
        let (sender, receiver) = std::sync::mpsc::sync_channel(1);
        let table = self.clone();
        budget()?.spawn(move || {
            let sent = table.send_rows(|rows| sender.send(Ok(rows)).is_ok());
            // An empty batch is the end. If the reader has gone, nobody waits for it.
            sender.send(sent.map(|()| VecDeque::new())).ok();
            Ok(())
        })?;
        Ok(Box::new(Received { receiver, rows: VecDeque::new(), has_ended: false }))
    }

    fn send_rows(&self, send: impl Fn(VecDeque<Object>) -> bool) -> Result<()> {
        let connection = self.copy.connect()?;
        let mut statement = connection.prepare(&self.statement).map_err(corrupt)?;
        let mut rows = statement.query([]).map_err(corrupt)?;
        let mut batch = VecDeque::new();
        let mut line = 0;
        while let Some(row) = rows.next().map_err(corrupt)? {
            let mut text = String::from("{");
            for (index, name) in self.columns.iter().enumerate() {
                text += if index == 0 { "" } else { "," };
                text += &format!("{}:{}", quoted(name), json(row.get_ref(index).map_err(corrupt)?));
            }
            line += 1;
            batch.push_back(Object { text: text + "}", line });
            if batch.len() == ROWS_AT_ONCE && !send(std::mem::take(&mut batch)) {
                return Ok(());
            }
        }
        if !batch.is_empty() {
            send(batch);
        }
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Bytes that are not UTF-8 are spelled as those of a Parquet file are.
fn json(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null => "null".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) if number.is_finite() => format!("{number:?}"),
        ValueRef::Real(number) => quoted(&number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => match str::from_utf8(bytes) {
            Ok(text) => quoted(text),
            Err(_) => quoted(&format!(r#"{{"base64":"{}"}}"#, BASE64.encode(bytes))),
        },
    }
}

struct Received {
    receiver: std::sync::mpsc::Receiver<Result<VecDeque<Object>>>,
    rows: VecDeque<Object>,
    has_ended: bool,
}

impl ObjectSource for Received {
    fn next(&mut self) -> Result<Option<Object>> {
        if self.rows.is_empty() && !self.has_ended {
            let received = self.receiver.recv();
            self.rows = received.map_err(|_| unreadable("cannot read the SQLite file"))??;
            self.has_ended = self.rows.is_empty();
        }
        Ok(self.rows.pop_front())
    }
}
