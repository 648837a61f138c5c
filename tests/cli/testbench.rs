//! `heddle export --testbench`, and the folder that it writes.

use std::process::Command;

use heddle_gpu::{Array, ElementType};
use heddle_synth::Tool;
use heddle_tiers::full_test;

use crate::support::{Finished, Folder, repository, words};

/// The smallest machine that runs `vec_add`.
const SMALLEST: &str = r#"base = "tiny"
lanes = 2
fp64_lanes = 0
sfu_lanes = 0
warps = 4
blocks = 1
registers = 2048
instruction_buffer = 1
scoreboard_entries = 2
loads_in_flight = 2
instruction_cache_bytes = 512
constant_cache_bytes = 512
shared_bytes = 1024
l1_bytes = 256
l1_ways = 1
l1_misses = 2
l1_waiters = 2
writes_in_flight = 2
memory_latency = 4
"#;

fn recorded(kernel: &str) -> String {
    repository(&format!("testbenches/silicon/kernels/{kernel}/job.toml"))
}

fn export(folder: &Folder, job: &str, config: &str) -> Finished {
    folder.write("smallest.toml", SMALLEST);
    folder.heddle(&["export", "--testbench", job, "--config", config, "--out", "out"])
}

fn make(folder: &Folder, arguments: &[&str]) -> Finished {
    Finished::of(Command::new("make").args(arguments).current_dir(folder.path("out")))
}

#[track_caller]
fn passes(run: Finished, elements: usize) {
    let stdout = run.fails(0, &[]).stdout;
    assert!(stdout.contains(&format!("\nPASS: {elements} elements")), "{stdout}");
}

#[track_caller]
fn fails(run: Finished, part: &str) -> String {
    let stdout = run.fails(2, &[]).stdout;
    assert!(stdout.contains(part) && !stdout.contains("PASS"), "{part:?} is not in: {stdout}");
    stdout
}

#[test]
fn vec_add_passes_in_icarus_on_tiny_and_on_the_smallest_machine() {
    for config in ["tiny", "smallest.toml"] {
        let folder = Folder::new();
        export(&folder, &recorded("vec_add"), config).succeeds();
        passes(make(&folder, &[]), 1024);
    }
}

#[full_test]
fn collatz_passes_in_verilator_on_tiny_and_changed_words_do_not() {
    let folder = Folder::new();
    export(&folder, &recorded("collatz"), "tiny").succeeds();
    passes(make(&folder, &["verilator"]), 192);
    folder.write("out/images/expect1.hex", "ffffffff\n".repeat(192));
    fails(make(&folder, &["verilator"]), "192 of 192 elements wrong");
}

#[full_test]
fn vec_add_passes_on_the_netlist_that_yosys_makes_of_pico() {
    let folder = Folder::new();
    export(&folder, &recorded("vec_add"), "pico").succeeds();
    passes(make(&folder, &["gates"]), 1024);
    let gates = folder.read("out/build/gates.v");
    assert!(gates.matches("LUT4").count() > 5000 && !gates.contains("heddle_fma32"));
}

#[test]
fn the_bench_fails_on_a_changed_word_an_unknown_a_fault_and_the_cycle_limit() {
    let folder = Folder::new();
    export(&folder, "job.toml", "smallest.toml").succeeds();
    passes(make(&folder, &[]), 8);
    fails(make(&folder, &["ARGS=+max_cycles=20"]), "FAIL: the launch reached the cycle limit");
    folder.edit("out/images/expect1.hex", "00000009", "00000008");
    fails(make(&folder, &[]), "[2] is 0x9, expected 0x8");

    folder.edit("out/heddle_control_registers.v", "aw_held <= 1'", "aw_held <= 1'bx ^ 1'");
    fails(make(&folder, &["-B"]), " is unknown");

    folder.edit("job.toml", "[\"in\",", "[0,");
    export(&folder, "job.toml", "smallest.toml").succeeds();
    fails(make(&folder, &["-B"]), "FAIL: illegal address");
}

