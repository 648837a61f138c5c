//! `--board` on `bitstream`, `export` and `synth`, with a shipped board or with a user's file.

use std::fs;

use heddle_tiers::full_test;

use crate::support::{Finished, Folder, repository};

fn export(folder: &Folder, board: &str) -> Finished {
    folder.heddle(&["export", "--board", board, "--out", "out", "--json"])
}

#[test]
fn a_bitstream_that_cannot_be_built_is_refused_at_once() {
    let folder = Folder::new();
    let build = |board, options: &[&str]| {
        folder.heddle(&[&["bitstream", "--out", "out", "--board", board], options].concat())
    };
    build("ulx3s", &[]).fails(2, &["unknown board `ulx3s`", "ulx3s-"]);
    build("absent.toml", &[]).fails(2, &["absent.toml"]);
    build("ulx3s-85f", &["--mhz", "NaN", "--memory", "bram"]).fails(2, &["from 16 to 100"]);
    build("ulx3s-85f", &["--mhz", "80"]).fails(2, &["to 60 with SDRAM"]);
    build("basys3", &[]).fails(2, &["no open tools", "heddle export --board"]);
    build("basys3", &["--memory", "sdram"]).fails(2, &["basys3 has no SDRAM"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn a_users_board_names_its_machine_beside_it_and_its_mistakes_have_lines() {
    let folder = Folder::new();
    fs::create_dir(folder.path("my boards")).unwrap();
    let shipped = fs::read_to_string(repository("boards/ulx3s-25f.toml")).unwrap();
    let saved_on_windows = format!("\u{feff}{}", shipped.replace('\n', "\r\n"));
    folder.write("my boards/b.toml", saved_on_windows);
    folder.write("my boards/small.toml", "base = \"pico\"\nwarps = 4\n");
    folder.edit("my boards/b.toml", "machine = \"pico\"", "machine = \"small.toml\"");
    folder.edit("my boards/b.toml", "\"G2\"", "\"A9\"");
    let json = export(&folder, "my boards/b.toml").succeeds().json();
    assert_eq!((&json["config"]["warps"], &json["memory"]), (&4.into(), &"sdram".into()));
    assert!(folder.read("out/constraints.lpf").contains("\"oscillator\" SITE \"A9\""));

    folder.edit("my boards/b.toml", "\"A9\"", "\"M1\"");
    export(&folder, "my boards/b.toml").fails(2, &["b.toml:", "pin M1 is given twice"]);
}

#[test]
fn an_export_for_a_xilinx_board_has_its_pins_and_a_script_for_vivado() {
    let folder = Folder::new();
    let json = export(&folder, "basys3").succeeds().json();
    assert_eq!((&json["top"], &json["config"]["lanes"]), (&"heddle_board".into(), &2.into()));
    assert!(folder.read("out/constraints.xdc").contains("PACKAGE_PIN W5"));
    let script = folder.read("out/build.tcl");
    for part in ["xc7a35tcpg236-1", "heddle_board", "files.f", "constraints.xdc"] {
        assert!(script.contains(part), "{part} is not in {script}");
    }
}

#[full_test]
fn each_xilinx_boards_own_machine_fits_its_part() {
    for (board, luts) in [("basys3", 20_800), ("arty-a7-100t", 63_400)] {
        let json = Folder::new().heddle(&["synth", "--board", board, "--json"]).succeeds().json();
        let usage = &json["usage"]["lut6"];
        println!("{board}: {}", json["usage"]);
        assert!(usage["available"] == luts && usage["used"].as_u64() > Some(luts / 4), "{usage}");
    }
}
