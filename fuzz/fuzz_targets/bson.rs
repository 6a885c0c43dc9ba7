#![no_main]

use docjoin::fuzzing::{Format, fuzz};

libfuzzer_sys::fuzz_target!(|data: &[u8]| fuzz(Format::Bson, data));
