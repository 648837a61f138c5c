//! The keys of a board's file, and what their values must be.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use heddle_isa::SourceError;
use heddle_synth::{Part, Target};
use serde::Deserialize;
use toml::Spanned;

use crate::MemoryKind;
use crate::pll::Pll;
use crate::shell::LEDS;
use crate::system::check_rate;

const MAX_FILE_BYTES: usize = 64 * 1024;
/// A launch's parameters alone take 8 KB.
const BLOCK_RAM_KB: RangeInclusive<usize> = 16..=2048;
/// Memory is built from four byte-wide block RAMs, of 2 KB each, at a time.
const BLOCK_RAM_STEP_KB: usize = 8;

/// The name of a pin on the FPGA's package, and where the file gives it.
pub type Site = Spanned<SiteName>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoardFile {
    pub part: PartNumber,
    pub loader: Option<String>,
    pub machine: String,
    pub mhz: Spanned<f64>,
    pub oscillator: Oscillator,
    pub pins: Pins,
    pub memory: Memory,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oscillator {
    pub mhz: Spanned<f64>,
    pub pin: Site,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    pub serial_in: Site,
    pub serial_out: Site,
    #[serde(default)]
    pub leds: Vec<Site>,
    #[serde(default)]
    pub leds_active_low: bool,
    #[serde(default)]
    pub pulled_up: Vec<Site>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub default: Option<Spanned<MemoryKind>>,
    pub block_ram_kb: Spanned<usize>,
    pub sdram: Option<SdramPins>,
}

/// The pins of a 16-bit SDRAM with four banks of 8,192 rows, and 512 columns or more.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SdramPins {
    pub clock: Site,
    pub clock_enable: Site,
    pub select: Site,
    pub ras: Site,
    pub cas: Site,
    pub we: Site,
    pub bank: Spanned<Vec<Site>>,
    pub address: Spanned<Vec<Site>>,
    pub mask: Spanned<Vec<Site>>,
    pub data: Spanned<Vec<Site>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PartNumber(pub Part);

impl TryFrom<String> for PartNumber {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

/// It goes into constraints and scripts, so it has only letters and digits.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct SiteName(pub String);

impl TryFrom<toml::Value> for SiteName {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let name = value.as_str().map_or_else(|| value.to_string(), str::to_uppercase);
        match name.starts_with(char::is_alphanumeric)
            && name.ends_with(|last: char| last.is_ascii_digit())
            && name.chars().all(|each| each.is_ascii_alphanumeric())
        {
            true => Ok(Self(name)),
            false => Err(format!("{value} is not the name of a pin, such as \"G2\" or \"69\"")),
        }
    }
}

impl BoardFile {
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        if text.len() > MAX_FILE_BYTES {
            let message = format!("a board's file is at most {MAX_FILE_BYTES} bytes long");
            return Err(SourceError::new(0, 0, message));
        }
        text.parse::<toml::Table>().map_err(|error| SourceError::in_toml(text, &error))?;
        let file: Self = toml::from_str(text).map_err(|error| {
            SourceError::at(text, error.span().map_or(0, |span| span.start), error.message())
        })?;
        let checked = file.check_clock().and_then(|()| file.check_memory());
        match checked.and_then(|()| file.check_pins()) {
            Ok(()) => Ok(file),
            Err((offset, message)) => Err(SourceError::at(text, offset, message)),
        }
    }

    fn check_clock(&self) -> Result<(), Mistake> {
        let (target, oscillator) = (self.part.0.target(), &self.oscillator.mhz);
        let inputs = Pll::input_mhz(target);
        require(inputs.contains(oscillator.get_ref()), oscillator, || {
            let (least, most) = inputs.into_inner();
            format!("the PLL of this part needs an oscillator of {least} to {most} MHz")
        })?;
        let memory = self.memory.default.as_ref().map(|kind| *kind.get_ref());
        check_rate(*self.mhz.get_ref(), memory.unwrap_or(MemoryKind::BlockRam))
            .map_err(|message| (self.mhz.span().start, message))
    }

    fn check_memory(&self) -> Result<(), Mistake> {
        let Memory { default, block_ram_kb: size, sdram } = &self.memory;
        let kilobytes = size.get_ref();
        let is_legal =
            BLOCK_RAM_KB.contains(kilobytes) && kilobytes.is_multiple_of(BLOCK_RAM_STEP_KB);
        require(is_legal, size, || {
            let (least, most) = BLOCK_RAM_KB.into_inner();
            format!(
                "`block_ram_kb` must be a multiple of {BLOCK_RAM_STEP_KB} from {least} to {most}"
            )
        })?;
        let Some(sdram) = sdram else {
            return default.iter().try_for_each(|kind| {
                require(*kind.get_ref() != MemoryKind::Sdram, kind, || {
                    "the default is SDRAM, so `[memory.sdram]` must give its pins".into()
                })
            });
        };
        require(self.part.0.target() == Target::Ecp5, &sdram.clock, || {
            "Heddle drives an SDRAM only from an ECP5; leave `[memory.sdram]` out".into()
        })?;
        let SdramPins { bank, address, mask, data, .. } = sdram;
        let lists =
            [("bank", bank, 2), ("address", address, 13), ("mask", mask, 2), ("data", data, 16)];
        lists.into_iter().try_for_each(|(key, sites, wanted)| {
            let count = sites.get_ref().len();
            require(count == wanted, sites, || {
                format!("`{key}` needs {wanted} pins, and has {count}")
            })
        })
    }

    fn check_pins(&self) -> Result<(), Mistake> {
        if let Some(extra) = self.pins.leds.get(LEDS) {
            return Err((extra.span().start, format!("the shell lights at most {LEDS} LEDs")));
        }
        let mut keys = BTreeMap::new();
        for pin in self.pins(MemoryKind::Sdram) {
            let name = &pin.site.get_ref().0;
            if let Some(earlier) = keys.insert(name, pin.key) {
                let message =
                    format!("pin {name} is given twice: for `{earlier}` and `{}`", pin.key);
                return Err((pin.site.span().start, message));
            }
        }
        Ok(())
    }
}

/// Where in the text something is wrong, and what.
type Mistake = (usize, String);

fn require<T>(holds: bool, at: &Spanned<T>, why: impl FnOnce() -> String) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err((at.span().start, why())) }
}
