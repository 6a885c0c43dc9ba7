//! What a join asks of a pair of documents.

use super::{InputSpec, Track, stored};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::message::{Mention, Message, Setting, message};
use crate::operator::join::{Choice, JoinType};
use serde::{Deserialize, Serialize};

const MAX_TOP: usize = 10_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JoinOptions {
    /// Values that must be equal: one over the left document, and one over the right.
    pub keys: Vec<[Expr; 2]>,
    pub pattern: Option<Pattern>,
    pub within_us: Option<i64>,
    /// The range of the right time less the left.
    pub between_us: Option<[i64; 2]>,
    pub near: Option<Distance>,
    pub inside: bool,
    /// Over the pair.
    pub condition: Option<Expr>,
    pub choice: Option<Choice>,
    /// How many of the nearest count, if not one.
    pub top: Option<usize>,
    /// What the nearest is judged by, if not by the inputs' own places: one over each document.
    pub places: Option<[Expr; 2]>,
    pub track: Option<Track>,
    /// Whether its inputs' rows can be withdrawn.
    pub takes_changes: bool,
    pub join_type: JoinType,
    /// Over the row. Of rows that agree in all of these, only the first is written.
    pub once: Vec<Expr>,
    pub once_for_us: Option<i64>,
    /// What the sides are called, beside `left` and `right`.
    pub names: Option<[String; 2]>,
}

/// A subtree of one side's document that must accept a subtree of the other's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// The side that has the pattern.
    pub side: usize,
    pub pattern: Expr,
    pub subject: Expr,
}

/// How far apart two places may be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Distance {
    Metres(#[serde(with = "stored::exact")] f64),
    /// Each document of one side has its own.
    Own {
        side: usize,
        radius_m: Expr,
    },
}

impl JoinOptions {
    pub fn uses_time(&self) -> bool {
        self.time_condition().is_some() || self.once_for_us.is_some()
    }

    /// The first setting that compares times.
    fn time_condition(&self) -> Option<Mention> {
        match self.choice {
            _ if self.within_us.is_some() => Some(Setting::Within.into()),
            _ if self.between_us.is_some() => Some(Setting::Between.into()),
            Some(Choice::AsOf) => Some(Setting::AsOf.into()),
            Some(Choice::Next) => Some(Setting::Next.into()),
            Some(Choice::NearestTime) => Some(Setting::Nearest.with("time")),
            _ => None,
        }
    }

    /// The first setting that compares places.
    fn place_condition(&self) -> Option<Mention> {
        match self.choice {
            _ if self.near.is_some() => Some(Setting::Near.into()),
            _ if self.inside => Some(Setting::Inside.into()),
            Some(Choice::NearestPlace) => Some(Setting::Nearest.with("place")),
            _ => None,
        }
    }

    pub fn check_top(&self) -> Result<()> {
        use Setting::*;
        match (self.top, self.choice) {
            (Some(top), _) if !(1..=MAX_TOP).contains(&top) => {
                Err(Error::invalid(Top, message!(Top, " is from 1 to 10,000")))
            }
            (None, _) | (_, Some(Choice::NearestTime | Choice::NearestPlace)) => Ok(()),
            _ => Err(Error::missing(
                Nearest,
                message!(Top, " needs ", Message::either(["place", "time"].map(|by| Nearest.with(by)))),
            )),
        }
    }

    /// A track's rows are its events, so no other type of join has a meaning.
    pub fn check_tracked_type(&self) -> Result<()> {
        use Setting::Track;
        match self.join_type {
            JoinType::Inner | JoinType::Left => Ok(()),
            other => {
                let why =
                    message!(Track, " writes a row when the matches change, which a ", other.name(), " join cannot");
                Err(Error::conflict(Track, Setting::JoinType, why))
            }
        }
    }

    /// Refuses a join of two inputs that has no condition, or whose conditions need what an input lacks.
    pub(super) fn check(&self, inputs: &[InputSpec]) -> Result<()> {
        use Setting::*;
        if matches!(&self.names, Some([left, right]) if left == right) {
            return Err(Error::invalid(Names, message!(Names, " needs two different names")));
        }
        let (timed, placed) = (self.time_condition(), self.place_condition());
        let compares_values = !self.keys.is_empty() || self.pattern.is_some() || self.condition.is_some();
        if timed.is_none() && placed.is_none() && !compares_values {
            let any = Message::either([On, Pattern, Within, Between, Near, Inside, Condition]);
            let why = message!("a join needs a condition: ", any, "; `docjoin patterns LEFT RIGHT` suggests some");
            return Err(Error::missing(On, why));
        }
        self.check_top()?;
        if self.track.is_some() {
            self.check_tracked_type()?;
            let (left, needed) = (&inputs[0], Message::either([inputs[0].own(Time).with("PATH"), ArrivalTime.into()]));
            if !left.options.is_timed() {
                let why = message!(Track, " takes each key's documents in the order of time; give ", needed);
                return Err(Error::missing(left.own(Time), why));
            } else if left.options.latest_by.is_some() {
                let why = " already takes each key's documents in turn; give only ";
                return Err(Error::conflict(Track, LatestBy, message!(Track, why, inputs[1].own(LatestBy))));
            }
        }
        for input in inputs {
            let lacks = |condition: &Mention, needed: Setting| {
                let (what, role) = (needed.name(), &input.role);
                let remedy = Message::either([needed.with("PATH"), input.own(needed).with("PATH")]);
                let why = format!(" needs each document's {what}, and the {role} input has none; name it with ");
                Err(Error::missing(input.own(needed), message!(condition.clone(), why, remedy)))
            };
            match (&timed.clone().or(self.once_for_us.map(|_| OnceFor.into())), &placed) {
                (Some(condition), _) if !input.options.is_timed() => return lacks(condition, Time),
                (_, Some(condition)) if input.options.place.is_empty() => return lacks(condition, Place),
                _ if input.options.latest_by.is_some() && timed.is_none() => {
                    let why = " needs a time condition; for the document in force, add ";
                    return Err(Error::missing(Within, message!(LatestBy, why, Within.with("0s"))));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
