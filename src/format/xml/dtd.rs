//! A DOCTYPE: its internal entities and attribute lists. Nothing is loaded.
//!
//! The library checks each markup declaration. It is given one at a time, because it follows references between
//! entities to any depth, and does not expand parameter entities. References are checked here, within limits.

use super::attlist::Attlists;
use super::text::{Entities, Expansion, character, check_chars, check_name, decode, is_blank, is_name_char, malformed};
use super::tokens::Tokens;
use crate::format::Flaw;
use xmloxide::validation::dtd::{AttributeDefault, AttributeType, Dtd, EntityKind, parse_dtd};

/// The library's time grows with the square of an attribute list's length.
const MAX_ATTLIST_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Doctype {
    pub entities: Entities,
    pub attlists: Attlists,
}

/// Reads from `<!DOCTYPE` to its `>`. At a fault, gives what was declared before it.
pub(super) fn read(text: &str) -> (Doctype, Result<(), Flaw>) {
    let mut reader = Reader { left_bytes: Expansion::MAX_BYTES, ..Reader::default() };
    let outcome = reader.doctype(text);
    (reader.declared, outcome)
}

#[derive(Default)]
struct Reader {
    declared: Doctype,
    parameters: Entities,
    /// Something external may declare entities too.
    is_partial: bool,
    /// How much more parameter entities and default values may expand to.
    left_bytes: usize,
}

fn invalid(cause: impl std::fmt::Display) -> Flaw {
    malformed(0, cause)
}

/// The first of `marks` that is outside quotes.
fn find_unquoted(text: &str, marks: [char; 2]) -> Option<usize> {
    let mut quote = None;
    text.find(|c: char| {
        match quote {
            Some(open) => quote = quote.filter(|_| c != open),
            None if c == '"' || c == '\'' => quote = Some(c),
            None => return marks.contains(&c),
        }
        false
    })
}

