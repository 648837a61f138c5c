//! Small designs in nextpnr's JSON. `heddle-synth` has the test in which nextpnr itself checks the result.

use std::collections::HashSet;

use serde_json::json;

use super::*;
use crate::site::{PAIRS, Tile};

const BLOCKS: [&str; 3] = ["X4/Y22/EBR0", "X6/Y22/EBR1", "X4/Y10/MULT18_0"];

#[derive(Clone, Default)]
struct Chip(Map<String, Value>);

impl Chip {
    /// Pins whose names start with `F`, `Q` or `DO`, but for `FCI`, are outputs.
    fn add(&mut self, name: &str, kind: &str, site: &str, pins: &[(&str, u32)]) {
        let is_output =
            |pin: &str| pin != "FCI" && (pin.starts_with(['F', 'Q']) || pin.starts_with("DO"));
        let (kind, mode) = kind.split_once(' ').unwrap_or((kind, ""));
        let mut cell =
            json!({ "type": kind, "parameters": { "MODE": mode }, "attributes": { SITE: site } });
        for &(pin, net) in pins {
            cell["connections"][pin] = json!([net]);
            cell["port_directions"][pin] = if is_output(pin) { "output" } else { "input" }.into();
        }
        self.0.insert(name.to_owned(), cell);
    }

    fn site(&self, name: &str) -> Site {
        Site::parse(self.0[name]["attributes"][SITE].as_str().unwrap()).unwrap()
    }

    fn refined(&self, seed: u32) -> (Self, Vec<Round>) {
        let (mut chip, mut rounds) = (self.clone(), Vec::new());
        refine(&mut chip.0, &BLOCKS.map(String::from), seed, &mut |round| rounds.push(round))
            .unwrap();
        (chip, rounds)
    }
}

/// From a pin, through 20 scattered tables and a carry chain, to 20 flip-flops that have three resets and two
/// enables between them, and to a block RAM.
fn scattered() -> Chip {
    let mut chip = Chip::default();
    chip.add("pin", "TRELLIS_IO", "X30/Y21/PIOA", &[("Q", 100)]);
    for n in 0..20 {
        let tile = format!("X{}/Y{}", 2 + n * 7 % 20, 11 + n * 3 % 10);
        chip.add(
            &format!("table{n}"),
            "TRELLIS_COMB",
            &format!("{tile}/SLICEA.K0"),
            &[("A", 100 + n), ("F", 101 + n)],
        );
        let pins = [("M", 200), ("LSR", 300 + n % 3), ("CE", 310 + n % 2)];
        chip.add(&format!("register{n}"), "TRELLIS_FF", &format!("{tile}/SLICEB.FF0"), &pins);
    }
    for n in 0..12 {
        let site = Site { tile: Tile { x: 5 + n / PAIRS, y: 21 }, slot: n % PAIRS };
        let net = u32::from(n);
        let pins = [("A", 120), ("FCI", 400 + net), ("FCO", 401 + net), ("F", 189 + net)];
        chip.add(&format!("carry{n}"), "TRELLIS_COMB CCU2", &site.logic_name(), &pins);
    }
    chip.add("sum", "TRELLIS_FF", "X5/Y21/SLICEA.FF0", &[("DI", 189)]);
    let addresses = Vec::from_iter((0..10).map(|n| format!("ADA{n}")));
    let pins = Vec::from_iter(addresses.iter().zip(190..).map(|(pin, net)| (&**pin, net)));
    chip.add("ram", "DP16KD", BLOCKS[0], &pins);
    chip
}

#[test]
fn wires_and_the_longest_path_get_shorter() {
    let (_, rounds) = scattered().refined(1);
    let (first, last) = (rounds[0], rounds[rounds.len() - 1]);
    assert!(
        last.wire < first.wire / 2.0 && last.longest_ns < first.longest_ns * 0.7,
        "{first:?} {last:?}"
    );
    assert_eq!((first.number, last.number), (0, last.of));
}

#[test]
fn the_result_keeps_the_rules_of_the_chip() {
    let before = scattered();
    let (chip, _) = before.refined(2);
    let sites = HashSet::<_>::from_iter(chip.0.values().map(|cell| &cell["attributes"][SITE]));
    assert_eq!(sites.len(), chip.0.len(), "two cells share a site");
    assert_eq!(chip.site("pin"), before.site("pin"));
    assert!(BLOCKS[..2].iter().any(|&site| chip.0["ram"]["attributes"][SITE] == site));

    let start = chip.site("carry0");
    for n in 0..12 {
        let tile = Tile { x: start.tile.x + n / PAIRS, ..start.tile };
        assert_eq!(chip.site(&format!("carry{n}")), Site { tile, slot: n % PAIRS });
    }
    assert_eq!(chip.site("sum"), Site { slot: PAIRS, ..start });

    let registers = Vec::from_iter((0..20).map(|n| (n, chip.site(&format!("register{n}")))));
    let mut neighbours = 0;
    for (n, one) in &registers {
        for (m, other) in registers.iter().filter(|(m, other)| m < n && other.tile == one.tile) {
            assert_eq!(n % 3, m % 3, "a tile has two resets");
            assert!(n % 2 == m % 2 || one.slot / 2 != other.slot / 2, "a slice has two enables");
            neighbours += 1;
        }
    }
    assert!(neighbours > 10, "the flip-flops did not gather");
}

#[test]
fn a_seed_always_gives_one_placement() {
    let [one, again, other] = [3, 3, 4].map(|seed| scattered().refined(seed).0.0);
    assert!(one == again && one != other);
}

#[test]
fn a_cell_with_no_site_is_refused() {
    let mut chip = scattered();
    chip.0["ram"]["attributes"] = json!({});
    assert_eq!(refine(&mut chip.0, &[], 1, &mut |_| {}), None);
}
