//! Walks a stored query and an edited one from their sinks back to their sources, and pairs what they are made of.

use super::convert::{Conversion, Misfit, Readings};
use super::derive::{Deriver, Lacking, implies};
use super::describe::Describer;
use super::description::{Address, Description, Feed, Field, Kind, Layout, Operator, Source, Spelling};
use super::mapping::{Convert, Mapping, OperatorMapping, SourceMapping, positions};
use super::operators::{self, change};
use super::settings::{DEDUP, FILTERING, READING, listed};
use super::stored_input::StoredInput;
use super::terms::SIDES;
use crate::document::record::{RETIRED, UNMATCHABLE};
use crate::error::{Error, ErrorKind};
use crate::expr::{Expr, Fact, Root};
use crate::format::Format;
use crate::message::{Message, Setting, message};
use crate::operator::Operator::{Group, Order};
use crate::operator::join::{LEFT, RIGHT};
use crate::operator::window::Release;
use crate::plan::{Dissector, Port};
use crate::render::Piece;
use std::sync::Arc;

pub struct Matcher<'m> {
    pub old: &'m Description,
    /// By stored input.
    pub inputs: &'m [StoredInput],
    pub new: &'m Description,
    pub describer: &'m Describer<'m>,
}

/// The error for an edit that cannot go on. `store` is the setting that says where the checkpoints are.
pub fn refusal(difference: Message, store: Setting) -> Error {
    let remedy = message!("Run the job as it was, or start it again with another ", store);
    Error::of(ErrorKind::State, message!("the checkpoint cannot serve this job: ", difference, ". ", remedy))
}

fn addresses(source: &Source) -> Option<String> {
    listed(source.addresses.iter().map(|address: &Address| address.name.clone()))
}

