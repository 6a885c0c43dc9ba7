use super::*;
use crate::connect::{Input, Part};
use crate::format::Format;
use crate::spec::{InputOptions, InputSpec, OutputOptions, Spec};

/// Two lanes with blocks of 16 bytes, which only the test's own thread scans.
fn queues() -> Arc<Queues> {
    let input = InputSpec::new("input", Input::path("a.ndjson"), InputOptions::default());
    let plan = Plan::compile(&Spec::default().filter(input, OutputOptions::default()).unwrap()).unwrap();
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let queues =
        Arc::new(Queues::new(&Arc::new(plan), &pool, 16, [(0, Hint::default()), (0, Hint::default())].into_iter()));
    queues.want(&[0, 1]);
    queues
}

fn block(offset: u64, text: &str) -> Piece {
    let (part, position) = (Arc::new(Part::new("a".into(), Format::Json)), SourcePosition::START);
    Piece::Block(Block {
        part,
        offset,
        buffer: text.into(),
        length: text.len(),
        is_last: false,
        position,
        messages: None,
    })
}

fn next(queues: &Arc<Queues>, lanes: &[usize]) -> String {
    match queues.next(lanes, Duration::from_millis(1)) {
        Ok(Next::Block(lane, scanned)) => format!("{lane}: {}", scanned.block.bytes().escape_ascii()),
        Ok(Next::End(lane)) => format!("{lane} ends"),
        Ok(Next::Quiet) => "quiet".into(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_lane_gives_its_blocks_in_order_with_small_ones_merged_and_then_its_end() {
    let queues = queues();
    for piece in [block(0, "abc"), block(3, "def"), block(6, "ghi"), block(0, "new"), Piece::Last(Ok(()))] {
        queues.push(0, piece).unwrap();
    }
    assert_eq!([(); 4].map(|()| next(&queues, &[0])), ["0: abcdef", "0: ghi", "0: new", "0 ends"]);
}

#[test]
fn a_fault_comes_after_the_blocks_before_it_and_only_to_its_lane() {
    let queues = queues();
    queues.push(1, block(0, "abc")).unwrap();
    queues.push(1, Piece::Last(Err(Error::new("it broke")))).unwrap();
    assert_eq!(
        [&[0][..], &[0, 1], &[0], &[1]].map(|lanes| next(&queues, lanes)),
        ["quiet", "1: abc", "quiet", "it broke"]
    );
    assert_eq!([0, 1].map(|lane| queues.is_drained(lane)), [true, false]);
}

#[test]
fn a_reader_waits_for_room_and_fails_once_the_queues_are_closed() {
    let queues = queues();
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| (0..).take_while(|_| queues.push(0, block(0, "abc")).is_ok()).count());
        while queues.lock().waiting_readers == 0 {
            std::thread::yield_now();
        }
        queues.close();
        assert_eq!(reader.join().unwrap(), MAX_PIECES);
    });
}
