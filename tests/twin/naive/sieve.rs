//! Stage 1: which documents go on, and the span over which each counts.

use serde_json::Value;

use super::values::{Key, each_at, field, integer_at};
use crate::geometry::{Place, World};
use crate::model::{Case, Counts, Dedup, Doc, Given, Side, WILD_US};

const FOR_EVER_US: i64 = i64::MAX / 2;

#[derive(Clone, Copy)]
pub struct Passed<'a> {
    pub position: usize,
    is_deletion: bool,
    pub fields: &'a Value,
    pub places: &'a [Place],
    pub time_us: i64,
    pub start_us: i64,
    /// Before the start when, under `--latest-by`, it never counts.
    pub end_us: i64,
    /// The watermark when it came.
    watermark_us: i64,
}

/// A passed document, which later ones may repeat.
struct Original<'a> {
    doc: Passed<'a>,
    keys: Vec<Key>,
    /// Its place among the passed.
    index: usize,
}

pub fn run<'a>(case: &Case, side: &'a Side) -> (Vec<Passed<'a>>, Counts) {
    let fold_case = case.join.as_ref().is_some_and(|join| join.ignore_case);
    let mut counts = Counts::default();
    let mut watermark_us = i64::MIN;
    let mut originals: Vec<Original> = Vec::new();
    let mut passed = Vec::new();
    for (position, doc) in side.docs.iter().enumerate() {
        counts.read += 1;
        if !doc.malformed && !doc.is_deletion && !is_kept(side, &doc.fields) {
            counts.filtered += 1;
            continue;
        }
        let Some(mut doc) = read(side, position, doc) else {
            counts.rejected += 1;
            continue;
        };
        // A document is judged by the watermark before it, and moves it whatever the verdict. Wild dates never come in runs.
        let before_us = watermark_us;
        if let Some(lateness_us) = side.lateness_us.filter(|_| doc.time_us < WILD_US) {
            watermark_us = watermark_us.max(doc.time_us - lateness_us);
        }
        if doc.end_us < before_us {
            counts.late += 1;
            continue;
        }
        (doc.start_us, doc.watermark_us) = (doc.start_us.max(before_us), before_us);

        if doc.is_deletion {
            counts.passed += 1;
            passed.push(doc);
            continue;
        }
        let keys = side.dedup.keys.iter().map(|name| Key::whole(doc.fields, name, fold_case)).collect();
        let this = Original { doc, keys, index: passed.len() };
        let is_repeated = |first: &Original| repeats(&side.dedup, &case.world, first, &this, before_us);
        match side.dedup.is_on().then(|| originals.iter().position(is_repeated)).flatten() {
            Some(first) => {
                counts.duplicates += 1;
                // A span can come after the window's end, when the first document has gone on.
                let is_held = |window_us| originals[first].doc.time_us + window_us >= before_us;
                if side.dedup.prefer_last && side.dedup.window_us.is_none_or(is_held) {
                    passed[originals[first].index] = doc;
                }
            }
            None => {
                counts.passed += 1;
                originals.push(this);
                passed.push(doc);
            }
        }
    }
    if side.latest_by {
        end_at_successors(&mut passed, fold_case);
    }
    passed.retain(|doc| !doc.is_deletion);
    (passed, counts)
}

/// The time that an input has come to at its end. As with the watermark, duplicates count.
pub fn greatest_time_us(side: &Side) -> Option<i64> {
    let kept = side.docs.iter().enumerate().filter(|(_, doc)| is_kept(side, &doc.fields));
    kept.filter_map(|(position, doc)| read(side, position, doc)).map(|doc| doc.time_us).max()
}

fn is_kept(side: &Side, fields: &Value) -> bool {
    side.keep.is_none_or(|keep| (keep.holds)(integer_at(fields, "n"), integer_at(fields, "g")))
        && side.require.is_none_or(|path| each_at(fields, path).iter().any(|value| !value.is_null()))
}

/// `None` when the document is rejected.
fn read<'a>(side: &Side, position: usize, doc: &'a Doc) -> Option<Passed<'a>> {
    let time_us = match doc.time_us {
        _ if !side.timed => 0,
        Given::Is(time_us) => time_us,
        Given::Missing | Given::Unreadable => return None,
    };
    // A deletion needs its key and time, and nothing else.
    let is_deletion = doc.is_deletion;
    if is_deletion && field(&doc.fields, "vehicle").is_none_or(Value::is_null) {
        return None;
    }
    let [from_us, until_us] = if is_deletion { [Given::Missing; 2] } else { [doc.from_us, doc.until_us] };
    let start_us = from_us.readable_or(time_us)?;
    let end_us = until_us.readable_or(if side.until || side.latest_by { FOR_EVER_US } else { start_us })?;
    let places: &[Place] = match &doc.places {
        _ if is_deletion => &[],
        Given::Is(places) => places,
        Given::Missing => &[],
        Given::Unreadable => return None,
    };
    let passed = Passed {
        position,
        is_deletion,
        fields: &doc.fields,
        places,
        time_us,
        start_us,
        end_us,
        watermark_us: i64::MIN,
    };
    (!doc.malformed && start_us <= end_us).then_some(passed)
}

fn repeats(dedup: &Dedup, world: &World, first: &Original, next: &Original, watermark_us: i64) -> bool {
    let (a, b) = (&first.doc, &next.doc);
    dedup.window_us.is_none_or(|window_us| {
        // Only a span can still arrive once the first document has been forgotten.
        (a.time_us - b.time_us).abs() <= window_us && (a.time_us + window_us).max(a.end_us) >= watermark_us
    }) && first.keys.iter().zip(&next.keys).all(|(a, b)| a.equals(b))
        && dedup.radius_m.is_none_or(|radius_m| {
            let is_near = |&a: &Place| first_place(b.places).iter().any(|&b| world.distance_m(a, b) <= radius_m);
            first_place(a.places).iter().any(is_near)
        })
}

/// Lines that follow each other are one place.
fn first_place(places: &[Place]) -> &[Place] {
    places.chunk_by(|a, b| matches!((a, b), (Place::Line(_), Place::Line(_)))).next().unwrap_or_default()
}

fn end_at_successors(passed: &mut [Passed], fold_case: bool) {
    let keys: Vec<_> = passed.iter().map(|doc| Key::whole(doc.fields, "vehicle", fold_case)).collect();
    let sent = passed.to_vec();
    let later = |index: usize| {
        let (sent, keys) = (&sent, &keys);
        (0..sent.len()).filter(move |&next| {
            (sent[next].time_us, next) > (sent[index].time_us, index) && keys[index].equals(&keys[next])
        })
    };
    // What the watermark has passed has begun, whatever the time of a version that comes afterwards.
    let withdraws = |next: &Passed, doc: &Passed| doc.start_us > next.time_us && doc.start_us >= next.watermark_us;
    let is_withdrawn: Vec<_> =
        (0..sent.len()).map(|index| later(index).any(|next| withdraws(&sent[next], &sent[index]))).collect();
    for (index, doc) in passed.iter_mut().enumerate() {
        let ends_us = later(index).filter(|&next| !is_withdrawn[next]).map(|next| sent[next].start_us - 1);
        doc.end_us = if is_withdrawn[index] { doc.start_us - 1 } else { ends_us.fold(doc.end_us, i64::min) };
    }
}
