//! Which failures may pass, and how long to pause before the next attempt.

use crate::connect::outage::Outage;
use crate::connect::{Cancellation, Warn};
use crate::document::units::duration_text;
use crate::error::{Error, Result};
use crate::message::{Setting, message};
use jiff::Timestamp;
use reqwest::header::{DATE, HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Why an attempt failed. It quotes nothing that the server sent, since that may repeat a secret.
pub enum Failure {
    /// With the pause that the server has asked for.
    Passing(String, Option<Duration>),
    Lasting(Error),
}

pub fn status_text(status: StatusCode) -> String {
    let reason = status.canonical_reason().map_or(String::new(), |reason| format!(" {reason}"));
    format!("the server answers {}{reason}", status.as_u16())
}

/// Whether the same request may succeed later.
pub fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 506..)
}

pub fn date(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(headers.get(name)?).ok()
}

/// The server's own time, as far as that is known.
pub fn server_time(headers: &HeaderMap) -> Timestamp {
    date(headers, DATE).unwrap_or_else(Timestamp::now)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse::<u32>().ok();
    let until_date = || date(headers, RETRY_AFTER)?.duration_since(server_time(headers)).try_into().ok();
    seconds.map(|seconds| Duration::from_secs(seconds.into())).or_else(until_date)
}

impl Failure {
    pub fn lasting(why: impl Into<crate::message::Message>) -> Self {
        Self::Lasting(Error::new(why))
    }

    pub fn passing(response: &Response) -> Self {
        Self::Passing(status_text(response.status()), retry_after(response.headers()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &(dyn std::error::Error + 'static) = &error;
        // An I/O error's `source` passes over the error that it wraps.
        while let Some(inner) = match cause.downcast_ref::<std::io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => cause.source(),
        } {
            cause = inner;
        }
        match cause.downcast_ref::<rustls::Error>() {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => Self::lasting(
                "its certificate is from an unknown authority; to trust one, name its PEM file in SSL_CERT_FILE",
            ),
            Some(rustls::Error::InvalidCertificate(_)) => Self::lasting(cause.to_string()),
            Some(rustls::Error::InvalidMessage(_)) if error.is_connect() => {
                Self::lasting("the server does not speak TLS")
            }
            _ if error.is_builder() => Self::lasting(cause.to_string()),
            _ if error.is_timeout() => Self::Passing("the server does not answer".into(), None),
            _ if error.is_connect() => Self::Passing(format!("cannot connect: {cause}"), None),
            _ => Self::Passing(format!("the answer was cut off: {cause}"), None),
        }
    }
}

pub struct Retries {
    name: String,
    outage: Outage,
    /// A pause up to this is granted to a server that asks for it, even past the job's patience.
    granted: Duration,
    cancellation: Cancellation,
}

impl Retries {
    pub fn new(name: &str, patience: Duration, granted: Duration, warn: Warn, cancellation: Cancellation) -> Self {
        let outage = Outage::new(name, patience, move |message| warn(message)).of("server");
        Self { name: name.into(), outage, granted, cancellation }
    }

    pub fn persist<T>(&mut self, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
        let mut pause = FIRST_PAUSE;
        loop {
            let (cause, asked) = match attempt() {
                Ok(outcome) => {
                    self.outage.end();
                    return Ok(outcome);
                }
                Err(Failure::Lasting(error)) if error.is_fault() => return Err(error.about(&self.name)),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(cause, asked)) => (cause, asked.unwrap_or_default()),
            };
            if asked > self.outage.time_left().max(self.granted) {
                let asked = duration_text(asked.as_micros() as i64);
                let why = format!(": {cause}, and asks for a pause of {asked}, which goes past ");
                return Err(message!(&self.name, why, Setting::RetryFor).into());
            }
            self.outage.note_failure(&cause)?;
            // Chance keeps clients that failed together from coming back together.
            let own = pause.mul_f64(0.5 + fastrand::f64() / 2.0).min(self.outage.time_left());
            self.cancellation.sleep(own.max(asked))?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_in_seconds_or_until_a_date_by_the_server_s_clock() {
        let asked = |text: &'static str| {
            let headers = [(RETRY_AFTER, text), (DATE, "Sun, 06 Nov 1994 08:49:37 GMT")];
            let headers = headers.map(|(name, value)| (name, value.try_into().unwrap()));
            retry_after(&HeaderMap::from_iter(headers)).map(|pause| pause.as_secs())
        };
        assert_eq!([asked("120"), asked("Sun, 06 Nov 1994 08:50:00 GMT")], [Some(120), Some(23)]);
        assert_eq!([asked("soon"), asked("-1"), asked("Sun, 06 Nov 1994 08:00:00 GMT")], [None; 3]);
    }
}
