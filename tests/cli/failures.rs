//! A run that finds a failure ends with status 1, and says where to look.

use serde_json::json;

use crate::support::Folder;

#[test]
fn a_wrong_result_lists_its_first_differences_and_their_launch() {
    let folder = Folder::new();
    let second =
        "[[launch]]\nkernel = \"triple\"\ngrid = 1\nblock = 2\nargs = [\"in\", \"out\", 1]\n";
    folder.write("job.toml", folder.read("job.toml") + second);
    let parts = [
        "buffer `out`: 2 of 8 elements wrong",
        "out[1] is 9 (0x00000009), expected 6 (0x00000006); written by launch 2 `triple`",
    ];
    let json = folder.run(&["--json", "--out", "saved"]).fails(1, &parts).json();
    assert_eq!(json["error"]["kind"], "wrong_result");
    assert_eq!([0, 1].map(|launch| &json["launches"][launch]["result"]), ["pass", "wrong"]);
    assert!(folder.path("saved/out.npy").exists());
}

#[test]
fn an_element_that_nothing_wrote_is_called_so() {
    let parts = ["4 of 8 elements wrong", "out[4] is 0", "no launch changed it"];
    let finished = Folder::new().edit("job.toml", "[2]", "[1]").run(&[]).fails(1, &parts);
    assert!(finished.stdout.trim_end().ends_with("wrong"), "{finished:#?}");
}

#[test]
fn a_fault_names_the_block_the_thread_and_both_source_lines() {
    // Thread 2 of block 1 is the first to read past the line that holds the last buffer.
    let folder = Folder::new();
    folder.edit("job.toml", "\"in\", \"out\", 0", "\"out\", \"in\", 26");
    let parts = [
        "illegal address",
        "kernel `triple`, block (1, 0, 0), thread (2, 0, 0)",
        "at triple.cu:7",
        "at triple.ptx:20",
    ];
    let error = &folder.run(&["--json"]).fails(1, &parts).json()["error"];
    assert_eq!((&error["kind"], &error["thread"]), (&json!("illegal_address"), &json!([2, 0, 0])));
    assert_eq!((&error["line"], &error["source_line"]), (&json!(20), &json!(7)));
}

#[test]
fn a_null_pointer_a_misaligned_access_and_a_trap_are_told_apart() {
    for (file, old, new, part) in [
        ("job.toml", "[\"in\",", "[0,", "null pointer"),
        ("triple.ptx", "[%rd1]", "[%rd1+2]", "misaligned address"),
        ("triple.ptx", "ld.global.u32 %r3, [%rd1]", "trap", "trap in kernel"),
    ] {
        let parts = [part, "thread (0, 0, 0)", "triple.cu:7", "triple.ptx:20"];
        Folder::new().edit(file, old, new).run(&[]).fails(1, &parts);
    }
}

#[test]
fn an_endless_kernel_stops_and_says_where_each_warp_is() {
    let folder = Folder::new();
    folder.edit("triple.ptx", "ret;", "again: bra again;");
    let parts = [
        "cycle limit of 1000",
        "block (0, 0, 0), warp 0: running",
        "triple.ptx:25",
        "--max-cycles",
    ];
    let json = folder.run(&["--max-cycles", "1000", "--json"]).fails(1, &parts).json();
    assert_eq!(json["launches"][0]["result"], "cycle_limit");
    assert_eq!(json["error"]["warps"][0]["mask"], 0xf);
}
