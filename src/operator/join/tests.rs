use super::conditions::{Choice, Conditions, JoinType, LEFT, Near, Once, RIGHT};
use super::operator::Join;
use crate::document::equality::{self, Case};
use crate::document::geometry::{Place, Point, Radius, Space};
use crate::document::number::to_f64;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Datum, Value, pack};
use crate::error::Result;
use crate::expr::{Expr, Op, Scope};
use crate::operator::filter::ENDED_US;
use crate::operator::rows::{Collected, Collector, Pair, Rows};
use crate::operator::samples;
use crate::state::snapshot::{Convert, chunks_of, reader_of, unchanged};
use crate::state::{Disk, Spill};
use std::cmp::{Ordering, Reverse};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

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
        let span = Span { start_us, end_us: crate::document::time::FOREVER_US };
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

/// Records with few keys, places and times. Their slots are a key, a value that may be null, and a number.
fn crowded_records(
    random: &mut fastrand::Rng,
    sequences: Range<u64>,
    from_us: i64,
    conditions: &Conditions,
) -> Vec<u8> {
    let (mut bytes, values, spread_us) =
        (Vec::new(), random.choice([2, 1000]).unwrap(), random.choice([1, 40]).unwrap());
    let (is_sorted, first) = (random.bool(), sequences.start);
    for sequence in sequences {
        let start_us = from_us + if is_sorted { (sequence - first) as i64 / 3 } else { random.i64(0..spread_us) };
        let at = bytes.len();
        let span = Span { start_us, end_us: start_us + if conditions.has_spans { 9 * random.i64(0..2) } else { 0 } };
        let point = Place::Point(Point { x: f64::from(random.u8(..3)), y: 0.0, x_scale: 1.0 });
        record::start(&mut bytes, Some(span), if conditions.uses_place() { point } else { Place::NOWHERE });
        let key = Value::text(if random.u8(..8) == 0 { "cold" } else { "hot" });
        let value = if random.u8(..60) == 0 { Datum::NULL } else { Datum::int(random.i64(0..values)) };
        [key, value.value(), Datum::int(random.i64(0..3)).value()].iter().for_each(|it| pack(&mut bytes, b"", *it));
        record::finish(&mut bytes, at, &[equality::hash(key, Case::Exact)]);
        record::set_timing(&mut bytes, at, span, sequence);
    }
    bytes
}

fn crowded_conditions(random: &mut fastrand::Rng) -> Conditions {
    let types = [JoinType::Inner, JoinType::Inner, JoinType::Left, JoinType::Right, JoinType::Full];
    let numbers = [LEFT, RIGHT].map(|side| Expr::Slot { side, index: 2 });
    let within_us = random.choice([None, Some(0), Some(15), Some(500)]).unwrap();
    Conditions {
        join_type: random.choice(types).unwrap(),
        keys: vec![Case::Exact],
        within_us,
        between_us: (random.u8(..5) == 0).then_some([-5, 30]),
        has_spans: within_us.is_some() && random.u8(..4) == 0,
        near: (random.u8(..3) == 0).then(|| Near::Fixed(Radius::new(1.5, Space::Plane))),
        space: Space::Plane,
        residual: random.bool().then(|| Expr::Apply(Op::Compare(Ordering::Less, false), numbers.into())),
        ..Conditions::default()
    }
}

/// Drops the rows whose values an earlier one had, and tells the join so.
#[derive(Default)]
struct Unique {
    values: Vec<Expr>,
    window_us: Option<i64>,
    /// By values, the times of the rows that were kept.
    seen: HashMap<Vec<i64>, Vec<i64>>,
    repeats: Option<Span>,
    kept: Collected,
    made: usize,
}

impl Rows for Unique {
    fn row(&mut self, pair: Pair) -> Result<()> {
        (self.made, self.repeats) = (self.made + 1, None);
        let slots = pair.map(|record| record.map_or(Scope::EMPTY.slots[0], Record::slots));
        let value = |expr: &Expr| to_f64(expr.eval(&Scope { slots, ..Scope::EMPTY }).value()).map(|it| it as i64);
        if let Some(values) = self.values.iter().map(value).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) {
            let time_us = pair.iter().flatten().map(|record| record.span().start_us).max().unwrap();
            let times = self.seen.entry(values).or_default();
            let earlier =
                times.iter().copied().find(|it| self.window_us.is_none_or(|most| (it - time_us).abs() <= most));
            let around = |most, time_us| Span { start_us: time_us - most, end_us: time_us + most };
            self.repeats = Some(self.window_us.map_or(Span::ALWAYS, |most| around(most, earlier.unwrap_or(time_us))));
            if earlier.is_some() {
                return Ok(());
            }
            times.push(time_us);
        }
        self.kept.row(pair)
    }

    fn repeats(&self) -> Option<Span> {
        self.repeats
    }
}

impl Collector for Unique {
    type Chunk = Collected;

    fn new_chunk(&self) -> Collected {
        Collected::new()
    }

    fn append(&mut self, chunk: Collected) -> Result<()> {
        chunk.iter().try_for_each(|row| self.row(row.each_ref().map(|bytes| bytes.as_deref().map(Record::whole))))
    }
}

