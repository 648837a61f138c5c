//! How fast the engines run, beside Verilator at its best, as JSON. `docs/speed.md` has the method.
//!
//! Arguments choose among the parts `scaling`, `idle`, `threads`, `golden`, `waveform`, `ulx3s` and `fermi`.
//! With none, all run.

mod memory;

use std::path::Path;
use std::thread;
use std::time::Instant;

use cpu_time::ProcessTime;
use heddle_gpu::{
    Config, Counter, Device, EngineKind, Error, Job, Module, Shape, Simulation, Wave, design,
};
use heddle_synth::{VerilatorEngine, VerilatorOptions};
use serde_json::{Value, json};

const KERNELS: [&str; 4] = ["sgemm", "mandelbrot", "bfs", "nbody"];
/// A job is repeated until a sample has lasted this long.
const SHORTEST_SAMPLE_SECONDS: f64 = 1.0;

const COUNTED: [Counter; 3] =
    [Counter::Cycles, Counter::WarpInstructions, Counter::ThreadInstructions];

type Counts = [u64; 3];
type Run<'a> = &'a dyn Fn(&mut Device) -> Result<Counts, Error>;

/// One run of a job.
#[derive(Clone, Copy, Default)]
struct Sample {
    cpu_seconds: f64,
    wall_seconds: f64,
    counts: Counts,
}

fn job(kernel: &str) -> Result<Job, Error> {
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("testbenches/silicon/kernels");
    Ok(Job::read(&kernels.join(kernel).join("job.toml"))?)
}

fn run(job: &Job, device: &mut Device) -> Result<Counts, Error> {
    let report = job.run(device, &mut |_| {})?;
    assert!(report.passed(), "{:?}", report.failure);
    let total =
        |counter| report.launches.iter().filter_map(|it| it.outcome.counters.get(counter)).sum();
    Ok(COUNTED.map(total))
}

/// A kernel of `examples/measure`. Unlike the recorded ones, these have work for every SM.
fn fill(device: &mut Device, kernel: &str, blocks: u32) -> Result<Counts, Error> {
    let ptx = include_str!("../examples/measure/throughput.ptx");
    let module = device.load(&Module::from_ptx("throughput.ptx", ptx)?)?;
    let bytes = 16 * 256 * blocks as usize;
    let (from, to) = (device.allocate(bytes)?, device.allocate(bytes)?);
    let arguments = match kernel {
        "copy" => vec![from.into(), to.into()],
        _ => vec![to.into(), 0.5.into(), 1.0.into(), 1u32.into()],
    };
    let report = device.launch(&module, kernel, Shape::linear(blocks, 256), &arguments)?;
    device.free(from)?;
    device.free(to)?;
    Ok(COUNTED.map(|counter| report.outcome.counters.get(counter).unwrap_or(0)))
}

/// Must come before `measure`, after which the devices' pasts differ, and with them a few cycles.
fn agree(name: &str, run: Run, devices: &mut [Device]) -> Result<(), Error> {
    let counts = devices.iter_mut().map(run).collect::<Result<Vec<_>, _>>()?;
    assert!(counts.iter().all(|it| *it == counts[0]), "the counts of {name} differ: {counts:?}");
    Ok(())
}

/// The mean time of a run on each device. They take turns run by run, so that all meet the same noise.
fn sample<const N: usize>(run: Run, devices: &mut [Device; N]) -> Result<[Sample; N], Error> {
    let mut totals = [(Sample::default(), 0.0); N];
    let is_short = |(total, _): &(Sample, f64)| total.wall_seconds < SHORTEST_SAMPLE_SECONDS;
    while totals.iter().any(is_short) {
        for (device, (total, runs)) in
            devices.iter_mut().zip(&mut totals).filter(|it| is_short(it.1))
        {
            let (cpu, wall) = (ProcessTime::now(), Instant::now());
            total.counts = run(device)?;
            total.cpu_seconds += cpu.elapsed().as_secs_f64();
            total.wall_seconds += wall.elapsed().as_secs_f64();
            *runs += 1.0;
        }
    }
    Ok(totals.map(|(total, runs)| Sample {
        cpu_seconds: total.cpu_seconds / runs,
        wall_seconds: total.wall_seconds / runs,
        ..total
    }))
}

