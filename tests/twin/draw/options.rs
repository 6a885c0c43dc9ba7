//! A job's options: the wanted features, and a few more by chance.

use fastrand::Rng;

use super::times::TICK_US;
use super::{Feature, Feature::*, chance, lines, pick, places};
use crate::formats::Format;
use crate::model::{
    self, Case, Expression, Join, JoinType, LEFT, Pick, PlacePath, RIGHT, Radius, SIDE_NAMES, Side, Tracking,
};

const KEEPS: [Expression; 5] = [
    Expression { sql: "n < 10", holds: |n, _| n.is_some_and(|n| n < 10) },
    Expression { sql: "n IS NULL OR n <> 8", holds: |n, _| n != Some(8) },
    Expression { sql: "n BETWEEN 7 AND 11", holds: |n, _| n.is_some_and(|n| (7..=11).contains(&n)) },
    Expression { sql: "NOT (n IN (6, 10))", holds: |n, _| n.is_some_and(|n| n != 6 && n != 10) },
    Expression { sql: "n + g > 8", holds: |n, g| n.zip(g).is_some_and(|(n, g)| n + g > 8) },
];

const RESIDUALS: [Expression; 7] = [
    Expression { sql: "left.n < right.n", holds: |l, r| l.zip(r).is_some_and(|(l, r)| l < r) },
    Expression { sql: "left.n = right.n", holds: |l, r| l.is_some() && l == r },
    Expression { sql: "right.n = left.n + 1", holds: |l, r| l.is_some_and(|l| r == Some(l + 1)) },
    Expression { sql: "left.n <> right.n", holds: |l, r| l.zip(r).is_some_and(|(l, r)| l != r) },
    Expression { sql: "left.n / 2 > right.n - 4", holds: |l, r| l.zip(r).is_some_and(|(l, r)| l > 2 * r - 8) },
    Expression { sql: "left.n > 9 OR right.n IS NULL", holds: |l, r| l > Some(9) || r.is_none() },
    Expression { sql: "left.n = right.n AND NOT (right.n >= 10)", holds: |l, r| l.is_some_and(|l| l < 10) && l == r },
];

struct Drawer<'a> {
    rng: &'a mut Rng,
    wanted: &'a [Feature],
}

pub fn draw(rng: &mut Rng, wanted: &[Feature]) -> Case {
    let mut drawer = Drawer { rng, wanted };
    let join = (!drawer.wants(Filter)).then(|| drawer.join());
    let areas = drawer.wants(Areas) || (drawer.wants(NearestPlace) && drawer.extra(25));
    let planar = !areas && drawer.has(Planar, 12);
    let area_side = areas.then(|| drawer.rng.usize(..2));
    let mixed_format = drawer.wants(Mixed).then(|| drawer.pick(&Format::MIXABLE));
    // Features such as spans are forced on one side, and left to chance on the other.
    let forced_side = match join {
        None => LEFT,
        Some(_) if drawer.wants(Track) => RIGHT,
        Some(_) => drawer.rng.usize(..2),
    };

    let mut sides = Vec::new();
    for (index, name) in SIDE_NAMES.into_iter().enumerate().take(1 + usize::from(join.is_some())) {
        let format = mixed_format.unwrap_or_else(|| drawer.format(join.as_ref(), index));
        let mut side = Side { name, format, areas: area_side == Some(index), ..Side::default() };
        side.lines = drawer.wants(Lines) && (index == forced_side || chance(drawer.rng, 70));
        drawer.stage_one(&mut side, index == forced_side);
        drawer.time_options(&mut side, join.as_ref(), index == forced_side);
        if drawer.wants(Track) && index == LEFT {
            // What moves is somewhere at an instant.
            (side.from, side.until, side.latest_by, side.deletes) = (false, false, false, false);
        }
        if side.dedup.radius_m.is_some() || join.as_ref().is_some_and(needs_place) {
            side.place = Some(drawer.place_path(&side, planar));
        }
        sides.push(side);
    }
    let placed = sides.iter().any(|side| side.place.is_some());
    let mut world = if placed { places::world(drawer.rng, planar, areas) } else { Default::default() };
    if placed && drawer.wants(Lines) {
        lines::add(drawer.rng, &mut world, join.as_ref().is_some_and(|join| join.pick == Some(Pick::NearestPlace)));
    }
    let ids_only = chance(drawer.rng, if join.is_none() { 25 } else { 75 }) || drawer.wants(Track);
    Case { sides, join, world, ids_only, mixed: drawer.wants(Mixed).then(Vec::new) }
}

