//! Makes documents and spells them in one format.

use super::{Delivery, Draft, Moment, Settings};
use crate::document::{Value, pack};
use crate::error::Result;
use crate::format::csv::write::Style;
use crate::format::xml::Bindings;
use crate::format::{Format, bson, csv, json, xml};
use crate::render::{CsvColumns, Encoding};

pub struct Writer<'s> {
    settings: &'s Settings,
    format: Format,
    style: Style,
    table: CsvColumns,
    draft: Draft,
    /// The last batch.
    pub bytes: Vec<u8>,
}

impl<'s> Writer<'s> {
    pub fn new(settings: &'s Settings, delivery: Delivery) -> Result<Self> {
        let style = Style { delimiter: delivery.delimiter, raw: true };
        // CSV takes its columns from its first row, so the writer is first given a blank one that has them all.
        let (mut table, mut blank) = (CsvColumns::new(style, &[]), Vec::new());
        settings.kind.columns.iter().for_each(|column| pack(&mut blank, column.as_bytes(), Value::NULL));
        table.write(&mut Vec::new(), &blank)?;
        Ok(Self { settings, format: delivery.format, style, table, draft: Draft::default(), bytes: Vec::new() })
    }

    pub fn opening(&self) -> Vec<u8> {
        let (kind, mut out) = (self.settings.kind, Vec::new());
        match self.format {
            Format::Xml => out = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{}s>\n", kind.record).into(),
            Format::Csv => {
                let columns: Vec<String> = kind.columns.iter().map(ToString::to_string).collect();
                Encoding::Csv(self.style).start_file(&mut out, &columns);
            }
            _ => {}
        }
        out
    }

    pub fn closing(&self) -> Vec<u8> {
        if self.format == Format::Xml { format!("</{}s>\n", self.settings.kind.record).into() } else { Vec::new() }
    }

    pub fn render(&mut self, moments: &[Moment]) -> Result<()> {
        let Self { settings, format, style, table, draft, bytes } = self;
        let (bindings, mut path, mut leaves) = (Bindings::default(), Vec::new(), Vec::new());
        bytes.clear();
        for moment in moments {
            let document = draft.document(|draft| (settings.kind.fill)(draft, settings, moment.clone()));
            match format {
                Format::Json => json::write::value(bytes, document),
                Format::Xml => xml::write::element(bytes, settings.kind.record, document, &bindings)?,
                Format::Bson => bson::write::document(bytes, document)?,
                Format::Parquet | Format::Arrow => pack(bytes, b"", document),
                Format::Csv => {
                    leaves.clear();
                    csv::write::flatten(&mut leaves, &mut path, document, *style);
                    table.write(bytes, &leaves)?;
                }
            }
            bytes.extend(matches!(format, Format::Json | Format::Xml).then_some(b'\n'));
        }
        Ok(())
    }
}
