//! Any bytes are a shell script or a syntax error.

#![no_main]

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let _ = mirage_shell::check_syntax(script);
});
