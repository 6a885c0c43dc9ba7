//! Takes the wanted values from a walk: by shortcut where every one is found by its plain name, else by packing.

use super::lex::{Cursors, Hit};
use super::{Action, Class, Extracted, Lexer, Packer};
use crate::document::{Builder, Kind, Padded, Shortcuts, Value, ValueLocation, ones};
use crate::format::MAX_RUN;

/// What to take from the document when a walk follows one edge.
pub(super) struct Extraction {
    class: Class,
    actions: Vec<Action>,
    /// The value's name, if it is wanted.
    name: Option<Padded>,
    /// The shortcuts' nodes that it enters; `None` if shortcuts cannot express it.
    nodes: Option<u32>,
    /// The actions at or below an end, each with the end that it starts, if any.
    inner_actions: Vec<(Action, Option<u8>)>,
    value: Role,
}

/// Where a member stands among the shortcuts.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
enum Role {
    /// The document, or a node on the way to an end.
    Above(Option<u8>),
    End(u8),
    Below,
    /// Found only by the rules for prefixes, attributes or arrays, if at all. A shortcut cannot apply those.
    Unreachable,
}

/// Follows a trace through the shortcuts.
pub(super) struct Route<'s> {
    shortcuts: Option<&'s Shortcuts>,
    open: Vec<Role>,
}

impl<'s> Route<'s> {
    pub fn new(shortcuts: Option<&'s Shortcuts>) -> Self {
        Self { shortcuts, open: Vec::new() }
    }

    fn role(&self, name: &[u8], kind: Kind, nodes: &mut Option<u32>) -> Role {
        let role = match (self.open.last(), self.shortcuts) {
            (None, Some(_)) if kind == Kind::Object => return Role::Above(None),
            (Some(Role::End(_) | Role::Below), _) => return Role::Below,
            (Some(&Role::Above(parent)), Some(shortcuts)) => match shortcuts.member(parent, name) {
                Some((node, true)) => Role::End(node),
                Some((node, false)) if kind != Kind::Array => Role::Above(Some(node)),
                _ => Role::Unreachable,
            },
            _ => Role::Unreachable,
        };
        *nodes = nodes.and_then(|nodes| match role {
            Role::End(node) | Role::Above(Some(node)) if nodes >> node & 1 == 0 => Some(nodes | 1 << node),
            _ => None,
        });
        role
    }

    pub fn extraction(&mut self, class: Class, actions: Vec<Action>, name: Option<Box<[u8]>>) -> Extraction {
        let (mut nodes, mut inner_actions) = (Some(0), Vec::new());
        for action in &actions {
            let role = match action {
                Action::Open(name, kind) => self.role(name, *kind, &mut nodes),
                Action::Constant(name, kind, _) => self.role(name, *kind, &mut nodes),
                Action::Nullify => match self.open.last() {
                    Some(Role::End(_) | Role::Below) => Role::Below,
                    _ => Role::Unreachable,
                },
                Action::Close | Action::CloseElement => self
                    .open
                    .pop()
                    .map_or(Role::Unreachable, |role| if let Role::End(_) = role { Role::Below } else { role }),
            };
            self.open.extend(matches!(action, Action::Open(..)).then_some(role));
            match role {
                Role::End(end) => inner_actions.push((action.nameless(), Some(end))),
                Role::Below => inner_actions.push((action.clone(), None)),
                Role::Above(_) | Role::Unreachable => {}
            }
        }
        let value = name.as_ref().map_or(Role::Unreachable, |name| self.role(name, Kind::Text, &mut nodes));
        Extraction { class, actions, name: name.as_deref().map(Padded::new), nodes, inner_actions, value }
    }
}

impl Action {
    /// An end is found by its number, so its name need not be packed.
    fn nameless(&self) -> Self {
        match self {
            Self::Open(_, kind) => Self::Open(Box::default(), *kind),
            other => other.clone(),
        }
    }

    #[inline(always)]
    fn apply(&self, builder: &mut Builder, arrays: &[String]) {
        match self {
            Self::Open(name, kind) => builder.open(name, *kind),
            Self::Constant(name, kind, data) => builder.leaf(name, Value::new(*kind, data)),
            Self::Nullify => builder.nullify(),
            Self::Close => builder.close(),
            Self::CloseElement => builder.close_element(arrays),
        }
    }
}

#[inline(always)]
pub(super) fn extract<L: Lexer>(
    extractions: &[Extraction],
    hits: &[Hit],
    bytes: &[u8],
    packer: &mut Packer,
    arrays: &[String],
) {
    packer.by_shortcut = take_shortcuts::<L>(extractions, hits, bytes, &mut packer.extracted, arrays);
    if !packer.by_shortcut {
        pack::<L>(extractions, hits, bytes, packer, arrays);
    }
}

