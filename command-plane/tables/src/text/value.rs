//! One value, as JSON or as the text of a cell.

use std::io::Write;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, RecordBatch,
    cast::AsArray,
    types::{self as t, DecimalType},
};
use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use data_encoding::{BASE64, HEXLOWER};
use mirage_runtime::{Budget, Result};

use super::time::{self, DAY};
use crate::{columnar::Meaning, stored::unreadable};

type Spell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

enum Form<'a> {
    Null,
    /// A number or a boolean, which JSON takes as it is. NaN and the infinities it does not.
    Bare(Spell<'a>),
    /// A string in JSON that needs no escapes.
    Quoted(Spell<'a>),
    /// The same, though it is a number.
    Decimal(Spell<'a>),
    Text(Box<dyn Fn(usize) -> &'a str + 'a>),
    Bytes(Box<dyn Fn(usize) -> &'a [u8] + 'a>),
    List(&'a [i32], Box<Speller<'a>>),
    Map(&'a [i32], Box<[Speller<'a>; 2]>),
    /// Each member, after its key and a colon.
    Struct(Vec<(Vec<u8>, Speller<'a>)>),
}

/// Spells the values of one array. Its type is looked at once, and not for each value.
pub struct Speller<'a> {
    /// The array, if any of its values is null.
    nullable: Option<&'a dyn Array>,
    form: Form<'a>,
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(&mut Vec<u8>, T::Native) + 'a,
) -> Spell<'a> {
    let array = array.as_primitive::<T>();
    Box::new(move |row, out| write(out, array.value(row)))
}

fn integer<T: ArrowPrimitiveType<Native: itoa::Integer>>(array: &dyn Array) -> Form<'_> {
    Form::Bare(each::<T>(array, |out, value| {
        out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }))
}

/// The shortest digits that read back as the same number.
fn float(out: &mut Vec<u8>, value: impl ryu::Float) {
    let mut buffer = ryu::Buffer::new();
    out.extend_from_slice(match buffer.format(value) {
        "inf" => b"Infinity",
        "-inf" => b"-Infinity",
        text => text.as_bytes(),
    });
}

/// A string in JSON, since most readers round a number to 53 bits.
fn decimal<T: DecimalType>(array: &dyn Array, scale: i8) -> Form<'_> {
    Form::Decimal(each::<T>(array, move |out, value| {
        out.extend_from_slice(T::format_decimal(value, u8::MAX, scale).as_bytes());
    }))
}

/// A count of `unit` nanoseconds.
fn temporal<'a, T: ArrowPrimitiveType<Native: Into<i128>>>(
    array: &'a dyn Array,
    unit: i128,
    write: impl Fn(&mut Vec<u8>, i128) + 'a,
) -> Form<'a> {
    Form::Quoted(each::<T>(array, move |out, value| write(out, value.into() * unit)))
}

fn uuid(out: &mut Vec<u8>, bytes: &[u8]) {
    for (index, pair) in bytes.chunks(2).enumerate() {
        out.extend((2..6).contains(&index).then_some(b'-'));
        out.extend_from_slice(HEXLOWER.encode(pair).as_bytes());
    }
}

pub(super) fn json_string(out: &mut Vec<u8>, text: &str) {
    // Writing a string to a vector cannot fail.
    let _ = serde_json::to_writer(out, text);
}

fn time_form<'a>(array: &'a dyn Array) -> Option<Form<'a>> {
    use {DataType as T, TimeUnit::*};
    macro_rules! by_unit {
        ($unit:expr, $write:expr, $s:ident $ms:ident $us:ident $ns:ident) => {{
            let size = time::nanoseconds(*$unit);
            match $unit {
                Second => temporal::<t::$s>(array, size, $write),
                Millisecond => temporal::<t::$ms>(array, size, $write),
                Microsecond => temporal::<t::$us>(array, size, $write),
                Nanosecond => temporal::<t::$ns>(array, size, $write),
            }
        }};
    }
    let day = |out: &mut Vec<u8>, nanos: i128| time::day(out, nanos.div_euclid(DAY));
    Some(match array.data_type() {
        T::Date32 => temporal::<t::Date32Type>(array, DAY, day),
        T::Date64 => temporal::<t::Date64Type>(array, time::nanoseconds(Millisecond), day),
        T::Time32(unit) | T::Time64(unit) => by_unit!(unit, time::clock,
            Time32SecondType Time32MillisecondType Time64MicrosecondType Time64NanosecondType),
        T::Duration(unit) => by_unit!(unit, time::duration,
            DurationSecondType DurationMillisecondType DurationMicrosecondType DurationNanosecondType),
        T::Timestamp(unit, zone) => {
            let zone = zone.as_deref().map(time::zone);
            let write = move |out: &mut Vec<u8>, nanos| time::timestamp(out, nanos, zone.as_ref());
            by_unit!(unit, write,
                TimestampSecondType TimestampMillisecondType TimestampMicrosecondType TimestampNanosecondType)
        }
        _ => return None,
    })
}

