//! The boards. To add one, copy `ulx3s.rs` and list it in [`Board::ALL`].

mod ulx3s;

use heddle_synth::Part;

/// An ECP5 board with a serial line and 3.3 V pins.
#[derive(Debug)]
pub struct Board {
    /// Its name on the command line.
    pub name: &'static str,
    /// Its name to `openFPGALoader --board`.
    pub loader_name: &'static str,
    /// The preset of the GPU that suits it.
    pub preset: &'static str,
    /// What that needs to be routed there, each as `KEY=VALUE`.
    pub settings: &'static [&'static str],
    pub(crate) part: Part,
    pub(crate) oscillator_hz: u64,
    pub(crate) oscillator: &'static str,
    pub(crate) serial_in: &'static str,
    pub(crate) serial_out: &'static str,
    pub(crate) leds: [&'static str; 4],
    pub(crate) held_high: &'static [&'static str],
    pub(crate) sdram: Option<SdramPins>,
}

/// The pins of a 16-bit SDRAM with four banks of 8,192 rows, and 512 columns or more.
#[derive(Debug)]
pub(crate) struct SdramPins {
    pub clock: &'static str,
    pub clock_enable: &'static str,
    pub select: &'static str,
    /// WE, CAS and RAS.
    pub command: [&'static str; 3],
    pub bank: [&'static str; 2],
    pub address: [&'static str; 13],
    pub mask: [&'static str; 2],
    pub data: [&'static str; 16],
}

impl Board {
    /// Every board.
    pub const ALL: &[Self] = &[ulx3s::ULX3S_85F];

    /// The board with this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|board| board.name == name)
    }

    /// The pin constraints of the shell's top module, as LPF.
    pub(crate) fn constraints(&self, sdram: Option<&SdramPins>) -> String {
        let mut text = String::from("SYSCONFIG CONFIG_IOVOLTAGE=3.3 COMPRESS_CONFIG=ON;\n");
        let mut place = |port: &str, sites: &[&str], options: &str| {
            for (index, site) in sites.iter().enumerate() {
                let port = if sites.len() == 1 { port.into() } else { format!("{port}[{index}]") };
                text += &format!("LOCATE COMP \"{port}\" SITE \"{site}\";\n");
                text += &format!("IOBUF PORT \"{port}\" IO_TYPE=LVCMOS33 {options};\n");
            }
        };
        let driven = "PULLMODE=NONE DRIVE=4";
        place("oscillator", &[self.oscillator], "PULLMODE=NONE");
        place("serial_in", &[self.serial_in], "PULLMODE=UP");
        place("serial_out", &[self.serial_out], "PULLMODE=UP DRIVE=4");
        place("leds", &self.leds, driven);
        for (index, &site) in self.held_high.iter().enumerate() {
            place(&format!("held_high${index}"), &[site], driven);
        }
        if let Some(sdram) = sdram {
            place("sdram$clock", &[sdram.clock], driven);
            place("sdram$clock_enable", &[sdram.clock_enable], driven);
            place("sdram$select", &[sdram.select], driven);
            place("sdram$command", &sdram.command, driven);
            place("sdram$bank", &sdram.bank, driven);
            place("sdram$address", &sdram.address, driven);
            place("sdram$mask", &sdram.mask, driven);
            place("sdram$data", &sdram.data, driven);
        }
        text + &format!("FREQUENCY PORT \"oscillator\" {} MHZ;\n", self.oscillator_hz as f64 / 1e6)
    }
}