#[inline(never)]
fn take_shortcuts<L: Lexer>(
    extractions: &[Extraction],
    hits: &[Hit],
    bytes: &[u8],
    into: &mut Extracted,
    arrays: &[String],
) -> bool {
    into.clear();
    hits.iter().all(|hit| extractions[usize::from(hit.edge)].take::<L>(hit, bytes, into, arrays))
}

impl Extraction {
    /// [`Self::take`] for the `documents` that a step has just moved, a loop for each thing to do. Returns those that
    /// it has not given up on.
    #[inline(never)]
    pub fn take_from_all<L: Lexer>(
        &self,
        (mut documents, unplain): (u64, u64),
        (bytes, cursors, literal_bytes): (&[u8], &Cursors, u32),
        all: &mut [Extracted; MAX_RUN],
        arrays: &[String],
    ) -> u64 {
        let Some(nodes) = self.nodes else { return 0 };
        for document in ones(if nodes == 0 { 0 } else { documents }) {
            let present = &mut all[document].locations.present;
            if *present & nodes != 0 {
                std::hint::cold_path();
                documents &= !(1 << document);
            }
            *present |= nodes;
        }
        for (action, end) in &self.inner_actions {
            if let Some(end) = *end {
                ones(documents).for_each(|document| all[document].pack_next_at(end));
            }
            match action {
                Action::Open(name, kind) => {
                    ones(documents).for_each(|document| all[document].builder.open(name, *kind))
                }
                Action::Close => ones(documents).for_each(|document| all[document].builder.close()),
                _ => ones(documents).for_each(|document| action.apply(&mut all[document].builder, arrays)),
            }
        }
        let (class, mut others) = (self.class, documents & unplain);
        let hit = |document: usize, is_plain| Hit {
            edge: 0,
            is_plain,
            start: cursors.before[document] + literal_bytes,
            end: cursors.after[document],
        };
        match (self.value, &self.name) {
            (Role::End(end), _) => {
                for document in ones(documents & !unplain) {
                    match L::plain(class, &hit(document, true), bytes) {
                        Some((kind, start, stop)) => {
                            all[document].locations.set(end, ValueLocation::Raw(kind, start, stop))
                        }
                        None => others |= 1 << document,
                    }
                }
            }
            (Role::Below, Some(name)) => {
                for document in ones(documents & !unplain) {
                    if !all[document].pack_plain(name, L::plain(class, &hit(document, true), bytes), bytes) {
                        others |= 1 << document;
                    }
                }
            }
            _ => return documents,
        }
        for document in ones(others) {
            self.pack_value::<L>(&hit(document, unplain >> document & 1 == 0), bytes, &mut all[document]);
        }
        documents
    }

    /// Gives up at a member that a shortcut cannot reach, or at a node that comes twice.
    #[inline(always)]
    fn take<L: Lexer>(&self, hit: &Hit, bytes: &[u8], into: &mut Extracted, arrays: &[String]) -> bool {
        let Some(nodes) = self.nodes.filter(|nodes| into.locations.present & nodes == 0) else { return false };
        into.locations.present |= nodes;
        for (action, end) in &self.inner_actions {
            end.inspect(|&end| into.pack_next_at(end));
            action.apply(&mut into.builder, arrays);
        }
        match (self.value, &self.name) {
            (Role::End(end), _) if let Some((kind, start, stop)) = L::plain(self.class, hit, bytes) => {
                into.locations.set(end, ValueLocation::Raw(kind, start, stop))
            }
            (Role::Below, Some(name)) if into.pack_plain(name, L::plain(self.class, hit, bytes), bytes) => {}
            (Role::End(_) | Role::Below, _) => self.pack_value::<L>(hit, bytes, into),
            _ => {}
        }
        true
    }

    #[inline(never)]
    fn pack_value<L: Lexer>(&self, hit: &Hit, bytes: &[u8], into: &mut Extracted) {
        if let Role::End(end) = self.value {
            into.pack_next_at(end);
        }
        let Extracted { builder, scratch, .. } = into;
        builder.leaf(self.name.as_ref().map_or(b"", Padded::bytes), L::value(self.class, hit, bytes, scratch));
    }
}

fn pack<L: Lexer>(extractions: &[Extraction], hits: &[Hit], bytes: &[u8], packer: &mut Packer, arrays: &[String]) {
    let Packer { builder, scratch, .. } = packer;
    builder.clear();
    for hit in hits {
        let extraction = &extractions[usize::from(hit.edge)];
        extraction.actions.iter().for_each(|action| action.apply(builder, arrays));
        if let Some(name) = &extraction.name {
            builder.leaf(name.bytes(), L::value(extraction.class, hit, bytes, scratch));
        }
    }
}
