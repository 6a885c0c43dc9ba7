//! The secret in the dashboard's address, without which no document is shown.
//!
//! Each request carries it in its query. A cookie would also be sent to every other port of the host.

use crate::error::{Error, Result};
use crate::message::Setting;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use subtle::ConstantTimeEq;

const VARIABLE: &str = "DOCJOIN_SERVE_TOKEN";
const RANDOM_BYTES: usize = 24;
const MAX_BYTES: usize = 1024;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Token(String);

impl Token {
    /// The one given, or else the environment's, or else a random one. An empty one counts as none.
    pub fn new(given: Option<&str>) -> Result<Self> {
        let variable = std::env::var_os(VARIABLE).unwrap_or_default();
        let fixed = given.filter(|given| !given.is_empty()).map_or(variable.to_string_lossy(), Into::into);
        if fixed.len() > MAX_BYTES || !fixed.bytes().all(|byte| byte.is_ascii_graphic()) {
            let why = format!("its token, as in {VARIABLE}, is up to {MAX_BYTES} ASCII characters, with no spaces");
            return Err(Error::bad_value(Setting::Serve, why));
        }
        if !fixed.is_empty() {
            return Ok(Self(fixed.into()));
        }
        let mut random = [0; RANDOM_BYTES];
        getrandom::fill(&mut random).map_err(|error| format!("cannot make the dashboard's token: {error}"))?;
        Ok(Self(hex::encode(random)))
    }

    /// As it is written in an address.
    pub fn escaped(&self) -> String {
        utf8_percent_encode(&self.0, ESCAPED).to_string()
    }

    /// The time that this takes does not show how much of a guess is right.
    pub fn matches(&self, escaped: &str) -> bool {
        Vec::from_iter(percent_decode_str(escaped)).ct_eq(self.0.as_bytes()).into()
    }
}
