//! A table, and what is known of it before its rows are read.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::{Field, Schema, SchemaRef};
use mirage_runtime::Result;

use super::{
    Listing, partitions,
    reading::cast,
    survey::{Survey, Surveyor},
};
use crate::{
    Bounds, CsvFile, Meaning, ParquetFile, Sheet, TableFile, TextTable,
    database::{DatabaseTable, Testable},
    encoding::decoded,
    json::{JsonFile, Layout, ObjectSource},
    sqlite::SqliteTable,
    stored::unreadable,
    type_name,
    typing::Typing,
};

/// Types are found from this many bytes of rows, unless the option `sample` asks for all.
const SAMPLE: u64 = 32 << 20;

/// A preview looks at fewer.
const SMALL_SAMPLE: u64 = 1 << 20;

/// What becomes of text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Types {
    /// The fields of CSV and the strings of JSON stay as they are.
    Text,
    /// They get the types that they seem to have.
    Inferred,
    /// The same, from the first rows alone.
    Glimpsed,
}

/// Where a column's values come from.
pub(super) enum Source {
    Parquet,
    Text,
    Typed(Typing),
    Json(Layout),
    /// The names of directories alone.
    Key,
}

pub(super) struct Column {
    pub(super) field: Field,
    pub(super) source: Source,
    /// For each file, the value that its directory gives. The file's own column comes first.
    pub(super) key: Option<ArrayRef>,
}

impl Column {
    pub(super) fn new(field: Field, source: Source) -> Self {
        Self { field, source, key: None }
    }

    pub(super) fn of_json((name, layout): (String, Layout)) -> Self {
        Self::new(Field::new(name, layout.arrow(), true), Source::Json(layout))
    }

    pub(super) fn typing(&self) -> Option<&Typing> {
        match &self.source {
            Source::Typed(typing) | Source::Json(Layout::Scalar(typing)) => Some(typing),
            _ => None,
        }
    }
}

/// What is kept of a file between looking at it and reading it.
pub(super) enum Content {
    Parquet(Arc<ParquetFile>),
    Csv,
    Sheet(Arc<Sheet>),
    Json,
    Sqlite(Arc<SqliteTable>),
    Database(Vec<Testable>),
}

impl Content {
    pub(super) fn grid(&self, file: &TableFile) -> Result<TextTable> {
        match self {
            Self::Sheet(sheet) => sheet.table(file),
            _ => Ok(CsvFile::open(file, file.stream()?)?.table),
        }
    }

    pub(super) fn objects(&self, file: &TableFile) -> Result<Box<dyn ObjectSource>> {
        match self {
            Self::Sqlite(table) => table.rows(),
            _ => Ok(Box::new(JsonFile::new(decoded(file, file.stream()?)?.0))),
        }
    }
}

/// One of a table's files.
pub(super) struct Part {
    pub(super) file: TableFile,
    pub(super) content: Content,
    /// For each of its own columns, the place among the table's. JSON goes by names instead.
    pub(super) places: Vec<usize>,
}

impl Part {
    /// Which of its own columns is the table's at `place`.
    pub(super) fn own_column(&self, place: usize) -> Option<usize> {
        if self.places.get(place) == Some(&place) {
            return Some(place);
        }
        self.places.iter().position(|&other| other == place)
    }
}

/// What is read as one: a row group of a Parquet file, or all of another file.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// Which of the table's files it is in.
    pub file: usize,
    pub(super) group: usize,
}

/// The rows of one file or of many.
pub struct Table {
    /// Its columns: those of its files, and then the keys of its partitions.
    pub schema: SchemaRef,
    pub(super) columns: Vec<Column>,
    pub(super) parts: Vec<Part>,
    pub(super) is_dataset: bool,
    /// Whether its types were found from only some of its rows.
    pub is_sampled: bool,
    pub(super) has_misfit: AtomicBool,
}

impl Table {
    /// Looks at the files as far as it takes to know their columns.
    pub fn open(listing: Listing, types: Types) -> Result<Self> {
        let Listing { files, is_dataset } = listing;
        let keys = if is_dataset { partitions::keys(&files)? } else { Default::default() };
        let first = files.first().ok_or_else(|| unreadable("no tables are there"))?;
        let sample = match types {
            _ if first.options.samples_all => u64::MAX,
            Types::Glimpsed => SMALL_SAMPLE,
            _ => SAMPLE,
        };
        let Survey { mut columns, parts, is_partial } = match DatabaseTable::open(first)? {
            Some(DatabaseTable { layouts, testable }) => Survey {
                columns: layouts.into_iter().map(Column::of_json).collect(),
                parts: vec![Part {
                    file: first.clone(),
                    content: Content::Database(testable),
                    places: Vec::new(),
                }],
                is_partial: false,
            },
            None => Surveyor { types, sample, is_dataset }.survey(files)?,
        };
        for (key, values) in keys {
            // Some writers keep the column in the files too.
            match columns.iter_mut().find(|column| column.field.name().eq_ignore_ascii_case(&key)) {
                Some(column) => column.key = cast(&values, column.field.data_type()).ok(),
                None => {
                    let field = Field::new(key, values.data_type().clone(), true);
                    columns.push(Column { field, source: Source::Key, key: Some(values) });
                }
            }
        }
        let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
        let schema = Arc::new(Schema::new(fields));
        Ok(Self {
            schema,
            columns,
            parts,
            is_dataset,
            is_sampled: is_partial,
            has_misfit: false.into(),
        })
    }

