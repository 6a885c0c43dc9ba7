//! Lays out the row that a step writes.

use super::binder::Binder;
use super::dissector::Slot;
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, Item, Path};
use crate::format::Format;
use crate::format::csv::write::Style;
use crate::message::Setting;
use crate::operator::join::LEFT;
use crate::render::{Encoding, Features, Field, Fragment, Piece, RowShape};
use crate::spec::{OutputOptions, Reads, Select};

impl Binder<'_> {
    /// `geometry` is that of the rows' documents, if they have a place.
    pub fn row(&mut self, output: &OutputOptions, geometry: Option<Expr>) -> Result<RowShape> {
        let style = Style { delimiter: output.delimiter, raw: output.csv_raw };
        let encoding = match output.format {
            Format::Json => Encoding::Json,
            Format::Xml => Encoding::Xml,
            Format::Bson => Encoding::Bson,
            Format::Parquet | Format::Arrow => Encoding::Packed,
            Format::Csv if matches!(output.select, Select::Fields(_)) => Encoding::Csv(style),
            Format::Csv => Encoding::CsvLeaves(style),
        };
        self.sides.iter_mut().for_each(|side| side.encoding = encoding);
        let key = output.key.clone().map(|key| self.bind(key, true)).transpose();
        let key = key.map_err(|why| Error::bad_value(Setting::OutputKey, why))?;
        let mut row = RowShape {
            key,
            has_key_columns: output.has_key_columns,
            // A packed row has its length in its head, and needs no frame.
            is_message: output.is_broker && encoding != Encoding::Packed,
            encoding,
            pieces: Vec::new(),
            alone: false,
            names: Vec::new(),
            is_pair: false,
            features: None,
        };
        let is_geometry = |item: &&Item| output.is_geojson && item.name().eq_ignore_ascii_case("geometry");
        let mut geometry = geometry;
        let document = Expr::Path(Path::default());
        match &output.select {
            Select::Fields(items) | Select::Nested(items) => {
                let selected = items.iter().find(is_geometry);
                geometry = selected.map(|item| Expr::call("::geojson", vec![item.expr.clone()])).or(geometry);
                items
                    .iter()
                    .filter(|item| !is_geometry(item))
                    .try_for_each(|item| self.add_field(&mut row, item))
                    .map_err(|why| Error::bad_value(Setting::Select, why))?;
            }
            Select::Whole(value) => {
                self.set_whole(&mut row, value.clone()).map_err(|why| Error::bad_value(Setting::Select, why))?
            }
            Select::Documents if self.names.left_only => self.set_whole(&mut row, document)?,
            Select::Documents => {
                (row.names, row.is_pair) = (self.names.all.clone(), true);
                for (side, name) in row.names.iter().enumerate() {
                    let whole = Fragment::Fields(vec![Field::new(name.clone(), document.clone())]);
                    row.pieces.push(Piece::Slot { side, index: self.side(side).add(Slot::Fragment(whole)) });
                }
            }
        }
        if output.is_geojson {
            // A whole document may be a feature already.
            if geometry.is_none() && !row.alone {
                return Err(Error::missing(Setting::Place, Features::no_place()));
            }
            let geometry = geometry.map(|geometry| self.bind(geometry, true)).transpose();
            row.features = Some(Features { geometry: geometry.map_err(|why| Error::bad_value(Setting::Place, why))? });
        }
        Ok(row)
    }

    fn set_whole(&mut self, row: &mut RowShape, value: Expr) -> Result<(), String> {
        let alone = |value: Expr| Fragment::Alone(Field::new(String::new(), value));
        row.alone = true;
        row.pieces.push(match self.names.reads(&value, true)? {
            Reads::One(side) => {
                let fragment = alone(self.names.unqualified(value));
                Piece::Slot { side, index: self.side(side).add(Slot::Fragment(fragment)) }
            }
            _ => Piece::Computed(alone(self.bind(value, true)?)),
        });
        Ok(())
    }

    fn add_field(&mut self, row: &mut RowShape, item: &Item) -> Result<(), String> {
        let (name, expr) = (item.name().to_string(), self.names.with_sided_indexes(item.expr.clone()));
        if row.names.contains(&name) {
            bail!("two fields are named {name}; rename one, as in '{} AS {name}_2'", item.text);
        }
        row.names.push(name.clone());
        let last_side = if let Some(Piece::Slot { side, .. }) = row.pieces.last() { Some(*side) } else { None };
        let side = match self.names.reads(&expr, true)? {
            Reads::One(side) => side,
            Reads::Nothing => last_side.unwrap_or(LEFT),
            Reads::Both => {
                let field = Field::new(name, self.bind(expr, true)?);
                match row.pieces.last_mut() {
                    Some(Piece::Computed(Fragment::Fields(fields))) => fields.push(field),
                    _ => row.pieces.push(Piece::Computed(Fragment::Fields(vec![field]))),
                }
                return Ok(());
            }
        };
        let field = Field::new(name, self.names.unqualified(expr));
        match self.side(side).slots.last_mut() {
            // Neighbours from one side share a fragment.
            Some(Slot::Fragment(Fragment::Fields(fields))) if last_side == Some(side) => fields.push(field),
            _ => row
                .pieces
                .push(Piece::Slot { side, index: self.side(side).add(Slot::Fragment(Fragment::Fields(vec![field]))) }),
        }
        Ok(())
    }
}
