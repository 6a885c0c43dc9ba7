//! Recognises the lines that are not data, such as titles and units, by what a file's first rows showed.

use super::content::Content;
use super::row::{Cell, Dialect};
use serde::{Deserialize, Serialize};

/// The default is a plain file's.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Layout {
    /// What each column mostly holds.
    pub columns: Vec<Content>,
    /// The rows of units and the like. They come again, with the header, where files were put together.
    pub labels: Vec<Vec<String>>,
    /// The rows above the header, which also come again.
    pub titles: Vec<Vec<String>>,
    /// How many cells a row may lack, because the header ends in a delimiter.
    pub optional_cells: usize,
    /// How many empty cells a row may have too many, because the rows end in a delimiter.
    pub spare_cells: usize,
    pub has_comments_above: bool,
    /// Its cells are tab-separated, and have been seen quoted as a spreadsheet does it.
    pub is_quoted: bool,
}

/// Whether the cells are spelt so, in any case.
#[inline]
pub(super) fn spells(row: &[u8], cells: &[Cell], dialect: Dialect, texts: &[String]) -> bool {
    let same =
        |(cell, text): (&Cell, &String)| cell.text(row, dialect).trim_ascii().eq_ignore_ascii_case(text.as_bytes());
    cells.len() == texts.len() && cells.iter().zip(texts).all(same)
}

impl Layout {
    /// Whether these cells make a row of a table of this width.
    #[inline]
    pub fn fits(&self, row: &[u8], cells: &[Cell], width: usize) -> bool {
        cells.len() == width
            || match cells.get(width..) {
                Some(spare) => spare.len() <= self.spare_cells && spare.iter().all(|cell| cell.is_filler(row)),
                None => cells.len() + self.optional_cells >= width,
            }
    }

    #[inline]
    pub fn is_label(&self, row: &[u8], cells: &[Cell], dialect: Dialect) -> bool {
        self.labels.iter().any(|label| spells(row, cells, dialect, label))
    }

    /// A later file's title may differ in a date or a serial number.
    pub fn is_title(&self, row: &[u8], cells: &[Cell], dialect: Dialect) -> bool {
        self.titles.iter().filter(|title| title.len() == cells.len()).any(|title| {
            let is_same = |at: usize| spells(row, &cells[at..=at], dialect, &title[at..=at]);
            is_same(0) && 2 * (0..cells.len()).filter(|&at| is_same(at)).count() >= cells.len()
        })
    }
}
