//! The columns of all of a table's files, joined by name, and their types.

use std::{collections::HashSet, sync::Arc, thread};

use arrow_schema::{DataType, Field, TimeUnit};
use indexmap::IndexMap;
use mirage_runtime::{Error, Result};
use mirage_types::view::Format;

use super::table::{Column, Content, Part, Source, Types};
use crate::{
    Meaning, ParquetFile, Purpose, TableFile, Workbook,
    file::{about, budget},
    json::{Shapes, Spelling},
    sqlite::SqliteTable,
    stored::unreadable,
    type_name,
    typing::{Conventions, Evidence, Type},
};

/// How many footers are fetched at once.
const FETCHERS: usize = 16;

const MAX_COLUMNS: usize = 100_000;

/// What is known of a table before it is read.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) columns: Vec<Column>,
    pub(super) parts: Vec<Part>,
    /// Whether some rows were not looked at.
    pub(super) is_partial: bool,
}

/// How files are looked at.
#[derive(Clone, Copy)]
pub(super) struct Surveyor {
    pub(super) types: Types,
    /// How many bytes of rows may be read.
    pub(super) sample: u64,
    /// Whether messages must say which file they are about.
    pub(super) is_dataset: bool,
}

/// The places in `all` of a file's columns. A new one is added, unless it differs from one only in case.
fn join<T>(all: &mut IndexMap<String, T>, names: &[&str], new: impl Fn(usize) -> T) -> Vec<usize> {
    let own: HashSet<_> = names.iter().copied().collect();
    let mut taken = HashSet::new();
    let mut places = Vec::new();
    let known = all.len();
    for (index, &name) in names.iter().enumerate() {
        let is_alike = |place: &usize| {
            let other = all.get_index(*place).map_or("", |(other, _)| other);
            other.eq_ignore_ascii_case(name) && !own.contains(other) && !taken.contains(place)
        };
        let place = all.get_index_of(name).or_else(|| (0..known).find(is_alike));
        let place = place.unwrap_or_else(|| all.insert_full(name.to_owned(), new(index)).0);
        taken.insert(place);
        places.push(place);
    }
    places
}

/// A type that holds the values of both.
fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType as T;
    let as_decimal = |kind: &T| match *kind {
        T::Decimal128(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ => kind.is_integer().then_some((20, 0)),
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (T::Null, other) | (other, T::Null) => Some(other.clone()),
        _ if a.is_integer() && b.is_integer() && ![a, b].contains(&&T::UInt64) => Some(T::Int64),
        _ if a.is_numeric() && b.is_numeric() && (a.is_floating() || b.is_floating()) => {
            Some(T::Float64)
        }
        (T::Timestamp(a, zone), T::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Some(T::Timestamp(TimeUnit::max(*a, *b), zone.clone()))
        }
        (T::Date32, time @ T::Timestamp(_, None)) | (time @ T::Timestamp(_, None), T::Date32) => {
            Some(time.clone())
        }
        (T::List(a), T::List(b)) => {
            Some(T::List(Field::new_list_field(wider(a.data_type(), b.data_type())?, true).into()))
        }
        _ => {
            let ((a_whole, a_scale), (b_whole, b_scale)) = (as_decimal(a)?, as_decimal(b)?);
            let scale = a_scale.max(b_scale);
            let precision = u8::try_from(a_whole.max(b_whole) + i16::from(scale)).ok()?;
            (precision <= 38).then_some(T::Decimal128(precision, scale))
        }
    }
}

/// The type in which a table has a Parquet column. A UUID is text, so that it can be compared with one.
fn stored_type(field: &Field) -> DataType {
    if Meaning::of(field).is_some() { DataType::Utf8View } else { field.data_type().clone() }
}

impl Surveyor {
    fn about(&self, file: &TableFile, error: Error) -> Error {
        if self.is_dataset { about(&file.name, error) } else { error }
    }

    fn place(&self, file: &TableFile, line: u64) -> String {
        if self.is_dataset {
            format!("line {line} of {}", file.name)
        } else {
            format!("line {line}")
        }
    }

    pub(super) fn survey(&self, files: Vec<TableFile>) -> Result<Survey> {
        let survey = match files.first().and_then(|file| file.format) {
            Some(Format::Parquet) => self.parquet(files)?,
            Some(Format::Json | Format::Sqlite) => self.objects(files)?,
            Some(Format::Csv | Format::Tsv | Format::Workbook) => self.grids(files)?,
            _ => return Err(unreadable("it is no table: a document can be read as FILE@text")),
        };
        if survey.columns.len() > MAX_COLUMNS {
            return Err(unreadable(format_args!("it has over {MAX_COLUMNS} columns")));
        }
        Ok(survey)
    }

