//! The profiler's verdicts, on kernels that are each written to meet one limit.

use serde_json::Value;

use crate::support::Folder;

/// A kernel that runs `body` so many times. `r1` is the address of the thread's word of a buffer of
/// zeros, and `r2` that of its word of shared memory.
struct Kernel {
    blocks: u32,
    threads: u32,
    rounds: u32,
    body: String,
}

/// Marks the instructions that a verdict may blame. In a body, `!` stands for it, and `;` ends a line.
const BLAMED: &str = "// blamed";

fn kernel([blocks, threads, rounds]: [u32; 3], body: &str) -> Kernel {
    Kernel { blocks, threads, rounds, body: body.replace('!', BLAMED).replace(';', "\n") }
}

/// Plenty of warps, that each run `instruction` four times a round.
fn saturating(rounds: u32, instruction: &str) -> Kernel {
    let each = [8, 10, 12, 14].map(|it| instruction.replace("DEST", &format!("r{it}")) + " !;");
    kernel([2, 512, rounds], &each.concat())
}

/// The profile of a launch of each kernel on `fermi`, with a short latency and these settings.
fn profile(kernels: &[&Kernel], settings: &[&str]) -> Vec<Value> {
    let mut assembly = String::new();
    let mut job =
        "module = 'k.hasm' \n buffers.data = { type = 'u32', count = 65536 } \n".to_owned();
    for (number, Kernel { blocks, threads, rounds, body }) in kernels.iter().enumerate() {
        assembly += &format!(
            ".kernel k{number} \n .param data, ptr \n .shared 2048 \n s2r r0, thread \n \
             shl r2, r0, 2 \n iadd r1, r2, c[data] \n mov r3, {rounds} \n mov r4, 0 \n mov r5, 0 \n \
             again: \n {body} \n iadd r3, r3, -1 \n isetp.ne p0, r3, rz \n @p0 bra again \n exit \n"
        );
        job += &format!(
            "[[launch]] \n kernel = 'k{number}' \n grid = {blocks} \n \
             block = {threads} \n args = ['data'] \n"
        );
    }
    let folder = Folder::new();
    folder.write("k.hasm", assembly).write("job.toml", job);
    let settings = ["memory_latency=100", "link_latency=0"]
        .iter()
        .chain(settings)
        .flat_map(|&it| ["--set", it]);
    let command = Vec::from_iter(["profile", "job.toml", "--json"].into_iter().chain(settings));
    folder.heddle(&command).succeeds().json()["launches"].as_array().unwrap().clone()
}

/// Requires each kernel's cause, and the marked line if it has one.
#[track_caller]
fn verdicts(cases: &[(&str, Kernel)], settings: &[&str]) -> Vec<Value> {
    let launches = profile(&Vec::from_iter(cases.iter().map(|it| &it.1)), settings);
    for ((cause, kernel), launch) in cases.iter().zip(&launches) {
        let (verdict, advice) = (&launch["bottleneck"], &launch["advice"]);
        assert!(verdict["cause"] == *cause && *verdict == advice[0], "{cause}: {advice:#}");
        let lines = launch["lines"].as_array().unwrap();
        let line = lines.iter().find(|it| it["line"] == verdict["line"]);
        let is_blamed = line.is_some_and(|it| it["text"].as_str().unwrap().contains(BLAMED));
        assert_eq!(is_blamed, kernel.body.contains(BLAMED), "{verdict}");
    }
    launches
}

