//! Tells whether a table's first row is its header.

use super::body::{Body, Texts};
use super::content::{Content, is_column_name};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It has words where the other rows have numbers or times.
    Header,
    /// Usual names for columns, above text.
    LikelyHeader,
    /// It is taken for the header, but could be data.
    Doubtful,
    Data,
}

pub(super) fn of(row: &Texts, body: &Body) -> Role {
    let worded = body.worded_columns(row);
    let values: Vec<usize> = (0..row.len()).filter(|&column| Content::of(&row[column]).is_value()).collect();
    let are_headings = || are_headings(row, &values, body);
    let is_period = |cell: &str| is_year(cell) || Content::of(cell) == Content::Time;
    match (worded.first(), values.len()) {
        (Some(1..), 0) if resembles(row, body, 0) && !is_named(row, body) => Role::Data,
        (Some(0), _) | (Some(_), 0) => Role::Header,
        (Some(_), _) if are_headings() => Role::Header,
        (Some(_), count) if count <= worded.len() && values[0] > 0 => Role::Doubtful,
        (Some(_), count) if count < worded.len() => Role::Doubtful,
        (None, 0) => of_text(row, body),
        _ if are_headings() && is_named(row, body) && values.iter().all(|&at| is_period(&row[at])) => Role::Header,
        _ if are_headings() => Role::Doubtful,
        _ => Role::Data,
    }
}

fn is_year(cell: &str) -> bool {
    cell.len() == 4 && cell.parse().is_ok_and(|year: u16| (1700..=2200).contains(&year))
}

/// Whether it has a usual name for a column, unlike the cells below: `Product A` is no name above `Product B`.
fn is_named(row: &Texts, body: &Body) -> bool {
    let is_name = |at: usize| {
        let alike = text_below(body, at).filter(|cell| is_column_name(cell)).count();
        is_column_name(&row[at]) && 2 * alike <= text_below(body, at).count()
    };
    (0..row.len()).any(is_name)
}

/// The numbers in these columns, if they only rise or only fall.
fn series(row: &Texts, columns: &[usize]) -> Option<Vec<f64>> {
    let number = |&column: &usize| row.get(column)?.replace(',', ".").parse().ok();
    let numbers: Vec<f64> = columns.iter().map(number).collect::<Option<_>>()?;
    (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b)).then_some(numbers)
}

fn step(numbers: &[f64]) -> Option<f64> {
    let step = numbers.get(1)? - numbers[0];
    numbers.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < 1e-9).then_some(step)
}

/// Whether the numbers or times in `values` head their columns, as years, dates or wavelengths do.
fn are_headings(row: &Texts, values: &[usize], body: &Body) -> bool {
    let all_below =
        |test: &dyn Fn(&str) -> bool| !body.rows.is_empty() && values.iter().all(|&at| body.cells(at).all(test));
    let is_unlike = |&column: &usize| match (Content::of(&row[column]), body.columns[column]) {
        (Content::Time, Content::Number) => true,
        // In a column of mixed codes, a number is one more code.
        (_, Content::Words) => !body.cells(column).any(|cell| Content::of(cell).is_value()),
        _ => false,
    };
    let is_text_below = body.rows.is_empty() && !body.leading.is_empty();
    let is_named = is_named(row, body);
    if (is_text_below && is_named) || (values.iter().all(is_unlike) && (is_named || values.len() > 1)) {
        return true;
    }
    let Some(numbers) = series(row, values) else { return false };
    let has_corner = values[0] > 0;
    let is_corner_named = has_corner && (row[0].is_empty() || (is_named && !row[0].contains(' ')));
    let below = || body.rows.iter().filter_map(|row| series(row, values));
    let is_whole = |cell: &str| !cell.contains(['.', ',']);
    let are_years = values.iter().all(|&column| is_year(&row[column]));
    let is_even = step(&numbers).is_some_and(|own| !below().any(|other| step(&other) == Some(own)));
    match numbers.len() {
        count if are_years => {
            (count > 1 || has_corner)
                && !all_below(&is_year)
                && (count > 1 || is_named || all_below(&|it| !is_year(it)))
        }
        1 => false,
        _ if is_corner_named => true,
        2 => {
            has_corner
                && values.iter().all(|&at| is_whole(&row[at]))
                && body.rows.len() > 1
                && all_below(&|it| !is_whole(it))
        }
        3 | 4 => is_even && !body.rows.is_empty() && (has_corner || numbers[0] == 0.0),
        _ => !body.rows.is_empty() && (is_even || (body.rows.len() > 1 && below().next().is_none())),
    }
}

/// Whether the cell is a code or an address of the same make as all those below it, as `cab1` is above `cab2`.
fn resembles(row: &Texts, body: &Body, column: usize) -> bool {
    let has_digit = |text: &str| text.contains(|it: char| it.is_ascii_digit());
    let without_digits = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    let is_hex = |text: &str| text.len() >= 7 && text.chars().all(|it| it.is_ascii_hexdigit() || "#-:".contains(it));
    let own = &*row[column];
    let is_alike = |other: &str| {
        (has_digit(own) && has_digit(other) && without_digits(own) == without_digits(other))
            || (is_hex(own) && is_hex(other) && own.len() == other.len())
            || ["@", "://"].iter().any(|mark| own.find(mark) > Some(0) && other.contains(mark))
    };
    let mut below = text_below(body, column).peekable();
    below.peek().is_some() && below.all(is_alike)
}

fn text_below<'r>(body: &Body<'r>, column: usize) -> impl Iterator<Item = &'r str> {
    let rows = if body.rows.is_empty() { &body.leading } else { &body.rows };
    rows.iter().filter_map(move |row| row.get(column)).map(|cell| &**cell).filter(|cell| !cell.is_empty())
}

/// For a row with no number or time, and no word above one.
fn of_text(row: &Texts, body: &Body) -> Role {
    let is_missing = |column: usize| Content::of(&row[column]) == Content::Missing;
    let columns = || 0..row.len();
    let lacks_values = columns().any(|at| body.columns[at].is_value() && is_missing(at));
    let lacks_names = columns().all(|at| is_missing(at) || !is_column_name(&row[at]));
    // A category comes again further down. A mark that ends every line is none.
    let recurs = |at: usize| {
        !is_missing(at)
            && text_below(body, at).filter(|cell| *cell == row[at]).count() >= 2
            && text_below(body, at).any(|cell| cell != row[at])
    };
    // A first column with no name is the index of a data frame.
    let is_index = row[0].is_empty() && body.columns.iter().skip(1).all(|content| !content.is_value());
    if columns().any(|at| resembles(row, body, at))
        || (lacks_names && (columns().any(recurs) || (lacks_values && !is_index)))
    {
        return Role::Data;
    }
    // Capitals or their lack prove nothing, so only usual names or a row of single letters spare the user a note.
    let is_letter = |text: &str| text.chars().count() <= 1;
    let is_lettered = columns().all(|at| is_letter(&row[at]));
    let is_mostly_named = 2 * columns().filter(|&at| is_missing(at) || is_column_name(&row[at])).count() > row.len();
    let has_letters_below = || columns().all(|at| text_below(body, at).any(is_letter));
    if (is_mostly_named && is_named(row, body)) || (is_lettered && !has_letters_below()) {
        Role::LikelyHeader
    } else {
        Role::Doubtful
    }
}
