//! What a file's first bytes say of it.

use super::{BYTE_ORDER_MARK, Format, bson, page};
use crate::error::bail;
use crate::message::{Message, Setting, message};
use encoding_rs::Encoding;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            // A BSON document of 559,903 bytes starts with the same three, and then a zero and a type.
            [0x1f, 0x8b, 8, 0, 1..=0x13, b'_', b'i', b'd', 0, ..] => None,
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// Names a kind of file that docjoin does not read, and what to do about it.
pub fn refuse_foreign(head: &[u8]) -> Result<(), String> {
    let kind = match head {
        [0x6d, 0xe2, 0x99, 0x81, ..] => {
            "a mongodump archive; dump without --archive, and give the collection's .bson file"
        }
        [b'P', b'K', 3, 4, ..] => "a workbook or other zip archive; save the sheet as CSV, or unzip it",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel workbook; save the sheet as CSV",
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..] => "compressed with bzip2; pipe it through bzcat",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "compressed with xz; pipe it through xzcat",
        [0xff, 0xfe, 0, 0, b' '..=b'~', 0, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "UTF-32 text; save it as UTF-8",
        [b'O', b'b', b'j', 1, ..] => "an Avro file; export it as NDJSON",
        [b'F', b'E', b'A', b'1', 0..0x20, ..] => "a Feather file of version 1; save it again as version 2",
        _ if head.starts_with(b"SQLite format 3\0") => {
            "a SQLite database, which must be a file that is named by itself"
        }
        _ if head.starts_with(b"%PDF-") => "a PDF",
        _ if head.get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ") => {
            "a tar archive; unpack it, and give the folder"
        }
        _ => return Ok(()),
    };
    bail!("docjoin does not read this: it is {kind}")
}

/// Parquet, encrypted or not, and Arrow's files and streams are sure to be known by their first bytes.
pub fn sniff_columnar(head: &[u8]) -> Option<Format> {
    match head {
        [b'P', b'A', b'R', b'1', 0..0x20, ..] | [b'P', b'A', b'R', b'E', _, _, _, 0, ..] => Some(Format::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => Some(Format::Arrow),
        _ => None,
    }
}

fn is_bson(head: &[u8]) -> bool {
    let known_type = head.get(4).is_some_and(|byte| matches!(byte, 0x00..=0x13 | 0x7f | 0xff));
    // No text has a byte this low in fourth place, except UTF-16, which has a letter next.
    bson::stated_bytes(head).is_some_and(|length| (5..0x0900_0000).contains(&length))
        && known_type
        && utf16_order(head).is_none()
}

fn utf16_order(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [b'<', 0, b'?', 0, b'x', ..] => Some(encoding_rs::UTF_16LE),
        [0, b'<', 0, b'?', ..] => Some(encoding_rs::UTF_16BE),
        // No text starts with a control character, but a BSON length may look so.
        [0xff, 0xfe, 0..=8, 0, ..] | [0xfe, 0xff, 0, 0, ..] => None,
        _ => Encoding::for_bom(head).map(|found| found.0).filter(|&encoding| encoding != encoding_rs::UTF_8),
    }
}

/// The encoding that a byte-order mark or an XML declaration sets.
pub fn sniff_encoding(head: &[u8]) -> Result<Option<&'static Encoding>, Message> {
    if let Some(encoding) = utf16_order(head).or(head.starts_with(BYTE_ORDER_MARK).then_some(encoding_rs::UTF_8)) {
        return Ok(Some(encoding));
    }
    let Ok(quick_xml::events::Event::Decl(declaration)) =
        quick_xml::Reader::from_reader(head.trim_ascii_start()).read_event()
    else {
        return Ok(None);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        // The declaration was just read as single bytes, whatever it claims.
        Some(encoding) => Ok(Some(encoding.output_encoding())),
        None => Err(message!("the XML declares the unknown encoding '{label}'; name another with ", Setting::Encoding)),
    }
}

/// The format of bytes that are BSON or UTF-8.
pub fn sniff(head: &[u8]) -> Format {
    if is_bson(head) {
        return Format::Bson;
    }
    let mut text = head;
    loop {
        match sniff_text(text) {
            Ok(format) => return format,
            Err(rest) => text = rest,
        }
    }
}

/// Whether the bytes hold nothing but HTML pages, so that the format is that of whatever follows them.
pub fn wants_more_to_sniff(mut head: &[u8]) -> bool {
    while let Err(rest) = sniff_text(head) {
        head = rest;
    }
    let text = head.trim_ascii_start();
    !text.is_empty() && page::is_html(text) != Some(false)
}

/// The format, or else what follows an error page.
fn sniff_text(head: &[u8]) -> Result<Format, &[u8]> {
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    // What came in place of the first poll says nothing of the others.
    let after_error = match () {
        () if page::is_html(text) == Some(true) => page::length(text, Format::Json),
        () if page::is_status(text) => text.iter().position(|byte| b"{[<".contains(byte)),
        () => None,
    };
    if let Some(rest) = after_error.map(|at| &text[at..]).filter(|rest| !rest.trim_ascii().is_empty()) {
        return Err(rest);
    }
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.next().unwrap_or_default();
    let is_scalar = serde_json::from_slice::<serde_json::Value>(first)
        .is_ok_and(|value| !value.is_string() || text.trim_ascii() == first);
    let opens_json = |line: &[u8]| line.starts_with(b"{\"") || line.starts_with(b"[{") || matches!(line, b"{" | b"[");
    Ok(match text.first() {
        Some(b'<') => Format::Xml,
        Some(b'{' | b'[' | 0x1e) | None => Format::Json,
        // NDJSON whose first line is cut off or is a banner.
        _ if is_scalar || lines.clone().take(3).any(opens_json) => Format::Json,
        _ if lines.take(3).any(|line| line.starts_with(b"<?xml")) => Format::Xml,
        _ => Format::Csv,
    })
}
