//! Asks the server for everything that equals a key as docjoin sees it, which is more than the server calls equal.
//!
//! A key only ever stands where the server takes a literal: as a scalar in `$in`, or under `$eq`.

use crate::document::number::Decimal;
use crate::document::{Datum, Kind, Value, parse_uuid, time};
use crate::format::json;
use bson::{Bson, Document, doc};
use std::collections::{BTreeMap, BTreeSet};

/// Sorts after any letter or digit, under every collation too.
const LAST: &str = "\u{ffff}";

#[derive(Default)]
pub(super) struct Wanted {
    /// Where a collation compares digits as numbers, "1.5000" sorts after "1.501", so ranges must be wider.
    may_order_digits: bool,
    values: Vec<Bson>,
    /// Text that equals a key which is not text.
    texts: Vec<Bson>,
    /// Ranges of such text: a number with more zeros, a time with any fraction.
    ranges: Vec<(String, String)>,
    /// Conditions for what `$in` cannot ask for, or would not take literally.
    others: Vec<Document>,
    /// Objects are equal in any order of fields, so one field is asked for; with none to use, every object.
    by_member: BTreeMap<String, Wanted>,
    any_object: bool,
}

/// Whether a query can use the name as one step, and as nothing else.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.starts_with('$') && !name.contains(['.', '\0']) && !name.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number with no exponent and no needless zero, unless that would be absurdly long.
fn plain_spelling(number: Decimal) -> Option<String> {
    let magnitude = isize::try_from(number.magnitude()).ok().filter(|magnitude| magnitude.abs() <= 1 << 16)?;
    let (sign, digits): (_, String) =
        (if number.is_negative() { "-" } else { "" }, number.digits().map(char::from).collect());
    Some(match usize::try_from(magnitude) {
        _ if digits.is_empty() => "0".into(),
        Ok(whole @ 1..) if whole >= digits.len() => format!("{sign}{digits}{}", "0".repeat(whole - digits.len())),
        Ok(whole @ 1..) => format!("{sign}{}.{}", &digits[..whole], &digits[whole..]),
        _ => format!("{sign}0.{}{digits}", "0".repeat(magnitude.unsigned_abs())),
    })
}

fn date(time_us: i64) -> Bson {
    bson::DateTime::from_millis(time_us / 1000).into()
}

/// The ObjectId that equals this text.
fn object_id(text: &str) -> Option<Bson> {
    let id = bson::oid::ObjectId::parse_str(text).ok()?;
    (!text.bytes().any(|byte| byte.is_ascii_uppercase())).then(|| id.into())
}

impl Wanted {
    pub fn new(may_order_digits: bool) -> Self {
        Self { may_order_digits, ..Self::default() }
    }

    pub fn has_spellings(&self) -> bool {
        !self.texts.is_empty() || !self.ranges.is_empty()
    }

    pub fn add(&mut self, key: Value) {
        let plain = key.plain();
        let value = plain.value();
        match value.kind {
            Kind::Missing | Kind::Null | Kind::Array => {}
            Kind::Object | Kind::Columns => self.add_object(value),
            Kind::Bool => self.add(Value::text(if value.data == [1] { "true" } else { "false" })),
            // Every date past the range of microseconds reads as its end.
            Kind::Time if value.int() == i64::MAX => self.others.push(doc! { "$gt": date(i64::MAX) }),
            Kind::Time if value.int() == i64::MIN => self.others.push(doc! { "$lt": date(i64::MIN) }),
            Kind::Time => {
                self.add_date(value.int());
                let second =
                    time::to_text(value.int().saturating_sub(value.int().rem_euclid(1_000_000))).replace('Z', "");
                self.ranges
                    .extend([second.clone(), second.replace('T', "t")].map(|second| (second.clone(), second + LAST)));
            }
            Kind::Text => {
                let text = value.as_str();
                self.values.push(text.into());
                self.values.extend(text.parse::<bool>().ok().map(Bson::from));
                self.values.extend(object_id(text));
                let spellings =
                    |uuid: bson::Uuid| [uuid.into(), uuid.to_string().into(), uuid.to_string().to_uppercase().into()];
                self.values.extend(parse_uuid(value.data).into_iter().flat_map::<[Bson; 3], _>(spellings));
                time::parse_utc_text(value.data).into_iter().for_each(|time_us| self.add_date(time_us));
                Decimal::plain(value.data).into_iter().for_each(|number| self.add_number(number));
            }
            _ => Decimal::with(value, |number| match number {
                Some(number) => {
                    self.add_number(number);
                    let zero = (number.digit_count() == 0).then(|| "-0".to_string());
                    for spelling in plain_spelling(number).into_iter().chain(zero) {
                        let padded = format!("{spelling}{}", if spelling.contains('.') { "0" } else { ".0" });
                        let end = match spelling.split_once('.').filter(|_| self.may_order_digits) {
                            Some((whole, _)) => format!("{whole}.{LAST}"),
                            None => format!("{padded}1"),
                        };
                        self.values.extend(object_id(&spelling));
                        self.texts.push(spelling.into());
                        self.ranges.push((padded, end));
                    }
                }
                None => self.values.push(value.double().into()),
            }),
        }
    }

