//! Lines of JSON as aligned columns, for the eye.

use crate::document::number::json_number_bytes;
use crate::format::json;
use crate::observe::printable;
use jiter::{Jiter, Peek};
use std::collections::HashMap;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// No column is padded to more than this. A terminal's cells are cut there.
const WIDEST: usize = 60;
/// A row that would bring the columns past this many starts a table of its own.
const MOST_COLUMNS: usize = 256;
const GAP: &str = "  ";
/// The column of a row that is no object.
const VALUE: &str = "value";

struct Column {
    title: String,
    width: usize,
    /// Whether all its values are numbers, once it has any.
    is_numeric: Option<bool>,
}

struct Cell {
    text: String,
    /// `None` for null.
    is_numeric: Option<bool>,
}

#[derive(Default)]
pub struct Table {
    cuts: bool,
    widens: bool,
    columns: Vec<Column>,
    numbers: HashMap<String, usize>,
    /// How many of the columns the last header had.
    titled: usize,
    has_begun: bool,
}

fn parse(line: &[u8]) -> Option<Vec<(String, Cell)>> {
    let mut reader = Jiter::new(line).with_allow_inf_nan();
    let cell = |reader: &mut Jiter| {
        let (kind, start, mut text) = (reader.peek().ok()?, reader.current_index(), Vec::new());
        reader.known_skip(kind).ok()?;
        let raw = &line[start..reader.current_index()];
        match serde_json::from_slice::<String>(raw).ok().filter(|_| kind == Peek::String) {
            Some(string) => text = string.into(),
            None => json::write::compact(&mut text, raw),
        }
        let is_numeric = (kind != Peek::Null && !text.is_empty()).then(|| json_number_bytes(&text) == Some(text.len()));
        Some(Cell { text: String::from_utf8_lossy(&text).into(), is_numeric })
    };
    if reader.peek().ok()? != Peek::Object {
        return Some(vec![(VALUE.into(), cell(&mut reader)?)]);
    }
    let (mut cells, mut name) = (Vec::new(), reader.known_object().ok()?.map(String::from));
    while let Some(own) = name {
        cells.push((own, cell(&mut reader)?));
        name = reader.next_key().ok()?.map(String::from);
    }
    Some(cells)
}

impl Table {
    /// With `cuts`, long cells lose their ends. With `widens`, a cell that does not fit brings a new header.
    pub fn new(cuts: bool, widens: bool) -> Self {
        Self { cuts, widens, ..Self::default() }
    }

    fn shown(&self, text: &str) -> String {
        let mut text = printable(text);
        if self.cuts && text.width() > WIDEST {
            let mut width = 0;
            let is_past = |c: char| {
                width += c.width().unwrap_or(0);
                width >= WIDEST
            };
            text.truncate(text.find(is_past).unwrap_or(text.len()));
            text.push('…');
        }
        text
    }

    /// Writes whole `lines`, all of which have a say in the widths under any header that comes before them.
    pub fn write(&mut self, out: &mut Vec<u8>, lines: &[u8]) {
        let mut rows = Vec::new();
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            let whole = || vec![(VALUE.into(), Cell { text: String::from_utf8_lossy(line).into(), is_numeric: None })];
            let cells = parse(line).unwrap_or_else(whole);
            let new = cells.iter().filter(|cell| !self.numbers.contains_key(&cell.0)).count();
            if self.columns.len() + new > MOST_COLUMNS && (new > 0 || 2 * cells.len() < self.columns.len()) {
                self.write_rows(out, std::mem::take(&mut rows));
                *self = Self { has_begun: self.has_begun, ..Self::new(self.cuts, self.widens) };
            }
            let mut row = Vec::new();
            for (name, cell) in cells {
                let number = self.number(name);
                row.push((number, Cell { text: self.shown(&cell.text), ..cell }));
            }
            rows.push(row);
        }
        self.write_rows(out, rows);
    }

    fn number(&mut self, name: String) -> usize {
        self.numbers.get(&name).copied().unwrap_or_else(|| {
            let title = self.shown(&name);
            self.columns.push(Column { width: title.width().clamp(1, WIDEST), title, is_numeric: None });
            *self.numbers.entry(name).or_insert(self.columns.len() - 1)
        })
    }

    fn write_rows(&mut self, out: &mut Vec<u8>, rows: Vec<Vec<(usize, Cell)>>) {
        let width = |cell: &Cell| cell.text.width().min(WIDEST);
        let overflows = || rows.iter().flatten().any(|(number, cell)| width(cell) > self.columns[*number].width);
        if self.titled < self.columns.len() || (self.widens && overflows()) {
            for (number, cell) in rows.iter().flatten() {
                let column = &mut self.columns[*number];
                column.width = column.width.max(width(cell));
                column.is_numeric = column.is_numeric.into_iter().chain(cell.is_numeric).min();
            }
            out.extend(std::mem::replace(&mut self.has_begun, true).then_some(b'\n'));
            self.write_line(out, self.columns.iter().map(|column| column.title.as_str()));
            let rule = "-".repeat(WIDEST);
            self.write_line(out, self.columns.iter().map(|column| &rule[..column.width]));
            self.titled = self.columns.len();
        }
        for row in &rows {
            let mut texts = vec![""; self.columns.len()];
            row.iter().for_each(|(number, cell)| texts[*number] = &cell.text);
            self.write_line(out, texts.into_iter());
        }
    }

    /// A cell that is too wide pushes those after it, until there is room to catch up.
    fn write_line<'t>(&self, out: &mut Vec<u8>, texts: impl Iterator<Item = &'t str>) {
        let (mut start, mut written) = (0, 0);
        for (column, text) in self.columns.iter().zip(texts) {
            let width = text.width();
            let indent = if column.is_numeric == Some(true) { column.width.saturating_sub(width) } else { 0 };
            if !text.is_empty() {
                let spaces = (start + indent).saturating_sub(written).max(if start > 0 { GAP.len() } else { 0 });
                out.resize(out.len() + spaces, b' ');
                out.extend_from_slice(text.as_bytes());
                written += spaces + width;
            }
            start += column.width + GAP.len();
        }
        out.push(b'\n');
    }
}
