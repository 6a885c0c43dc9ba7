use crate::connect::{Block, Input, Part, SourcePosition};
use crate::format::Format;
use crate::observe::Report;
use crate::plan::{Batch, Plan};
use crate::source::running::Source;
use crate::source::scan::Scanners;
use crate::spec::{InputOptions, InputSpec, OutputOptions, Spec};
use std::sync::Arc;

/// The records' slots, where `text` comes in blocks of that size. If it `resumes`, each block goes to a new stitcher
/// that has only the stored state of the one before.
fn records(format: Format, text: &str, block_bytes: usize, resumes: bool) -> Vec<Vec<u8>> {
    let input = InputSpec::new("input", Input::path("a"), InputOptions::default());
    let job = Spec::default().filter(input, OutputOptions::default()).unwrap();
    let (plan, mut observer) = (Arc::new(Plan::compile(&job).unwrap()), |_: &str| {});
    let (mut report, mut scanners) = (Report::new(&job, &mut observer).unwrap(), Scanners::new(plan.clone()));
    let new = || Source::new(&job.inputs[0], &plan.sources[0], Vec::new());
    let (mut source, part, mut records) = (new(), Arc::new(Part::new("a".into(), format)), Vec::new());
    for (start, bytes) in (0..).step_by(block_bytes).zip(text.as_bytes().chunks(block_bytes)) {
        let (length, is_last) = (bytes.len(), start + bytes.len() == text.len());
        let (offset, position) = (start as u64, SourcePosition::in_parts(0, (start + length) as u64, is_last));
        let block =
            Block { part: part.clone(), offset, buffer: bytes.into(), length, is_last, position, messages: None };
        let mut scanned = scanners.scan_ahead(0, block, source.hint(), Batch::default());
        source.take(&mut scanned, &mut scanners, &mut report).unwrap();
        for accepted in source.filter.accepted.drain(..) {
            records.extend(accepted.batch.passing_records().map(|record| record.slots().0.to_vec()));
        }
        if resumes {
            let progress = source.progress();
            source = new();
            source.restore(progress);
        }
    }
    records
}

#[test]
fn the_records_are_the_same_wherever_blocks_end_even_where_a_guess_is_wrong() {
    // Each has lines inside a record that look like the start of one.
    let json = "{\"id\":1,\"parts\":[\n{\"id\":8},\n{\"id\":9}]}\n{\"id\":2}\n".repeat(30);
    let csv = format!("id,note\n{}", "1,\"first\n9,inner\nlast\"\n2,plain\n".repeat(30));
    for (format, text) in [(Format::Json, json), (Format::Csv, csv)] {
        let whole = records(format, &text, text.len(), false);
        assert_eq!(whole.len(), 60);
        for block_bytes in 1..50 {
            for resumes in [false, true] {
                assert!(
                    records(format, &text, block_bytes, resumes) == whole,
                    "{format:?} in {block_bytes}, {resumes}"
                );
            }
        }
    }
}
