use super::aggregate::Aggregate;
use super::analytic::Analytic;
use super::extent::Window;
use super::groups::Grouping;
use super::merge::in_shards;
use super::ordering::{Ordering, Release};
use super::snapshot::KeptCalls;
use super::windows::Windows;
use crate::document::equality::Case;
use crate::document::record::{self, Record};
use crate::expr::{Frame, Function, SortKey};
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Collected;
use crate::operator::samples;
use crate::state::Disk;
use crate::state::snapshot::{chunks_of, reader_of, unchanged};
use crate::stop::Stop;

fn no_room() -> Disk {
    Disk::new(std::env::temp_dir(), 0)
}

fn by_key(window: Window, emits_changes: bool) -> Grouping {
    Grouping {
        is_distinct: false,
        takes_changes: false,
        withdraws: false,
        keys: vec![0],
        aggregates: Vec::new(),
        window,
        emits_changes,
        case: Case::Exact,
    }
}

/// The rows' times after each watermark.
fn closing_times(mut windows: Windows, times_us: &[i64], watermarks_us: &[i64]) -> Vec<Vec<i64>> {
    let (bytes, mut rows) = (samples::records(times_us.iter().map(|&time_us| ("k", time_us))), Collected::new());
    windows.push(&record::list(&bytes), &mut rows).unwrap();
    let close = |&watermark_us: &i64| {
        windows.advance(watermark_us, &mut rows).unwrap();
        samples::times(&mut rows).into_iter().filter_map(|[left, right]| left.or(right)).collect()
    };
    watermarks_us.iter().map(close).collect()
}

#[test]
fn a_window_closes_when_the_watermark_reaches_its_end() {
    let grouping = by_key(Window::Hopping { size_us: 10, advance_us: 10 }, false);
    assert_eq!(
        closing_times(Windows::grouped(&grouping, &no_room()), &[3, 12], &[9, 10, ENDED_US]),
        [vec![], vec![9], vec![19]]
    );
}

#[test]
fn a_row_between_two_sessions_makes_them_one() {
    let grouping = by_key(Window::Session { gap_us: 5 }, false);
    assert_eq!(
        closing_times(Windows::grouped(&grouping, &no_room()), &[0, 10, 5, 16], &[15, 16, 22]),
        [vec![], vec![10], vec![16]]
    );
}

#[test]
fn rows_are_put_in_time_order_behind_the_watermark() {
    let ordering = Ordering {
        greatest_rank: None,
        position: Vec::new(),
        analytics: Vec::new(),
        release: Release::ByWatermark,
        case: Case::Exact,
        limit: None,
    };
    assert_eq!(closing_times(Windows::ordered(&ordering, &no_room()), &[7, 2, 5], &[5, 8]), [vec![2], vec![5, 7]]);
}

#[test]
fn shards_write_what_one_shard_would_in_its_order() {
    let (mut random, keys) = (fastrand::Rng::with_seed(5), ["a", "bb", "ccc", "d", "ee", "fff"]);
    let bytes = samples::records((0..400).map(|number| (keys[random.usize(..6)], number + random.i64(0..20))));
    let records = record::list(&bytes);
    let (disk, stop) = (no_room(), Stop::default());
    let hopping = Window::Hopping { size_us: 30, advance_us: 10 };
    for (window, emits_changes) in
        [(Window::None, false), (hopping, false), (hopping, true), (Window::Session { gap_us: 4 }, false)]
    {
        let grouping = by_key(window, emits_changes);
        let (mut one, mut three) =
            (Windows::grouped(&grouping, &no_room()), [(); 3].map(|()| Windows::grouped(&grouping, &no_room())));
        let (mut expected, mut merged) = (Collected::new(), Collected::new());
        for (epoch, watermark_us) in records.chunks(100).zip([100, 200, 300, ENDED_US]) {
            one.push(epoch, &mut expected).and_then(|()| one.advance(watermark_us, &mut expected)).unwrap();
            let own = |length| {
                epoch.iter().copied().filter(|record| record.slot(0).data.len() == length).collect::<Vec<Record>>()
            };
            let shards = three.iter_mut().zip([1, 2, 3].map(own)).collect();
            in_shards(shards, |(shard, own), rows| shard.push(&own, rows), (&disk, &stop), &mut merged).unwrap();
            in_shards(
                three.iter_mut().collect(),
                |shard, rows| shard.advance(watermark_us, rows),
                (&disk, &stop),
                &mut merged,
            )
            .unwrap();
        }
        assert!(!expected.is_empty() && merged == expected, "{grouping:?}");
    }
}

