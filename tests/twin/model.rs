//! A job and its inputs as plain data, and the flags that ask the engine for that job.

use serde_json::Value;

use crate::formats::Format;
use crate::geometry::{Place, World};

/// The year 2200. Only a wild date is later.
pub const WILD_US: i64 = 7_258_118_400_000_000;

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;
pub const SIDE_NAMES: [&str; 2] = ["left", "right"];

/// What a document holds at a time or place path.
#[derive(Clone, Copy, PartialEq)]
pub enum Given<T> {
    Missing,
    Unreadable,
    Is(T),
}

impl<T> Given<T> {
    /// `None` when the value is there but cannot be read.
    pub fn readable_or(self, fallback: T) -> Option<T> {
        match self {
            Given::Missing => Some(fallback),
            Given::Unreadable => None,
            Given::Is(value) => Some(value),
        }
    }
}

/// Times and places are kept as drawn, so the twin needs no parser that could share a mistake with the engine's.
pub struct Doc {
    /// As the contract says that the input's format is read: in XML and CSV, only text.
    pub fields: Value,
    pub malformed: bool,
    /// It ends its `--latest-by` key.
    pub is_deletion: bool,
    pub time_us: Given<i64>,
    pub from_us: Given<i64>,
    pub until_us: Given<i64>,
    pub places: Given<Vec<Place>>,
}

