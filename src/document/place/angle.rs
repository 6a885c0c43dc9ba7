//! Latitudes and longitudes as people write them: `52°31'12"N`, `N 52° 31.2'`, `52:31:12N`, `523112N`, `10.25W`.

use super::Position;
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    Latitude,
    Longitude,
}

/// Degrees, and the axis that a letter names.
type Angle = (f64, Option<Axis>);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token {
    Minus,
    Plus,
    Number {
        value: f64,
        whole_digits: usize,
    },
    /// The sign after degrees (0), minutes (1) or seconds (2).
    Unit(usize),
    /// With its axis, whether it is south or west.
    Hemisphere(Axis, bool),
    Comma,
}

const MAX_BYTES: usize = 128;

fn tokens(text: &str) -> Option<SmallVec<[Token; 16]>> {
    let (mut rest, mut tokens) = (Some(text).filter(|text| text.len() <= MAX_BYTES)?, SmallVec::new());
    // Beside degree signs or letters, a comma between two digits is a decimal one, unless there are points.
    let decimal = if text.contains(['.', ':']) { '.' } else { ',' };
    let is_digit = |c: char| c.is_ascii_digit();
    // In `52d31m12s` the `s` is seconds, and anywhere else it is south.
    let mut has_lettered_minutes = false;
    while let Some(first) = rest.chars().next() {
        if is_digit(first) {
            let after_whole = rest.trim_start_matches(is_digit);
            let fraction = after_whole.strip_prefix(decimal).filter(|fraction| fraction.starts_with(is_digit));
            let after = fraction.map_or(after_whole, |fraction| fraction.trim_start_matches(is_digit));
            let value = rest[..rest.len() - after.len()].replace(',', ".").parse().ok()?;
            tokens.push(Token::Number { value, whole_digits: rest.len() - after_whole.len() });
            // Nothing but these may stand between degrees, minutes and seconds.
            rest = after.strip_prefix([':', '-']).filter(|next| next.starts_with(is_digit)).unwrap_or(after);
            continue;
        }
        let word = ["deg", "''", "′′", "’’", "´´"].into_iter().find(|word| rest.starts_with(word));
        rest = &rest[word.map_or(first.len_utf8(), str::len)..];
        tokens.push(match first {
            '°' | 'º' | '˚' | 'd' => Token::Unit(0),
            _ if word.is_some() => Token::Unit(2),
            '\'' | '′' | '’' | '‘' | '´' | 'm' => Token::Unit(1),
            '"' | '″' | '”' | '“' => Token::Unit(2),
            's' if has_lettered_minutes && matches!(tokens.last(), Some(Token::Number { .. })) => Token::Unit(2),
            'N' | 'n' | 'S' | 's' => Token::Hemisphere(Axis::Latitude, matches!(first, 'S' | 's')),
            'E' | 'e' | 'W' | 'w' => Token::Hemisphere(Axis::Longitude, matches!(first, 'W' | 'w')),
            '-' | '−' | '–' => Token::Minus,
            '+' => Token::Plus,
            ',' | ';' | '/' => Token::Comma,
            _ if first.is_whitespace() => continue,
            _ => return None,
        });
        has_lettered_minutes = first == 'm';
    }
    Some(tokens)
}

fn angle(tokens: &[Token]) -> Option<Angle> {
    let (axis, is_negative, mut rest) = match *tokens {
        [Token::Hemisphere(axis, is_negative), ref rest @ ..]
        | [ref rest @ .., Token::Hemisphere(axis, is_negative)] => {
            // A sign beside the letter may only say the same again.
            let sign = if is_negative { Token::Minus } else { Token::Plus };
            (Some(axis), is_negative, rest.strip_prefix(&[sign]).unwrap_or(rest))
        }
        [sign @ (Token::Minus | Token::Plus), ref rest @ ..] => (None, sign == Token::Minus, rest),
        _ => (None, false, tokens),
    };
    let mut parts = SmallVec::<[f64; 3]>::new();
    // Aviation and shipping run the parts together: DDMM or DDMMSS, with a third D for a longitude.
    if let (Some(_), &[Token::Number { value, whole_digits: digits @ 4..=7 }]) = (axis, rest) {
        let (above, last) = ((value / 100.0).floor(), value % 100.0);
        parts.extend(if digits < 6 { [above, last, 0.0] } else { [(above / 100.0).floor(), above % 100.0, last] });
        rest = &[];
    }
    while let [Token::Number { value, .. }, after @ ..] = rest {
        rest = after.strip_prefix(&[Token::Unit(parts.len())]).unwrap_or(after);
        parts.push(*value);
    }
    let (last, whole) = parts.split_last()?;
    let is_sound = rest.is_empty()
        && parts.len() <= 3
        && parts[0] <= 360.0
        // Rounding writes 60 now and then.
        && parts[1..].iter().all(|&part| part <= 60.0)
        && (*last == 0.0 || whole.iter().all(|part| part.fract() == 0.0));
    let degrees = parts.iter().rev().fold(0.0, |smaller, part| part + smaller / 60.0);
    is_sound.then_some((if is_negative { -degrees } else { degrees }, axis))
}

/// One latitude or longitude. `52-31` and `12:30` are as likely something else, so they need a letter or a sign.
pub fn one(text: &str) -> Option<Angle> {
    let tokens = tokens(text)?;
    let is_marked = |token: &Token| matches!(token, Token::Unit(0) | Token::Hemisphere(..));
    let has_three_parts = tokens.iter().filter(|token| matches!(token, Token::Number { .. })).count() == 3;
    let has_true_minus = text.trim_start().starts_with('−');
    let is_dashed = text.trim().trim_start_matches('-').contains('-');
    angle(&tokens).filter(|_| tokens.iter().any(is_marked) || has_true_minus || (has_three_parts && !is_dashed))
}

/// The latitude is first, unless letters say otherwise. `None` if they say that both are the same.
pub fn position((first, first_axis): Angle, (second, second_axis): Angle) -> Option<Position> {
    match (first_axis, second_axis) {
        (Some(Axis::Latitude) | None, Some(Axis::Longitude) | None) => Some([second, first]),
        (Some(Axis::Longitude) | None, Some(Axis::Latitude) | None) => Some([first, second]),
        _ => None,
    }
}

/// Both in one text.
pub fn pair(text: &str) -> Option<Position> {
    let tokens = tokens(text)?;
    let places_of = |wanted: fn(&Token) -> bool| -> SmallVec<[usize; 2]> {
        tokens.iter().enumerate().filter(|entry| wanted(entry.1)).map(|entry| entry.0).collect()
    };
    let letters = places_of(|token| matches!(token, Token::Hemisphere(..)));
    let degree_signs = places_of(|token| *token == Token::Unit(0));
    let second_at = match (&letters[..], &degree_signs[..], &places_of(|token| *token == Token::Comma)[..]) {
        ([0, second], ..) => *second,
        ([first, _], ..) => first + 1,
        (_, _, [comma]) => *comma,
        (_, [_, second], _) => {
            let number = second - 1;
            number - usize::from(matches!(tokens[..number], [.., Token::Minus | Token::Plus]))
        }
        _ => return None,
    };
    let (first, second) = tokens.split_at(second_at);
    let comma = &[Token::Comma];
    position(angle(first.strip_suffix(comma).unwrap_or(first))?, angle(second.strip_prefix(comma).unwrap_or(second))?)
}
