//! `heddle exec`: whole CUDA programs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use heddle_gpu::Config;
use heddle_tiers::full_test;

use crate::support::{Finished, Folder, SHARED, repository};

const GREETING: &str = "hello 0\nhello 1\n";

/// Thrust and CUB make it slow to build and to run.
const ALGORITHMS: &str = "testbenches/silicon/runtime/algorithms.cu";

/// Builds a program once, and compares what it prints with the `.stdout` beside it.
fn prints_what_is_expected(source: &Path, machines: &[&[&str]]) {
    let folder = Folder::new();
    folder.nvcc(source, SHARED);
    let expected = fs::read_to_string(source.with_extension("stdout")).unwrap();
    for options in machines {
        let finished = folder.heddle(&[&["exec", "program"], *options].concat()).fails(0, &[]);
        assert_eq!(finished.stdout, expected, "{source:?} {options:?}: {}", finished.stderr);
    }
}

fn programs_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|it| it.extension().is_some_and(|it| it == "cu")).collect()
}

/// Checks each program of a folder, but [`ALGORITHMS`].
fn print_what_is_expected(programs: &str, count: usize, machines: &[&[&str]]) {
    let sources = programs_in(programs);
    assert_eq!(sources.len(), count);
    for source in sources.iter().filter(|source| !source.ends_with(ALGORITHMS)) {
        prints_what_is_expected(source, machines);
    }
}

#[test]
fn recorded_programs_print_what_they_did_on_the_card() {
    let machines: [&[&str]; 3] = [&[], &["--engine", "golden"], &["--lockstep", "--set", "sms=2"]];
    print_what_is_expected("testbenches/silicon/programs", 5, &machines);
}

#[test]
fn each_area_of_the_runtime_api_answers_as_on_the_card() {
    let machines: [&[&str]; 2] = [&["--engine", "golden"], &["--lockstep"]];
    print_what_is_expected("testbenches/silicon/runtime", 13, &machines);
}

#[test]
fn timing_programs_reach_the_card_s_verdicts() {
    for name in ["atomic_spread", "cache_between_launches", "vector_access"] {
        let source = repository(&format!("testbenches/silicon/timing/{name}.cu"));
        prints_what_is_expected(source.as_ref(), &[&[]]);
    }
}

#[test]
fn each_pattern_takes_the_card_s_passes_and_lines_and_has_a_conflict_only_where_it_has() {
    let folder = Folder::new();
    folder.nvcc(repository("testbenches/silicon/timing/patterns.cu"), SHARED);
    let json = folder.heddle(&["exec", "program", "--profile", "--json"]).fails(0, &[]).json();
    let [launches, profiles] = ["launches", "profiles"].map(|key| json[key].as_array().unwrap());
    let recorded =
        fs::read_to_string(repository("testbenches/silicon/timing/patterns.csv")).unwrap();
    assert_eq!(launches.len(), recorded.lines().count() - 1);

    for ((launch, profile), row) in launches.iter().zip(profiles).zip(recorded.lines().skip(1)) {
        let (kernel, figures) = row.split_once(',').unwrap();
        let figures = Vec::from_iter(figures.split(',').map(|it| it.parse::<u64>().unwrap()));
        let [loads, stores, load_conflicts, store_conflicts, _, _, lines] = figures[..] else {
            panic!("`{row}` has other columns")
        };
        let count = |counter: &str| launch["counters"][counter].as_u64().unwrap();
        let advice = profile["advice"].as_array().unwrap();
        assert_eq!(launch["kernel"], kernel);
        assert_eq!(count("shared_passes"), loads + stores, "{kernel}");
        assert_eq!(count("load_requests") + count("store_requests"), lines, "{kernel}");
        assert_eq!(
            advice.iter().any(|it| it["cause"] == "bank_conflict"),
            load_conflicts + store_conflicts > 0,
            "{kernel}"
        );
    }
}

#[test]
fn a_kernel_and_the_host_write_neighbouring_bytes_and_lose_none() {
    print_what_is_expected("testbenches/silicon/concurrent", 1, &[&["--engine", "golden"], &[]]);
}

