//! Any bytes are a sed script or a syntax error.

#![no_main]

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let _ = mirage_commands::check_sed_script(script);
});
