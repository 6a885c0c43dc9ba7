//! Makes the description of a job from its spec and its plan.

use super::description::{
    Address, Description, Feed, Field, Group, Join, Kind, Layout, Operator, Order, OverCall, Query, Slot, Source,
    Track, VERSION,
};
use super::settings::{self, DEDUP, FILTERING, READING, listed};
use super::terms::{SIDES, Terms, subtree};
use crate::connect::Location;
use crate::document::equality::Case;
use crate::document::time::zone_name;
use crate::document::units::duration_text;
use crate::expr::{Expr, Root};
use crate::operator;
use crate::operator::changes::Current;
use crate::operator::join::{Choice, Conditions, JoinType, LEFT, Near, RIGHT};
use crate::operator::window::{Release, Window};
use crate::plan::{self, Dissector, Port};
use crate::render::{Fragment, Piece};
use crate::spec::{OutputOptions, Spec};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub const JOIN_TYPES: [(JoinType, &str); 6] = [
    (JoinType::Inner, "inner"),
    (JoinType::Left, "left"),
    (JoinType::Right, "right"),
    (JoinType::Full, "full"),
    (JoinType::Semi, "semi"),
    (JoinType::Anti, "anti"),
];

fn conjuncts(condition: &Option<Expr>) -> Vec<String> {
    condition.iter().flat_map(Expr::canonical_conjuncts).collect()
}

/// The place that a join compares of a side's records.
pub fn place_of(dissector: &Dissector) -> Option<String> {
    let place = dissector.compared_place.as_ref().map_or(&dissector.place[..], std::slice::from_ref);
    listed(place.iter().map(Expr::canonical)).filter(|_| dissector.is_placed)
}

pub struct Describer<'d> {
    pub job: &'d Spec,
    pub terms: Terms<'d>,
}

