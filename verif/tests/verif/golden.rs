//! The golden engine: divergence, barriers, memories, faults and limits.

use heddle_isa::Config;
use heddle_isa::control::{Counter, FaultKind, WarpState};
use heddle_runtime::{Device, End, Engine, Fault};
use heddle_verif::Golden;
use heddle_verif::generate::run_seed;

use crate::rig::{DATA, GLOBAL_END, Rig, results};

#[test]
fn split_threads_reconverge_at_the_lowest_pc() {
    let code = "s2r r0, lane; isetp.lt p0, r0, 8; @p0 bra low; nop; bra join; low: nop; join: exit";
    let counters = Rig::new(code, 1, 32).golden(100).counters;
    assert_eq!(counters.get(Counter::WarpInstructions), Some(7));
    assert_eq!(counters.get(Counter::ThreadInstructions), Some(4 * 32 + 2 * 24 + 8));
    assert_eq!(counters.get(Counter::DivergentBranches), Some(1));
    assert_eq!(counters.get(Counter::Cycles), None);
}

#[test]
fn each_lane_takes_a_loop_its_own_number_of_times() {
    let code = "s2r r0, lane; mov r1, 0; top: iadd r1, r1, r0; isub r0, p0, r0, 1; @!p0 bra top";
    assert_eq!(results(code, 5), [0, 1, 3, 6, 10]);
}

#[test]
fn a_yield_lets_a_later_lane_set_the_flag() {
    let spin = |pause: &str| {
        let code = format!(
            "s2r r0, lane; isetp.eq p0, r0, 1; @p0 bra set
             wait: {pause}; ld.volatile r1, [DATA]; isetp.eq p0, r1, 0; @p0 bra wait; exit
             set: st.volatile [DATA], r0; exit"
        );
        Rig::new(&code, 1, 2).golden(1000).end
    };
    assert_eq!(spin("yield"), End::Completed);
    assert!(matches!(spin("nop"), End::CycleLimit(_)));
}

#[test]
fn a_spinning_block_lets_every_resident_block_run() {
    let spin = |setter: u32| {
        let code = format!(
            "s2r r0, block_x; isetp.eq p0, r0, {setter}; @p0 st.volatile [DATA], r0
             wait: ld.volatile r1, [DATA]; isetp.eq p0, r1, 0; @p0 bra wait; exit"
        );
        Rig::new(&code, 8, 32).golden(10_000).end
    };
    assert_eq!(spin(3), End::Completed);
    assert!(matches!(spin(4), End::CycleLimit(warps) if warps.len() == 4));
}

#[test]
fn a_barrier_waits_for_threads_that_have_not_exited() {
    let code = "s2r r0, thread; isetp.ge p0, r0, 70; @p0 exit; st.shared.u8 [r0], r0; bar 3
                irsub r0, r0, 69; ld.shared.u8 r1, [r0]";
    let expected: Vec<u32> = (0..70).rev().chain([0; 58]).collect();
    assert_eq!(results(code, 128), expected);
}

#[test]
fn generic_addresses_reach_each_memory_thread_by_thread() {
    let code = "s2r r0, lane; iadd r2, r0, 10; st.local [4], r2; st.shared [4], r2; bar 0
                iscadd r3, r0, 0xfe000004, 24; ld r1, [r3]";
    assert_eq!(results(code, 2), [11, 11]);
    assert_eq!(results("s2r r0, thread; st.local.u8 [5], r0; ld.local.s8 r1, [5]", 130)[129], !126);
}

#[test]
fn vectors_move_every_word_and_rz_stands_for_zeros() {
    let code = "mov r4, 1; mov r5, 2; mov r6, 3; mov r7, 4; st.b128 [DATA], r4
                st.b64 [DATA + 8], rz; ld.b128 r0, [DATA]; ld.b128 rz, [DATA]
                st.b128 [DATA + 16], r0; ldc.u16 r0, [0x10004]; st [DATA + 32], r0; exit";
    let mut rig = Rig::new(code, 1, 1);
    assert_eq!(rig.golden(100).end, End::Completed);
    assert_eq!(rig.words(9), [1, 2, 0, 0, 1, 2, 0, 0, 2]);
}

#[test]
fn a_constant_third_source_changes_places_with_the_second() {
    assert_eq!(results("mov r0, 3; mov r2, 5; imad r1, r0, r2, 1000", 1), [1015]);
}

#[test]
fn faults_name_the_block_thread_pc_and_address() {
    use FaultKind::*;
    let cases = [
        ("@p0 ld r1, [0]", IllegalAddress, 0),
        ("@p0 st.global [DATA + 0x1000], r0", IllegalAddress, GLOBAL_END),
        ("@p0 ld.shared r1, [128]", IllegalAddress, 128),
        ("@p0 st.local.u8 [16], r0", IllegalAddress, 16),
        ("@p0 ldc r1, [0x30000]", IllegalAddress, 0x3_0000),
        ("@p0 ld.b64 r2, [DATA + 4]", MisalignedAddress, DATA + 4),
        ("@p0 ld.u16 r2, [1]", MisalignedAddress, 1),
        ("@p0 trap", Trap, 0),
    ];
    let chosen = "s2r r0, block_x; isetp.eq p0, r0, 5; s2r r0, thread; isetp.ge.and p0, r0, 37, p0";
    for (instruction, kind, address) in cases {
        let end = Rig::new(&format!("{chosen}; {instruction}; exit"), 9, 64).golden(1000).end;
        let fault = Fault { kind, block: [5, 0, 0], thread: 37, pc: 4, address };
        assert_eq!(end, End::Fault(fault), "{instruction}");
    }
}

