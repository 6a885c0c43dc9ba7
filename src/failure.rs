//! The first fault that a run meets where no error can be returned: in state on disk, or in an expression.
//!
//! What meets it gives nothing, so operators need no error paths of their own. The runtime calls [`Failure::check`]
//! before a row or a checkpoint leaves, so no result that lacks something gets out.

use crate::error::{Error, ErrorKind, Result};
use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

/// Its clones are the same.
#[derive(Debug, Clone, Default)]
pub struct Failure(Arc<OnceLock<Error>>);

thread_local! {
    static INSTALLED: RefCell<Failure> = RefCell::default();
}

impl Failure {
    pub fn set(&self, error: Error) {
        self.0.get_or_init(|| error);
    }

    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Has the expressions that this thread works out fail here.
    pub fn install(&self) {
        INSTALLED.set(self.clone());
    }
}

/// Ends the run, since a null in place of this value would be a wrong result.
#[cold]
pub fn fail<T>(why: impl Into<String>) -> Option<T> {
    INSTALLED.with_borrow(|failure| failure.set(Error::of(ErrorKind::Expression, why.into())));
    None
}

/// Longer text, or a larger array or object, could not be stored.
pub const MAX_VALUE_BYTES: usize = 256 << 20;

/// The size of a value that is being computed, unless that is past the limit.
#[inline]
pub fn within_limit(bytes: usize) -> Option<usize> {
    if bytes <= MAX_VALUE_BYTES { Some(bytes) } else { fail("a computed value is past the limit of 256 MiB") }
}