#[test]
fn a_saturated_unit_is_the_bottleneck_and_ipc_stays_within_its_peak() {
    let cases = [
        ("integer", saturating(8, "imad DEST, r4, r5, r4")),
        ("fp32", saturating(8, "fmul DEST, r4, r5")),
        ("fp64", saturating(4, "dmul DEST, r4, r4")),
        ("special", saturating(2, "rsq DEST, r4")),
        ("convert", saturating(4, "i2f DEST, r4")),
        ("memory_busy", saturating(8, "ld.shared DEST, [r2]")),
        (
            "fp32",
            kernel(
                [2, 512, 16],
                "fmul r8, r4, r5 !; fmul r9, r4, r5 !; fmul r10, r4, r5 !; ld.shared r11, [r2]",
            ),
        ),
    ];
    let launches = verdicts(&cases, &[]);
    let ipc = |launch: &Value| ["ipc", "peak_ipc"].map(|key| launch[key].as_f64().unwrap());
    assert!(launches.iter().map(ipc).all(|[ipc, peak]| ipc <= peak && peak <= 2.0));
    // Loads and branches need no lanes, so the last kernel issues more than the lanes take.
    assert!(ipc(&launches[6])[0] > 1.0 && ipc(&launches[3])[1] < 0.5);
}

#[test]
fn atomics_are_the_bottleneck_whether_they_queue_or_are_awaited() {
    let cases = [
        ("atomics", kernel([1, 256, 2], "ld.shared r8, [r2]; atom.shared.add r9, [r4], r5 !")),
        ("atomics", kernel([1, 256, 16], "ld.shared r8, [r2]; atom.global.add r9, [r1], r5 !")),
        ("atomics", kernel([2, 1, 20], &"atom.global.add r5, [r1], r5 !;".repeat(8))),
    ];
    assert_eq!(verdicts(&cases, &[])[0]["atomics"], 512);
}

#[test]
fn with_idle_units_the_longest_wait_is_the_bottleneck() {
    let chain = "rsq r4, r4; fmul r4, r4, r4 !; fmul r4, r4, r4;".repeat(3) + "nop; nop;";
    let first_warp_only =
        format!("isetp.ge p1, r0, 32; @p1 bra skip; {} skip:", chain.replace('!', ""));
    let cases = [
        ("latency", kernel([1, 64, 20], "ld.global r4, [r1] !; iadd r1, r1, r4; iadd r1, r1, 256")),
        ("dependency", kernel([1, 64, 20], &chain)),
        ("barrier", kernel([1, 256, 20], &format!("{first_warp_only}; bar 0 !"))),
        (
            "fetch",
            kernel(
                [1, 64, 30],
                "bra a !; a: bra b !; b: bra d !; d: bra e !; e: bra f !; f: bra g !; g:",
            ),
        ),
    ];
    verdicts(&cases, &[]);
}

#[test]
fn a_launch_with_too_little_work_is_told_so() {
    let cases = [
        ("short_launch", kernel([2, 64, 1], "nop")),
        ("small_grid", kernel([2, 32, 100], "nop")),
        ("small_grid", kernel([1, 64, 100], "nop")),
    ];
    let launches = verdicts(&cases, &["sms=2"]);
    let titles = [1, 2].map(|launch| &launches[launch]["bottleneck"]["title"]);
    assert_eq!(titles, ["too few warps", "too few blocks"]);
}

#[test]
fn a_stream_of_misses_is_limited_by_dram_or_by_the_requests_in_flight() {
    let stream = || {
        kernel([1, 512, 16], "ld.global r8, [r1] !; ld.global r9, [r1 + 2048] !; iadd r1, r1, 4096")
    };
    verdicts(&[("dram", stream())], &["memory_bandwidth=10000"]);
    verdicts(&[("memory_requests", stream())], &["l1_misses=8"]);
}

#[test]
fn waste_is_the_bottleneck_only_if_it_fills_the_limiting_unit() {
    let conflict = "shl r6, r0, 7; lop3 r6, r6, 2047, rz, 0xc0; ld.shared r8, [r6]";
    let cases = [
        ("bank_conflict", kernel([2, 512, 8], &format!("{conflict} !"))),
        (
            "special",
            kernel(
                [2, 512, 2],
                &format!("{conflict}; {}", saturating(1, "rsq DEST, r4").body.repeat(2)),
            ),
        ),
    ];
    assert_eq!(verdicts(&cases, &[])[1]["advice"][1]["cause"], "bank_conflict");
}
