//! Every queue full at once. A whole warp's access is so slow to send that few are ever in flight
//! together, so here each warp has only a few threads.

use heddle_isa::WARP_SIZE;
use heddle_isa::abi::LINE_BYTES;
use heddle_isa::field::{self, Size};
use heddle_runtime::hardware::DramOptions;
use rand::Rng;

use super::setup::{DATA, DATA_BYTES, Setup, restart};
use super::{Bench, Checked, Random};
use crate::generate::values::pick;

const ACCESSES: u32 = 48;
const SIZES: [(Size, &str); 5] = [
    (Size::S8, "s8"),
    (Size::U16, "u16"),
    (Size::B32, "b32"),
    (Size::B64, "b64"),
    (Size::B128, "b128"),
];

/// All warps load from a few lines at a time, or store to their own, before a slow memory.
pub fn accesses_in_flight(bench: &mut Bench, random: &mut Random) -> Checked {
    let config = bench.config();
    let warps = (config.warps.min(16) as u32).min(config.registers as u32 / 1024);
    let (threads, lanes) = (warps * WARP_SIZE as u32, pick(random, &[1, 1, 2, 5]));
    let first = random.random_range(0..=WARP_SIZE as u32 - lanes);
    let mut assembly = format!(
        "s2r r0, lane \n isub r0, r0, {first} \n isetp.ge p0, r0, {lanes} \n @p0 exit
         s2r r1, thread \n iscadd r2, r1, {}, 7 \n iscadd r3, r0, {DATA}, 4\n",
        DATA + DATA_BYTES / 2,
    );
    let (stay, stores) = (pick(random, &[1, 2, 4, 8]), pick(random, &[0, 1, 1, 6]));
    let mut line = 0;
    for access in 0..ACCESSES {
        if access % stay == 0 {
            line = LINE_BYTES as u32 * random.random_range(0..64);
        }
        let ((size, suffix), register) = (pick(random, &SIZES), 4 + 4 * (access % 6));
        let offset = random.random_range(0..64) & !(size.bytes() as u32 - 1);
        assembly += &match random.random_range(0..8) {
            kind if kind < stores => format!("st.{suffix} [r2 + {offset}], r0\n"),
            7 => format!("ld.{suffix} r{register}, [r2 + {offset}]\n"),
            _ => format!("ld.{suffix} r{register}, [r3 + {}]\n", line + offset),
        };
    }
    let mut setup = Setup::new(bench.config(), threads, &(assembly + "exit"));
    setup.write(DATA, (0..65 * LINE_BYTES / 4 + 64).map(|_| random.random()));
    bench.restart(random.random(), pick(random, &[20, 60, 150]), DramOptions::default());
    setup.complete(bench).map(drop)
}

/// Blocks of two warps fill the SM, and each passes every barrier.
pub fn barriers_in_every_slot(bench: &mut Bench, random: &mut Random) -> Checked {
    let barriers = (0..1 << field::BARRIER.span.width).map(|number| format!("bar {number}\n"));
    let assembly = format!("mov r0, 0\n{}exit", barriers.collect::<String>());
    let mut setup = Setup::new(bench.config(), 2 * WARP_SIZE as u32, &assembly);
    setup.launch.grid[0] = 2 * bench.config().blocks as u32;
    restart(bench, random);
    setup.complete(bench).map(drop)
}
