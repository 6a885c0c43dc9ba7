//! A stencil's expressions as one list of operations, in which a part that stands several times is listed once.

use crate::document::Value;
use crate::expr::{Expr, Op};
use smallvec::SmallVec;

/// Past this many, an expression is worked out for each document by itself.
const MAX_NODES: usize = 128;
pub(super) const MAX_OPERANDS: usize = 8;

/// The numbers of earlier nodes.
pub(super) type Operands = SmallVec<[usize; 4]>;

#[derive(PartialEq)]
pub(super) enum Node<'d> {
    Literal(Value<'d>),
    /// The end of a shortcut.
    End(u8),
    Read {
        column: usize,
        end: u8,
    },
    /// `AND`, `OR`, `NOT` or `CASE`, which look at an operand only where they need it.
    Lazy(Op, Operands),
    /// It needs all its operands. With them goes the column that the first is read as.
    Strict(Op, Operands, Option<usize>),
    Other(&'d Expr),
}

#[derive(Default)]
pub(super) struct Program<'d> {
    pub nodes: Vec<Node<'d>>,
}

impl<'d> Program<'d> {
    /// The number of the expression's node. `None` if nothing would be gained, or there is no room.
    pub fn add(&mut self, expr: &'d Expr) -> Option<usize> {
        let count = self.nodes.len();
        let node = self.node_of(expr).filter(|node| !matches!(node, Node::End(_) | Node::Other(_)));
        let number = node.and_then(|node| self.number_of(node));
        if number.is_none() {
            self.nodes.truncate(count);
        }
        number
    }

    fn node_of(&mut self, expr: &'d Expr) -> Option<Node<'d>> {
        Some(match expr {
            Expr::Literal(literal) => Node::Literal(literal.value()),
            Expr::Apply(Op::Read(column), path) if let Some(end) = path.first().and_then(Expr::shortcut) => {
                Node::Read { column: *column, end }
            }
            Expr::Apply(op @ (Op::And | Op::Or | Op::Not | Op::Case), parts) => Node::Lazy(*op, self.operands(parts)?),
            Expr::Apply(op, parts) if op.is_strict() && parts.len() <= MAX_OPERANDS => {
                let is_remainder = matches!(op, Op::Call(function) if function.name() == "mod");
                let op = if is_remainder { Op::Arithmetic(b'%') } else { *op };
                Node::Strict(op, self.operands(parts)?, parts.first().and_then(Expr::column))
            }
            _ => expr.shortcut().map_or(Node::Other(expr), Node::End),
        })
    }

    fn operands(&mut self, parts: &'d [Expr]) -> Option<Operands> {
        parts.iter().map(|part| self.node_of(part).and_then(|node| self.number_of(node))).collect()
    }

    fn number_of(&mut self, node: Node<'d>) -> Option<usize> {
        self.nodes.iter().position(|known| *known == node).or_else(|| {
            let number = Some(self.nodes.len()).filter(|number| *number < MAX_NODES)?;
            self.nodes.push(node);
            Some(number)
        })
    }
}
