//! How each output format spells a field, a row and a file.

use crate::document::{HEAD_BYTES, Kind, Padded, Value, close_object, pack};
use crate::expr::{Expr, Scope};
use crate::format::xml::Bindings;
use crate::format::{Format, Found, bson, csv, json, xml};
use crate::message::{Message, Setting, message};
use std::cell::OnceCell;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub enum Encoding {
    Json,
    Xml,
    Bson,
    /// CSV with a cell for each field.
    Csv(csv::write::Style),
    /// CSV with a cell for each leaf, packed under its path for a [`super::CsvColumns`] to put in its column.
    CsvLeaves(csv::write::Style),
    /// Packed values, for an output that puts them in columns. A row is a nameless member.
    Packed,
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Field {
    pub name: String,
    pub expr: Expr,
    /// What comes before the value in JSON, comma first.
    #[serde(skip)]
    pub json_prefix: Padded,
}

impl Field {
    pub fn new(name: String, expr: Expr) -> Self {
        let mut json_prefix = vec![b','];
        json::write::string(&mut json_prefix, name.as_bytes());
        json_prefix.push(b':');
        Self { name, expr, json_prefix: Padded::new(&json_prefix) }
    }

    /// Whether it is the whole document, whose bytes can be copied if the output has the same format.
    pub fn is_document(&self) -> bool {
        self.expr.is_document()
    }
}

/// What is rendered from one document into one slot.
#[derive(Debug, Clone, serde::Serialize)]
pub enum Fragment {
    /// A value as a whole row.
    Alone(Field),
    Fields(Vec<Field>),
}

impl Fragment {
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Alone(field) => std::slice::from_ref(field),
            Self::Fields(fields) => fields,
        }
    }

    pub fn fields_mut(&mut self) -> &mut [Field] {
        match self {
            Self::Alone(field) => std::slice::from_mut(field),
            Self::Fields(fields) => fields,
        }
    }
}

/// The document that a fragment is made from.
pub struct Original<'a> {
    found: &'a Found<'a>,
    /// Whether its bytes are a document in the output's format.
    can_copy: bool,
    bindings: OnceCell<Bindings>,
}

impl<'a> Original<'a> {
    #[inline(always)]
    pub fn new(found: &'a Found<'a>, same_format: bool) -> Self {
        Self {
            found,
            can_copy: same_format && found.context.is_none_or(xml::Frame::allows_copying),
            bindings: OnceCell::new(),
        }
    }

    fn bindings(&self) -> &Bindings {
        self.bindings
            .get_or_init(|| self.found.context.map(|frame| Bindings::of(self.found.raw, frame)).unwrap_or_default())
    }
}

impl Encoding {
    /// The input format whose documents can be copied into this one.
    pub fn copies(self) -> Option<Format> {
        match self {
            Self::Json => Some(Format::Json),
            Self::Xml => Some(Format::Xml),
            Self::Bson => Some(Format::Bson),
            Self::Csv(_) | Self::CsvLeaves(_) | Self::Packed => None,
        }
    }

