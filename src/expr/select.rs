//! Select lists.