    fn footers(&self, files: &[TableFile]) -> Result<Vec<ParquetFile>> {
        let open = |file: &TableFile| {
            ParquetFile::open(file, Purpose::Parquet).map_err(|error| self.about(file, error))
        };
        if let [only] = files {
            return Ok(vec![open(only)?]);
        }
        let budget = &budget()?;
        let open_all = |share: &[TableFile]| budget.enter(|| share.iter().map(open).collect());
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for share in files.chunks(files.len().div_ceil(FETCHERS)) {
                threads.push(thread::Builder::new().spawn_scoped(scope, || open_all(share))?);
            }
            let mut footers = Vec::new();
            for thread in threads {
                let share: Result<Vec<_>> =
                    thread.join().map_err(|_| Error::fatal("internal error"))?;
                footers.extend(share?);
            }
            Ok(footers)
        })
    }

    fn parquet(&self, files: Vec<TableFile>) -> Result<Survey> {
        let mut survey = Survey::default();
        // Each column's type, and the file that first had it.
        let mut columns = IndexMap::new();
        for (footer, file) in self.footers(&files)?.into_iter().zip(files) {
            let fields = &footer.fields;
            let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
            let places = join(&mut columns, &names, |index| {
                (stored_type(&fields[index]), file.name.clone())
            });
            for (&place, field) in places.iter().zip(fields) {
                let (kind, first) = &mut columns[place];
                *kind = wider(kind, &stored_type(field)).ok_or_else(|| {
                    let earlier = type_name(&Field::new("", kind.clone(), true));
                    let (name, later) = (field.name(), type_name(field));
                    unreadable(format_args!(
                        "column '{name}' is {earlier} in {first}, but {later} in {}",
                        file.name
                    ))
                })?;
            }
            survey.parts.push(Part { file, content: Content::Parquet(Arc::new(footer)), places });
        }
        let column = |(name, (kind, _))| Column::new(Field::new(name, kind, true), Source::Parquet);
        survey.columns = columns.into_iter().map(column).collect();
        Ok(survey)
    }

    fn grids(&self, files: Vec<TableFile>) -> Result<Survey> {
        let mut survey = Survey::default();
        let mut columns = IndexMap::new();
        let mut has_semicolons = false;
        let mut left = if self.types == Types::Text { 0 } else { self.sample };
        let options = files[0].options.clone();
        for file in files {
            let mut look = || {
                let content = match file.format {
                    Some(Format::Workbook) => {
                        Content::Sheet(Arc::new(Workbook::open(&file)?.chosen_sheet()?))
                    }
                    _ => Content::Csv,
                };
                let mut table = content.grid(&file)?;
                has_semicolons |= table.separator == Some(b';');
                let schema = table.schema.clone();
                let names: Vec<_> = schema.fields().iter().map(|it| it.name().as_str()).collect();
                let places = join(&mut columns, &names, |_| Evidence::new(&options));
                // Each file has its say, even after the sample is used up.
                let mut is_whole = self.types == Types::Text;
                while !is_whole && (table.rows == 0 || table.bytes_read() < left) {
                    let open: Vec<_> =
                        (0..places.len()).filter(|&it| !columns[places[it]].is_settled()).collect();
                    let batch = if open.is_empty() { None } else { table.next_text(&open)? };
                    is_whole = batch.is_none();
                    let Some(batch) = batch else { break };
                    for (&index, texts) in open.iter().zip(&batch.columns) {
                        let evidence: &mut Evidence = &mut columns[places[index]];
                        for (text, &line) in texts.iter().flatten().zip(&batch.lines) {
                            evidence.add(text, || self.place(&file, line));
                        }
                    }
                }
                left = left.saturating_sub(table.bytes_read());
                survey.is_partial |= !is_whole;
                Ok((content, places))
            };
            let (content, places) = look().map_err(|error| self.about(&file, error))?;
            survey.parts.push(Part { file, content, places });
        }
        let conventions = Conventions { has_semicolons, ..Conventions::of(columns.values()) };
        for (place, (name, evidence)) in columns.iter().enumerate() {
            survey.columns.push(if self.types == Types::Text {
                let is_in_all = survey.parts.iter().all(|part| part.own_column(place).is_some());
                Column::new(Field::new(name, DataType::Utf8, !is_in_all), Source::Text)
            } else {
                let typing = evidence.verdict(name, conventions, &options);
                // A column with no values goes into a sum as well as into a comparison with text.
                let kind =
                    if typing.kind == Type::Empty { DataType::Null } else { typing.kind.arrow() };
                Column::new(Field::new(name, kind, true), Source::Typed(typing))
            });
        }
        Ok(survey)
    }

    fn objects(&self, files: Vec<TableFile>) -> Result<Survey> {
        let mut survey = Survey::default();
        let mut shapes = Shapes::default();
        let mut left = self.sample;
        let options = files[0].options.clone();
        for file in files {
            let mut look = || {
                let mut content = Content::Json;
                if file.format == Some(Format::Sqlite) {
                    let table = SqliteTable::open(&file)?;
                    table.columns.iter().for_each(|name| shapes.declare(name));
                    content = Content::Sqlite(Arc::new(table));
                }
                let mut objects = content.objects(&file)?;
                while let Some(object) = objects.next()? {
                    shapes.add_row(
                        &object.members()?,
                        &|| self.place(&file, object.line),
                        &options,
                    );
                    left = left.saturating_sub(object.text.len() as u64);
                    if left == 0 || shapes.len() > MAX_COLUMNS {
                        survey.is_partial = true;
                        break;
                    }
                }
                Ok(content)
            };
            let content = look().map_err(|error| self.about(&file, error))?;
            survey.parts.push(Part { file, content, places: Vec::new() });
        }
        let spelling = if self.types == Types::Text { Spelling::Kept } else { Spelling::Read };
        survey.columns =
            shapes.layouts(spelling, &options).into_iter().map(Column::of_json).collect();
        Ok(survey)
    }
}
