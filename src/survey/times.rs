//! Which path is most likely the records' time, and which give a span.

use super::names::has_word;
use super::profile::{Field, Profile};
use super::sample::Sample;
use crate::document::time::{TimeReader, UTC, instant_us};

const TIMES: [&str; 12] =
    ["time", "timestamp", "datetime", "date", "ts", "t", "at", "epoch", "now", "sent", "when", "stamp"];
/// Words for when a record was written, which may be later than what it tells of.
const UPDATES: [&str; 8] = ["updated", "modified", "created", "published", "reported", "generated", "seen", "update"];
const STARTS: [&str; 7] = ["onset", "effective", "from", "start", "starts", "begin", "begins"];
const ENDS: [&str; 7] = ["expires", "expiry", "expiration", "until", "to", "end", "ends"];
/// The years 1990 to 2099. Outside them, a number is more likely a count.
const LIKELY_US: std::ops::Range<i64> = 631_152_000_000_000..4_102_444_800_000_000;

/// A path that holds times.
pub struct Timed {
    pub id: usize,
    /// The sampled records' times, in order.
    pub times_us: Vec<i64>,
}

#[derive(Default)]
pub struct Times {
    /// The likeliest first.
    pub all: Vec<Timed>,
    pub from: Option<usize>,
    pub until: Option<usize>,
}

impl Times {
    pub fn find(profile: &Profile, sample: &Sample) -> Self {
        let mut all: Vec<Timed> = profile.nameable().filter_map(|(id, _)| read(profile, id, sample)).collect();
        all.sort_by(|a, b| score(profile, b.id).total_cmp(&score(profile, a.id)));
        let named = |words: &[&str]| {
            let in_record = all.iter().map(|timed| timed.id).filter(|&id| !profile.is_in_envelope(id));
            let named = |word| in_record.clone().find(|&id| has_word(&profile.fields[id].name, &[word]));
            words.iter().copied().find_map(named)
        };
        Self { from: named(&STARTS), until: named(&ENDS), all }
    }

    pub fn likeliest(&self) -> Option<&Timed> {
        self.all.first()
    }

    pub fn at(&self, id: usize) -> Option<&Timed> {
        self.all.iter().find(|timed| timed.id == id)
    }
}

fn read(profile: &Profile, id: usize, sample: &Sample) -> Option<Timed> {
    let field: &Field = &profile.fields[id];
    let example = Some(field.example()).filter(|example| !example.is_null())?;
    // Any number or string of digits can be read as an epoch.
    let is_epoch = 2 * field.numbers > field.scalars || example.data.iter().all(u8::is_ascii_digit);
    let is_named = [&TIMES[..], &UPDATES, &STARTS, &ENDS].iter().any(|words| has_word(&field.name, words));
    if !is_named && (is_epoch || instant_us(example, &UTC).is_none()) {
        return None;
    }
    let (path, reader) = (profile.path(id), TimeReader::default());
    let (mut times_us, mut unreadable) = (Vec::new(), 0);
    for value in sample.values(&path) {
        match reader.read_us(value.value()) {
            Ok(time_us) => times_us.extend(time_us),
            Err(_) if unreadable == 50 => return None,
            Err(_) => unreadable += 1,
        }
    }
    times_us.sort_unstable();
    let median_us = times_us.get(times_us.len() / 2)?;
    (20 * unreadable <= times_us.len() && (!is_epoch || LIKELY_US.contains(median_us)))
        .then_some(Timed { id, times_us })
}

fn score(profile: &Profile, id: usize) -> f64 {
    let field = &profile.fields[id];
    let by_name = [(&ENDS[..], 0.4), (&STARTS, 0.7), (&UPDATES, 0.9), (&TIMES, 1.0)];
    let by_name = by_name.iter().find(|entry| has_word(&field.name, entry.0)).map_or(0.8, |entry| entry.1);
    let by_place = if profile.is_in_envelope(id) { 0.5 } else { 1.0 };
    profile.presence(id) * by_name * by_place * 0.98f64.powi(profile.way_up(id).count() as i32)
}
