//! What lies beyond one SM: blocks dealt out, the L2, the data share, and the split of the SM's array.

use std::path::Path;

use heddle_hdl::Change;
use heddle_isa::control::{Counter, FaultKind};
use heddle_isa::{Config, Preference};
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Device, End, Error, Job, Module, Report, Shape};

use heddle_verif::Lockstep;

use crate::support::{count, design, golden, lockstep};

fn machine(settings: &str) -> Config {
    Config::from_toml(&format!("base = 'tiny' \n memory_latency = 20 \n {settings}")).unwrap()
}

/// Runs `body` on a buffer of so many zeros, and gives it back.
fn run(
    device: &mut Device,
    body: &str,
    shape: Shape,
    words: usize,
) -> Result<(Report, Vec<u32>), Error> {
    let module =
        Module::from_assembly("k.hasm", &format!(".kernel k \n .param buffer, ptr \n {body}"))?;
    let module = device.load(&module)?;
    let buffer = device.allocate(4 * words)?;
    let report = device.launch(&module, "k", shape, &[buffer.into()])?;
    let (words, _) = device.read(buffer, 4 * words)?.as_chunks();
    Ok((report, words.iter().copied().map(u32::from_le_bytes).collect()))
}

#[test]
fn blocks_are_dealt_to_the_sms_in_turn() {
    let body = "s2r r0, block_x \n iscadd r0, r0, c[buffer], 2 \n s2r r1, sm \n st.global [r0], r1 \n exit";
    let (_, homes) =
        run(&mut lockstep(&machine("sms = 3"), None), body, Shape::linear(6, 1), 6).unwrap();
    assert_eq!(
        [0, 1, 2].map(|sm| homes.iter().filter(|&&home| home == sm).count()),
        [2; 3],
        "{homes:?}"
    );
}

/// Every warp polls until all have come, which keeps the load/store unit full. Then it counts itself
/// at its `%smid` and `%warpid`.
#[test]
fn warps_that_poll_starve_no_other_and_each_has_a_slot_of_its_own() {
    let ptx = ".version 8.0 .entry k(.param .u64 out) {
        .reg .pred p; .reg .u32 sm, warp, warps; .reg .u64 at;
        ld.param.u64 at, [out]; red.global.add.u32 [at], 1;
        wait: ld.volatile.global.u32 warp, [at]; setp.lt.u32 p, warp, 8 * 34; @p bra wait;
        mov.u32 sm, %smid; mov.u32 warp, %warpid; mov.u32 warps, %nwarpid;
        mad.lo.u32 warp, sm, warps, warp; mad.wide.u32 at, warp, 4, at;
        red.global.add.u32 [at + 4], 1; }";
    let config = machine("sms = 2 \n partitions = 2");
    for mut device in [golden(&config), lockstep(&config, None)] {
        device.set_max_cycles(50_000);
        let module = device.load(&Module::from_ptx("k.ptx", ptx).unwrap()).unwrap();
        let buffer = device.allocate(4 * 17).unwrap();
        let shape = Shape { block: [17, 1, 2], ..Shape::linear(8, 1) };
        device.launch(&module, "k", shape, &[buffer.into()]).unwrap();
        let counts = device.read(buffer.offset(4), 4 * 16).unwrap().iter().step_by(4);
        assert!(counts.copied().eq([32, 2].repeat(8)));
    }
}

#[test]
fn a_fault_and_the_cycle_limit_name_warps_of_any_sm() {
    let device = &mut lockstep(&machine("sms = 3 \n warps = 3"), Some(1));
    device.set_max_cycles(5000);
    let mut end = |body: &str| match run(device, body, Shape::linear(3, 64), 1) {
        Err(Error::Stopped(report)) => report.outcome.end,
        other => panic!("{other:?}"),
    };
    for block in 0..3 {
        let body =
            format!("s2r r0, block_x \n isetp.eq p0, r0, {block} \n @p0 trap \n stay: bra stay");
        assert!(
            matches!(end(&body), End::Fault(it) if (it.kind, it.block[0]) == (FaultKind::Trap, block))
        );
    }
    assert!(matches!(end("stay: bra stay"), End::CycleLimit(warps) if warps.len() == 6));
}

