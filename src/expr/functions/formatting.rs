//! Values written as text: by a template, encoded or hashed.

use super::{Function, MANY, Outcome, double, function, text};
use crate::document::number::Number;
use crate::document::{Kind, Value};
use crate::expr::casts::int;
use crate::failure::within_limit;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::Digest;

/// Of a field's width, and of its precision.
const MAX_WIDTH: usize = 10_000;
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) static FUNCTIONS: &[Function] = &[
    function("printf", [1, MANY], |a, _| filled(a, percent_template))
        .checking(|constants| check(constants[0], percent_template, "%s, %05d or %.2f")),
    function("format", [1, MANY], |a, _| filled(a, brace_template))
        .checking(|constants| check(constants[0], brace_template, "{}, {:>5} or {:,.2f}")),
    function("md5", [1, 1], |a, _| text(hex::encode(md5::Md5::digest(a[0].to_text()?.as_bytes())))),
    function("sha256", [1, 1], |a, _| text(hex::encode(sha2::Sha256::digest(a[0].to_text()?.as_bytes())))),
    function("hex to_hex", [1, 1], |a, _| match a[0].plain().value().kind {
        Kind::Text => text(hex::encode_upper(a[0].to_text()?.as_bytes())),
        _ => text(format!("{:X}", int(a[0])?)),
    }),
    function("to_base64 base64", [1, 1], |a, _| text(BASE64_STANDARD.encode(a[0].to_text()?.as_bytes()))),
    function("from_base64", [1, 1], |a, _| {
        text(String::from_utf8(BASE64_STANDARD.decode(a[0].to_text()?.as_bytes()).ok()?).ok()?)
    }),
    function("url_encode", [1, 1], |a, _| text(utf8_percent_encode(&a[0].to_text()?, RESERVED_IN_URLS).to_string())),
    function("url_decode", [1, 1], |a, _| text(percent_decode_str(&a[0].to_text()?).decode_utf8().ok()?)),
];

enum Piece<'t> {
    Text(&'t str),
    Field(Field),
}

type Template = fn(&str) -> Option<Vec<Piece<'_>>>;

#[derive(Default)]
struct Field {
    /// Which value, unless it is the next.
    index: Option<usize>,
    fill: Option<char>,
    /// `<`, `^` or `>`.
    alignment: Option<char>,
    has_plus: bool,
    has_zeros: bool,
    has_thousands: bool,
    width: usize,
    precision: Option<usize>,
    conversion: Option<char>,
}

fn check(template: Option<&str>, parse: Template, examples: &str) -> Result<(), String> {
    match template.map(parse) {
        Some(None) => Err(format!("the template has a field that is not like {examples}")),
        _ => Ok(()),
    }
}

fn filled(a: &[Value], parse: Template) -> Outcome {
    let (template, mut all, mut next) = (a[0].to_text()?, String::new(), 0..);
    for piece in parse(&template)? {
        match piece {
            Piece::Text(text) => all += text,
            Piece::Field(field) => all += &field.write(*a[1..].get(field.index.or_else(|| next.next())?)?)?,
        }
        within_limit(all.len())?;
    }
    text(all)
}

fn percent_template(mut rest: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = rest.split_once('%') {
        let length = after.find(|c: char| c == '%' || (c.is_ascii_alphabetic() && c != 'l'))? + 1;
        let (spec, left) = (after[..length].replace('l', ""), after.starts_with('-'));
        let alignment = Some(if left { '<' } else { '>' });
        let field = || Some(Piece::Field(Field { alignment, ..Field::parse(spec.trim_start_matches('-'))? }));
        pieces.extend([Piece::Text(before), if spec == "%" { Piece::Text("%") } else { field()? }]);
        rest = &after[length..];
    }
    pieces.push(Piece::Text(rest));
    Some(pieces)
}

