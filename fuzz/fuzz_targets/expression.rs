#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| docjoin::fuzzing::expression(text));
