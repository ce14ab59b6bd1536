//! Parquet's types, codecs and encodings, and files that lie.

use std::sync::Arc;

use arrow_array::{builder::*, types::*, *};
use mirage_tests::tables::parquet;
use parquet::{
    basic::{Compression, Encoding},
    data_type::{Int96, Int96Type},
    file::{
        properties::{WriterProperties, WriterVersion},
        writer::SerializedFileWriter,
    },
    schema::parser::parse_message_type,
};

use super::shelf::Shelf;

fn every_type() -> Vec<(&'static str, ArrayRef)> {
    let mut map =
        MapBuilder::new(None, Int32Builder::new(), ListBuilder::new(StringBuilder::new()));
    map.keys().append_value(1);
    map.values().append_value([Some("a"), None]);
    map.append(true).unwrap();
    map.append(false).unwrap();
    let decimals = Decimal128Array::from(vec![10i128.pow(37) + 1, -5]);
    let zoned = TimestampNanosecondArray::from(vec![Some(1), None]).with_timezone("+05:30");
    let flag = Arc::new(BooleanArray::from(vec![Some(true), None])) as ArrayRef;
    vec![
        ("u", Arc::new(UInt64Array::from(vec![u64::MAX, 0]))),
        ("f", Arc::new(Float32Array::from(vec![1.1, f32::NAN]))),
        ("d", Arc::new(decimals.with_precision_and_scale(38, 4).unwrap())),
        ("s", Arc::new(DictionaryArray::<Int8Type>::from_iter(["é,\"", ""]))),
        ("b", Arc::new(BinaryArray::from_vec(vec![b"ok", b"\xff"]))),
        ("day", Arc::new(Date32Array::from(vec![19_782, -1]))),
        ("at", Arc::new(zoned)),
        ("m", Arc::new(map.finish())),
        ("o", Arc::new(StructArray::try_from(vec![("x", flag)]).unwrap())),
    ]
}

const EVERY_TYPE: &str = r#"{"u":18446744073709551615,"f":1.1,"d":"1000000000000000000000000000000000.0001","s":"é,\"","b":"ok","day":"2024-02-29","at":"1970-01-01T05:30:00.000000001+05:30","m":{"1":["a",null]},"o":{"x":true}}
{"u":0,"f":"NaN","d":"-0.0005","s":"","b":{"base64":"/w=="},"day":"1969-12-31","at":null,"m":null,"o":{"x":null}}
"#;

fn codecs() -> [Compression; 7] {
    use Compression as C;
    let levelled = (C::GZIP(Default::default()), C::BROTLI(Default::default()));
    [
        C::UNCOMPRESSED,
        C::SNAPPY,
        C::LZ4,
        C::LZ4_RAW,
        C::ZSTD(Default::default()),
        levelled.0,
        levelled.1,
    ]
}

