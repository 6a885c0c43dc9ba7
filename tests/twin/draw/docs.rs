//! The documents of one input: mostly good, roughly in time order, with every kind of fault now and then.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::times::{self, TICK_US};
use super::{chance, pick, places, values};
use crate::formats;
use crate::geometry::{Place, World};
use crate::model::{Case, Doc, Given, Join, LEFT, PlacePath, Radius, Side, WILD_US};

/// Text that looks like the end or start of a record, to mislead whatever splits the input into blocks.
const NOTES: [&str; 8] = [
    "plain",
    "}\n{\"id\":0}",
    "},{\"id\":0}]",
    "</leftDoc><leftDoc>",
    "</rightDoc>\n<rightDoc>",
    "a,b;c\td\n\"e\"",
    "ends in \\",
    "naïve — 🚌",
];

/// The first documents show a reader what the format is, so they are never malformed.
const SOUND_DOCS: usize = 4;

/// What the two sides of a job share, so that they meet.
pub struct Script {
    long: bool,
    has_wild_dates: bool,
    length_ticks: i64,
    keys: Vec<Value>,
}

/// One input's habits.
struct Author<'a> {
    script: &'a Script,
    case: &'a Case,
    index: usize,
    disorder_ticks: i64,
    usual_time_spelling: u32,
    fault_percent: u32,
    xml_attributes: bool,
}

impl Script {
    pub fn draw(rng: &mut Rng, long: bool, has_wild_dates: bool) -> Script {
        Script {
            long,
            has_wild_dates,
            length_ticks: if long { 1200 } else { rng.i64(15..60) },
            keys: values::key_pool(rng),
        }
    }

    pub fn docs(&self, rng: &mut Rng, case: &Case, index: usize) -> Vec<Doc> {
        let count = match (self.long, case.join.is_some()) {
            (true, true) => rng.usize(1200..2000),
            (true, false) => rng.usize(2500..3500),
            _ if chance(rng, 3) => rng.usize(..3),
            (false, true) => rng.usize(15..50),
            (false, false) => rng.usize(30..90),
        };
        let author = Author {
            script: self,
            case,
            index,
            disorder_ticks: pick(rng, &[0, 2, 6]),
            usual_time_spelling: rng.u32(..times::SPELLINGS),
            fault_percent: pick(rng, &[0, 2, 5]),
            xml_attributes: rng.bool(),
        };
        (0..count).map(|id| author.doc(rng, id, id as i64 * self.length_ticks / count as i64)).collect()
    }
}

