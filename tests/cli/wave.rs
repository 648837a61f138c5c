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
        Command::ChangeString(code, text) if code == variable.code => Some((time, text)),
        _ => None,
    };
    Some((variable.size, parser.filter_map(change).collect()))
}

fn cycles(vcd: &str) -> Vec<(u64, u64)> {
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
        layout.lines().filter(|line| !line.starts_with(['@', '-'])).map(str::to_owned).collect()
    };
    let row = |path: &str| match variable(&format!("{header}\n"), path).expect(path).0 {
        1 => path.to_owned(),
        width => format!("{path}[{}:0]", width - 1),
    };
    let added = surfer.lines().filter_map(|line| line.strip_prefix("variable_add "));
    assert_eq!(rows(&gtkwave), added.map(row).collect::<Vec<_>>());
    // The clock and its count, 24 for each partition, and the load/store unit's.
    assert_eq!(rows(&gtkwave).len(), 2 + 2 * 24 + 11);
    assert_eq!(rows(&fst_gtkwave), rows(&gtkwave.replace("$label", "$label[447:0]")));
    let ascii = "item_focus aag\nitem_set_format ASCII\nitem_unfocus\n";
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
    assert!(layout.contains("partition1.trace_issue_pc") && !layout.contains("partition0"));
}

#[test]
fn bad_wave_options_are_explained_and_spare_an_earlier_waveform() {
    let folder = Folder::new();
    folder.write("a.vcd", "earlier");
    for (option, value, explanation) in [
        ("--wave-cycles", "7", "like `1000..1200`"),
        ("--wave-cycles", "7..7", "B is left out"),
        ("--wave-launch", "3", "1 to 2"),
        ("--wave-scope", "sm0.partiton0", "the nearest is `sm0.partition0`"),
    ] {
        run(&folder, &["--wave", "a.vcd", option, value]).fails(2, &[explanation]);
    }
    assert_eq!(folder.read("a.vcd"), "earlier");
}
