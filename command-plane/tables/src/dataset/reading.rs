//! One piece of a table as batches.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray, UInt32Array, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, SchemaRef};
use mirage_runtime::{Error, Result};
use mirage_types::{Condition, Selection};

use super::{
    Piece, Table,
    table::{Content, Part, Source},
};
use crate::{
    Batches, Meaning, Pace, ParquetFile, Scan, Speller, TextTable, database,
    file::about,
    json::ObjectSource,
    options::advice,
    stored::unreadable,
    typing::{Misfit, Type},
};

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;

/// What is wanted of a table.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// The columns, in the order in which batches have them.
    pub columns: Vec<usize>,
    /// What a database tests itself. Other tables take none.
    pub conditions: Vec<Condition>,
    /// How many rows will do. It may give more.
    pub limit: Option<u64>,
    /// Whether the reader may stop early.
    pub pace: Pace,
}

/// A cast that fails where a value does not fit.
pub(super) fn cast(array: &ArrayRef, kind: &DataType) -> Result<ArrayRef> {
    if array.data_type() == kind {
        return Ok(array.clone());
    }
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let converted = cast_with_options(array, kind, &options).map_err(unreadable)?;
    let is_kept = || {
        cast_with_options(&converted, array.data_type(), &options).is_ok_and(|back| &back == array)
    };
    if array.data_type().is_integer() && kind.is_floating() && !is_kept() {
        return Err(unreadable(
            "a column has floats in other files, and whole numbers here that a float would round",
        ));
    }
    Ok(converted)
}

fn spelled(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    let speller = Speller::new(field, array)?;
    let text = |row| {
        let mut text = Vec::new();
        speller.plain(row, &mut text)?;
        Ok(String::from_utf8(text).ok().filter(|_| !speller.is_null(row)))
    };
    Ok(Arc::new((0..array.len()).map(text).collect::<Result<StringViewArray>>()?))
}

/// The columns that a file itself has, by their places in the table, and the count of their rows.
type Found = (HashMap<usize, ArrayRef>, usize);

type NextRows = Box<dyn FnMut(&Reading) -> Result<Option<Found>> + Send>;

/// The reading of one piece.
struct Reading {
    table: Arc<Table>,
    piece: Piece,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Table {
    /// Starts to read a piece.
    pub fn read(self: &Arc<Self>, piece: Piece, wanted: &Wanted) -> Result<Batches> {
        let schema = Arc::new(self.schema.project(&wanted.columns).map_err(unreadable)?);
        let reading =
            Reading { table: self.clone(), piece, columns: wanted.columns.clone(), schema };
        let name = self.parts[piece.file].file.name.clone();
        let is_dataset = self.is_dataset;
        let named = move |error| if is_dataset { about(&name, error) } else { error };
        let mut batches = reading.start(wanted).map_err(&named)?;
        Ok(Box::new(move || batches().map_err(&named)))
    }

    /// Reads all pieces in order, each once the one before has ended.
    pub fn read_all(self: &Arc<Self>, wanted: Wanted) -> Result<Batches> {
        self.check_columns(&wanted.columns)?;
        let table = self.clone();
        let mut pieces = self.pieces().into_iter();
        let mut current: Batches = Box::new(|| Ok(None));
        Ok(Box::new(move || {
            loop {
                if let Some(batch) = current()? {
                    return Ok(Some(batch));
                }
                let Some(piece) = pieces.next() else { return Ok(None) };
                current = table.read(piece, &wanted)?;
            }
        }))
    }
}

impl Reading {
    fn part(&self) -> &Part {
        &self.table.parts[self.piece.file]
    }

    /// The wanted columns that the file has: its own index for each, and the table's, by the former.
    fn own_columns(&self) -> (Vec<usize>, Vec<usize>) {
        let own = |&place: &usize| Some((self.part().own_column(place)?, place));
        let mut pairs: Vec<_> = self.columns.iter().filter_map(own).collect();
        pairs.sort_unstable();
        pairs.into_iter().unzip()
    }

    fn start(self, wanted: &Wanted) -> Result<Batches> {
        let part = self.part();
        let mut next: NextRows = match &part.content {
            Content::Parquet(file) => Box::new(self.parquet(file.clone(), wanted)?),
            Content::Csv | Content::Sheet(_) => {
                let mut grid = part.content.grid(&part.file)?;
                if grid.schema.fields().len() != part.places.len() {
                    return Err(unreadable("its columns changed while it was read"));
                }
                Box::new(move |reading| reading.next_of_grid(&mut grid))
            }
            Content::Json | Content::Sqlite(_) => {
                let mut objects = part.content.objects(&part.file)?;
                Box::new(move |reading| reading.next_of_objects(&mut *objects))
            }
            Content::Database(_) => {
                let selection = Selection {
                    columns: self
                        .schema
                        .fields()
                        .iter()
                        .map(|field| field.name().clone())
                        .collect(),
                    conditions: wanted.conditions.clone(),
                    limit: wanted.limit,
                };
                let mut objects = database::rows(&part.file, selection)?;
                Box::new(move |reading| reading.next_of_objects(&mut *objects))
            }
        };
        Ok(Box::new(move || next(&self)?.map(|found| self.complete(found)).transpose()))
    }