#[test]
fn windows_that_are_spilled_and_restored_after_each_epoch_write_the_same_rows() {
    let (mut random, keys) = (fastrand::Rng::with_seed(6), ["a", "b", "c"]);
    let bytes = samples::records((0..400).map(|number| (keys[random.usize(..3)], number + random.i64(0..20))));
    let (records, disk) = (record::list(&bytes), no_room());
    for window in [Window::None, Window::Hopping { size_us: 30, advance_us: 10 }, Window::Session { gap_us: 4 }] {
        let aggregates =
            [Function::CountDistinct, Function::Max, Function::ArrayAgg].map(|it| Aggregate::new(it, vec![0]));
        let grouping =
            Grouping { takes_changes: false, withdraws: false, aggregates: aggregates.into(), ..by_key(window, false) };
        let (mut both, mut rows) =
            ([(); 2].map(|()| Windows::grouped(&grouping, &no_room())), [(); 2].map(|()| Collected::new()));
        for (epoch, watermark_us) in records.chunks(100).zip([100, 200, 300, ENDED_US]) {
            for (windows, rows) in both.iter_mut().zip(&mut rows) {
                windows.push(epoch, rows).and_then(|()| windows.advance(watermark_us, rows)).unwrap();
            }
            both[1].spill(&disk);
            let mut input = reader_of(chunks_of(|out| both[1].snapshot(out)));
            both[1] = Windows::grouped(&grouping, &no_room());
            let kept: Vec<_> = (0..grouping.aggregates.len()).map(Some).collect();
            let calls = KeptCalls { kept: &kept, stored: kept.len(), check_keys: None };
            both[1].restore(&mut input, &mut unchanged, &calls).unwrap();
        }
        assert!(!rows[0].is_empty() && rows[0] == rows[1], "{window:?}");
    }
}

#[test]
fn rows_that_come_together_in_memory_give_what_they_give_one_by_one_from_disk() {
    let (no_room, room) = (no_room(), Disk::new(std::env::temp_dir(), 1 << 30));
    let aggregates = [Function::Count, Function::Max].map(|it| Aggregate::new(it, vec![0])).into();
    let sessions = Grouping { aggregates, ..by_key(Window::Session { gap_us: 4 }, false) };
    let order = vec![SortKey { key: 0, descends: true, nulls_first: false }];
    let aggregate = Aggregate::new(Function::RowNumber, Vec::new());
    let ranks = Ordering {
        analytics: vec![Analytic { aggregate, partition: vec![0], order, frame: Frame::Rows(None) }],
        greatest_rank: Some((0, 2)),
        position: Vec::new(),
        release: Release::ByWindow(50),
        case: Case::Exact,
        limit: None,
    };
    for seed in 0..4 {
        let (mut random, keys) = (fastrand::Rng::with_seed(seed), ["a", "b", "c"]);
        let bytes = samples::records((0..200).map(|number| (keys[random.usize(..3)], number + random.i64(0..20))));
        let [mut together, mut alone] = [&room, &no_room].map(|disk| match seed % 2 {
            0 => Windows::grouped(&sessions, disk),
            _ => Windows::ordered(&ranks, disk),
        });
        let (mut rows, mut expected) = (Collected::new(), Collected::new());
        for (epoch, watermark_us) in record::list(&bytes).chunks(100).zip([100, ENDED_US]) {
            together.push(epoch, &mut rows).and_then(|()| together.advance(watermark_us, &mut rows)).unwrap();
            for &record in epoch {
                alone.push(&[record], &mut expected).unwrap();
                alone.spill(&no_room);
            }
            alone.advance(watermark_us, &mut expected).unwrap();
        }
        // A row past the greatest rank may be written, since a later step drops it.
        if seed % 2 == 1 {
            expected.retain(|[_, results]| Record::whole(results.as_ref().unwrap()).slot(0).int() <= 2);
        }
        assert!(!rows.is_empty() && rows == expected, "seed {seed}");
    }
}