#[test]
fn every_type_is_exact_with_every_codec_and_after_a_rewrite() {
    let shelf = Shelf::new();
    for (index, codec) in codecs().into_iter().enumerate() {
        let properties = || WriterProperties::builder().set_compression(codec);
        let second = properties()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_dictionary_enabled(false)
            .set_column_encoding("f".into(), Encoding::BYTE_STREAM_SPLIT)
            .set_column_encoding("b".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
        shelf.put(&format!("{index}a.parquet"), parquet(every_type(), properties().build()));
        shelf.put(&format!("{index}b.parquet"), parquet(every_type(), second.build()));
    }
    let all = shelf.run("for file in *; do cat $file@jsonl; done").ok();
    assert_eq!(all, EVERY_TYPE.repeat(14));
    assert_eq!(shelf.run("table -f parquet 0a.parquet | table -f jsonl").ok(), EVERY_TYPE);
    let last = r#"0,NaN,-0.0005,,"{""base64"":""/w==""}",1969-12-31,,,"{""x"":null}""#;
    assert_eq!(shelf.run("tail -1 0a.parquet@csv").ok().trim_end(), last);
    let schema = shelf.run("tr -s ' ' < 1a.parquet@schema").ok();
    for line in [
        "Parquet: 2 rows, 9 columns, 1 row group\n",
        "\nday date 0 1969-12-31 2024-02-29\n",
        "\nat timestamp(ns, +05:30) 1 ",
        "\nm map<int32, list<string>>\n",
        " snappy\n",
    ] {
        assert!(schema.contains(line), "{line} in {schema}");
    }
}

#[test]
fn an_int96_reaches_the_end_of_9999() {
    let schema = Arc::new(parse_message_type("message m { required int96 at; }").unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let value = Int96::from(vec![1, 0, 5_373_484]);
    column.typed::<Int96Type>().write_batch(&[value], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let shelf = Shelf::with("t.parquet", writer.into_inner().unwrap());
    assert_eq!(shelf.run("cat t.parquet@csv").ok(), "at\n9999-12-31T00:00:00.000000001\n");
}

#[test]
fn the_starts_of_large_pages_give_the_first_rows() {
    let shelf = Shelf::new();
    let mut random = fastrand::Rng::with_seed(1);
    let texts: Vec<_> = (0..8_000).map(|_| format!("{:x}", random.u128(..)).repeat(2)).collect();
    let column = || {
        let values = texts.iter().enumerate().map(|(row, text)| (row % 3 > 0).then_some(text));
        vec![("s", Arc::new(StringArray::from_iter(values)) as ArrayRef)]
    };
    for (index, codec) in codecs().into_iter().enumerate() {
        let properties = WriterProperties::builder().set_dictionary_enabled(index % 2 == 0);
        shelf.put(
            &format!("{index}.parquet"),
            parquet(column(), properties.set_compression(codec).build()),
        );
    }
    let expected = format!("s\n\"\"\n{}\n{}\n", texts[1], texts[2]);
    assert_eq!(shelf.run("for file in *; do table -n 3 $file; done").ok(), expected.repeat(7));
}

#[test]
fn a_page_that_claims_too_much_is_refused() {
    let column = vec![("n", Arc::new(Int64Array::from(vec![7; 100])) as ArrayRef)];
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    let file = parquet(column, properties.set_compression(Compression::SNAPPY).build());
    // The first header has its type, and then its size of 800 bytes.
    assert_eq!(file[4..9], [0x15, 0, 0x15, 0xc0, 0x0c]);
    let shelf = Shelf::new();
    for (size, cause) in [(0x0f, "claims 2147483647 bytes"), (0x01, "does not decompress")] {
        shelf.put("t.parquet", [&file[..7], &[0xfe, 0xff, 0xff, 0xff, size], &file[9..]].concat());
        shelf.refuses("cat t.parquet@jsonl", cause);
    }
}

#[test]
fn a_file_that_is_rewritten_in_place_keeps_its_metadata() {
    let note =
        parquet::file::metadata::KeyValue::new("owner".to_owned(), "the finance team".to_owned());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![note]));
    let shelf = Shelf::with("t.parquet", parquet(every_type(), properties.build()));
    let script = "cp t.parquet /tmp; cd /tmp; table -n 1 -o t.parquet t.parquet; grep -c 'the finance team' t.parquet";
    shelf.gives(script, "1\n", &[]);
}

#[test]
fn a_footer_as_dremio_wrote_it_is_read() {
    let file = parquet(
        vec![("n", Arc::new(Int64Array::from(vec![7])) as ArrayRef)],
        WriterProperties::builder().set_dictionary_enabled(false).build(),
    );
    let length = u32::from_le_bytes(file[file.len() - 8..][..4].try_into().unwrap()) as usize;
    let (pages, footer) = file[..file.len() - 8].split_at(file.len() - 8 - length);
    // After the offset of the data, which is 4: a dictionary at 0, and a list of one struct as field 15.
    let at = footer.windows(3).position(|it| it == [0x26, 8, 0x3c]).unwrap() + 2;
    let foreign = [0x26, 0, 0x49, 0x1c, 0x15, 2, 0, 0x0c, 24];
    let footer = [&footer[..at], &foreign, &footer[at + 1..]].concat();
    let file = [pages, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    Shelf::with("t.parquet", file).gives("cat t.parquet@csv", "n\n7\n", &[]);
}

#[test]
fn a_schema_of_great_depth_is_refused() {
    let group = [0x35, 0, 0x18, 1, b'g', 0x15, 2, 0];
    let leaf = [0x15, 2, 0x25, 0, 0x18, 1, b'x', 0];
    // A list of 16,384 elements.
    let footer =
        [&[0x15, 2, 0x19, 0xfc, 0x80, 0x80, 1], &*group.repeat(16_383), &leaf, &[0]].concat();
    let file = [b"PAR1", &*footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    Shelf::with("t.parquet", file).refuses("cat t.parquet@schema", "nested over 48 deep");
}

#[test]
fn a_damaged_file_is_an_error_and_never_a_crash() {
    let shelf = Shelf::new();
    let mut random = fastrand::Rng::with_seed(mirage_tests::setting("MIRAGE_SEED", 0));
    let second = WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0);
    let files = [WriterProperties::builder(), second.set_dictionary_enabled(false)]
        .map(|properties| parquet(every_type(), properties.build()));
    let count = mirage_tests::setting("MIRAGE_DAMAGED_FILES", 200);
    for index in 0..count as usize {
        let mut file = files[index % 2].clone();
        // The values, and the start of the footer.
        let at = random.usize(4..file.len() * 2 / 3);
        file[at] = random.u8(..);
        shelf.put(&format!("{index}.parquet"), file);
    }
    let output =
        shelf.run("for file in *; do cat $file@{jsonl,schema} > /dev/null; done; echo done");
    assert_eq!(output.ok(), "done\n");
    assert!(output.stderr.lines().count() as u64 > count / 10);
    assert_eq!(output.stderr.lines().find(|line| !line.contains(".parquet@")), None);

    shelf.put("cut.parquet", &files[0][..files[0].len() - 9]);
    shelf.put("text.parquet", "a,b\n1,2\n");
    for view in ["cut.parquet@preview", "text.parquet@csv"] {
        shelf.refuses(&format!("cat {view}"), "not a Parquet file, or cut short");
    }
}
