//! Every format, read and written by the program.

mod bad_input;
mod bson_types;
mod csv;
mod csv_layout;
mod discovery;
mod dtd;
mod files;
mod harness;
mod json;
mod limits;
mod nil;
mod parents;
mod polls;
mod xml;
mod xml_recovery;
