//! Waveforms of a job, and their layouts.

use vcd::Command;

use crate::support::{Finished, Folder, JOB};

/// A job of two launches on a small machine.
fn run(folder: &Folder, options: &[&str]) -> Finished {
    let launch = &JOB[JOB.find("[[launch]]").unwrap()..];
    let machine = ["--config", "tiny", "--set", "memory_latency=4", "--set", "partitions=2"];
    folder.write("job.toml", [JOB, launch].concat());
    folder.heddle(&[&["run", "job.toml"], &machine[..], options].concat())
}

/// A variable's width, and its values with their times; none if the file lacks it.
fn variable(vcd: &str, path: &str) -> Option<(u32, Vec<(u64, String)>)> {
    let mut parser = vcd::Parser::new(vcd.as_bytes());
    let header = parser.parse_header().unwrap();
    let variable = header.find_var(&path.split('.').collect::<Vec<_>>())?;
    let mut time = 0;
    let change = |command: Result<_, _>| match command.unwrap() {
        Command::Timestamp(now) => {
            time = now;
            None
        }
        Command::ChangeVector(code, bits) if code == variable.code => {
            Some((time, bits.to_string()))
        }
        Command::ChangeScalar(code, bit) if code == variable.code => Some((time, bit.to_string())),
        Command::ChangeString(code, text) if code == variable.code => Some((time, text)),
        _ => None,
    };
    Some((variable.size, parser.filter_map(change).collect()))
}

pub fn cycles(vcd: &str) -> Vec<(u64, u64)> {
    let number = |(time, digits): (u64, String)| (time, u64::from_str_radix(&digits, 2).unwrap());
    variable(vcd, "gpu.clk$cycle").unwrap().1.into_iter().map(number).collect()
}

#[test]
fn layouts_name_only_variables_of_the_waveform_and_never_its_file() {
    let (folder, fst) = (Folder::new(), "a b; exit #.fst");
    let [(gtkwave, surfer), (fst_gtkwave, fst_surfer)] = ["a.vcd", fst].map(|name| {
        run(&folder, &["--wave", name]).succeeds();
        (folder.read(&format!("{name}.gtkw")), folder.read(&format!("{name}.sucl")))
    });
    let vcd = folder.read("a.vcd");
    let header = &vcd[..vcd.find("\n#").unwrap()];

    let rows = |layout: &str| -> Vec<String> {
        layout
            .lines()
            .filter(|line| !line.starts_with(['@', '-', '[', '*']))
            .map(str::to_owned)
            .collect()
    };
    let row = |path: &str| match variable(&format!("{header}\n"), path).expect(path).0 {
        1 => path.to_owned(),
        width => format!("{path}[{}:0]", width - 1),
    };
    let added = surfer.lines().filter_map(|line| line.strip_prefix("variable_add "));
    assert_eq!(rows(&gtkwave), added.map(row).collect::<Vec<_>>());
    // The clock and its count; 9 stages and 24 signals for each partition; and the load/store unit's.
    assert_eq!(rows(&gtkwave).len(), 2 + 2 * (9 + 24) + 1 + 11);
    assert_eq!(rows(&fst_gtkwave.replace("[447:0]", "")), rows(&gtkwave));
    let ascii = "item_focus aad\nitem_set_format ASCII\nitem_unfocus\n";
    assert!(fst_surfer.contains(ascii) && !fst_surfer.contains("exit"));

    let (_, issued) =
        variable(&vcd, "gpu.sm0.partition1.route.arithmetic_word_bits$label").unwrap();
    assert!(issued.iter().any(|(_, text)| text.starts_with("ld.global_r")), "{issued:?}");
}

#[test]
fn window_counts_within_each_launch_and_scope_narrows_the_layout() {
    let folder = Folder::new();
    let window = ["--wave", "a.vcd", "--wave-cycles", "20..23"];
    run(&folder, &window).succeeds();
    let both = cycles(&folder.read("a.vcd"));
    assert_eq!(both.iter().map(|it| it.1).collect::<Vec<_>>(), [20, 21, 22, 20, 21, 22]);

    let narrower = ["--wave-launch", "2", "--wave-scope", "gpu.sm0.partition1"];
    run(&folder, &[window, narrower].concat()).succeeds();
    assert_eq!(cycles(&folder.read("a.vcd")), both[3..]);
    assert_eq!(variable(&folder.read("a.vcd"), "gpu.sm0.partition0.trace_issue_pc"), None);
    let layout = folder.read("a.vcd.gtkw");
    assert!(layout.contains("partition1.trace_issue_pc") && !layout.contains("sm0.partition0"));
}

/// The launch and the cycle of an event, and the cycles of its waveform.
fn around(folder: &Folder, finished: Finished) -> (u64, u64, Vec<u64>) {
    let event = &finished.json()["wave_event"];
    let cycles = cycles(&folder.read("a.vcd")).into_iter().map(|it| it.1).collect();
    (event["launch"].as_u64().unwrap(), event["cycle"].as_u64().unwrap(), cycles)
}

