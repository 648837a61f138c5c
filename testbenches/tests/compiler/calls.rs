//! What calls and warp operations must do that silicon cannot show: faults, sizes, reconvergence.

use std::fs;

use heddle_compiler::Options;
use heddle_isa::Config;
use heddle_runtime::Job;

use crate::support::{HEADER, compile, golden, options, run};

/// Gives the sum of 1 to `n`, with 100 bytes of its own on the stack for each.
const SUM: &str = ".func (.reg .b32 total) sum(.reg .b32 n) {
    .local .align 4 .b8 own[100]; .reg .b32 less; .reg .pred p;
    st.local.u32 [own + 96], n; mov.u32 total, 0; setp.ne.u32 p, n, 0; sub.u32 less, n, 1;
    @p call (total), sum, (less);
    ld.local.u32 less, [own + 96]; add.u32 total, total, less;
}";

/// A kernel in which `t` is the thread's number, and which stores `a`.
fn file(functions: &str, body: &str) -> String {
    format!(
        "{HEADER}{functions}
        .entry main(.param .u64 memory) {{
            .reg .b64 at, x; .reg .b32 t, a, b; .reg .pred p;
            ld.param.u64 at, [memory]; mov.u32 t, %tid.x; mad.wide.u32 at, t, 4, at;
            {body}
            st.u32 [at], a;
        }}"
    )
}

fn words(ptx: &str, options: &Options) -> Result<Vec<u32>, String> {
    let mut bytes = [0; 4 * 32];
    run(compile(ptx, options), 32, &mut bytes, &[])?;
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// What each of a warp's threads stores, which must not depend on optimisation.
fn results(functions: &str, body: &str) -> Result<Vec<u32>, String> {
    let ptx = file(functions, body);
    let [plain, optimised] =
        [false, true].map(|optimise| words(&ptx, &options(32, optimise, true)));
    assert_eq!(plain.as_ref().ok(), optimised.as_ref().ok());
    optimised
}

fn each(result: impl Fn(u32) -> u32) -> Result<Vec<u32>, String> {
    Ok((0..32).map(result).collect())
}

#[test]
fn recursion_past_the_stack_faults_until_the_job_asks_for_more() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sum.ptx"), file(SUM, "mul.lo.u32 a, t, 2; call (a), sum, (a);"))
        .unwrap();
    let outcome = |stack: &str| {
        let job = format!(
            "module = 'sum.ptx'\nbuffers.out = {{ type = 'u32', count = 32 }}\n\
             [[launch]]\nkernel = 'main'\ngrid = 1\nblock = 32\nargs = ['out']\n{stack}"
        );
        let path = folder.path().join("job.toml");
        fs::write(&path, job).unwrap();
        let job = Job::read(&path).map_err(|error| error.to_string())?;
        let report = job.run(&mut golden(), &mut |_| {}).unwrap();
        let last = report.buffers[0].array.elements().last().unwrap().to_string();
        report.failure.map_or(Ok(last), |failure| Err(failure.to_string()))
    };
    let fault = outcome("").unwrap_err();
    assert!(fault.starts_with("stack overflow") && fault.contains("`stack = BYTES`"), "{fault}");
    assert_eq!(outcome("stack = 8000"), Ok("1953 (0x000007a1)".to_owned()));
    let refusal = outcome("stack = 1000000").unwrap_err();
    assert!(refusal.contains("job.toml:8") && refusal.contains("at most 131072"), "{refusal}");
}

#[test]
fn a_stack_that_is_just_large_enough_is_enough() {
    let ptx = file(SUM, "and.b32 a, t, 1; call (a), sum, (a);");
    let with_stack = |bytes| {
        let mut options = Options::default();
        options.stack_bytes = bytes;
        words(&ptx, &options)
    };
    // Two frames, each with its return address.
    assert_eq!(with_stack(208), each(|thread| thread % 2));
    assert!(with_stack(192).unwrap_err().contains("thread (1, 0, 0)"));
}

#[test]
fn alloca_past_the_stack_faults() {
    let take = |bytes: &str| results("", &format!("alloca.u64 x, {bytes}; mov.u32 a, 1;"));
    assert_eq!(take("4096"), each(|_| 1));
    for bytes in ["4097", "0x100000000", "-8"] {
        assert!(take(bytes).unwrap_err().starts_with("stack overflow"), "{bytes}");
    }
}

