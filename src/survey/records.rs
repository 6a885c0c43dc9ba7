//! Finds an input's records with no job's paths to go by: the repeated objects that hold most of its bytes.

use super::group::{self, Group};
use super::names;
use crate::document::{Value, Want, local_name};
use crate::format::{self, Ending, FirstValue, Format, ParentField, Reading, RecordPath, Records, UNFINISHED};

/// The envelope's fields are counted again with every record, so only a few small ones are taken.
const ENVELOPE_FIELDS: usize = 32;
const ENVELOPE_FIELD_BYTES: usize = 4096;
const OTHERS: usize = 3;

/// Where the records of one format are.
pub struct Layout {
    pub format: Format,
    pub records: Records,
    /// As `--record` takes them; `None` for the top level.
    pub spelt: Option<String>,
    /// Other lists that could be the records.
    pub others: Vec<String>,
    /// The fields around the records.
    pub envelope: Want,
    /// Those that come after them.
    pub later_fields: Vec<ParentField>,
}

type Steps = Vec<String>;

impl Layout {
    pub fn find(reading: &Reading, start: &[u8], named: Option<&RecordPath>) -> Self {
        let (format, first) = (reading.format, FirstValue::of(reading, start));
        let mut others = Vec::new();
        let path = match named {
            _ if format == Format::Csv => None,
            Some(named) => Some(named.clone()).filter(|path| !path.steps.is_empty()),
            None => guess(reading, start, &first, &mut others).map(|steps| RecordPath { steps, anchored: true }),
        };
        let separator = if format == Format::Xml { "/" } else { "." };
        let spell = |steps: &[String]| {
            let step = |name: &String| if name == "*" { name.clone() } else { names::step(name) };
            steps.iter().map(step).collect::<Vec<_>>().join(separator)
        };
        let others = others.iter().take(OTHERS).map(|steps| spell(steps)).collect();
        let Some(path) = path else {
            return Self {
                format,
                records: Records::default(),
                spelt: None,
                others,
                envelope: Want::default(),
                later_fields: Vec::new(),
            };
        };
        let envelope = Envelope::around(&path, &first);
        // The plainer spelling serves unless the same steps end another path too.
        let is_ambiguous = path.anchored
            && Envelope::around(&RecordPath { anchored: false, ..path.clone() }, &first).records != envelope.records;
        let spelt = format!("{}{}", if is_ambiguous { "/" } else { "" }, spell(&path.steps));
        Self {
            format,
            records: Records(vec![path]),
            spelt: Some(spelt),
            others,
            envelope: envelope.want,
            later_fields: envelope.later_fields,
        }
    }
}

fn guess(reading: &Reading, start: &[u8], first: &FirstValue, others: &mut Vec<Steps>) -> Option<Steps> {
    if first.is_collection {
        return Some(vec!["features".into()]);
    }
    let documents = group::documents(reading, start);
    let top = Some(documents.group()).filter(|top| top.objects > 1);
    let mut search = Search { is_xml: first.root.is_some(), steps: Vec::new(), others };
    search.steps = first.root.iter().map(|root| search.name(root.as_bytes())).collect();
    let top_steps = search.steps.len();
    let mut group = top.unwrap_or_else(|| Group::of([first.packed.value()]));
    while let Some(inner) = search.list_in(&group) {
        group = inner;
    }
    if search.steps.len() > top_steps {
        return Some(search.steps);
    }
    // A fault in one of the first records hides that they repeat, but their tags still show it.
    let by_default =
        format::discover(reading, (start, Ending::End), false, None, None).filter(|_| group.objects < 2)?;
    by_default.records.0.into_iter().next().map(|path| path.steps)
}

struct Search<'s> {
    is_xml: bool,
    steps: Steps,
    others: &'s mut Vec<Steps>,
}

fn has_identifier(group: &Group) -> bool {
    let is_scalar = |value: &Value| !value.plain().value().is_container();
    group.members.iter().any(|(name, values)| names::is_identifier(name) && values.iter().all(is_scalar))
}

/// The values of a map whose members are all much the same object.
fn keyed_objects<'v>(group: &Group<'v>) -> Option<Group<'v>> {
    let all = Group::of(group.members.iter().flat_map(|member| member.1.iter().copied()));
    let is_numbered = group.members.iter().all(|member| member.0.iter().any(u8::is_ascii_digit));
    let is_many = group.members.len() >= if is_numbered { 3 } else { 8 };
    let values: usize = group.members.iter().map(|member| member.1.len()).sum();
    let are_alike = all.members.iter().any(|member| 10 * member.1.len() >= 9 * all.objects);
    (is_many && are_alike && !all.is_list && 10 * all.objects >= 9 * values).then_some(all)
}

