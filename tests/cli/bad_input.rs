//! Bad input ends with status 2, and a message that says what and where.

use std::fs::File;

use crate::support::{Folder, words};

#[test]
fn a_mistake_in_a_job_is_named_at_its_line() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("module", "modul", &["job.toml:1:1", "unknown key `modul`", "did you mean `module`?"]),
        ("grid", "gird", &["job.toml:9:1", "did you mean `grid`?"]),
        ("expect =", "expected =", &["job.toml:5:", "did you mean `expect`?"]),
        ("[[launch]]", "[launch]", &["job.toml:7:", "double brackets"]),
        ("[[launch]]", "[[launch]", &["job.toml:7:", "not valid TOML"]),
        (
            "[[launch]]",
            "[textures]\nt = { file = 'in.npy', address = 'warp' }\n[[launch]]",
            &["job.toml:8:", "one of: wrap,"],
        ),
        (
            "[[launch]]",
            "[textures]\nt = { file = 'in.npy', filter = 'linear' }\n[[launch]]",
            &["job.toml:8:", "8 or 16 bits"],
        ),
        (
            "[[launch]]",
            "[textures]\nin = { file = 'in.npy' }\n[[launch]]",
            &["job.toml:8:", "already names a buffer"],
        ),
        (
            "[[launch]]",
            "[textures]\nt = { filter = 'linear' }\n[[launch]]",
            &["job.toml:8:", "needs a `file`"],
        ),
        ("triple.ptx", "absent.ptx", &["job.toml:1:", "absent.ptx: cannot read it"]),
        ("triple.ptx", "triple.cubin", &["job.toml:1:", "nvcc"]),
        ("in.npy", "absent.npy", &["job.toml:4:", "absent.npy: cannot read it"]),
        ("in.npy", "triple.ptx", &["job.toml:4:", "not a .npy file"]),
        ("in =", "\"../in\" =", &["job.toml:4:", "cannot name a buffer"]),
        ("\"u32\"", "\"int\"", &["job.toml:5:", "unknown type `int`", "s32"]),
        ("\"u32\"", "\"f32\"", &["job.toml:5:", "8 of f32", "expected file has 8 of u32"]),
        ("count = 8", "count = 9", &["job.toml:5:", "9 of u32", "has 8 of u32"]),
        ("count = 8", "count = -8", &["job.toml:5:", "out of range for `count`"]),
        ("count = 8, ", "", &["job.toml:5:", "a `type` and a `count`"]),
        ("count = 8", "count = 8, rtol = -1.0", &["job.toml:5:", "not negative"]),
        ("count = 8", "count = 9000000000000000000", &["job.toml:5:", "limit of 1024 MiB"]),
        ("\"triple\"", "\"tripel\"", &["job.toml:8:", "unknown kernel", "kernels are: triple"]),
        ("grid = [2]\n", "", &["job.toml:7:", "needs a `grid`"]),
        ("[2]", "[0]", &["job.toml:9:", "x is 0"]),
        ("[2]", "[1, 70000]", &["job.toml:9:", "from 1 to 65535"]),
        ("[2]", "[1, 1, 1, 1]", &["job.toml:9:", "4 dimensions"]),
        ("[2]", "\"2\"", &["job.toml:9:", "`grid` must be a whole number"]),
        ("[4]", "[64, 32]", &["job.toml:10:", "1 to 1024"]),
        ("[4]", "[65536, 65536]", &["job.toml:10:", "1 to 1024"]),
        (", 0]", "]", &["job.toml:11:", "takes 3 arguments, but the launch gives 2"]),
        ("\"out\", 0", "\"otu\", 0", &["job.toml:11:", "did you mean `out`?"]),
        ("\"out\", 0", "0, \"out\"", &["job.toml:11:", "argument 3", "pointer"]),
        (", 0]", ", 4294967296]", &["job.toml:11:", "argument 3", "does not fit"]),
        (", 0]", ", [{ s8 = 200 }]]", &["job.toml:11:", "does not fit in s8"]),
        (", 0]", ", [{ f64 = 1 }]]", &["job.toml:11:", "8 bytes, but the parameter has 4"]),
        (", 0]", ", [1]]", &["job.toml:11:", "{ f32 = 1.5 }"]),
        (", 0]", ", { s32 = 1 }]", &["job.toml:11:22", "a list of its fields"]),
        (", 0]", ", [{ u8 = 1 },\n{ u9 = 1 }]]", &["job.toml:12:3", "unknown type `u9`"]),
        (", 0]", ", 2026-01-01]", &["job.toml:11:22", "`args` cannot hold a date"]),
        ("= 8", "= 99999999999999999999", &["job.toml:5:31", "is out of range for `count`"]),
        ("grid = ", "grid =\u{a0}", &["job.toml:9:", "a space in this line is U+00A0"]),
        ("[2]", "-2", &["job.toml:9:8", "-2 is out of range for `grid`"]),
        ("= 8", "= 8.5", &["job.toml:5:31", "`count` must be a whole number, not this float"]),
        ("\"triple\"", "3", &["job.toml:8:10", "`kernel` must be text in quotes"]),
        ("module", "fmad = 'no'\nmodule", &["job.toml:1:8", "`fmad` must be true or false"]),
        ("{ file = \"in.npy\" }", "[\"in.npy\"]", &["job.toml:4:6", "`in` must be a table like"]),
        ("[buffers]", "[[buffers]]", &["job.toml:3:", "single brackets, not this list"]),
        ("[buffers]", "[[simulation]]\n[buffers]", &["job.toml:3:", "single brackets"]),
        ("[buffers]", "[symbols]\nx = { fiel = 1 }\n[buffers]", &["job.toml:4:7", "mean `file`?"]),
        ("args", "prefer = 'L1'\nargs", &["job.toml:11:10", "one of: l1, shared"]),
        ("\"in.npy\"", "\"in.npy\", atol = 1", &["job.toml:4:", "`atol` needs an `expect`"]),
        ("[buffers]", "[symbols]\nx = {}\n[buffers]", &["job.toml:4:", "unknown variable `x`"]),
    ];
    for (old, new, parts) in cases {
        Folder::new().edit("job.toml", old, new).run(&[]).fails(2, parts);
    }
}