/// SQL text with its meaning over two numbers; SQL's unknown is `false` here.
#[derive(Clone, Copy)]
pub struct Expression {
    pub sql: &'static str,
    pub holds: fn(Option<i64>, Option<i64>) -> bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PlacePath {
    Field,
    TwoPaths,
    WholeDocument,
}

#[derive(Default)]
pub struct Dedup {
    pub keys: Vec<&'static str>,
    pub radius_m: Option<f64>,
    pub window_us: Option<i64>,
    pub prefer_last: bool,
}

impl Dedup {
    pub fn is_on(&self) -> bool {
        !self.keys.is_empty() || self.radius_m.is_some() || self.window_us.is_some()
    }
}

/// One input and its options.
#[derive(Default)]
pub struct Side {
    pub name: &'static str,
    pub format: Format,
    pub timed: bool,
    pub from: bool,
    pub until: bool,
    pub latest_by: bool,
    pub deletes: bool,
    pub place: Option<PlacePath>,
    pub areas: bool,
    pub lines: bool,
    /// Over the fields `n` and `g`.
    pub keep: Option<Expression>,
    pub require: Option<&'static str>,
    pub lateness_us: Option<i64>,
    pub dedup: Dedup,
    pub docs: Vec<Doc>,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Radius {
    Metres(f64),
    OwnOf(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    Asof,
    Next,
    NearestTime,
    NearestPlace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum JoinType {
    #[default]
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

/// `--track van`.
pub struct Tracking {
    pub dwell_us: Option<i64>,
    pub lost_us: Option<i64>,
}

/// The options of stages 2 and 3.
#[derive(Default)]
pub struct Join {
    pub on: Vec<[&'static str; 2]>,
    pub ignore_case: bool,
    pub pattern_side: Option<usize>,
    pub within_us: Option<i64>,
    pub between_us: Option<(i64, i64)>,
    pub near: Option<Radius>,
    pub inside: bool,
    /// Over `left.n` and `right.n`.
    pub residual: Option<Expression>,
    pub pick: Option<Pick>,
    pub top: Option<usize>,
    pub track: Option<Tracking>,
    pub kind: JoinType,
    pub once: Vec<(usize, &'static str)>,
    pub once_for_us: Option<i64>,
}

impl Join {
    pub fn writes_left_alone(&self) -> bool {
        matches!(self.kind, JoinType::Semi | JoinType::Anti)
    }

    fn flags(&self) -> Vec<String> {
        let mut flags = vec![format!("--type={:?}", self.kind).to_lowercase()];
        flags.extend(self.on.iter().map(|[l, r]| if l == r { format!("--on={l}") } else { format!("--on={l}={r}") }));
        flags.extend(self.ignore_case.then(|| "--ignore-case".into()));
        flags.extend(self.pattern_side.map(|side| ["--match=want=have", "--match=right.want=left.have"][side].into()));
        flags.extend(self.within_us.map(|us| format!("--within={}", duration(us))));
        flags.extend(self.between_us.map(|(low, high)| format!("--between={}..{}", duration(low), duration(high))));
        flags.extend(self.near.map(|radius| match radius {
            Radius::Metres(metres) => format!("--near={metres}m"),
            Radius::OwnOf(side) => format!("--near={}.reach", SIDE_NAMES[side]),
        }));
        flags.extend(self.inside.then(|| "--inside".into()));
        flags.extend(self.residual.map(|expression| format!("--where={}", expression.sql)));
        flags.extend(self.pick.map(|pick| match pick {
            Pick::Asof => "--asof".into(),
            Pick::Next => "--next".into(),
            Pick::NearestTime => "--nearest=time".into(),
            Pick::NearestPlace => "--nearest=place".into(),
        }));
        flags.extend(self.top.map(|count| format!("--top={count}")));
        if let Some(Tracking { dwell_us, lost_us }) = self.track {
            flags.push("--track=van".into());
            flags.extend(dwell_us.map(|us| format!("--dwell={}", duration(us))));
            flags.extend(lost_us.map(|us| format!("--lost={}", duration(us))));
        }
        let once: Vec<_> = self.once.iter().map(|(side, path)| format!("{}.{path}", SIDE_NAMES[*side])).collect();
        flags.extend((!once.is_empty()).then(|| format!("--once={}", once.join(", "))));
        flags.extend(self.once_for_us.map(|us| format!("--once-for={}", duration(us))));
        flags
    }
}

pub struct Case {
    /// One side for `filter`, two for `join`.
    pub sides: Vec<Side>,
    pub join: Option<Join>,
    pub world: World,
    /// Select the ids instead of writing whole documents.
    pub ids_only: bool,
    /// Both sides as one stream, for `join - -`.
    pub mixed: Option<Vec<u8>>,
}

impl Case {
    /// XML sides are told apart by their record element; JSON sides read everything and keep their own.
    pub fn is_split_by_keep(&self) -> bool {
        self.mixed.is_some() && !self.sides[LEFT].format.is_xml()
    }

    pub fn writes_one_document(&self) -> bool {
        self.join.as_ref().is_none_or(Join::writes_left_alone)
    }

    pub fn flags(&self) -> Vec<String> {
        let mut flags = self.join.as_ref().map_or_else(Vec::new, Join::flags);
        for side in &self.sides {
            let prefix = if self.join.is_some() { format!("--{}-", side.name) } else { "--".into() };
            flags.extend(self.input_flags(side).iter().map(|flag| format!("{prefix}{flag}")));
        }
        flags.extend(self.world.planar.then(|| "--planar".into()));
        flags.extend(self.ids_only.then(|| match &self.join {
            None => "--select=id AS l".into(),
            Some(join) if join.writes_left_alone() => "--select=left.id AS l".into(),
            Some(join) if join.track.is_some() => {
                "--select=left.id AS l, right.id AS r, $event AS event, epoch_ms($since) AS since".into()
            }
            Some(_) => "--select=left.id AS l, right.id AS r".into(),
        }));
        flags
    }

    fn input_flags(&self, side: &Side) -> Vec<String> {
        let switches = [
            (side.timed, "time=t"),
            (side.from, "from=starts"),
            (side.until, "until=ends"),
            (side.latest_by, "latest-by=vehicle"),
            (side.deletes, "delete=state = 'gone'"),
            (side.dedup.prefer_last, "dedup-prefer=last"),
        ];
        let mut flags: Vec<String> = switches.iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_string()).collect();
        flags.extend(side.format.is_xml().then(|| format!("record={}", side.record_name())));
        flags.extend(side.place.map(|path| match path {
            PlacePath::Field => "place=p".into(),
            PlacePath::TwoPaths => "place=north,east".into(),
            PlacePath::WholeDocument => "place=.".into(),
        }));
        flags.extend(match (self.is_split_by_keep(), side.keep) {
            (true, Some(keep)) => Some(format!("keep=side = '{}' AND ({})", side.name, keep.sql)),
            (true, None) => Some(format!("keep=side = '{}'", side.name)),
            (false, keep) => keep.map(|keep| format!("keep={}", keep.sql)),
        });
        flags.extend(side.require.map(|path| format!("require={path}")));
        flags.extend(side.lateness_us.map(|us| format!("lateness={}", duration(us))));
        flags.extend(side.dedup.keys.iter().map(|path| format!("dedup-key={path}")));
        flags.extend(side.dedup.radius_m.map(|metres| format!("dedup-radius={metres}m")));
        flags.extend(side.dedup.window_us.map(|us| format!("dedup-window={}", duration(us))));
        flags
    }
}

impl Side {
    pub fn file_name(&self) -> String {
        format!("{}.{}", self.name, self.format.extension())
    }

    pub fn record_name(&self) -> String {
        format!("{}Doc", self.name)
    }
}

fn duration(us: i64) -> String {
    if us % 1_000_000 == 0 { format!("{}s", us / 1_000_000) } else { format!("{}ms", us / 1_000) }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub read: u64,
    pub rejected: u64,
    pub filtered: u64,
    pub late: u64,
    pub duplicates: u64,
    pub passed: u64,
}
