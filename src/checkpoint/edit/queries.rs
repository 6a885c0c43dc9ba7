//! Finds which stored query each of the edited job's continues: the one with its target, or else one that can serve it.

use super::description::{Address, Feed, Query, Spelling};
use super::mapping::{Mapping, OperatorMapping, SourceMapping};
use super::matcher::Matcher;
use super::operators::change;
use super::settings::listed;
use crate::message::{Message, Setting, message};

fn target(query: &Query) -> String {
    query.target.as_ref().map_or("standard output".into(), |target| target.name.clone())
}

fn spelling(query: &Query) -> Option<String> {
    Some(match query.spelling {
        Spelling::Csv { delimiter, is_raw, .. } => {
            format!("{}csv with '{}'", if is_raw { "raw " } else { "" }, delimiter.escape_ascii())
        }
        Spelling::Packed => "parquet or arrow".into(),
        _ if query.is_geojson => "geojson".into(),
        other => other.format().name().into(),
    })
}

fn fields(query: &Query) -> Option<String> {
    let field = |(name, value): &(String, String)| match value.rsplit('.').next() {
        last if name.is_empty() || last == Some(name) || name == value => value.clone(),
        _ => format!("{value} AS {name}"),
    };
    listed(query.fields.iter().map(field))
}

/// Refuses rows that cannot follow those that an output has.
fn check_output(old: &Query, new: &Query) -> Result<(), Message> {
    let name = target(new);
    if let Some(change) = change(message!("the format of {name}"), spelling(old), spelling(new)) {
        return Err(message!(change, "; write to another output"));
    }
    let columns = |query: &Query| match query.spelling {
        // Its columns are whatever its fields have.
        Spelling::Csv { has_leaves: true, .. } => fields(query),
        Spelling::Csv { .. } => listed(query.fields.iter().map(|field| field.0.clone())),
        _ => None,
    };
    // A column with no name of its own is called as it was typed, and keeps its heading if only that has changed.
    let bare = |field: &(String, String)| (field.0.replace(' ', "").to_lowercase(), field.1.clone());
    let is_respelt = old.fields.iter().map(bare).eq(new.fields.iter().map(bare))
        && old
            .fields
            .iter()
            .zip(&new.fields)
            .all(|(old, new)| old.0 == new.0 || old.0.contains(['(', ' ']) || new.0.contains(' '));
    let columns = change(message!("the header of {name}"), columns(old), columns(new)).filter(|_| !is_respelt);
    columns.map_or(Ok(()), |change| Err(message!(change, "; for other columns, write to another file")))
}

