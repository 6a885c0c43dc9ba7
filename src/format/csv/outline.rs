//! Sorts a sample's rows into titles, the header, labels and data.

use super::body::{Body, Texts};
use super::content::{Content, has_value, is_column_name, is_hashed_value, is_unit};
use super::layout::Layout;
use super::role::{self, Role};
use super::row;
use super::sample::{Row, Sample};
use super::{comment, labels, tabs};

/// How many of the comments just above the data may be its header.
const HEADER_COMMENTS: usize = 4;

pub(super) struct Outline<'b> {
    /// `None` if the file has none.
    pub header: Option<Row<'b>>,
    pub names: Texts<'b>,
    /// Where the rows after the header, or with none after the titles, begin.
    pub end: usize,
    pub is_doubtful: bool,
    /// More rows could change all this.
    pub lacks_data: bool,
    pub title_rows: usize,
    /// The first row of units or labels, and how many there are.
    pub label_rows: Option<(String, usize)>,
    /// Its numbers are set right with spaces.
    pub is_padded: bool,
    pub layout: Layout,
}

fn owned(texts: &Texts) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn name_count(texts: &Texts) -> usize {
    texts.iter().filter(|text| is_column_name(text)).count()
}

/// The rows that fit the table, from one of the sample's on.
fn table<'b>(sample: &Sample<'b>, from: usize) -> Vec<Texts<'b>> {
    sample.rows[from..].iter().filter(|row| sample.fits(row)).map(|row| sample.texts(row)).collect()
}

fn role_of(table: &[Texts]) -> Role {
    table.split_first().map_or(Role::Doubtful, |(first, below)| role::of(first, &Body::under(first, below)))
}

/// Whether the first row is as wide as the header under it, but describes the logger or names groups of columns.
fn starts_with_title(table: &[Texts]) -> bool {
    let [first, second, below @ ..] = table else { return false };
    may_be_title(first, second) && {
        let body = Body::under(second, below);
        let typed = body.columns.iter().filter(|content| content.is_value()).count();
        body.worded_columns(second).len() >= typed.clamp(1, 2)
    }
}

fn may_be_title(first: &Texts, second: &Texts) -> bool {
    let names: foldhash::HashSet<_> = second.iter().filter(|name| !name.is_empty()).collect();
    (has_value(first) || first[1..].iter().any(|cell| cell.is_empty()))
        && !has_value(second)
        && names.len() == second.len()
        && name_count(second) > name_count(first)
        && 2 * second.iter().filter(|name| is_unit(name)).count() <= second.len()
}

/// A line that starts with `#` as a header, and the names in it.
fn as_header<'b>(bytes: &'b [u8], start: usize, line: &'b [u8], sample: &Sample<'b>) -> Option<(Row<'b>, Texts<'b>)> {
    let split = |bytes: &'b [u8]| {
        let mut cells = Vec::new();
        row::split(bytes, sample.dialect, true, &mut cells).ok().map(|_| Row { start, bytes, cells })
    };
    let whole = split(&bytes[start..start + line.len()])?;
    let spelt = sample.texts(&whole);
    // `#` is then the word "number", or each name is a hashtag.
    let is_part_of_name = (spelt[0] == "#" && sample.fits(&whole))
        || spelt[0].starts_with("# of ")
        || (spelt.len() > 1 && spelt.iter().all(|name| name.starts_with('#')));
    let marks = match line.starts_with(comment::ZEEK_HEADER) {
        true => comment::ZEEK_HEADER.len(),
        false => line.iter().take_while(|byte| !is_part_of_name && b"# \t".contains(byte)).count(),
    };
    let bare = split(&line[marks..]).filter(|bare| sample.fits(bare))?;
    let names = sample.texts(&bare);
    let phrases = names.iter().filter(|name| name.contains(' ')).count();
    let is_prose = marks > 1
        && 2 * phrases > names.len()
        && (names.len() == 1 || comment::is_padded(line, sample.dialect.delimiter))
        && 2 * name_count(&names) <= names.len();
    // A sentence has as many words as the table has columns only by chance.
    let is_setting = names[0].ends_with(':') || names[0].contains(": ") || names[0].contains('=');
    (!is_prose && !is_setting && 2 * bare.filled_width() > sample.width).then_some((whole, names))
}

