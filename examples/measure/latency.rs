//! Pointer chasing: each load's result is the address of the next, so nothing overlaps.

use heddle_gpu::{Argument, Array, Config, Device, ElementType, Module, Sampler, Shape};

use crate::{Result, open, to_bytes, to_words};

/// Loads in one pass. So many lines are more than the L1 holds, and fewer than the L2 does.
const STEPS: u32 = 512;
const LINE: u32 = 128;

/// The cycles a step in a first pass over a chain, and in a second. `setup` starts it in `r0`.
fn chase(
    device: &mut Device,
    threads: u32,
    (setup, step): (&str, &str),
    argument: Argument,
) -> Result<[u32; 2]> {
    let steps = format!("{step}\n").repeat(STEPS as usize);
    let text = format!(
        ".kernel chase
         .param chain, ptr
         .param times, ptr
         .shared 128
             {setup}
             mov r4, c[times]
             iadd r7, r4, 8
         pass:
             s2r r5, clock
             {steps}
             mov r6, r0
             s2r r6, clock
             isub r6, r6, r5
             st.global [r4], r6
             iadd r4, r4, 4
             isetp.ne p0, r4, r7
             @p0 bra pass
             exit
         .constant ring, 128
         .u32 {}",
        Vec::from_iter((0..32).map(|lane| (0x1_0000 + 4 * lane).to_string())).join(", ")
    );
    let module = device.load(&Module::from_assembly("chase.hasm", &text)?)?;
    let times = device.allocate(8)?;
    device.launch(&module, "chase", Shape::linear(1, threads), &[argument, times.into()])?;
    let times = to_words(device.read(times, 8)?);
    Ok([0, 1].map(|pass| (times[pass] + STEPS / 2) / STEPS))
}

/// Chases a ring of so many lines of global memory.
fn global(device: &mut Device, lines: u32) -> Result<[u32; 2]> {
    let ring = device.allocate((lines * LINE) as usize)?;
    for line in 0..lines {
        let next = ring.offset((line + 1) % lines * LINE);
        device.write(ring.offset(line * LINE), &to_bytes([next.address()]))?;
    }
    chase(device, 1, ("mov r0, c[chain]", "ld.global r0, [r0]"), ring.into())
}

fn measure(config: &Config) -> Result<[(&'static str, u32); 7]> {
    let device = &mut open(config)?;
    let none = || Argument::from(0);
    let [_, shared] =
        chase(device, 1, ("mov r0, 0 \n st.shared [r0], r0", "ld.shared r0, [r0]"), none())?;
    let ([_, l1], [dram, l2]) = (global(device, 1)?, global(device, STEPS)?);
    let [_, broadcast] = chase(device, 32, ("mov r0, 0x10000", "ldc r0, [r0]"), none())?;
    let own_word = "s2r r0, lane \n iscadd r0, r0, 0x10000, 2";
    let [_, scattered] = chase(device, 32, (own_word, "ldc r0, [r0]"), none())?;

    let zero = Array::new(ElementType::U32, &[1], to_bytes([0])).expect("it has one word");
    let handle = Argument::Texture(device.create_texture(&zero, Sampler::default())?);
    let setup = "mov r0, 0 \n mov r1, 0 \n mov r2, c[chain] \n mov r3, c[chain + 4]";
    let [_, texture] = chase(device, 1, (setup, "tex.index.x r0, r0"), handle)?;
    Ok([
        ("shared memory", shared),
        ("L1", l1),
        ("L2", l2),
        ("DRAM", dram),
        ("constant, one word for the warp", broadcast),
        ("constant, a word for each thread", scattered),
        ("texture cache", texture),
    ])
}

pub fn report() -> Result<()> {
    for (memory, cycles) in measure(&Config::m2070())? {
        println!("{cycles:4} cycles  {memory}");
    }
    Ok(())
}

/// The chase runs on one SM, so the others are left out.
#[test]
fn each_memory_is_near_enough_and_as_near_as_the_manual_says() {
    let mut config = Config::m2070();
    config.sms = 1;
    let measured = measure(&config).unwrap();
    let [shared, l1, l2, dram, broadcast, scattered, texture] = measured.map(|(_, cycles)| cycles);
    assert!(
        shared <= 20 && (150..=200).contains(&l2) && (400..=800).contains(&dram),
        "{measured:?}"
    );
    assert!(scattered >= broadcast + 31 && (l1..dram).contains(&texture), "{measured:?}");
    let row = "| {} | {} | {} | {} | {} | {} | {} |";
    heddle_figures::hold("docs/chip.md", row, &measured.map(|(_, cycles)| cycles));
}

#[test]
fn gtx480_is_within_a_tenth_of_the_latencies_that_it_follows() {
    let mut config = Config::gtx480();
    config.sms = 1;
    let fma = ("mov r0, 0 \n mov r1, 0", "ffma r0, r0, 2, r1");
    let [_, fma] = chase(&mut open(&config).unwrap(), 32, fma, 0.into()).unwrap();
    let [shared, l1, l2, dram, ..] = measure(&config).unwrap().map(|(_, cycles)| cycles);
    let measured = [fma, shared, l1, l2, dram];
    for (cycles, wanted) in measured.into_iter().zip([22, 64, 80, 364, 611]) {
        assert!(10 * cycles.abs_diff(wanted) <= wanted, "{measured:?}");
    }
    heddle_figures::hold("docs/chip.md", "| `gtx480` | {} | {} | {} | {} | {} |", &measured);
}