impl Search<'_> {
    fn name(&self, name: &[u8]) -> String {
        String::from_utf8_lossy(if self.is_xml { local_name(name) } else { name }).into()
    }

    /// Follows the heaviest members of `outer` to a list. If `outer` is only that list's envelope, steps into it.
    fn list_in<'v>(&mut self, outer: &Group<'v>) -> Option<Group<'v>> {
        let (mut steps, mut others) = (self.steps.clone(), Vec::new());
        let (mut holder, mut is_identified, mut sole_child) = (None, false, None);
        let list = loop {
            let holding: &Group = holder.as_ref().unwrap_or(outer);
            is_identified |= has_identifier(holding);
            if let Some(keyed) = keyed_objects(holding).filter(|_| !self.is_xml) {
                steps.push("*".into());
                break Some(keyed);
            }
            let children = holding.members.iter().map(|(name, values)| (*name, Group::of(values.iter().copied())));
            let mut children: Vec<_> = children.filter(|child| child.1.objects > 0).collect();
            children.sort_by_key(|child| std::cmp::Reverse(child.1.bytes));
            let mut children = children.into_iter();
            let Some((name, heaviest)) = children.next() else { break None };
            let lists = children.filter(|child| child.1.objects > 2 * holding.objects).take(OTHERS);
            others.extend(lists.map(|child| [&steps[..], &[self.name(child.0)]].concat()));
            steps.push(self.name(name));
            if heaviest.is_list {
                break Some(heaviest);
            }
            // XML cannot tell a list of one from a lone child.
            let elements = holding.members.iter().filter(|member| !member.0.starts_with(b"@")).count();
            if self.is_xml && holder.is_none() && outer.objects == 1 && !outer.is_list && elements == 1 {
                sole_child = Some((steps.clone(), heaviest.clone()));
            }
            holder = Some(heaviest);
        };
        let list = list.filter(|list| holds_the_records(outer, is_identified, list));
        if list.is_some() {
            self.others.append(&mut others);
        }
        let (steps, inner) = list.map(|list| (steps, list)).or(sole_child)?;
        self.steps = steps;
        Some(inner)
    }
}

/// Tells a feed and its entries from an order and its lines. `is_identified` if an id lies outside the list.
fn holds_the_records(outer: &Group, is_identified: bool, list: &Group) -> bool {
    let weight = list.bytes as f64 / outer.bytes.max(1) as f64;
    match list.objects {
        _ if outer.objects > 1 => !is_identified && weight >= 0.8 && list.objects >= 3 * outer.objects,
        10.. => weight >= 0.25,
        _ if is_identified => weight >= 0.5 && list.objects >= 2 && has_identifier(list),
        _ => weight >= 0.5,
    }
}

/// What lies around the records in an input's first value.
#[derive(Default)]
struct Envelope {
    want: Want,
    later_fields: Vec<ParentField>,
    fields: usize,
    records: usize,
}

impl Envelope {
    fn around(path: &RecordPath, first: &FirstValue) -> Self {
        let mut envelope = Self::default();
        envelope.walk(path, first.packed.value(), &mut first.root.iter().map(String::as_str).collect());
        envelope
    }

    /// Returns whether `value` is or holds records.
    fn walk<'v>(&mut self, path: &RecordPath, value: Value<'v>, names: &mut Vec<&'v str>) -> bool {
        // Beside records keyed by their ids, a scalar is a field of the envelope.
        if path.matches(names) && (value.is_container() || path.steps.last().is_some_and(|step| step != "*")) {
            self.records += 1;
            return true;
        }
        let records_before = self.records;
        value.each_item(|object| {
            let (mut fields, records_outside) = (Vec::new(), self.records);
            for (name, member) in object.members().filter(|member| member.0 != UNFINISHED) {
                names.push(str::from_utf8(name).unwrap_or_default());
                if !self.walk(path, member, names) && member.data.len() <= ENVELOPE_FIELD_BYTES {
                    fields.push((name, self.records > records_outside));
                }
                names.pop();
            }
            for (name, is_later) in fields.into_iter().filter(|_| self.records > records_before) {
                if self.fields < ENVELOPE_FIELDS && self.want.child(name).is_none() {
                    self.want.descend(name).take_whole();
                    self.fields += 1;
                    let name = Some(String::from_utf8_lossy(name).into());
                    self.later_fields.extend(is_later.then_some(ParentField { skipped: 0, name }));
                }
            }
        });
        self.records > records_before
    }
}