impl<'a> Speller<'a> {
    /// `field` describes `array`.
    pub fn new(field: &Field, array: &'a dyn Array) -> Result<Self> {
        use DataType as T;
        let form = match array.data_type() {
            T::Null => Form::Null,
            T::Boolean => {
                let array = array.as_boolean();
                Form::Bare(Box::new(|row, out| _ = write!(out, "{}", array.value(row))))
            }
            T::Int8 => integer::<t::Int8Type>(array),
            T::Int16 => integer::<t::Int16Type>(array),
            T::Int32 => integer::<t::Int32Type>(array),
            T::Int64 => integer::<t::Int64Type>(array),
            T::UInt8 => integer::<t::UInt8Type>(array),
            T::UInt16 => integer::<t::UInt16Type>(array),
            T::UInt32 => integer::<t::UInt32Type>(array),
            T::UInt64 => integer::<t::UInt64Type>(array),
            T::Float16 => {
                Form::Bare(each::<t::Float16Type>(array, |out, it| float(out, it.to_f64())))
            }
            T::Float32 => Form::Bare(each::<t::Float32Type>(array, float)),
            T::Float64 => Form::Bare(each::<t::Float64Type>(array, float)),
            T::Decimal128(_, scale) => decimal::<t::Decimal128Type>(array, *scale),
            T::Decimal256(_, scale) => decimal::<t::Decimal256Type>(array, *scale),
            T::Utf8 => {
                let array = array.as_string::<i32>();
                Form::Text(Box::new(|row| array.value(row)))
            }
            T::Utf8View => {
                let array = array.as_string_view();
                Form::Text(Box::new(|row| array.value(row)))
            }
            T::BinaryView => {
                let array = array.as_binary_view();
                Form::Bytes(Box::new(|row| array.value(row)))
            }
            T::FixedSizeBinary(_) => {
                let array = array.as_fixed_size_binary();
                let spelled = |write: fn(&mut Vec<u8>, &[u8])| {
                    Form::Quoted(Box::new(move |row, out| write(out, array.value(row))))
                };
                match Meaning::of(field) {
                    Some(Meaning::Uuid) => spelled(uuid),
                    Some(Meaning::Int96) => spelled(time::int96),
                    Some(Meaning::Interval) => spelled(time::interval),
                    None => Form::Bytes(Box::new(|row| array.value(row))),
                }
            }
            T::List(item) => {
                let array = array.as_list::<i32>();
                Form::List(array.value_offsets(), Self::new(item, array.values())?.into())
            }
            T::Map(..) => {
                let (key, value) = array.as_map().entries_fields();
                let array = array.as_map();
                let sides = [Self::new(key, array.keys())?, Self::new(value, array.values())?];
                Form::Map(array.value_offsets(), sides.into())
            }
            T::Struct(fields) => Self::members(fields, array.as_struct().columns())?,
            other => time_form(array).ok_or_else(|| {
                unreadable(format_args!(
                    "the type {other} of column {} is not supported",
                    field.name()
                ))
            })?,
        };
        Ok(Self { nullable: (array.null_count() > 0).then_some(array), form })
    }

