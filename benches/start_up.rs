//! The time and memory that `fermi` takes from nothing to its first cycle, against their budgets.

mod memory;

use std::path::Path;
use std::time::{Duration, Instant};

use heddle_gpu::{Config, EngineKind, Error, Job, Simulation};

const MOST_TIME: Duration = Duration::from_secs(5);
const MOST_BYTES: u64 = 2_000_000_000;

fn main() -> Result<(), Error> {
    let started = Instant::now();
    let job = Job::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/matmul/job.toml"))?;
    let mut device = Simulation::new(EngineKind::Rtl).open(&Config::fermi())?;
    device.set_max_cycles(1);
    let report = job.run(&mut device, &mut |_| {})?;
    let time = started.elapsed();
    assert!(matches!(report.failure, Some(Error::Stopped(_))), "{:?}", report.failure);

    println!("time to the first cycle: {time:.2?} (budget {MOST_TIME:?})");
    let bytes = memory::peak_bytes();
    match bytes {
        Some(bytes) => println!("peak memory: {bytes} bytes (budget {MOST_BYTES})"),
        None => println!("peak memory: measured only on Linux"),
    }
    assert!(time <= MOST_TIME && bytes.is_none_or(|bytes| bytes < MOST_BYTES), "over budget");
    Ok(())
}