/// One warp reads 48 lines, twice: more than `tiny`'s L1 holds, and less than its L2.
const TWO_SWEEPS: &str = "
        .shared 128
        mov r0, 0
    next:
        isetp.ge p0, r0, 48
        mov r1, r0
        @p0 isub r1, r0, 48
        iscadd r1, r1, c[buffer], 7
        ld.global r2, [r1]
        iadd r0, r0, r2
        iadd r0, r0, 1
        isetp.ne p0, r0, 96
        @p0 bra next
        exit";

fn sweep(device: &mut Device, shared_bytes: u32) -> Report {
    run(device, TWO_SWEEPS, Shape { shared_bytes, ..Shape::linear(1, 32) }, 48 * 32).unwrap().0
}

#[test]
fn each_cache_can_be_switched_off() {
    let reads =
        ["", "l1_bytes = 8192 \n l2_bytes = 0", "l1_bytes = 0 \n l2_bytes = 0"].map(|settings| {
            let report = sweep(&mut lockstep(&machine(settings), None), 0);
            let others = count(&report, Counter::InstructionMisses)
                + count(&report, Counter::ConstantMisses);
            (count(&report, Counter::L1Misses), count(&report, Counter::MemoryReads) - others)
        });
    assert_eq!(reads, [(96, 48), (48, 48), (96, 96)]);
}

#[test]
fn a_launch_gets_the_large_l1_by_need_or_by_preference() {
    let device = &mut lockstep(&machine("small_shared_bytes = 8192"), Some(1));
    for (preference, shared_bytes, misses, blocks) in [
        (Preference::None, 1024, 48, 4),
        (Preference::None, 3072, 96, 4),
        (Preference::L1, 3072, 48, 2),
        (Preference::L1, 8192, 96, 1),
        (Preference::Shared, 0, 96, 4),
    ] {
        device.prefer(preference);
        let report = sweep(device, shared_bytes);
        let got = (count(&report, Counter::L1Misses), report.occupancy.blocks);
        assert_eq!(got, (misses, blocks), "{preference:?}, {shared_bytes}");
    }
}

#[test]
fn whole_lines_are_written_without_a_fetch_and_written_back_once() {
    let body = "s2r r0, thread \n iscadd r1, r0, c[buffer], 2 \n st.global [r1], rz \n st.global [r1], r0 \n exit";
    let config = machine("l2_slices = 3 \n l2_bytes = 6144");
    let (report, words) =
        run(&mut lockstep(&config, Some(1)), body, Shape::linear(1, 256), 256).unwrap();
    let others =
        count(&report, Counter::InstructionMisses) + count(&report, Counter::ConstantMisses);
    assert_eq!(words, Vec::from_iter(0..256));
    assert_eq!(
        [Counter::MemoryReads, Counter::MemoryWrites].map(|it| count(&report, it)),
        [others, 256 / 4]
    );
}

#[test]
fn the_l2_keeps_its_lines_between_launches_unless_the_host_writes_them() {
    let text = ".kernel k \n .param buffer, ptr \n s2r r0, thread \n iscadd r1, r0, c[buffer], 2
        ld.global r2, [r1] \n iadd r2, r2, 1 \n st.global [r1], r2 \n exit";
    let mut device = lockstep(&machine(""), None);
    let module = device.load(&Module::from_assembly("k.hasm", text).unwrap()).unwrap();
    let buffer = device.zeros::<u32>(256).unwrap();
    let increment = |device: &mut Device| {
        let report = device.launch(&module, "k", Shape::linear(1, 256), &[buffer.pointer().into()]);
        count(&report.unwrap(), Counter::MemoryReads)
    };
    let [cold, warm] = [(); 2].map(|()| increment(&mut device));
    assert!(cold >= warm + 8, "{cold} lines were read, and then {warm}");

    device.write(buffer.pointer().offset(4 * 100), &10u32.to_le_bytes()).unwrap();
    assert_eq!(increment(&mut device), warm + 1);
    let expected = Vec::from_iter((0..256).map(|n| if n == 100 { 11 } else { 3 }));
    assert_eq!(device.download(&buffer).unwrap(), expected);
}