#[test]
fn a_line_its_pc_and_a_condition_on_signals_find_the_same_cycle() {
    let folder = Folder::new();
    let listing =
        folder.heddle(&["disasm", "job.toml", "--config", "tiny", "--json"]).succeeds().json();
    let listing = listing["assembly"].as_str().unwrap();
    let load = listing.lines().find(|line| line.contains("ld.global")).unwrap();
    let pc = load.split_once("// ").unwrap().1.split_whitespace().next().unwrap();
    let issue = "gpu.sm0.partition0.trace_issue";

    let when = |event: &str, launch| {
        let window = ["--wave-before", "7", "--wave-after", "2", "--wave-launch", launch, "--json"];
        let options = [&["--wave", "a.vcd", "--wave-when", event][..], &window].concat();
        around(&folder, run(&folder, &options).succeeds())
    };
    assert_eq!(when("triple.cu:7", "2").0, 2);
    let (_, cycle, cycles) = when(&format!("{issue}_valid && {issue}_pc == {pc}"), "1");
    assert_eq!(cycles, Vec::from_iter(cycle - 7..=cycle + 2));
    assert_eq!(when(&format!("pc={pc}"), "1").1, cycle);
    assert_eq!(when("triple.cu:7", "1").1, cycle);

    let vcd = folder.read("a.vcd");
    let time = self::cycles(&vcd)[7].0;
    assert!(folder.read("a.vcd.gtkw").contains(&format!("*-4.000000 {time}\n")));
    let (_, routed) = variable(&vcd, "gpu.partition0$route").unwrap();
    let is_it =
        |it: &(u64, String)| it.0 == time && it.1.starts_with(&format!("w0_{pc}:_ld.global"));
    assert!(routed.iter().any(is_it), "{routed:?}");
}

#[test]
fn an_instruction_passes_through_the_stages_rows_in_order() {
    passes_through_the_stages("register_bits=6");
}

#[test]
fn so_does_an_instruction_of_16_bytes() {
    passes_through_the_stages("register_bits=8");
}

fn passes_through_the_stages(setting: &str) {
    let folder = Folder::new();
    run(&folder, &["--wave", "a.vcd", "--wave-launch", "1", "--set", setting]).succeeds();
    let vcd = folder.read("a.vcd");
    let last_entry = |stage: &str, instruction: &str| {
        let (_, rows) = variable(&vcd, &format!("gpu.{stage}")).unwrap();
        let entry = rows.iter().rfind(|it| it.1.starts_with("w0_") && it.1.contains(instruction));
        entry.unwrap_or_else(|| panic!("{stage}: {rows:?}")).0
    };
    let front = ["fetch", "decode", "issue", "route"].map(|it| format!("partition0${it}"));
    for (instruction, back) in [
        (",_3", ["partition0$collect", "partition0$execute", "partition0$write_back"]),
        (
            "ld.global",
            ["partition0$collect_access", "load_store_unit$pass", "partition0$write_back_late"],
        ),
    ] {
        let stages = front.iter().map(String::as_str).chain(back);
        let times = Vec::from_iter(stages.map(|stage| last_entry(stage, instruction)));
        assert!(times.is_sorted_by(|a, b| a < b), "{instruction}: {times:?}");
    }
}

#[test]
fn a_waveform_of_a_failure_is_written_only_if_there_is_one() {
    let (folder, options) =
        (Folder::new(), ["--wave", "a.vcd", "--wave-when", "failure", "--json"]);
    folder.write("a.vcd", "earlier");
    assert!(run(&folder, &options).succeeds().json()["wave_event"].is_null());
    assert_eq!(folder.read("a.vcd"), "earlier");

    folder.edit("job.toml", "[\"in\",", "[0,");
    let failed = folder.heddle(&[&["run", "job.toml", "--config", "tiny"][..], &options].concat());
    let (launch, cycle, cycles) = around(&folder, failed.fails(1, &["null"]));
    assert!(launch == 1 && cycles.contains(&cycle));
    let (_, faults) = variable(&folder.read("a.vcd"), "gpu.sm0.fault_valid").unwrap();
    assert!(faults.len() > 1, "{faults:?}");
}

#[test]
fn bad_wave_options_are_explained_and_spare_an_earlier_waveform() {
    let folder = Folder::new();
    folder.write("a.vcd", "earlier");
    for (option, value, explanation) in [
        ("--wave-cycles", "7", "like `1000..1200`"),
        ("--wave-cycles", "7..7", "B is left out"),
        ("--wave-launch", "3", "1 to 2"),
        ("--wave-when", "triple.cu:70", "triple.cu"),
        ("--wave-when", "1 + 1", "names a signal"),
        ("--wave-when", "sm0.fault_valud", "sm0.fault_valid"),
        ("--wave-scope", "sm0.partiton0", "the nearest is `sm0.partition0`"),
    ] {
        run(&folder, &["--wave", "a.vcd", option, value]).fails(2, &[explanation]);
    }
    assert_eq!(folder.read("a.vcd"), "earlier");
}
