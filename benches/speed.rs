//! How fast the engines run, beside Verilator at its best, as JSON. `docs/speed.md` has the method.
//!
//! Arguments choose among the parts `ulx3s`, `fermi` and `threads`. With none, all run.

use std::path::Path;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use heddle_gpu::{Config, Counter, Device, EngineKind, Error, Job, Simulation, design};
use heddle_synth::{VerilatorEngine, VerilatorOptions};
use serde_json::{Value, json};

const KERNELS: [&str; 4] = ["sgemm", "mandelbrot", "bfs", "nbody"];
/// A job is repeated until a sample has lasted this long.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(300);

/// One run of a job.
#[derive(Clone, Copy)]
struct Sample {
    cpu_seconds: f64,
    wall_seconds: f64,
    counts: [u64; 3],
}

fn job(kernel: &str) -> Result<Job, Error> {
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("testbenches/silicon/kernels");
    Ok(Job::read(&kernels.join(kernel).join("job.toml"))?)
}

/// Its cycles, warp instructions and thread instructions.
fn run(job: &Job, device: &mut Device) -> Result<[u64; 3], Error> {
    let report = job.run(device, &mut |_| {})?;
    assert!(report.passed(), "{:?}", report.failure);
    let total =
        |counter| report.launches.iter().filter_map(|it| it.outcome.counters.get(counter)).sum();
    Ok([Counter::Cycles, Counter::WarpInstructions, Counter::ThreadInstructions].map(total))
}

/// The median of three samples on each device. They take turns, so that all meet the same noise.
fn measure<const N: usize>(job: &Job, devices: &mut [Device; N]) -> Result<[Sample; N], Error> {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..3 {
        for (device, samples) in devices.iter_mut().zip(&mut samples) {
            let (cpu, wall) = (ProcessTime::now(), Instant::now());
            let (counts, mut runs) = (run(job, device)?, 1.0);
            while wall.elapsed() < SHORTEST_SAMPLE {
                run(job, device)?;
                runs += 1.0;
            }
            let [cpu_seconds, wall_seconds] =
                [cpu.elapsed(), wall.elapsed()].map(|it| it.as_secs_f64() / runs);
            samples.push(Sample { cpu_seconds, wall_seconds, counts });
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
        samples[1]
    }))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64())
}

fn engines(config: &Config) -> Result<Value, Error> {
    let (mut rtl, mut options) = (Simulation::new(EngineKind::Rtl), VerilatorOptions::default());
    let (own, own_build) = timed(|| rtl.open(config));
    (rtl.lockstep, options.fastest) = (true, true);
    let design = design(config)?;
    let (verilator, verilator_build) = timed(|| VerilatorEngine::new(&design, config, options));
    let verilator = Device::new(Box::new(verilator.expect("Verilator builds the GPU")));
    let golden = Simulation::new(EngineKind::Golden).open(config)?;
    let mut devices = [own?, verilator, rtl.open(config)?, golden];

    // Later, the devices have had different numbers of runs, which can shift a few cycles.
    for kernel in KERNELS {
        let job = job(kernel)?;
        let counts: Result<Vec<_>, _> = devices[..3].iter_mut().map(|it| run(&job, it)).collect();
        assert!(
            counts?.windows(2).all(|pair| pair[0] == pair[1]),
            "the engines differ on {kernel}"
        );
    }
    let (mut rows, mut product) = (Vec::new(), 1.0);
    for kernel in KERNELS {
        let [own, verilator, lockstep, golden] = measure(&job(kernel)?, &mut devices)?;
        let [cycles, warp_instructions, thread_instructions] = own.counts.map(|it| it as f64);
        product *= verilator.cpu_seconds / own.cpu_seconds;
        rows.push(json!({
            "kernel": kernel,
            "cycles": own.counts[0],
            "cycles_per_second": (cycles / own.cpu_seconds).round(),
            "thread_instructions_per_second": (thread_instructions / own.cpu_seconds).round(),
            "verilator_cycles_per_second": (cycles / verilator.cpu_seconds).round(),
            "times_verilator": verilator.cpu_seconds / own.cpu_seconds,
            "lockstep_cost": lockstep.cpu_seconds / own.cpu_seconds - 1.0,
            "golden_warp_instructions_per_second": (warp_instructions / golden.cpu_seconds).round(),
        }));
    }
    Ok(json!({
        "build_seconds": own_build,
        "verilator_build_seconds": verilator_build,
        "times_verilator": f64::powf(product, 1.0 / KERNELS.len() as f64),
        "kernels": rows,
    }))
}

fn main() -> Result<(), Error> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let all = ["ulx3s", "fermi", "threads"].map(String::from).to_vec();
    let mut results = json!({});
    for part in if chosen.is_empty() { all } else { chosen } {
        results[&part] = match Config::preset(&part) {
            Some(config) => engines(&config)?,
            None => panic!("there is no part called `{part}`"),
        };
    }
    println!("{results:#}");
    Ok(())
}
