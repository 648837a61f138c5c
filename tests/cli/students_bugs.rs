//! Bugs that students really make, planted in exported Verilog. The default bench and the fuzzer must find them.

use heddle_tiers::full_test;

use crate::support::Folder;

/// A module, and an edit of its Verilog.
struct Bug(&'static str, &'static str, &'static str);

/// The tags ignore address bits 24 and up.
const SHORT_TAGS: Bug =
    Bug("l1_cache", " == request_sector[27:6]", "[13:0] == request_sector[19:6]");
const SKIPPED_SET: Bug = Bug("l1_cache", "invalidate ? 4'd0", "invalidate ? 4'd1");
/// The sticky bit ignores one position, in each of the places where it is gathered.
const STICKY: [Bug; 3] = [
    Bug("fma32", "|slide1_moved[16:0]", "|(slide1_moved[16:0] & ~17'h400)"),
    Bug("fma32", "|slide2_moved[8:0]", "|(slide2_moved[8:0] & ~9'h10)"),
    Bug("fma32", "|slide3_moved[7:0]", "|(slide3_moved[7:0] & ~8'h8)"),
];

impl Bug {
    fn is_found_by(&self, command: &[&str], complaint: &[&str]) {
        let Self(module, old, new) = self;
        let (folder, file) = (Folder::new(), format!("v/heddle_{module}.v"));
        folder.heddle(&["export", "--config", "tiny", "--module", module, "--out", "v"]).succeeds();
        assert!(folder.read(&file).contains(old), "{old}");
        folder.write("mine.v", folder.read(&file).replace(old, new));
        let options = ["--config", "tiny", "--replace", &format!("{module}=mine.v")];
        folder.heddle(&[command, &options].concat()).fails(1, complaint);
    }
}

#[test]
fn the_bench_of_the_l1_finds_short_tags_and_a_skipped_set() {
    SHORT_TAGS.is_found_by(&["bench", "l1_cache"], &["`l1_cache`, seed 0, cycle "]);
    SKIPPED_SET.is_found_by(&["bench", "l1_cache"], &["address 0x", "but should have 0x"]);
}

#[test]
fn the_bench_of_the_fma_finds_a_sticky_bit_that_ignores_one_position() {
    STICKY.iter().for_each(|bug| bug.is_found_by(&["bench", "fma32"], &["but should be 0x"]));
}

#[full_test]
fn two_hundred_seeds_find_short_tags_and_a_skipped_set() {
    for bug in [SHORT_TAGS, SKIPPED_SET] {
        bug.is_found_by(&["fuzz", "--seeds", "0..200"], &["error: seed "]);
    }
}