    /// Adds the keys of the file's partition, and nulls for the columns that it lacks.
    fn complete(&self, (mut arrays, rows): Found) -> Result<RecordBatch> {
        let array = |&place: &usize| match (
            arrays.remove(&place),
            self.table.columns[place].key.as_ref(),
        ) {
            (Some(array), _) => Ok(array),
            (None, Some(values)) => {
                let indices = UInt32Array::from_value(self.piece.file as u32, rows);
                arrow_select::take::take(values, &indices, None).map_err(unreadable)
            }
            (None, None) => Ok(new_null_array(self.table.schema.field(place).data_type(), rows)),
        };
        let arrays = self.columns.iter().map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map_err(unreadable)
    }

    fn parquet(
        &self,
        file: Arc<ParquetFile>,
        wanted: &Wanted,
    ) -> Result<impl FnMut(&Self) -> Result<Option<Found>> + Send + use<>> {
        let (own, places) = self.own_columns();
        let limit = wanted.limit.unwrap_or(u64::MAX);
        let mut left = self.table.rows(self.piece).unwrap_or(0);
        let mut scan = Scan::new(file, &own, vec![self.piece.group], limit, wanted.pace)?;
        Ok(move |reading: &Self| {
            // The footer alone tells how many rows there are.
            if places.is_empty() {
                let rows = left.min(2 * BATCH_ROWS as u64);
                left -= rows;
                return Ok((rows > 0).then(|| (HashMap::new(), rows as usize)));
            }
            let Some(batch) = scan.next_batch()? else { return Ok(None) };
            let mut arrays = HashMap::new();
            for ((&place, field), array) in
                places.iter().zip(batch.schema_ref().fields()).zip(batch.columns())
            {
                let array = match Meaning::of(field) {
                    Some(_) => spelled(field, array)?,
                    None => cast(array, reading.table.schema.field(place).data_type())?,
                };
                arrays.insert(place, array);
            }
            Ok(Some((arrays, batch.num_rows())))
        })
    }

    fn unexpected(&self, line: u64, what: impl std::fmt::Display) -> Error {
        if !self.table.is_sampled {
            return unreadable(format_args!("line {line} has {what}"));
        }
        self.table.has_misfit.store(true, Relaxed);
        let how = advice("sample", "all");
        unreadable(format_args!(
            "line {line} has {what}, unlike the first rows (to look at all first: {how})"
        ))
    }

    fn misfit(&self, place: usize, misfit: &Misfit, lines: &[u64]) -> Error {
        let text: String = misfit.text.escape_debug().take(60).collect();
        let name = self.table.schema.field(place).name();
        let kind = self.table.type_name(place);
        self.unexpected(lines[misfit.row], format_args!("'{text}' in the {kind} column '{name}'"))
    }

    fn next_of_grid(&self, grid: &mut TextTable) -> Result<Option<Found>> {
        let (own, places) = self.own_columns();
        let Some(batch) = grid.next_text(&own)? else { return Ok(None) };
        let mut arrays = HashMap::new();
        for (place, texts) in places.into_iter().zip(batch.columns) {
            let Source::Typed(typing) = &self.table.columns[place].source else {
                arrays.insert(place, Arc::new(texts) as ArrayRef);
                continue;
            };
            let mut values = texts.iter().map(|text| text.filter(|text| !text.is_empty()));
            let converted = match typing.kind {
                Type::Empty => match values.position(|text| typing.is_value(text)) {
                    Some(row) => Err(Misfit { row, text: texts.value(row).to_owned() }),
                    None => Ok(new_null_array(&DataType::Null, batch.lines.len())),
                },
                _ => typing.convert(values),
            };
            arrays.insert(place, converted.map_err(|it| self.misfit(place, &it, &batch.lines))?);
        }
        Ok(Some((arrays, batch.lines.len())))
    }

    fn next_of_objects(&self, source: &mut dyn ObjectSource) -> Result<Option<Found>> {
        let mut objects = Vec::new();
        let mut bytes = 0;
        while objects.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(object) = source.next()?
        {
            bytes += object.text.len().max(self.columns.len() * 16);
            objects.push(object);
        }
        let lines: Vec<_> = objects.iter().map(|object| object.line).collect();
        let mut values = vec![None; self.table.columns.len()];
        for &place in &self.columns {
            values[place] = Some(vec![None; objects.len()]);
        }
        let fields = self.table.schema.fields().iter().enumerate();
        let places: HashMap<_, _> =
            fields.map(|(place, field)| (field.name().as_str(), place)).collect();
        for (row, object) in objects.iter().enumerate() {
            for (name, value) in object.members()?.0 {
                let Some(&place) = places.get(&*name) else {
                    return Err(self.unexpected(
                        object.line,
                        format_args!("a field '{}'", name.escape_debug()),
                    ));
                };
                if let Some(column) = &mut values[place] {
                    column[row] = Some(value).filter(|&value| value != "null");
                }
            }
        }
        let mut arrays = HashMap::new();
        for &place in &self.columns {
            if let (Source::Json(layout), Some(values)) =
                (&self.table.columns[place].source, &values[place])
            {
                arrays.insert(
                    place,
                    layout.build(values).map_err(|it| self.misfit(place, &it, &lines))?,
                );
            }
        }
        Ok((!objects.is_empty()).then_some((arrays, objects.len())))
    }
}
