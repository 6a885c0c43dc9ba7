//! Loops over the documents of a run, for one thing at a time.

use crate::document::{Reached, ones};
use crate::expr::{Interpreter, Scope};
use crate::format::Found;

/// The documents of a run that are still on the quick way. One that leaves it is taken afresh, by itself.
pub(super) struct Chosen<'f> {
    pub run: &'f [Found<'f>],
    /// A bit for each.
    pub documents: u64,
    pub scope: Scope<'f>,
}

impl<'f> Chosen<'f> {
    pub fn all(run: &'f [Found<'f>], scope: Scope<'f>) -> Self {
        let documents = run.iter().rev().fold(0, |bits, found| bits << 1 | u64::from(found.reached.is_some()));
        Self { run, documents, scope }
    }

    /// Does `work` for each, by its number. Returns those that it fails for.
    #[inline(always)]
    pub fn try_each(&self, mut work: impl FnMut(usize, &'f Reached) -> Option<()>) -> u64 {
        let (run, mut failed) = (self.run, 0);
        for number in ones(self.documents) {
            if let Some(Found { reached: Some(reached), .. }) = run.get(number)
                && work(number, reached).is_some()
            {
                continue;
            }
            std::hint::cold_path();
            failed |= 1 << number;
        }
        failed
    }

    /// [`Self::keep_of`] for work that needs no document in its scope.
    #[inline(always)]
    pub fn retain(&mut self, documents: u64, mut work: impl FnMut(usize, &'f Reached<'f>, &Scope<'f>) -> Option<()>) {
        let (run, interpreter, mut failed) = (self.run, self.scope.interpreter, 0);
        for number in ones(documents & self.documents) {
            let done = run[number].reached.as_ref().and_then(|reached| work(number, reached, &self.scope));
            if interpreter.is_some_and(Interpreter::forget_findings) || done.is_none() {
                std::hint::cold_path();
                failed |= 1 << number;
            }
        }
        self.documents &= !failed;
    }

    /// Does `work` for each of `documents`, with it in the scope. One leaves if that fails, or meets an unreadable value.
    #[inline(always)]
    pub fn keep_of(&mut self, documents: u64, mut work: impl FnMut(usize, &'f Reached, &mut Scope<'f>) -> Option<()>) {
        for number in ones(documents & self.documents) {
            let found = &self.run[number];
            super::enter(&mut self.scope, found);
            let Some(reached) = &found.reached else { continue };
            let done = work(number, reached, &mut self.scope);
            if self.scope.interpreter.is_some_and(Interpreter::forget_findings) || done.is_none() {
                self.documents &= !(1 << number);
            }
        }
    }
}