impl Matcher<'_> {
    /// The mapping of a job that is the stored one in every part.
    fn unchanged(&self) -> Mapping {
        let each = |count: usize| (0..count).map(Some).collect::<Vec<_>>();
        let source = |(from, source): (usize, &super::description::Source)| {
            Some(SourceMapping {
                from,
                held: None,
                columns: each(source.columns.len()),
                watched: each(source.watched.len()),
            })
        };
        let nodes = &self.describer.terms.plan.nodes;
        let operator = |from: usize| {
            let stored_calls = nodes[from].calls();
            Some(OperatorMapping { from, calls: each(stored_calls), stored_calls, ..OperatorMapping::default() })
        };
        Mapping {
            sources: self.new.sources.iter().enumerate().map(source).collect(),
            operators: (0..nodes.len()).map(operator).collect(),
            sinks: each(nodes.len()),
            rejects: true,
            duplicates: true,
            ..Mapping::default()
        }
    }

    /// Says what stands in the way, if the stored state cannot serve the job. With `has_ranks`, either job is a
    /// cluster, whose processes may each name their own files.
    pub fn mapping(&self, has_ranks: bool) -> Result<Mapping, Message> {
        let (old, new, nodes) = (self.old, self.new, self.describer.terms.plan.nodes.len());
        if old == new {
            return Ok(self.unchanged());
        }
        let times = |job: &super::Description| listed(job.times.iter().cloned());
        if let Some(change) = change("what rows are joined or windowed by", times(old), times(new)) {
            return Err(change);
        }
        let mut mapping = Mapping {
            sources: vec![None; new.sources.len()],
            operators: vec![None; nodes],
            sinks: vec![None; nodes],
            rejects: true,
            duplicates: true,
            is_replanned: true,
            notes: Vec::new(),
        };
        let (mut lost, mut gained): (Vec<&Query>, Vec<&Query>) = (old.queries.iter().collect(), Vec::new());
        for query in &new.queries {
            match lost.iter().position(|stored| stored.target == query.target) {
                Some(at) => self.pair_queries(lost.remove(at), query, &mut mapping)?,
                None => gained.push(query),
            }
        }
        let (mut difference, mut moved) = (None, Vec::new());
        // Of queries that could continue one state, the most alike should.
        let unlikeness = |old: &Query, new: &Query| (old.conditions != new.conditions, old.fields != new.fields);
        gained.sort_by_key(|query| lost.iter().map(|stored| unlikeness(stored, query)).min());
        gained.retain(|&query| {
            lost.sort_by_key(|stored| unlikeness(stored, query));
            let mut trial = |stored: &&Query| {
                let mut trial = mapping.clone();
                let paired = self.pair_queries(stored, query, &mut trial);
                paired.map(|()| mapping = trial).map_err(|why| difference.get_or_insert(why).clone()).is_ok()
            };
            lost.iter().position(&mut trial).map(|at| moved.push((lost.remove(at), query))).is_none()
        });
        // With no query in common it is another job, and its state must not be thrown away for a slip in a path.
        if let Some(difference) = difference.filter(|_| lost.len() == old.queries.len()) {
            return Err(difference);
        }
        for query in lost {
            mapping.notes.push(message!("the query into ", target(query), " is gone, and so is its state"));
        }
        self.start_sources(&mut mapping);
        for query in gained {
            self.check_start(query.feed, &mapping)
                .map_err(|why| message!("the query into ", target(query), " is new, and ", why))?;
            mapping.notes.push(message!("the query into ", target(query), " is new, and starts from here"));
        }
        mapping.notes.extend(change("the zone of rows' times", Some(old.zone.clone()), Some(new.zone.clone())));
        // The notes from here on are of files alone.
        let changes = mapping.notes.len();
        mapping.notes.extend(self.moved_files(&moved));
        let mut streams = new.sources.iter().zip(&mapping.sources).filter(|source| !source.0.is_table);
        let has_ended = streams.all(|source| source.1.as_ref().is_some_and(|it| self.inputs[it.from].has_ended));
        match mapping.notes.first().filter(|_| has_ended && (changes > 0 || !has_ranks)) {
            Some(change) => Err(message!(change, "; the job had read all its input, so that would apply to nothing")),
            None => Ok(mapping),
        }
    }

    fn moved_files(&self, pairs: &[(&Query, &Query)]) -> Vec<Message> {
        let moved = pairs.iter().filter(|(old, new)| old.target != new.target);
        let moved = moved.map(|(old, new)| message!("the rows went to ", target(old), ", and now go to ", target(new)));
        let name = |address: &Option<Address>| address.as_ref().map(|address| address.name.clone());
        let (old, new) = (self.old, self.new);
        let files =
            [(Setting::Rejects, &old.rejects, &new.rejects), (Setting::Duplicates, &old.duplicates, &new.duplicates)];
        let files = files.into_iter().filter(|file| file.1 != file.2);
        moved.chain(files.filter_map(|(setting, old, new)| change(setting, name(old), name(new)))).collect()
    }

    fn pair_queries(&self, old: &Query, new: &Query, mapping: &mut Mapping) -> Result<(), Message> {
        let is_one = self.old.queries.len() == 1 && self.new.queries.len() == 1;
        let whose = if is_one { String::new() } else { format!("for {}, ", target(new)) };
        self.pair(old.feed, new.feed, mapping).map_err(|why| message!(&whose, why))?;
        match check_output(old, new) {
            Err(why) if old.target == new.target => return Err(why),
            // The file may have been moved, which its content will show.
            Ok(()) if old.target.is_some() == new.target.is_some() => mapping.sinks[new.node] = Some(old.node),
            _ => {}
        }
        let is_script = self.describer.job.wording.is_script();
        let condition: Message = if is_script { "the condition".into() } else { Setting::Condition.into() };
        let conditions = |query: &Query| Some(query.conditions.join(" AND ")).filter(|text| !text.is_empty());
        let changes = [
            change(Setting::Select, fields(old), fields(new)),
            change(condition, conditions(old), conditions(new)),
            change(Setting::OutputKey, old.key.clone(), new.key.clone()),
        ];
        mapping.notes.extend(changes.into_iter().flatten().map(|change| message!(&whose, change)));
        Ok(())
    }

    /// A source that only new queries read goes on if it is still declared as it was. Any other is new.
    fn start_sources(&self, mapping: &mut Mapping) {
        for (input, source) in self.new.sources.iter().enumerate() {
            if mapping.sources[input].is_some() {
                continue;
            }
            let (mut trial, from) = (mapping.clone(), self.old.sources.iter().position(|old| old.name == source.name));
            match from.map(|from| self.pair_sources(from, input, &mut trial)) {
                Some(Ok(())) => *mapping = trial,
                _ => mapping.notes.push(message!("the input ", &source.name, " is new, and is read from its start")),
            }
        }
    }

    /// Refuses a new operator that would wait for an input of which nothing is left.
    fn check_start(&self, feed: Feed, mapping: &Mapping) -> Result<(), Message> {
        match feed {
            Feed::Operator(node) if mapping.operators[node].is_none() => {
                self.new.operators[&node].feeds.iter().try_for_each(|&feed| self.check_start(feed, mapping))
            }
            Feed::Source(input) if mapping.sources[input].as_ref().is_some_and(|it| self.inputs[it.from].has_ended) => {
                let name = &self.new.sources[input].name;
                Err(message!("{name} has been read to its end; to read it again, declare it under another name"))
            }
            _ => Ok(()),
        }
    }
}
