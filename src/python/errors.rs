//! The package's exceptions, and the one that stands for each kind of error.

use super::wording::keyword_of;
use crate::error::ErrorKind;
use crate::message::Mention;
use crate::observe::printable;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(docjoin._errors, Error);
import_exception!(docjoin._errors, KeywordError);
import_exception!(docjoin._errors, OptionError);
import_exception!(docjoin._errors, ScriptError);
import_exception!(docjoin._errors, InputError);
import_exception!(docjoin._errors, InputNotFoundError);
import_exception!(docjoin._errors, InputTypeError);
import_exception!(docjoin._errors, OutputError);
import_exception!(docjoin._errors, RejectedError);
import_exception!(docjoin._errors, StateError);
import_exception!(docjoin._errors, ClusterError);
import_exception!(docjoin._errors, WarehouseError);

/// The error must have been worded by now.
pub fn exception(error: crate::error::Error) -> PyErr {
    let excerpt = error.excerpt().into_iter().flatten().map(|line| format!("\n{}", printable(line)));
    let message = printable(&error.to_string()) + &excerpt.collect::<String>();
    match error.kind().clone() {
        ErrorKind::InvalidSetting { setting, input }
        | ErrorKind::MissingSetting { setting, input }
        | ErrorKind::ConflictingSettings { settings: [setting, _], input } => {
            OptionError::new_err((message, keyword_of(&Mention { input, ..setting.into() })))
        }
        ErrorKind::Usage | ErrorKind::Expression => OptionError::new_err(message),
        ErrorKind::Script { line, column } => ScriptError::new_err((message, line, column)),
        ErrorKind::Input if error.is_not_found() => InputNotFoundError::new_err(message),
        ErrorKind::Input => InputError::new_err(message),
        ErrorKind::Output | ErrorKind::OutputClosed => OutputError::new_err(message),
        ErrorKind::Rejected => RejectedError::new_err(message),
        ErrorKind::State => StateError::new_err(message),
        ErrorKind::Cluster => ClusterError::new_err(message),
        ErrorKind::Warehouse => WarehouseError::new_err(message),
        ErrorKind::MissingFeature | ErrorKind::Interrupted | ErrorKind::Other => Error::new_err(message),
    }
}

pub fn type_name(value: &Bound<PyAny>) -> String {
    value.get_type().name().map_or("object".into(), |name| name.to_string())
}