fn brace_template(mut rest: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            pieces.push(Piece::Text(&rest[..=at]));
            rest = after;
            continue;
        }
        let (inner, after) = after.split_once('}').filter(|_| brace == "{")?;
        let (index, spec) = inner.split_once(':').unwrap_or((inner, ""));
        let index = if index.is_empty() { None } else { Some(index.parse().ok()?) };
        let mut start = spec.char_indices().take(2).filter(|it| "<^>".contains(it.1));
        let (fill, alignment, spec) = match start.next() {
            Some((at, alignment)) => (spec[..at].chars().next(), Some(alignment), &spec[at + 1..]),
            None => (None, None, spec),
        };
        pieces
            .extend([Piece::Text(&rest[..at]), Piece::Field(Field { index, fill, alignment, ..Field::parse(spec)? })]);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    Some(pieces)
}

impl Field {
    /// What both kinds of template have: `+08,.2f`.
    fn parse(spec: &str) -> Option<Self> {
        let conversion = spec.chars().last().filter(|c| "sdifexXob".contains(*c));
        let sizes = spec[..spec.len() - usize::from(conversion.is_some())].replace(['+', ','], "");
        let (width, precision) = sizes.split_once('.').map_or((&*sizes, None), |(width, rest)| (width, Some(rest)));
        let size =
            |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse().ok().filter(|it| *it <= MAX_WIDTH) };
        Some(Self {
            has_plus: spec.contains('+'),
            has_zeros: width.starts_with('0'),
            has_thousands: spec.contains(','),
            width: size(width)?,
            precision: precision.map_or(Some(None), |digits| size(digits).map(Some))?,
            conversion,
            ..Self::default()
        })
    }

    fn write(&self, value: Value) -> Option<String> {
        let places = self.precision.unwrap_or(6);
        let mut body = match self.conversion {
            Some('d' | 'i') => int(value)?.to_string(),
            Some('x') => format!("{:x}", int(value)?),
            Some('X') => format!("{:X}", int(value)?),
            Some('o') => format!("{:o}", int(value)?),
            Some('b') => format!("{:b}", int(value)?),
            Some('f') => format!("{:.places$}", double(value)?),
            Some('e') => {
                let plain = format!("{:.places$e}", double(value)?);
                let (digits, exponent) = plain.split_once('e')?;
                format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?)
            }
            _ if self.precision.is_some() && value.plain().value().kind != Kind::Text && self.conversion.is_none() => {
                let rounded: f64 = format!("{:.*e}", places.saturating_sub(1), double(value)?).parse().ok()?;
                rounded.to_string()
            }
            _ => value.to_text()?.chars().take(self.precision.unwrap_or(usize::MAX)).collect(),
        };
        let is_number = self.conversion.map_or(value.plain().value().kind != Kind::Text, |it| it != 's')
            && Number::of(value).is_some();
        if is_number {
            body = self.with_marks(&body);
        }
        let missing = self.width.saturating_sub(body.chars().count());
        let before = match self.alignment.unwrap_or(if is_number { '>' } else { '<' }) {
            '<' => 0,
            '^' => missing / 2,
            _ => missing,
        };
        let fill = self.fill.unwrap_or(' ').to_string();
        Some(fill.repeat(before) + &body + &fill.repeat(missing - before))
    }

    /// A number's digits, with its sign, leading zeros and commas.
    fn with_marks(&self, number: &str) -> String {
        let (sign, digits) =
            number.strip_prefix('-').map_or((if self.has_plus { "+" } else { "" }, number), |it| ("-", it));
        let whole = if self.has_thousands { digits.bytes().take_while(u8::is_ascii_digit).count() } else { 0 };
        let mut marked = String::new();
        for (at, digit) in digits.chars().enumerate() {
            marked.extend(((1..whole).contains(&at) && (whole - at) % 3 == 0).then_some(','));
            marked.push(digit);
        }
        let width = if self.has_zeros { self.width.saturating_sub(sign.len()) } else { 0 };
        format!("{sign}{marked:0>width$}")
    }
}
