//! An FPGA, from the part number that its maker prints.

use std::fmt;
use std::str::FromStr;

use super::{Cells, Target};

/// Each 7-series die's look-up tables, 18-kilobit block RAMs and multipliers, from Xilinx's DS180.
const XILINX_DIES: [(&str, [u64; 3]); 8] = [
    ("xc7a15t", [10_400, 50, 45]),
    ("xc7a35t", [20_800, 100, 90]),
    ("xc7a50t", [32_600, 150, 120]),
    ("xc7a75t", [47_200, 210, 180]),
    ("xc7a100t", [63_400, 270, 240]),
    ("xc7a200t", [134_600, 730, 740]),
    ("xc7s25", [14_600, 90, 80]),
    ("xc7s50", [32_600, 150, 120]),
];

/// An FPGA. Its text is its part number, such as `LFE5U-85F-6BG381C`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    number: String,
    pub(super) family: Family,
}

/// What the tools need to know of a part besides its number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Family {
    /// In nextpnr's words, such as `um5g-45k`, `CABGA381` and `6`.
    Ecp5 { device: String, package: String, speed: char },
    /// A GW2A-18C, with or without the SDRAM in its package.
    Gowin,
    /// No open router tells how much such a part holds.
    Xilinx7 { capacity: Cells },
}

impl Part {
    /// The largest that the ULX3S carries, on which `heddle synth` times a module.
    pub fn ecp5_85f() -> Self {
        "LFE5U-85F-6BG381C".parse().expect("it is a part number")
    }

    /// What a design is mapped to for it.
    pub fn target(&self) -> Target {
        match self.family {
            Family::Ecp5 { .. } => Target::Ecp5,
            Family::Gowin => Target::Gowin,
            Family::Xilinx7 { .. } => Target::Xilinx7,
        }
    }

    /// Whether it is a part that [`implement`](super::implement) cannot route.
    pub fn needs_vivado(&self) -> bool {
        matches!(self.family, Family::Xilinx7 { .. })
    }

    /// What such a part holds. For the others, nextpnr tells.
    pub fn capacity(&self) -> Option<Cells> {
        match self.family {
            Family::Xilinx7 { capacity } => Some(capacity),
            _ => None,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.number)
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [upper, lower] = [text.to_uppercase(), text.to_lowercase()];
        let lattice_or_gowin = ecp5(&upper).or_else(|| gowin(&upper)).map(|it| (upper, it));
        let (number, family) = lattice_or_gowin
            .or_else(|| xilinx7(&lower).map(|it| (lower, it)))
            .ok_or_else(|| {
            format!(
                "`{text}` is no part that Heddle knows; write the whole number of an ECP5 \
                     (`LFE5U-85F-6BG381C`), a GW2A-18 (`GW2AR-LV18QN88C8/I7`), or an Artix-7 or \
                     Spartan-7 (`xc7a35tcpg236-1`)"
            )
        })?;
        Ok(Self { number, family })
    }
}

/// The number goes into scripts, so each of its fields is checked.
fn is_plain(field: &str) -> bool {
    !field.is_empty() && field.chars().all(|each| each.is_ascii_alphanumeric())
}

fn ecp5(number: &str) -> Option<Family> {
    let [series, size, rest] = *number.split('-').collect::<Vec<_>>() else { return None };
    let series = match series {
        "LFE5U" => "",
        "LFE5UM" => "um-",
        "LFE5UM5G" => "um5g-",
        _ => return None,
    };
    let size = size.strip_suffix('F').filter(|size| ["12", "25", "45", "85"].contains(size))?;
    let speed = rest.chars().next().filter(|speed| ('6'..='8').contains(speed))?;
    let (package, pins) = rest[1..].strip_suffix(['C', 'I'])?.split_at_checked(2)?;
    let package = match package {
        "BG" => "CABGA",
        "MG" => "CSFBGA",
        "TG" => "TQFP",
        _ => return None,
    };
    let package = format!("{package}{}", pins.parse::<u16>().ok()?);
    Some(Family::Ecp5 { device: format!("{series}{size}k"), package, speed })
}

fn gowin(number: &str) -> Option<Family> {
    let rest = ["GW2A-LV18", "GW2AR-LV18"].iter().find_map(|die| number.strip_prefix(die))?;
    let (package, grade) = rest.split_once('/')?;
    (is_plain(package) && is_plain(grade)).then_some(Family::Gowin)
}

fn xilinx7(number: &str) -> Option<Family> {
    let (rest, [luts, bram, dsp]) =
        XILINX_DIES.iter().find_map(|&(die, sizes)| Some((number.strip_prefix(die)?, sizes)))?;
    let (package, speed) = rest.split_once('-')?;
    let capacity = Cells { luts, ff: 2 * luts, bram, dsp, ..Cells::default() };
    (is_plain(package) && is_plain(speed)).then_some(Family::Xilinx7 { capacity })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_number_gives_what_the_tools_need_in_either_case() {
        let part: Part = "lfe5um5g-45f-8mg285i".parse().unwrap();
        let (device, package) = ("um5g-45k".into(), "CSFBGA285".into());
        assert_eq!(part.family, Family::Ecp5 { device, package, speed: '8' });
        assert_eq!("GW2AR-LV18QN88C8/I7".parse::<Part>().unwrap().target(), Target::Gowin);
        let part: Part = "XC7A100TCSG324-1".parse().unwrap();
        assert_eq!(
            (&*part.to_string(), part.capacity().unwrap().luts),
            ("xc7a100tcsg324-1", 63_400)
        );
    }

    #[test]
    fn a_number_that_is_cut_short_or_holds_more_is_refused() {
        for text in ["", "LFE5U-85F", "LFE5U-85F-6", "LFE5U-85F-6Bé1C", "xc7a35tcpg236-1; exit"] {
            assert!(text.parse::<Part>().unwrap_err().contains("whole number"), "{text}");
        }
    }
}
