//! Announcements at venues, each meant for some of the visitors and often re-broadcast.

use super::world::{AGES, SEXES, Spot, WORDS, WORKS, pick, rank};
use super::{Draft, Moment, Settings, StreamKind};
use fastrand::Rng;

pub static EVENTS: StreamKind = StreamKind {
    name: "events",
    help: "Announcements with a time, a place and a Target pattern",
    record: "Event",
    columns: &[
        "Message",
        "Id",
        "Venue",
        "Title.Topic",
        "Title.Location.lat",
        "Title.Location.lon",
        "Title.Time",
        "Target.Age.min",
        "Target.Age.max",
        "Target.Work",
        "Target.Sex",
        "Body",
        "Tags",
        "Seats",
        "Relay.Node",
        "Relay.Rssi",
    ],
    rate_per_s: 80.0,
    duplicate_ratio: 0.5,
    match_ratio: 0.04,
    disorder_ms: 2_000,
    has: |_| true,
    fill,
};

fn fill(draft: &mut Draft, settings: &Settings, moment: Moment) {
    let Moment { index, original, time_ms, mut content, mut noise } = moment;
    let venue = rank(&mut content, settings.venues, settings.skew);
    draft.label("Message", "m", index);
    draft.label("Id", "e", original);
    draft.label("Venue", "v", venue);
    draft.object("Title", |draft| {
        draft.phrase("Topic", &mut content, 3, 0);
        draft.place("Location", Spot::of_venue(settings, venue).fix(&mut noise));
        draft.time("Time", time_ms);
    });
    draft.object("Target", |draft| target(draft, &mut content, settings.match_ratio));
    draft.phrase("Body", &mut content, 22, settings.padding_bytes);
    draft.array("Tags", |draft| (0..3).for_each(|_| draft.text("", pick(&mut content, &WORDS))));
    draft.int("Seats", content.i32(0..500));
    draft.object("Relay", |draft| {
        draft.int("Node", noise.i32(0..64));
        draft.int("Rssi", -noise.i32(40..110));
    });
}

/// A pattern that accepts `match_ratio` of the visitors on average: the ages make up for what work and sex exclude.
fn target(draft: &mut Draft, rng: &mut Rng, match_ratio: f64) {
    let mut age_share = match_ratio;
    let mut narrow = |share: f64| {
        let has_room = age_share <= share;
        age_share /= if has_room { share } else { 1.0 };
        has_room
    };
    let works = if rng.f64() < 0.7 { 1 } else { 2 };
    let names_work = rng.f64() < 0.9 && narrow(f64::from(works) / WORKS.len() as f64);
    let names_sex = rng.bool() && narrow(1.0 / SEXES.len() as f64);
    let years = ((age_share * AGES.len() as f64 + rng.f64()) as i32).min(AGES.len() as i32);
    let youngest = if years == 0 { AGES.end } else { rng.i32(AGES.start..=AGES.end - years) };
    draft.object("Age", |draft| {
        draft.int("min", youngest);
        draft.int("max", youngest + years.max(1) - 1);
    });
    let first = rng.u32(..WORKS.len() as u32) as usize;
    let second = (first + rng.u32(1..WORKS.len() as u32) as usize) % WORKS.len();
    match (names_work, works) {
        (false, _) => {}
        (true, 1) => draft.text("Work", WORKS[first]),
        (true, _) => draft.array("Work", |draft| [first, second].iter().for_each(|&work| draft.text("", WORKS[work]))),
    }
    if names_sex {
        draft.text("Sex", pick(rng, &SEXES));
    }
}
