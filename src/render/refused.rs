//! A row that its output's format cannot hold, as JSON, so that it can be saved among the rejects.

use super::read_back::bson_document;
use super::{Encoding, Fragment, Piece, RowShape, View};
use crate::document::record::Record;
use crate::document::{Builder, Kind, Members, Value};
use crate::expr::Scope;
use crate::format::{bson, json};

/// The object whose members `add` gives.
fn json_object(add: impl FnOnce(&mut Builder)) -> Vec<u8> {
    let (mut object, mut text) = (Builder::default(), Vec::new());
    object.open(b"", Kind::Object);
    add(&mut object);
    object.close();
    json::write::value(&mut text, object.value());
    text
}

fn add_computed(object: &mut Builder, fragment: &Fragment, scope: &Scope) {
    fragment.fields().iter().for_each(|field| object.leaf(field.name.as_bytes(), field.expr.eval(scope).value()));
}

/// The fields that a row would have given to a later step's output.
pub fn fragments_as_json<'f>(fragments: impl Iterator<Item = &'f Fragment>, scope: &Scope) -> Vec<u8> {
    json_object(|object| fragments.for_each(|fragment| add_computed(object, fragment, scope)))
}

impl RowShape {
    pub fn as_json(&self, view: &View, pair: [Option<Record>; 2]) -> Vec<u8> {
        json_object(|object| {
            for piece in &self.pieces {
                match piece {
                    Piece::Slot { side, index } => {
                        self.add_rendered(object, view.slots(pair)[*side].value(*index).data)
                    }
                    Piece::Computed(fragment) => add_computed(object, fragment, &view.scope(pair)),
                }
            }
        })
    }

    /// Text has lost its fields' types, so it stays whole.
    fn add_rendered(&self, object: &mut Builder, fragment: &[u8]) {
        let text = |bytes| Value::new(Kind::Text, bytes);
        match self.encoding {
            Encoding::Bson => {
                let document = if self.alone { bson::unpack(fragment) } else { bson::unpack(&bson_document(fragment)) };
                let members = document.iter().flat_map(|document| document.value().members());
                members.for_each(|(name, value)| object.leaf(name, value));
            }
            Encoding::Packed => {
                let members = if self.alone { Value::unpack(fragment).members() } else { Members(fragment) };
                members.for_each(|(name, value)| object.leaf(name, value));
            }
            Encoding::CsvLeaves(_) => Members(fragment).for_each(|(path, cell)| object.leaf(path, text(cell.data))),
            Encoding::Json | Encoding::Xml | Encoding::Csv(_) => object.leaf(b"#fields", text(fragment)),
        }
    }
}
