//! Scripts' flags.
