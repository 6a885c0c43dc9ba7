//! Works out a CSV file's delimiter and header from its first rows.

use super::comment;
use super::layout::{Layout, spells};
use super::outline::Outline;
use super::row::{self, Cell, Dialect};
use super::sample::{SAMPLE_ROWS, Sample, terminator};
use crate::format::scanner::{Progress, Scan};
use crate::format::{BYTE_ORDER_MARK, Ending, Flaw, Reading, SAMPLE_BYTES, is_space, json, page};
use crate::message::{Message, Setting, message};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub dialect: Dialect,
    /// Empty where the header has none; a repeated name is numbered.
    pub names: Vec<String>,
    /// As the file spells them, to recognise the header when it comes again.
    pub spelt: Vec<String>,
    /// The columns that the job reads.
    pub wanted: Vec<usize>,
}

pub(super) fn unnamed(index: usize) -> String {
    format!("column{}", index + 1)
}

impl Header {
    fn new(outline: &Outline, sample: &Sample, reading: &Reading) -> Self {
        let spelt = match (&reading.columns, &outline.header) {
            (Some(columns), _) => columns.clone(),
            (None, Some(_)) => outline.names.iter().map(|name| name.to_string()).collect(),
            (None, None) => Vec::new(),
        };
        let filled_width = sample.rows.iter().map(|row| row.filled_width()).max().unwrap_or(0);
        let by_position = |at: usize| if at < filled_width { unnamed(at) } else { String::new() };
        let names = if spelt.is_empty() { (0..sample.width).map(by_position).collect() } else { distinct(&spelt) };
        // A comment may be typed with spaces that the rows do not have.
        let header = outline.header.as_ref().filter(|row| !row.bytes.starts_with(b"#"));
        let first = header.or(sample.rows.iter().find(|row| row.start >= outline.end)).or(outline.header.as_ref());
        let padded =
            outline.is_padded || first.is_some_and(|row| comment::is_padded(row.bytes, sample.dialect.delimiter));
        let dialect = Dialect { padded, max_cells: names.len() + outline.layout.spare_cells, ..sample.dialect };
        Self { dialect, wanted: Vec::new(), names, spelt }.for_reading(reading)
    }

    /// With the columns that `reading` wants.
    pub fn for_reading(self, reading: &Reading) -> Self {
        let name = |at: usize| if self.names[at].is_empty() { unnamed(at) } else { self.names[at].clone() };
        let wanted = (0..self.names.len()).filter(|&at| reading.want.column(name(at).as_bytes())).collect();
        Self { wanted, ..self }
    }

    #[inline]
    pub fn is_repeated(&self, row: &[u8], cells: &[Cell]) -> bool {
        spells(row, cells, self.dialect, &self.spelt)
    }

    pub fn is_in_file(&self) -> bool {
        !self.spelt.is_empty()
    }
}

/// The start of a line, for a note.
pub(super) fn excerpt(text: &str) -> String {
    let mut letters = text.trim().chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter });
    letters.by_ref().take(40).collect::<String>() + letters.next().map_or("", |_| "…")
}

/// The delimiter that a first line such as `sep=;` names for Excel, and that line's length.
fn declared_delimiter(bytes: &[u8], terminator: u8) -> Option<(u8, usize)> {
    let length = memchr::memchr(terminator, bytes)? + 1;
    match super::without_line_end(&bytes[..length]) {
        [b's', b'e', b'p', b'=', delimiter, ..] | [b'"', b's', b'e', b'p', b'=', delimiter, b'"', ..]
            if length <= 9 =>
        {
            (delimiter.is_ascii() && !b"\"\r\n".contains(delimiter)).then_some((*delimiter, length))
        }
        _ => None,
    }
}

/// Moves past blank lines, and past what a server has sent in place of the file. `None` if more bytes are needed.
fn pass_preamble(scan: &mut Scan) -> Progress {
    loop {
        let rest = scan.rest();
        let blank = &rest[..rest.iter().take(SAMPLE_BYTES).take_while(|&&byte| is_space(byte)).count()];
        let lines = memchr::memrchr2(b'\n', b'\r', blank).map(|at| at + 1);
        match lines.or((blank.len() == SAMPLE_BYTES).then_some(SAMPLE_BYTES)) {
            Some(length) => scan.at += length,
            None if rest.is_empty() || !scan.pass_page()? => break,
            None => {}
        }
    }
    let rest = scan.rest();
    let is_other = rest.starts_with(b"<?xml") || !json::opening(rest).is_empty() || page::is_status(rest);
    if is_other && !scan.reading.is_one_part && rest.len() < SAMPLE_BYTES {
        scan.is_settled().then_some(())?;
        scan.reject(Flaw::Malformed(0, "this is not CSV, and may be a server's error".into()), Some(scan.bytes.len()));
        return scan.pass_rest();
    }
    Some(())
}