#[test]
fn what_only_heddle_refuses_fails_the_run_by_name() {
    let folder = Folder::new();
    folder.nvcc(repository("tests/cli/sources/refused.cu"), SHARED);
    let options = ["exec", "program", "--config", "tiny", "--sanitize", "--json", "--"];
    for (wish, name, code) in [
        ("other-process", "`cudaIpcGetMemHandle` is not supported", "cudaErrorNotSupported\n"),
        ("compressed", "a compressed texture", "cudaErrorNotSupported\n"),
        ("wide", "a side of more than", "cudaErrorNotSupported\n"),
        ("cluster", "cluster", "cudaErrorNotSupported\n"),
        ("required-cluster", "cluster", "cudaErrorNotSupported\n"),
        ("read-only", "cudaHostRegisterReadOnly", "cudaErrorNotSupported\n"),
        ("more-shared", "65536 bytes of dynamic shared", "cudaErrorInvalidValue\n"),
        ("block", "1024", "cudaErrorInvalidValue\n"),
        ("own-address", "cudaHostGetDevicePointer", "cudaErrorIllegalAddress\n"),
        ("large", "a card has room", "cudaErrorIllegalAddress\n"),
        ("chatter", "cudaLimitPrintfFifoSize", "cudaSuccess\n"),
        ("table", "PyTorch, CuPy", ""),
    ] {
        let json = folder.heddle(&[&options[..], &[wish]].concat()).fails(2, &[name]).json();
        assert!(
            json["ok"] == false && json["exit_status"] == 0 && json["stdout"] == code,
            "{json}"
        );
        assert!(json["error"]["kind"] == "refused", "{json}");
        assert!(json["error"]["message"].as_str().unwrap().contains(name), "{json}");
    }
}

/// Has `exec` build each program with the flags of its first line, which may give Heddle's options too.
fn print_what_is_expected_on_both_engines(programs: &str, count: usize) {
    let sources = programs_in(programs);
    assert_eq!(sources.len(), count);
    for source in sources {
        let (folder, text) = (Folder::new(), fs::read_to_string(&source).unwrap());
        let words = |start| text.strip_prefix(start).and_then(|it| it.lines().next()).into_iter();
        let [flags, options] = ["// nvcc: ", "// heddle: "]
            .map(|start| Vec::from_iter(words(start).flat_map(str::split_whitespace)));
        let built = ["exec", source.to_str().unwrap(), "-w", "-o", "program", "--engine=golden"];
        for command in [[&built, &flags[..]].concat(), vec!["exec", "program", "--lockstep"]] {
            let finished = folder.heddle(&[&command[..], &options].concat()).fails(0, &[]);
            let expected = fs::read_to_string(source.with_extension("stdout")).unwrap();
            assert_eq!(finished.stdout, expected, "{source:?} {command:?}: {}", finished.stderr);
        }
    }
}

#[test]
fn streams_graphs_linking_and_the_driver_answer_as_on_the_card() {
    print_what_is_expected_on_both_engines("testbenches/silicon/api", 14);
}

#[full_test]
fn every_form_of_those_and_of_textures_and_newer_ptx_answers_as_on_the_card() {
    print_what_is_expected_on_both_engines("testbenches/silicon/further", 8);
}

#[test]
fn what_the_gpu_writes_to_the_programs_own_memory_is_there_in_time() {
    let folder = Folder::new();
    folder.nvcc(repository("tests/cli/sources/in_time.cu"), SHARED);
    let finished = folder.heddle(&["exec", "program", "--engine", "golden"]).succeeds();
    assert_eq!(finished.stdout, "late: 0 copies, 0 stores, 0 messages\n");
}

/// A first line `// heddle: OPTIONS` gives what a program needs. The sanitizer runs only on `golden`.
#[test]
fn programs_that_catch_shortcuts_print_what_they_did_on_the_card() {
    let sources = programs_in("testbenches/silicon/defaults");
    assert!(sources.len() >= 10);
    for source in sources {
        let text = fs::read_to_string(&source).unwrap();
        let options = text.lines().next().and_then(|line| line.strip_prefix("// heddle: "));
        let options = Vec::from_iter(options.unwrap_or_default().split_whitespace());
        let [golden, rtl] = ["golden", "rtl"].map(|it| [&["--engine", it], &options[..]].concat());
        let machines: &[&[&str]] =
            if options.contains(&"--sanitize") { &[&golden] } else { &[&golden, &rtl] };
        prints_what_is_expected(&source, machines);
    }
}

#[full_test]
fn thrust_and_cub_give_the_cards_results() {
    let machines: [&[&str]; 2] = [&["--engine", "golden"], &["--lockstep"]];
    prints_what_is_expected(repository(ALGORITHMS).as_ref(), &machines);
}

