//! Each kind of fault is caught and pinned on its thread, and the engine works afterwards.

use heddle_isa::control::{FaultKind, WarpState};
use heddle_isa::{Config, Instruction, Opcode, Register, field};
use heddle_runtime::hardware::RtlOptions;
use heddle_runtime::{
    Device, End, Engine, Error, Fault, Launch, Memory, Module, Pointer, Report, Shape,
};
use heddle_verif::Golden;

use crate::support::{golden, lockstep, rtl, rtl_engine};

const SHAPE: Shape = Shape { grid: [3, 2, 2], block: [16, 4, 1], shared_bytes: 0 };
const BLOCK: [u32; 3] = [2, 1, 1];
const THREAD: u32 = 37;
const BUFFER_BYTES: u32 = 256;

/// Leaves `p0` set in `THREAD` of `BLOCK` alone, `p1` in all that block, and the buffer in `r1`.
const PROLOGUE: &str = "
    .kernel k
    .param buffer, ptr
    .shared 128
    .local 16
        s2r r0, block_x
        isetp.eq p1, r0, 2
        s2r r0, block_y
        isetp.eq.and p1, r0, 1, p1
        s2r r0, block_z
        isetp.eq.and p1, r0, 1, p1
        s2r r0, thread
        isetp.eq.and p0, r0, 37, p1
        mov r1, c[buffer]";
/// The instruction after the prologue.
const PC: u32 = 9;

fn launch(device: &mut Device, body: &str) -> (Pointer, Result<Report, Error>) {
    device.free_all();
    let module = Module::from_assembly("k.hasm", &format!("{PROLOGUE}\n{body}")).unwrap();
    let module = device.load(&module).unwrap();
    let buffer = device.allocate(BUFFER_BYTES as usize).unwrap();
    (buffer, device.launch(&module, "k", SHAPE, &[buffer.into()]))
}

/// Runs a kernel that must stop early, and then one that must not.
fn stop(device: &mut Device, body: &str) -> (Pointer, Report) {
    let (buffer, stopped) = launch(device, body);
    let Err(Error::Stopped(report)) = stopped else { panic!("{body}: {stopped:?}") };
    let (_, healthy) = launch(device, "@p0 st.global [r1], r0 \n exit");
    healthy.unwrap_or_else(|error| panic!("after {body}: {error}"));
    assert_eq!(device.read(buffer, 4).unwrap(), THREAD.to_le_bytes());
    (buffer, *report)
}

fn fault(report: &Report) -> Fault {
    let End::Fault(fault) = report.outcome.end else { panic!("{report}") };
    fault
}

fn bad_accesses_name_their_thread_and_address(device: &mut Device) {
    use FaultKind::{IllegalAddress, MisalignedAddress};
    // Each address is relative to the buffer if the instruction uses `r1`.
    for (instruction, kind, address, explanation) in [
        ("ld.global r2, [rz]", IllegalAddress, 0, "null pointer"),
        ("st [rz + 8], r0", IllegalAddress, 8, "null pointer"),
        ("st.global [r1 + 256], r0", IllegalAddress, BUFFER_BYTES, "last allocation ends"),
        ("ld.shared r2, [rz + 128]", IllegalAddress, 128, "byte 128 of the block's 128"),
        ("st.shared [rz - 4], r0", IllegalAddress, u32::MAX - 3, "byte -4 of the block's 128"),
        ("ld.local r2, [rz + 16]", IllegalAddress, 16, "byte 16 of the thread's 16"),
        ("ldc r2, [rz + 0x30000]", IllegalAddress, 0x3_0000, "no such bank"),
        ("ld.global r2, [r1 + 2]", MisalignedAddress, 2, "multiple of the size"),
        ("ld.global.b64 r2, [r1 + 4]", MisalignedAddress, 4, "multiple of the size"),
        ("st.shared.u16 [rz + 1], r0", MisalignedAddress, 1, "multiple of the size"),
        ("st.global [rz + 1], r0", MisalignedAddress, 1, "multiple of the size"),
    ] {
        // The block's last thread may exit right after the access, before memory has seen it.
        let (buffer, report) = stop(device, &format!("@p0 {instruction} \n exit"));
        let address = address + if instruction.contains("r1") { buffer.address() } else { 0 };
        let expected = Fault { kind, block: BLOCK, thread: THREAD, pc: PC, address };
        assert_eq!(fault(&report), expected, "{instruction}");
        let text = report.to_string();
        for part in ["kernel `k`", "block (2, 1, 1), thread (5, 2, 0)", "k.hasm:15", explanation] {
            assert!(text.contains(part), "{part:?} is not in {text:?}");
        }
    }
}

