//! Takes a fragment apart again, so that a job whose select list was edited can use the fields that it has stored.

use super::{Encoding, Field};
use crate::document::number::json_number_bytes;
use crate::document::{Builder, Kind, Members, Value, pack};
use crate::expr::Expr;
use crate::format::{Format, bson, json, xml};

/// A field's name as an XML element has it.
fn element_name(name: &str) -> String {
    xml::write::legal_name(name.trim_start_matches(['@', '#'])).into()
}

fn json_prefix(name: &str) -> Vec<u8> {
    let mut prefix = Vec::new();
    Field::new(name.into(), Expr::NULL).json_prefix.append_to(&mut prefix);
    prefix
}

/// The document whose elements these are.
pub(super) fn bson_document(elements: &[u8]) -> Vec<u8> {
    let mut document = [&[0; 4], elements].concat();
    bson::write::end_document(&mut document, 0);
    document
}

fn packed(value: Value) -> Builder {
    let mut packed = Builder::default();
    packed.leaf(b"", value);
    packed
}

impl Encoding {
    /// Whether [`Self::split`] can tell fields of these names apart.
    pub fn can_split(self, names: &[&str]) -> bool {
        match self {
            Self::Xml => names.windows(2).all(|pair| element_name(pair[0]) != element_name(pair[1])),
            Self::CsvLeaves(_) => false,
            Self::Json | Self::Bson | Self::Csv(_) | Self::Packed => true,
        }
    }

    /// The bytes of each field in a fragment.
    pub fn split<'f>(self, mut fragment: &'f [u8], names: &[&str]) -> Option<Vec<&'f [u8]>> {
        names.iter().map(|name| fragment.split_off(..self.field_bytes(fragment, name)?)).collect()
    }

    /// The length of the field that `bytes` start with.
    fn field_bytes(self, bytes: &[u8], name: &str) -> Option<usize> {
        match self {
            Self::Json => {
                let value = bytes.strip_prefix(&json_prefix(name)[..])?;
                Some(bytes.len() - value.len() + json::unpack(value)?.1)
            }
            Self::Bson => {
                let document = bson_document(bytes);
                let element = ::bson::RawDocument::from_bytes(&document).ok()?.iter_elements().next()?.ok()?;
                Some(1 + name.len() + 1 + element.size())
            }
            Self::Xml => Some(xml::leading_elements(bytes, &element_name(name))?.iter().map(|it| it.len()).sum()),
            Self::Csv(style) => {
                let mut is_quoted = false;
                let is_end = |&byte: &u8| {
                    is_quoted ^= byte == b'"';
                    !is_quoted && byte == style.delimiter
                };
                Some(bytes.get(1..)?.iter().position(is_end).map_or(bytes.len(), |length| 1 + length))
            }
            Self::Packed => {
                let mut rest = Members(bytes);
                rest.next().map(|_| bytes.len() - rest.0.len())
            }
            Self::CsvLeaves(_) => None,
        }
    }

    /// Whether a field of the one name can be given the other as it is. A prefix in XML needs a declaration.
    pub fn can_rename(self, old: &str, new: &str) -> bool {
        old == new || self != Self::Xml || !new.contains(':')
    }

    /// Appends a field that [`Self::split`] gave, under another name.
    pub fn rename(self, out: &mut Vec<u8>, field: &[u8], [old, new]: [&str; 2]) -> Option<()> {
        match self {
            Self::Json => out.extend([&json_prefix(new), field.strip_prefix(&json_prefix(old)[..])?].concat()),
            Self::Bson => out.extend([field.get(..1)?, new.as_bytes(), field.get(1 + old.len()..)?].concat()),
            Self::Csv(_) | Self::CsvLeaves(_) => out.extend_from_slice(field),
            Self::Packed => pack(out, new.as_bytes(), Value::unpack(field)),
            Self::Xml => {
                let [old, new] = [old, new].map(element_name);
                for element in xml::leading_elements(field, &old)? {
                    let rest = element.get(1 + old.len()..)?;
                    let content = rest.strip_suffix(&format!("</{old}>"));
                    let rest = content.map_or(rest.into(), |content| format!("{content}</{new}>"));
                    out.extend(format!("<{new}{rest}").bytes());
                }
            }
        }
        Some(())
    }

    /// The value of a field that [`Self::split`] gave, or with no name, of a whole row. `None` if its spelling leaves
    /// that in doubt: XML and CSV keep only the text of a value from another format.
    pub fn value_of(
        self,
        bytes: &[u8],
        name: Option<&str>,
        source: Option<Format>,
        arrays: &[String],
    ) -> Option<Builder> {
        let first_member = |object: Builder| Some(packed(object.value().members().next()?.1));
        match (self, name) {
            (Self::Json, None) => Some(json::unpack(bytes)?.0),
            (Self::Json, Some(name)) => Some(json::unpack(bytes.strip_prefix(&json_prefix(name)[..])?)?.0),
            (Self::Bson, None) => bson::unpack(bytes),
            (Self::Bson, Some(_)) => first_member(bson::unpack(&bson_document(bytes))?),
            (Self::Xml, _) => {
                let text = str::from_utf8(bytes).ok()?;
                let value = first_member(xml::unpack(&format!("<fields>{text}</fields>"), arrays)?)?;
                let is_trimmed = !text.contains("> ") && !text.contains(" <") && !text.contains(['\t', '\n']);
                (source == Some(Format::Xml) || (is_trimmed && is_plain_text(value.value()))).then_some(value)
            }
            (Self::Csv(_), _) => {
                let cell = str::from_utf8(bytes.get(1..)?).ok()?;
                let unquoted = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                let text = unquoted.map_or(cell.into(), |text| text.replace("\"\"", "\""));
                let value = if text.is_empty() { Value::NULL } else { Value::text(&text) };
                // A quote may have been put before a formula, and a list or an object is spelt as JSON.
                let is_certain = source == Some(Format::Csv) || (is_plain_text(value) && !text.starts_with(['{', '[']));
                (is_certain && !text.starts_with('\'')).then(|| packed(value))
            }
            (Self::CsvLeaves(_), _) => None,
            (Self::Packed, _) => Some(packed(Value::unpack(bytes))),
        }
    }
}

