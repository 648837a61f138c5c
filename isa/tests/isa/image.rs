//! The kernel image.

use heddle_isa::{ImageError, Program, assemble};

use crate::check;
use crate::random::{self, AnyProgram};

const HEADER_BYTES: usize = 16;

#[test]
fn any_program_survives_its_image() {
    fn property(AnyProgram(program): AnyProgram) {
        assert_eq!(Program::from_image(&program.to_image()), Ok(program));
    }
    check(300, property as fn(_));
}

/// If this fails, the format has changed and needs a new version.
#[test]
fn version_one_keeps_its_bytes() {
    let text = ".global g, 8\n.pointer g\n.kernel k\n.param x, f32\n.literal 5\n.shared 6\n.local 7
                .spill 3\n.max_threads 9\n.file f\n.loc 0, 4\n.registers 2\nexit";
    let image = assemble(text).unwrap().to_image();
    assert_eq!(image[..12], *b"\x89HBIN\r\n\0\x01\0\0\0");
    let kernel =
        [1, b'k', 1, 0xf1, 7, 1, 5, 2, 6, 7, 3, 1, 9, 1, 0, 4, 1, 1, 13, 1, 0, 4, 1, 1, b'f'];
    let global = [8, 8, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, b'g', 0, 8, 1, 0, 0];
    assert_eq!(image[HEADER_BYTES..], [&[1], &kernel[..], &global, &[0; 4]].concat());
}

#[test]
fn every_cut_and_every_flipped_bit_is_an_error() {
    let image = random::program(3).to_image();
    for at in 0..image.len() {
        assert!(Program::from_image(&image[..at]).is_err());
        for bit in 0..8 {
            let mut flipped = image.clone();
            flipped[at] ^= 1 << bit;
            assert!(Program::from_image(&flipped).is_err());
        }
    }
}

#[test]
fn other_files_and_versions_are_told_apart() {
    assert_eq!(Program::from_image(b".kernel k\nexit\n"), Err(ImageError::NotAnImage));
    let mut image = Program::default().to_image();
    image[8] = 4;
    assert_eq!(Program::from_image(&image), Err(ImageError::Version(4)));
}

#[test]
fn a_right_checksum_does_not_excuse_impossible_contents() {
    let mut program = assemble(".global g, 4\n.kernel k").unwrap();
    program.data.global.symbols[0].offset = u32::MAX;
    assert!(matches!(Program::from_image(&program.to_image()), Err(ImageError::Damaged(_))));

    let mut circular = assemble(".kernel k\n.file f\n.inlined 0, 1").unwrap();
    circular.kernels[0].inlined[0].caller = Some(0);
    assert!(matches!(Program::from_image(&circular.to_image()), Err(ImageError::Damaged(_))));

    let endless_list = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    let checksum = crc32fast::hash(&endless_list).to_le_bytes();
    let image = [&program.to_image()[..12], &checksum, &endless_list].concat();
    assert!(matches!(Program::from_image(&image), Err(ImageError::Damaged(_))));
}