/// The header among the lines that start with `#` above the row `first`, if that row is not the header itself.
fn commented_header<'b>(bytes: &'b [u8], sample: &Sample<'b>, first: usize) -> Option<(Row<'b>, Texts<'b>)> {
    let end = sample.rows.get(first).map_or(bytes.len(), |row| row.start);
    let rows = sample.rows[..first].iter().filter(|row| row.bytes.starts_with(b"#")).map(|row| row.start..row.end());
    let comments = sample.comments.iter().rev().filter(|line| line.end <= end).take(HEADER_COMMENTS).cloned();
    let mut lines: Vec<_> = rows.chain(comments).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.start));
    let below = if lines.is_empty() { return None } else { table(sample, first) };
    let is_header = |(row, names): &(Row, Texts)| {
        let is_attached = !row.bytes.starts_with(b"# ") || row.bytes.starts_with(b"# of ");
        let is_better = |other: &Texts| name_count(names) + usize::from(is_attached) > name_count(other);
        let body = Body::under(names, &below);
        role::of(names, &body) != Role::Data
            && match role_of(&below) {
                Role::Data => true,
                Role::Header => below[0].iter().all(|it| is_unit(it) || it.is_empty()) && is_better(&below[0]),
                _ => below.first().is_none_or(is_better),
            }
    };
    let candidates = lines.into_iter().filter_map(|line| as_header(bytes, line.start, &bytes[line], sample));
    // Of equals, the highest wins: units come under their names.
    let units = |names: &Texts| names.iter().filter(|name| is_unit(name)).count();
    candidates.filter(is_header).max_by_key(|(_, names)| (2 * units(names) <= names.len(), name_count(names)))
}

/// The row above the data's `first`, if it is a header with few names or not of the table's width.
fn uneven_header<'b>(sample: &Sample<'b>, first: usize) -> Option<(Row<'b>, Texts<'b>)> {
    let row = &sample.rows[first.checked_sub(1)?];
    let mut names = sample.texts(row);
    // R quotes each row's name, and leaves that column out of the header.
    if names.len() + 1 == sample.width && row.cells[0].quoted && sample.rows[first].cells[0].quoted {
        names.insert(0, "".into());
    }
    let is_header = names.len() >= sample.width && row.filled_width() > 1 && !has_value(&names);
    (is_header && !row.bytes.starts_with(b"#")).then(|| (row.clone(), names))
}

