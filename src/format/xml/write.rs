//! Values as XML elements: the reverse of how XML is read.

pub use super::namespaces::copy_record;

use super::Bindings;
use super::escape::escape;
use super::namespaces::{InScope, declaration_for, declare, lookup};
use super::text::{check_chars, is_name_char, is_name_start};
use crate::document::{Kind, Value};
use std::borrow::Cow;

/// A legal name: any other character is spelt as in SQL/XML, so `first name` becomes `first_x0020_name`.
pub fn legal_name(name: &str) -> Cow<'_, str> {
    let is_plain = |part: &str| part.starts_with(is_name_start) && part.chars().all(|c| is_name_char(c) && c != ':');
    if name.splitn(2, ':').all(is_plain) && name != "xmlns" && !name.starts_with("xmlns:") {
        return name.into();
    }
    let spell = |(at, c): (usize, char)| match c {
        _ if c != ':' && is_name_char(c) && (at > 0 || (is_name_start(c) && name != "xmlns")) => c.to_string(),
        _ => format!("_x{:04X}_", c as u32),
    };
    if name.is_empty() { "_".into() } else { name.char_indices().map(spell).collect::<String>().into() }
}

/// Writes `value` as the element `name`, or an array as one for each item.
pub fn field(out: &mut Vec<u8>, name: &str, value: Value, bindings: &Bindings) -> Result<(), String> {
    Writer { out, bindings, scope: InScope::new() }.field(name, value)
}

/// Writes `value` as exactly one element.
pub fn element(out: &mut Vec<u8>, name: &str, value: Value, bindings: &Bindings) -> Result<(), String> {
    Writer { out, bindings, scope: InScope::new() }.element(name, value)
}

struct Writer<'w> {
    out: &'w mut Vec<u8>,
    bindings: &'w Bindings,
    scope: InScope,
}

impl Writer<'_> {
    fn field(&mut self, name: &str, value: Value) -> Result<(), String> {
        value.items().try_for_each(|item| self.element(name, item))
    }

    fn text(&mut self, value: Value, is_attribute: bool) -> Result<(), String> {
        let text = value.to_text().unwrap_or_default();
        check_chars(text.as_bytes())?;
        escape(self.out, text.as_bytes(), is_attribute);
        Ok(())
    }

    /// Declares the namespace of an element's or attribute's name, unless that is in force.
    fn bind(&mut self, mark: &str, name: &str) {
        let prefix = name.split_once(':').map(|parts| parts.0);
        let bound = if mark.is_empty() { self.bindings.get(name) } else { self.bindings.get(&format!("{mark}{name}")) };
        if prefix == Some("xml")
            || (prefix.is_none() && (!mark.is_empty() || (bound.is_none() && self.scope.is_empty())))
        {
            return;
        }
        let declaration = declaration_for(name);
        let in_force = lookup(&self.scope, &declaration);
        let uri = match (bound, prefix) {
            (Some(uri), Some(_)) if in_force.is_none() || mark.is_empty() => uri.into(),
            (_, Some(_)) if in_force.is_some() => return,
            (_, Some("xsi")) => super::nil::NAMESPACE.into(),
            // A prefix from another format has no namespace, yet XML parsers demand one.
            (_, Some(prefix)) => format!("urn:docjoin:{prefix}"),
            (uri, None) => uri.unwrap_or_default().to_string(),
        };
        if in_force.unwrap_or_default() != uri {
            declare(self.out, &declaration, &uri);
            self.scope.push((declaration, uri));
        }
    }

    fn element(&mut self, name: &str, value: Value) -> Result<(), String> {
        let (name, outer, value) = (legal_name(name), self.scope.len(), value.spelling());
        let plain =
            if value.kind == Kind::Object { value.extended_json().unwrap_or(value.into()) } else { value.plain() };
        let value = match plain.value() {
            nil if nil.kind == Kind::Null && !nil.data.is_empty() => Value::new(Kind::Object, nil.data),
            value => value,
        };
        self.out.push(b'<');
        self.out.extend_from_slice(name.as_bytes());
        self.bind("", &name);
        let is_scalar = |member: Value| {
            member.is_null()
                || (member.to_text().is_some() && (!member.is_object() || member.extended_json().is_some()))
        };
        let mut written = foldhash::HashSet::default();
        let mut children = Vec::new();
        for (key, member) in value.members() {
            let key = str::from_utf8(key).unwrap_or_default();
            match key.strip_prefix('@').map(legal_name) {
                Some(attribute) if is_scalar(member) && written.insert(attribute.clone()) => {
                    self.bind("@", &attribute);
                    self.out.extend_from_slice(format!(" {attribute}=\"").as_bytes());
                    self.text(member, true)?;
                    self.out.push(b'"');
                }
                _ => children.push((key, member)),
            }
        }
        if value.is_null() || (value.is_container() && children.is_empty()) {
            self.out.extend_from_slice(b"/>");
        } else {
            self.out.push(b'>');
            if !value.is_container() {
                self.text(value, false)?;
            }
            for (key, member) in children {
                match key {
                    _ if value.kind == Kind::Array => self.element("item", member)?,
                    "#text" if is_scalar(member) => self.text(member, false)?,
                    _ => self.field(key, member)?,
                }
            }
            self.out.extend_from_slice(b"</");
            self.out.extend_from_slice(name.as_bytes());
            self.out.push(b'>');
        }
        self.scope.truncate(outer);
        Ok(())
    }
}
