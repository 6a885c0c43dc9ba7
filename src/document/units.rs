//! Durations, distances and sizes as people type them.

use super::number::Decimal;
use crate::error::bail;

const DURATIONS: [(&[&str], i64); 7] = [
    (&["us", "µs", "microsecond"], 1),
    (&["ms", "millisecond"], 1_000),
    (&["s", "sec", "second"], 1_000_000),
    (&["min", "minute"], 60_000_000),
    (&["h", "hr", "hour"], 3_600_000_000),
    (&["d", "day"], 86_400_000_000),
    (&["w", "week"], 604_800_000_000),
];
const DISTANCES: [(&[&str], f64); 6] = [
    (&["m", "metre", "meter"], 1.0),
    (&["km", "kilometre", "kilometer"], 1000.0),
    (&["cm"], 0.01),
    (&["mi", "mile"], 1609.344),
    (&["nmi"], 1852.0),
    (&["ft", "foot", "feet"], 0.3048),
];
/// A thousand years: any time plus or minus this still fits in 64 bits.
pub const LONGEST_US: i64 = 1000 * 366 * 86_400_000_000;

fn split(text: &str) -> (&str, String) {
    let text = text.trim();
    let (number, unit) =
        text.split_at(text.find(|c: char| !matches!(c, '0'..='9' | '.' | '-' | '+')).unwrap_or(text.len()));
    (number.trim_start_matches('+'), unit.trim().to_lowercase())
}

fn scale<T: Copy>(units: &[(&[&str], T)], unit: &str) -> Option<T> {
    let named = |name: &&str| unit == *name || (name.len() > 2 && unit.strip_suffix('s') == Some(name));
    units.iter().find(|(names, _)| names.iter().any(named)).map(|unit| unit.1)
}

/// The microseconds in one of a unit, such as `min` or `MINUTES`.
pub fn time_unit_us(unit: &str) -> Option<i64> {
    scale(&DURATIONS, &unit.to_lowercase())
}

/// A duration that may be negative.
pub fn offset_us(text: &str) -> Result<i64, String> {
    let (number, unit) = split(text);
    let Ok(rough) = number.parse::<f64>() else {
        bail!("'{text}' is not a duration; write one like 500ms, 10s, 5min, 2h or 1d")
    };
    let Some(unit_us) = time_unit_us(&unit) else {
        match unit.as_str() {
            "m" => bail!("'m' is only ever metres; write {number}min for minutes"),
            "" => bail!("a duration needs a unit, such as {number}s or {number}min"),
            _ if scale(&DISTANCES, &unit).is_some() => bail!("'{text}' is a distance, not a duration"),
            _ if unit.contains(|c: char| c.is_ascii_digit()) => bail!("write '{text}' in one unit, such as 90min"),
            _ => bail!("'{unit}' is not a unit of time; use ms, s, min, h or d"),
        }
    };
    if rough.abs() * unit_us as f64 > LONGEST_US as f64 {
        bail!("'{text}' is longer than the limit of 1000 years");
    }
    // In decimal, so that 0.29s is not a microsecond short.
    let millionths = Decimal::json(number.as_bytes()).and_then(|decimal| decimal.floor_scaled(6));
    Ok(millionths.map_or((rough * unit_us as f64).round() as i64, |millionths| {
        (i128::from(millionths) * i128::from(unit_us) / 1_000_000) as i64
    }))
}

pub fn duration_us(text: &str) -> Result<i64, String> {
    match offset_us(text)? {
        ..0 => bail!("'{text}' is negative"),
        duration_us => Ok(duration_us),
    }
}

pub fn distance_m(text: &str) -> Result<f64, String> {
    let (number, unit) = split(text);
    let Some(count) = number.parse::<f64>().ok().filter(|count| (0.0..1e15).contains(count)) else {
        bail!("'{text}' is not a distance; write one like 25m, 1.5km, 3mi or 2nmi")
    };
    match scale(&DISTANCES, &unit) {
        Some(unit_m) => Ok(count * unit_m),
        None if unit.is_empty() => bail!("a distance needs a unit, such as {number}m or {number}km"),
        None if time_unit_us(&unit).is_some() => {
            bail!("'{text}' is a duration; use m, km, mi or nmi here")
        }
        None => bail!("'{unit}' is not a unit of distance; use m, km, mi or nmi"),
    }
}

pub fn size_bytes(text: &str) -> Result<usize, String> {
    let size = text.parse::<bytesize::ByteSize>().ok().and_then(|size| usize::try_from(size.as_u64()).ok());
    size.filter(|&size| size > 0).ok_or_else(|| format!("'{text}' is not a size; write one like 512KiB, 64MiB or 2GiB"))
}

pub fn size_text(bytes: usize) -> String {
    bytesize::ByteSize::b(bytes as u64).display().iec().to_string().replace(".0 ", " ")
}

/// A duration in the largest unit that holds it whole; failing that, in seconds.
pub fn duration_text(duration_us: i64) -> String {
    match DURATIONS[2..6].iter().rev().find(|unit| duration_us != 0 && duration_us % unit.1 == 0) {
        Some((names, unit_us)) => format!("{}{}", duration_us / unit_us, names[0]),
        None => format!("{}s", duration_us as f64 / 1e6),
    }
}

/// For reading only: a long duration that is not round, to the nearest large unit.
pub fn rough_duration_text(duration_us: i64) -> String {
    match DURATIONS[3..6].iter().rev().find(|unit| duration_us >= 10 * unit.1) {
        Some((names, unit_us)) if duration_us % unit_us != 0 => {
            format!("about {}{}", duration_us.saturating_add(unit_us / 2) / unit_us, names[0])
        }
        _ => duration_text(duration_us),
    }
}
