use super::conditions::{Choice, Conditions, JoinType, LEFT, RIGHT};
use super::operator::Join;
use crate::document::equality::Case;
use crate::document::record;
use crate::operator::filter::ENDED_US;
use crate::operator::rows::Collected;
use crate::operator::samples;
use crate::state::snapshot::{Convert, chunks_of, reader_of, unchanged};

type Times = Vec<[Option<i64>; 2]>;

fn keyed(join_type: JoinType, change: impl FnOnce(&mut Conditions)) -> Join {
    let mut conditions = Conditions { join_type, keys: vec![Case::Exact], ..Conditions::default() };
    change(&mut conditions);
    Join::new(conditions)
}

fn push(join: &mut Join, side: usize, entries: &[(&str, i64)]) -> Times {
    let mut rows = Collected::new();
    join.push(side, &record::list(&samples::records(entries.iter().copied())), &mut rows).unwrap();
    samples::times(&mut rows)
}

fn advance(join: &mut Join, side: usize, watermark_us: i64) -> Times {
    let mut rows = Collected::new();
    join.advance(side, watermark_us, &mut rows).unwrap();
    samples::times(&mut rows)
}

#[test]
fn an_unmatched_record_is_written_once_no_partner_can_come() {
    let mut join = keyed(JoinType::Left, |conditions| conditions.within_us = Some(10));
    assert!(push(&mut join, LEFT, &[("a", 100), ("b", 100)]).is_empty());
    assert_eq!(push(&mut join, RIGHT, &[("a", 110), ("b", 111)]), [[Some(100), Some(110)]]);
    assert!(advance(&mut join, RIGHT, 110).is_empty());
    assert_eq!(advance(&mut join, RIGHT, 111), [[Some(100), None]]);
    assert!(advance(&mut join, RIGHT, ENDED_US).is_empty());
}

#[test]
fn a_semi_join_writes_each_record_of_a_hot_key_once() {
    let mut join = keyed(JoinType::Semi, |_| {});
    let hot: Vec<_> = (0..3000).map(|time_us| ("hot", time_us)).collect();
    push(&mut join, LEFT, &hot);
    assert_eq!(push(&mut join, RIGHT, &hot), (0..3000).map(|time_us| [Some(time_us), None]).collect::<Times>());
    assert_eq!(join.matches, 3000);
}

#[test]
fn the_nearest_in_time_waits_for_as_long_as_a_nearer_can_come() {
    let mut join = keyed(JoinType::Inner, |conditions| conditions.choice = Some(Choice::NearestTime));
    push(&mut join, RIGHT, &[("a", 90)]);
    assert!(push(&mut join, LEFT, &[("a", 100)]).is_empty());
    assert!(advance(&mut join, RIGHT, 105).is_empty());
    push(&mut join, RIGHT, &[("a", 107)]);
    assert!(advance(&mut join, RIGHT, 107).is_empty());
    assert_eq!(advance(&mut join, RIGHT, 108), [[Some(100), Some(107)]]);
}

#[test]
fn a_version_lasts_until_the_next_of_its_key() {
    let mut join = keyed(JoinType::Inner, |conditions| {
        (conditions.within_us, conditions.has_spans, conditions.latest_by) = (Some(0), true, [None, Some(0)]);
    });
    let mut versions = samples::records([("a", 10), ("a", 20)]);
    for (at, start_us) in [(0, 10), (versions.len() / 2, 20)] {
        let span = crate::document::time::Span { start_us, end_us: crate::document::time::FOREVER_US };
        record::set_timing(&mut versions, at, span, start_us as u64);
    }
    join.push(RIGHT, &record::list(&versions), &mut Collected::new()).unwrap();
    assert!(push(&mut join, LEFT, &[("a", 5), ("a", 19), ("a", 20)]).is_empty());
    assert_eq!(advance(&mut join, RIGHT, 20), [[Some(19), Some(10)]]);
    assert_eq!(advance(&mut join, RIGHT, 21), [[Some(20), Some(20)]]);
}

fn restored(join: &Join, convert: &mut Convert) -> Join {
    let mut new = Join::new(join.conditions().clone());
    new.restore(&mut reader_of(chunks_of(|out| join.snapshot(out))), convert).unwrap();
    new
}

#[test]
fn a_restored_join_knows_what_has_matched_and_when_the_rest_is_due() {
    let mut join = keyed(JoinType::Left, |conditions| conditions.within_us = Some(10));
    push(&mut join, LEFT, &[("a", 100), ("b", 101), ("c", 102)]);
    push(&mut join, RIGHT, &[("a", 100)]);
    let mut join = restored(&join, &mut unchanged);
    assert_eq!(push(&mut join, RIGHT, &[("c", 105)]), [[Some(102), Some(105)]]);
    assert_eq!(advance(&mut join, RIGHT, 112), [[Some(101), None]]);
}

#[test]
fn records_that_are_dropped_as_a_join_is_restored_leave_no_deadlines_behind() {
    let mut join = keyed(JoinType::Left, |conditions| conditions.choice = Some(Choice::NearestTime));
    push(&mut join, RIGHT, &[("b", 99)]);
    push(&mut join, LEFT, &[("a", 100), ("b", 101)]);
    let mut join = restored(&join, &mut |side, record, out| match record.slot(0).data {
        b"a" => Ok(()),
        _ => unchanged(side, record, out),
    });
    assert_eq!(advance(&mut join, RIGHT, 200), [[Some(101), Some(99)]]);
}