/// Moves past the header. `None` if more rows are needed, or there is no header to find.
pub(super) fn find(scan: &mut Scan) -> Option<(Header, Layout)> {
    let reading = scan.reading;
    pass_preamble(scan)?;
    let rest = scan.rest().strip_prefix(BYTE_ORDER_MARK).unwrap_or(scan.rest());
    let mark_bytes = scan.rest().len() - rest.len();
    let bytes = &rest[..rest.len().min(SAMPLE_BYTES)];
    let is_all = scan.is_last() && bytes.len() == rest.len();
    let may_grow = !is_all && bytes.len() < SAMPLE_BYTES;
    let is_settled = !may_grow || scan.ending == Ending::Quiet;
    let terminator = terminator(bytes, is_settled)?;
    let declared = declared_delimiter(bytes, terminator);
    let (declaration, bytes) = bytes.split_at(declared.map_or(0, |declared| declared.1));
    let given = reading.delimiter.or(declared.map(|declared| declared.0));
    let take = |delimiter| {
        Sample::take(bytes, Dialect { delimiter, terminator, padded: true, max_cells: usize::MAX }, is_all, is_settled)
    };
    let mut samples: Vec<Sample> = given.map_or(b",;\t|".to_vec(), |given| vec![given]).into_iter().map(take).collect();
    samples.retain(|sample| given.is_some() || !sample.splits_decimals());
    let is_short = |sample: &Sample| match scan.ending {
        // A comment may be the header.
        Ending::Quiet => sample.rows.len() < 2 - usize::from(reading.columns.is_some() || !sample.comments.is_empty()),
        _ => sample.rows.len() < SAMPLE_ROWS,
    };
    if may_grow && samples.iter().any(is_short) {
        return None;
    }
    let fits_columns = |sample: &Sample| reading.columns.as_ref().is_some_and(|columns| columns.len() == sample.width);
    samples.sort_by_cached_key(|sample| std::cmp::Reverse((fits_columns(sample), sample.rank())));
    if given.is_none() && samples[0].width == 1 && !fits_columns(&samples[0]) {
        let aligned = take(b' ');
        if may_grow && is_short(&aligned) {
            return None;
        }
        if aligned.is_aligned_table() {
            samples = vec![aligned];
        }
    }
    let best = &samples[0];
    let mut give_up = |cause: Message| scan.abandon(Flaw::Malformed(0, cause), "a CSV header").and(None);
    if best.rows.is_empty() {
        let blank_from = best.comments.last().map_or(0, |line| line.end);
        if !is_all || !bytes[blank_from..].iter().all(|byte| b" \r\n\t,;".contains(byte)) {
            return give_up("no row ends within the first 1 MiB".into());
        }
        if blank_from > 0 {
            scan.receiver.note("it has only comment lines, which start with #".into());
        }
        scan.at = scan.bytes.len();
        return None;
    }
    if best.width > 1 && samples.get(1).is_some_and(|second| second.rank() == best.rank()) {
        return give_up(message!("two delimiters fit equally well; choose one with ", Setting::Delimiter));
    }
    let outline = match &reading.columns {
        Some(columns) => Some(Outline::without_header(best, 0, columns.len())),
        None => Outline::of(bytes, best),
    };
    let Some(outline) = outline else {
        return give_up(message!("no row is filled enough to be the header; name the columns with ", Setting::Columns));
    };
    if outline.header.as_ref().is_some_and(|row| !str::from_utf8(row.bytes).is_ok_and(|row| !row.contains('\0'))) {
        let example = Setting::Encoding.with("windows-1252");
        return give_up(message!("the header is not UTF-8; name its encoding, such as ", example));
    }
    if may_grow && scan.ending == Ending::Quiet && outline.lacks_data {
        return None;
    }
    notes(&outline, reading).for_each(|note| scan.receiver.note(note));
    let header = Header::new(&outline, best, reading);
    let (mut layout, mut cells) = (outline.layout, Vec::new());
    if !declaration.is_empty() && row::split(declaration, header.dialect, true, &mut cells).is_ok() {
        layout.labels.push(row::texts(declaration, &cells, header.dialect).into_iter().map(String::from).collect());
    }
    scan.at += mark_bytes + declaration.len() + outline.end;
    Some((header, layout))
}

fn notes(outline: &Outline, reading: &Reading) -> impl Iterator<Item = Message> {
    let (columns, titles) = (Setting::Columns, outline.title_rows);
    let table = if outline.header.is_some() { "the header" } else { "the data" };
    let header = || excerpt(&outline.names.join(", "));
    let notes = [
        outline.layout.has_comments_above.then(|| message!("passed over the comment lines above {table}")),
        (titles > 0).then(|| message!("passed over {titles} title row(s) above {table}")),
        (outline.header.is_none() && reading.columns.is_none()).then(|| {
            message!("the first row is data, so the columns are column1, column2 and so on; name them with ", columns)
        }),
        outline.is_doubtful.then(|| {
            message!("took '", header(), "' for the header; if the file has none, name its columns with ", columns)
        }),
        outline.label_rows.as_ref().map(|(first, count)| {
            let first = excerpt(first);
            message!(
                "passed over {count} row(s) of units or labels under the header, from '{first}'; ",
                columns,
                " keeps them"
            )
        }),
    ];
    notes.into_iter().flatten()
}

fn distinct(spelt: &[String]) -> Vec<String> {
    let (mut taken, mut number) = (HashSet::default(), foldhash::HashMap::<&str, usize>::default());
    let mut names = Vec::new();
    for name in spelt {
        let mut unique = name.clone();
        while !unique.is_empty() && !taken.insert(unique.clone()) {
            let count = number.entry(name).or_insert(1);
            *count += 1;
            unique = format!("{name}_{count}");
        }
        names.push(unique);
    }
    names
}
