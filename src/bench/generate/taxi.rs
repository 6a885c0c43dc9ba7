//! Cab trips between a city's venues, with the columns of the DEBS 2015 Grand Challenge.

use super::world::{Spot, pick, rank};
use super::{Draft, Moment, Settings, StreamKind};
use jiff::Timestamp;

const MIDTOWN: Spot = Spot { lat_microdegrees: 40_755_000, lon_microdegrees: -73_980_000 };
const CITY_REACH_MICRODEGREES: i32 = 15_000;
/// North to south, and east to west.
const MILES_PER_DEGREE: [f64; 2] = [69.0, 52.3];

pub static TAXI: StreamKind = StreamKind {
    name: "taxi",
    help: "Cab trips with the DEBS 2015 columns, timed by dropoff_datetime",
    record: "Trip",
    columns: &[
        "medallion",
        "hack_license",
        "pickup_datetime",
        "dropoff_datetime",
        "trip_time_in_secs",
        "trip_distance",
        "pickup_longitude",
        "pickup_latitude",
        "dropoff_longitude",
        "dropoff_latitude",
        "payment_type",
        "fare_amount",
        "surcharge",
        "mta_tax",
        "tip_amount",
        "tolls_amount",
        "total_amount",
    ],
    rate_per_s: 5.0,
    duplicate_ratio: 0.0,
    match_ratio: 1.0,
    disorder_ms: 2_000,
    has: |_| true,
    fill,
};

fn fill(draft: &mut Draft, settings: &Settings, moment: Moment) {
    let Moment { time_ms, mut content, mut noise, .. } = moment;
    let cab = rank(&mut content, settings.users, settings.skew);
    let [from, to] = [(); 2].map(|()| rank(&mut content, settings.venues, settings.skew));
    let [from, to] = [from, to].map(|venue| MIDTOWN.venue(settings, venue, CITY_REACH_MICRODEGREES));
    let [north, east] = [to.lat_microdegrees - from.lat_microdegrees, to.lon_microdegrees - from.lon_microdegrees];
    let street_miles =
        (f64::from(north.abs()) * MILES_PER_DEGREE[0] + f64::from(east.abs()) * MILES_PER_DEGREE[1]) / 1e6;
    let trip_s = 60 + (street_miles * f64::from(content.i32(180..600))) as i32;

    draft.label("medallion", "cab", cab);
    draft.text("hack_license", &format!("licence{cab}{}", ".".repeat(settings.padding_bytes)));
    for (name, ago_s) in [("pickup_datetime", trip_s), ("dropoff_datetime", 0)] {
        let time = Timestamp::from_second(time_ms.div_euclid(1000) - i64::from(ago_s)).unwrap_or(Timestamp::MAX);
        draft.text(name, &time.strftime("%F %T").to_string());
    }
    draft.int("trip_time_in_secs", trip_s);
    draft.double("trip_distance", (street_miles * 100.0).round() / 100.0);
    for ([lon, lat], spot) in
        [(["pickup_longitude", "pickup_latitude"], from), (["dropoff_longitude", "dropoff_latitude"], to)]
    {
        let spot = spot.fix(&mut noise);
        draft.double(lon, f64::from(spot.lon_microdegrees) / 1e6);
        draft.double(lat, f64::from(spot.lat_microdegrees) / 1e6);
    }

    let payment = pick(&mut content, &["CRD", "CSH"]);
    draft.text("payment_type", payment);
    let fare_cents = 250 + 50 * ((street_miles * 5.0) as i32 + trip_s / 180);
    let tip_cents = if payment == "CRD" { fare_cents * content.i32(10..=25) / 100 } else { 0 };
    let charges_cents = [
        ("fare_amount", fare_cents),
        ("surcharge", 50 * content.i32(0..=2)),
        ("mta_tax", 50),
        ("tip_amount", tip_cents),
        ("tolls_amount", if content.u32(..50) == 0 { 480 } else { 0 }),
    ];
    let total = ("total_amount", charges_cents.iter().map(|charge| charge.1).sum());
    charges_cents.into_iter().chain([total]).for_each(|(name, cents)| draft.double(name, f64::from(cents) / 100.0));
}