    fn members(fields: &Fields, arrays: &'a [ArrayRef]) -> Result<Form<'a>> {
        let member = |(field, array): (&FieldRef, &'a ArrayRef)| {
            let mut key = Vec::new();
            json_string(&mut key, field.name());
            key.push(b':');
            Ok((key, Self::new(field, array)?))
        };
        fields.iter().zip(arrays).map(member).collect::<Result<_>>().map(Form::Struct)
    }

    /// Spells each row of a batch as an object.
    pub fn rows(batch: &'a RecordBatch) -> Result<Self> {
        Ok(Self {
            nullable: None,
            form: Self::members(batch.schema_ref().fields(), batch.columns())?,
        })
    }

    /// One for each column of a batch.
    pub fn columns(batch: &'a RecordBatch) -> Result<Vec<Self>> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        columns.map(|(field, array)| Self::new(field, array)).collect()
    }

    /// Has it write decimals as JSON's numbers, at any depth.
    pub(super) fn unquote_decimals(&mut self) {
        self.form = match std::mem::replace(&mut self.form, Form::Null) {
            Form::Decimal(write) => Form::Bare(write),
            other => other,
        };
        match &mut self.form {
            Form::List(_, item) => item.unquote_decimals(),
            Form::Map(_, sides) => sides[1].unquote_decimals(),
            Form::Struct(members) => members.iter_mut().for_each(|(_, it)| it.unquote_decimals()),
            _ => {}
        }
    }

    /// The value for people: `null` for that, and cut after `longest` characters.
    pub fn shown(&self, row: usize, longest: usize) -> Result<String> {
        if self.is_null(row) {
            return Ok("null".to_owned());
        }
        let mut text = Vec::new();
        self.plain(row, &mut text)?;
        let text = String::from_utf8_lossy(&text);
        Ok(match text.char_indices().nth(longest) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.into_owned(),
        })
    }

    /// Whether the value is null.
    pub fn is_null(&self, row: usize) -> bool {
        matches!(self.form, Form::Null) || self.nullable.is_some_and(|array| array.is_null(row))
    }

    /// Whether its values may hold any character.
    pub(super) fn is_free_text(&self) -> bool {
        !matches!(self.form, Form::Bare(_) | Form::Quoted(_) | Form::Decimal(_))
    }

    /// The value as a cell holds it: text as it is, nothing for null, and JSON for what is nested.
    pub fn plain(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match &self.form {
            _ if self.is_null(row) => {}
            Form::Bare(write) | Form::Quoted(write) | Form::Decimal(write) => write(row, out),
            Form::Text(text) => out.extend_from_slice(text(row).as_bytes()),
            Form::Bytes(bytes) if str::from_utf8(bytes(row)).is_ok() => {
                out.extend_from_slice(bytes(row))
            }
            _ => self.json(row, out)?,
        }
        Ok(())
    }

    /// The value as JSON.
    pub fn json(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let items = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.form {
            _ if self.is_null(row) => out.extend_from_slice(b"null"),
            Form::Null => {}
            Form::Bare(write) => {
                let start = out.len();
                write(row, out);
                if matches!(out.last(), Some(b'N' | b'y')) {
                    out.insert(start, b'"');
                    out.push(b'"');
                }
            }
            Form::Quoted(write) | Form::Decimal(write) => {
                out.push(b'"');
                write(row, out);
                out.push(b'"');
            }
            Form::Text(text) => json_string(out, text(row)),
            Form::Bytes(bytes) => match str::from_utf8(bytes(row)) {
                Ok(text) => json_string(out, text),
                Err(_) => _ = write!(out, r#"{{"base64":"{}"}}"#, BASE64.encode(bytes(row))),
            },
            Form::List(offsets, item) => {
                enclose(out, b"[]", items(offsets), |out, index| item.json(index, out))?;
            }
            Form::Map(offsets, sides) => enclose(out, b"{}", items(offsets), |out, index| {
                let mut key = Vec::new();
                sides[0].plain(index, &mut key)?;
                json_string(out, &String::from_utf8_lossy(&key));
                out.push(b':');
                sides[1].json(index, out)
            })?,
            Form::Struct(members) => enclose(out, b"{}", members.iter(), |out, (key, member)| {
                out.extend_from_slice(key);
                member.json(row, out)
            })?,
        }
        Ok(())
    }
}

fn enclose<T>(
    out: &mut Vec<u8>,
    brackets: &[u8; 2],
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    out.push(brackets[0]);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        // A short list can name one long entry of a dictionary many times.
        if out.len() > 1 << 20 {
            Budget::check_current()?;
        }
        write(out, item)?;
    }
    out.push(brackets[1]);
    Ok(())
}