/// Whether it is text that means what the number or text which it was written for does.
fn is_plain_text(value: Value) -> bool {
    let has_exponent = json_number_bytes(value.data) == Some(value.data.len()) && value.as_str().contains(['e', 'E']);
    value.kind == Kind::Text && !has_exponent
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Scope;
    use crate::format::csv::write::Style;
    use crate::render::Fragment;

    const CSV: Encoding = Encoding::Csv(Style { delimiter: b',', raw: false });
    const DOCUMENT: &[u8] = br#"{"a":"x,\"<y>","b":[1,{"b":2}],"c":null,"d":[],"e":1.50,"f":"=1","g":""}"#;

    /// Fields with these names, from the members that their first letters name.
    fn render(encoding: Encoding, names: &[&str]) -> Vec<u8> {
        let (document, mut out) = (json::unpack(DOCUMENT).unwrap().0, Vec::new());
        let fields = names.iter().map(|name| Field::new(name.to_string(), Expr::parse(&name[..1]).unwrap()));
        let scope = Scope { document: document.value(), ..Scope::EMPTY };
        encoding.fragment(&mut out, &Fragment::Fields(fields.collect()), &scope, None).unwrap();
        out
    }

    #[test]
    fn a_renamed_field_is_what_its_new_name_would_have_given() {
        let names = ["a", "b", "c", "d \"d\"", "e"];
        for encoding in [Encoding::Json, Encoding::Xml, Encoding::Bson, Encoding::Packed, CSV] {
            let fragment = render(encoding, &names);
            for (name, field) in names.iter().zip(encoding.split(&fragment, &names).unwrap()) {
                let (new, mut renamed) = (format!("{name} 2"), Vec::new());
                encoding.rename(&mut renamed, field, [name, &new]).unwrap();
                assert_eq!(renamed, render(encoding, &[&new]), "{encoding:?} {name}");
            }
        }
    }

    #[test]
    fn a_value_is_read_back_only_where_its_spelling_is_certain() {
        let read = |encoding: Encoding, name| {
            let value = encoding.value_of(&render(encoding, &[name]), Some(name), Some(Format::Json), &[])?;
            Some(json::write::tree(value.value()).to_string())
        };
        for encoding in [Encoding::Json, Encoding::Xml, Encoding::Bson, Encoding::Packed, CSV] {
            assert_eq!(read(encoding, "a").unwrap(), r#""x,\"<y>""#);
            let keeps_types = matches!(encoding, Encoding::Json | Encoding::Bson | Encoding::Packed);
            for (name, value) in [("b", r#"[1,{"b":2}]"#), ("c", "null"), ("g", r#""""#)] {
                assert_eq!(read(encoding, name).as_deref(), keeps_types.then_some(value), "{encoding:?} {name}");
            }
        }
        assert_eq!(read(CSV, "f"), None);
    }
}
