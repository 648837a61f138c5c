//! The two waveform formats behind one interface: first the names, then their values over time.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use vcd::{IdCode, TimescaleUnit, VarType};

use super::fst::Fst;

/// What a variable holds.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// So many bits.
    Bits(usize),
    /// Up to so many ASCII characters.
    Text(usize),
}

impl Shape {
    /// In FST, where text is a vector of bytes, as it is in Verilog.
    pub fn width(self) -> usize {
        match self {
            Self::Bits(width) => width,
            Self::Text(length) => 8 * length,
        }
    }
}

/// One line of a file's header.
pub(super) enum Declaration {
    Scope(String),
    EndScope,
    /// A name for the variable with this number. Numbers first appear in order, from zero.
    Name(String, usize, Shape),
}

pub(super) enum WaveFile {
    Vcd(vcd::Writer<BufWriter<File>>, Vec<IdCode>),
    Fst(Fst),
}

impl WaveFile {
    pub fn create(path: &Path, is_fst: bool, header: &[Declaration]) -> io::Result<Self> {
        let file = File::create(path)?;
        if is_fst {
            Fst::new(file, header).map(Self::Fst)
        } else {
            Self::vcd(BufWriter::new(file), header)
        }
    }

    fn vcd(file: BufWriter<File>, header: &[Declaration]) -> io::Result<Self> {
        let (mut writer, mut codes) = (vcd::Writer::new(file), Vec::new());
        writer.timescale(1, TimescaleUnit::NS)?;
        for declaration in header {
            match declaration {
                Declaration::Scope(name) => writer.add_module(name)?,
                Declaration::EndScope => writer.upscope()?,
                Declaration::Name(name, variable, shape) => {
                    let (kind, width) = match *shape {
                        Shape::Bits(width) => (VarType::Wire, width as u32),
                        Shape::Text(_) => (VarType::String, 1),
                    };
                    match codes.get(*variable) {
                        Some(&code) => writer.var_def(kind, width, code, name, None)?,
                        None => codes.push(writer.add_var(kind, width, name, None)?),
                    }
                }
            }
        }
        writer.enddefinitions()?;
        Ok(Self::Vcd(writer, codes))
    }

    /// Moves on to a later time, in nanoseconds.
    pub fn advance(&mut self, time: u64) -> io::Result<()> {
        match self {
            Self::Vcd(writer, _) => writer.timestamp(time),
            Self::Fst(fst) => fst.advance(time),
        }
    }

    /// `limbs` hold 64 bits each, the lowest first.
    #[inline]
    pub fn bits(&mut self, variable: usize, width: usize, limbs: &[u64]) -> io::Result<()> {
        let bits = (0..width).rev().map(|index| limbs[index / 64] >> (index % 64) & 1 == 1);
        match self {
            Self::Vcd(writer, codes) if width == 1 => {
                writer.change_scalar(codes[variable], limbs[0] == 1)
            }
            Self::Vcd(writer, codes) => writer.change_vector(codes[variable], bits.map(Into::into)),
            Self::Fst(fst) => {
                fst.change(variable, limbs);
                Ok(())
            }
        }
    }

    pub fn text(&mut self, variable: usize, length: usize, text: &str) -> io::Result<()> {
        match self {
            // A VCD value ends at the first space.
            Self::Vcd(writer, codes) => {
                writer.change_string(codes[variable], &text.replace(char::is_whitespace, "_"))
            }
            Self::Fst(..) => {
                let mut bytes = text.as_bytes().to_vec();
                bytes.resize(length, b' ');
                let limb = |bytes: &[u8]| bytes.iter().fold(0, |all, &it| all << 8 | u64::from(it));
                self.bits(variable, 8 * length, &bytes.rchunks(8).map(limb).collect::<Vec<_>>())
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Vcd(mut writer, _) => writer.flush(),
            Self::Fst(fst) => fst.finish(),
        }
    }
}
