//! Compares the scanners with their slow twins.
