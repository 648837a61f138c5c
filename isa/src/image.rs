//! The kernel image, `.hbin`: a [`Program`] as bytes.
//!
//! Eight bytes of magic, the version and the CRC-32 of the body (each a little-endian word), then
//! the body: the program in the `postcard` wire format. To change a field of [`Program`] is to
//! change the version.

use crate::Program;

/// The high bit and the line ending show at once that a file was treated as text.
const MAGIC: &[u8; 8] = b"\x89HBIN\r\n\0";
const VERSION: u32 = 1;
const MAX_BYTES: usize = 128 << 20;

/// Why some bytes are not a kernel image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// They do not start like one.
    #[error("not a Heddle kernel image; make one with `heddle compile` or `heddle asm`")]
    NotAnImage,
    /// They are an image of this other version.
    #[error("the kernel image has version {0}, but this Heddle reads {VERSION}; build it again")]
    Version(u32),
    /// They are more than an image may hold.
    #[error("a kernel image is at most {} MiB long", MAX_BYTES >> 20)]
    TooLarge,
    /// They were cut short or changed.
    #[error("the kernel image is damaged ({0}); build it again")]
    Damaged(String),
}

impl Program {
    /// The program as the contents of a `.hbin` file.
    pub fn to_image(&self) -> Vec<u8> {
        let body = postcard::to_allocvec(self).expect("a program holds only plain data");
        [MAGIC, &VERSION.to_le_bytes()[..], &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// Reads an image, and checks that everything in it lies within its bounds.
    pub fn from_image(image: &[u8]) -> Result<Self, ImageError> {
        let damaged = |why: &str| ImageError::Damaged(why.to_owned());
        let rest = image.strip_prefix(MAGIC).ok_or(ImageError::NotAnImage)?;
        if image.len() > MAX_BYTES {
            return Err(ImageError::TooLarge);
        }
        let (version, rest) = split_word(rest).ok_or_else(|| damaged("it is cut short"))?;
        if version != VERSION {
            return Err(ImageError::Version(version));
        }
        let (checksum, body) = split_word(rest).ok_or_else(|| damaged("it is cut short"))?;
        if checksum != crc32fast::hash(body) {
            return Err(damaged("its checksum is wrong"));
        }
        match postcard::take_from_bytes::<Self>(body) {
            Ok((program, [])) => program.check().map(|()| program).map_err(ImageError::Damaged),
            _ => Err(damaged("it does not hold one whole program")),
        }
    }
}

fn split_word(bytes: &[u8]) -> Option<(u32, &[u8])> {
    bytes.split_first_chunk().map(|(word, rest)| (u32::from_le_bytes(*word), rest))
}
