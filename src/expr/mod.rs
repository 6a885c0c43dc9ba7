//! Paths and SQL expressions: parsed once, then run over a document or a pair's slots.

mod arithmetic;
mod eval;
mod functions;
mod lexer;
mod operand;
mod parser;
mod path;

pub use eval::Scope;
pub use operand::{parse_operand, parse_steps, split_outside_quotes};
pub use parser::Parser;
pub use path::{Path, Root, Step};

use crate::document::Datum;
use functions::Function;
use std::cmp::Ordering;

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Literal(Datum<'static>),
    Path(Path),
    /// A value that was worked out from one side's document when it was scanned.
    Slot {
        side: usize,
        index: usize,
    },
    Apply(Op, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Op {
    And,
    Or,
    Not,
    /// The first argument equals any of the others: `=` and `IN`.
    Equal,
    /// `<` or `>`; with the flag, `<=` or `>=`.
    Compare(Ordering, bool),
    Between,
    /// With the flag, ignoring case.
    Like(bool),
    IsNull,
    /// One of `+ - * / %`.
    Arithmetic(u8),
    /// Condition, result, condition, result, …, then the result otherwise.
    Case,
    Call(&'static Function),
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self, String> {
        Parser::parse_all(text, Parser::expression)
    }

    pub fn call(name: &str, arguments: Vec<Expr>) -> Self {
        functions::find(name).map_or(Self::Literal(Datum::NULL), |function| Self::Apply(Op::Call(function), arguments))
    }

    /// The conjunction of `parts`, if there are any.
    pub fn all(mut parts: Vec<Expr>) -> Option<Self> {
        if parts.len() > 1 { Some(Self::Apply(Op::And, parts)) } else { parts.pop() }
    }

    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self {
            Self::Apply(Op::And, parts) => parts.into_iter().flat_map(Self::into_conjuncts).collect(),
            other => vec![other],
        }
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Path(path) => vec![path],
            Self::Apply(_, arguments) => arguments.iter().flat_map(Self::paths).collect(),
            Self::Literal(_) | Self::Slot { .. } => Vec::new(),
        }
    }

    pub fn paths_mut(&mut self) -> Vec<&mut Path> {
        match self {
            Self::Path(path) => vec![path],
            Self::Apply(_, arguments) => arguments.iter_mut().flat_map(Self::paths_mut).collect(),
            Self::Literal(_) | Self::Slot { .. } => Vec::new(),
        }
    }
}

/// An item of a select list.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub expr: Expr,
    pub alias: Option<String>,
    /// As the user typed it.
    pub text: String,
}

impl Item {
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        Parser::parse_all(text, |parser| parser.list(Parser::item))
    }
}