fn traps_and_illegal_instructions_name_their_thread(device: &mut Device) {
    let odd_pair = Instruction::new(Opcode::Drnd).with(field::A, Register(1));
    for (body, kind, pc) in [
        ("@p0 trap \n exit", FaultKind::Trap, PC),
        ("@p0 overflow \n exit", FaultKind::StackOverflow, PC),
        ("mov r2, 5000 \n @p0 brx r2 \n exit", FaultKind::IllegalInstruction, 5000),
        (
            &format!("@!p0 exit \n .raw {:#x} \n exit", odd_pair.0),
            FaultKind::IllegalInstruction,
            PC + 1,
        ),
        ("@!p0 exit \n .raw 0 \n exit", FaultKind::IllegalInstruction, PC + 1),
        ("@!p0 exit", FaultKind::IllegalInstruction, PC + 1),
    ] {
        let expected = Fault { kind, block: BLOCK, thread: THREAD, pc, address: 0 };
        assert_eq!(fault(&stop(device, body).1), expected, "{body}");
    }
}

fn barriers_that_cannot_complete_name_their_block(device: &mut Device) {
    let within_a_warp = "@p0 bar 1 \n @!p0 bar 0 \n exit";
    let between_warps = "isetp.ge.and p0, r0, 32, p1 \n @p0 bar 1 \n @!p0 bar 0 \n exit";
    let more_than_the_block = "@p1 barn 96 + 4 \n exit";
    let more_than_remain = "isetp.ge.and p0, r0, 32, p1 \n @p0 exit \n barn 64 \n exit";
    for body in [within_a_warp, between_warps, more_than_the_block, more_than_remain] {
        let Fault { kind, block, pc, .. } = fault(&stop(device, body).1);
        assert_eq!((kind, block), (FaultKind::BarrierDeadlock, BLOCK), "{body}");
        assert!((PC..=PC + 2).contains(&pc), "{body}: pc {pc}");
    }
}

fn a_deadlock_names_the_warp_that_began_to_wait_last(device: &mut Device) {
    for (slow, thread) in [("lt", 0), ("ge", 32)] {
        let body = format!(
            "@!p1 exit \n isetp.{slow} p0, r0, 32 \n @!p0 bar 1 \n mov r2, 100
             pause: isub r2, p2, r2, 1 \n @!p2 bra pause \n bar 2 \n exit"
        );
        let (kind, pc) = (FaultKind::BarrierDeadlock, PC + 6);
        assert_eq!(
            fault(&stop(device, &body).1),
            Fault { kind, block: BLOCK, thread, pc, address: 0 }
        );
    }
}

fn an_endless_kernel_says_where_each_warp_is(device: &mut Device) {
    device.set_max_cycles(20_000);
    let body = "isetp.ge.and p0, r0, 32, p1 \n spin: @p0 bra spin \n bar 0 \n exit";
    let (_, report) = stop(device, body);
    let End::CycleLimit(warps) = &report.outcome.end else { panic!("{report}") };
    let states: Vec<_> = warps.iter().map(|warp| (warp.block, warp.index, warp.state)).collect();
    assert_eq!(states, [(BLOCK, 0, WarpState::AtBarrier), (BLOCK, 1, WarpState::Running)]);
    assert_eq!(warps[1].mask, u32::MAX);
    // The RTL shows what it fetches next, which may be past the branch.
    assert!((PC + 1..=PC + 3).contains(&warps[1].pc), "{report}");
    assert!(report.to_string().contains("block (2, 1, 1), warp 0: waiting at a barrier"));
}

