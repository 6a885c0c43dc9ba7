//! Takes the wanted values from a walk: by shortcut where every one is found by its plain name, else by packing.

use super::lex::Hit;
use super::{Action, Class, Lexer, Packer};
use crate::document::{Builder, Kind, Padded, Shortcuts, Value, ValueLocation};

/// What to take from the document when a walk follows one edge.
pub(super) struct Extraction {
    class: Class,
    actions: Vec<Action>,
    /// The value's name, if it is wanted.
    name: Option<Padded>,
    /// The shortcuts' nodes that it enters; all bits if shortcuts cannot express it.
    nodes: u64,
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

    fn role(&self, name: &[u8], kind: Kind, nodes: &mut u64) -> Role {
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
        *nodes |= match role {
            Role::End(node) | Role::Above(Some(node)) if *nodes >> node & 1 == 0 => 1 << node,
            _ => u64::MAX,
        };
        role
    }

    pub fn extraction(&mut self, class: Class, actions: Vec<Action>, name: Option<Box<[u8]>>) -> Extraction {
        let (mut nodes, mut inner_actions) = (0, Vec::new());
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
    packer.builder.clear();
    packer.by_shortcut = take_shortcuts::<L>(extractions, hits, bytes, packer, arrays);
    if !packer.by_shortcut {
        pack::<L>(extractions, hits, bytes, packer, arrays);
    }
}

/// Gives up at a member that a shortcut cannot reach, or at a node that comes twice.
#[inline(never)]
fn take_shortcuts<L: Lexer>(
    extractions: &[Extraction],
    hits: &[Hit],
    bytes: &[u8],
    packer: &mut Packer,
    arrays: &[String],
) -> bool {
    let mut seen = 1 << 63;
    for hit in hits {
        let extraction = &extractions[usize::from(hit.edge)];
        if seen & extraction.nodes != 0 {
            return false;
        }
        seen |= extraction.nodes;
        if !extraction.inner_actions.is_empty() {
            act(extraction, packer, arrays);
        }
        match (extraction.value, &extraction.name) {
            (Role::End(end), _) if let Some((kind, start, stop)) = L::plain(extraction.class, hit, bytes) => {
                packer.locations.set(end, ValueLocation::Raw(kind, start, stop))
            }
            (Role::Below, Some(name))
                if let Some((kind, start, stop)) = L::plain(extraction.class, hit, bytes)
                    && packer.builder.short_leaf(name, kind, &bytes[start as usize..], (stop - start) as usize) => {}
            (Role::End(_) | Role::Below, _) => pack_value::<L>(extraction, hit, bytes, packer),
            _ => {}
        }
    }
    packer.locations.present = seen as u32;
    true
}

#[inline(always)]
fn act(extraction: &Extraction, Packer { builder, locations, .. }: &mut Packer, arrays: &[String]) {
    for (action, end) in &extraction.inner_actions {
        if let Some(end) = end {
            locations.set(*end, ValueLocation::Packed(builder.bytes.len() as u32));
        }
        action.apply(builder, arrays);
    }
}

#[inline(never)]
fn pack_value<L: Lexer>(extraction: &Extraction, hit: &Hit, bytes: &[u8], packer: &mut Packer) {
    let Packer { builder, scratch, locations, .. } = packer;
    if let Role::End(end) = extraction.value {
        locations.set(end, ValueLocation::Packed(builder.bytes.len() as u32));
    }
    builder.leaf(extraction.name.as_ref().map_or(b"", Padded::bytes), L::value(extraction.class, hit, bytes, scratch));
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
