//! Which changes to an operator its state can serve, and what to say of each.

use super::describe::JOIN_TYPES;
use super::description::{Group, Join, Kind, Order};
use super::mapping::positions;
use super::settings::{given, listed, listed_as_set};
use crate::document::units::duration_text;
use crate::message::{Message, Setting, message};
use crate::operator::join::{JoinType, LEFT, RIGHT};

/// Says how something has changed, if it has.
pub fn change(what: impl Into<Message>, old: Option<String>, new: Option<String>) -> Option<Message> {
    let [was, is] = [&old, &new].map(|value| value.as_deref().unwrap_or("not given"));
    (old != new).then(|| message!(what, " was {was}, and is now {is}"))
}

/// What has changed in an operator that goes on.
#[derive(Default)]
pub struct Changes {
    pub notes: Vec<Message>,
    pub calls: Vec<Option<usize>>,
    pub stored_calls: usize,
}

impl Changes {
    /// Notes a change if the state can serve it, and else refuses it for the reason `why`.
    fn allow_if(&mut self, is_served: bool, change: Option<Message>, why: &str) -> Result<(), Message> {
        match change {
            Some(change) if !is_served => return Err(message!(change, "; {why}")),
            change => self.notes.extend(change),
        }
        Ok(())
    }
}

fn forbid(change: Option<Message>, why: &str) -> Result<(), Message> {
    Changes::default().allow_if(false, change, why)
}

pub fn name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Union => "a UNION ALL",
        Kind::Unnest { .. } => "an UNNEST",
        Kind::Limit { .. } => "a LIMIT",
        Kind::Current { .. } => "the current rows",
        Kind::Join(_) => "a join",
        Kind::Group(_) => "a GROUP BY",
        Kind::Order(_) => "an OVER or ORDER BY",
    }
}

/// `stores` is false for a join that looks each document up in a table, and keeps neither.
pub fn compare(old: &Kind, new: &Kind, stores: bool) -> Result<Changes, Message> {
    let mut changes = Changes::default();
    match (old, new) {
        (Kind::Union, Kind::Union) => {}
        (Kind::Unnest { array: old }, Kind::Unnest { array: new }) => {
            forbid(change("UNNEST", Some(old.clone()), Some(new.clone())), "the rows so far are of the old items")?;
        }
        (Kind::Limit { rows: old }, Kind::Limit { rows: new }) => {
            forbid(change("LIMIT", Some(old.to_string()), Some(new.to_string())), "the rest of the old one is stored")?;
        }
        (Kind::Current { rows: old }, Kind::Current { rows: new }) => {
            forbid(change("which rows are kept", Some(old.clone()), Some(new.clone())), "the old ones are stored")?;
        }
        (Kind::Join(old), Kind::Join(new)) => compare_joins(old, new, stores, &mut changes)?,
        (Kind::Group(old), Kind::Group(new)) => compare_groups(old, new, &mut changes)?,
        (Kind::Order(old), Kind::Order(new)) => compare_orders(old, new, &mut changes)?,
        _ => return Err(message!("the rows came of ", name(old), ", and would now come of ", name(new))),
    }
    Ok(changes)
}

pub fn join_type(join: &Join) -> Option<JoinType> {
    JOIN_TYPES.iter().find(|known| known.1 == join.join_type).map(|known| known.0)
}

/// Whether every pair whose times `new` allows, `old` allowed too.
fn is_window_narrowed(old: &Join, new: &Join) -> bool {
    // Two spans are never further apart than their starts.
    let reach_us = new.between_us.map(|[least_us, most_us]| least_us.abs().max(most_us.abs()));
    let is_within = |old_us: i64| [new.within_us, reach_us].into_iter().flatten().any(|new_us| new_us <= old_us);
    let is_between = |old_us: [i64; 2]| new.between_us.is_some_and(|it| old_us[0] <= it[0] && it[1] <= old_us[1]);
    old.within_us.is_none_or(is_within) && old.between_us.is_none_or(is_between)
}