    fn add_date(&mut self, time_us: i64) {
        self.values.extend((time_us % 1000 == 0).then(|| date(time_us)));
    }

    /// The server compares numbers of all types exactly; here a double stands for its shortest decimal.
    fn add_number(&mut self, number: Decimal) {
        if let Some(int) = number.to_int() {
            self.values.push(int.into());
            if int.unsigned_abs() <= 1 << 53 {
                return;
            }
        }
        let digits: String = number.digits().map(char::from).collect();
        let exponent = number.magnitude().saturating_sub(digits.len() as i128);
        let spelling = format!("{}{digits}e{exponent}", if number.is_negative() { "-" } else { "" });
        let is_exact = |double: &f64| {
            Decimal::with(Datum::double(*double).value(), |its| its.is_some_and(|its| its.compare(&number).is_eq()))
        };
        self.values.extend(spelling.parse::<f64>().ok().filter(is_exact).map(Bson::from));
        self.values.extend(
            (exponent.abs() < 7000).then(|| spelling.parse::<bson::Decimal128>().ok()).flatten().map(Bson::from),
        );
    }

    fn add_object(&mut self, object: Value) {
        let is_extended = object.members().next().is_some_and(|member| member.0.starts_with(b"$"));
        if is_extended
            && let Ok(typed) = Bson::try_from(json::write::tree(object))
            && typed.as_document().is_none()
        {
            return match typed {
                // Stored, it reads as null, and the server refuses to compare with it.
                Bson::Undefined => {}
                // A collation refuses to compare with a symbol.
                Bson::Symbol(_) => self.others.push(doc! { "$type": "symbol" }),
                Bson::Binary(_) | Bson::Timestamp(_) => self.values.push(typed),
                _ => self.others.push(doc! { "$eq": typed }),
            };
        }
        let usable = |(name, member): &(&[u8], Value)| {
            str::from_utf8(name).is_ok_and(is_plain_name) && member.to_text().is_some() && object.get(name) == *member
        };
        match object.members().find(usable) {
            Some((name, member)) => {
                let wanted = self.by_member.entry(String::from_utf8_lossy(name).into());
                wanted.or_insert_with(|| Self::new(self.may_order_digits)).add(member)
            }
            None => self.any_object = true,
        }
    }

    fn clauses(&self, name: &str, has_text: bool, clauses: &mut Vec<Document>) {
        let listed: Vec<Bson> = self.values.iter().chain(self.texts.iter().filter(|_| has_text)).cloned().collect();
        clauses.extend((!listed.is_empty()).then(|| doc! { name: { "$in": listed } }));
        clauses.extend(
            self.ranges.iter().filter(|_| has_text).map(|(from, to)| doc! { name: { "$gte": from, "$lt": to } }),
        );
        clauses.extend(self.others.iter().map(|condition| doc! { name: condition }));
        clauses.extend(self.any_object.then(|| doc! { name: { "$type": "object" } }));
        self.by_member.iter().for_each(|(member, wanted)| wanted.clauses(&format!("{name}.{member}"), true, clauses));
    }

    /// `None` if nothing could equal any key.
    pub fn filter(&self, names: &BTreeSet<String>, has_text: bool) -> Option<Document> {
        let mut clauses = Vec::new();
        names.iter().for_each(|name| self.clauses(name, has_text, &mut clauses));
        if clauses.len() > 1 { Some(doc! { "$or": clauses }) } else { clauses.pop() }
    }
}
