//! The two waveform formats behind one interface: first the names, then their values over time.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use fst_writer::{
    FstBodyWriter, FstFileType, FstHeaderWriter, FstInfo, FstScopeType, FstSignalId, FstSignalType,
    FstVarDirection, FstVarType,
};
use vcd::{IdCode, TimescaleUnit, VarType};

/// FST changes are held in memory until they take this many bytes.
const FST_BLOCK_BYTES: usize = 32 << 20;

/// What a variable holds.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// So many bits.
    Bits(usize),
    /// Up to so many ASCII characters.
    Text(usize),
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
    Fst(Box<FstBodyWriter<BufWriter<File>>>, Vec<FstSignalId>),
}

impl WaveFile {
    pub fn create(path: &Path, is_fst: bool, header: &[Declaration]) -> io::Result<Self> {
        let file = BufWriter::new(File::create(path)?);
        if is_fst { Self::fst(file, header).map_err(fst_error) } else { Self::vcd(file, header) }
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

    fn fst(file: BufWriter<File>, header: &[Declaration]) -> fst_writer::Result<Self> {
        let info = FstInfo {
            start_time: 0,
            timescale_exponent: -9,
            version: "Heddle".into(),
            date: String::new(),
            file_type: FstFileType::Verilog,
        };
        let (mut writer, mut ids) = (FstHeaderWriter::new(file, &info)?, Vec::new());
        for declaration in header {
            match declaration {
                Declaration::Scope(name) => writer.scope(name, "", FstScopeType::Module)?,
                Declaration::EndScope => writer.up_scope()?,
                Declaration::Name(name, variable, shape) => {
                    // The writer has no strings, so text is a vector of bytes, as in Verilog.
                    let bits = FstSignalType::bit_vec(match *shape {
                        Shape::Bits(width) => width as u32,
                        Shape::Text(length) => 8 * length as u32,
                    });
                    let (known, way) = (ids.get(*variable).copied(), FstVarDirection::Implicit);
                    let id = writer.var(name, bits, FstVarType::Wire, way, known)?;
                    ids.extend(known.is_none().then_some(id));
                }
            }
        }
        Ok(Self::Fst(Box::new(writer.finish()?), ids))
    }

    /// Moves on to a later time, in nanoseconds.
    pub fn advance(&mut self, time: u64) -> io::Result<()> {
        match self {
            Self::Vcd(writer, _) => writer.timestamp(time),
            Self::Fst(writer, _) => {
                if writer.size() > FST_BLOCK_BYTES {
                    writer.flush().map_err(fst_error)?;
                }
                writer.time_change(time).map_err(fst_error)
            }
        }
    }

    /// `limbs` hold 64 bits each, the lowest first.
    pub fn bits(&mut self, variable: usize, width: usize, limbs: &[u64]) -> io::Result<()> {
        let bits = (0..width).rev().map(|index| limbs[index / 64] >> (index % 64) & 1 == 1);
        match self {
            Self::Vcd(writer, codes) if width == 1 => {
                writer.change_scalar(codes[variable], limbs[0] == 1)
            }
            Self::Vcd(writer, codes) => writer.change_vector(codes[variable], bits.map(Into::into)),
            Self::Fst(writer, ids) => {
                let digits: Vec<u8> = bits.map(|bit| b'0' + u8::from(bit)).collect();
                writer.signal_change(ids[variable], &digits).map_err(fst_error)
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
            Self::Fst(writer, _) => writer.finish().map_err(fst_error)?.flush(),
        }
    }
}

fn fst_error(error: fst_writer::FstWriteError) -> io::Error {
    match error {
        fst_writer::FstWriteError::Io(error) => error,
        other => io::Error::other(other),
    }
}