#[test]
fn a_program_keeps_its_arguments_input_and_exit_status() {
    let folder = Folder::new();
    folder.nvcc(repository("tests/cli/sources/process.cu"), SHARED);
    let command = |arguments: &[&str]| {
        folder.command(&[&["exec", "program", "--config", "tiny"], arguments].concat())
    };
    let exec = |arguments: &[&str]| Finished::of(&mut command(arguments));

    let echo = exec(&["--", "echo", "a b", "--json", "$(x)", "", "--"]).succeeds();
    assert_eq!(echo.stdout, format!("[a b][--json][$(x)][][--]{GREETING}"));
    let input = File::open(folder.write("input", "40").path("input")).unwrap();
    let read = Finished::of(command(&["--", "read"]).stdin(input)).succeeds();
    assert_eq!(read.stdout, "hello 40\nhello 41\n");
    exec(&["--", "status", "77"]).fails(77, &[]);
    exec(&["--", "touch"]).fails(139, &["SIGSEGV", "cudaMalloc"]);
    assert_eq!(exec(&["--", "fork"]).fails(0, &["forked after"]).stdout, "hello 3\nhello 4\n");

    let json = exec(&["--json", "--", "status", "5"]).fails(5, &[]).json();
    assert!(json["ok"] == false && json["exit_status"] == 5 && json["stdout"] == GREETING);
    assert!(json["launches"][0]["cycles"].as_u64().unwrap() > 0, "{json}");

    // What goes wrong on the GPU is explained, and the program gets CUDA's code.
    let null = exec(&["--", "null"]).fails(0, &["null", "process.cu:16"]);
    assert_eq!(null.stdout, "cudaErrorIllegalAddress\n");
    let assertion = exec(&["--", "assert"]).fails(0, &["process.cu:14", "`n > 0` failed"]);
    assert!(assertion.stdout == "cudaErrorAssert\n" && assertion.stderr.lines().count() == 1);
    let spin = exec(&["--max-cycles", "5000", "--", "spin"]).fails(1, &["--max-cycles"]);
    assert_eq!(spin.stdout, "cudaErrorLaunchTimeout\n");

    let sanitized = exec(&["--sanitize", "--", "null"]).fails(1, &["null"]);
    assert!(!sanitized.stderr.contains("found nothing"), "{sanitized:?}");
    // The kernel stores the 0 that was there as it began, after the host has stored a 5.
    assert_eq!(exec(&["--engine", "golden", "--", "restore"]).succeeds().stdout, "0\n");
    assert_eq!(exec(&["--engine", "golden", "--", "answer"]).succeeds().stdout, "0\n");

    // Device memory needs no room in a folder, but a limit on the size of files holds for it too.
    let line = "ulimit -f 131072; exec \"$0\" exec program --engine golden -- large";
    let mut limited = Command::new("sh");
    limited.args(["-c", line, env!("CARGO_BIN_EXE_heddle")]).current_dir(folder.path(""));
    let limited = Finished::of(&mut limited).fails(0, &["out of device memory", "ulimit -f"]);
    assert_eq!(limited.stdout, format!("cudaErrorMemoryAllocation\n{GREETING}"));

    folder.script("both", "./program; echo 7 | ./program read; ./program >/dev/null &");
    let both = folder.heddle(&["exec", "both", "--engine", "golden", "--json"]).succeeds().json();
    assert_eq!(both["stdout"], format!("{GREETING}hello 7\nhello 8\n"));
    assert_eq!(both["launches"].as_array().unwrap().len(), 3);

    let described = exec(&["--set", "sms=3", "--", "describe"]).succeeds().stdout;
    let Config { warps, shared_bytes, .. } = Config::tiny();
    let (threads, blocks) = (32 * warps, warps / 2);
    let rest = format!("{shared_bytes} bytes, {blocks} blocks, a block of {threads}");
    assert_eq!(described, format!("Heddle: 3 SMs, {threads} threads, {rest}\n"));

    let timed = exec(&["--json", "--", "time"]).succeeds().json();
    let milliseconds: f64 = timed["stdout"].as_str().unwrap().parse().unwrap();
    let cycles = milliseconds * 1000.0 * Config::tiny().clock_mhz as f64;
    assert_eq!(cycles.round(), timed["launches"][0]["cycles"].as_f64().unwrap());

    let watched = exec(&["--wave", "a.vcd", "--profile", "--html", "a.html"]);
    assert_eq!(watched.fails(0, &["greet", "process.cu:13"]).stdout, GREETING);
    assert!(folder.read("a.vcd").contains("$enddefinitions"));
    assert!(folder.read("a.html").contains("greet"));
    exec(&["--wave", "program"]).fails(2, &["program"]);
    exec(&["-O2"]).fails(2, &["`-O2`", "after `--`"]);
}

#[test]
fn source_is_built_with_its_flags_whatever_its_name() {
    let (folder, name) = (Folder::new(), "my $(touch x) 'é.CU");
    let source = fs::read_to_string(repository("tests/cli/sources/process.cu")).unwrap();
    folder.write(name, format!("\u{feff}{}", source.replace('\n', "\r\n")));
    let flags = ["-DGREETING=__func__", "--engine", "golden", "-G", "--std", "c++20"];
    let finished = folder.heddle(&[&["exec", name], &flags[..]].concat()).succeeds();
    assert!(finished.stdout == "greet 0\ngreet 1\n" && !folder.path("x").exists());
}

