//! Well-known binary in hex: ISO's, and the extended kind that PostGIS prints.

use super::crs::Crs;
use super::{PlaceError, PlaceReader, Position, Reading};
use crate::error::bail;

/// PostGIS's flags in a geometry's type. ISO adds 1000 for Z, 2000 for M and 3000 for both.
const HAS_Z: u32 = 1 << 31;
const HAS_M: u32 = 1 << 30;
const HAS_SRID: u32 = 1 << 29;
const MAX_DEPTH: usize = 16;

/// The bytes, if the text is hex that starts as a geometry does. PostgreSQL writes `\x` first, and others `0x`.
pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    const SHORTEST_BYTES: usize = 9;
    let digits = text.strip_prefix("\\x").or_else(|| text.strip_prefix("0x")).unwrap_or(text);
    let may_be = digits.len() >= 2 * SHORTEST_BYTES && (digits.starts_with("00") || digits.starts_with("01"));
    may_be.then(|| hex::decode(digits).ok())?
}

struct Cursor<'b> {
    rest: &'b [u8],
    is_big_endian: bool,
    dimension: usize,
}

fn cut_short() -> PlaceError {
    String::from("the hex WKB is cut short").into()
}

impl Cursor<'_> {
    /// The next `N` bytes, the least significant first.
    fn take<const N: usize>(&mut self) -> Reading<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk::<N>().ok_or_else(cut_short)?;
        self.rest = rest;
        if self.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn number(&mut self) -> Reading<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn position(&mut self) -> Reading<Position> {
        let position = [self.take()?, self.take()?].map(f64::from_le_bytes);
        (2..self.dimension).try_for_each(|_| self.take::<8>().map(drop)).map(|()| position)
    }

    /// A count, and that many items. Nothing is set aside for a count that the bytes do not bear out.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Reading<T>) -> Reading<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}

impl PlaceReader {
    pub(super) fn wkb(&mut self, bytes: &[u8]) -> Reading {
        let mut cursor = Cursor { rest: bytes, is_big_endian: false, dimension: 2 };
        self.wkb_geometry(&mut cursor, 0)?;
        if cursor.rest.is_empty() { Ok(()) } else { bail!("the hex WKB goes on past its geometry") }
    }

    fn wkb_geometry(&mut self, cursor: &mut Cursor, depth: usize) -> Reading {
        cursor.is_big_endian = cursor.take()? == [0];
        let flagged = cursor.number()?;
        let kind = flagged & !(HAS_Z | HAS_M | HAS_SRID);
        cursor.dimension = 2 + ((flagged & (HAS_Z | HAS_M)).count_ones() + (kind / 1000).count_ones()) as usize;
        if flagged & HAS_SRID != 0 {
            Crs::numbered(cursor.number()?.cast_signed().max(0).unsigned_abs()).order(self.space)?;
        }
        match (kind / 1000, kind % 1000) {
            // An empty point has NaN for its coordinates.
            (..4, 1) => cursor.position().map(|at| {
                if !at[0].is_nan() {
                    self.circle(at, None)
                }
            }),
            (..4, 2) => cursor.list(Cursor::position).map(|line| self.line(line)),
            (..4, 3) => self.polygon(&cursor.list(|cursor| cursor.list(Cursor::position))?),
            (..4, 4..=7) if depth < MAX_DEPTH => cursor.list(|cursor| self.wkb_geometry(cursor, depth + 1)).map(drop),
            _ => bail!("the hex is not the WKB of points, lines or polygons"),
        }
    }
}
