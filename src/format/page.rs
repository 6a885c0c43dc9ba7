//! What a server sends in place of a poll: an HTML page, a line such as `502 Bad Gateway`, or an error in JSON.

use super::scanner::Scan;
use super::shape::Packer;
use super::{BYTE_ORDER_MARK, Flaw, Format, is_space, json, starts_with_any_case, xml};
use crate::document::{Kind, Value, Want};
use crate::message::{Setting, message};

/// The reasons that HTTP gives for the statuses that a poll is likely to get.
const REASONS: [&str; 10] = [
    "bad request",
    "unauthorized",
    "forbidden",
    "not found",
    "request timeout",
    "too many requests",
    "internal server error",
    "bad gateway",
    "service unavailable",
    "gateway timeout",
];
const OPENINGS: [&str; 2] = ["<html", "<!doctype html"];
/// What APIs and RFC 9457 call the fields of an error, other than those that start with `error`.
const ERROR_FIELDS: [&str; 17] = [
    "message",
    "msg",
    "detail",
    "details",
    "title",
    "reason",
    "code",
    "status",
    "statuscode",
    "type",
    "instance",
    "success",
    "ok",
    "retryafter",
    "documentationurl",
    "timestamp",
    "path",
];
/// A longer object is no error.
pub(super) const MAX_ERROR_BYTES: usize = 4096;

/// Whether it is an object that tells of an error, and has no field of any other kind.
pub(super) fn is_error_object(value: Value) -> bool {
    let (mut has_error, mut has_message, mut has_status) = (false, false, false);
    let mut take = |(name, member): (&[u8], Value)| {
        let name = String::from_utf8_lossy(name).to_lowercase().replace(['_', '-'], "");
        has_error |= name.starts_with("error") && !member.is_null();
        has_message |= matches!(&*name, "message" | "msg" | "detail" | "title");
        has_status |= matches!(&*name, "code" | "status" | "statuscode" | "retryafter" | "documentationurl");
        name.starts_with("error") || ERROR_FIELDS.contains(&&*name)
    };
    value.kind == Kind::Object && value.members().all(&mut take) && (has_error || (has_message && has_status))
}

/// Whether `bytes` start with an HTML page. `None` if they are too few to tell.
pub(super) fn is_html(bytes: &[u8]) -> Option<bool> {
    let agrees = |opening: &&str| starts_with_any_case(bytes, &opening[..opening.len().min(bytes.len())]);
    let opening = OPENINGS.into_iter().find(agrees);
    opening.map_or(Some(false), |opening| bytes.get(opening.len()).map(|&byte| is_space(byte) || byte == b'>'))
}

/// Whether the first line is only an HTTP status, in figures or in words.
pub(super) fn is_status(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let length = bytes.iter().take(80).take_while(|byte| !b"\n{[<".contains(byte)).count();
    let line = String::from_utf8_lossy(&bytes[..length]).to_lowercase();
    let is_code = |word: &str| word.len() == 3 && word.parse().is_ok_and(|code: u16| (400..600).contains(&code));
    let words: Vec<&str> = line.split([' ', ':', '.', '\r']).filter(|word| !word.is_empty()).collect();
    let is_filler =
        |word: &&str| is_code(word) || matches!(*word, "error" | "code" | "http/1" | "1" | "temporarily" | "page");
    let reason = words.iter().copied().filter(|word| !is_filler(word)).collect::<Vec<_>>().join(" ");
    REASONS.contains(&&*reason) || (reason.is_empty() && words.contains(&"error") && words.iter().any(|it| is_code(it)))
}

/// Whether an answer that starts with `head` is any of the three, and so no poll.
pub fn is_error_answer(head: &[u8]) -> bool {
    let (text, mut packer) = (head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii(), Packer::default());
    let is_one_value = json::parse(text, Some(Want::WHOLE), &mut packer) == Ok(text.len());
    is_html(text) == Some(true)
        || (is_status(text) && !text.iter().any(|byte| b"\n{[<".contains(byte)))
        || (is_one_value && is_error_object(packer.builder.value()))
}

