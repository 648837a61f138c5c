//! Jobs that are right, however they were typed and saved.

use std::process::Stdio;

use heddle_gpu::{Array, ElementType};

use crate::support::{Finished, Folder, repository, words};

#[test]
fn a_run_ends_with_a_row_for_each_launch() {
    let text = Folder::new().run(&[]).succeeds().stdout;
    let [row, heading] = [0, 1].map(|back| text.lines().nth_back(back).unwrap());
    assert!(
        ["cycles", "IPC", "occupancy", "result"].iter().all(|it| heading.contains(it)),
        "{text}"
    );
    assert!(row.starts_with("1  triple") && row.ends_with("pass"), "{text}");
}

#[test]
fn json_has_the_promised_keys() {
    let json = Folder::new().run(&["--json"]).succeeds().json();
    assert!(json["build_seconds"].is_f64() && json["simulate_seconds"].is_f64());
    let launch = &json["launches"][0];
    assert_eq!((&json["ok"], &launch["kernel"]), (&true.into(), &"triple".into()));
    let issued = launch["warp_instructions"].as_u64().unwrap();
    assert_eq!(launch["thread_instructions"], 4 * issued);
    assert_eq!(launch["counters"]["threads_per_instruction"], 4.0);
    assert!(launch.get("cycles").is_some());
}

#[test]
fn out_keeps_every_buffers_type_and_shape() {
    let folder = Folder::new();
    folder.edit("job.toml", "[buffers]", "[buffers]\n\"a.b\" = { type = \"f16\", count = 0 }");
    folder.run(&["--out", "new/folder"]).succeeds();
    let saved = |name: &str| Array::read(&folder.path(format!("new/folder/{name}.npy"))).unwrap();
    assert_eq!(saved("in"), words(&[2, 4], 1..=8));
    assert_eq!(saved("out"), words(&[8], (1..=8).map(|each| 3 * each)));
    assert_eq!(saved("a.b"), Array::new(ElementType::F16, &[0], Vec::new()).unwrap());
}

#[test]
fn files_as_windows_saves_them_work() {
    let utf8 = |text: &str| text.as_bytes().to_vec();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    for encode in [&utf8 as &dyn Fn(&str) -> Vec<u8>, &utf16] {
        let folder = Folder::new();
        folder.write("machine.toml", "base = \"tiny\"\n");
        for (name, comment) in [("job.toml", "#"), ("machine.toml", "#"), ("triple.ptx", "//")] {
            let text = format!("\u{feff}{comment} Größe × 3 行列\n{}", folder.read(name));
            folder.write(name, encode(&text.replace('\n', "\r\n")));
        }
        let json = folder.run(&["--config", "machine.toml", "--json"]).succeeds().json();
        assert_eq!(
            (&json["config"]["lanes"], &json["buffers"][1]["wrong"]),
            (&4.into(), &0.into())
        );
    }
}

#[test]
fn a_dimension_may_be_a_bare_number() {
    Folder::new().edit("job.toml", "[2]", "2").edit("job.toml", "[4]", "0x4").run(&[]).succeeds();
}

#[test]
fn a_tolerance_widens_the_comparison_by_no_more_than_it_says() {
    let folder = Folder::new();
    words(&[8], (1..=8).map(|each| 3 * each + 2)).write(&folder.path("out.expect.npy")).unwrap();
    folder.edit("job.toml", "count = 8", "count = 8, atol = 2").run(&[]).succeeds();
    folder.edit("job.toml", "atol = 2", "atol = 1.5").run(&[]).fails(1, &["8 of 8"]);
}

#[test]
fn structs_symbols_and_pointers_reach_an_assembly_kernel() {
    let assembly = "
        .constant table, 32
        .global cell, 4
        .u32 99
        .global link, 8
        .pointer cell
        .kernel k
        .param small, u8
        .param fields, b128
            mov r0, c[fields + 8]
            mov r1, c[fields]
            mov r2, c[table + 4]
            mov r3, c[fields + 12]
            mov r4, c[global_segment]
            ld.global.b64 r4, [r4 + link]
            ld.global r4, [r4]
            isub r5, r5, r3             // both pointers have the same high half
            isetp.ne p0, r3, 0          // which is not zero
            mov r3, c[small]
            st.global [r0], r1
            st.global [r0 + 4], r2
            st.global [r0 + 8], r3
            st.global [r0 + 12], r4
            @p0 st.global [r0 + 16], r5
            exit";
    let job = r#"
        module = "k.hasm"
        buffers.out = { file = "in.npy", expect = "out.expect.npy" }
        symbols.table = { file = "in.npy" }
        [[launch]]
        kernel = "k"
        grid = 1
        block = 1
        args = [-1, [{ u8 = 1 }, { s16 = -2 }, { ptr = "out" }]]"#;
    let folder = Folder::new();
    let expected = words(&[8], [0xfffe_0001, 2, 0xff, 99, 0, 6, 7, 8]);
    expected.write(&folder.path("out.expect.npy")).unwrap();
    folder.write("k.hasm", assembly).write("job.toml", job).run(&[]).succeeds();
}

#[test]
fn every_example_job_passes_on_the_golden_model() {
    let examples = std::fs::read_dir(repository("examples")).unwrap();
    let jobs = examples.map(|example| example.unwrap().path().join("job.toml"));
    // The debugger's example has a bug to find.
    let is_right = |job: &std::path::PathBuf| job.exists() && !job.ends_with("debug/job.toml");
    let jobs: Vec<_> = jobs.filter(is_right).collect();
    assert!(jobs.len() >= 2);
    for job in jobs {
        let command = ["run", job.to_str().unwrap(), "--engine", "golden"];
        assert!(Folder::new().heddle(&command).succeeds().stdout.ends_with("pass\n"));
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = Folder::new();
    Finished::of(folder.command(&["disasm", "triple.ptx"]).stdout(Stdio::from(writer))).succeeds();
}

#[test]
fn injected_bits_are_corrected_or_reported() {
    let job = repository("examples/matmul/job.toml");
    let run = |options: &[&str]| {
        Folder::new().heddle(&[&["run", &job, "--inject", "1"], options].concat())
    };
    let json = run(&["--inject-rate", "0.5", "--json"]).succeeds().json();
    let corrected = &json["launches"][0]["counters"]["ecc_corrections"];
    assert!(json["injected"].as_u64() > Some(1000) && corrected.as_u64() > Some(0), "{json}");
    run(&["--inject-rate", "0.5", "--inject-bits", "2"]).fails(1, &["uncorrectable error in"]);
    run(&["--inject-rate", "2"]).fails(2, &["from 0 to 1"]);
    run(&["--engine", "golden"]).fails(2, &["needs the `rtl` engine"]);
}
