//! Finds the PTX in a fat binary, which is nvcc's container for a file's device code.
//!
//! NVIDIA does not document it. The layout here is what nvcc 12 and 13 write.

use std::io::Read;

pub const HEADER_BYTES: usize = 16;
pub const MAGIC: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
const PTX: u64 = 1;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// The most that the compiler takes.
const MAX_PTX_BYTES: u64 = 32 << 20;

fn number(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    let digits = bytes.get(offset..offset + size)?.iter().rev();
    Some(digits.fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The bytes in all of the fat binary that starts with this header.
pub fn length(header: &[u8]) -> Option<usize> {
    let length = number(header, 8, 8)?.checked_add(HEADER_BYTES as u64)?;
    (header.starts_with(&MAGIC) && length < 1 << 32).then_some(length as usize)
}

/// The fat binaries that lie anywhere in some bytes.
pub fn all_in(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            if let Some(fatbin) = length(bytes).and_then(|length| bytes.split_off(..length)) {
                return Some(fatbin);
            }
            bytes.split_off_first()?;
        }
    })
}

/// One architecture's PTX.
pub struct Entry<'a> {
    header: &'a [u8],
    contents: &'a [u8],
}

/// The newest PTX that is not past a compute capability, such as 75, or else the oldest.
pub fn best_ptx(fatbin: &[u8], capability: u32) -> Option<Entry<'_>> {
    let mut rest = fatbin.get(HEADER_BYTES..)?;
    let entries = std::iter::from_fn(|| {
        let (header, contents) = (number(rest, 4, 4)?.max(64), number(rest, 8, 8)?);
        let header = rest.split_off(..header as usize)?;
        Some(Entry { header, contents: rest.split_off(..contents as usize)? })
    });
    entries.filter(|entry| number(entry.header, 0, 2) == Some(PTX)).min_by_key(|entry| {
        let architecture = entry.architecture();
        (architecture > capability.into(), architecture.abs_diff(capability.into()))
    })
}

impl Entry<'_> {
    /// Such as 75 for `compute_75`.
    fn architecture(&self) -> u64 {
        number(self.header, 28, 4).unwrap_or(0)
    }

    /// What nvcc would have given to ptxas.
    pub fn options(&self) -> &str {
        let text = || {
            let place = number(self.header, 20, 4).filter(|&place| place != 0)? as usize;
            let (start, length) =
                (number(self.header, place, 4)?, number(self.header, place + 4, 4)?);
            str::from_utf8(self.header.get(start as usize..(start + length) as usize)?).ok()
        };
        text().unwrap_or_default()
    }

    /// None if it is damaged or too large.
    pub fn text(&self) -> Option<String> {
        let flags = number(self.header, 40, 8)?;
        let packed = self.contents.get(..number(self.header, 16, 4)? as usize)?;
        let length = number(self.header, 56, 8).filter(|&length| length <= MAX_PTX_BYTES)?;
        let mut bytes = Vec::new();
        if flags & ZSTD != 0 {
            let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
            decoder.take(length).read_to_end(&mut bytes).ok()?;
        } else if flags & LZ4 != 0 {
            bytes = lz4_flex::block::decompress(packed, length as usize).ok()?;
        } else {
            bytes = self.contents.to_vec();
        }
        Some(String::from_utf8_lossy(&bytes).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: u8, architecture: u8, flags: u64, text: &str) -> Vec<u8> {
        let compressed = lz4_flex::block::compress(text.as_bytes());
        let contents = if flags == LZ4 { &compressed } else { text.as_bytes() };
        let mut header = [0; 64];
        let size = contents.len() as u8;
        (header[0], header[4], header[8], header[16]) = (kind, 64, size, size);
        (header[28], header[41], header[56]) = (architecture, (flags >> 8) as u8, text.len() as u8);
        [&header, contents].concat()
    }

    fn best(entries: &[Vec<u8>]) -> Option<String> {
        best_ptx(&[vec![0; HEADER_BYTES], entries.concat()].concat(), 75)?.text()
    }

    #[test]
    fn the_newest_ptx_that_is_not_too_new_is_taken() {
        let [code, old, fit, new] = [(2, 75), (1, 52), (1, 70), (1, 80)]
            .map(|(kind, architecture)| entry(kind, architecture, LZ4, &architecture.to_string()));
        assert_eq!(best(&[code.clone(), old, fit, new.clone()]).unwrap(), "70");
        assert_eq!(best(&[entry(1, 90, 0, "90"), new]).unwrap(), "80");
        assert_eq!(best(&[code]), None);
    }

    #[test]
    fn a_damaged_entry_has_no_text() {
        let whole = entry(1, 75, 0, "text");
        assert!((0..whole.len()).all(|length| best(&[whole[..length].to_vec()]).is_none()));
        assert_eq!(best(&[entry(1, 75, ZSTD, "not compressed")]), None);
    }
}
