//! Any bytes are an awk program or a syntax error.

#![no_main]

libfuzzer_sys::fuzz_target!(|program: &[u8]| {
    let _ = mirage_awk::check_syntax(program);
});
