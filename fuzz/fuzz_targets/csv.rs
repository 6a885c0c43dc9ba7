#![no_main]

use docjoin::fuzzing::{Format, documents};

libfuzzer_sys::fuzz_target!(|data: &[u8]| documents(Format::Csv, data));