impl Author<'_> {
    fn side(&self) -> &Side {
        &self.case.sides[self.index]
    }

    fn doc(&self, rng: &mut Rng, id: usize, tick: i64) -> Doc {
        let side = self.side();
        let mut fields = Map::new();
        fields.insert("id".into(), json!(id));
        fields.insert("side".into(), json!(side.name));
        let [time_us, from_us, until_us] = self.add_times(rng, &mut fields, tick);
        let places = side.place.map_or(Given::Missing, |path| self.add_place(rng, &mut fields, path));
        self.add_contents(rng, &mut fields, tick);
        if let Some(join) = &self.case.join {
            self.add_join_fields(rng, &mut fields, join, tick);
        }
        let is_deletion = side.deletes && chance(rng, 25);
        if is_deletion && rng.bool() {
            fields.retain(|name, _| ["id", "side", "t", "vehicle"].contains(&name.as_str()));
        }
        fields.extend(side.deletes.then(|| ("state".into(), json!(if is_deletion { "gone" } else { "here" }))));
        if chance(rng, 8) {
            let mut shuffled: Vec<_> = fields.into_iter().collect();
            rng.shuffle(&mut shuffled);
            fields = shuffled.into_iter().collect();
        }
        // In a mixed XML stream a broken record could belong to either side.
        let is_recoverable = side.format.survives_malformed() && (!side.format.is_xml() || self.case.mixed.is_none());
        let malformed = is_recoverable && id >= SOUND_DOCS && chance(rng, self.fault_percent);
        let fields = formats::as_read(side.format, fields, self.xml_attributes);
        Doc { fields, malformed, is_deletion, time_us, from_us, until_us, places }
    }

    /// Whether to leave out a field, where that makes the document last for ever: too many would swamp a long job.
    fn is_endless(&self, rng: &mut Rng) -> bool {
        rng.u32(..if self.script.long { 500 } else { 20 }) == 0
    }

    fn add_times(&self, rng: &mut Rng, fields: &mut Map<String, Value>, tick: i64) -> [Given<i64>; 3] {
        let side = self.side();
        let shift_ticks = match rng.u32(..100) {
            0..6 => -rng.i64(0..=20),
            6 => 6,
            _ => -rng.i64(0..=self.disorder_ticks),
        };
        let is_wild = self.script.has_wild_dates && !side.dedup.prefer_last && chance(rng, 8);
        let time_us = times::near_tick_us(rng, tick + shift_ticks) + if is_wild { WILD_US } else { 0 };
        let start_us = if side.from { time_us + rng.i64(-8..=12) * TICK_US } else { time_us };
        let length_us = if chance(rng, self.fault_percent) { -TICK_US } else { rng.i64(0..10) * TICK_US };
        let absent = [chance(rng, self.fault_percent), chance(rng, 10), self.is_endless(rng)];
        let wanted =
            [(side.timed, "t", time_us), (side.from, "starts", start_us), (side.until, "ends", start_us + length_us)];
        std::array::from_fn(|index| {
            let (is_read, name, time_us) = wanted[index];
            if !is_read {
                Given::Missing
            } else if absent[index] {
                fields.extend(rng.bool().then(|| (name.into(), Value::Null)));
                Given::Missing
            } else if chance(rng, self.fault_percent / 2) {
                // A mark for "no value" is null, but a time that is written wrongly is a fault.
                let (text, given) = pick(rng, &[("soon", Given::Missing), ("2026-13-45", Given::Unreadable)]);
                fields.insert(name.into(), json!(text));
                given
            } else {
                let spelling = if chance(rng, 85) { self.usual_time_spelling } else { rng.u32(..times::SPELLINGS) };
                fields.insert(name.into(), if is_wild { json!(time_us) } else { times::spell(time_us, spelling) });
                Given::Is(time_us)
            }
        })
    }

    fn add_place(&self, rng: &mut Rng, fields: &mut Map<String, Value>, path: PlacePath) -> Given<Vec<Place>> {
        let (side, world) = (self.side(), &self.case.world);
        let site = rng.usize(..world.sites.len());
        let point = world.sites[site];
        let here = Given::Is(vec![Place::Site(site)]);
        let missing = chance(rng, 5);
        let unreadable = chance(rng, self.fault_percent / 2);
        let (added, given) = match path {
            PlacePath::WholeDocument => (vec![("x", json!(point.x)), ("y", json!(point.y))], here),
            _ if missing && rng.bool() => (vec![], Given::Missing),
            PlacePath::TwoPaths if missing => (vec![("north", json!(95)), ("east", json!(10))], Given::Missing),
            PlacePath::TwoPaths if unreadable => {
                let (north, given) = pick(rng, &[("up", Given::Missing), ("4..2", Given::Unreadable)]);
                (vec![("north", json!(north)), ("east", json!(10))], given)
            }
            PlacePath::TwoPaths => (vec![("north", json!(point.y)), ("east", json!(point.x))], here),
            PlacePath::Field if missing => {
                let empties = [Value::Null, json!(""), json!("10,370")];
                (vec![("p", pick(rng, &empties[..if world.planar { 2 } else { 3 }]))], Given::Missing)
            }
            PlacePath::Field if unreadable => {
                let (text, given) = pick(rng, &[("somewhere", Given::Missing), ("POINT (4", Given::Unreadable)]);
                (vec![("p", json!(text))], given)
            }
            PlacePath::Field => {
                let count = if !side.format.is_csv() && chance(rng, 15) { rng.usize(2..4) } else { 1 };
                let chosen: Vec<_> = (0..count).map(|_| choose_place(rng, world, side)).collect();
                (vec![("p", places::spell(rng, world, &chosen, side.format))], Given::Is(chosen))
            }
        };
        fields.extend(added.into_iter().map(|(name, value)| (name.into(), value)));
        given
    }

    fn add_contents(&self, rng: &mut Rng, fields: &mut Map<String, Value>, tick: i64) {
        let side = self.side();
        // Around ten, where ordering as text would differ from ordering as numbers.
        let n = rng.u32(6..13);
        add_mostly(rng, fields, "n", |rng| pick(rng, &[json!(n), json!(n), json!(n), json!(n.to_string())]));
        add_mostly(rng, fields, "g", |rng| json!(rng.u32(..3)));
        if !side.dedup.keys.is_empty() {
            add_mostly(rng, fields, "d", |rng| values::dedup_key(rng, &self.script.keys, tick));
        }
        if side.latest_by && !self.is_endless(rng) {
            fields.insert("vehicle".into(), json!(pick(rng, &["bus", "BUS", "tram", "ferry"])));
        }
        if chance(rng, 30) {
            fields.insert("note".into(), json!(pick(rng, &NOTES)));
        }
    }

    fn add_join_fields(&self, rng: &mut Rng, fields: &mut Map<String, Value>, join: &Join, tick: i64) {
        let key = |rng: &mut Rng| values::join_key(rng, &self.script.keys, tick);
        for paths in &join.on {
            match paths[self.index] {
                "g" => {}
                "parts.code" => {
                    let parts = (0..rng.u32(..3)).map(|_| json!({"code": key(rng), "size": 1})).collect();
                    fields.insert("parts".into(), parts);
                }
                name => add_mostly(rng, fields, name, key),
            }
        }
        match join.pattern_side {
            Some(side) if side == self.index => add_mostly(rng, fields, "want", values::pattern),
            Some(_) => add_mostly(rng, fields, "have", values::subject),
            None => {}
        }
        if join.track.is_some() && self.index == LEFT {
            add_mostly(rng, fields, "van", |rng| json!(rng.u32(..3)));
        }
        if matches!(join.near, Some(Radius::OwnOf(side)) if side == self.index) {
            add_mostly(rng, fields, "reach", |rng| json!(pick(rng, &places::RADII_M) as u32));
        }
    }
}

fn choose_place(rng: &mut Rng, world: &World, side: &Side) -> Place {
    if side.lines && chance(rng, if side.areas { 30 } else { 60 }) {
        Place::Line(rng.usize(..world.lines.len()))
    } else if side.areas && chance(rng, 90) {
        Place::Area(rng.usize(..world.areas.len()))
    } else {
        Place::Site(rng.usize(..world.sites.len()))
    }
}

fn add_mostly(rng: &mut Rng, fields: &mut Map<String, Value>, name: &str, draw: impl FnOnce(&mut Rng) -> Value) {
    match rng.u32(..100) {
        0..6 => None,
        6..8 => fields.insert(name.into(), Value::Null),
        _ => fields.insert(name.into(), draw(rng)),
    };
}
