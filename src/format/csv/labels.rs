//! Finds the rows of units or labels under a header. In doubt, a row is data.

use super::body::{Body, Texts, is_scale};
use super::content::{Content, is_code, is_column_name, is_hashed_value, is_unit, names_time};
use foldhash::HashSet;

/// How many of the body's leading rows describe the columns.
pub(super) fn count(header: &Texts, body: &Body) -> usize {
    let mut count = 0;
    for (at, row) in body.leading.iter().enumerate() {
        let mut later = body.leading[at + 1..].iter().chain(&body.rows).peekable();
        let is_alone = later.peek().is_none();
        let is_marked = is_notation(row) && !later.any(|row| is_notation(row)) && (!is_alone || row.len() > 2);
        let is_described = match body.rows.is_empty() {
            // With no data to compare it to, only its own words can tell.
            true => {
                let units = distinct(row.iter().map(|cell| &**cell).filter(|cell| is_unit(cell)));
                let is_like_the_rest = body.leading[at..].iter().all(|row| describes(header, row));
                is_like_the_rest && body.leading.len() <= 2 && (units >= 3 || at > 0)
            }
            false => {
                has_units(header, row, body) || has_labels(header, row, body) || (at > 0 && has_more(header, row, body))
            }
        };
        // Hashtags may come under a row of labels.
        if is_marked || (is_described && at == count) {
            count = at + 1;
        }
    }
    count
}

/// Whether a live input's first rows should wait for numbers or times to be compared to.
pub(super) fn await_data(header: &Texts, body: &Body) -> bool {
    let may_describe = |row: &Texts| {
        let hints = hints(header, row);
        let lacks_time =
            row.iter().zip(header).any(|(cell, name)| names_time(name) && Content::of(cell) == Content::Words);
        lacks_time || (hints > 0 && describes(header, row)) || (hints >= 2 && 2 * hints >= row.len())
    };
    let is_unsure = |row: &&Texts| may_describe(row) || (is_notation(row) && body.leading.len() == 1);
    body.rows.is_empty() && body.leading.first().is_some_and(is_unsure)
}

fn distinct<'t>(texts: impl Iterator<Item = &'t str>) -> usize {
    texts.collect::<HashSet<_>>().len()
}

/// HXL's hashtags, as in `#adm1+code`; RDB's widths and types, as in `15s` and `20d`; or Qualtrics' import ids.
fn is_notation(row: &Texts) -> bool {
    let is_hashtag = |cell: &str| {
        cell.strip_prefix('#').is_some_and(|tag| tag.starts_with(char::is_alphabetic)) && !is_hashed_value(cell)
    };
    let is_width = |cell: &str| cell.strip_suffix(['s', 'd', 'n']).is_some_and(|width| width.parse::<u16>().is_ok());
    let cells = || row.iter().filter(|cell| !cell.is_empty());
    let is_import_id = |cell: &str| cell.starts_with("{\"ImportId\"") || cell.starts_with("{'ImportId'");
    cells().count() >= 2
        && (cells().all(|cell| is_import_id(cell))
            || cells().all(|cell| is_hashtag(cell))
            || row.iter().all(|cell| is_width(cell)))
}

/// As `Age in years` does `age`.
fn echoes(label: &str, name: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|mark: char| !mark.is_alphanumeric(), "");
    let name = letters(name);
    name.len() >= 3 && letters(label).contains(&name)
}

/// Whether each cell is a unit, says its column's name again, or is missing.
fn describes(header: &Texts, row: &Texts) -> bool {
    row.iter().zip(header).all(|(cell, name)| {
        let cell = cell.trim_start_matches('#');
        is_unit(cell) || is_scale(cell) || echoes(cell, name) || Content::of(cell) == Content::Missing
    })
}

fn hints(header: &Texts, row: &Texts) -> usize {
    row.iter().zip(header).filter(|(cell, name)| is_unit(cell) || ends_in_unit(cell) || echoes(cell, name)).count()
}

/// As `Depth (m)` does.
fn ends_in_unit(label: &str) -> bool {
    label.strip_suffix([')', ']']).and_then(|open| open.rsplit_once(['(', '['])).is_some_and(|(_, unit)| is_unit(unit))
}

fn filled(row: &Texts) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn has_units(header: &Texts, row: &Texts, body: &Body) -> bool {
    let worded = body.worded_columns(row);
    let units = || worded.iter().map(|&column| &*row[column]).filter(|cell| is_unit(cell) || ends_in_unit(cell));
    // A lone letter may as well be a size or a grade, and a lone word a mark.
    let has_several = distinct(units()) >= 2 && units().any(|unit| unit.len() > 1);
    let has_sign = units().any(|unit| unit.contains(['°', '%', '/', '[', '(']));
    let has_nothing_else = row[0].is_empty() && body.columns[0].is_value() && filled(row) == worded.len();
    !worded.is_empty()
        && (((has_several || has_sign) && 2 * units().count() >= worded.len())
            || has_nothing_else
            || describes(header, row))
}

/// A row of data may have words in place of numbers, but then it still has its id or its time, and names no column.
fn has_labels(header: &Texts, row: &Texts, body: &Body) -> bool {
    let worded = body.worded_columns(row);
    let labels = || worded.iter().map(|&column| &*row[column]);
    let is_written_out =
        |label: &str| label.contains([' ', '_']) || !label.starts_with(|it: char| it.is_ascii_lowercase());
    let lacks_key = worded.iter().any(|&column| column == 0 || body.columns[column] == Content::Time);
    let names_a_column = row.iter().zip(header).any(|(cell, name)| echoes(cell, name))
        || labels().any(|label| is_column_name(label) || label.ends_with('?'));
    let is_telling = match distinct(labels()) {
        0 | 1 => false,
        2 if lacks_key => {
            labels().any(|label| label.len() > 1 && !is_code(label) && (is_written_out(label) || is_unit(label)))
        }
        count => lacks_key || (names_a_column && count == worded.len() && labels().all(is_written_out)),
    };
    is_telling
        && labels().any(|label| label.len() > 1)
        && 2 * worded.len() > body.columns.iter().filter(|content| content.is_value()).count()
}

/// Under one row of labels, less evidence is enough for another.
fn has_more(header: &Texts, row: &Texts, body: &Body) -> bool {
    let worded = body.worded_columns(row);
    let is_varied = distinct(worded.iter().map(|&column| &*row[column])) >= 4;
    !worded.is_empty() && (is_varied || 2 * hints(header, row) >= filled(row))
}
