//! Gives a CSV that gained columns while it was written the header that names them all, and its short rows their cells.

use std::io::{self, Write};

const BUFFER_BYTES: usize = 128 << 10;

/// Takes that CSV, cut anywhere.
pub struct Widening<W> {
    out: W,
    /// It takes the place of the first line, and is `None` after that.
    header: Option<Vec<u8>>,
    delimiter: u8,
    columns: usize,
    /// Of the present row.
    cells: usize,
    is_quoted: bool,
}

impl<W> Widening<W> {
    pub(super) fn new(out: W, header: Vec<u8>, delimiter: u8, columns: usize) -> Self {
        Self { out, header: Some(header), delimiter, columns, cells: 1, is_quoted: false }
    }
}

impl<W: Write> Write for Widening<W> {
    /// Stops early once it has made a bufferful, since short rows can grow many times over.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (mut wide, mut copied, mut taken) = (Vec::new(), 0, bytes.len());
        for at in memchr::memchr3_iter(b'"', b'\r', self.delimiter, bytes) {
            match bytes[at] {
                b'"' => self.is_quoted = !self.is_quoted,
                _ if self.is_quoted => {}
                b'\r' => {
                    match self.header.take() {
                        Some(header) => wide.extend_from_slice(header.strip_suffix(b"\r\n").unwrap_or(&header)),
                        None => {
                            wide.extend_from_slice(&bytes[copied..at]);
                            wide.extend(std::iter::repeat_n(self.delimiter, self.columns.saturating_sub(self.cells)));
                        }
                    }
                    (copied, self.cells) = (at, 1);
                    if wide.len() >= BUFFER_BYTES {
                        taken = at + 1;
                        break;
                    }
                }
                _ => self.cells += 1,
            }
        }
        if self.header.is_none() {
            wide.extend_from_slice(&bytes[copied..taken]);
        }
        self.out.write_all(&wide).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_delimiters_and_line_ends_do_not_count_wherever_the_bytes_are_cut() {
        let narrow = b"\"a\r\n\"\r\n\"\"\r\n\"1,\"\"\r\n\",2\r\n,,3\r\n";
        for cut in 0..narrow.len() {
            let mut widening = Widening::new(Vec::new(), b"a,b,c\r\n".into(), b',', 3);
            [&narrow[..cut], &narrow[cut..]].iter().for_each(|piece| widening.write_all(piece).unwrap());
            assert_eq!(widening.out, b"a,b,c\r\n\"\",,\r\n\"1,\"\"\r\n\",2,\r\n,,3\r\n", "{cut}");
        }
    }
}