    pub fn start_file(self, out: &mut Vec<u8>, names: &[String]) {
        match self {
            Self::Xml => out.extend_from_slice(b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<rows>\n"),
            Self::Csv(style) => {
                let start = out.len();
                for name in names {
                    out.push(style.delimiter);
                    csv::write::cell(out, Value::text(name), style);
                }
                self.end_row(out, start);
            }
            _ => {}
        }
    }

    pub fn end_file(self, out: &mut Vec<u8>) {
        if self == Self::Xml {
            out.extend_from_slice(b"</rows>\n");
        }
    }

    #[inline(always)]
    pub(super) fn start_row(self, out: &mut Vec<u8>) {
        match self {
            Self::Xml => out.extend_from_slice(b"<row>"),
            Self::Bson => out.extend([0; 4]),
            Self::Packed => out.extend_from_slice(&[0; HEAD_BYTES]),
            _ => {}
        }
    }

    /// In JSON and CSV every field comes with a separator before it; the first one's is undone here.
    #[inline(always)]
    pub(super) fn end_row(self, out: &mut Vec<u8>, start: usize) {
        match self {
            Self::Json if out.len() == start => out.extend_from_slice(b"{}\n"),
            Self::Json => {
                out[start] = b'{';
                out.extend_from_slice(b"}\n");
            }
            Self::Xml => out.extend_from_slice(b"</row>\n"),
            Self::Bson => bson::write::end_document(out, start),
            Self::Csv(_) => {
                // A lone empty cell is quoted, or the row would read as a blank line.
                let end = out.len().min(start + 1);
                out.splice(start..end, if end == out.len() { &b"\"\""[..] } else { b"" }.iter().copied());
                out.extend_from_slice(b"\r\n");
            }
            Self::CsvLeaves(_) => {}
            Self::Packed => close_object(out, start),
        }
    }

    #[inline(always)]
    pub fn fragment(
        self,
        out: &mut Vec<u8>,
        fragment: &Fragment,
        scope: &Scope,
        original: Option<&Original>,
    ) -> Result<(), Message> {
        match fragment {
            Fragment::Alone(field) if field.is_document() => self.alone(out, scope.document, original),
            Fragment::Alone(field) => self.alone(out, field.expr.eval(scope).value(), None),
            Fragment::Fields(fields) => {
                for field in fields {
                    self.field(out, field, scope, original)?;
                }
                Ok(())
            }
        }
    }

    fn alone(self, out: &mut Vec<u8>, document: Value, original: Option<&Original>) -> Result<(), Message> {
        let copy = original.filter(|original| original.can_copy).map(|original| original.found);
        match (self, copy) {
            (Self::Json, Some(found)) => json::write::verbatim(out, found.raw),
            (Self::Json, None) if document.kind == Kind::Missing => out.extend_from_slice(b"{}"),
            (Self::Json, None) => json::write::value(out, document),
            (Self::Xml, _) => self.xml_document(out, "row", document, original)?,
            (Self::Bson, Some(found)) => out.extend_from_slice(found.raw),
            (Self::Bson, None) if document.is_object() || document.kind == Kind::Missing => {
                bson::write::document(out, document)?
            }
            (Self::Bson, None) => {
                let why = "only an object can be written as a BSON document; give it a name with ";
                return Err(message!(why, Setting::Select.with(". AS value")));
            }
            (Self::Csv(style) | Self::CsvLeaves(style), _) => {
                csv::write::flatten(out, &mut Vec::new(), document, style)
            }
            (Self::Packed, _) if document.kind == Kind::Missing => pack(out, b"", Value::new(Kind::Object, &[])),
            (Self::Packed, _) => pack(out, b"", document),
        }
        out.extend(matches!(self, Self::Json | Self::Xml).then_some(b'\n'));
        Ok(())
    }

    fn xml_document(
        self,
        out: &mut Vec<u8>,
        name: &str,
        document: Value,
        original: Option<&Original>,
    ) -> Result<(), Message> {
        match original.and_then(|original| Some((original, original.found.context?))) {
            Some((original, frame)) if original.can_copy => {
                xml::write::copy_record(out, &xml::write::legal_name(name), original.found.raw, frame);
                Ok(())
            }
            Some((original, _)) => xml::write::element(out, name, document, original.bindings()).map_err(Message::from),
            None => xml::write::element(out, name, document, &Bindings::default()).map_err(Message::from),
        }
    }

    #[inline(always)]
    fn field(
        self,
        out: &mut Vec<u8>,
        field: &Field,
        scope: &Scope,
        original: Option<&Original>,
    ) -> Result<(), Message> {
        let holder = &mut None;
        let copy =
            original.filter(|original| original.can_copy && field.is_document()).map(|original| original.found.raw);
        if matches!(self, Self::Packed) {
            pack(out, field.name.as_bytes(), field.expr.value(scope, holder));
            return Ok(());
        } else if !matches!(self, Self::Json) {
            return self.other_field(out, field, field.expr.value(scope, holder), copy, original);
        }
        field.json_prefix.append_to(out);
        match copy {
            Some(raw) => json::write::verbatim(out, raw),
            None => json::write::value(out, field.expr.value(scope, holder)),
        }
        Ok(())
    }

    fn other_field(
        self,
        out: &mut Vec<u8>,
        field: &Field,
        value: Value,
        copy: Option<&[u8]>,
        original: Option<&Original>,
    ) -> Result<(), Message> {
        match (self, copy) {
            (Self::Xml, _) if field.is_document() => self.xml_document(out, &field.name, value, original)?,
            (Self::Xml, _) => {
                let none = Bindings::default();
                xml::write::field(
                    out,
                    field.name.trim_start_matches(['@', '#']),
                    value,
                    original.map_or(&none, Original::bindings),
                )?;
            }
            (Self::Bson, Some(raw)) => {
                bson::write::element_head(out, ::bson::spec::ElementType::EmbeddedDocument, field.name.as_bytes())?;
                out.extend_from_slice(raw);
            }
            (Self::Csv(style), _) => {
                out.push(style.delimiter);
                csv::write::cell(out, value, style);
            }
            (Self::CsvLeaves(_), _) if value.kind == Kind::Missing => pack(out, field.name.as_bytes(), value),
            (Self::CsvLeaves(style), _) => csv::write::flatten(out, &mut field.name.clone().into_bytes(), value, style),
            _ => bson::write::element(out, field.name.as_bytes(), value)?,
        }
        Ok(())
    }
}
