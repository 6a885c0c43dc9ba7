//! Finds the cells of a row that is one line and is quoted by the book, sixty-four bytes at a time.
//!
//! It only ever accepts. Any other row goes to [`super::row::split`], which is the authority.

use super::row::{Cell, Dialect};
use crate::format::shape::vector::{Instructions, LANES, Lanes};

const CHUNK_BYTES: usize = 2 * LANES;
/// A row with more cells is left to the authority.
const MAX_CELLS: usize = 1024;

/// Where each cell of a row ends.
pub(super) struct Line {
    ends: [u32; MAX_CELLS + CHUNK_BYTES],
    pub cells: usize,
}

impl Default for Line {
    fn default() -> Self {
        Self { ends: [0; _], cells: 0 }
    }
}

/// What the chunk before has left open. Each is a bit for the first byte of the next, but `inside` has all or none.
#[derive(Default, Clone, Copy)]
struct Quoting {
    inside: u64,
    after_closing: u64,
    after_return: u64,
}

impl Line {
    /// Returns the length of the row that `bytes` starts with, with its line end.
    #[inline(always)]
    pub fn split(&mut self, instructions: impl Instructions, bytes: &[u8], dialect: Dialect) -> Option<usize> {
        let (mut at, mut cells, mut quoting, mut starts_cell) = (0, 0, Quoting::default(), 1);
        loop {
            let chunk = bytes.get(at..at + CHUNK_BYTES)?;
            let halves =
                [Lanes::new(instructions, chunk.first_chunk()?), Lanes::new(instructions, chunk.last_chunk()?)];
            macro_rules! bits {
                ($byte:expr) => {
                    u64::from(halves[0].equal($byte).bits()) | u64::from(halves[1].equal($byte).bits()) << LANES
                };
            }
            let line_ends = bits!(dialect.terminator);
            let in_line = line_ends ^ line_ends.wrapping_sub(1);
            let (mut ends, quotes) = ((bits!(dialect.delimiter) | line_ends) & in_line, bits!(b'"') & in_line);
            if quotes | quoting.inside | quoting.after_closing | quoting.after_return != 0 {
                let inside =
                    [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift) ^ quoting.inside;
                let closing = quotes & !inside;
                let after_closing = closing << 1 | quoting.after_closing;
                let returns = bits!(b'\r') & after_closing & !line_ends;
                ends &= !inside;
                let odd = quotes & inside & !(ends << 1 | starts_cell | after_closing)
                    | after_closing & !(ends | quotes | returns)
                    | (returns << 1 | quoting.after_return) & !line_ends
                    | line_ends & inside;
                // Between tabs, quotes have rules of their own.
                if odd & in_line != 0 || dialect.delimiter == b'\t' {
                    return None;
                }
                quoting = Quoting {
                    inside: (inside as i64 >> 63) as u64,
                    after_closing: closing >> 63,
                    after_return: returns >> 63,
                };
            }
            starts_cell = ends >> 63;
            let (count, room) = (ends.count_ones() as usize, self.ends.get_mut(cells..cells + CHUNK_BYTES)?);
            // Eight at a time, wanted or not, since a loop that ends on the count would end at a wrong guess.
            for eight in room.as_chunks_mut::<8>().0 {
                for end in eight {
                    (*end, ends) = (at as u32 + ends.trailing_zeros(), ends & ends.wrapping_sub(1));
                }
                if ends == 0 {
                    break;
                }
            }
            cells += count;
            if line_ends != 0 {
                self.cells = cells;
                return Some(at + line_ends.trailing_zeros() as usize + 1);
            }
            at += CHUNK_BYTES;
        }
    }

    /// One of the cells of the `row` that was last split.
    #[inline(always)]
    pub fn cell(&self, row: &[u8], index: usize) -> Cell {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1);
        let end = self.ends[index] as usize;
        let end = end - usize::from(index + 1 == self.cells && row[start..end].ends_with(b"\r"));
        let quoted = row[start] == b'"';
        Cell { start: start + usize::from(quoted), end: end - usize::from(quoted), quoted }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{row, tabs};
    use super::*;
    use crate::format::shape::vector::{Processor, Work};

    struct Comparison;

    impl Work for Comparison {
        type Output = ();

        fn run(self, instructions: impl Instructions) {
            let (mut random, mut line, mut cells, mut taken) =
                (fastrand::Rng::with_seed(2), Line::default(), Vec::new(), 0);
            let sound =
                ["", "a", "twenty letters, or so", "\"\"", "\"a,b\"", "\"a\"\"\"\"b\t\"", "\"\"\"\"", " ", "\r"];
            for _ in 0..20_000 {
                let (delimiter, terminator) = (b",\t"[random.usize(..8) / 7], b"\n\r"[random.usize(..8) / 7]);
                let dialect = Dialect { delimiter, terminator, padded: false, max_cells: random.usize(1..40) };
                let texts =
                    Vec::from_iter((0..random.usize(1..30)).map(|_| sound[random.usize(..sound.len())].as_bytes()));
                let mut bytes = texts.join(&delimiter);
                bytes.extend(&b"\r\n"[random.usize(..2)..]);
                if random.bool() {
                    bytes.insert(random.usize(..bytes.len()), b"\"\"\r\n x"[random.usize(..6)]);
                }
                bytes.extend(b"\"x,".repeat(22));
                let Some(length) = line.split(instructions, &bytes, dialect) else { continue };
                let expected = match delimiter {
                    b'\t' => tabs::split(&bytes, dialect, false, random.bool(), |_| true, &mut cells),
                    _ => row::split(&bytes, dialect, false, &mut cells),
                };
                let found = Vec::from_iter((0..line.cells).map(|index| line.cell(&bytes, index)));
                assert_eq!((Ok(length), &found), (expected, &cells), "{}", bytes.escape_ascii());
                taken += 1;
            }
            assert!(taken > 8000, "{taken}");
        }
    }

    #[test]
    fn a_line_has_the_cells_that_the_authority_finds() {
        Processor::Baseline.run(Comparison);
        Processor::default().run(Comparison);
    }
}
