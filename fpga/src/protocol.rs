//! What the host and the shell say to each other over the serial line.
//!
//! A frame is little-endian words, the last of them a CRC-32, with [`FLAG`] and [`ESCAPE`] bytes
//! escaped as in HDLC and a flag after it. A request is a [`Header`], a word address and any data.
//! Its reply is the same header and any data.

use heddle_isa::abi::LINE_BYTES;

/// The line's speed, which FTDI's, WCH's and Silicon Labs' current adapters all make exactly.
pub const BAUD: u32 = 2_000_000;

pub const FLAG: u8 = 0x7e;
pub const ESCAPE: u8 = 0x7d;
/// What an escaped byte is exclusive-ored with.
pub const FLIP: u8 = 0x20;

/// The shell holds a request of fewer than 2 to this power words.
pub const FRAME_ADDRESS_BITS: usize = 9;
/// The words of a request that are not data.
pub const REQUEST_OVERHEAD: usize = 3;
/// The most words of data in a request.
pub const MAX_WORDS: usize = (1 << FRAME_ADDRESS_BITS) - 1 - REQUEST_OVERHEAD;

/// The whole reply to a frame that arrived damaged, and had no effect.
pub const DAMAGED: u32 = 0;
/// The whole reply from a shell whose description has not been read since it was reset, so that a
/// host notices when the board's memory is no longer what it left there.
pub const RESTARTED: u32 = 1;

/// The first word of [`Space::Description`]: "HDB" and the version of this protocol.
pub const IDENTITY: u32 = 0x4844_4201;
pub const DESCRIPTION_ADDRESS_BITS: usize = 9;

/// [`Space::Journal`] has a bit for each of at most 2 to this power pages.
pub const JOURNAL_ADDRESS_BITS: usize = 14;

/// The bytes in a page of a memory of this size.
pub fn page_bytes(memory_bytes: usize) -> usize {
    (memory_bytes >> JOURNAL_ADDRESS_BITS).max(LINE_BYTES)
}

/// What a request addresses. The GPU leaves reset at a request for its control port, and goes back
/// at any other, so the host and the GPU never use memory at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// What the board is.
    Description,
    /// Global memory, from its first legal address.
    Memory,
    /// A bit for each page of memory, which a write to the page sets. Writing a word clears it.
    Journal,
    /// The GPU's control port.
    Control,
}

/// What a request does to consecutive words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read = 1,
    Write,
    /// Writes the request's one word of data to each.
    Fill,
}

/// The first word of a request.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub count: u16,
    pub space: Space,
    pub action: Action,
    /// A request with the number of the one before is a retry: it is answered, but writes nothing.
    pub number: u8,
}

impl Header {
    pub const SPACE_SHIFT: usize = 16;
    pub const ACTION_SHIFT: usize = 18;
    pub const NUMBER_SHIFT: usize = 24;

    pub fn word(self) -> u32 {
        u32::from(self.count)
            | (self.space as u32) << Self::SPACE_SHIFT
            | (self.action as u32) << Self::ACTION_SHIFT
            | u32::from(self.number) << Self::NUMBER_SHIFT
    }
}

pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The whole words among `bytes`.
pub fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// A frame as it crosses the line. The flag before it ends whatever noise came first.
pub fn encode(words: &[u32]) -> Vec<u8> {
    let body = to_bytes(words);
    let mut line = vec![FLAG];
    for byte in body.iter().copied().chain(crc32fast::hash(&body).to_le_bytes()) {
        match byte {
            FLAG | ESCAPE => line.extend([ESCAPE, byte ^ FLIP]),
            _ => line.push(byte),
        }
    }
    line.push(FLAG);
    line
}

/// The words in the bytes between two flags, unless they are damaged.
pub fn decode(line: &[u8]) -> Option<Vec<u32>> {
    let mut line = line.iter().copied();
    let mut bytes = Vec::new();
    while let Some(byte) = line.next() {
        bytes.push(if byte == ESCAPE { line.next()? ^ FLIP } else { byte });
    }
    let (body, &checksum) = bytes.split_last_chunk()?;
    let whole = !body.is_empty() && body.len().is_multiple_of(4);
    (whole && crc32fast::hash(body) == u32::from_le_bytes(checksum)).then(|| to_words(body))
}
