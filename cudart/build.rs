//! Builds the libraries that a program loads, with the C compiler that links Rust.

use std::path::PathBuf;
use std::{env, fs};

/// Each library's name and source, and the version of the runtime that it stands in for, if it does.
const LIBRARIES: [(&str, &str, u32); 4] = [
    ("libheddle.so", "link.c", 0),
    ("libcuda.so.1", "driver.c", 0),
    ("libcudart.so.12", "runtime.c", 12),
    ("libcudart.so.13", "runtime.c", 13),
];

/// A line of `driver.h` for each revision of a call such as `cuMemAlloc:2000,3020`.
fn revisions(call: &str) -> impl Iterator<Item = String> {
    let (base, versions) = call.split_once(':').expect("each call has its versions");
    (1..).zip(versions.split(',')).map(move |(revision, version)| match revision {
        1 => format!("CALL({base}, {base}, {version})\n"),
        _ => format!("CALL({base}, {base}_v{revision}, {version})\n"),
    })
}

fn main() {
    println!("cargo::rerun-if-changed=shim");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let write = |name: &str, text: String| fs::write(out.join(name), text).expect("it is writable");
    let names = include_str!("shim/runtime.txt").split_whitespace();
    write("runtime.h", names.map(|name| format!("FORWARD({name})\n")).collect());
    write(
        "driver.h",
        include_str!("shim/driver.txt").split_whitespace().flat_map(revisions).collect(),
    );

    let sources = env::current_dir().expect("cargo sets it").join("shim");
    for (name, source, version) in LIBRARIES {
        // Only the runtime's symbols have a version, which is the library's name.
        let node = if version > 0 { name } else { "" };
        write("exports", format!("{node} {{ global: cu*; __cuda*; heddle_*; local: *; }};"));
        let mut compiler = cc::Build::new().opt_level(0).debug(false).get_compiler().to_command();
        compiler.current_dir(&out).arg(sources.join(source));
        compiler.args(["-I.", "-shared", "-pthread", "-s", "-Wno-missing-field-initializers"]);
        compiler.args([format!("-DVERSION={version}"), format!("-Wl,-soname,{name}")]);
        compiler.args(["-Wl,--version-script=exports,-Bsymbolic,-z,nodelete", "-o", name]);
        if source != "link.c" {
            compiler.args(["-L.", "-lheddle", "-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"]);
        }
        assert!(compiler.status().is_ok_and(|status| status.success()), "{compiler:?} failed");
    }
}
