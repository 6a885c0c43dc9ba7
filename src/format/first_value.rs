//! The first top-level value in some bytes, from which an input's records are chosen.

use super::shape::Packer;
use super::{BYTE_ORDER_MARK, Flaw, Format, Reading, UNFINISHED, bson, is_space, json, packed, skip_space, xml};
use crate::document::{Builder, Kind, Value, Want, local_name};

/// An envelope has no more fields than this beside its records, as a rule.
const FEW_FIELDS: usize = 8;

/// How many of the first bytes come before any value: blank space, and in XML a prolog.
pub fn preamble_bytes(format: Format, bytes: &[u8]) -> usize {
    match format {
        Format::Xml => xml::prolog_bytes(bytes),
        Format::Json => {
            let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
            bytes.len() - text.len() + text.iter().take_while(|&&byte| is_space(byte) || byte == 0x1e).count()
        }
        Format::Bson | Format::Csv | Format::Parquet | Format::Arrow => 0,
    }
}

/// As much of an input's first value as its start holds, up to any fault.
pub struct FirstValue {
    /// In XML, the root's name.
    pub root: Option<String>,
    /// Whether it is a GeoJSON FeatureCollection.
    pub is_collection: bool,
    pub(super) is_cut_short: bool,
    /// It is cut short or has a fault, or is an HTML page.
    pub(super) is_broken: bool,
    /// Another value starts after it.
    pub(super) is_followed: bool,
    pub packed: Builder,
}

impl FirstValue {
    pub fn of(reading: &Reading, sample: &[u8]) -> Self {
        let mut packer = Packer::default();
        let json = &sample[preamble_bytes(Format::Json, sample)..];
        // For each format, whether another value follows.
        let (root, parsed) = match reading.format {
            Format::Csv => (None, Ok(false)),
            Format::Json => {
                (None, json::parse(json, Some(Want::WHOLE), &mut packer).map(|end| skip_space(json, end) < json.len()))
            }
            Format::Xml => {
                let text = String::from_utf8_lossy(sample);
                let (root, parsed) = xml::parse_root(&text, reading, &mut packer);
                (Some(root), parsed.map(|end| xml::has_element(&text[end..])))
            }
            Format::Bson => {
                let first = bson::stated_bytes(sample).and_then(|length| sample.get(..length.max(0) as usize));
                let parsed =
                    first.map_or(Err(Flaw::Incomplete), |first| bson::parse(first, Some(Want::WHOLE), &mut packer));
                (None, parsed.map(|end| end < sample.len()))
            }
            Format::Parquet | Format::Arrow => {
                let first = packed::row(sample).inspect(|&first| packer.builder.leaf(b"", first));
                (None, first.map(|first| packed::ROW_BYTES + first.data.len() < sample.len()).ok_or(Flaw::Incomplete))
            }
        };
        if packer.builder.bytes.is_empty() {
            packer.builder.leaf(b"", Value::NULL);
        }
        while packer.builder.is_open() {
            packer.builder.leaf(UNFINISHED, Value::NULL);
            if root.is_some() { packer.builder.close_element(&[]) } else { packer.builder.close() }
        }
        let is_collection = reading.format == Format::Json && json::is_feature_collection(json);
        let is_page = root.as_ref().is_some_and(|root| root.eq_ignore_ascii_case("html"));
        if is_page {
            packer.builder.clear();
            packer.builder.leaf(b"", Value::NULL);
        }
        let is_broken = parsed.is_err() || is_page;
        // After a fault, more may well follow.
        let (is_cut_short, is_followed) = (parsed == Err(Flaw::Incomplete), parsed.unwrap_or(true));
        Self { root, is_collection, is_cut_short, is_broken, is_followed, packed: packer.builder }
    }

    /// Whether it could be a poll that found nothing, or a server's error.
    pub(super) fn is_hollow(&self) -> bool {
        let root = self.root.as_deref().unwrap_or_default();
        is_hollow(root.as_bytes(), self.packed.value(), 0)
    }

    /// Whether `file` is one value that has no list with anything in it, and is broken or has an empty one.
    pub fn is_no_poll_to_go_by(format: Format, file: &[u8]) -> bool {
        fn has_list(value: Value, is_empty: bool) -> bool {
            let is_it = value.kind == Kind::Array && value.members().all(|item| item.0 == UNFINISHED) == is_empty;
            is_it || (value.is_container() && value.members().any(|member| has_list(member.1, is_empty)))
        }
        let first = Self::of(&Reading { format, ..Reading::default() }, file);
        let is_empty = || has_list(first.packed.value(), true) || first.is_empty_feed();
        let is_one_line = !file.trim_ascii().contains(&b'\n');
        let is_page = super::page::is_html(file.trim_ascii_start()) == Some(true);
        is_page
            || (format != Format::Csv
                && !format.is_columnar()
                && !has_list(first.packed.value(), false)
                && if first.is_broken { first.is_cut_short || is_one_line } else { !first.is_followed && is_empty() })
    }

    pub(super) fn is_array(&self) -> bool {
        self.root.is_none() && self.packed.value().kind == Kind::Array
    }

    pub(super) fn has_no_children(&self) -> bool {
        let value = self.packed.value();
        !value.is_container() || value.members().all(|member| member.0.starts_with(b"@"))
    }

    /// Whether it is an Atom or RSS feed with no entries, whose own fields are named as an entry's are.
    pub(super) fn is_empty_feed(&self) -> bool {
        let value = self.packed.value();
        let lacks = |feed: Value, entry: &[u8]| feed.children(entry).is_empty();
        match self.root.as_ref().map(|root| local_name(root.as_bytes())) {
            Some(b"feed") => {
                lacks(value, b"entry")
                    && value.members().all(|member| member.1.kind != Kind::Array || member.0 == b"link")
            }
            Some(b"rss") => lacks(value.get(b"channel"), b"item"),
            _ => false,
        }
    }
}

fn is_hollow(name: &[u8], value: Value, depth: usize) -> bool {
    let is_error = depth <= 1 && [&b"error"[..], b"errors"].iter().any(|it| it.eq_ignore_ascii_case(name));
    let is_empty =
        value.is_null() || (value.is_container() && value.members().all(|member| member.0.starts_with(b"@")));
    let is_small = value.kind == Kind::Object && value.members().nth(FEW_FIELDS).is_none();
    is_error || is_empty || (is_small && value.members().any(|(name, member)| is_hollow(name, member, depth + 1)))
}
