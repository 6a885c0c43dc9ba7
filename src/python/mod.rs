//! The Python package's extension module, `docjoin._native`. The package's own code is in `python/docjoin`.

mod arrow;
mod civil;
mod errors;
mod export;
mod feed;
mod job;
mod keywords;
mod options;
mod pack;
mod source;
mod stage;
mod unpack;
mod wording;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

// It serves this module alone, and replaces no `malloc`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The allocator switches huge pages off for the whole process as it is loaded. That suits the command, but not a
/// process that is someone else's, whose arrays would be slower.
fn allow_huge_pages(_is_allowed: bool) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(!_is_allowed);
}

/// Runs the `docjoin` program, and returns its exit status.
#[pyfunction]
fn run_program(py: Python, interpreter: PathBuf, arguments: Vec<OsString>) -> u8 {
    allow_huge_pages(false);
    crate::bench::INTERPRETER.get_or_init(|| interpreter);
    let status = py.detach(|| crate::cli::exit_status(&arguments));
    // Python's exit does not know of Rust's buffer. As at the end of Rust's own `main`, a failure changes nothing.
    let _ = std::io::stdout().flush();
    status
}

/// A function's keywords, each with its type.
#[pyfunction]
fn keyword_types<'py>(py: Python<'py>, function: &str) -> PyResult<Bound<'py, PyDict>> {
    options::keywords_of(function)?.annotations().into_py_dict(py)
}

#[pymodule(gil_used = true)]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    allow_huge_pages(true);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<arrow::Batch>()?;
    module.add_class::<arrow::Schema>()?;
    module.add_class::<feed::Feed>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<options::Options>()?;
    module.add_class::<source::Documents>()?;
    module.add_class::<source::Source>()?;
    module.add_function(wrap_pyfunction!(keyword_types, module)?)?;
    module.add_function(wrap_pyfunction!(export::arrow_stream, module)?)?;
    module.add_function(wrap_pyfunction!(export::shut_out_consumers, module)?)?;
    module.add_function(wrap_pyfunction!(run_program, module)?)
}
