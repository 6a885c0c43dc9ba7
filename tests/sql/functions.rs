//! Scripts' functions.
