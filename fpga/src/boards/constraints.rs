//! Which pin each port of the shell has, in the words of each maker's tools.

use heddle_hdl::VerilogFile;
use heddle_synth::Target;

use super::Board;
use super::file::{BoardFile, Site};
use crate::MemoryKind;

/// What a pin does, which decides its resistor and its driver.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Clock,
    PulledUp,
    Output,
    /// To the SDRAM, with quick edges.
    Fast,
}

pub(super) struct Pin<'a> {
    /// Its key in the board's file.
    pub key: &'static str,
    pub site: &'a Site,
    /// Its port on the top module.
    port: String,
    role: Role,
}

impl BoardFile {
    /// The pins that the shell uses with this memory.
    pub(super) fn pins(&self, memory: MemoryKind) -> Vec<Pin<'_>> {
        let pin = |key, site, role, port: &str| Pin { key, site, port: port.to_owned(), role };
        let mut pins = vec![
            pin("oscillator", &self.oscillator.pin, Role::Clock, "oscillator"),
            pin("serial_in", &self.pins.serial_in, Role::PulledUp, "serial_in"),
            pin("serial_out", &self.pins.serial_out, Role::Output, "serial_out"),
        ];
        let lists = [
            ("leds", &self.pins.leds, Role::Output),
            ("pulled_up", &self.pins.pulled_up, Role::PulledUp),
        ];
        for (key, sites, role) in lists {
            pins.extend(
                (0..).zip(sites).map(|(n, site)| pin(key, site, role, &format!("{key}${n}"))),
            );
        }
        let Some(sdram) = self.memory.sdram.as_ref().filter(|_| memory == MemoryKind::Sdram) else {
            return pins;
        };
        let fast = |key, site, port: &str| pin(key, site, Role::Fast, &format!("sdram${port}"));
        pins.extend([
            fast("clock", &sdram.clock, "clock"),
            fast("clock_enable", &sdram.clock_enable, "clock_enable"),
            fast("select", &sdram.select, "select"),
            fast("we", &sdram.we, "command[0]"),
            fast("cas", &sdram.cas, "command[1]"),
            fast("ras", &sdram.ras, "command[2]"),
        ]);
        let buses = [
            ("bank", &sdram.bank),
            ("address", &sdram.address),
            ("mask", &sdram.mask),
            ("data", &sdram.data),
        ];
        for (key, sites) in buses {
            let sites = (0..).zip(sites.get_ref());
            pins.extend(sites.map(|(n, site)| fast(key, site, &format!("{key}[{n}]"))));
        }
        pins
    }
}

impl Board {
    /// The file that gives each port of the shell's top module its pin.
    pub(crate) fn constraints(&self, memory: MemoryKind) -> VerilogFile {
        let (pins, mhz) = (self.file.pins(memory), self.oscillator_hz() as f64 / 1e6);
        let (extension, text) = match self.part().target() {
            Target::Ecp5 => ("lpf", lpf(&pins, mhz)),
            Target::Gowin => ("cst", cst(&pins)),
            _ => ("xdc", xdc(&pins, mhz)),
        };
        VerilogFile { name: format!("constraints.{extension}"), text }
    }
}

fn lpf(pins: &[Pin], oscillator_mhz: f64) -> String {
    let mut text = String::from("SYSCONFIG CONFIG_IOVOLTAGE=3.3 COMPRESS_CONFIG=ON;\n");
    for Pin { port, site, role, .. } in pins {
        let options = match role {
            Role::Clock => "PULLMODE=NONE",
            Role::PulledUp => "PULLMODE=UP",
            Role::Output => "PULLMODE=NONE DRIVE=4",
            Role::Fast => "PULLMODE=NONE DRIVE=4 SLEWRATE=FAST",
        };
        text += &format!("LOCATE COMP \"{port}\" SITE \"{}\";\n", site.get_ref().0);
        text += &format!("IOBUF PORT \"{port}\" IO_TYPE=LVCMOS33 {options};\n");
    }
    text + &format!("FREQUENCY PORT \"oscillator\" {oscillator_mhz} MHZ;\n")
}

fn cst(pins: &[Pin]) -> String {
    let lines = |Pin { port, site, role, .. }: &Pin| {
        let (site, pull) = (&site.get_ref().0, if *role == Role::PulledUp { "UP" } else { "NONE" });
        format!(
            "IO_LOC \"{port}\" {site};\nIO_PORT \"{port}\" IO_TYPE=LVCMOS33 PULL_MODE={pull};\n"
        )
    };
    pins.iter().map(lines).collect()
}

fn xdc(pins: &[Pin], oscillator_mhz: f64) -> String {
    let mut text = String::from(
        "set_property CFGBVS VCCO [current_design]\nset_property CONFIG_VOLTAGE 3.3 [current_design]\n",
    );
    for Pin { port, site, role, .. } in pins {
        let (site, pull) =
            (&site.get_ref().0, if *role == Role::PulledUp { " PULLUP TRUE" } else { "" });
        text += &format!(
            "set_property -dict {{PACKAGE_PIN {site} IOSTANDARD LVCMOS33{pull}}} [get_ports {{{port}}}]\n"
        );
    }
    text + &format!("create_clock -period {:.3} [get_ports oscillator]\n", 1000.0 / oscillator_mhz)
}