#[test]
fn a_large_set_of_distinct_values_goes_to_disk_by_itself() {
    let keys: Vec<String> = (0..3000).map(|number| format!("key {}", number % 1100)).collect();
    let bytes = samples::records(keys.iter().zip(0..).map(|(key, number)| (key.as_str(), number % 20)));
    let (aggregates, disk) = (vec![Aggregate::new(Function::CountDistinct, vec![0])], no_room());
    let window = Window::Hopping { size_us: 20, advance_us: 10 };
    let grouping =
        Grouping { takes_changes: false, withdraws: false, keys: Vec::new(), aggregates, ..by_key(window, false) };
    let (mut windows, mut rows) = (Windows::grouped(&grouping, &no_room()), Collected::new());
    for (epoch, records) in record::list(&bytes).chunks(750).enumerate() {
        windows.push(records, &mut rows).unwrap();
        windows.spill(&disk);
        if epoch == 1 {
            let mut input = reader_of(chunks_of(|out| windows.snapshot(out)));
            windows = Windows::grouped(&grouping, &no_room());
            windows
                .restore(&mut input, &mut unchanged, &KeptCalls { kept: &[Some(0)], stored: 1, check_keys: None })
                .unwrap();
        }
    }
    windows.advance(ENDED_US, &mut rows).unwrap();
    let count =
        |row: &[Option<Vec<u8>>; 2]| Record::whole(row[1].as_ref().unwrap()).slot(2).to_text().unwrap().into_owned();
    assert_eq!(Vec::from_iter(rows.iter().map(count)), ["550", "1100", "550"]);
}

/// Checks that windows with no room, which are restored from a checkpoint after every other epoch, hold little and
/// write the rows of those with room for all. An epoch is its records' keys and times, and a watermark.
fn check_with_no_room<'p>(new: impl Fn(&Disk) -> Windows<'p>, calls: usize, epochs: &[(Vec<(String, i64)>, i64)]) {
    const LITTLE_BYTES: usize = 64 << 10;
    let bytes = samples::records(epochs.iter().flat_map(|epoch| &epoch.0).map(|(key, time_us)| (&**key, *time_us)));
    let (mut records, kept) = (record::list(&bytes).into_iter(), Vec::from_iter((0..calls).map(Some)));
    let (disk, mut peak_bytes) = (no_room(), 0);
    let (mut both, mut rows) = ([new(&Disk::new(std::env::temp_dir(), 1 << 30)), new(&disk)], [vec![], vec![]]);
    for (number, (entries, watermark_us)) in epochs.iter().enumerate() {
        let epoch = Vec::from_iter(records.by_ref().take(entries.len()));
        for (windows, rows) in both.iter_mut().zip(&mut rows) {
            windows.push(&epoch, rows).and_then(|()| windows.advance(*watermark_us, rows)).unwrap();
        }
        peak_bytes = peak_bytes.max(both[0].memory_bytes());
        both[1].spill(&disk);
        if number % 2 == 1 {
            let chunks = chunks_of(|out| both[1].snapshot(out));
            let (mut items, mut input) = (reader_of(chunks.clone()), reader_of(chunks));
            while let Ok(item) = items.item() {
                assert!(item.len() < LITTLE_BYTES, "one item of the checkpoint has {} bytes", item.len());
            }
            (both[1], input.disk) = (new(&disk), Some(disk.clone()));
            let calls = KeptCalls { kept: &kept, stored: calls, check_keys: None };
            both[1].restore(&mut input, &mut unchanged, &calls).unwrap();
        }
        assert!(both[1].memory_bytes() < LITTLE_BYTES);
    }
    assert!(peak_bytes > 2 * LITTLE_BYTES && disk.check().is_ok(), "{peak_bytes}");
    assert!(!rows[0].is_empty() && rows[0] == rows[1]);
}

#[test]
fn large_sessions_and_panes_go_to_disk_and_are_merged_there() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut at =
        |time_us: i64, count| Vec::from_iter((0..count).map(|_| (format!("key {}", random.u32(..3000)), time_us)));
    // Three sessions, which the later rows make one.
    let epochs = [(0, 1500), (20, 2500), (40, 30), (10, 1), (30, 1), (25, 500)];
    let mut epochs = Vec::from_iter(epochs.map(|(time_us, count)| (at(time_us, count), 0)));
    epochs.push((at(100, 5), ENDED_US));
    for window in [Window::Session { gap_us: 10 }, Window::Hopping { size_us: 60, advance_us: 30 }, Window::None] {
        let aggregates =
            [Function::CountDistinct, Function::Max, Function::ArrayAgg].map(|it| Aggregate::new(it, vec![0]));
        let grouping = Grouping {
            takes_changes: false,
            withdraws: false,
            keys: Vec::new(),
            aggregates: aggregates.into(),
            ..by_key(window, false)
        };
        check_with_no_room(|disk| Windows::grouped(&grouping, disk), 3, &epochs);
    }
}