#[test]
fn functions_that_never_run_together_share_their_local_memory() {
    let function = |name, bytes, call| {
        format!(".func {name}() {{ .local .b32 own[{bytes} / 4]; st.local.u32 [own], 1; {call} }}")
    };
    let functions = function("leaf", 400, "")
        + &function("wide", 1000, "")
        + &function("deep", 800, "call leaf;");
    let ptx = file(&functions, "call wide; call deep; call wide;");
    for optimise in [false, true] {
        assert_eq!(compile(&ptx, &options(32, optimise, true)).kernels[0].local_bytes, 1200);
    }
}

#[test]
fn a_pointer_to_no_function_traps() {
    let body = "mov.u64 x, sum; setp.eq.u32 p, t, 5; @p mov.u64 x, 0;
        shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (a), x, (1), shape;";
    let fault = results(SUM, body).unwrap_err();
    assert!(fault.starts_with("trap") && fault.contains("thread (5, 0, 0)"), "{fault}");
}

#[test]
fn threads_meet_again_after_a_recursion_of_different_depths() {
    assert_eq!(results(SUM, "call (a), sum, (t); activemask.b32 a;"), each(|_| u32::MAX));
}

#[test]
fn a_loop_yields_if_a_function_that_it_calls_polls() {
    let peek = ".func (.reg .b32 word) peek(.reg .b64 at) { ld.volatile.u32 word, [at + 4]; }";
    let chain = "setp.eq.u32 p, t, 31; mov.u32 a, 100; @p bra pass;
        wait: call (a), peek, (at); setp.eq.u32 p, a, 0; @p bra wait;
        pass: add.u32 a, a, 1;";
    assert_eq!(results(peek, chain), each(|thread| 132 - thread));
}

#[test]
fn a_shuffle_waits_for_threads_that_have_yielded() {
    // Thread 0 waits for thread 1, which runs on to the shuffle.
    let body = "mov.u32 a, 7; setp.ne.u32 p, t, 0; @p bra pass;
        wait: ld.volatile.u32 b, [at + 4]; setp.eq.u32 p, b, 0; @p bra wait;
        add.u32 a, a, b;
        pass: st.volatile.u32 [at], t; shfl.sync.idx.b32 a, a, 0, 31, -1;";
    assert_eq!(results("", body), each(|_| 8));
}

#[test]
fn a_thread_outside_its_mask_does_not_hold_up_those_inside() {
    let body = "setp.lt.u32 p, t, 20; vote.sync.ballot.b32 b, p, -1;
        shfl.sync.bfly.b32 a, t, 1, 31, b; @!p mov.u32 a, 0;";
    assert_eq!(results("", body), each(|thread| if thread < 20 { thread ^ 1 } else { 0 }));
}

#[test]
fn shuffles_and_votes_without_sync_take_the_threads_that_execute() {
    let body = "setp.ge.u32 p, t, 8; @p exit; shfl.up.b32 a|p, t, 3, 0; vote.ballot.b32 b, p;
        mad.lo.u32 a, b, 256, a; vote.all.pred p, p; @p trap;";
    let expected = |thread| match thread {
        ..3 => 0xf800 + thread,
        3..8 => 0xf800 + thread - 3,
        _ => 0,
    };
    assert_eq!(results("", body), each(expected));
}

#[test]
fn special_registers_describe_the_machine() {
    let read = |name| results("", &format!(".shared .b8 s[130]; mov.u32 a, s; mov.u32 a, {name};"));
    let warps = Config::default().warps as u32;
    let expected = [("%smid", 0), ("%nsmid", 1), ("%nwarpid", warps), ("%total_smem_size", 256)];
    for (name, value) in expected {
        assert_eq!(read(name), each(|_| value), "{name}");
    }
}

#[test]
fn the_timer_counts_nanoseconds_of_the_clock() {
    let body = "mov.u32 b, 0; again: add.u32 b, b, 1; setp.lt.u32 p, b, 1000; @p bra again;
        mov.u32 a, %globaltimer_lo; mov.u64 x, %clock64; mul.lo.u64 x, x, 100;
        cvt.u32.u64 b, x; div.u32 a, b, a;";
    let percent = words(&file("", body), &Options::default()).unwrap()[0];
    assert!((115..118).contains(&percent), "{percent} cycles in 100 ns");
}
