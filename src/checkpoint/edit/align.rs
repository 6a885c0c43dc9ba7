//! Has a plan send each record to the shard that the stored job would have sent it to.
//!
//! Keys are hashed in their order, and places go by cells whose width follows the radius. Stored records stay in their
//! shards, so a job that lists its keys in another order, or narrows its radius, goes on with the stored ones.

use super::describe::Describer;
use super::description::{Description, Join, Kind};
use super::terms::Terms;
use crate::plan::{KeyList, Plan};
use crate::spec::Spec;

/// Each list of keys in a job.
fn key_lists(description: &Description) -> Vec<(KeyList, &[String])> {
    let mut lists = Vec::new();
    for (input, source) in description.sources.iter().enumerate() {
        lists.extend([
            (KeyList::Dedup { input }, &source.dedup_keys[..]),
            (KeyList::Watched { input }, &source.watched[..]),
        ]);
    }
    for (&node, operator) in &description.operators {
        match &operator.kind {
            Kind::Join(join) => {
                lists.extend([(KeyList::Join { node }, &join.keys[..]), (KeyList::Once { node }, &join.once[..])]);
            }
            Kind::Group(group) => lists.push((KeyList::Group { node }, &group.keys)),
            Kind::Order(order) => {
                let calls = order.calls.iter().enumerate();
                lists.extend(calls.map(|(call, over)| (KeyList::Partition { node, call }, &over.partition[..])));
            }
            Kind::Union | Kind::Unnest { .. } | Kind::Limit { .. } | Kind::Current { .. } => {}
        }
    }
    lists
}

/// Where in `keys` each of `wanted` is, if they are the same but for their order.
fn permutation(keys: &[String], wanted: &[String]) -> Option<Vec<usize>> {
    let mut unused: Vec<usize> = (0..keys.len()).collect();
    let mut take = |key: &String| Some(unused.remove(unused.iter().position(|&at| keys[at] == *key)?));
    wanted.iter().map(&mut take).collect::<Option<Vec<_>>>().filter(|order| order.len() == keys.len())
}

/// The radius that the stored join with these places has its cells by. Its own radius is the least that will do.
fn cell_radius_m(stored: &Description, places: Vec<&Option<String>>, radius_m: f64) -> Option<f64> {
    let metres = |text: &Option<String>| text.as_ref()?.trim_end_matches('m').parse::<f64>().ok();
    let radii = stored.operators.values().filter_map(|operator| {
        let Kind::Join(join) = &operator.kind else { return None };
        let Join { near, cell_radius_m, .. } = &**join;
        let has_places = operator.layouts.iter().map(|layout| &layout.place).eq(places.iter().copied());
        metres(near).zip(metres(cell_radius_m)).filter(|&(near_m, _)| has_places && near_m >= radius_m)
    });
    radii.min_by(|a, b| a.0.total_cmp(&b.0)).map(|radii| radii.1)
}

/// With nothing stored, a cluster's processes sort their keys, so that they agree however each lists them.
pub fn align(job: &Spec, plan: &mut Plan, stored: Option<&Description>) {
    let own = Describer { job, terms: Terms::new(plan) }.description();
    let stored_lists = stored.map(key_lists).unwrap_or_default();
    for (list, keys) in key_lists(&own) {
        let is_alike = |other: &&(KeyList, _)| std::mem::discriminant(&other.0) == std::mem::discriminant(&list);
        let mut alike = stored_lists.iter().filter(is_alike).map(|other| other.1);
        let mut sorted = keys.to_vec();
        sorted.sort();
        let order = match stored {
            Some(_) if alike.clone().any(|other| other == keys) => None,
            Some(_) => alike.find_map(|other| permutation(keys, other)),
            None => permutation(keys, &sorted).filter(|_| job.cluster.is_some()),
        };
        order.inspect(|order| plan.reorder_keys(list, order));
    }
    for (&node, operator) in &own.operators {
        let (places, planned) = (operator.layouts.iter().map(|layout| &layout.place), &mut plan.nodes[node]);
        if let Some((stored, radius_m)) = stored.zip(planned.cell_radius_m) {
            planned.cell_radius_m = cell_radius_m(stored, places.collect(), radius_m).or(Some(radius_m));
        }
    }
}