#[test]
fn sessions_that_end_together_wait_on_disk_and_leave_in_the_order_that_they_began() {
    let at = |time_us: i64| Vec::from_iter((0..1200).map(|number| (format!("key {}", number * 7 % 1200), time_us)));
    let grouping = by_key(Window::Session { gap_us: 10 }, false);
    let epochs = [(at(0), 0), (at(5).into_iter().rev().collect(), 0), (Vec::new(), ENDED_US)];
    check_with_no_room(|disk| Windows::grouped(&grouping, disk), 0, &epochs);

    let bytes = samples::records(epochs.iter().flat_map(|epoch| &epoch.0).map(|(key, time_us)| (&**key, *time_us)));
    let (mut windows, mut rows) = (Windows::grouped(&grouping, &no_room()), Collected::new());
    windows.push(&record::list(&bytes), &mut rows).and_then(|()| windows.advance(ENDED_US, &mut rows)).unwrap();
    let keys = rows.iter().map(|row| Record::whole(row[1].as_ref().unwrap()).slot(2).data);
    assert!(keys.eq(epochs[0].0.iter().map(|entry| entry.0.as_bytes())));
}

#[test]
fn a_long_sliding_frame_goes_to_disk() {
    let mut random = fastrand::Rng::with_seed(8);
    // The keys mostly rise, so that many rows contend to be the least, and now and then one beats hundreds.
    let mut entry = |time_us: i64| {
        let key = time_us / 2 - if random.u32(..400) == 0 { random.i64(0..400) } else { 0 };
        (format!("key {:05}", 1000 + key), time_us / 3 * 3)
    };
    let mut epochs =
        Vec::from_iter((0..6).map(|it| (Vec::from_iter((it * 700..it * 700 + 700).map(&mut entry)), it * 700)));
    epochs.push((vec![entry(9000)], ENDED_US));
    for frame in [Frame::Rows(Some(1500)), Frame::RangeUs(Some(1500))] {
        let analytics = [Function::CountDistinct, Function::Min, Function::Lag].map(|function| Analytic {
            aggregate: Aggregate::new(function, vec![0]),
            partition: Vec::new(),
            order: Vec::new(),
            frame,
        });
        let ordering = Ordering {
            greatest_rank: None,
            position: Vec::new(),
            analytics: analytics.into(),
            release: Release::ByWatermark,
            case: Case::Exact,
            limit: None,
        };
        check_with_no_room(|disk| Windows::ordered(&ordering, disk), 3, &epochs);
    }
}

#[test]
fn a_sort_under_a_limit_holds_few_rows_and_begins_as_the_whole_sort_does() {
    for seed in 0..48 {
        let (mut random, disk) = (fastrand::Rng::with_seed(seed), no_room());
        let (is_timed, spread, limit) =
            (seed % 2 == 0, [3, 500][random.usize(..2)], [0, 1, 3, 40, 150][random.usize(..5)]);
        let keys = Vec::from_iter((0..600).map(|_| format!("key {:03}", random.u32(..spread))));
        let bytes = samples::records(keys.iter().map(|key| (&**key, if is_timed { random.i64(0..9) } else { 0 })));
        let order = vec![SortKey { key: 0, descends: random.bool(), nulls_first: false }];
        let aggregate = Aggregate::new(Function::RowNumber, Vec::new());
        let rank = Analytic { aggregate, partition: Vec::new(), order, frame: Frame::Rows(None) };
        let (position, analytics) = if seed % 3 == 0 { (vec![0], Vec::new()) } else { (Vec::new(), vec![rank]) };
        let whole = Ordering {
            greatest_rank: None,
            position,
            analytics,
            release: Release::AtEnd,
            case: Case::Exact,
            limit: None,
        };
        let limited = Ordering { greatest_rank: None, limit: Some(limit as u64), ..whole.clone() };
        let [all, first] = [&whole, &limited].map(|ordering| {
            let (mut windows, mut rows) = (Windows::ordered(ordering, &disk), Collected::new());
            for epoch in record::list(&bytes).chunks(100) {
                windows.push(epoch, &mut rows).unwrap();
                random.bool().then(|| windows.spill(&disk));
                if random.bool() {
                    let mut input = reader_of(chunks_of(|out| windows.snapshot(out)));
                    let kept = &[Some(0)][..ordering.analytics.len()];
                    windows = Windows::ordered(ordering, &disk);
                    let calls = KeptCalls { kept, stored: kept.len(), check_keys: None };
                    windows.restore(&mut input, &mut unchanged, &calls).unwrap();
                }
            }
            windows.advance(ENDED_US, &mut rows).unwrap();
            Vec::from_iter(rows.into_iter().map(|[record, _]| record))
        });
        assert!(first[..limit] == all[..limit] && first.len() <= 2 * limit + 16, "seed {seed}");
    }
}