impl Matcher<'_> {
    pub fn store(&self) -> Setting {
        let has_warehouse = self.describer.job.state.as_ref().is_some_and(|state| state.warehouse.is_some());
        if has_warehouse { Setting::Warehouse } else { Setting::State }
    }

    /// Adds to `mapping` that `new` continues `old`, and so for all that feed them; or says what stands in the way.
    pub fn pair(&self, old: Feed, new: Feed, mapping: &mut Mapping) -> Result<(), Message> {
        let name = |description: &Description, feed| match feed {
            Feed::Source(input) => addresses(&description.sources[input]).unwrap_or_default(),
            Feed::Operator(node) => operators::name(&description.operators[&node].kind).into(),
        };
        let (from, taken) = match (old, new) {
            (Feed::Source(from), Feed::Source(input)) => match &mapping.sources[input] {
                None => return self.pair_sources(from, input, mapping),
                Some(known) => (from, known.from),
            },
            (Feed::Operator(from), Feed::Operator(node)) => match &mapping.operators[node] {
                None => return self.pair_operators(from, node, mapping),
                Some(known) => (from, known.from),
            },
            _ => {
                return Err(message!(
                    "rows came of ",
                    name(self.old, old),
                    ", and would now come of ",
                    name(self.new, new)
                ));
            }
        };
        let merged = message!(name(self.new, new), " was there twice, each with a state of its own, and is now shared");
        if from == taken { Ok(()) } else { Err(merged) }
    }

    /// How to speak of an input's option.
    fn option(&self, input: usize, setting: Setting) -> Message {
        let (job, name) = (self.describer.job, &self.new.sources[input].name);
        match setting {
            Setting::IgnoreCase | Setting::Array => setting.into(),
            _ if job.wording.is_script() => message!(setting, " of {name}"),
            _ => setting.of(name).into(),
        }
    }

    pub fn pair_sources(&self, from: usize, input: usize, mapping: &mut Mapping) -> Result<(), Message> {
        let (old, new) = (&self.old.sources[from], &self.new.sources[input]);
        let subject = if new.name == "input" { "the input".into() } else { format!("the input {}", new.name) };
        let kind = |source: &Source| Some(if source.is_table { "a table" } else { "a stream" }.into());
        let moved = change(&subject, addresses(old), addresses(new)).filter(|_| old.addresses != new.addresses);
        moved.or(change(&subject, kind(old), kind(new))).map_or(Ok(()), Err)?;
        if mapping.sources.iter().flatten().any(|other| other.from == from) && !new.is_table {
            return Err(message!("{subject} was read once for several queries, and is now declared twice"));
        }
        let changes = |settings: &[Setting]| -> Vec<Message> {
            let value = |source: &Source, setting: Setting| source.settings.get(setting.name()).cloned();
            settings.iter().filter_map(|&it| change(self.option(input, it), value(old, it), value(new, it))).collect()
        };
        let forbid =
            |changes: Vec<Message>, why| changes.first().map_or(Ok(()), |first| Err(message!(first, "; ", why)));
        forbid(changes(&READING), "the documents so far were read in the old way")?;
        let dedups = DEDUP.iter().any(|setting| new.settings.contains_key(setting.name()));
        if dedups || old.held.is_some() {
            let order =
                change("the order of the dedup keys", listed(old.dedup_keys.clone()), listed(new.dedup_keys.clone()));
            forbid(
                changes(&DEDUP).into_iter().chain(order).collect(),
                "the documents so far are not remembered in that way",
            )?;
        }
        mapping.notes.extend(changes(&DEDUP).into_iter().chain(changes(&FILTERING)));

        let is_read =
            |path: &&String| old.parent_paths.iter().any(|read| *path == read || path.starts_with(&format!("{read}.")));
        if let Some(path) = new.parent_paths.iter().find(|path| !is_read(path) && self.inputs[from].is_in_envelope) {
            return Err(message!("{subject} was left inside an envelope, whose {path} was not kept"));
        }
        let (columns, watched) = (positions(&new.columns, &old.columns), positions(&new.watched, &old.watched));
        mapping.sources[input] = Some(SourceMapping { from, held: None, columns, watched });
        if let Some(stored) = old.held.as_ref().filter(|_| !new.is_table) {
            let port = self.describer.terms.plan.sources[input].port;
            let wanted = self.describer.terms.dissector(port);
            // A record that no longer counts must stay for a later duplicate to replace, if anything will drop it.
            let dropped_marks = if wanted.selection.is_some() { 0 } else { RETIRED };
            let held =
                self.convert((stored, port, &wanted), dropped_marks, "documents that wait for a duplicate", mapping)?;
            mapping.sources[input].iter_mut().for_each(|source| source.held = held.clone());
        }
        Ok(())
    }

    fn pair_operators(&self, from: usize, node: usize, mapping: &mut Mapping) -> Result<(), Message> {
        let (old, new) = (&self.old.operators[&from], &self.new.operators[&node]);
        let (terms, planned) = (&self.describer.terms, &self.describer.terms.plan.nodes[node]);
        let keeps_right = |operator: &Operator| match &operator.kind {
            Kind::Join(join) => operators::join_type(join).is_some_and(|join_type| join_type.writes_unmatched(RIGHT)),
            _ => false,
        };
        let keeps_table = planned.table.is_some() && (keeps_right(old) || keeps_right(new));
        let is_alike = std::mem::discriminant(&old.kind) == std::mem::discriminant(&new.kind);
        let known_notes = mapping.notes.len();
        for (&old, &new) in old.feeds.iter().zip(&new.feeds).filter(|_| is_alike) {
            self.pair(old, new, mapping)?;
        }
        let changes = operators::compare(&old.kind, &new.kind, planned.table.is_none() || keeps_table)?;
        let mut own = OperatorMapping {
            from,
            calls: changes.calls,
            stored_calls: changes.stored_calls,
            ..OperatorMapping::default()
        };
        let port = |side| Port { node, side };
        match (&old.kind, &planned.operator, planned.conditions()) {
            // A withdrawal finds its row by that row's bytes.
            _ if new.revises && (old.revises, &old.kind, &old.layouts) == (true, &new.kind, &new.layouts) => {}
            _ if old.revises || new.revises => {
                let change = changes.notes.last().cloned().unwrap_or("other values are read or kept".into());
                return Err(message!(change, "; what is made of changes must be kept as it was"));
            }
            (_, _, Some(_)) if keeps_table => {
                let (was, is) = (old.feeds[RIGHT], new.feeds[RIGHT]);
                let is_same_table = matches!((was, is), (Feed::Source(was), Feed::Source(is))
                    if self.old.sources[was].settings == self.new.sources[is].settings);
                if !is_same_table || old.layouts[RIGHT] != new.layouts[RIGHT] || !changes.notes.is_empty() {
                    let change = changes.notes.iter().chain(&mapping.notes[known_notes..]).next_back().cloned();
                    let change = change.unwrap_or("other fields of the table are read".into());
                    return Err(message!(change, "; a right or full join's table must be kept as it was loaded"));
                }
            }
            (_, _, Some(conditions)) if planned.table.is_some() && conditions.tracking.is_none() => {}
            (Kind::Join(join), _, Some(conditions)) => {
                for side in [LEFT, RIGHT] {
                    let (wanted, stored) = (terms.dissector(port(side)), &old.layouts[side]);
                    let is_stricter = conditions.residual.is_some() || !follows(&wanted, stored);
                    if side == RIGHT && join.keeps_latest_only && is_stricter {
                        let why =
                            "only the latest right document of each key is stored, and an earlier one may now match";
                        return Err(message!(Setting::Condition, " has a new condition; {why}"));
                    }
                    // A version must stay to end the one before it, an outer side to be written as unmatched, and a track's to exit.
                    let dropped_marks = match () {
                        () if wanted.has_successors => 0,
                        () if conditions.join_type.writes_unmatched(side) || conditions.tracking.is_some() => RETIRED,
                        () => RETIRED | UNMATCHABLE,
                    };
                    let what = format!("stored {} documents", SIDES[side]);
                    own.records[side] = self.convert((stored, port(side), &wanted), dropped_marks, &what, mapping)?;
                }
            }
            (Kind::Group(group), Group(grouping), _) => {
                let wanted = terms.group_keys(node, &grouping.keys);
                own.check_keys = self.convert((&group.key_layout, port(LEFT), &wanted), 0, "stored groups", mapping)?;
            }
            (Kind::Order(order), Order(ordering), _) if ordering.release != Release::AtOnce || ordering.leads() => {
                let sides = (&old.layouts[LEFT], port(LEFT), &terms.dissector(port(LEFT)));
                if order.limit.is_some() && !follows(sides.2, sides.0) {
                    let why = "only the rows that came first are stored, and others may now take their places";
                    return Err(message!(Setting::Condition, " has a new condition; {why}"));
                }
                own.records[LEFT] = self.convert(sides, RETIRED, "rows that wait for their turn", mapping)?;
            }
            _ => {}
        }
        mapping.notes.extend(changes.notes);
        mapping.operators[node] = Some(own);
        Ok(())
    }

    /// Whether anything depends on the times of a node's records. Their sequence alone may be asked for too.
    fn reads_times(&self, node: usize) -> bool {
        let planned = &self.describer.terms.plan.nodes[node];
        let reads = |expr: &Expr| expr.paths().iter().any(|path| path.root == Root::Fact(Fact::Time));
        let computed = planned.row.iter().flat_map(|row| &row.pieces);
        let mut fields = computed.flat_map(|piece| if let Piece::Computed(it) = piece { it.fields() } else { &[] });
        let is_read_later = |later: &crate::plan::Consumer| {
            let (dissector, fields) = (&later.dissector, later.dissector.fields().map(|field| &field.expr));
            dissector.conditions().into_iter().chain(fields).any(reads)
                || (later.is_timed && self.reads_times(later.port.node))
        };
        planned.waits_for_watermark()
            || planned.conditions().is_some_and(|conditions| conditions.uses_time())
            || fields.any(|field| reads(&field.expr))
            || planned.row.iter().flat_map(|row| &row.key).any(reads)
            || planned.consumers.iter().any(is_read_later)
    }

    fn readings(&self, mapping: &Mapping) -> Readings {
        let (job, terms) = (self.describer.job, &self.describer.terms);
        let decimal = |from: usize| {
            let input = mapping.sources.iter().position(|source| source.as_ref().is_some_and(|it| it.from == from));
            input.and_then(|input| job.inputs[input].options.decimal).or(self.inputs[from].marks.only())
        };
        let conventions = terms.plan.sources.iter().zip(&mapping.sources).flat_map(|(source, mapped)| {
            let stored = mapped.as_ref().map(|it| self.inputs[it.from].conventions.with_columns(&it.columns));
            stored.unwrap_or_default().of_columns(&source.dissector).collect::<Vec<_>>()
        });
        Readings {
            sources: self.inputs.iter().enumerate().map(|(from, input)| (input.format, decimal(from))).collect(),
            columns: terms.columns().cloned().collect(),
            conventions: conventions.collect(),
            arrays: job.arrays.clone(),
        }
    }

    /// How to make the records that are `wanted` at a port from those that are `stored`, which `what` names.
    fn convert(
        &self,
        (stored, port, wanted): (&Layout, Port, &Dissector),
        dropped_marks: u8,
        what: &str,
        mapping: &Mapping,
    ) -> Result<Option<Convert>, Message> {
        let layout = self.describer.layout(port, wanted);
        if layout.has_times && !stored.has_times && self.reads_times(port.node) {
            return Err(message!("the {what} lack their times, which the job now needs"));
        } else if (&layout.slots, &layout.place, layout.keys) == (&stored.slots, &stored.place, stored.keys)
            && layout.selection == stored.selection
            && layout.guard == stored.guard
        {
            return Ok(None);
        }
        let is_readable = |spelling: Spelling, field: &Field| {
            let input = field.source.and_then(|from| self.inputs.get(from));
            let has_both_marks = input.is_some_and(|input| input.marks.only().is_none() && input.marks.has_comma());
            // XML and CSV make text of a number, which only shows in another format.
            let keeps_types = matches!(spelling, Spelling::Json | Spelling::Bson | Spelling::Packed)
                || spelling.format() == Spelling::from(wanted.encoding).format()
                || input.is_some_and(|input| input.format == Some(spelling.format()));
            keeps_types && !has_both_marks && !["::decimal(", "::text("].iter().any(|cast| field.value.contains(cast))
        };
        let has_plain_places = self.inputs.iter().all(|input| input.format != Some(Format::Xml));
        let (terms, prepared) = (&self.describer.terms, Vec::new());
        let deriver = Deriver { stored, terms, is_readable: &is_readable, has_plain_places, prepared };
        let conversion =
            Conversion::new(deriver, wanted, self.readings(mapping), dropped_marks).map_err(|Lacking(term)| {
                let conditions = wanted.selection.iter().chain(&wanted.guard).flat_map(Expr::paths);
                let lack = message!("the {what} lack ", term.canonical(), ", which the job now reads");
                match term.as_path().is_some_and(|path| conditions.into_iter().any(|read| read == path)) {
                    true => message!(lack, " in a condition; to judge only the documents to come, use ", Setting::Keep),
                    false => lack,
                }
            })?;
        let (what, store) = (what.to_owned(), self.store());
        Ok(Some(Arc::new(move |record, out| {
            conversion.apply(record, out).map_err(|misfit| {
                let difference = match misfit {
                    Misfit::Unreadable(value) => message!("the {what} have {value} only as the output spells it"),
                    Misfit::Key(key) => {
                        message!("the {what} have the key {key}, which the job would now read otherwise")
                    }
                    Misfit::Unwritable(why) => message!("one of the {what} cannot be written: ", why),
                };
                refusal(difference, store)
            })
        })))
    }
}

/// Whether every stored record meets the conditions on its side.
fn follows(wanted: &Dissector, stored: &Layout) -> bool {
    let known = [&stored.selection[..], &stored.guard].concat();
    let conjuncts = wanted.selection.iter().chain(&wanted.guard).cloned().flat_map(Expr::into_conjuncts);
    conjuncts.into_iter().all(|conjunct| implies(&known, &conjunct))
}