impl<'b> Outline<'b> {
    /// `None` if no row is filled enough to be the header.
    pub fn of(bytes: &'b [u8], sample: &Sample<'b>) -> Option<Self> {
        let may_be_comment = |row: &Row<'b>| {
            let texts = sample.texts(row);
            row.bytes.starts_with(b"#") && !is_hashed_value(&texts[0]) && !has_value(&texts)
        };
        let full = sample.first_full_row()?;
        let plain = sample.rows[full..].iter().position(|row| sample.fits(row) && !may_be_comment(row));
        let mut first = plain.map_or(sample.rows.len(), |after| full + after);
        if let Some((header, names)) = commented_header(bytes, sample, first) {
            let mut outline = Self::with_header(sample, header, names, false);
            // The next row may show that this one is the header after all.
            outline.lacks_data |=
                matches!(&table(sample, first)[..], [only] if !has_value(only) && name_count(only) > 0);
            return Some(outline);
        }
        first = if plain.is_some() { first } else { full };
        let mut rows = table(sample, first);
        if starts_with_title(&rows) {
            first += 1 + sample.rows[first + 1..].iter().position(|row| sample.fits(row))?;
            rows.remove(0);
        }
        let row = &sample.rows[first];
        let mut outline = match role_of(&rows) {
            Role::Data => match uneven_header(sample, first) {
                Some((header, names)) => Self::with_header(sample, header, names, false),
                None => Self::without_header(sample, first, sample.width),
            },
            role => Self::with_header(sample, row.clone(), sample.texts(row), role == Role::Doubtful),
        };
        // A title may have numbers too, and a logger writes it long before its first data.
        outline.lacks_data |= rows.len() == 2 && may_be_title(&rows[0], &rows[1]);
        let values = sample.rows.iter().map(|row| has_value(&sample.texts(row)));
        outline.lacks_data |=
            sample.rows.len() <= 4 && values.enumerate().all(|(at, has_value)| has_value == (at == 0));
        Some(outline)
    }

    /// The data begins no later than the row `first`.
    pub fn without_header(sample: &Sample<'b>, first: usize, width: usize) -> Self {
        let (names, rows) = (vec!["".into(); width], table(sample, first));
        let body = Body::under(&names, &rows);
        let is_title = |row: &&Row<'b>| {
            let texts = sample.texts(row);
            !has_value(&texts) && (!sample.fits(row) || !body.worded_columns(&texts).is_empty())
        };
        let end = sample.rows[..first].iter().take_while(is_title).last().map_or(0, Row::end);
        Self::new(sample, None, names.clone(), end, &body)
    }

    fn with_header(sample: &Sample<'b>, header: Row<'b>, names: Texts<'b>, is_doubtful: bool) -> Self {
        let rows = table(sample, sample.rows.partition_point(|row| row.start <= header.start));
        let (body, spelt, end) = (Body::under(&names, &rows), sample.texts(&header), header.end());
        let labels = &body.leading[..labels::count(&names, &body)];
        let has_rows = sample.rows.iter().filter(|row| row.start >= end).count() > labels.len();
        let mut outline = Self::new(sample, Some(header), names.clone(), end, &body);
        outline.lacks_data = !has_rows || labels::await_data(&names, &body);
        outline.is_doubtful = is_doubtful && labels.is_empty();
        outline.label_rows = labels.first().map(|first| (first.join(", "), labels.len()));
        outline.layout.labels.extend(labels.iter().copied().chain((spelt != names).then_some(&spelt)).map(owned));
        outline
    }

    fn new(sample: &Sample<'b>, header: Option<Row<'b>>, names: Texts<'b>, end: usize, body: &Body) -> Self {
        let top = header.as_ref().map_or(end, |header| header.start);
        let (above, below) = sample.rows.split_at(sample.rows.partition_point(|row| row.start < top));
        let below: Vec<&Row> = below.iter().filter(|row| row.start >= end && !row.bytes.starts_with(b"#")).collect();
        let is_usual = |test: &dyn Fn(&Row<'b>) -> bool| {
            !below.is_empty() && 2 * below.iter().filter(|row| test(row)).count() >= below.len()
        };
        let width = names.len();
        let named_width =
            header.as_ref().map_or(width, |header| width - (header.cells.len() - header.filled_width()).min(width));
        let filled_width = below.iter().map(|row| row.filled_width()).filter(|&filled| filled <= width).max();
        let has_spare = |row: &Row| row.cells.len() > width && row.filled_width() <= width;
        let spare_cells = below.iter().filter(|row| has_spare(row)).map(|row| row.cells.len() - width).max();
        let is_needed = |row: &Row| row.cells.iter().any(|cell| cell.quoted) && tabs::has_doubled_quote(row.bytes);
        let is_quoted =
            header.iter().any(|row| row.cells.iter().any(|cell| cell.quoted)) || below.iter().any(|row| is_needed(row));
        let (wide_titles, titles): (Vec<&Row>, Vec<&Row>) = above.iter().partition(|row| row.cells.len() == width);
        let is_telling = |row: &&Row| row.filled_width() > 2;
        let layout = Layout {
            columns: body.columns.clone(),
            labels: wide_titles.into_iter().filter(is_telling).map(|row| owned(&sample.texts(row))).collect(),
            titles: titles.into_iter().map(|row| owned(&sample.texts(row))).collect(),
            optional_cells: width.saturating_sub(named_width.max(filled_width.unwrap_or(0))),
            spare_cells: spare_cells.filter(|_| is_usual(&has_spare)).unwrap_or(0),
            has_comments_above: sample.comments.first().is_some_and(|line| line.start < top)
                || above.iter().any(|row| row.bytes.starts_with(b"#")),
            is_quoted: is_quoted && sample.dialect.delimiter == b'\t',
        };
        let is_padded = is_usual(&|row| {
            let mut cells = row.bytes.split(|&byte| byte == sample.dialect.delimiter);
            cells.any(|cell| cell.starts_with(b"  ") && Content::of(String::from_utf8_lossy(cell).trim()).is_value())
        });
        let title_rows = above.iter().filter(|row| !row.bytes.starts_with(b"#")).count();
        Self {
            header,
            names,
            end,
            is_doubtful: false,
            lacks_data: false,
            title_rows,
            label_rows: None,
            is_padded,
            layout,
        }
    }
}