#[test]
fn a_volatile_load_passes_the_l1_and_in_the_host_s_memory_the_l2() {
    let text = format!(
        ".kernel k \n .param buffer, ptr \n mov r1, c[buffer] \n {} exit",
        "ld.global.volatile r2, [r1] \n".repeat(4)
    );
    let [private, visible] = [false, true].map(|is_visible| {
        let mut device = lockstep(&machine(""), None);
        let module = device.load(&Module::from_assembly("k.hasm", &text).unwrap()).unwrap();
        let buffer = device.allocate(4).unwrap();
        device.set_host_visible(is_visible.then_some((buffer, 4)));
        let report = device.launch(&module, "k", Shape::linear(1, 1), &[buffer.into()]).unwrap();
        assert_eq!(count(&report, Counter::L1Hits), 0);
        count(&report, Counter::MemoryReads)
    });
    assert_eq!(visible, private + 3);
}

#[test]
fn the_data_share_keeps_atomics_on_the_chip() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/data_share");
    let job = Job::read(&folder.join("job.toml")).unwrap();
    let config =
        Config::from_toml(&std::fs::read_to_string(job.config().unwrap()).unwrap()).unwrap();
    let report = job.run(&mut lockstep(&config, Some(1)), &mut |_| {}).unwrap();
    assert!(report.passed(), "{:?}", report.failure);
    assert_eq!(count(&report.launches[0], Counter::MemoryWrites), 1024 / 16);

    let refusal =
        job.run(&mut lockstep(&Config::tiny(), None), &mut |_| {}).unwrap_err().to_string();
    assert!(refusal.contains("job.toml:10:") && refusal.contains("data_share_bytes"), "{refusal}");
}

#[test]
fn an_atomic_on_local_memory_faults() {
    let body = ".local 16 \n movi r0, 0xff000000 \n atom.add rz, [r0], r0 \n exit";
    let error = run(&mut lockstep(&machine(""), None), body, Shape::linear(1, 1), 1).unwrap_err();
    assert!(error.to_string().contains("needs global or shared memory"), "{error}");
}

/// Both blocks read a word and meet at a counter. The first then dawdles and changes the word. They
/// meet again, and read it again.
const MEET: &str = "
        mov r0, c[buffer]
        s2r r2, block_x
        isetp.eq p1, r2, 0
        ld.global r3, [r0 + 128]
        iadd r1, r3, 1
        atom.global.add r3, [r0], r1
    before:
        ld.global.volatile r3, [r0]
        isetp.lt p0, r3, 2
        @p0 bra before
    dawdle:
        iadd r2, r2, 1
        isetp.lt.and p0, r2, 20, p1
        @p0 bra dawdle
        @p1 st.global [r0 + 128], r1
        fence
        atom.global.add r3, [r0], r1
    after:
        ld.global.volatile r3, [r0]
        isetp.lt p0, r3, 4
        @p0 bra after
        fence
        ld.global r3, [r0 + 128]
        exit";

#[test]
fn lockstep_notices_a_wrong_atomic_and_a_stale_load() {
    let config = machine("sms = 2");
    let stuck = Change::Stuck { bit: 0, value: false };
    let (gpu, shape) = (design(&config), Shape::linear(2, 1));
    run(&mut lockstep(&config, None), MEET, shape, 96).unwrap();
    for (module, signal, complaint) in [
        ("atomic_unit", "result_0", "`atom.global r3, [r0], r1`: r3 differs"),
        ("l1_cache", "request_uncached", "`ld.global.volatile r3, [r0]`: r3 differs"),
        ("l1_cache", "invalidate", "`ld.global r3, [r0 + 128]`: r3 differs"),
    ] {
        let mut options = RtlOptions::default();
        options.observers.push(Box::new(Lockstep::new(&config)));
        let broken = RtlEngine::new(&gpu.plant(module, signal, stuck).unwrap(), &config, options);
        let error = run(&mut Device::new(Box::new(broken.unwrap())), MEET, shape, 96);
        let error = error.map(drop).expect_err(signal);
        assert!(error.to_string().contains(complaint), "{signal}: {error}");
    }
}