fn needs_place(join: &Join) -> bool {
    join.near.is_some() || join.inside || join.pick == Some(Pick::NearestPlace)
}

fn compares_times(join: &Join) -> bool {
    join.within_us.is_some()
        || join.between_us.is_some()
        || matches!(join.pick, Some(Pick::Asof | Pick::Next | Pick::NearestTime))
}

impl Drawer<'_> {
    fn wants(&self, feature: Feature) -> bool {
        self.wanted.contains(&feature)
    }

    fn extra(&mut self, percent: u32) -> bool {
        !self.wants(Plain) && chance(self.rng, percent)
    }

    fn has(&mut self, feature: Feature, percent: u32) -> bool {
        self.wants(feature) || self.extra(percent)
    }

    fn side_has(&mut self, feature: Feature, forced: bool, percent: u32) -> bool {
        if self.wants(feature) { forced || self.extra(40) } else { self.extra(percent) }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(self.rng, choices)
    }

    fn ticks_us(&mut self, choices: &[i64]) -> i64 {
        self.pick(choices) * TICK_US
    }

    fn join(&mut self) -> Join {
        use JoinType::*;
        let mut join = Join { kind: self.pick(&[Inner, Left, Right, Full, Semi, Anti]), ..Join::default() };
        // A long job has few seeds, so none may be wasted on conditions that leave nothing.
        let percent = if self.wants(Long) { 4 } else { 14 };
        join.pattern_side = self.has(Match, percent).then(|| self.rng.usize(..2));
        join.residual = self.has(Where, percent).then(|| self.pick(&RESIDUALS));
        join.within_us = self.has(Within, 2 * percent).then(|| self.ticks_us(&[0, 1, 2, 4, 10]));
        if self.has(Between, percent) {
            let low_us = self.ticks_us(&[-10, -4, -2, -1, 0, 2]);
            join.between_us = Some((low_us, low_us + self.ticks_us(&[0, 2, 5, 10])));
        }
        if self.has(Near, percent) {
            let radius = Radius::Metres(self.pick(&places::RADII_M));
            join.near = Some(if self.has(OwnRadius, 15) { Radius::OwnOf(self.rng.usize(..2)) } else { radius });
        }
        join.inside = self.wants(Inside);
        join.pick = self.best_match(&join);
        join.top = self.wants(Top).then(|| self.pick(&[1, 2, 2, 3, 7]));
        let has_condition =
            compares_times(&join) || needs_place(&join) || join.pattern_side.is_some() || join.residual.is_some();
        if self.has(On, 2 * percent) || !has_condition {
            join.on.push(self.pick(&[["k", "k"], ["k", "k"], ["k", "k"], ["k", "j"], ["parts.code", "k"]]));
            if self.wants(On) && self.extra(2 * percent) {
                join.on.push(self.pick(&[["j", "j"], ["g", "g"], ["j", "parts.code"]]));
            }
        }
        join.ignore_case = (!join.on.is_empty() || join.pattern_side.is_some()) && self.has(IgnoreCase, 15);
        if self.wants(Track) {
            self.track(&mut join)
        } else {
            self.once(&mut join)
        }
        join
    }

    fn track(&mut self, join: &mut Join) {
        join.kind = self.pick(&[JoinType::Inner, JoinType::Left]);
        let dwell_us = self.has(Dwell, 30).then(|| self.ticks_us(&[0, 1, 3, 6]));
        join.track = Some(Tracking { dwell_us, lost_us: self.has(Lost, 30).then(|| self.ticks_us(&[1, 3, 6, 12])) });
    }

    fn best_match(&mut self, join: &Join) -> Option<Pick> {
        let picks = [
            (Asof, Pick::Asof),
            (NearestTime, Pick::NearestTime),
            (NearestPlace, Pick::NearestPlace),
            (Next, Pick::Next),
        ];
        let wanted = picks.iter().find(|(feature, _)| self.wants(*feature)).map(|(_, pick)| *pick);
        let choices = if needs_place(join) { &picks[..3] } else { &picks[..2] };
        wanted.or_else(|| self.extra(12).then(|| self.pick(choices).1))
    }

    fn once(&mut self, join: &mut Join) {
        if self.wants(OnceFor) {
            // Only a pair has a documented row time.
            join.kind = JoinType::Inner;
            join.once_for_us = Some(self.ticks_us(&[0, 2, 6, 20]));
        } else if !self.has(Once, 4) {
            return;
        }
        join.once = vec![(LEFT, self.pick(&["g", "id"])), (RIGHT, "g")];
        if join.writes_left_alone() {
            join.once = vec![(LEFT, "g")];
        } else if self.extra(30) {
            join.once.remove(self.rng.usize(..2));
        }
    }

    fn format(&mut self, join: Option<&Join>, index: usize) -> Format {
        let is_nested = |join: &Join| join.pattern_side.is_some() || join.on.iter().any(|on| on[index].contains('.'));
        loop {
            let format = self.pick(&Format::ALL);
            // On a floor plan, a CSV row is always a point here.
            if !(format.is_csv() && (join.is_some_and(is_nested) || (self.wants(Lines) && self.wants(Planar)))) {
                return format;
            }
        }
    }

    fn stage_one(&mut self, side: &mut Side, forced: bool) {
        let percent = if self.wants(Filter) { 35 } else { 12 };
        side.keep = self.extra(percent).then(|| self.pick(&KEEPS));
        side.require = self.extra(percent).then(|| self.pick(&["g", "n"]));
        if !self.side_has(Dedup, forced, percent) {
            return;
        }
        let mut dedup = model::Dedup::default();
        while !dedup.is_on() {
            dedup.keys = self.pick(&[&[][..], &[], &["d"], &["d"], &["d", "g"]]).to_vec();
            dedup.radius_m = (!side.areas && (side.lines || self.rng.bool())).then(|| self.pick(&places::RADII_M[..4]));
            // Without a window, a long input would be duplicates and little else.
            dedup.window_us = (self.wants(Long) || chance(self.rng, 60)).then(|| self.ticks_us(&[0, 1, 3, 8, 16]));
        }
        dedup.prefer_last = self.has(PreferLast, 25);
        side.dedup = dedup;
    }

    fn time_options(&mut self, side: &mut Side, join: Option<&Join>, forced: bool) {
        let compared = join.is_some_and(compares_times);
        let needed = compared
            || side.dedup.window_us.is_some()
            || self.wants(OnceFor)
            || self.wants(Track)
            || self.wants(Lateness);
        side.timed = needed || self.extra(40);
        if !side.timed {
            return;
        }
        let lateness = if self.wants(Lateness) { forced || self.wants(Long) || self.extra(75) } else { self.extra(55) };
        side.lateness_us = lateness.then(|| self.ticks_us(&[0, 2, 4, 10]));
        if self.side_has(Spans, forced, 15) {
            (side.from, side.until) = self.pick(&[(true, true), (true, true), (false, true), (true, false)]);
        }
        side.latest_by = compared && self.side_has(LatestBy, forced, 6);
        side.deletes = side.latest_by && self.wants(Deletions);
    }

    fn place_path(&mut self, side: &Side, planar: bool) -> PlacePath {
        if planar && (side.format.is_csv() || (!side.lines && self.extra(30))) {
            PlacePath::WholeDocument
        } else if !planar && !side.areas && !side.lines && self.extra(25) {
            PlacePath::TwoPaths
        } else {
            PlacePath::Field
        }
    }
}
