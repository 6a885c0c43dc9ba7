//! RFC 3339, and the forms of ISO 8601 that the library reads.

use super::Instants;
use super::zone::{UTC, instants};
use crate::document::number::short_int;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

/// Reads `YYYY-MM-DDTHH:MM:SS[.fraction]Z`, which nearly every stream uses. Any other text is left to the library.
#[derive(Default)]
pub struct ZuluReader {
    /// The last minute that it has read, since the next time is likely in it too.
    minute: Option<([u8; 16], i64)>,
}

impl ZuluReader {
    #[inline(always)]
    pub fn read(&mut self, text: &[u8]) -> Option<i64> {
        let (head, tail) = text.split_first_chunk()?;
        let minute_us = match self.minute {
            Some((known, minute_us)) if known == *head => minute_us,
            _ => self.minute.insert((*head, minute_us(head)?)).1,
        };
        let (second, fraction_us) = match tail {
            [_, _, _, _, _, _, _, _] => {
                let [_, second, _, _, hundredths, _, thousandths, _] = pairs(tail, b":00.000Z")?;
                (second, i64::from(hundredths * 10_000 + thousandths * 100))
            }
            [_, _, _, b'Z'] => (pairs(&text[11..], b"00:00:00")?[6], 0),
            [_, _, _, b'.', digits @ .., b'Z'] if (1..=6).contains(&digits.len()) && digits[0] != b'-' => {
                let fraction_us = short_int(digits)? * [100_000, 10_000, 1000, 100, 10, 1][digits.len() - 1];
                (pairs(&text[11..], b"00:00:00")?[6], fraction_us)
            }
            _ => return None,
        };
        (second < 60).then(|| minute_us + i64::from(second) * 1_000_000 + fraction_us)
    }

    /// Reads the same without its `Z`, as a time in UTC.
    #[inline]
    pub fn read_zoneless(&mut self, text: &[u8]) -> Option<i64> {
        let mut zulu = [b'Z'; 32];
        zulu.get_mut(..text.len())?.copy_from_slice(text);
        self.read(zulu.get(..=text.len())?)
    }
}

#[inline(never)]
pub(super) fn parse_zulu(text: &[u8]) -> Option<i64> {
    ZuluReader::default().read(text)
}

/// Byte n is the number that the digits at n and n + 1 spell, if `bytes` has digits where `form` has zeros, and is the
/// same elsewhere.
#[inline(always)]
fn pairs(bytes: &[u8], form: &[u8; 8]) -> Option<[u32; 8]> {
    let digits = u64::from_le_bytes(*bytes.first_chunk()?) ^ u64::from_le_bytes(*form);
    let room = u64::from_le_bytes(form.map(|byte| if byte == b'0' { 0x7f - 9 } else { 0x7f }));
    ((digits.wrapping_add(room) | digits) & (u64::MAX / 255 * 0x80) == 0)
        .then(|| (digits * 10 + (digits >> 8)).to_le_bytes().map(u32::from))
}

#[inline]
fn minute_us(head: &[u8; 16]) -> Option<i64> {
    let [century, _, year, _, _, month, ..] = pairs(head, b"0000-00-")?;
    let [day, _, _, hour, _, _, minute, _] = pairs(&head[8..], b"00T00:00")?;
    let year = century * 100 + year;
    let month_days = *[0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get(month as usize)?;
    if !(1..9999).contains(&year) || !(1..=month_days).contains(&day) || hour > 23 || minute > 59 {
        return None;
    }
    // Counted from March, a year's leap day is its last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = i64::from(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day) - 719_469;
    Some((days * 86_400 + i64::from(hour * 3600 + minute * 60)) * 1_000_000)
}

/// `zone` is for text that has none of its own.
pub(super) fn parse(text: &[u8], zone: &TimeZone) -> Option<Instants> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match pieces.to_numeric_offset() {
        Some(offset) => instants(local, &TimeZone::fixed(offset)),
        None => instants(local, pieces.to_time_zone().ok()?.as_ref().unwrap_or(zone)),
    }
}

/// RFC 3339 or ISO 8601, in UTC unless it has a zone.
pub fn parse_iso(text: &[u8]) -> Option<i64> {
    parse(text, &UTC).map(|instants| instants.earlier_us)
}

/// The instant that RFC 3339 text in UTC names exactly: the only text that equals a date.
pub fn parse_utc_text(text: &[u8]) -> Option<i64> {
    if text.len() < 20 || text[4] != b'-' || text[10] | 0x20 != b't' {
        return None;
    }
    let local = text.strip_suffix(b"Z").or(text.strip_suffix(b"z")).or(text.strip_suffix(b"+00:00"))?;
    let finer_than_us = local.get(26..).is_some_and(|rest| rest.iter().any(|&digit| digit != b'0'));
    parse_zulu(text).or_else(|| parse_iso(text).filter(|_| !finer_than_us))
}

#[cfg(test)]
mod tests {
    use super::super::{KNOWN_US, to_text};
    use super::*;

    #[test]
    fn the_quick_reader_agrees_with_the_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut taken, mut reader) = (0, ZuluReader::default());
        for _ in 0..50_000 {
            let time_us = random.i64(KNOWN_US);
            let mut text = to_text(time_us - time_us % [1, 1000, 1_000_000][random.usize(..3)]).into_bytes();
            // The next is then read with this one's minute at hand.
            reader.read(&text);
            if random.bool() {
                let at = random.usize(..text.len());
                text[at] = b"0123456789-:TZ. +"[random.usize(..17)];
            }
            if let Some(quick_us) = reader.read(&text) {
                assert_eq!(Some(quick_us), parse_iso(&text), "{}", text.escape_ascii());
                taken += 1;
            }
            text.pop();
            if let Some(quick_us) = reader.read_zoneless(&text) {
                assert_eq!(Some(quick_us), parse_iso(&text), "{}", text.escape_ascii());
                taken += 1;
            }
        }
        assert!(taken > 50_000);
    }
}
