//! Writes CSV whose columns are not known in advance: they are the dotted paths of the rows' leaves, in the order
//! in which those first came.

use super::Encoding;
use super::widening::Widening;
use crate::document::{Kind, Members};
use crate::format::csv::write::Style;
use crate::message::{Message, Setting, message};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// As many as a spreadsheet has. Names that differ from row to row would otherwise make the output quadratic.
const MAX_COLUMNS: usize = 16_384;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CsvColumns {
    pub style: Style,
    pub layout: CsvLayout,
    /// Whether a row may add columns to the first row's. The bytes must then go through [`Self::widening`].
    #[serde(skip)]
    pub may_grow: bool,
    #[serde(skip)]
    pub has_grown: bool,
}

/// What the rows so far have shown of the columns. A checkpoint holds it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CsvLayout {
    /// The leaves of each side's first document, which give the columns of a side that the first row lacks.
    firsts: Vec<(String, Option<Vec<u8>>)>,
    columns: Option<HashMap<Vec<u8>, usize, foldhash::fast::RandomState>>,
    /// Rows that came before their columns were known.
    waiting: Vec<Vec<u8>>,
}

impl CsvColumns {
    pub fn new(style: Style, side_names: &[String]) -> Self {
        let firsts = side_names.iter().map(|name| (name.clone(), None)).collect();
        Self { style, layout: CsvLayout { firsts, ..CsvLayout::default() }, may_grow: false, has_grown: false }
    }

    /// Notes the leaves of a side's first document. With no leaves, the side has ended without one.
    ///
    /// Writes the rows that have waited for that. Returns those that do not fit, as lines of their own cells, and why.
    pub fn note_first(&mut self, out: &mut Vec<u8>, side: usize, leaves: &[u8]) -> Vec<(Vec<u8>, Message)> {
        if let Some((_, first)) = self.layout.firsts.get_mut(side) {
            first.get_or_insert_with(|| leaves.into());
        }
        let delimiter = self.style.delimiter;
        let line = |row: &[u8]| Vec::from_iter(Members(row).map(|leaf| leaf.1.data)).join(&delimiter);
        let waiting = std::mem::take(&mut self.layout.waiting);
        waiting.iter().filter_map(|row| self.write(out, row).err().map(|why| (line(row), why))).collect()
    }

    fn find_columns(&mut self, out: &mut Vec<u8>, row: &[u8]) -> Option<()> {
        let mut names = Vec::new();
        for (name, cell) in Members(row) {
            match self.layout.firsts.iter().find(|side| cell.kind == Kind::Missing && side.0.as_bytes() == name) {
                Some((_, first)) => names.extend(Members(first.as_ref()?).map(|leaf| leaf.0)),
                None => names.push(name),
            }
        }
        let mut columns = HashMap::default();
        for name in names {
            let next = columns.len();
            columns.entry(name.to_vec()).or_insert(next);
        }
        self.layout.columns = Some(columns);
        out.extend(self.header());
        Some(())
    }

    pub fn has_waiting_rows(&self) -> bool {
        !self.layout.waiting.is_empty()
    }

    pub fn has_columns(&self) -> bool {
        self.layout.columns.is_some()
    }

    fn header(&self) -> Vec<u8> {
        let mut columns: Vec<_> = self.layout.columns.iter().flatten().collect();
        columns.sort_unstable_by_key(|column| column.1);
        let names: Vec<String> = columns.iter().map(|column| String::from_utf8_lossy(column.0).into()).collect();
        let mut header = Vec::new();
        Encoding::Csv(self.style).start_file(&mut header, &names);
        header
    }

    /// Takes all that has been written, and gives `out` that with the columns as they are now.
    pub fn widening<W>(&self, out: W) -> Widening<W> {
        Widening::new(out, self.header(), self.style.delimiter, self.layout.columns.as_ref().map_or(0, HashMap::len))
    }

    pub fn write(&mut self, out: &mut Vec<u8>, row: &[u8]) -> Result<(), Message> {
        if self.layout.columns.is_none() && self.layout.waiting.is_empty() {
            self.find_columns(out, row);
        }
        let Some(columns) = &mut self.layout.columns else {
            self.layout.waiting.push(row.into());
            return Ok(());
        };
        // A row that is refused adds no columns.
        let (mut cells, mut added) = (vec![&[][..]; columns.len()], HashMap::<&[u8], usize>::new());
        for (name, cell) in Members(row).filter(|leaf| leaf.1.kind != Kind::Missing) {
            let shown = || String::from_utf8_lossy(name);
            let is_within = |column: &Vec<u8>| column.strip_prefix(name).is_some_and(|rest| rest.starts_with(b"."));
            let column = match columns.get(name).or_else(|| added.get(name)) {
                Some(&column) => column,
                // A null in the place of an object leaves that object's columns empty.
                None if cell.data.is_empty() && (!self.may_grow || columns.keys().any(is_within)) => continue,
                None if self.may_grow && cells.len() < MAX_COLUMNS => {
                    added.insert(name, cells.len());
                    cells.push(&[]);
                    cells.len() - 1
                }
                None if self.may_grow => {
                    let why = format!(" is past a CSV's limit of {MAX_COLUMNS} columns; name the columns with ");
                    return Err(message!("the field ", shown(), why, Setting::Select));
                }
                None => {
                    let why = " is not in the CSV's header, which is written already; name the columns with ";
                    return Err(message!("the field ", shown(), why, Setting::Select));
                }
            };
            if cells[column].is_empty() {
                cells[column] = cell.data;
            } else if !cell.data.is_empty() {
                let remedy = message!("; name the columns with ", Setting::Select);
                return Err(message!("two fields of one row are both the CSV column ", shown(), remedy));
            }
        }
        self.has_grown |= !added.is_empty();
        columns.extend(added.into_iter().map(|(name, column)| (name.to_vec(), column)));
        let start = out.len();
        for cell in cells {
            out.push(self.style.delimiter);
            out.extend_from_slice(cell);
        }
        Encoding::Csv(self.style).end_row(out, start);
        Ok(())
    }
}
