//! What GPU textbooks claim, measured on the RTL of `fermi`: `cargo run --example textbook`.

use std::path::Path;

use heddle_gpu::{
    Argument, Array, Config, Counter, Device, ElementType, EngineKind, Job, Module, Report,
    Sampler, Shape, Simulation,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Cases with their figures, from the worst to the best.
type Cases = Vec<(String, f64)>;

struct Claim {
    says: &'static str,
    unit: &'static str,
    measure: fn(&mut Device) -> Result<Cases>,
}

const CLAIMS: [Claim; 8] = [
    Claim { says: "A block of 100 threads wastes lanes", unit: "cycles", measure: block_size },
    Claim {
        says: "A branch on `tid % 2` costs more than a select",
        unit: "cycles",
        measure: branches,
    },
    Claim { says: "67% occupancy can beat 100%", unit: "cycles", measure: occupancy },
    Claim {
        says: "A multiply and an add round twice, an FMA once",
        unit: "off",
        measure: roundings,
    },
    Claim {
        says: "Tiles in shared memory beat a naive matrix product",
        unit: "cycles",
        measure: tiles,
    },
    Claim {
        says: "Constant memory serves one address at a time",
        unit: "cycles",
        measure: constants,
    },
    Claim {
        says: "A texture keeps 2-D neighbours together",
        unit: "lines from DRAM",
        measure: texture,
    },
    Claim { says: "Caches rescue a naive kernel", unit: "cycles", measure: caches },
];

fn open(config: &Config) -> Result<Device> {
    Ok(Simulation::new(EngineKind::Rtl).open(config)?)
}

fn kernels() -> Result<Module> {
    Ok(Module::from_ptx("kernels.ptx", include_str!("kernels.ptx"))?)
}

fn launch(
    device: &mut Device,
    kernel: &str,
    shape: Shape,
    arguments: &[Argument],
) -> Result<Report> {
    let module = device.load(&kernels()?)?;
    Ok(device.launch(&module, kernel, shape, arguments)?)
}

fn count(report: &Report, counter: Counter) -> f64 {
    report.outcome.counters.get(counter).expect("the RTL keeps every counter") as f64
}

fn timed(case: impl Into<String>, report: &Report) -> (String, f64) {
    (case.into(), count(report, Counter::Cycles))
}

fn block_size(device: &mut Device) -> Result<Cases> {
    const THREADS: u32 = 3200;
    let out = device.allocate(4 * THREADS as usize)?;
    let run = |block| {
        let shape = Shape::linear(THREADS / block, block);
        let report = launch(device, "polynomial", shape, &[out.into()])?;
        let lanes =
            count(&report, Counter::ThreadInstructions) / count(&report, Counter::WarpInstructions);
        Ok(timed(format!("blocks of {block}: {lanes} lanes an instruction"), &report))
    };
    [100, 128].into_iter().map(run).collect()
}

fn branches(device: &mut Device) -> Result<Cases> {
    let out = device.allocate(4 * 1024)?;
    let cases = [
        ("a branch", "branch", false),
        ("the same, which the compiler has predicated", "branch", true),
        ("a select", "select", true),
    ];
    let run = |(case, kernel, predicate)| {
        let module = device.load(&kernels()?.with_predication(predicate))?;
        let report =
            device.launch(&module, kernel, Shape::linear(4, 256), &[out.into(), 16.into()])?;
        Ok(timed(case, &report))
    };
    cases.into_iter().map(run).collect()
}

fn occupancy(device: &mut Device) -> Result<Cases> {
    const WORDS: u32 = 8 * 1024;
    let [from, to] = [device.allocate(4 * 32)?, device.allocate(4 * WORDS as usize)?];
    let run = |(kernel, block, words): (_, u32, u32)| {
        let shape = Shape::linear(WORDS / block / words, block);
        let report = launch(device, kernel, shape, &[from.into(), to.into()])?;
        let percent = 100.0 * f64::from(report.occupancy.warps) / device.config().warps as f64;
        Ok(timed(
            format!("a polynomial at {percent:.0}%, with {words} of its values a thread"),
            &report,
        ))
    };
    [("one_output", 256, 1), ("four_outputs", 1024, 4)].into_iter().map(run).collect()
}

fn roundings(device: &mut Device) -> Result<Cases> {
    let (a, c) = (1.0 + 2f64.powi(-12), -1.0 - 2f64.powi(-11));
    let out = device.allocate(8)?;
    launch(device, "roundings", Shape::linear(1, 1), &[out.into(), a.into(), c.into()])?;
    let results = device.read(out, 8)?.as_chunks().0.iter().copied().map(f32::from_le_bytes);
    let error = |(case, result): (_, f32)| {
        (format!("{case} gives {result:e}"), (f64::from(result) - (a * a + c)).abs())
    };
    Ok(["a * a + c", "fmaf(a, a, c)"].into_iter().zip(results).map(error).collect())
}

/// The naive product, and the tiled one.
fn products(device: &mut Device) -> Result<Vec<Report>> {
    let job = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/matmul/job.toml");
    let report = Job::read(&job)?.run(device, &mut |_| {})?;
    if report.passed() { Ok(report.launches) } else { Err("a product is wrong".into()) }
}

fn tiles(device: &mut Device) -> Result<Cases> {
    let case = |report: &Report| {
        let requests = count(report, Counter::LoadRequests);
        timed(format!("{}: {requests} load requests", report.kernel.name), report)
    };
    Ok(products(device)?.iter().map(case).collect())
}

fn constants(device: &mut Device) -> Result<Cases> {
    let out = device.allocate(4 * 256)?;
    let run = |(case, stride): (_, i32)| {
        Ok(timed(
            case,
            &launch(device, "look_up", Shape::linear(1, 256), &[out.into(), stride.into()])?,
        ))
    };
    [("an address for each lane", 1), ("one address for all", 0)].into_iter().map(run).collect()
}

fn texture(device: &mut Device) -> Result<Cases> {
    const SIDE: u32 = 256;
    let zeros = vec![0; (4 * SIDE * SIDE) as usize];
    let (array, out) = (device.allocate(zeros.len())?, device.allocate(32 * SIDE as usize)?);
    let image = Array::new(ElementType::F32, &[SIDE.into(); 2], zeros).ok_or("it is square")?;
    let texture = Argument::Texture(device.create_texture(&image, Sampler::default())?);
    let cases = [
        (
            "a narrow strip of an array",
            "strip_of_array",
            vec![array.into(), out.into(), SIDE.into()],
        ),
        ("the same of a texture", "strip_of_texture", vec![texture, out.into()]),
    ];
    let run = |(case, kernel, arguments): (&str, _, Vec<_>)| {
        let report = launch(device, kernel, Shape::linear(8, SIDE), &arguments)?;
        Ok((case.to_owned(), count(&report, Counter::MemoryReads)))
    };
    cases.into_iter().map(run).collect()
}

fn caches(device: &mut Device) -> Result<Cases> {
    let mut config = device.config().clone();
    (config.l1_bytes, config.l2_bytes, config.small_shared_bytes) = (0, 0, 0);
    let without = timed("a naive product with no L1 or L2", &products(&mut open(&config)?)?[0]);
    Ok(vec![without, timed("with both", &products(device)?[0])])
}

fn main() -> Result<()> {
    let device = &mut open(&Config::fermi())?;
    for Claim { says, unit, measure } in CLAIMS {
        println!("{says}");
        for (case, figure) in measure(device)? {
            let figure =
                if figure.fract() == 0.0 { figure.to_string() } else { format!("{figure:.1e}") };
            println!("  {figure:>7} {unit}: {case}");
        }
    }
    Ok(())
}

#[test]
fn each_claim_holds_by_a_tenth_at_least() {
    let device = &mut open(&Config::fermi()).unwrap();
    for Claim { says, measure, .. } in CLAIMS {
        let cases = measure(device).unwrap();
        assert!(cases[0].1 > 1.1 * cases[cases.len() - 1].1, "{says}: {cases:?}");
    }
}
