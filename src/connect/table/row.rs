//! What the two databases share: names in a query, and rows as JSON.

use crate::error::Result;
use crate::format::json;
use base64::Engine;

/// Takes each row's line, and fails once no more are wanted.
pub type Give<'g> = &'g mut dyn FnMut(&[u8]) -> Result<()>;

pub fn write_blob(out: &mut Vec<u8>, blob: &[u8]) {
    let base64 = base64::engine::general_purpose::STANDARD.encode(blob);
    out.extend(format!(r#"{{"$binary":{{"base64":"{base64}","subType":"00"}}}}"#).as_bytes());
}

/// Makes `line` an object with these names. `cell` writes the value of a column, given its number.
pub fn write_row<'n>(
    line: &mut Vec<u8>,
    names: impl Iterator<Item = &'n str>,
    mut cell: impl FnMut(&mut Vec<u8>, usize) -> Result<()>,
) -> Result<()> {
    line.clear();
    line.push(b'{');
    for (column, name) in names.enumerate() {
        line.extend((column > 0).then_some(b','));
        json::write::string(line, name.as_bytes());
        line.push(b':');
        cell(line, column)?;
    }
    line.extend(b"}\n");
    Ok(())
}
