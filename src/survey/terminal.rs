//! Prints surveys and suggestions for a person at a terminal.

use super::profile::{Profile, Type};
use super::{Suggestion, Survey, percent, share};
use crate::format::json;
use crate::observe::printable;
use indicatif::HumanCount;
use std::io::{self, Write};

const SHOWN_PATTERNS: usize = 8;
const LINE_CHARS: usize = 118;
/// The last column keeps this much, however wide the others are; and they are padded to no more than twice this.
const CELL_CHARS: usize = 28;

fn shortened(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        text.into()
    } else {
        text.chars().take(max_chars - 1).chain(['…']).collect()
    }
}

/// A heading that starts with a space is that of a column of numbers.
fn write<const N: usize>(out: &mut dyn Write, headings: [&str; N], rows: Vec<[String; N]>) -> io::Result<()> {
    let rows = std::iter::once(headings.map(|heading| heading.trim().into())).chain(rows);
    let rows: Vec<[String; N]> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(2 * CELL_CHARS)
    });
    for row in &rows {
        let mut line = String::new();
        for ((cell, width), heading) in row.iter().zip(widths).zip(headings).take(N - 1) {
            line += &if heading.starts_with(' ') { format!("{cell:>width$}  ") } else { format!("{cell:<width$}  ") };
        }
        line += &shortened(&row[N - 1], LINE_CHARS.saturating_sub(line.chars().count()).max(CELL_CHARS));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn summary(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    let first = if survey.sampled.cut.is_some() { "the first " } else { "" };
    let mut facts = vec![format!("{first}{} record(s)", HumanCount(survey.profile.records))];
    facts.extend(Some(survey.formats()).filter(|formats| !formats.is_empty()));
    facts.extend((survey.sampled.rejected > 0).then(|| format!("{} rejected", HumanCount(survey.sampled.rejected))));
    writeln!(out, "{}: {}", printable(&survey.name), facts.join(", "))?;
    let record = survey.record().unwrap_or("the top level").into();
    for (role, path) in [("record", Some(record)), ("time", survey.time_spelt()), ("place", survey.place_spelt())] {
        writeln!(out, "  {role:<8}{}", printable(path.as_deref().unwrap_or("none found")))?;
    }
    Ok(())
}

/// The most common pattern is told by the paths that some record lacks, and the others by how they differ from it.
fn patterns(profile: &Profile) -> Vec<[String; 3]> {
    let patterns = profile.patterns();
    let Some((first, _)) = patterns.first() else { return Vec::new() };
    let marked = |mark: &str, these: &[usize], those: &[usize]| -> Vec<String> {
        these.iter().filter(|id| !those.contains(id)).map(|&id| format!("{mark}{}", profile.spelt(id))).collect()
    };
    let row =
        |records: u64, text: String| [percent(share(records, profile.records)), HumanCount(records).to_string(), text];
    let (shown, mut rows) = (&patterns[..patterns.len().min(SHOWN_PATTERNS)], Vec::new());
    for (leaves, records) in shown {
        let text = if leaves == first {
            let everywhere: Vec<usize> = first.iter().copied().filter(|&id| profile.presence(id) == 1.0).collect();
            let optional = marked("", first, &everywhere).join(" ");
            format!("{} path(s){}{optional}", first.len(), if optional.is_empty() { "" } else { ", with " })
        } else {
            format!("as the first, {}", [marked("+", leaves, first), marked("-", first, leaves)].concat().join(" "))
        };
        rows.push(row(*records, text));
    }
    let others = profile.records - shown.iter().map(|pattern| pattern.1).sum::<u64>();
    let beyond = if profile.unlisted_records > 0 { "over " } else { "" };
    rows.extend(
        (others > 0).then(|| row(others, format!("{beyond}{} other pattern(s)", patterns.len() - shown.len()))),
    );
    rows
}

fn path(profile: &Profile, id: usize) -> [String; 5] {
    let field = &profile.fields[id];
    let is_numeric_text = field.count(Type::Text) > 0 && field.numbers == field.scalars;
    let types = field.types().map(|(name, _)| if name == "text" && is_numeric_text { "numeric text" } else { name });
    let (mut distinct, mut example) = (String::new(), Vec::new());
    if field.scalars > 0 {
        distinct =
            format!("{}{}", if field.distinct.halvings > 0 { "~" } else { "" }, HumanCount(field.distinct_values()));
        json::write::value(&mut example, field.example());
    }
    let types = types.collect::<Vec<_>>().join(", ");
    [profile.spelt(id), types, percent(profile.presence(id)), distinct, String::from_utf8_lossy(&example).into()]
}

pub fn one(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    let profile = &survey.profile;
    summary(survey, out)?;
    if profile.records == 0 {
        return Ok(());
    }
    writeln!(out)?;
    write(out, [" share", " records", "tree pattern"], patterns(profile))?;
    writeln!(out)?;
    let paths = profile.shown().map(|id| path(profile, id)).collect();
    write(out, ["path", "types", " present", " distinct", "example"], paths)
}

pub fn two(surveys: [&Survey; 2], suggestions: &[Suggestion], out: &mut dyn Write) -> io::Result<()> {
    surveys.iter().try_for_each(|survey| summary(survey, out))?;
    if suggestions.is_empty() {
        return Ok(());
    }
    let rows = (1..).zip(suggestions).map(|(rank, suggestion): (usize, _)| {
        [rank.to_string(), format!("{:.2}", suggestion.score), suggestion.conditions(), suggestion.reason.clone()]
    });
    writeln!(out)?;
    write(out, [" #", " score", "join by", "why"], rows.collect())?;
    // Each on a line of its own, to be copied whole.
    (1..)
        .zip(suggestions)
        .try_for_each(|(rank, suggestion): (usize, _)| write!(out, "\n# {rank}\n{}\n", suggestion.command))
}
