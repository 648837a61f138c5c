//! What compiled code must do that no recorded job shows.

use heddle_compiler::Options;
use heddle_tiers::sized_test;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{HEADER, compile, run};

/// Runs `body` with `t` the thread's number and `at` the address of its element of `memory`.
fn run_body(body: &str, memory: &mut [u64]) -> Result<(), String> {
    let ptx = format!(
        "{HEADER}.entry main(.param .u64 memory) {{
            .reg .b64 base, at, x, y; .reg .b32 t, a, b; .reg .pred p;
            ld.param.u64 base, [memory]; mov.u32 t, %tid.x; mad.wide.u32 at, t, 8, base;
            {body}
        }}"
    );
    let mut bytes: Vec<u8> = memory.iter().flat_map(|word| word.to_le_bytes()).collect();
    run(compile(&ptx, &Options::default()), memory.len() as u32, &mut bytes, &[])?;
    for (word, bytes) in memory.iter_mut().zip(bytes.as_chunks().0) {
        *word = u64::from_le_bytes(*bytes);
    }
    Ok(())
}

#[test]
fn a_thread_that_polls_lets_the_rest_of_its_warp_run() {
    let mut memory = [0; 32];
    let chain = "setp.eq.u32 p, t, 31; mov.u64 x, 100; @p bra pass;
        wait: ld.volatile.global.u64 x, [at + 8]; setp.eq.u64 p, x, 0; @p bra wait;
        pass: add.u64 x, x, 1; st.volatile.global.u64 [at], x;";
    run_body(chain, &mut memory).unwrap();
    assert_eq!(memory[0], 132);
}

#[test]
fn a_register_that_was_never_written_reads_as_zero() {
    let mut memory = [7; 2];
    run_body("@p mov.u64 y, 5; loop: add.u64 x, x, y; @p bra loop; st.u64 [at], x;", &mut memory)
        .unwrap();
    assert_eq!(memory, [0; 2]);
}

#[test]
fn a_barrier_may_be_named_by_a_register() {
    let mut memory = [3; 64];
    let exchange = "ld.u32 a, [at]; cvt.u64.u32 x, t; st.u64 [at], x; bar.sync a;
        xor.b32 t, t, 32; mad.wide.u32 y, t, 8, base; ld.u64 x, [y]; bar.sync a; st.u64 [at], x;";
    run_body(exchange, &mut memory).unwrap();
    assert!(memory.iter().zip(0..).all(|(&word, thread)| word == thread ^ 32), "{memory:?}");
}

#[test]
fn the_clock_is_read_on_both_sides_of_the_work_between() {
    let mut memory = [0; 1];
    let work = "mul.lo.u32 t, t, t;".repeat(20);
    let body = format!("mov.u32 a, %clock; {work} mov.u32 b, %clock; sub.u32 a, b, a;");
    run_body(&(body + "st.v2.u32 [at], {a, t};"), &mut memory).unwrap();
    assert!(memory[0] >= 20, "only {} ticks passed", memory[0]);
}

#[test]
fn a_trap_stops_only_a_thread_whose_guard_holds() {
    let trap = |thread| run_body(&format!("setp.eq.u32 p, t, {thread}; @p trap;"), &mut [0; 4]);
    assert!(trap(3).unwrap_err().contains("thread (3, 0, 0)"));
    assert_eq!(trap(4), Ok(()));
}

/// The reciprocal is furthest off beside powers of two, and shows most beside exact multiples.
#[sized_test(in_8_rounds = 8, in_400_rounds = 400)]
fn division_is_exact_at_the_edges_of_its_estimate(rounds: usize) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for bits in [32, 64].repeat(rounds) {
        let most = u64::MAX >> (64 - bits);
        let pair = |_| {
            let power = 1u64 << random.random_range(0..bits);
            let near = power.wrapping_add_signed(random.random_range(-3..4));
            let divisor =
                if random.random() { near } else { random.random_range(0..power) + power };
            let divisor = (divisor & most).max(1);
            let multiple = most / divisor * divisor;
            [[most, multiple, multiple - 1][random.random_range(0..3)], divisor]
        };
        let pairs: Vec<[u64; 2]> = (0..512).map(pair).collect();
        let (a, b) = if bits == 32 { ("a", "b") } else { ("x", "y") };
        let body = format!(
            "setp.ge.u32 p, t, 512; @p exit; mad.wide.u32 at, t, 16, base;
            ld.u{bits} {a}, [at]; ld.u{bits} {b}, [at + 8];
            div.u{bits} {a}, {a}, {b}; st.u{bits} [at], {a};"
        );
        let mut memory = pairs.concat();
        run_body(&body, &mut memory).unwrap();
        for ([dividend, divisor], got) in pairs.into_iter().zip(memory.chunks(2)) {
            assert_eq!(got[0], dividend / divisor, "{dividend} / {divisor} in {bits} bits");
        }
    }
}