/// The length of the page that `bytes` start with: up to its end tag, or else to the next poll. `None` if neither has come.
pub(super) fn length(bytes: &[u8], format: Format) -> Option<usize> {
    let mut is_in_code = false;
    for at in memchr::memchr2_iter(b'<', b'\n', bytes).skip(1) {
        let opens = |tags: &[&str]| tags.iter().any(|tag| starts_with_any_case(&bytes[at..], tag));
        let is_json_poll =
            || format == Format::Json && opens(&["\n{", "\n["]) && !json::opening(&bytes[at + 1..]).is_empty();
        if opens(&["</html>"]) {
            return Some(at + "</html>".len());
        } else if opens(&["<script", "<pre", "</script", "</pre"]) {
            is_in_code = bytes[at + 1] != b'/';
        } else if !is_in_code && (opens(&["<?xml", "<!doctype"]) || is_json_poll()) {
            return Some(at);
        }
    }
    None
}

impl Scan<'_> {
    /// Rejects the JSON object at hand if it is an error, and returns whether it was. `None` if more bytes are needed.
    #[cold]
    pub(super) fn pass_error_object(&mut self) -> Option<bool> {
        let window = &self.rest()[..self.rest().len().min(MAX_ERROR_BYTES)];
        let length = match json::parse(window, Some(Want::WHOLE), self.packer) {
            Ok(length) if is_error_object(self.packer.builder.value()) => length,
            Err(Flaw::Incomplete) if window.len() < MAX_ERROR_BYTES && !self.is_settled() => return None,
            _ => return Some(false),
        };
        self.reject(
            Flaw::Malformed(0, "an error, where an array of records was expected".into()),
            Some(self.at + length),
        );
        self.at += length;
        Some(true)
    }

    /// Rejects the page at hand as one document, and returns whether there was one. `None` if more bytes are needed.
    #[cold]
    pub(super) fn pass_page(&mut self) -> Option<bool> {
        let (rest, reading) = (self.rest(), self.reading);
        if !is_html(rest).or(self.is_settled().then_some(false))? {
            return Some(false);
        }
        let window = &rest[..rest.len().min(reading.max_document_bytes.max(super::SAMPLE_BYTES))];
        let is_all = self.is_last() || window.len() < rest.len();
        let page = &window[..length(window, reading.format).or(is_all.then_some(window.len()))?];
        let is_xml = reading.format == Format::Xml;
        let is_named = reading.records.0.iter().any(|path| path.steps.first().is_some_and(|step| step == "html"));
        if is_xml && (is_named || reading.records.may_be_in(page, xml::marks_tag)) {
            return Some(false);
        }
        let advice = if is_xml { message!("; to read XHTML, give ", Setting::Record.with("html")) } else { "".into() };
        self.reject(
            Flaw::Malformed(0, message!("an HTML page, where data was expected", advice)),
            Some(self.at + page.len()),
        );
        self.at += page.len();
        Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_told_from_a_header() {
        for line in
            ["502 Bad Gateway\n", "HTTP/1.1 503 Service Temporarily Unavailable\r\n", "error code: 502", "Not Found"]
        {
            assert!(is_status(line.as_bytes()), "{line}");
        }
        for line in ["error\n", "404\n", "error code\n", "forbidden,allowed\n", "not found in 2024\n"] {
            assert!(!is_status(line.as_bytes()), "{line}");
        }
    }

    #[test]
    fn a_page_ends_at_its_end_tag_or_at_the_next_poll() {
        for page in ["<html><script>\n{\"a\":1}\n</script></HTML>", "<html><body>cut"] {
            assert_eq!(length(format!("{page}\n{{\"a\":1}}").as_bytes(), Format::Json), Some(page.len()));
        }
    }
}
