//! Checks a buffer for UTF-8 as a scan moves through it.

/// The stretches of a buffer that are valid UTF-8, each checked once.
pub(super) struct Utf8Runs<'b> {
    bytes: &'b [u8],
    start: usize,
    run: &'b str,
}

impl<'b> Utf8Runs<'b> {
    pub fn new(bytes: &'b [u8]) -> Self {
        Self { bytes, start: 0, run: "" }
    }

    /// The text from `at` up to the first byte that is not UTF-8.
    #[inline]
    pub fn from(&mut self, at: usize) -> &'b str {
        match at.checked_sub(self.start).and_then(|inside| self.run.get(inside..)) {
            Some(text) if !text.is_empty() => text,
            _ => self.check(at),
        }
    }

    fn check(&mut self, at: usize) -> &'b str {
        let rest = &self.bytes[at..];
        let run = simdutf8::compat::from_utf8(rest)
            .or_else(|error| simdutf8::compat::from_utf8(&rest[..error.valid_up_to()]));
        (self.start, self.run) = (at, run.unwrap_or_default());
        self.run
    }
}
