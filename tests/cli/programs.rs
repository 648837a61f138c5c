//! `compile`, `asm`, `disasm` and `info`.

use crate::support::{Folder, repository};

#[test]
fn ptx_goes_to_an_image_to_assembly_and_back_and_runs_as_each() {
    let folder = Folder::new();
    folder.heddle(&["compile", "triple.ptx", "--out", "first.hbin"]).succeeds();
    let assembly = folder.heddle(&["disasm", "first.hbin"]).succeeds().stdout;
    folder
        .write("again.hasm", &assembly)
        .heddle(&["asm", "again.hasm", "-o", "again.hbin"])
        .succeeds();
    assert_eq!(folder.heddle(&["disasm", "again.hbin"]).succeeds().stdout, assembly);

    folder.edit("job.toml", "triple.ptx", "again.hasm").run(&[]).succeeds();
    folder.edit("job.toml", "again.hasm", "again.hbin").run(&[]).succeeds();
}

#[test]
fn compile_reports_each_kernel_and_spills_to_meet_a_register_limit() {
    let ptx = repository("testbenches/silicon/kernels/sgemm/nvcc.ptx");
    let json = Folder::new().heddle(&["compile", &ptx, "--max-registers", "16", "--json"]);
    let kernel = &json.succeeds().json()["kernels"][0];
    let number = |key: &str| kernel[key].as_u64().unwrap();
    assert!(kernel["name"].is_string() && number("instructions") > 0 && number("shared_bytes") > 0);
    assert!(number("registers") <= 16 && number("spill_bytes") > 0, "{kernel}");
}

#[test]
fn compile_refuses_what_it_cannot_do() {
    let folder = Folder::new();
    folder.heddle(&["compile", "triple.ptx", "--max-registers", "2"]).fails(2, &["8..=255"]);
    folder.heddle(&["compile", "triple.ptx", "--kernel", "k"]).fails(2, &["kernels are: triple"]);
    folder.heddle(&["compile", "triple.ptx", "-o", "k.bin"]).fails(2, &[".hbin", ".hasm"]);
    folder.write("empty.ptx", "").heddle(&["compile", "empty.ptx"]).fails(2, &["empty.ptx"]);
}

#[test]
fn what_info_prints_is_a_configuration_file() {
    let folder = Folder::new();
    let printed =
        folder.heddle(&["info", "--config", "tiny", "--set", "lanes=8"]).succeeds().stdout;
    folder.write("machine.toml", printed);
    let json = folder.heddle(&["info", "--config", "machine.toml", "--json"]).succeeds().json();
    assert_eq!((&json["config"]["lanes"], &json["config"]["warps"]), (&8.into(), &8.into()));
    assert_eq!(json["derived"]["peak_flop_per_cycle"], 16);
}

#[test]
fn a_file_with_no_base_takes_its_missing_keys_from_fermi_and_says_which() {
    let folder = Folder::new();
    let info = || folder.heddle(&["info", "--config", "machine.toml", "--json"]);
    folder.write("machine.toml", folder.heddle(&["info", "--config", "ulx3s"]).succeeds().stdout);
    folder.edit("machine.toml", "fp64_lanes = 0\n", "").edit("machine.toml", "ecc = false\n", "");
    let json = info().succeeds().json();
    assert!(json["base"] == "ulx3s" && json["config"]["fp64_lanes"] == 0, "{json}");

    folder.edit("machine.toml", "base = \"ulx3s\"\n", "");
    let note = "machine.toml has no `base`, so it takes these keys from `fermi`: fp64_lanes = 16, \
                ecc = true\n";
    let json = info().fails(0, &[note]).json();
    assert!(json["base"] == "fermi" && json["config"]["fp64_lanes"] == 16, "{json}");
    assert_eq!(json["config"]["lanes"], 8);
}
