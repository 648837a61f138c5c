//! A host program in Rust: it copies two vectors to a GPU, runs a kernel on the RTL, and reads the
//! result. To make it a crate of your own, see `docs/library.md`.

use heddle_gpu::{Config, Counter, EngineKind, Error, Module, Shape, Simulation};

const LENGTH: u32 = 1000;
const BLOCK: u32 = 128;

/// `2x + y`, and the cycles that it took.
fn saxpy(x: &[f32], y: &[f32]) -> Result<(Vec<f32>, u64), Error> {
    let mut device = Simulation::new(EngineKind::Rtl).open(&Config::fermi())?;
    // `Module::read` takes a `.cu` file too, where there is nvcc or clang.
    let module = device.load(&Module::from_ptx("saxpy.ptx", include_str!("saxpy.ptx"))?)?;
    let (x, y) = (device.upload(x)?, device.upload(y)?);

    let shape = Shape::linear(LENGTH.div_ceil(BLOCK), BLOCK);
    let arguments = [LENGTH.into(), 2.0f32.into(), (&x).into(), (&y).into()];
    let report = device.launch(&module, "saxpy", shape, &arguments)?;

    let cycles = report.outcome.counters.get(Counter::Cycles).unwrap_or(0);
    Ok((device.download(&y)?, cycles))
}

fn main() -> Result<(), Error> {
    let x: Vec<f32> = (0..LENGTH).map(|index| index as f32).collect();
    let (result, cycles) = saxpy(&x, &[0.5; LENGTH as usize])?;
    println!("{:?} and so on, in {cycles} cycles", &result[..4]);
    Ok(())
}

#[test]
fn it_scales_and_adds() {
    let (result, cycles) = saxpy(&[3.0; LENGTH as usize], &[0.5; LENGTH as usize]).unwrap();
    assert!(result == [6.5; LENGTH as usize] && cycles > 0);
}