#[test]
fn a_block_that_cannot_fit_names_the_resource() {
    let folder = Folder::new();
    folder.edit("job.toml", "block = [4]", "block = [512]");
    folder.run(&["--config", "tiny"]).fails(2, &["job.toml:10:", "16 warp slots", "has 8"]);
    folder.run(&["--set", "registers=512"]).fails(2, &["registers (", "raise `registers`"]);
    folder.edit("job.toml", "args", "shared = 50000\nargs");
    folder.run(&[]).fails(2, &["50000 bytes of shared memory", "49152"]);
}

#[test]
fn a_mistake_in_a_later_launch_is_found_before_the_first_runs() {
    let folder = Folder::new();
    let second = "[[launch]]\nkernel = \"triple\"\ngrid = 1\nblock = 1\n";
    folder.write("job.toml", folder.read("job.toml") + second);
    assert_eq!(folder.run(&[]).fails(2, &["job.toml:12:", "gives 0"]).stdout, "");
}

#[test]
fn a_mistake_in_a_module_is_named_at_the_modules_own_line() {
    for (new, part) in [("mul.lo.s32 %r3, %r3,, 3", ""), ("pmevent 1", "pmevent")] {
        let folder = Folder::new();
        folder.edit("triple.ptx", "mul.lo.s32 %r3, %r3, 3", new);
        folder.run(&[]).fails(2, &["error: triple.ptx:22:", part]);
        folder.heddle(&["compile", "triple.ptx"]).fails(2, &["error: triple.ptx:22:", part]);
    }
    let folder = Folder::new();
    folder.write("k.hasm", ".kernel k\n  exti\n").edit("job.toml", "triple.ptx", "k.hasm");
    folder.run(&[]).fails(2, &["error: k.hasm:2:3", "exit"]);
    folder.write("k.hbin", "not an image").heddle(&["disasm", "k.hbin"]).fails(2, &["k.hbin: "]);
}

#[test]
fn a_mistake_in_a_configuration_is_named() {
    let folder = Folder::new();
    folder.write("machine.toml", "base = \"tiny\"\nlane = 8\n");
    let cases: &[(&[&str], &[&str])] = &[
        (&["--config", "machine.toml"], &["machine.toml:2:1", "did you mean `lanes`?"]),
        (&["--config", "absent.toml"], &["absent.toml: cannot read it"]),
        (&["--config", "fermy"], &["did you mean `fermi`?", "ulx3s, fermi, tensor"]),
        (&["--set", "warp=8"], &["did you mean `warps`?"]),
        (&["--set", "lanes"], &["like `--set lanes=8`"]),
        (&["--set", "lanes=many"], &["whole number"]),
        (&["--set", "lanes=3"], &["impossible configuration", "`lanes` cannot be 3"]),
        (&["--lockstep"], &["lockstep needs the `rtl` engine"]),
    ];
    for (options, parts) in cases {
        folder.run(options).fails(2, parts);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = Folder::new();
    File::create(folder.path("triple.ptx")).unwrap().set_len(1 << 27).unwrap();
    folder.run(&[]).fails(2, &["triple.ptx", "limit of 16 MiB"]);

    let folder = Folder::new();
    let nested = format!("{}0{}", "[".repeat(100_000), "]".repeat(100_000));
    folder.edit("job.toml", "[4]", &nested).run(&[]).fails(2, &["job.toml:10:"]);
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = Folder::new();
    folder.edit("job.toml", "\"in\", \"out\"", "\"in\", \"in\"");
    folder.run(&["--out", "."]).fails(2, &["in.npy", "would be overwritten"]);
    assert_eq!(heddle_gpu::Array::read(&folder.path("in.npy")).unwrap(), words(&[2, 4], 1..=8));
    folder.heddle(&["run", "job.toml", "--wave", "job.toml"]).fails(2, &["would be overwritten"]);
    folder.write("k.hasm", ".kernel k\nexit // a comment\n");
    folder.heddle(&["asm", "k.hasm", "-o", "k.hasm"]).fails(2, &["would be overwritten"]);
}

#[test]
fn json_tells_of_bad_input_too() {
    let folder = Folder::new();
    let json = folder.edit("job.toml", "grid", "gird").run(&["--json"]).fails(2, &[]).json();
    assert_eq!((&json["ok"], &json["error"]["line"]), (&false.into(), &9.into()));
    assert_eq!(json["error"]["file"], "job.toml");

    let json = folder.run(&["--json", "--colour"]).fails(2, &["--colour"]).json();
    assert_eq!(json["error"]["kind"], "bad_input");
}
