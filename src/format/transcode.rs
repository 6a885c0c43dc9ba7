//! Text in another encoding, as UTF-8.
//!
//! `encoding_rs_io` would turn a bad byte into U+FFFD, which UTF-16 and GB18030 can also hold as data.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use std::io::{self, BufRead, BufReader, Cursor, Read};

/// Stands for bytes that the encoding does not allow. It is no UTF-8, so the document that holds it is rejected,
/// where a replacement character would pass as data.
const BAD_BYTE: u8 = 0xff;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Transcoder<R> {
    source: BufReader<R>,
    /// `None` once the source has ended.
    decoder: Option<Decoder>,
    text: Cursor<Vec<u8>>,
}

impl<R: Read> Transcoder<R> {
    /// A byte-order mark overrides `encoding`.
    pub fn new(encoding: &'static Encoding, source: R) -> Self {
        let source = BufReader::with_capacity(BUFFER_BYTES, source);
        Self { source, decoder: Some(encoding.new_decoder()), text: Cursor::default() }
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && self.text.fill_buf()?.is_empty()
        {
            let (mut bytes, mut length) = (self.source.fill_buf()?, 0);
            let (taken_bytes, text) = (bytes.len(), self.text.get_mut());
            text.resize(taken_bytes + 16, 0);
            loop {
                let (result, read, written) =
                    decoder.decode_to_utf8_without_replacement(bytes, &mut text[length..], taken_bytes == 0);
                (bytes, length) = (&bytes[read..], length + written);
                match result {
                    DecoderResult::InputEmpty => break,
                    DecoderResult::OutputFull => text.resize(2 * text.len(), 0),
                    DecoderResult::Malformed(..) => {
                        text.resize(text.len() + 1, 0);
                        text[length] = BAD_BYTE;
                        length += 1;
                    }
                }
            }
            text.truncate(length);
            self.text.set_position(0);
            self.source.consume(taken_bytes);
            self.decoder.take_if(|_| taken_bytes == 0);
        }
        self.text.read(buffer)
    }
}

/// A small file's text, in UTF-8 or as its byte-order mark says. `None` if it has more than `max_bytes`.
pub fn read_text(file: &std::path::Path, max_bytes: u64) -> io::Result<Option<String>> {
    let mut text = String::new();
    Transcoder::new(encoding_rs::UTF_8, std::fs::File::open(file)?).take(max_bytes + 1).read_to_string(&mut text)?;
    Ok(Some(text).filter(|text| text.len() as u64 <= max_bytes))
}
