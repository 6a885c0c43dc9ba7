//! Whether a file's numbers have a decimal point or a decimal comma.
//!
//! Most numbers show that themselves. For one such as `1,250`, the others in its column decide, and failing those, the
//! others in the file. They are looked for among the first rows, and once more among those after it.

use super::header::Header;
use super::row;
use crate::document::separators::{DecimalMark, Marks, ShownMarks, may_have_separators};
use crate::document::{Datum, Kind, Sense, Value};
use crate::format::scanner::Scan;
use crate::format::{Ending, Flaw, SAMPLE_BYTES};
use serde::{Deserialize, Serialize};

/// How many rows are looked at from the start of a file, and from a number that is in doubt.
const FIRST_ROWS: usize = 30;
const ROWS_AHEAD: usize = 1000;

/// What is known of a column's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
struct Shown {
    marks: ShownMarks,
    has_looked_ahead: bool,
}

/// By column; empty until the first rows have been looked at.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Decimals(Vec<Shown>);

impl Decimals {
    /// Looks at the first rows, once. `None` until they have come.
    pub fn begin(&mut self, scan: &Scan, header: &Header) -> Option<()> {
        if self.0.is_empty() && !scan.reading.has_decimal_mark {
            *self = Self(vec![Shown::default(); header.names.len()]).after(scan, header, FIRST_ROWS, None)?;
        }
        Some(())
    }

    /// What is known after the next `rows` rows, or as soon as `column` shows a mark. `None` until they have come.
    fn after(&self, scan: &Scan, header: &Header, rows: usize, column: Option<usize>) -> Option<Self> {
        let (mut known, mut cells) = (self.clone(), Vec::new());
        let mut rest = &scan.rest()[..scan.rest().len().min(SAMPLE_BYTES)];
        let is_all = scan.is_last() && rest.len() == scan.rest().len();
        let is_settled = is_all
            || rest.len() == SAMPLE_BYTES
            || ((scan.ending == Ending::Quiet || scan.is_overdue) && !rest.is_empty());
        for _ in 0..rows {
            let length = match row::split(rest, header.dialect, is_all, &mut cells) {
                _ if column.is_some_and(|column| !known.0[column].marks.is_empty()) => break,
                Ok(length @ 1..) => length,
                Ok(_) | Err(Flaw::Incomplete) => return is_settled.then_some(known),
                Err(_) => match memchr::memchr(header.dialect.terminator, rest) {
                    Some(end) => {
                        cells.clear();
                        end + 1
                    }
                    None => return is_settled.then_some(known),
                },
            };
            let numbers = cells.iter().map(|cell| cell.text(rest, header.dialect)).filter(|_| rest[0] != b'#');
            known.0.iter_mut().zip(numbers).for_each(|(shown, text)| shown.marks.add(Marks::of(&text)));
            rest = &rest[length..];
        }
        Some(known)
    }

    /// Those of all the columns.
    pub fn shown(&self) -> ShownMarks {
        self.0.iter().fold(ShownMarks::default(), |all, shown| all.with(shown.marks))
    }

    /// `None` if the file shows both, or neither.
    fn mark(&self, column: usize) -> Option<DecimalMark> {
        let own = self.0[column].marks;
        if own.is_empty() { self.shown() } else { own }.only()
    }

    /// Whether a cell may be a number that [`Self::read`] has to help with.
    #[inline(always)]
    pub fn may_need_reading(&self, column: usize, text: &[u8]) -> bool {
        column < self.0.len() && may_have_separators(text)
    }

    /// The number in a cell of the row that the scan is at, unless it needs no help. `None` until more rows have come.
    #[inline(never)]
    pub fn read(&mut self, scan: &Scan, header: &Header, column: usize, text: &[u8]) -> Option<Option<Datum<'static>>> {
        let (marks, has_comma) = (Marks::of(text), text.contains(&b','));
        let ambiguous = || Some(Sense::Ambiguous.given_to(Value::new(Kind::Text, text)));
        let own = self.0[column];
        if let Marks::Only(mark) = marks
            && own.has_looked_ahead
            && own.marks.is_empty()
            && mark != self.mark(column).unwrap_or(DecimalMark::Point)
        {
            // The column's earlier numbers have been read with the other mark.
            return Some(ambiguous());
        }
        self.0[column].marks.add(marks);
        if marks != Marks::Differ {
            return Some(marks.likeliest().and_then(|mark| mark.read(text)));
        }
        if names_degrees(&header.names[column]) && self.0[column].marks.is_empty() {
            return Some(has_comma.then(|| DecimalMark::Comma.read(text)).flatten());
        }
        // Where commas part the cells and no number has one, a point is a decimal point, and a live row need not wait.
        let has_no_commas = |known: &Self| !has_comma && !known.0.iter().any(|shown| shown.marks.has_comma());
        let is_plain = header.dialect.delimiter == b',' && has_no_commas(self);
        if !is_plain && self.0[column] == Shown::default() {
            *self = self.after(scan, header, ROWS_AHEAD, Some(column))?;
            self.0[column].has_looked_ahead = true;
        }
        // Where commas part the cells, another column's `1,2` may as well be a list.
        let is_unshown = header.dialect.delimiter == b',' && self.0[column].marks.is_empty() && !has_comma;
        Some(match self.mark(column) {
            Some(DecimalMark::Comma) if is_unshown => ambiguous(),
            Some(mark) => mark.read(text),
            None if has_no_commas(self) => None,
            None => ambiguous(),
        })
    }
}

/// Degrees never run into thousands.
fn names_degrees(column: &str) -> bool {
    let is_degrees = |word: &str| ["lat", "latitude", "lon", "lng", "longitude"].contains(&word);
    column.to_lowercase().split(|letter: char| !letter.is_alphabetic()).any(is_degrees)
}
