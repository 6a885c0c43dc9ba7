//! Compares the engine with a naive nested-loop twin, on random jobs.
//!
//! `DOCJOIN_SEEDS=20` runs twenty times as many seeds. `DOCJOIN_SEED=N` runs only the one that a failure printed.

mod compare;
mod draw;
mod engine;
mod formats;
mod geometry;
#[path = "../cli/hosts.rs"]
mod hosts;
mod lines;
mod model;
mod naive;
mod property;
mod scripts;

use draw::Feature::*;
use property::check;

/// Each property forces its features on every job; other features come and go with the seed.
macro_rules! properties {
    ($($name:ident: $seeds:literal of [$($feature:ident),*];)*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name), $seeds, &[$($feature),*]);
        })*
    };
}

properties! {
    equal_keys: 40 of [On];
    equal_keys_ignoring_case: 20 of [On, IgnoreCase];
    patterns: 40 of [Match];
    patterns_ignoring_case: 16 of [Match, IgnoreCase];
    where_expressions: 20 of [Where];

    within: 24 of [Within];
    between: 24 of [Between];
    spans: 24 of [Within, Spans];
    spans_with_lateness: 30 of [Within, Spans, Lateness];
    span_starts: 16 of [Between, Spans];
    latest_by: 30 of [Within, LatestBy];
    scheduled_versions: 10 of [Within, LatestBy, Spans];
    deletions: 24 of [Within, LatestBy, Deletions];
    deletions_of_scheduled_versions: 12 of [Within, LatestBy, Deletions, Spans];
    wild_dates: 6 of [Within, Lateness, WildDates];
    asof: 30 of [Asof];
    nearest_time: 30 of [NearestTime];
    next: 24 of [Next];
    top_in_time: 20 of [NearestTime, Top];

    near: 30 of [Near];
    near_by_own_radius: 20 of [Near, OwnRadius];
    near_on_a_floor_plan: 16 of [Near, Planar];
    near_areas: 20 of [Near, Areas];
    inside: 20 of [Inside, Areas];
    nearest_place: 24 of [NearestPlace];
    top_in_place: 20 of [NearestPlace, Top];
    near_lines: 16 of [Near, Lines];
    near_lines_and_areas: 12 of [Near, Lines, Areas];
    lines_inside_areas: 16 of [Inside, Lines, Areas];
    lines_touching_on_a_floor_plan: 24 of [Inside, Lines, Planar];
    nearest_line: 16 of [NearestPlace, Lines];

    tracks: 24 of [Track];
    tracks_through_areas: 12 of [Track, Inside, Areas];
    tracks_that_dwell_and_are_lost: 20 of [Track, Dwell, Lost];
    tracks_through_changing_fences: 20 of [Track, Within, LatestBy, Deletions];
    tracks_by_the_nearest: 10 of [Track, NearestPlace, Top];

    once: 20 of [Once];
    once_for: 16 of [OnceFor];
    join_after_dedup: 24 of [Dedup];
    join_on_stand_ins: 24 of [Dedup, PreferLast, Within, Lateness];
    one_mixed_stream_on_stdin: 20 of [Mixed];

    filter: 40 of [Filter];
    filter_dedup: 60 of [Filter, Dedup];
    filter_dedup_of_lines: 24 of [Filter, Dedup, Lines];
    filter_dedup_preferring_last: 30 of [Filter, Dedup, PreferLast];

    long_keyed_window: 2 of [Long, On, Within, Lateness];
    long_near_between: 2 of [Long, Near, Between, Lateness];
    long_pattern_spans: 2 of [Long, Match, Within, Spans, Lateness];
    long_latest_by: 2 of [Long, On, Within, LatestBy, Lateness];
    long_asof: 2 of [Long, On, Asof, Lateness];
    long_tracks: 2 of [Long, Track, On, Within, Lost, Lateness];
    long_filter_dedup: 2 of [Long, Filter, Dedup, Lateness];
}

#[test]
fn lateness_lets_state_expire_without_changing_the_rows() {
    let mut case = draw::case(1, &[Long, Plain, On, Within, Lateness]);
    let mut peak_state_bytes = |lateness_us| {
        case.sides.iter_mut().for_each(|side| side.lateness_us = lateness_us);
        let answer = naive::answer(&case);
        assert!(answer.counts.iter().all(|counts| counts.late == 0), "the lateness must cover all the disorder");
        let plan = engine::Plan::files(1, Some(1024));
        let outcome = engine::run(&case, &plan).unwrap();
        compare::outcome(&case, &answer, &outcome).unwrap();
        outcome.peak_state_bytes
    };
    let (bounded, unbounded) = (peak_state_bytes(Some(30_000_000)), peak_state_bytes(None));
    assert!(bounded < unbounded / 2, "{bounded} bytes with --lateness, {unbounded} without");
}