#[test]
fn a_later_launch_reads_what_an_earlier_one_wrote() {
    let folder = Folder::new();
    let again = "\n[[launch]]\nkernel = \"triple\"\ngrid = [1]\nblock = [4]\nargs = [\"out\", \"out\", 4]\n";
    folder.write("job.toml", folder.read("job.toml") + again);
    words(&[8], [45, 54, 63, 72, 15, 18, 21, 24]).write(&folder.path("out.expect.npy")).unwrap();
    export(&folder, "job.toml", "smallest.toml").succeeds();
    passes(make(&folder, &[]), 8);
}

/// Bit patterns around every edge of a type: zeros, subnormals, one, infinities, NaNs and extremes.
fn edges(element: ElementType) -> Vec<u64> {
    let sign = 1u64 << (8 * element.size() - 1);
    let (one, infinity) = match element {
        ElementType::F16 => (0x3c00, 0x7c00),
        ElementType::F32 => (0x3f80_0000, 0x7f80_0000),
        ElementType::F64 => (1f64.to_bits(), f64::INFINITY.to_bits()),
        _ => (100, sign - 2),
    };
    let positive = [0, 1, 2, one - 1, one, one + 1, one + 9, infinity - 1, infinity, infinity + 1];
    positive.into_iter().flat_map(|bits| [bits, bits | sign]).collect()
}

#[test]
fn the_bench_compares_every_type_as_a_job_does() {
    let folder = Folder::new();
    let mut buffers = String::from("[buffers]\n");
    for &element in ElementType::ALL {
        let edges = edges(element);
        let write = |name: &str, pick: fn(u64, u64) -> u64| {
            let pairs = edges.iter().flat_map(|&one| edges.iter().map(move |&two| pick(one, two)));
            let bytes = pairs.flat_map(|bits| bits.to_le_bytes().into_iter().take(element.size()));
            let array = Array::new(element, &[edges.len().pow(2) as u64], bytes.collect()).unwrap();
            array.write(&folder.path(format!("{element}.{name}.npy"))).unwrap();
        };
        write("got", |got, _| got);
        write("expect", |_, expected| expected);
        let tolerances = ["", ", rtol = 0.01", ", atol = 1.0", ", rtol = 1.2e-7, atol = 1.5e-45"];
        for (index, tolerance) in tolerances.iter().enumerate() {
            let files = format!("file = '{element}.got.npy', expect = '{element}.expect.npy'");
            buffers += &format!("'{element} \"%d`é{index}' = {{ {files}{tolerance} }}\n");
        }
    }
    folder.edit("job.toml", "[buffers]\n", &buffers);
    let json = folder.run(&["--json"]).fails(1, &[]).json();
    export(&folder, "job.toml", "smallest.toml").succeeds();
    let stdout = fails(make(&folder, &[]), "FAIL: wrong results");

    let compared = json["buffers"].as_array().unwrap().iter().filter(|it| it["wrong"].is_u64());
    let reports: Vec<_> = stdout.split("\nbuffer ").skip(1).collect();
    assert_eq!(reports.len(), 4 * ElementType::ALL.len() + 1);
    for (buffer, report) in compared.zip(reports) {
        assert!(report.starts_with(buffer["name"].as_str().unwrap()), "{buffer}: {report}");
        assert!(report.contains(&format!("\n  {} of ", buffer["wrong"])), "{buffer}: {report}");
    }
}

#[test]
fn the_header_is_c_and_a_users_makefile_is_kept() {
    let folder = Folder::new();
    export(&folder, "job.toml", "smallest.toml").succeeds();
    let program = "#include \"out/heddle_registers.h\"
        typedef char map[HEDDLE_REGISTER_START == 8 && HEDDLE_COUNTER_CYCLES == 256 ? 1 : -1];\n";
    let mut compiler = Command::new(Tool::CppCompiler.find().unwrap());
    compiler.args(["-x", "c", "-std=c89", "-pedantic", "-fsyntax-only", "use.c"]);
    Finished::of(compiler.current_dir(folder.write("use.c", program).path(""))).succeeds();

    let folder = Folder::new();
    std::fs::create_dir(folder.path("out")).unwrap();
    folder.write("out/Makefile", "mine");
    export(&folder, "job.toml", "smallest.toml").fails(2, &["Makefile", "would be lost"]);
    assert_eq!(folder.read("out/Makefile"), "mine");
}
