//! Regular expressions, in RE2's syntax. A search takes time in proportion to its text.

use super::{Function, Outcome, array, container, count, cutting, function, text_bytes, text_part, truth};
use crate::document::{Datum, Kind, Value, same_bytes};
use crate::expr::casts::int;
use crate::failure::{fail, within_limit};
use foldhash::HashMap;
use regex::{CaptureLocations, Captures, Regex, RegexBuilder};
use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

/// What each thread keeps.
const MAX_CACHED: usize = 256;
const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 2 << 20;
const TOO_LONG: &str = "the regular expression is past the limit of 64 KiB";
const TOO_LARGE: &str = "the regular expression is past the limit of 2 MiB when compiled";

pub(super) static FUNCTIONS: &[Function] = &[
    function("regexp_matches regexp_like regexp rlike", [2, 3], |a, _| finds(a, false)).checking(check::<2>),
    function("regexp_full_match", [2, 3], |a, _| finds(a, true)).checking(check::<2>),
    cutting("regexp_extract regexp_substr", [2, 4], |a, _| {
        let (whole, regex) = (a[0].to_text()?, regex(a[1], a.get(3), false)?);
        if let Some(names) = a.get(2).filter(|names| names.kind == Kind::Array) {
            let found = regex.captures(&whole);
            let group = |number| Value::text(found.as_ref().and_then(|it| it.get(number)).map_or("", |it| it.as_str()));
            return container(
                Kind::Object,
                names.items().zip(1..).map(|(name, number)| (name.as_str(), group(number))),
            );
        }
        text_part(text_bytes(&a[0])?, regex.group(&whole, group_number(a)?).unwrap_or(0..0))
    })
    .checking(check::<3>),
    cutting("regexp_extract_all", [2, 4], |a, _| {
        let (whole, regex, number) = (a[0].to_text()?, regex(a[1], a.get(3), false)?, group_number(a)?);
        array(
            regex
                .captures_iter(&whole)
                .map(|found| found.get(number).map_or(Value::NULL, |it| Value::text(it.as_str()))),
        )
    })
    .checking(check::<3>),
    cutting("regexp_replace", [3, 4], |a, _| replaced(a)).checking(check::<3>),
    cutting("regexp_split_to_array string_split_regex str_split_regex", [2, 3], |a, _| {
        let (whole, regex) = (a[0].to_text()?, regex(a[1], a.get(2), false)?);
        let (mut parts, mut start) = (Vec::new(), 0);
        // An empty match cuts only between two characters.
        for cut in regex.find_iter(&whole).filter(|cut| !cut.is_empty() || (1..whole.len()).contains(&cut.start())) {
            parts.push(&whole[std::mem::replace(&mut start, cut.end())..cut.start()]);
        }
        array(parts.into_iter().chain([&whole[start..]]).map(Value::text))
    })
    .checking(check::<2>),
    function("regexp_count", [2, 2], |a, _| count(regex(a[1], None, false)?.find_iter(&a[0].to_text()?).count()))
        .checking(check::<2>),
];

fn check<const OPTIONS_AT: usize>(constants: &[Option<&str>]) -> Result<(), String> {
    compile(constants[1].unwrap_or_default(), constants[OPTIONS_AT].unwrap_or_default(), false).map(drop)
}

fn compile(pattern: &str, options: &str, is_whole: bool) -> Result<Regex, String> {
    if let Some(option) = options.chars().find(|option| !"cilmnpsg".contains(*option)) {
        return Err(format!("'{option}' is no option of a regular expression; use i, c, s, l or g"));
    } else if pattern.len() > MAX_PATTERN_BYTES {
        return Err(TOO_LONG.into());
    }
    let pattern = if options.contains('l') { regex::escape(pattern) } else { with_ascii_classes(pattern) };
    RegexBuilder::new(&if is_whole { format!(r"\A(?:{pattern})\z") } else { pattern })
        .case_insensitive(options.rfind('i') > options.rfind('c'))
        .dot_matches_new_line(options.contains('s'))
        .size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => TOO_LARGE.into(),
            _ => format!(
                "this is no regular expression: {}",
                error.to_string().rsplit("error: ").next().unwrap_or_default()
            ),
        })
}

