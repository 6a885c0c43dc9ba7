//! Scripts' aggregates.