fn a_stop_ends_a_launch_and_lets_the_next_run(device: &mut Device) {
    device.stop().set(true);
    let (_, Err(Error::Stopped(report))) = launch(device, "spin: bra spin") else { panic!() };
    assert!(report.was_interrupted() && report.to_string().contains("when it was stopped"));
    device.stop().set(false);
    device.set_max_cycles(20_000);
    let (_, report) = stop(device, "spin: bra spin");
    assert!(!report.was_interrupted() && report.outcome.counters.time() > 10_000, "{report}");
}

macro_rules! on_each_engine {
    ($($check:ident),*) => {$(
        mod $check {
            use super::*;

            #[test]
            fn on_the_golden_model() {
                super::$check(&mut golden(&Config::tiny()));
            }

            #[test]
            fn in_lockstep() {
                super::$check(&mut lockstep(&Config::tiny(), None));
            }
        }
    )*};
}

on_each_engine!(
    bad_accesses_name_their_thread_and_address,
    traps_and_illegal_instructions_name_their_thread,
    barriers_that_cannot_complete_name_their_block,
    a_deadlock_names_the_warp_that_began_to_wait_last,
    a_stop_ends_a_launch_and_lets_the_next_run,
    an_endless_kernel_says_where_each_warp_is
);

#[test]
fn an_error_response_from_memory_is_a_fault() {
    let (buffer, _) = launch(&mut golden(&Config::tiny()), "exit");
    let mut options = RtlOptions::default();
    options.dram.failing = buffer.address() + 128..buffer.address() + BUFFER_BYTES;
    let mut device = rtl(&Config::tiny(), options);
    for access in ["ld.global r2, [r1 + 128] \n st.global [r1], r2", "st.global [r1 + 128], r0"] {
        let (_, report) = stop(&mut device, &format!("{access} \n exit"));
        assert_eq!(fault(&report).kind, FaultKind::BusError, "{access}");
    }
}

/// A `Device` refuses such a launch, but another driver might not.
#[test]
fn a_block_that_cannot_fit_is_a_fault() {
    let config = Config::tiny();
    let engines: [Box<dyn Engine>; 2] =
        [Box::new(Golden::new(&config)), Box::new(rtl_engine(&config, RtlOptions::default()))];
    for mut engine in engines {
        for (block_threads, registers, shared_bytes) in [(288, 2, 0), (256, 34, 0), (32, 2, 16_512)]
        {
            let grid = [1; 3];
            let launch =
                Launch { grid, block_threads, registers, shared_bytes, ..Launch::default() };
            let outcome = engine.launch(&launch, &mut Memory::new(0), 10_000, &mut |_| {}).unwrap();
            let refused = |fault: Fault| fault.kind == FaultKind::BlockTooLarge;
            assert!(
                matches!(outcome.end, End::Fault(it) if refused(it)),
                "{launch:?}: {outcome:?}"
            );
        }
    }
}

/// A `Device` refuses such a kernel too.
#[test]
fn an_instruction_for_a_unit_that_the_machine_lacks_is_illegal() {
    let mut config = Config::tiny();
    (config.fp64_lanes, config.sfu_lanes) = (0, 0);
    let mut engine = rtl_engine(&config, RtlOptions::default());
    let launch = Launch { grid: [1; 3], block_threads: 1, registers: 2, ..Launch::default() };
    for &opcode in Opcode::ALL.iter().filter(|it| config.lacks(it.spec().unit).is_some()) {
        let mut memory = Memory::new(16);
        let code = [opcode, Opcode::Exit].map(|it| Instruction::new(it).to_bytes(&config));
        memory.write(0, &Vec::from_iter(code.into_iter().flatten()));
        let end = engine.launch(&launch, &mut memory, 10_000, &mut |_| {}).unwrap().end;
        let kind = FaultKind::IllegalInstruction;
        let fault = Fault { kind, block: [0; 3], thread: 0, pc: 0, address: 0 };
        assert_eq!(end, End::Fault(fault), "{opcode:?}");
    }
}
