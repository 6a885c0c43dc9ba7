//! Writes CSV whose columns are not known in advance: they are the dotted paths of the first row's leaves.

use super::Encoding;
use crate::document::{Kind, Members};
use crate::format::csv::write::Style;
use crate::message::{Message, Setting, message};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

#[derive(Debug)]
pub struct CsvColumns {
    style: Style,
    pub layout: CsvLayout,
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
        Self { style, layout: CsvLayout { firsts, ..CsvLayout::default() } }
    }

    /// Notes the leaves of a side's first document. With no leaves, the side has ended without one.
    pub fn introduce(&mut self, out: &mut Vec<u8>, side: usize, leaves: &[u8]) -> Result<(), Message> {
        if let Some((_, first)) = self.layout.firsts.get_mut(side) {
            first.get_or_insert_with(|| leaves.into());
        }
        std::mem::take(&mut self.layout.waiting).iter().try_for_each(|row| self.write(out, row))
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
        names.retain(|name| {
            let next = columns.len();
            *columns.entry(name.to_vec()).or_insert(next) == next
        });
        let header: Vec<String> = names.iter().map(|name| String::from_utf8_lossy(name).into()).collect();
        Encoding::Csv(self.style).start_file(out, &header);
        self.layout.columns = Some(columns);
        Some(())
    }

    pub fn write(&mut self, out: &mut Vec<u8>, row: &[u8]) -> Result<(), Message> {
        if self.layout.columns.is_none() && self.layout.waiting.is_empty() {
            self.find_columns(out, row);
        }
        let Some(columns) = &self.layout.columns else {
            self.layout.waiting.push(row.into());
            return Ok(());
        };
        let mut cells = vec![&[][..]; columns.len()];
        for (name, cell) in Members(row).filter(|leaf| !leaf.1.data.is_empty()) {
            let shown = String::from_utf8_lossy(name);
            match columns.get(name) {
                Some(&column) if cells[column].is_empty() => cells[column] = cell.data,
                Some(_) => {
                    return Err(message!(
                        "two fields of one row are both the CSV column {shown}; name the columns with ",
                        Setting::Select
                    ));
                }
                None => {
                    return Err(message!(
                        "the field {shown} is not among the CSV's columns, which are the first row's; name the columns with ",
                        Setting::Select
                    ));
                }
            }
        }
        let start = out.len();
        for cell in cells {
            out.push(self.style.delimiter);
            out.extend_from_slice(cell);
        }
        Encoding::Csv(self.style).end_row(out, start);
        Ok(())
    }
}