fn compare_joins(old: &Join, new: &Join, stores: bool, changes: &mut Changes) -> Result<(), Message> {
    let of = |what: Message, value: fn(&Join) -> Option<String>| change(what, value(old), value(new));
    let keys = of(Setting::On.into(), |join| listed_as_set(join.keys.clone()));
    changes.allow_if(!stores, keys, "the stored documents are filed under the old keys")?;
    let order = of(message!("the order of ", Setting::On), |join| listed(join.keys.clone())).filter(|_| stores);
    forbid(order, "list the keys as they were")?;

    let why = "the documents were stored for the old condition";
    changes.allow_if(!stores, of(Setting::Pattern.into(), |join| join.pattern.clone()), why)?;
    changes.allow_if(!stores, of(Setting::Inside.into(), |join| given(join.inside)), why)?;
    changes.allow_if(
        !stores,
        of("the match that counts".into(), |join| join.choice.clone().or(Some("each".into()))),
        why,
    )?;

    let writes_no_more = join_type(old).zip(join_type(new)).is_some_and(|(old, new)| {
        let keeps_marks = |side| old.writes_unmatched(side) || !new.writes_unmatched(side);
        old.writes_pairs() && new.writes_pairs() && keeps_marks(LEFT) && keeps_marks(RIGHT)
    });
    let join_type = of(Setting::JoinType.into(), |join| Some(join.join_type.clone()));
    changes.allow_if(!stores || writes_no_more, join_type, "which documents have matched is not stored for that")?;

    let why = "documents that it would match have been forgotten. It can only be narrowed";
    let is_served = !stores || is_window_narrowed(old, new);
    changes.allow_if(is_served, of(Setting::Within.into(), |join| join.within_us.map(duration_text)), why)?;
    let between = |join: &Join| join.between_us.map(|ends_us| ends_us.map(duration_text).join(".."));
    changes.allow_if(is_served, of(Setting::Between.into(), between), why)?;

    let metres =
        |join: &Join| join.cell_radius_m.as_ref().and(join.near.as_ref()?.trim_end_matches('m').parse::<f64>().ok());
    let is_narrowed = metres(old).zip(metres(new)).is_some_and(|(old_m, new_m)| new_m <= old_m);
    let why = "the stored documents are filed by the old radius. A fixed one can be narrowed";
    changes.allow_if(!stores || is_narrowed, of(Setting::Near.into(), |join| join.near.clone()), why)?;

    let why = "the stays so far are of the old one";
    forbid(of(Setting::Track.into(), |join| Some(join.track.as_ref()?.key.clone())), why)?;
    forbid(of("what tells a track's matches apart".into(), |join| Some(join.track.as_ref()?.fence.clone())), why)?;
    changes.notes.extend(of(Setting::Dwell.into(), |join| join.track.as_ref()?.dwell_us.map(duration_text)));
    let lost: fn(&Join) -> Option<String> = |join| join.track.as_ref()?.lost_us.map(duration_text);
    let why = "a key's last document is stored only while it can be lost. Only the duration can change";
    changes.allow_if(lost(old).is_some() == lost(new).is_some(), of(Setting::Lost.into(), lost), why)?;

    let why = "the rows so far are not remembered in that way";
    changes.allow_if(new.once.is_empty(), of(Setting::Once.into(), |join| listed(join.once.clone())), why)?;
    changes.allow_if(new.once.is_empty(), of(Setting::OnceFor.into(), |join| join.once_for_us.map(duration_text)), why)
}

fn compare_groups(old: &Group, new: &Group, changes: &mut Changes) -> Result<(), Message> {
    let of = |what: &str, value: fn(&Group) -> Option<String>| change(what, value(old), value(new));
    forbid(of("GROUP BY", |group| listed(group.keys.clone())), "the stored groups have the old keys")?;
    forbid(of("the WINDOW", |group| Some(group.window.clone())), "the stored groups are of the old windows")?;
    forbid(of("EMIT CHANGES", |group| given(group.emits_changes)), "the groups were stored for the other way")?;
    (changes.calls, changes.stored_calls) = (positions(&new.aggregates, &old.aggregates), old.aggregates.len());
    let aggregates = of("the list of aggregates", |group| listed_as_set(group.aggregates.clone()));
    let why = "the rows so far have not been added to a new one. It can have a query of its own, which starts from now";
    changes.allow_if(!changes.calls.contains(&None), aggregates, why)
}

/// The keys that every call is partitioned by, which pick a row's shard.
fn shared_partition(order: &Order) -> Option<String> {
    let is_shared = |key: &&String| order.calls.iter().all(|call| call.partition.contains(key));
    listed(order.calls.first()?.partition.iter().filter(is_shared).filter(|key| *key != "rowtime()").cloned())
}

fn compare_orders(old: &Order, new: &Order, changes: &mut Changes) -> Result<(), Message> {
    let of = |what: &str, value: fn(&Order) -> Option<String>| change(what, value(old), value(new));
    forbid(
        of("the time at which rows leave", |order| Some(order.release.clone())),
        "rows are waiting for the old one",
    )?;
    if old.limit.is_some() {
        let why = "only the rows that came first are stored";
        forbid(of("LIMIT", |order| order.limit.map(|rows| rows.to_string())), why)?;
        forbid(of("ORDER BY", |order| order.calls.first().map(|it| it.call.clone())), why)?;
    }
    let partition = of("PARTITION BY", shared_partition).filter(|_| shared_partition(old).is_some());
    forbid(partition, "the stored rows are divided by the old keys")?;
    let stored = |call: &super::description::OverCall| old.calls.iter().position(|other| other == call);
    (changes.calls, changes.stored_calls) = (new.calls.iter().map(stored).collect(), old.calls.len());
    let is_served = new.calls.iter().zip(&changes.calls).all(|(call, from)| call.is_rank || from.is_some());
    let calls = of("the list of calls with OVER", |order| listed_as_set(order.calls.iter().map(|it| it.call.clone())));
    let why = "the rows so far are not in a new one's frame. It can have a query of its own, which starts from now";
    changes.allow_if(
        is_served,
        calls.or((!is_served).then(|| "PARTITION BY has its keys in another order".into())),
        why,
    )
}