/// The name after the space that `text` must start with, and what follows it.
fn spaced_name(text: &str) -> Result<(&str, &str), Flaw> {
    let rest = text.strip_prefix(is_blank).ok_or_else(|| invalid("a declaration lacks a space before its name"))?;
    let rest = rest.trim_start_matches(is_blank);
    let (name, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
    check_name(name).map_err(|_| invalid("a declaration has no name")).map(|()| (name, after))
}

/// Has the library check `declaration`, which stands for `original`. Each `&` is hidden from it as `&amp;`.
fn checked(declaration: &str, original: &str) -> Result<Dtd, Flaw> {
    let start: String = original.chars().take(60).map(|c| if is_blank(c) { ' ' } else { c }).collect();
    parse_dtd(&declaration.replace('&', "&amp;")).map_err(|error| invalid(format!("{}, in {start}", error.message)))
}

/// A literal that [`checked`] gave, as it was written.
fn unhidden(literal: &str) -> String {
    literal.replace("&amp;", "&")
}

impl Reader {
    fn doctype(&mut self, text: &str) -> Result<(), Flaw> {
        check_chars(text.as_bytes()).map_err(invalid)?;
        let inner = text.strip_prefix("<!DOCTYPE").and_then(|rest| rest.strip_suffix('>'));
        let (_, rest) = spaced_name(inner.ok_or_else(|| invalid("DOCTYPE is written in capitals"))?)?;
        let (external_id, subset) = rest.split_at(find_unquoted(rest, ['['; 2]).unwrap_or(rest.len()));
        if !external_id.chars().all(is_blank) {
            // It is spelt as an external parameter entity's is.
            let dtd = checked(&format!("<!ENTITY % e{external_id}>"), text)?;
            if dtd.param_entities.values().any(|entity| matches!(entity.kind, EntityKind::Internal(_))) {
                return Err(invalid("the DOCTYPE lacks SYSTEM or PUBLIC before its address"));
            }
            self.is_partial = true;
        }
        let Some(subset) = subset.strip_prefix('[') else { return Ok(()) };
        let subset = subset.trim_end_matches(is_blank).strip_suffix(']');
        self.declarations(subset.ok_or_else(|| invalid("the DOCTYPE does not end in ]>"))?, 0)
    }

    /// `depth` counts the parameter entities around them.
    fn declarations(&mut self, mut rest: &str, depth: usize) -> Result<(), Flaw> {
        let unknown = || invalid("the DOCTYPE has something that is no declaration");
        loop {
            rest = rest.trim_start_matches(is_blank);
            let length = match rest.as_bytes() {
                [] => return Ok(()),
                [b'<', b'!', b'-', b'-', ..] | [b'<', b'?', ..] => {
                    let mut tokens = Tokens::new(rest);
                    match tokens.next() {
                        Ok(quick_xml::events::Event::Decl(_)) | Err(Flaw::Incomplete) => return Err(unknown()),
                        token => token.map(|_| tokens.at())?,
                    }
                }
                [b'%', ..] => {
                    let end = rest.find(';').ok_or_else(unknown)?;
                    self.parameter(&rest[1..end], depth).map(|()| end + 1)?
                }
                _ => {
                    let end = find_unquoted(rest, ['>'; 2]).ok_or_else(unknown)?;
                    self.declaration(&rest[..=end]).map(|()| end + 1)?
                }
            };
            rest = &rest[length..];
        }
    }

    fn parameter(&mut self, name: &str, depth: usize) -> Result<(), Flaw> {
        check_name(name).map_err(invalid)?;
        self.is_partial = true;
        let Some(Some(text)) = self.parameters.get(name).cloned() else { return Ok(()) };
        let left_bytes = self.left_bytes.checked_sub(text.len() + 1).filter(|_| depth < Expansion::MAX_DEPTH);
        self.left_bytes = left_bytes.ok_or_else(Expansion::limit)?;
        self.declarations(&text, depth + 1)
    }

    fn declaration(&mut self, text: &str) -> Result<(), Flaw> {
        if let Some(rest) = text.strip_prefix("<!ENTITY") {
            self.entity(rest, text)
        } else if let Some(rest) = text.strip_prefix("<!NOTATION") {
            // The library allows no colon in the name.
            checked(&format!("<!NOTATION n{}", spaced_name(rest)?.1), text).map(drop)
        } else if text.starts_with("<!ATTLIST") {
            self.attlist(text)
        } else {
            checked(text, text).map(drop)
        }
    }

    /// `rest` follows `<!ENTITY`.
    fn entity(&mut self, rest: &str, text: &str) -> Result<(), Flaw> {
        let parameter =
            rest.strip_prefix(is_blank).and_then(|rest| rest.trim_start_matches(is_blank).strip_prefix('%'));
        let (name, definition) = spaced_name(parameter.unwrap_or(rest))?;
        // Under a plain name, since the library refuses some that XML allows, such as `lt` and `a:b`.
        let dtd = checked(&format!("<!ENTITY {}e{definition}", parameter.map_or("", |_| "% ")), text)?;
        let value = match dtd.entities.values().chain(dtd.param_entities.values()).next().map(|entity| &entity.kind) {
            Some(EntityKind::Internal(literal)) => Some(replacement(&unhidden(literal)).map_err(invalid)?),
            _ => None,
        };
        let all = if parameter.is_some() { &mut self.parameters } else { &mut self.declared.entities };
        // The first declaration of a name is the one that counts.
        all.entry(name.into()).or_insert(value);
        Ok(())
    }

    fn attlist(&mut self, text: &str) -> Result<(), Flaw> {
        if text.len() > MAX_ATTLIST_BYTES {
            return Err(Flaw::Limit(0, "an ATTLIST is longer than the limit of 64 KiB".into()));
        }
        for attribute in checked(text, text)?.attributes.into_values().flatten() {
            let default = match &attribute.default {
                AttributeDefault::Default(literal) | AttributeDefault::Fixed(literal) => self.default_value(literal)?,
                AttributeDefault::Required | AttributeDefault::Implied => None,
            };
            let (element, name) = (&attribute.element_name, &attribute.attribute_name);
            let is_tokens = attribute.attribute_type != AttributeType::CData;
            self.declared.attlists.declare(element, name, is_tokens, default.as_deref());
        }
        Ok(())
    }

    /// `None` if it needs an entity that only something external can declare.
    fn default_value(&mut self, literal: &str) -> Result<Option<Vec<u8>>, Flaw> {
        let (mut expansion, mut value) = (Expansion::new(Some(&self.declared.entities), None), Vec::new());
        expansion.left_bytes = self.left_bytes;
        let decoded = decode(unhidden(literal).as_bytes(), true, &mut expansion, &mut value);
        self.left_bytes = expansion.left_bytes;
        if self.is_partial && expansion.met_undeclared { Ok(None) } else { decoded.map(|()| Some(value)) }
    }
}

/// Character references are replaced now; entity references, where the entity is used.
fn replacement(literal: &str) -> Result<String, String> {
    if literal.contains('%') {
        return Err("an entity's value has a % that is not written as &#37;".into());
    }
    let mut parts = literal.split('&');
    let mut text = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let (reference, after) =
            part.split_once(';').ok_or("an entity's value has a & that is not written as &amp;")?;
        if reference.starts_with('#') {
            text.extend(character(reference)?);
        } else {
            check_name(reference)?;
            text += &format!("&{reference};");
        }
        text += after;
    }
    Ok(text)
}