impl Describer<'_> {
    pub fn description(&self) -> Description {
        let (job, plan) = (self.job, self.terms.plan);
        let outputs = job.steps.iter().enumerate().filter_map(|(node, step)| Some((node, step.output.as_ref()?)));
        Description {
            version: VERSION,
            sources: plan.sources.iter().map(|source| self.source(source)).collect(),
            nodes: plan.nodes.len(),
            operators: (0..plan.nodes.len()).filter_map(|node| Some((node, self.operator(node)?))).collect(),
            queries: outputs.filter_map(|(node, output)| self.query(node, output)).collect(),
            times: plan.nodes.iter().flat_map(|node| &node.consumers).flat_map(|it| self.times(it.port)).collect(),
            zone: zone_name(job.session_zone()),
            rejects: job.rejects.as_deref().map(|path| self.file(path)),
            duplicates: job.duplicates.as_deref().map(|path| self.file(path)),
        }
    }

    /// What the rows that come to a port have as their spans, if not their own.
    fn times(&self, port: Port) -> Vec<String> {
        let retiming = self.terms.plan.dissector(port).into_iter().flat_map(|dissector| &dissector.retiming);
        retiming.map(|time| self.terms.at_port(port, time).canonical()).collect()
    }

    /// An output file, by the name that is the same in every process of a cluster.
    fn file(&self, path: &Path) -> Address {
        Address::of(self.job.rank_templates.get(path).map_or(path, PathBuf::as_path))
    }

    fn source(&self, source: &plan::SourcePlan) -> Source {
        let (input, dissector) = (&self.job.inputs[source.number], &source.dissector);
        let address = |location: &Location| match location {
            Location::Path(path) => Address::of(path),
            other => Address::named(other.name()),
        };
        let setting = |&setting| Some((setting, settings::value(self.job, source, setting)?));
        let settings = READING.iter().chain(&DEDUP).chain(&FILTERING).filter_map(setting);
        let read = dissector.conditions().into_iter().chain(dissector.fields().map(|field| &field.expr));
        let parent_paths = read.flat_map(Expr::paths).filter(|path| matches!(path.root, Root::Parent(_)));
        let parent_paths = parent_paths.map(|path| Expr::Path(path.clone()).canonical());
        Source {
            name: input.role.clone(),
            addresses: input.input.locations().map(address).collect(),
            is_table: input.is_table,
            settings: settings.map(|(setting, value)| (setting.name().into(), value)).collect(),
            dedup_keys: dissector.dedup_keys.iter().map(Expr::canonical).collect(),
            columns: dissector.columns.iter().map(|column| column.name.clone()).collect(),
            watched: dissector.watched.iter().map(|path| Expr::Path(path.clone()).canonical()).collect(),
            parent_paths: BTreeSet::from_iter(parent_paths).into_iter().collect(),
            held: source.rules.prefer_last.then(|| self.layout(source.port, &self.terms.dissector(source.port))),
        }
    }

    /// `dissector` has terms over what comes to `port`.
    pub fn layout(&self, port: Port, dissector: &Dissector) -> Layout {
        let value = |term: &Expr| Slot::Value { value: term.canonical(), read_as: self.terms.read_as(term) };
        let mut slots: Vec<Slot> = dissector.keys.iter().map(|key| value(&key.0)).collect();
        for slot in &dissector.slots {
            match slot {
                plan::Slot::Value(term) => slots.push(value(term)),
                plan::Slot::Place(term) => slots.push(Slot::Place { value: term.canonical() }),
                plan::Slot::Radius(term) => slots.push(Slot::Radius { value: term.canonical() }),
                plan::Slot::Pattern(term) => slots.extend([Slot::Terms { is_pattern: true }, value(term)]),
                plan::Slot::Subject(term) => slots.extend([Slot::Terms { is_pattern: false }, value(term)]),
                plan::Slot::Fragment(fragment) => {
                    let fields = fragment.fields().iter().map(|field| Field {
                        name: field.name.clone(),
                        value: field.expr.canonical(),
                        source: field.expr.paths().first().and_then(|path| self.terms.source_of(port, path)),
                    });
                    let (spelling, is_row) = (dissector.encoding.into(), matches!(fragment, Fragment::Alone(_)));
                    slots.push(Slot::Fragment { spelling, is_row, fields: fields.collect() });
                }
            }
        }
        Layout {
            has_times: dissector.is_timed && self.job.steps[port.node].edges[port.side].is_timed,
            place: place_of(dissector),
            keys: dissector.keys.len(),
            slots,
            selection: conjuncts(&dissector.selection),
            guard: conjuncts(&dissector.guard),
        }
    }

    fn operator(&self, node: usize) -> Option<Operator> {
        let (terms, planned) = (&self.terms, &self.terms.plan.nodes[node]);
        let ports = || (0..planned.feeds.len()).map(|side| Port { node, side });
        let sides: Vec<Dissector> = ports().map(|port| terms.dissector(port)).collect();
        let kind = match &planned.operator {
            _ if terms.only_passes(node) => return None,
            operator::Operator::Pass => Kind::Union,
            operator::Operator::Unnest => Kind::Unnest { array: terms.texts(node, &[0]).concat() },
            operator::Operator::Limit(rows) => Kind::Limit { rows: *rows },
            operator::Operator::Current(current) => Kind::Current {
                rows: match *current {
                    Current::Latest { key, .. } => format!("the latest by {}", terms.texts(node, &[key]).concat()),
                    Current::Net { by_time: true } => "those of each window that stand".into(),
                    Current::Net { by_time: false } => "those that stand".into(),
                },
            },
            operator::Operator::Join(conditions) => Kind::Join(Box::new(self.join(node, conditions, &sides))),
            operator::Operator::Group(grouping) => Kind::Group(Group {
                keys: terms.texts(node, &grouping.keys),
                key_layout: self.layout(Port { node, side: LEFT }, &terms.group_keys(node, &grouping.keys)),
                aggregates: grouping.aggregates.iter().map(|call| terms.aggregate(node, call)).collect(),
                window: if grouping.is_distinct { "each first row".into() } else { window_text(grouping.window) },
                emits_changes: grouping.emits_changes,
            }),
            operator::Operator::Order(ordering) => {
                let calls = ordering.analytics.iter().map(|call| OverCall {
                    call: terms.analytic(node, call),
                    partition: terms.texts(node, &call.partition),
                    is_rank: call.sorts(),
                });
                Kind::Order(Order {
                    release: release_text(ordering.release)
                        + if ordering.leads() { ", once a later row has come" } else { "" },
                    calls: calls.collect(),
                    limit: ordering.limit.or(ordering.greatest_rank.map(|greatest| greatest.1.unsigned_abs())),
                })
            }
        };
        let layouts = ports().zip(&sides).map(|(port, side)| self.layout(port, side)).collect();
        Some(Operator {
            kind,
            feeds: ports().map(|port| terms.feed(port)).collect(),
            layouts,
            revises: planned.operator.revises(),
        })
    }

    fn join(&self, node: usize, conditions: &Conditions, sides: &[Dissector]) -> Join {
        let (terms, planned) = (&self.terms, &self.terms.plan.nodes[node]);
        let keys = sides[LEFT].keys.iter().zip(&sides[RIGHT].keys).map(|((left, case), (right, _))| {
            let manner = if *case == Case::Exact { "" } else { " in any case" };
            format!("{} = {}{manner}", left.canonical(), right.canonical())
        });
        let subtree = |side: usize| Some(subtree(&sides[side])?.clone().qualified(SIDES[side]).canonical());
        let once = planned.once.iter().flat_map(|once| &once.values);
        let top = conditions.top.map_or(String::new(), |top| format!(" {top}"));
        Join {
            track: conditions.tracking.as_ref().map(|tracking| Track {
                key: terms.slot(Port { node, side: LEFT }, tracking.key_slot).canonical(),
                fence: terms.slot(Port { node, side: RIGHT }, tracking.fence_slot).canonical(),
                dwell_us: tracking.dwell_us,
                lost_us: tracking.lost_us,
            }),
            join_type: JOIN_TYPES.iter().filter(|known| known.0 == conditions.join_type).map(|known| known.1).collect(),
            keys: keys.collect(),
            pattern: conditions
                .pattern_side
                .and_then(|side| Some(format!("{} = {}", subtree(side)?, subtree(1 - side)?))),
            choice: conditions.choice.map(|choice| match choice {
                Choice::AsOf => "the latest".into(),
                Choice::Next => "the next".into(),
                Choice::NearestTime => format!("the nearest{top} in time"),
                Choice::NearestPlace => format!("the nearest{top} in place"),
            }),
            within_us: conditions.within_us,
            between_us: conditions.between_us,
            near: conditions.near.map(|near| match near {
                Near::Fixed(radius) => format!("{}m", radius.metres),
                Near::Own { side, slot } => terms.over_rows(node, &Expr::Slot { side, index: slot }).canonical(),
            }),
            cell_radius_m: planned.cell_radius_m.map(|radius_m| radius_m.to_string()),
            inside: conditions.inside,
            keeps_latest_only: conditions.keeps_latest_only(),
            once: once.map(|value| terms.over_rows(node, value).canonical()).collect(),
            once_for_us: planned.once.as_ref().and_then(|once| once.tolerances.window_us),
        }
    }

    fn query(&self, node: usize, output: &OutputOptions) -> Option<Query> {
        let (terms, row) = (&self.terms, self.terms.plan.nodes[node].row.as_ref()?);
        let mut fields = Vec::new();
        for piece in &row.pieces {
            let (fragment, port) = match piece {
                Piece::Computed(fragment) => (fragment, None),
                &Piece::Slot { side, index } => {
                    let port = Port { node, side };
                    (terms.plan.dissector(port)?.fragment_at(index)?, Some(port))
                }
            };
            let term = |expr| match port {
                Some(port) => terms.seen_from(node, port.side, terms.at_port(port, expr)),
                None => terms.over_rows(node, expr),
            };
            fields.extend(fragment.fields().iter().map(|field| (field.name.clone(), term(&field.expr).canonical())));
        }
        let geometry = row.features.iter().flat_map(|features| &features.geometry);
        fields.extend(geometry.map(|geometry| ("geometry".into(), terms.over_rows(node, geometry).canonical())));
        let address = |path: &Path| match output.stored {
            Some(_) => Address::named(path.to_string_lossy().into()),
            None => self.file(path),
        };
        Some(Query {
            node,
            target: output.target.as_deref().map(address),
            spelling: row.encoding.into(),
            is_geojson: row.features.is_some(),
            key: row.key.as_ref().map(|key| terms.over_rows(node, key).canonical()),
            fields,
            conditions: conjuncts(&Expr::all(terms.conditions[node].iter().map(|it| it.term.clone()).collect())),
            feed: if terms.only_passes(node) { terms.feed(Port { node, side: LEFT }) } else { Feed::Operator(node) },
        })
    }
}

fn window_text(window: Window) -> String {
    match window {
        Window::None => "the whole input".into(),
        Window::Hopping { size_us, advance_us } if size_us == advance_us => {
            format!("tumbling {}", duration_text(size_us))
        }
        Window::Hopping { size_us, advance_us } => {
            format!("hopping {} by {}", duration_text(size_us), duration_text(advance_us))
        }
        Window::Session { gap_us } => format!("session {}", duration_text(gap_us)),
        other => other.to_string(),
    }
}

fn release_text(release: Release) -> String {
    match release {
        Release::AtOnce => "at once".into(),
        Release::ByWatermark => "by the watermark".into(),
        Release::ByWindow(size_us) => format!("after each window of {}", duration_text(size_us)),
        Release::AtEnd => "at the end".into(),
        Release::AtEachChange => "at each change".into(),
    }
}