/// The median of three samples.
fn measure<const N: usize>(run: Run, devices: &mut [Device; N]) -> Result<[Sample; N], Error> {
    let samples = [sample(run, devices)?, sample(run, devices)?, sample(run, devices)?];
    Ok(std::array::from_fn(|device| {
        let median = |seconds: fn(Sample) -> f64| {
            let mut all = samples.map(|it| seconds(it[device]));
            all.sort_by(f64::total_cmp);
            all[1]
        };
        let (cpu_seconds, wall_seconds) =
            (median(|it| it.cpu_seconds), median(|it| it.wall_seconds));
        Sample { cpu_seconds, wall_seconds, ..samples[0][device] }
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
    let mut devices = [own?, verilator, rtl.open(config)?];

    for kernel in KERNELS {
        let job = job(kernel)?;
        agree(kernel, &|it| run(&job, it), &mut devices)?;
    }
    let (mut rows, mut product) = (Vec::new(), 1.0);
    for kernel in KERNELS {
        let job = job(kernel)?;
        let [own, verilator, lockstep] = measure(&|it| run(&job, it), &mut devices)?;
        let [cycles, _, thread_instructions] = own.counts.map(|it| it as f64);
        product *= verilator.cpu_seconds / own.cpu_seconds;
        rows.push(json!({
            "kernel": kernel,
            "cycles": own.counts[0],
            "cycles_per_second": (cycles / own.cpu_seconds).round(),
            "thread_instructions_per_second": (thread_instructions / own.cpu_seconds).round(),
            "verilator_cycles_per_second": (cycles / verilator.cpu_seconds).round(),
            "times_verilator": verilator.cpu_seconds / own.cpu_seconds,
            "lockstep_cost": lockstep.cpu_seconds / own.cpu_seconds - 1.0,
        }));
    }
    Ok(json!({
        "build_seconds": own_build,
        "verilator_build_seconds": verilator_build,
        "times_verilator": f64::powf(product, 1.0 / KERNELS.len() as f64),
        "kernels": rows,
    }))
}

/// One thread follows pointers through so many lines, each of which comes from DRAM.
fn chase(device: &mut Device, lines: u32) -> Result<Counts, Error> {
    const CHASE: &str = ".kernel chase \n .param first, ptr \n mov r0, c[first]
        next: ld.global r0, [r0] \n isetp.ne p0, r0, 0 \n @p0 bra next \n exit";
    let module = device.load(&Module::from_assembly("chase.hasm", CHASE)?)?;
    let chain = device.allocate(128 * lines as usize)?;
    for line in 1..lines {
        device.write(
            chain.offset(128 * (line - 1)),
            &chain.offset(128 * line).address().to_le_bytes(),
        )?;
    }
    let report = device.launch(&module, "chase", Shape::linear(1, 32), &[chain.into()])?;
    Ok(COUNTED.map(|counter| report.outcome.counters.get(counter).unwrap_or(0)))
}

/// What a chip costs when it has next to nothing to do.
fn idle() -> Result<Value, Error> {
    let open = |config| timed(|| Simulation::new(EngineKind::Rtl).open(&config));
    let ((one_sm, one_sm_seconds), (chip, chip_seconds)) =
        (open(Config::fermi()), open(Config::m2070()));
    let (one_sm, chip) = (&mut [one_sm?], &mut [chip?]);
    let [waiting] = measure(&|device| chase(device, 1000), chip)?;
    let [full] = measure(&|device| fill(device, "fp32", 56), chip)?;
    let [launch] = measure(&|device| chase(device, 1), one_sm)?;
    let [waiting, full] = [waiting, full].map(|it| it.counts[0] as f64 / it.cpu_seconds);
    Ok(json!({
        "waiting_cycles_per_second": waiting.round(),
        "full_cycles_per_second": full.round(),
        "times_full": waiting / full,
        "start_seconds": [one_sm_seconds, chip_seconds],
        "launch_seconds": launch.cpu_seconds,
    }))
}

/// The golden model on one thread and on two.
fn golden() -> Result<Value, Error> {
    let open = |threads| {
        let mut simulation = Simulation::new(EngineKind::Golden);
        simulation.threads = threads;
        simulation.open(&Config::fermi())
    };
    let job = job("sgemm")?;
    let samples = measure(&|it| run(&job, it), &mut [open(1)?, open(2)?])?;
    Ok(
        json!({ "warp_instructions_per_second": samples.map(|it| (it.counts[1] as f64 / it.wall_seconds).round()) }),
    )
}

/// The cost of a waveform of every signal.
fn waveform() -> Result<Value, Error> {
    let (folder, mut simulation) = (
        tempfile::tempdir().expect("there is room for a folder"),
        Simulation::new(EngineKind::Rtl),
    );
    let (job, path) = (job("mandelbrot")?, folder.path().join("all.fst"));
    let [plain] = measure(&|it| run(&job, it), &mut [simulation.open(&Config::fermi())?])?;
    simulation.wave = Some(Wave::new(&path));
    let (mut device, cpu) = (simulation.open(&Config::fermi())?, ProcessTime::now());
    let (closed, seconds) = timed(|| run(&job, &mut device).map(|_| device.close()));
    closed?.expect("the waveform can be written");
    Ok(json!({
        "times_the_run": seconds / plain.wall_seconds,
        "times_its_processor_time": cpu.elapsed().as_secs_f64() / plain.cpu_seconds,
        "bytes_per_cycle": path.metadata().map_or(0, |it| it.len()) / plain.counts[0],
    }))
}

fn threads() -> Result<Value, Error> {
    let open = |threads| {
        let mut simulation = Simulation::new(EngineKind::Rtl);
        simulation.threads = threads;
        simulation.open(&Config::m2070())
    };
    let (mut devices, mut apart) = ([open(1)?, open(2)?], [[open(1)?], [open(1)?]]);
    let kernels = [("fp32", 56), ("fp64", 56), ("copy", 256)];
    for (name, blocks) in kernels {
        agree(name, &|device| fill(device, name, blocks), &mut devices)?;
    }
    let (mut rows, mut product) = (Vec::new(), 1.0);
    for (name, blocks) in kernels {
        let [one, two] = measure(&|device| fill(device, name, blocks), &mut devices)?;
        let speedup = one.wall_seconds / two.wall_seconds;
        product *= speedup;
        // Two simulators that share nothing show what two cores can give.
        let side_by_side = thread::scope(|scope| {
            let start = |device| scope.spawn(move || measure(&|it| fill(it, name, blocks), device));
            apart.each_mut().map(start).map(|it| it.join().expect("a run does not panic"))
        });
        let mut independent = 0.0;
        for sample in side_by_side {
            independent += one.wall_seconds / sample?[0].wall_seconds;
        }
        rows.push(json!({
            "kernel": name,
            "cycles": one.counts[0],
            "cycles_per_second": (one.counts[0] as f64 / one.wall_seconds).round(),
            "speedup": speedup,
            "independent_speedup": independent,
        }));
    }
    Ok(json!({ "speedup": f64::cbrt(product), "kernels": rows }))
}

/// Comes first, while the process's peak of memory is still its own.
fn scaling() -> Result<Value, Error> {
    let mut device = [Simulation::new(EngineKind::Rtl).open(&Config::m2070())?];
    let mut measure = |blocks| -> Result<_, Error> {
        let [sample] = measure(&|device| fill(device, "fp32", blocks), &mut device)?;
        Ok((sample.cpu_seconds, memory::peak_bytes()))
    };
    let (once, tenfold) = (measure(56)?, measure(560)?);
    Ok(json!({ "tenfold_time": tenfold.0 / once.0, "peak_bytes": [once.1, tenfold.1] }))
}

fn main() -> Result<(), Error> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let all = ["scaling", "idle", "threads", "golden", "waveform", "ulx3s", "fermi"]
        .map(String::from)
        .to_vec();
    let mut results = json!({});
    for part in if chosen.is_empty() { all } else { chosen } {
        results[&part] = match (part.as_str(), Config::preset(&part)) {
            ("scaling", _) => scaling()?,
            ("idle", _) => idle()?,
            ("golden", _) => golden()?,
            ("waveform", _) => waveform()?,
            ("threads", _) => threads()?,
            (_, Some(config)) => engines(&config)?,
            _ => panic!("there is no part called `{part}`"),
        };
    }
    println!("{results:#}");
    Ok(())
}