/// In RE2 and in Java, `\d` and its like are ASCII's, and `\<` is `<`. The library's are Unicode's, and an edge of a word.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut changed, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        match escaped {
            Some('d') => changed += "[0-9]",
            Some('D') => changed += "[^0-9]",
            Some('w') => changed += "[[:word:]]",
            Some('W') => changed += "[[:^word:]]",
            Some('s') => changed += "[[:space:]]",
            Some('S') => changed += "[[:^space:]]",
            Some('b') => changed += r"(?-u:\b)",
            Some(plain @ ('<' | '>')) => changed.push(plain),
            _ => changed.extend([c].into_iter().chain(escaped)),
        }
    }
    changed
}

/// A compiled pattern, with room for the groups of one match.
struct Searcher(Regex, RefCell<CaptureLocations>);

impl Searcher {
    /// Where the group of this number is in the first match.
    fn group(&self, text: &str, number: usize) -> Option<Range<usize>> {
        if number == 0 {
            return self.find(text).map(|found| found.range());
        }
        let groups = &mut self.1.borrow_mut();
        self.captures_read(groups, text)?;
        groups.get(number).map(|(start, end)| start..end)
    }
}

impl Deref for Searcher {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

/// Each thread compiles a pattern once, and has the room for its searches to itself.
fn regex(pattern: Value, options: Option<&Value>, is_whole: bool) -> Option<Rc<Searcher>> {
    type Compiled = (Vec<u8>, bool, Option<Rc<Searcher>>);
    thread_local! {
        static CACHE: RefCell<HashMap<Vec<u8>, Vec<Compiled>>> = RefCell::default();
    }
    let (pattern, options) = (text_bytes(&pattern)?, options.map_or(Some(b"".into()), text_bytes)?);
    CACHE.with_borrow_mut(|cache| {
        let mut known = cache.get(&*pattern).into_iter().flatten();
        if let Some((.., regex)) = known.find(|known| same_bytes(&known.0, &options) && known.1 == is_whole) {
            return regex.clone();
        } else if pattern.len() + options.len() > MAX_PATTERN_BYTES {
            return fail(TOO_LONG);
        }
        // Not the oldest, which a row that goes through too many patterns would need next.
        if cache.values().map(Vec::len).sum::<usize>() >= MAX_CACHED {
            let evicted = cache.keys().nth(fastrand::usize(..cache.len())).cloned()?;
            cache.remove(&evicted);
        }
        let regex = match compile(str::from_utf8(&pattern).ok()?, str::from_utf8(&options).ok()?, is_whole) {
            Ok(regex) => {
                let groups = regex.capture_locations().into();
                Some(Rc::new(Searcher(regex, groups)))
            }
            Err(why) if why == TOO_LARGE => return fail(why),
            Err(_) => None,
        };
        cache.entry(pattern.into()).or_default().push((options.into(), is_whole, regex.clone()));
        regex
    })
}

/// As with `LIKE`, an array matches if any item does.
fn finds(a: &[Value], is_whole: bool) -> Outcome {
    let regex = regex(a[1], a.get(2), is_whole).filter(|_| !a[0].is_null())?;
    truth(a[0].any_item(&mut |item| item.to_text().is_some_and(|text| regex.is_match(&text))))
}

fn group_number(a: &[Value]) -> Option<usize> {
    super::optional(a, 2, 0, int)?.try_into().ok()
}

fn replaced(a: &[Value]) -> Outcome {
    let (whole, regex, template) = (a[0].to_text()?, regex(a[1], a.get(3), false)?, a[2].to_text()?);
    let is_global = a.get(3).and_then(|options| options.to_text()).is_some_and(|options| options.contains('g'));
    let (mut changed, mut done) = (String::new(), 0);
    for found in regex.captures_iter(&whole).take(if is_global { usize::MAX } else { 1 }) {
        let range = found.get(0)?.range();
        changed += &whole[std::mem::replace(&mut done, range.end)..range.start];
        expand(&template, &found, &mut changed)?;
    }
    Some(Datum::text(changed + &whole[done..]))
}

/// Appends the template, with its group for each `\1`. `None` if that is too long.
fn expand(template: &str, found: &Captures, out: &mut String) -> Option<()> {
    let mut chars = template.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        match escaped.and_then(|digit| digit.to_digit(10)) {
            Some(number) => *out += found.get(number as usize).map_or("", |group| group.as_str()),
            None => out.push(escaped.unwrap_or(c)),
        }
        within_limit(out.len())?;
    }
    Some(())
}
