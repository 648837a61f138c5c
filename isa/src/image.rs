//! The kernel image, `.hbin`: a [`Program`] as bytes.
//!
//! Eight bytes of magic, the version and the CRC-32 of the body (each a little-endian word), then
//! the body: the program in the `postcard` wire format. To change a field of [`Program`] is to
//! change the version.
//!
//! In version 2, each kernel's inlined lines follow the program. A program that has none is written
//! as version 1. Version 3 is the same as 2, and is written only if an instruction has more than 64 bits.

use crate::{InlinedLine, Kernel, Program};

/// The high bit and the line ending show at once that a file was treated as text.
const MAGIC: &[u8; 8] = b"\x89HBIN\r\n\0";
const VERSION: u32 = 3;
const MAX_BYTES: usize = 128 << 20;

/// Why some bytes are not a kernel image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// They do not start like one.
    #[error("not a Heddle kernel image; make one with `heddle compile` or `heddle asm`")]
    NotAnImage,
    /// They are an image of this other version.
    #[error(
        "the kernel image has version {0}, but this Heddle reads 1 to {VERSION}; build it again"
    )]
    Version(u32),
    /// They are more than an image may hold.
    #[error("a kernel image is at most {} MiB long", MAX_BYTES >> 20)]
    TooLarge,
    /// They were cut short or changed.
    #[error("the kernel image is damaged ({0}); build it again")]
    Damaged(String),
}

/// A kernel's [`Kernel::inlined`], and the `inlined` of each of its locations.
type Inlining = (Vec<InlinedLine>, Vec<Option<u32>>);

fn inlining(kernel: &Kernel) -> Inlining {
    (kernel.inlined.clone(), kernel.locations.iter().map(|location| location.inlined).collect())
}

/// The version that a program is written in: the oldest that can hold it.
fn least_version(program: &Program) -> u32 {
    let needs = |kernel: &Kernel| match kernel.code.iter().any(|word| word.0 >> u64::BITS != 0) {
        true => 3,
        false => 1 + u32::from(!kernel.inlined.is_empty()),
    };
    program.kernels.iter().map(needs).fold(1, u32::max)
}

/// The program, if the body holds that and nothing else.
fn read_body(body: &[u8], version: u32) -> Option<Program> {
    let (mut program, mut rest) = postcard::take_from_bytes::<Program>(body).ok()?;
    for kernel in program.kernels.iter_mut().filter(|_| version >= 2) {
        let own_lines;
        ((kernel.inlined, own_lines), rest) = postcard::take_from_bytes::<Inlining>(rest).ok()?;
        if own_lines.len() != kernel.locations.len() {
            return None;
        }
        kernel.locations.iter_mut().zip(own_lines).for_each(|(it, line)| it.inlined = line);
    }
    (rest.is_empty() && least_version(&program) == version).then_some(program)
}

impl Program {
    /// The program as the contents of a `.hbin` file.
    pub fn to_image(&self) -> Vec<u8> {
        const PLAIN: &str = "a program holds only plain data";
        let mut body = postcard::to_allocvec(self).expect(PLAIN);
        let version = least_version(self);
        for kernel in self.kernels.iter().filter(|_| version >= 2) {
            body.extend(postcard::to_allocvec(&inlining(kernel)).expect(PLAIN));
        }
        [MAGIC, &version.to_le_bytes()[..], &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// Reads an image, and checks that everything in it lies within its bounds.
    pub fn from_image(image: &[u8]) -> Result<Self, ImageError> {
        let damaged = |why: &str| ImageError::Damaged(why.to_owned());
        let rest = image.strip_prefix(MAGIC).ok_or(ImageError::NotAnImage)?;
        if image.len() > MAX_BYTES {
            return Err(ImageError::TooLarge);
        }
        let (version, rest) = split_word(rest).ok_or_else(|| damaged("it is cut short"))?;
        if !(1..=VERSION).contains(&version) {
            return Err(ImageError::Version(version));
        }
        let (checksum, body) = split_word(rest).ok_or_else(|| damaged("it is cut short"))?;
        if checksum != crc32fast::hash(body) {
            return Err(damaged("its checksum is wrong"));
        }
        let program = read_body(body, version);
        let program = program.ok_or_else(|| damaged("it does not hold one whole program"))?;
        program.check().map(|()| program).map_err(ImageError::Damaged)
    }
}

fn split_word(bytes: &[u8]) -> Option<(u32, &[u8])> {
    bytes.split_first_chunk().map(|(word, rest)| (u32::from_le_bytes(*word), rest))
}