/// Gives a join some batches of each side, with its state now and then spilled or restored. Returns each side's
/// records, and whether it came to have crowds.
fn run_crowded(conditions: &Conditions, seed: u64, rows: &mut Unique) -> ([Vec<u8>; 2], bool) {
    let (mut random, mut join) = (fastrand::Rng::with_seed(seed), Join::new(conditions.clone()));
    let (mut all, mut has_crowds) = (<[Vec<u8>; 2]>::default(), false);
    for batch in 0..6 {
        let (side, from_us) = (random.usize(..2), 10 * batch as i64);
        let count = if random.u8(..25) == 0 { 140 } else { 30 };
        let bytes = crowded_records(&mut random, 150 * batch..150 * batch + count, from_us, conditions);
        join.push(side, &record::list(&bytes), rows).unwrap();
        all[side].extend(bytes);
        [LEFT, RIGHT].into_iter().for_each(|side| join.advance(side, from_us, rows).unwrap());
        has_crowds |= join.sides.iter().any(|side| side.crowds.is_some());
        match random.u8(..40) {
            0 => join.spill(&Disk::new(std::env::temp_dir(), 1 << 20), Spill::Everything),
            1..4 => join = restored(&join, &mut unchanged),
            _ => {}
        }
    }
    join.sides[RIGHT].note_futile_candidates(0, usize::from(conditions.choice.is_some()) << 40, conditions);
    has_crowds |= join.sides[RIGHT].crowds.is_some();
    [RIGHT, LEFT].into_iter().for_each(|side| join.advance(side, ENDED_US, rows).unwrap());
    (all, has_crowds)
}

fn sequences(row: &[Option<Vec<u8>>; 2]) -> [Option<u64>; 2] {
    row.each_ref().map(|bytes| Some(Record::whole(bytes.as_ref()?).sequence()))
}

#[test]
fn the_rows_that_a_join_leaves_out_are_repeats() {
    let (mut crowded, mut made) = (0, [0; 2]);
    let seeds = 150 * std::env::var("DOCJOIN_SEEDS").map_or(1, |times| times.parse().unwrap());
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let (plain, window_us) =
            (crowded_conditions(&mut random), random.choice([None, None, Some(4), Some(25)]).unwrap());
        let [left, right] = [LEFT, RIGHT].map(|side| Expr::Slot { side, index: 1 });
        // It is null where the right's value is zero.
        let remainder = Expr::Apply(Op::Arithmetic(b'%'), vec![left.clone(), right.clone()]);
        let values =
            random.choice([vec![left.clone()], vec![right.clone()], vec![left, right], vec![remainder]]).unwrap();
        let skipping = Conditions { once: Once::of(&values, window_us.is_some(), &plain), ..plain.clone() };
        let [expected, found] = [(0, &plain), (1, &skipping)].map(|(number, conditions)| {
            let mut rows = Unique { values: values.clone(), window_us, ..Unique::default() };
            crowded += usize::from(run_crowded(conditions, seed, &mut rows).1);
            made[number] += rows.made;
            Vec::from_iter(rows.kept.iter().map(sequences))
        });
        assert!(found == expected, "seed {seed}: {skipping:?}");
    }
    assert!(crowded > 4 && made[1] < made[0], "{crowded} had crowds, and they made {made:?} rows");
}

#[test]
fn of_a_crowd_at_the_nearest_place_the_last_that_matches_is_chosen() {
    let mut crowded = 0;
    for seed in 0..20 {
        let plain = crowded_conditions(&mut fastrand::Rng::with_seed(seed));
        let conditions = Conditions { choice: Some(Choice::NearestPlace), ..plain };
        let mut rows = Unique::default();
        let ([lefts, rights], has_crowds) = run_crowded(&conditions, seed, &mut rows);
        let mut found = Vec::from_iter(rows.kept.iter().map(sequences).filter(|row| row.iter().all(Option::is_some)));
        found.sort_unstable();
        let choose = |left: Record| {
            let matches = record::all(&rights).map(|entry| entry.1).filter(|&right| conditions.hold(left, right));
            let best = matches.min_by_key(|&right| (conditions.gap(left, right), Reverse(right.sequence())))?;
            Some([left, best].map(|record| Some(record.sequence())))
        };
        assert!(found == Vec::from_iter(record::list(&lefts).into_iter().filter_map(choose)), "seed {seed}");
        crowded += usize::from(has_crowds);
    }
    assert!(crowded > 6, "{crowded}");
}

#[test]
fn a_record_with_more_rows_than_a_chunk_holds_loses_none_when_earlier_ones_spend_its_partners() {
    let key = "k".repeat(8000);
    let mut join = keyed(JoinType::Inner, |conditions| {
        conditions.within_us = Some(300);
        conditions.once = Once::of(&[Expr::Slot { side: LEFT, index: 0 }], false, conditions);
    });
    push(&mut join, LEFT, &Vec::from_iter((0..700).map(|time_us| (&*key, time_us))));
    let rights = [-200, 300].map(|time_us| [vec![("other", 0); 40], vec![(&*key, time_us)]].concat()).concat();
    let lefts: HashSet<_> = push(&mut join, RIGHT, &rights).into_iter().filter_map(|row| row[LEFT]).collect();
    assert_eq!(lefts, (0..=600).collect());
}