    /// Its files.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &TableFile> {
        self.parts.iter().map(|part| &part.file)
    }

    /// Whether a read has failed on a value that the sample had not prepared for.
    pub fn has_misfit(&self) -> bool {
        self.has_misfit.load(Relaxed)
    }

    /// What `@schema` calls a column's type.
    pub fn type_name(&self, column: usize) -> String {
        let column = &self.columns[column];
        match (&column.source, column.typing()) {
            (Source::Key, _) => format!("{} (partition)", type_name(&column.field)),
            (Source::Json(Layout::Json), _) => "JSON text".to_owned(),
            (_, Some(typing)) if typing.doubt.is_some() => "ambiguous".to_owned(),
            (_, Some(typing)) => typing.kind.name().to_owned(),
            _ => type_name(&column.field),
        }
    }

    /// What a reader of a column would be told.
    pub fn remark(&self, column: usize) -> Option<&str> {
        let typing = self.columns[column].typing()?;
        typing.doubt.as_deref().or(typing.remark.as_deref())
    }

    /// The same for all columns.
    pub fn remarks(&self) -> impl Iterator<Item = &str> {
        (0..self.columns.len()).filter_map(|column| self.remark(column))
    }

    /// Refuses columns whose values are ambiguous, and gives the notes about the others.
    pub fn check_columns(&self, columns: &[usize]) -> Result<()> {
        for typing in columns.iter().filter_map(|&column| self.columns[column].typing()) {
            if let Some(doubt) = &typing.doubt {
                return Err(unreadable(doubt));
            }
            if let Some(remark) = &typing.remark {
                self.parts[0].file.note(remark);
            }
        }
        Ok(())
    }

    /// Which tests of a column its database can make.
    pub fn testable(&self, column: usize) -> Testable {
        match &self.parts[0].content {
            Content::Database(testable) => testable[column],
            _ => Testable::Not,
        }
    }

    /// The value of a partition's key for each file, if `column` is such a key.
    pub fn key(&self, column: usize) -> Option<&ArrayRef> {
        let column = &self.columns[column];
        column.key.as_ref().filter(|_| matches!(column.source, Source::Key))
    }

    /// All of it, in order.
    pub fn pieces(&self) -> Vec<Piece> {
        let of_file = |(file, part): (usize, &Part)| {
            let groups = match &part.content {
                Content::Parquet(parquet) => parquet.metadata.num_row_groups(),
                _ => 1,
            };
            (0..groups).map(move |group| Piece { file, group })
        };
        self.parts.iter().enumerate().flat_map(of_file).collect()
    }

    fn parquet(&self, file: usize) -> Option<&ParquetFile> {
        match &self.parts[file].content {
            Content::Parquet(parquet) => Some(parquet),
            _ => None,
        }
    }

    /// How many rows a piece has, if that is known without reading it.
    pub fn rows(&self, piece: Piece) -> Option<u64> {
        Some(self.parquet(piece.file)?.metadata.row_group(piece.group).num_rows() as u64)
    }

    /// The least and the greatest value of a column in each piece, as far as those are known.
    pub fn bounds(&self, column: usize, pieces: &[Piece]) -> Option<Bounds> {
        let kind = self.columns[column].field.data_type();
        let mut least = Vec::new();
        let mut greatest = Vec::new();
        let mut nulls = Vec::new();
        for pieces in pieces.chunk_by(|a, b| a.file == b.file) {
            let file = pieces[0].file;
            let parquet = self.parquet(file)?;
            let own = self.parts[file].own_column(column);
            let known =
                own.filter(|&own| Meaning::of(&parquet.fields[own]).is_none()).and_then(|own| {
                    let bounds = parquet.bounds(own)?;
                    Some((
                        cast(&bounds.least, kind).ok()?,
                        cast(&bounds.greatest, kind).ok()?,
                        bounds.nulls,
                    ))
                });
            for piece in pieces {
                let Some((low, high, counts)) = &known else {
                    least.push(new_null_array(kind, 1));
                    greatest.push(new_null_array(kind, 1));
                    nulls.push(None);
                    continue;
                };
                least.push(low.slice(piece.group, 1));
                greatest.push(high.slice(piece.group, 1));
                nulls.push(counts[piece.group]);
            }
        }
        let joined = |arrays: Vec<ArrayRef>| {
            let arrays: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
            arrow_select::concat::concat(&arrays).ok()
        };
        Some(Bounds { least: joined(least)?, greatest: joined(greatest)?, nulls })
    }
}
