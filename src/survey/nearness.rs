//! Suggests conditions on place and time under which sampled records of the two inputs would match.

use super::command::{Flag, sided};
use super::places::PlaceGuess;
use super::times::Timed;
use super::{Survey, percent, share};
use crate::document::geometry::Space;

/// How many sampled records of one side are held against all of the other's.
const PROBES: usize = 300;
const RADII_M: [(&str, f64); 5] = [("10m", 1e1), ("100m", 1e2), ("1km", 1e3), ("10km", 1e4), ("100km", 1e5)];
const WINDOWS_S: [(&str, f64); 6] =
    [("1s", 1.0), ("10s", 10.0), ("1min", 60.0), ("10min", 600.0), ("1h", 3600.0), ("1d", 86_400.0)];

#[derive(Clone)]
pub struct Condition {
    /// The options that name the places or times.
    pub paths: Vec<Flag>,
    pub flag: Flag,
    pub reason: String,
    pub score: f64,
    /// Whether it has a tolerance, which only the user can really know.
    pub is_guess: bool,
}

/// The least of `steps` within which half of the records would have a partner. `gaps` are the distances to the nearest
/// partner, among a `share` of all partners.
fn step_above(mut gaps: Vec<f64>, share: f64, steps: &[(&'static str, f64)]) -> Option<&'static str> {
    gaps.sort_by(f64::total_cmp);
    // If half have no partner among all, then this many have none among the share.
    let alone = 0.5f64.powf(share);
    let gap = *gaps.get((gaps.len().checked_sub(1)? as f64 * (1.0 - alone)) as usize)?;
    steps.iter().find(|step| step.1 >= gap).map(|step| step.0)
}

pub fn by_place(surveys: [&Survey; 2]) -> Option<Condition> {
    let places = [surveys[0].place.as_ref()?, surveys[1].place.as_ref()?];
    let paths = sided("place", places.map(|place| Some(place.spelt())));
    if places[0].has_areas != places[1].has_areas {
        let [areas, points] = if places[0].has_areas { places } else { [places[1], places[0]] };
        let is_inside = |point: &&super::places::OwnedPlace| {
            areas.sites.iter().any(|area| area.place().is_inside(point.place(), Space::Globe))
        };
        let inside = share(points.sites.iter().filter(is_inside).count() as u64, points.sites.len() as u64);
        let is_all = surveys.iter().all(|survey| survey.sample.share() == 1.0 && survey.sampled.cut.is_none());
        let score = if inside > 0.0 { 0.5 + 0.25 * inside } else { 0.15 };
        let has_lines = points.sites.iter().any(|site| site.place().is_line());
        let finding = if has_lines { "lines tried touch" } else { "points tried lie in" };
        let reason = format!("{} of the {finding} an area", percent(inside));
        let flag = ("--inside".into(), None);
        return (inside > 0.0 || !is_all).then_some(Condition { paths, flag, reason, score, is_guess: false });
    }
    let (radius, score) = if places[0].has_areas { ("0m", 0.15) } else { (radius(surveys, places)?, 0.3) };
    let reason = if places[0].has_areas { "both have areas".into() } else { format!("partners within {radius}") };
    Some(Condition { paths, flag: ("--near".into(), Some(radius.into())), reason, score, is_guess: true })
}

fn radius(surveys: [&Survey; 2], places: [&PlaceGuess; 2]) -> Option<&'static str> {
    let few = usize::from(surveys[0].profile.records > surveys[1].profile.records);
    let gaps_m = places[few].sites.iter().take(PROBES).map(|site| {
        let others = places[1 - few].sites.iter();
        let distances_m =
            others.filter_map(|other| site.place().distance_m(other.place(), Space::Globe, f64::INFINITY));
        distances_m.fold(f64::INFINITY, f64::min)
    });
    step_above(gaps_m.collect(), surveys[1 - few].sample.share(), &RADII_M)
}

pub fn by_time(surveys: [&Survey; 2]) -> Option<Condition> {
    let times = [surveys[0].times.likeliest()?, surveys[1].times.likeliest()?];
    let spelt = |ids: [Option<usize>; 2]| [0, 1].map(|side| ids[side].map(|id| surveys[side].profile.spelt(id)));
    let mut paths = sided("time", spelt(times.map(|timed| Some(timed.id))));
    // A record with no time would be rejected.
    let required = [0, 1].map(|side| Some(times[side].id).filter(|&id| surveys[side].profile.presence(id) < 1.0));
    paths.extend(sided("require", spelt(required)));
    // An area with an end, such as an alert's, is in force for a span.
    let untils = [0, 1].map(|side| {
        let has_areas = surveys[side].place.as_ref().is_some_and(|place| place.has_areas);
        surveys[side].times.until.filter(|&until| has_areas && until != times[side].id)
    });
    let within = |window: &str| ("--within".to_string(), Some(window.to_string()));
    if untils.iter().any(Option::is_some) {
        let [left_us, right_us] = [0, 1].map(|side| {
            let last = untils[side].and_then(|id| surveys[side].times.at(id)).unwrap_or(times[side]);
            (times[side].times_us.first(), last.times_us.last())
        });
        let froms = [0, 1].map(|side| untils[side].and(surveys[side].times.from).filter(|&id| id != times[side].id));
        paths.extend([sided("from", spelt(froms)), sided("until", spelt(untils))].concat());
        let reason = "times fall in the other's spans".into();
        let do_meet = left_us.0 <= right_us.1 && right_us.0 <= left_us.1;
        return do_meet.then_some(Condition { paths, flag: within("0s"), reason, score: 0.2, is_guess: false });
    }
    let window = window(surveys, times)?;
    Some(Condition {
        paths,
        flag: within(window),
        reason: format!("partners within {window}"),
        score: 0.2,
        is_guess: true,
    })
}

fn window(surveys: [&Survey; 2], times: [&Timed; 2]) -> Option<&'static str> {
    let few = usize::from(surveys[0].profile.records > surveys[1].profile.records);
    let others_us = &times[1 - few].times_us;
    let gaps_s = times[few].times_us.iter().map(|time_us| {
        let after = others_us.partition_point(|other_us| other_us < time_us);
        let beside_us = others_us[after.saturating_sub(1)..].iter().take(2);
        beside_us.map(|other_us| other_us.abs_diff(*time_us)).min().unwrap_or(u64::MAX) as f64 / 1e6
    });
    step_above(gaps_s.collect(), surveys[1 - few].sample.share(), &WINDOWS_S)
}
