//! Tells comments from rows of data that start with `#`.

use super::content::{Content, has_value, is_hashed_value, is_unit};
use super::layout::Layout;
use super::row::{self, Dialect};

/// The lines with which a Zeek log describes itself. Its header is the one that starts with [`ZEEK_HEADER`].
const ZEEK_SETTINGS: [&str; 7] =
    ["#set_separator", "#empty_field", "#unset_field", "#path", "#open", "#types", "#close"];
pub(super) const ZEEK_HEADER: &[u8] = b"#fields\t";

/// Whether `#` stands apart from what follows it.
fn is_set_off(line: &[u8]) -> bool {
    matches!(line, [b'#'] | [b'#', b'#' | b' ' | b'\t' | b'\r' | b'\n', ..])
}

/// Whether a line is left out of the sample, which is taken before anything is known of the columns.
pub(super) fn is_likely(line: &[u8], is_above_all_rows: bool) -> bool {
    let first = line.split(|byte| b",;\t|".contains(byte)).next().unwrap_or_default();
    let is_phrase = || first.contains(&b' ') && !is_hashed_value(&String::from_utf8_lossy(first));
    is_set_off(line)
        || line.starts_with(ZEEK_HEADER)
        || is_zeek_setting(line)
        || (is_above_all_rows && line.starts_with(b"#") && is_phrase())
}

fn is_zeek_setting(line: &[u8]) -> bool {
    ZEEK_SETTINGS.iter().any(|name| line.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"\t")))
}

/// Whether each delimiter has a space after it, as in a sentence.
pub(super) fn is_padded(line: &[u8], delimiter: u8) -> bool {
    let mut gaps = line.split(|&byte| byte == delimiter).skip(1).peekable();
    gaps.peek().is_some() && gaps.all(|gap| gap.starts_with(b" "))
}

/// `line` starts with `#` or `"#`, and the table has `width` columns.
pub(super) fn is_comment(line: &[u8], dialect: Dialect, width: usize, layout: &Layout) -> bool {
    if line.starts_with(ZEEK_HEADER) || is_zeek_setting(line) {
        return true;
    }
    let mut cells = Vec::new();
    let split = row::split(line, dialect, true, &mut cells);
    let texts = row::texts(line, &cells, dialect);
    let Some((first, others)) = texts.split_first() else { return false };
    let is_alone = others.iter().all(|text| text.is_empty());
    if line.starts_with(b"\"") {
        // A spreadsheet has saved the comment as a cell.
        return split.is_ok() && width > 1 && is_alone && is_set_off(first.as_bytes());
    }
    let holds = |column: usize| layout.columns.get(column).copied().unwrap_or(Content::Words);
    let (is_keyed, is_phrase) = (holds(0).is_value(), first.contains(' ') && !is_hashed_value(first));
    let is_old_row = holds(0) == Content::Time && Content::of(first.trim_start_matches('#')) == Content::Time;
    if split.is_err() || !layout.fits(line, &cells, width) {
        // What could be a damaged row, or the first line of a longer one, is read as such.
        let is_one_word = split.is_ok() && others.is_empty();
        return is_set_off(line) || is_phrase || is_old_row || (!is_hashed_value(first) && (is_keyed || is_one_word));
    }
    let is_worded = (1..texts.len()).any(|at| holds(at).is_value() && Content::of(&texts[at]) == Content::Words);
    let is_prose = is_padded(line, dialect.delimiter) && !dialect.padded;
    let has_units = (1..texts.len()).filter(|&at| holds(at).is_value() && is_unit(&texts[at])).count() >= 2;
    match is_set_off(line) && first != "#" {
        true if is_keyed || is_prose => true,
        true => !has_value(others) && (is_worded || is_alone || layout.has_comments_above),
        false if is_old_row => true,
        false if has_value(others) || is_hashed_value(first) => false,
        false => has_units || (is_keyed && (is_worded || is_phrase)) || (is_phrase && (is_worded || is_prose)),
    }
}
