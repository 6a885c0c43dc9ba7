//! Carries a record's namespaces into the XML that is written from it.

use super::Frame;
use super::escape::{escape, escaped};
use super::text::{Expansion, attributes};
use super::tokens::Tokens;
use foldhash::HashMap;
use quick_xml::events::Event;

/// The `xmlns` attributes in force, as (name, value), the innermost last.
pub(super) type InScope = Vec<(String, String)>;

pub(super) fn declaration_for(name: &str) -> String {
    name.split_once(':').map_or("xmlns".into(), |(prefix, _)| format!("xmlns:{prefix}"))
}

pub(super) fn lookup<'s>(scope: &'s InScope, declaration: &str) -> Option<&'s str> {
    scope.iter().rev().find(|entry| entry.0 == declaration).map(|entry| entry.1.as_str())
}

pub(super) fn declare(out: &mut Vec<u8>, declaration: &str, uri: &str) {
    out.extend_from_slice(format!(" {declaration}=\"").as_bytes());
    escape(out, uri.as_bytes(), true);
    out.push(b'"');
}

fn outer_scope(frame: &Frame) -> InScope {
    frame.levels.iter().flat_map(|level| level.namespaces.iter().cloned()).collect()
}

/// The namespace that each name has where a record first uses it. Attributes' names start with `@`.
#[derive(Debug, Default)]
pub struct Bindings(HashMap<String, String>);

impl Bindings {
    pub fn of(raw: &[u8], frame: &Frame) -> Self {
        let (mut bindings, mut scope, mut sizes) = (Self::default(), outer_scope(frame), Vec::new());
        if scope.is_empty() && frame.attlists.is_none() && memchr::memmem::find(raw, b"xmlns").is_none() {
            return bindings;
        }
        let mut tokens = Tokens::new(str::from_utf8(raw).unwrap_or_default());
        let mut expansion = frame.expansion();
        while let Ok(event) = tokens.next() {
            if let Event::Start(tag) | Event::Empty(tag) = &event {
                sizes.push(scope.len());
                let (declarations, others): (Vec<_>, Vec<_>) = expansion
                    .attributes(tag)
                    .unwrap_or_default()
                    .into_iter()
                    .partition(|attribute| attribute.is_namespace());
                for declaration in declarations {
                    let uri = declaration.value(&mut expansion, &mut Vec::new()).map(|uri| uri.as_str().into());
                    scope.push((declaration.name.into(), uri.unwrap_or_default()));
                }
                let prefixed = others
                    .iter()
                    .filter(|attribute| attribute.name.contains(':'))
                    .map(|attribute| ("@", attribute.name));
                for (mark, name) in prefixed.chain([("", tag.name().0)]) {
                    if let Some(uri) = lookup(&scope, &declaration_for(name)) {
                        bindings.0.entry(format!("{mark}{name}")).or_insert_with(|| uri.into());
                    }
                }
            }
            match event {
                Event::End(_) | Event::Empty(_) => scope.truncate(sizes.pop().unwrap_or(0)),
                Event::Eof => break,
                _ => {}
            }
        }
        bindings
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

/// Writes a record's own bytes under another name, declaring on it the prefixes that it inherits.
pub fn copy_record(out: &mut Vec<u8>, name: &str, raw: &[u8], frame: &Frame) {
    let completed = frame.attlists.as_ref().map(|_| spelt_out(str::from_utf8(raw).unwrap_or_default(), frame));
    let raw = completed.as_deref().unwrap_or(raw);
    let name_end = raw.iter().position(|&byte| super::ends_name(byte)).unwrap_or(raw.len());
    let content_end = if raw.ends_with(b"/>") { raw.len() } else { memchr::memrchr(b'<', raw).unwrap_or(raw.len()) };
    out.push(b'<');
    out.extend_from_slice(name.as_bytes());
    let scope = outer_scope(frame);
    if scope.is_empty() && memchr::memmem::find(raw, b"xmlns").is_none() {
        out.extend_from_slice(&raw[name_end..content_end]);
    } else {
        copy_with_namespaces(out, str::from_utf8(&raw[..content_end]).unwrap_or_default(), scope);
    }
    if content_end < raw.len() {
        out.extend_from_slice(format!("</{name}>").as_bytes());
    }
}

/// The default namespace moves down to the record's children, so that the new name stays outside it.
fn copy_with_namespaces(out: &mut Vec<u8>, text: &str, mut scope: InScope) {
    let (mut tokens, mut depth, mut default) = (Tokens::new(text), 0, String::new());
    loop {
        let start = tokens.at();
        let event = tokens.next().unwrap_or(Event::Eof);
        match &event {
            Event::Eof => return,
            Event::Start(tag) | Event::Empty(tag) if depth <= 1 => {
                let own = attributes(tag.attributes_raw()).unwrap_or_default();
                if depth == 0 {
                    for attribute in &own {
                        if attribute.is_namespace() {
                            let uri =
                                attribute.value(&mut Expansion::none(), &mut Vec::new()).map(|uri| uri.as_str().into());
                            scope.push((attribute.name.into(), uri.unwrap_or_default()));
                        } else {
                            let quote = attribute.quote as char;
                            out.extend_from_slice(
                                format!(" {}={quote}{}{quote}", attribute.name, attribute.raw).as_bytes(),
                            );
                        }
                    }
                    default = lookup(&scope, "xmlns").unwrap_or_default().into();
                    let prefixes: std::collections::BTreeMap<_, _> =
                        scope.drain(..).filter(|entry| entry.0 != "xmlns").collect();
                    prefixes.iter().for_each(|(declaration, uri)| declare(out, declaration, uri));
                } else {
                    out.push(b'<');
                    out.extend_from_slice(tag.as_bytes());
                    if !default.is_empty() && own.iter().all(|attribute| attribute.name != "xmlns") {
                        declare(out, "xmlns", &default);
                    }
                }
                out.extend_from_slice(if matches!(event, Event::Empty(_)) { b"/>" } else { b">" });
            }
            _ => out.extend_from_slice(&text.as_bytes()[start..tokens.at()]),
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
}

/// A sound record with its attributes spelt out, so that it means the same without its DOCTYPE.
fn spelt_out(record: &str, frame: &Frame) -> Vec<u8> {
    let (mut tokens, mut expansion, mut out) = (Tokens::new(record), frame.expansion(), Vec::new());
    loop {
        let start = tokens.at();
        let event = tokens.next().unwrap_or(Event::Eof);
        match &event {
            Event::Eof => return out,
            Event::Start(tag) | Event::Empty(tag) => {
                out.extend(format!("<{}", tag.name().0).bytes());
                for attribute in expansion.attributes(tag).unwrap_or_default() {
                    let mut value = Vec::new();
                    // The scan has checked it.
                    let _ = attribute.decode(&mut expansion, &mut value);
                    out.extend(format!(" {}=\"{}\"", attribute.name, escaped(&value)).bytes());
                }
                out.extend_from_slice(if matches!(event, Event::Empty(_)) { b"/>" } else { b">" });
            }
            _ => out.extend_from_slice(&record.as_bytes()[start..tokens.at()]),
        }
    }
}
