//! The Nexmark benchmark's auction site: people who register, the auctions that they open, and their bids.

use super::world::pick;
use super::{Draft, Moment, Settings, StreamKind};
use fastrand::Rng;

/// A round of events has one person, then the auctions, and then bids.
const ROUND_EVENTS: u64 = 50;
const ROUND_AUCTIONS: u64 = 3;
const FIRST_ID: u64 = 1_000;
const CATEGORIES: std::ops::Range<i64> = 10..15;
/// How many of the newest people sell and bid, and how many of the newest auctions are open.
const ACTIVE_PEOPLE: u64 = 1_000;
const OPEN_AUCTIONS: u64 = 100;
/// An event may name a person or an auction that is this far from having come.
const LEAD_IDS: u64 = 10;
/// The hot seller, bidder or auction gives way to another after this many ids.
const HOT_IDS: u64 = 100;
const CHANNELS: u64 = 10_000;

const HOT_CHANNELS: [&str; 4] = ["Google", "Facebook", "Baidu", "Apple"];
const GIVEN_NAMES: [&str; 8] = ["Ada", "Bo", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana"];
const FAMILY_NAMES: [&str; 8] = ["Abara", "Berg", "Costa", "Dietz", "Evans", "Fujita", "Gill", "Horvat"];
const CITIES: [&str; 8] = ["Tucson", "Fresno", "Oakland", "Boise", "Eugene", "Salem", "Tacoma", "Laramie"];
const STATES: [&str; 6] = ["AZ", "CA", "ID", "OR", "WA", "WY"];

/// Names, each after its prefix.
macro_rules! columns {
    ($($prefix:literal: [$($name:literal),*]),*) => { &[$($(concat!($prefix, $name)),*),*] };
}

const KIND: StreamKind = StreamKind {
    name: "nexmark",
    help: "An auction site's persons, auctions and bids, as in the Nexmark benchmark",
    record: "Event",
    columns: columns!(
        "": ["event_type"],
        "person.": ["id", "name", "emailAddress", "creditCard", "city", "state", "dateTime", "extra"],
        "auction.": ["id", "itemName", "description", "initialBid", "reserve", "dateTime", "expires", "seller", "category", "extra"],
        "bid.": ["auction", "bidder", "price", "channel", "url", "dateTime", "extra"]
    ),
    rate_per_s: 10_000.0,
    duplicate_ratio: 0.0,
    match_ratio: 1.0,
    disorder_ms: 0,
    has: |_| true,
    fill: event,
};

pub static MIXED: StreamKind = KIND;

/// Each kind of event by itself, in the order of their `event_type`.
pub static ALONE: [(&str, &StreamKind); 3] = [("person", &PERSONS), ("auction", &AUCTIONS), ("bid", &BIDS)];

static PERSONS: StreamKind = StreamKind {
    help: "Those who sell and bid",
    record: "Person",
    columns: &["id", "name", "emailAddress", "creditCard", "city", "state", "dateTime", "extra"],
    has: |number| event_type(number) == 0,
    fill: person,
    ..KIND
};

static AUCTIONS: StreamKind = StreamKind {
    help: "Items on sale, each with its seller",
    record: "Auction",
    columns: &[
        "id",
        "itemName",
        "description",
        "initialBid",
        "reserve",
        "dateTime",
        "expires",
        "seller",
        "category",
        "extra",
    ],
    has: |number| event_type(number) == 1,
    fill: auction,
    ..KIND
};

static BIDS: StreamKind = StreamKind {
    help: "Offers, each with its auction and bidder",
    record: "Bid",
    columns: &["auction", "bidder", "price", "channel", "url", "dateTime", "extra"],
    has: |number| event_type(number) == 2,
    fill: bid,
    ..KIND
};

fn event_type(number: u64) -> usize {
    match number % ROUND_EVENTS {
        0 => 0,
        1..=ROUND_AUCTIONS => 1,
        _ => 2,
    }
}

fn event(draft: &mut Draft, settings: &Settings, moment: Moment) {
    let event_type = event_type(moment.original);
    let (name, kind) = ALONE[event_type];
    draft.int("event_type", event_type as i32);
    draft.object(name, |draft| (kind.fill)(draft, settings, moment));
}

/// Counting from 0, as of the event of this number.
fn newest_person(number: u64) -> u64 {
    number / ROUND_EVENTS
}

/// The same, for an auction or a bid.
fn newest_auction(number: u64) -> u64 {
    number / ROUND_EVENTS * ROUND_AUCTIONS + (number % ROUND_EVENTS).clamp(1, ROUND_AUCTIONS) - 1
}

/// The id of one of the `active` newest, or of one that is about to come.
fn recent_id(rng: &mut Rng, newest: u64, active: u64) -> i64 {
    (FIRST_ID + rng.u64((newest + 1).saturating_sub(active)..=newest + LEAD_IDS)) as i64
}

fn hot_id(newest: u64) -> i64 {
    (FIRST_ID + newest / HOT_IDS * HOT_IDS) as i64
}

/// From a dollar to a million, with each order of magnitude as likely.
fn price_cents(rng: &mut Rng) -> i64 {
    (100.0 * 1e6f64.powf(rng.f64())).round() as i64
}

fn word(rng: &mut Rng, letters: u32) -> String {
    (0..letters).map(|_| char::from(rng.u8(b'a'..=b'z'))).collect()
}

/// Brings a person's values to about 200 bytes, an auction's to 500, and a bid's numbers and time to 100.
fn extra(draft: &mut Draft, settings: &Settings, rng: &mut Rng, mean_bytes: u32) {
    let bytes = rng.u32(mean_bytes * 4 / 5..=mean_bytes * 6 / 5);
    draft.letters("extra", rng, bytes as usize + settings.padding_bytes);
}

fn person(draft: &mut Draft, settings: &Settings, mut moment: Moment) {
    let rng = &mut moment.content;
    draft.long("id", (FIRST_ID + newest_person(moment.original)) as i64);
    draft.text("name", &format!("{} {}", pick(rng, &GIVEN_NAMES), pick(rng, &FAMILY_NAMES)));
    draft.text("emailAddress", &format!("{}@{}.example", word(rng, 6), word(rng, 4)));
    draft.text("creditCard", &[(); 4].map(|()| format!("{:04}", rng.u32(..10_000))).join(" "));
    draft.text("city", pick(rng, &CITIES));
    draft.text("state", pick(rng, &STATES));
    draft.time("dateTime", moment.time_ms);
    extra(draft, settings, rng, 135);
}

fn auction(draft: &mut Draft, settings: &Settings, mut moment: Moment) {
    let (rng, newest_person) = (&mut moment.content, newest_person(moment.original));
    draft.long("id", (FIRST_ID + newest_auction(moment.original)) as i64);
    draft.phrase("itemName", rng, 2, 0);
    draft.phrase("description", rng, 8, 0);
    let initial_cents = price_cents(rng);
    draft.long("initialBid", initial_cents);
    draft.long("reserve", initial_cents + price_cents(rng));
    draft.time("dateTime", moment.time_ms);
    // On average it lasts until as many more have come as are open at a time.
    let mean_ms = (OPEN_AUCTIONS * ROUND_EVENTS / ROUND_AUCTIONS) as f64 * 1e3 / settings.rate_per_s;
    draft.time("expires", moment.time_ms + 1 + (2.0 * mean_ms * rng.f64()) as i64);
    let is_hot = rng.u8(..4) > 0;
    draft.long("seller", if is_hot { hot_id(newest_person) } else { recent_id(rng, newest_person, ACTIVE_PEOPLE) });
    draft.long("category", rng.i64(CATEGORIES));
    extra(draft, settings, rng, 390);
}

fn bid(draft: &mut Draft, settings: &Settings, mut moment: Moment) {
    let (rng, auction, person) = (&mut moment.content, newest_auction(moment.original), newest_person(moment.original));
    draft.long("auction", if rng.bool() { hot_id(auction) } else { recent_id(rng, auction, OPEN_AUCTIONS) });
    // The hot bidder is not the hot seller.
    draft.long("bidder", if rng.u8(..4) > 0 { hot_id(person) + 1 } else { recent_id(rng, person, ACTIVE_PEOPLE) });
    draft.long("price", price_cents(rng));
    let hot_channels = HOT_CHANNELS.len() as u64;
    let channel = if rng.bool() { rng.u64(..hot_channels) } else { hot_channels + rng.u64(..CHANNELS) };
    // A channel always has the same address. Nine in ten of the lesser ones have their id in it.
    let own = &mut Rng::with_seed(settings.seed ^ channel);
    let mut url =
        format!("https://www.example.com/{}/{}/{}/item.htm?query=1", word(own, 4), word(own, 4), word(own, 4));
    match HOT_CHANNELS.get(channel as usize) {
        Some(name) => draft.text("channel", name),
        None => draft.label("channel", "channel-", channel - hot_channels),
    }
    if channel >= hot_channels && own.u8(..10) > 0 {
        url += &format!("&channel_id={}", own.u32(..1 << 31));
    }
    draft.text("url", &url);
    draft.time("dateTime", moment.time_ms);
    extra(draft, settings, rng, 68);
}
