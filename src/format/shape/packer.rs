//! Packs a document for a library parser, and can trace each move so that the document's shape is learnt.

use super::{Action, Class, Extracted, Trace};
use crate::document::{Builder, Kind, Value};
use std::ops::Range;

#[derive(Default)]
pub(in crate::format) struct Packer {
    pub builder: Builder,
    /// Present only while a shape is being learnt.
    pub trace: Option<Trace>,
    /// Whether the last document's values were taken by shortcut, and so are in `extracted` instead of `builder`.
    pub by_shortcut: bool,
    pub extracted: Extracted,
    /// The same for each row of a CSV run.
    pub rows: Vec<Extracted>,
    /// Room for decoding text.
    pub scratch: Vec<u8>,
    /// Where the last JSON value has `NaN` or `Infinity`.
    pub non_finite: Vec<Range<usize>>,
}

impl Packer {
    #[inline]
    fn act(&mut self, action: impl FnOnce() -> Action) {
        if let Some(trace) = &mut self.trace {
            trace.actions.push(action());
        }
    }

    #[inline]
    pub fn open(&mut self, name: &[u8], kind: Kind) {
        self.builder.open(name, kind);
        self.act(|| Action::Open(name.into(), kind));
    }

    #[inline]
    pub fn close(&mut self) {
        self.builder.close();
        self.act(|| Action::Close);
    }

    #[inline]
    pub fn close_element(&mut self, arrays: &[String]) {
        self.builder.close_element(arrays);
        self.act(|| Action::CloseElement);
    }

    /// Makes the open element a null that keeps its members.
    pub fn nullify(&mut self) {
        self.builder.nullify();
        self.act(|| Action::Nullify);
    }

    /// A value that the markup itself spells, such as an empty element's null.
    #[inline]
    pub fn constant(&mut self, name: &[u8], value: Value) {
        self.builder.leaf(name, value);
        self.act(|| Action::Constant(name.into(), value.kind, value.data.into()));
    }

    /// Bytes that vary from one document to the next. They are packed under `name`, if they are wanted.
    #[inline]
    pub fn hole(&mut self, range: Range<usize>, class: Class, name: Option<&[u8]>, value: Value) {
        if let Some(name) = name {
            self.builder.leaf(name, value);
        }
        if let Some(trace) = &mut self.trace {
            trace.hole(range, class, name);
        }
    }

    /// Notes a step into something that bears on what may come next. Returns what [`Self::leave`] takes.
    #[inline]
    pub fn enter(&mut self, mark: u8, name: &[u8]) -> usize {
        self.trace.as_mut().map_or(0, |trace| trace.enter(mark, name))
    }

    #[inline]
    pub fn leave(&mut self, outer: usize) {
        if let Some(trace) = &mut self.trace {
            trace.context.truncate(outer);
        }
    }

    /// Gives up the trace, because the document has something that shapes cannot express.
    pub fn give_up_trace(&mut self) {
        self.trace = None;
    }
}
