//! Binds expressions over `left.…` and `right.…` to slots, and lays out the row.

use super::dissect::Slot;
use super::{Dissector, Job, Source};
use crate::error::{bail, suggestion};
use crate::expr::{Expr, Item, Path};
use crate::format::Format;
use crate::format::csv::write::Style;
use crate::join::LEFT;
use crate::render::{Encoding, Field, Fragment, Piece, RowShape};

/// Which documents an expression reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reads {
    Nothing,
    One(usize),
    Both,
}

pub(super) struct Binder<'p> {
    sources: &'p mut [Source],
    /// What each side is called in the output; none for a filter.
    names: Vec<String>,
    /// Whether rows have only a left document, whose paths then need no `left.`.
    left_only: bool,
}

impl<'p> Binder<'p> {
    pub fn new(job: &Job, sources: &'p mut [Source]) -> Result<Self, String> {
        let names = job
            .join
            .as_ref()
            .map_or(Vec::new(), |join| join.names.clone().unwrap_or(["left".into(), "right".into()]).into());
        if matches!(&names[..], [left, right] if left == right) {
            bail!("--names needs two different names");
        }
        Ok(Self { sources, names, left_only: job.join.as_ref().is_none_or(|join| !join.join_type.writes_pairs()) })
    }

    pub fn side(&mut self, side: usize) -> &mut Dissector {
        &mut self.sources[side].dissector
    }

    /// The side that a path names first.
    pub fn side_of(&self, path: &Path) -> Option<usize> {
        let name = path.first_name().filter(|_| !self.names.is_empty())?;
        self.names
            .iter()
            .position(|known| known == name)
            .or(["left", "right"].iter().position(|known| known.eq_ignore_ascii_case(name)))
    }

    /// `in_row` says whether the expression is over a finished row, and not a candidate pair.
    pub fn reads(&self, expr: &Expr, in_row: bool) -> Result<Reads, String> {
        let left_only = in_row && self.left_only;
        expr.paths().into_iter().try_fold(Reads::Nothing, |reads, path| {
            let side = match self.side_of(path) {
                Some(side) if side != LEFT && left_only => {
                    bail!("a semi or anti join's rows have no right document, so {path} is never there")
                }
                Some(side) => side,
                None if left_only => LEFT,
                None => {
                    let slip = suggestion(path.first_name().unwrap_or_default(), self.names.iter().map(String::as_str));
                    bail!("say whose {path} is: {}.{path} or {}.{path}{slip}", self.names[0], self.names[1])
                }
            };
            Ok(if reads == Reads::Nothing || reads == Reads::One(side) { Reads::One(side) } else { Reads::Both })
        })
    }

    /// An expression that reads one side, as that side's document sees it.
    pub fn unqualified(&self, mut expr: Expr) -> Expr {
        expr.paths_mut().into_iter().filter(|path| self.side_of(path).is_some()).for_each(Path::unqualify);
        expr
    }

    /// Moves each largest part that reads one side into a slot of that side.
    pub fn bind(&mut self, expr: Expr, in_row: bool) -> Result<Expr, String> {
        Ok(match (self.reads(&expr, in_row)?, expr) {
            (Reads::One(side), expr) => {
                let expr = self.unqualified(expr);
                self.side(side).selected.extend(in_row.then(|| expr.clone()));
                Expr::Slot { side, index: self.side(side).add(Slot::Value(expr)) }
            }
            (Reads::Both, Expr::Apply(op, arguments)) => Expr::Apply(
                op,
                arguments.into_iter().map(|argument| self.bind(argument, in_row)).collect::<Result<_, _>>()?,
            ),
            (_, constant) => constant,
        })
    }

    pub fn row(&mut self, job: &Job) -> Result<RowShape, String> {
        let output = &job.output;
        let style = Style { delimiter: output.delimiter, raw: output.csv_raw };
        let encoding = match output.format {
            Format::Json => Encoding::Json,
            Format::Xml => Encoding::Xml,
            Format::Bson => Encoding::Bson,
            Format::Csv if output.select.is_some() => Encoding::Csv(style),
            Format::Csv => Encoding::CsvLeaves(style),
        };
        self.sources.iter_mut().for_each(|source| source.dissector.encoding = encoding);
        let key = output.key.as_deref().map(|text| Expr::parse(text).and_then(|key| self.bind(key, true))).transpose();
        let key = key.map_err(|why| format!("--output-key: {why}"))?;
        let alone = output.select.is_none() && self.left_only;
        let (pieces, names) =
            match &output.select {
                Some(select) => Item::parse_list(select).and_then(|items| self.select(items)).map_err(|why| {
                    match select.split(',').any(|item| item.trim_end().ends_with('*')) {
                        true => {
                            "--select has no *; a whole document is left or right, or in a filter '. AS name'".into()
                        }
                        false => format!("--select: {why}"),
                    }
                })?,
                None if alone => (
                    vec![Piece::Slot { side: LEFT, index: self.side(LEFT).add(Slot::Fragment(Fragment::Alone)) }],
                    Vec::new(),
                ),
                None => {
                    let names = self.names.clone();
                    let whole =
                        |name: &String| Fragment::Fields(vec![Field::new(name.clone(), Expr::Path(Path::default()))]);
                    let pieces = names.iter().enumerate().map(|(side, name)| Piece::Slot {
                        side,
                        index: self.side(side).add(Slot::Fragment(whole(name))),
                    });
                    (pieces.collect(), names)
                }
            };
        let absent =
            [0, 1].map(|side| self.sources.get(side).map_or(Vec::new(), |source| source.dissector.absent_slots()));
        Ok(RowShape { key, encoding, pieces, alone, absent, names, scope: self.side(LEFT).scope })
    }

    fn select(&mut self, items: Vec<Item>) -> Result<(Vec<Piece>, Vec<String>), String> {
        let (mut pieces, mut names) = (Vec::new(), Vec::<String>::new());
        for Item { expr, alias, text } in items {
            let last_step = if let Expr::Path(path) = &expr { path.last_name().map(String::from) } else { None };
            let name = alias.or(last_step).unwrap_or(text.clone());
            if names.contains(&name) {
                bail!("two fields are named {name}; rename one, as in '{text} AS {name}_2'");
            }
            names.push(name.clone());
            let last_side = if let Some(Piece::Slot { side, .. }) = pieces.last() { Some(*side) } else { None };
            let side = match self.reads(&expr, true)? {
                Reads::One(side) => side,
                Reads::Nothing => last_side.unwrap_or(LEFT),
                Reads::Both => {
                    pieces.push(Piece::Computed(Field::new(name, self.bind(expr, true)?)));
                    continue;
                }
            };
            let field = Field::new(name, self.unqualified(expr));
            match self.side(side).slots.last_mut() {
                // Neighbours from one side share a fragment.
                Some(Slot::Fragment(Fragment::Fields(fields))) if last_side == Some(side) => fields.push(field),
                _ => pieces.push(Piece::Slot {
                    side,
                    index: self.side(side).add(Slot::Fragment(Fragment::Fields(vec![field]))),
                }),
            }
        }
        Ok((pieces, names))
    }
}
