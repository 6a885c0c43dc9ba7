//! Reports from people's devices: who they are, where they are, and a message that they heard.

use super::world::{AGES, SEXES, Spot, WORKS, pick, rank};
use super::{Draft, Moment, Settings, StreamKind};

const ACTIVITIES: [&str; 5] = ["walking", "queueing", "eating", "shopping", "resting"];
/// About 100 m.
const VENUE_REACH_MICRODEGREES: i32 = 1_000;
const PLANNED_AHEAD_MS: i64 = 3_600_000;

pub static VISITORS: StreamKind = StreamKind {
    name: "visitors",
    help: "People with a time, a place and a Profile",
    record: "Visitor",
    columns: &[
        "Id",
        "Time",
        "Profile.Name",
        "Profile.Age",
        "Profile.Sex",
        "Profile.Work",
        "Current.Activity",
        "Current.Venue",
        "Current.Location.lat",
        "Current.Location.lon",
        "Future.Activity",
        "Future.Time",
        "Device.Battery",
        "Device.Beacons",
        "Device.Note",
        "Heard",
    ],
    rate_per_s: 200.0,
    duplicate_ratio: 0.0,
    match_ratio: 0.5,
    disorder_ms: 2_000,
    has: |_| true,
    fill,
};

fn fill(draft: &mut Draft, settings: &Settings, moment: Moment) {
    let Moment { original, time_ms, mut content, mut noise, .. } = moment;
    let venue = rank(&mut content, settings.venues, settings.skew);
    draft.label("Id", "u", original);
    draft.time("Time", time_ms);
    draft.object("Profile", |draft| {
        draft.label("Name", "visitor ", content.u64(..1_000_000));
        draft.int("Age", content.i32(AGES));
        draft.text("Sex", pick(&mut content, &SEXES));
        draft.text("Work", pick(&mut content, &WORKS));
    });
    draft.object("Current", |draft| {
        draft.text("Activity", pick(&mut content, &ACTIVITIES));
        draft.label("Venue", "v", venue);
        let spot = Spot::of_venue(settings, venue).around(&mut content, VENUE_REACH_MICRODEGREES);
        draft.place("Location", spot.fix(&mut noise));
    });
    draft.object("Future", |draft| {
        draft.text("Activity", pick(&mut content, &ACTIVITIES));
        draft.time("Time", time_ms.saturating_add(content.i64(0..PLANNED_AHEAD_MS)));
    });
    draft.object("Device", |draft| {
        draft.double("Battery", f64::from(content.i32(1..100)) / 100.0);
        draft.array("Beacons", |draft| (0..4).for_each(|_| draft.int("", noise.i32(0..100_000))));
        draft.phrase("Note", &mut content, 8, settings.padding_bytes);
    });
    // A miss is a number past the last message, so that it looks like a hit.
    let first = if content.f64() < settings.match_ratio { 0 } else { settings.messages };
    draft.label("Heard", "m", first.saturating_add(rank(&mut content, settings.messages, settings.skew)));
}