#[test]
fn any_folder_serves_for_sources_temporary_files_and_the_executable() {
    let (folder, odd) = (Folder::new(), "a \"b\" $(touch x) `c` é:d");
    let (work, temporary) = (folder.path(odd), folder.path(format!("{odd} {}", "t".repeat(120))));
    [&work.join("in$c"), &temporary].iter().for_each(|it| fs::create_dir_all(it).unwrap());
    let write = |name: &str, text: &str| fs::write(work.join(name), text).unwrap();
    write("in$c/n.h", "#define N 4\n");
    write("more$x.cpp", "#include <n.h>\nint more() { return N; }\n");
    write("k.cu", "__global__ void k(int* p) { *p = 1; }\n");
    write(
        "a.cu",
        "#include \"k.cu\"\nint more();\nint main() { k<<<1, 1>>>(0); return more(); }\n",
    );
    let heddle = |arguments: &[&str]| {
        let mut command = folder.command(arguments);
        Finished::of(command.current_dir(&work).env("TMPDIR", &temporary).env_remove("HEDDLE_CUDA"))
    };
    let place = format!("{odd}/k.cu:1");
    heddle(&["exec", "a.cu", "more$x.cpp", "-Iin$c", "-o", "m$ne", "--engine", "golden"])
        .fails(4, &[&place]);
    heddle(&["exec", "m$ne", "--engine", "golden"]).fails(4, &[&place]);
    heddle(&["compile", "k.cu", "--out", "k.ptx"]).succeeds();
    assert!(fs::read_to_string(work.join("k.ptx")).unwrap().contains(" \"k.cu\""));
    assert!(!work.join("x").exists() && fs::read_dir(&temporary).unwrap().next().is_none());

    heddle(&["exec", "a.cu", "-o=./a.cu", "--engine", "golden"]).fails(2, &["would overwrite"]);
    heddle(&["exec", "a.cu", "-c", "--engine", "golden"]).fails(2, &["`-c`", "no program"]);
}

#[test]
fn the_recorded_options_of_ptxas_are_followed_or_refused() {
    let folder = Folder::new();
    let source = "__global__ void k(volatile int* p) {
        int r[32];
        for (int i = 0; i < 32; i++) r[i] = p[i];
        for (int i = 0; i < 32; i++) p[i] = r[31 - i];
    }
    int main() {
        cudaFuncAttributes kernel;
        return cudaFuncGetAttributes(&kernel, k) == cudaSuccess && kernel.numRegs > 24;
    }";
    let exec =
        |flag| folder.write("a.cu", source).heddle(&["exec", "a.cu", "--engine=golden", flag]);
    exec("-maxrregcount=60").fails(1, &[]);
    exec("-maxrregcount=24").succeeds();
    exec("-Xptxas=-maxntid=32").fails(2, &["`maxntid`"]);
}

#[test]
fn a_program_with_no_kernel_needs_no_ptx() {
    let folder = Folder::new();
    let source =
        "#include <cuda_runtime.h>\nint main() { int n; cudaGetDeviceCount(&n); return n + 6; }";
    folder.write("count.cpp", source).nvcc("count.cpp", SHARED);
    folder.heddle(&["exec", "program", "--engine", "golden"]).fails(7, &[]);
}

#[test]
fn what_cannot_run_is_refused_with_the_remedy() {
    let folder = Folder::new();
    folder.write("a.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n");
    let remedy = "nvcc -arch=compute_75 -cudart shared";
    folder.nvcc("a.cu", "-arch=compute_75");
    folder.heddle(&["exec", "program"]).fails(2, &["statically", remedy]);
    folder.nvcc("a.cu", "-gencode=arch=compute_75,code=sm_75 -cudart shared");
    folder.heddle(&["exec", "program"]).fails(2, &["no PTX", remedy]);

    let program = fs::read(folder.path("program")).unwrap();
    folder.write("cut", &program[..1000]).heddle(&["exec", "cut"]).fails(2, &["damaged"]);
    folder.heddle(&["exec", "job.toml"]).fails(2, &["heddle run"]);
    folder.heddle(&["exec", "absent.cu"]).fails(2, &["absent.cu"]);
    let mut command = folder.command(&["exec", "a.cu"]);
    command.env("PATH", "").env("XDG_CACHE_HOME", folder.path("empty"));
    Finished::of(&mut command).fails(2, &["heddle install-nvcc"]);
    folder.edit("a.cu", "k<<<", "q<<<").heddle(&["exec", "a.cu"]).fails(2, &["a.cu(2)", "\"q\""]);
}
