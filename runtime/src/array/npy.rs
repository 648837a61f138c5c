//! Arrays in NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::element::Kind;
use super::{Array, ElementType, byte_count};
use crate::InputError;
use crate::device::{DEVICE_MEMORY_BYTES, check_room};

/// Far more than NumPy writes for an array of plain numbers.
const MAX_HEADER_BYTES: u64 = 64 * 1024;
/// Opening brackets in a header. An array of plain numbers has two, and the two bytes of the
/// header's length may look like more.
const MAX_BRACKETS: usize = 4;

impl Array {
    /// Reads a `.npy` file of any version, byte order and memory order.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let file = File::open(path)
            .map_err(|error| InputError::in_file(path, format!("cannot read it: {error}")))?;
        decode(BufReader::new(file)).map_err(|message| InputError::in_file(path, message))
    }

    /// Writes a `.npy` file.
    pub fn write(&self, path: &Path) -> Result<(), InputError> {
        File::create(path)
            .and_then(|file| self.encode(file))
            .map_err(|error| InputError::in_file(path, format!("cannot write it: {error}")))
    }

    fn encode(&self, writer: impl Write) -> io::Result<()> {
        let size = self.element_type.size();
        let order = if size == 1 { '|' } else { '<' };
        let code = type_char(self.element_type).to_str();
        let name = format!("{order}{code}{size}").parse().map_err(io::Error::other)?;
        WriteOptions::new_header_only()
            .dtype(DType::Plain(name))
            .shape(&self.shape)
            .writer(writer)
            .write_header_only()?
            .write_all(&self.bytes)
    }
}

fn type_char(element_type: ElementType) -> TypeChar {
    match element_type.kind() {
        Kind::Unsigned => TypeChar::Uint,
        Kind::Signed => TypeChar::Int,
        Kind::Float => TypeChar::Float,
    }
}

/// Fails once it has passed too many brackets, which take the header's parser exponential time.
struct Shallow<R> {
    reader: R,
    brackets: usize,
}

impl<R: Read> Read for Shallow<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.brackets += buffer[..count].iter().filter(|byte| b"([{".contains(byte)).count();
        match self.brackets {
            ..=MAX_BRACKETS => Ok(count),
            _ => Err(io::Error::other("its type is structured, or its header is damaged")),
        }
    }
}

fn decode(mut reader: impl Read) -> Result<Array, String> {
    let header = Shallow { reader: reader.by_ref().take(MAX_HEADER_BYTES), brackets: 0 };
    let header = NpyHeader::from_reader(header).map_err(|error| {
        format!("this is not a .npy file of plain numbers, as `numpy.save` writes them ({error})")
    })?;
    let dtype = header.dtype();
    let (element_type, endianness) = plain_type(&dtype).ok_or_else(|| {
        format!(
            "NumPy type {} is not supported; use `astype` to make it an integer of 8 to 64 bits \
             or a float of 16 to 64",
            dtype.descr()
        )
    })?;

    let shape = header.shape().to_vec();
    let wanted = byte_count(element_type, &shape);
    check_room(wanted, DEVICE_MEMORY_BYTES, wanted, "data").map_err(|error| error.message)?;
    let mut bytes = Vec::new();
    reader.take(wanted).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if (bytes.len() as u64) < wanted {
        let found = bytes.len();
        return Err(format!("the file is cut short: it has {found} of its {wanted} bytes of data"));
    }

    if endianness == Endianness::Big {
        bytes.chunks_mut(element_type.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        bytes = row_major(&bytes, element_type.size(), &header);
    }
    Ok(Array { element_type, shape, bytes })
}

fn plain_type(dtype: &DType) -> Option<(ElementType, Endianness)> {
    let DType::Plain(name) = dtype else { return None };
    let matches = |&each: &ElementType| {
        type_char(each) == name.type_char() && each.size() as u64 == name.size_field()
    };
    Some((ElementType::ALL.iter().copied().find(matches)?, name.endianness()))
}

fn row_major(bytes: &[u8], size: usize, header: &NpyHeader) -> Vec<u8> {
    let stored_at = |mut index: u64| {
        let mut position = 0;
        for (length, stride) in header.shape().iter().zip(header.strides()).rev() {
            position += index % length * stride;
            index /= length;
        }
        position as usize * size
    };
    let count = (bytes.len() / size) as u64;
    (0..count).flat_map(|index| &bytes[stored_at(index)..][..size]).copied().collect()
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    fn file(version: u8, descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
        let length = (header.len() as u32).to_le_bytes();
        let length = &length[..if version == 1 { 2 } else { 4 }];
        [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
    }

    #[test]
    fn every_version_and_order_gives_the_same_array() {
        let little = [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0];
        let big_by_column = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6];
        let array = Array::new(ElementType::U16, &[2, 3], little.to_vec()).unwrap();
        for version in 1..=3 {
            let plain = file(version, "<u2", "False", "(2, 3)", &little);
            let turned = file(version, ">u2", "True", "(2, 3)", &big_by_column);
            assert_eq!(decode(&plain[..]).unwrap(), array);
            assert_eq!(decode(&turned[..]).unwrap(), array);
        }
    }

    #[test]
    fn any_shape_of_every_type_is_read_back_as_written() {
        fn property(sides: Vec<u8>, pattern: u64) {
            let shape = Vec::from_iter(sides.iter().map(|&side| u64::from(side % 6)));
            for &element_type in ElementType::ALL {
                let byte = |at: u64| pattern.rotate_right(at as u32 % 61) as u8;
                let bytes = (0..byte_count(element_type, &shape)).map(byte).collect();
                let array = Array::new(element_type, &shape, bytes).unwrap();
                let mut file = Vec::new();
                array.encode(&mut file).unwrap();
                assert_eq!(decode(&file[..]).unwrap(), array);
            }
        }
        let mut check = QuickCheck::new().rng(Gen::from_size_and_seed(5, 1)).tests(40);
        check.quickcheck(property as fn(_, _));
    }

    #[test]
    fn brackets_in_the_length_and_the_data_are_not_the_headers() {
        let short = file(1, "|u1", "False", "(64,)", &[]).len() - 10;
        let shape = format!("(64,){}", " ".repeat(usize::from(u16::from_le_bytes(*b"[{")) - short));
        let array = decode(&file(1, "|u1", "False", &shape, &[b'('; 64])[..]).unwrap();
        assert_eq!(array.bytes(), [b'('; 64]);
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        let huge = "(4294967296, 4294967296)";
        for (bytes, cause) in [
            (b"1,2,3\n4,5,6\n".to_vec(), "not a .npy file"),
            (file(1, "<c8", "False", "(1,)", &[0; 8]), "'<c8' is not supported"),
            (file(1, "<f4", "False", "(3,)", &[0; 8]), "8 of its 12 bytes"),
            (file(1, "<f4", "False", huge, &[]), "out of device memory"),
            (file(1, "<f4", "False", &"[".repeat(70), &[]), "its header is damaged"),
            (file(2, "<f4", "False", &"{(".repeat(20_000), &[]), "its header is damaged"),
            (file(1, "<f4", "False", &"(')',\n".repeat(70), &[]), "its header is damaged"),
        ] {
            let message = decode(&bytes[..]).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
