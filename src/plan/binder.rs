//! Binds expressions over a step's rows to the slots of its sides.

use super::Dissector;
use super::dissector::Slot;
use crate::expr::{Expr, MAX_COUNT};
use crate::spec::{Operation, Reads, SideNames};

pub(super) struct Binder<'p> {
    pub sides: &'p mut [Dissector],
    pub names: SideNames,
}

impl<'p> Binder<'p> {
    pub fn new(operation: &Operation, sides: &'p mut [Dissector]) -> Self {
        Self { sides, names: SideNames::of(operation) }
    }

    pub fn side(&mut self, side: usize) -> &mut Dissector {
        &mut self.sides[side]
    }

    /// Replaces each largest subexpression that reads only one side by a slot, which that side's scan then fills.
    pub fn bind(&mut self, expr: Expr, in_row: bool) -> Result<Expr, String> {
        let expr = self.names.with_sided_indexes(expr);
        // A lambda's variable has a value only as the row is worked on.
        let reads = if expr.has_free_variable() { Reads::Both } else { self.names.reads(&expr, in_row)? };
        Ok(match (reads, expr) {
            (Reads::One(side), _) if self.sides[side].slots.len() > MAX_COUNT => {
                return Err("the job is past the limit of 10,000 values that are worked out from one document".into());
            }
            (Reads::One(side), expr) => {
                let expr = self.names.unqualified(expr);
                self.side(side).selected.extend(in_row.then(|| expr.clone()));
                Expr::Slot { side, index: self.side(side).add(Slot::Value(expr)) }
            }
            (_, mut expr) => {
                for part in expr.parts_mut() {
                    *part = self.bind(std::mem::replace(part, Expr::NULL), in_row)?;
                }
                self.read_as_places(expr.place_arguments());
                expr
            }
        })
    }

    /// Marks the slots among `places`, which are bound expressions, as read as places.
    pub fn read_as_places(&mut self, places: Vec<&Expr>) {
        for place in places {
            if let Expr::Slot { side, index } = *place {
                self.side(side).read_as_place(index);
            }
        }
    }
}
