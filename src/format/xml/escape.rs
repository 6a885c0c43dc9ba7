//! Spells text so that XML reads it back unchanged.

pub(super) fn escape(out: &mut Vec<u8>, text: &[u8], is_attribute: bool) {
    for &byte in text {
        match byte {
            b'&' => out.extend_from_slice(b"&amp;"),
            b'<' => out.extend_from_slice(b"&lt;"),
            b'>' => out.extend_from_slice(b"&gt;"),
            b'\r' => out.extend_from_slice(b"&#13;"),
            b'"' if is_attribute => out.extend_from_slice(b"&quot;"),
            b'\n' if is_attribute => out.extend_from_slice(b"&#10;"),
            b'\t' if is_attribute => out.extend_from_slice(b"&#9;"),
            _ => out.push(byte),
        }
    }
}

/// As the value of an attribute, between double quotes.
pub(super) fn escaped(value: &[u8]) -> String {
    let mut out = Vec::new();
    escape(&mut out, value, true);
    String::from_utf8_lossy(&out).into()
}
