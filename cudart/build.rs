//! Builds the shim once for each version of the library, with the C compiler that links Rust.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=shim");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let write = |name: &str, text: String| fs::write(out.join(name), text).expect("it is writable");
    let names = include_str!("shim/forwarded.txt").split_whitespace();
    write("forwarded.h", names.map(|name| format!("FORWARD({name})\n")).collect());

    let source = env::current_dir().expect("cargo sets it").join("shim/shim.c");
    for (name, version) in [("libcudart.so.12", 12), ("libcudart.so.13", 13), ("libcuda.so.1", 0)] {
        write("exports", format!("{name} {{ global: cu*; __cuda*; local: *; }};"));
        let mut compiler = cc::Build::new().opt_level(1).debug(false).get_compiler().to_command();
        compiler.current_dir(&out).arg(&source).args(["-I.", "-shared", "-pthread", "-s"]);
        compiler.args([format!("-DVERSION={version}"), format!("-Wl,-soname,{name}")]);
        compiler.args(["-Wl,--version-script=exports,-z,nodelete", "-o", name]);
        assert!(compiler.status().is_ok_and(|status| status.success()), "{compiler:?} failed");
    }
}