#[test]
fn illegal_words_deadlocks_and_oversized_blocks_fault() {
    let fault = |code, threads| match Rig::new(code, 1, threads).golden(100).end {
        End::Fault(fault) => (fault.kind, fault.thread, fault.pc),
        end => panic!("{end:?}"),
    };
    assert_eq!(fault("nop", 1), (FaultKind::IllegalInstruction, 0, 1));
    assert_eq!(fault("@!pt mov r8, 0; exit", 1), (FaultKind::IllegalInstruction, 0, 0));
    let split = "s2r r0, thread; isetp.lt p0, r0, 32; @p0 bar 0; @!p0 bar 1; exit";
    assert_eq!(fault(split, 64), (FaultKind::BarrierDeadlock, 32, 3));
    assert_eq!(fault("exit", 512).0, FaultKind::BlockTooLarge);
}

#[test]
fn the_limit_says_where_each_warp_is() {
    let code = "s2r r0, thread; isetp.ge p0, r0, 40; @!p0 bar 0; spin: bra spin";
    let outcome = Rig::new(code, 1, 64).golden(500);
    assert_eq!(outcome.counters.get(Counter::WarpInstructions), Some(500));
    let End::CycleLimit(warps) = outcome.end else { panic!("{outcome:?}") };
    let places: Vec<_> =
        warps.iter().map(|warp| (warp.index, warp.state, warp.pc, warp.mask)).collect();
    assert_eq!(places, [(0, WarpState::AtBarrier, 3, !0), (1, WarpState::Running, 3, !0xff)]);
    assert_eq!(Rig::new("exit", 1, 64).golden(2).end, End::Completed);
}

#[test]
fn fp64_operands_are_pairs_or_upper_words() {
    // 1 + 2^-52 in r2:r3, and 3 in r4:r5.
    let operands = "mov r2, 1; movi r3, 0x3ff00000; mov r0, 3; i2d r4, r0";
    for (code, expected) in [
        ("dadd r2, r2, r2", 2.0 + 2.0 * f64::EPSILON),
        ("dfma r2, r2, 2.0, -r4", 2.0 * f64::EPSILON - 1.0),
        ("dfma r2, r4, r4, 0.5", 9.5),
        ("dmul r2, r4, rz; dadd rz, r4, r4", 0.0),
        ("dsetp.gt p0, r2, 1.0; @p0 dmax r2, r2, r4", 3.0),
        ("d2f r3, r4; f2d r2, r3", 3.0),
    ] {
        let mut rig = Rig::new(&format!("{operands}; {code}; st.b64 [DATA], r2; exit"), 1, 1);
        assert_eq!(rig.golden(100).end, End::Completed);
        assert_eq!(f64::from_bits(rig.memory.read_u64(DATA)), expected, "{code}");
    }
}

#[test]
fn threads_change_no_result_whether_or_not_blocks_meet() {
    // Each block wastes some time first, so that both threads get blocks.
    let start = "s2r r0, block_x; s2r r1, thread; iscadd r2, r0, r1, 5; shl r3, r2, 2; mov r4, 300
                 idle: isub r4, r4, 1; isetp.ne p0, r4, 0; @p0 bra idle";
    for (code, limit) in [
        ("ld.global r4, [r3 + DATA]; iadd r4, r4, r2; st.global [r3 + DATA], r4", 1_000_000),
        ("st.global.u8 [r2 + DATA], r0; ld.global.u16 r4, [DATA + 2048]", 1_000_000),
        ("iscadd r4, r1, r0, 4; st.global.u8 [r4 + DATA], r0", 1_000_000),
        ("ld.global r4, [r3 + DATA + 128]; iadd r4, r4, 1; st.global [r3 + DATA], r4", 1_000_000),
        ("ld.global r4, [r3 + DATA]; iadd r4, r4, 1; st.global [r3 + DATA + 128], r4", 1_000_000),
        ("st.global [DATA], r2", 1_000_000),
        ("mov r4, c[1][0]; iadd r4, r4, 1; st.global [r3 + DATA], r4", 1_000_000),
        ("atom.global.add r4, [DATA], r2; st.global [r3 + DATA + 4], r4", 1_000_000),
        ("s2r r4, clock; st.global [r3 + DATA], r4", 1_000_000),
        ("st.local [4], r2; ld.local r4, [4]; st.global [r3 + DATA], r4", 1_000_000),
        ("st.global [r3 + DATA], r2; isetp.eq p0, r0, 9; @p0 st.global [0], r0", 1_000_000),
        ("st.global [r3 + DATA], r2", 9000),
    ] {
        let [alone, together] = [1, 2].map(|threads| {
            let mut rig = Rig::new(&format!("{start}; {code}; exit"), 16, 32);
            let mut engine = Golden::new(&rig.config).on_threads(threads);
            (engine.launch(&rig.launch, &mut rig.memory, limit, &mut |_| {}), rig.words(1024))
        });
        assert_eq!(alone, together, "{code}");
    }
}

#[test]
fn threads_change_no_result_of_a_random_kernel() {
    let open = |threads| Device::new(Box::new(Golden::new(&Config::tiny()).on_threads(threads)));
    let mut devices = [1, 2].map(open);
    for seed in 0..200 {
        let [alone, together] = devices.each_mut().map(|device| run_seed(device, seed).unwrap());
        assert!(
            alone.buffers == together.buffers && alone.report.outcome == together.report.outcome,
            "seed {seed}"
        );
    }
}
