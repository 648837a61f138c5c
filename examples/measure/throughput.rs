//! Arithmetic and memory at full stretch. A launch is timed from its start to its last write-back.

use heddle_gpu::{Config, Device, Module, Shape};

use crate::{Result, cycles, open, to_bytes};

const PTX: &str = include_str!("throughput.ptx");
const THREADS: u32 = 256;
/// The multiply-adds in one round of the kernels.
const ROUND: u32 = 256;
const COPIED_BYTES: u32 = 8 << 20;

fn gigahertz(config: &Config) -> f64 {
    config.clock_mhz as f64 / 1000.0
}

/// The GFLOPS of `kernel`, with four blocks for each SM.
fn arithmetic(device: &mut Device, kernel: &str, rounds: u32) -> Result<f64> {
    let blocks = 4 * device.config().sms as u32;
    let module = device.load(&Module::from_ptx("throughput.ptx", PTX)?)?;
    let out = device.allocate(8 * blocks as usize)?;
    let arguments = [out.into(), 0.5.into(), 1.0.into(), rounds.into()];
    let report = device.launch(&module, kernel, Shape::linear(blocks, THREADS), &arguments)?;
    Ok(f64::from(2 * ROUND * rounds * blocks * THREADS) / cycles(&report) as f64
        * gigahertz(device.config()))
}

/// The GB/s, read and written together, of a copy.
fn copy(device: &mut Device, bytes: u32) -> Result<f64> {
    let module = device.load(&Module::from_ptx("throughput.ptx", PTX)?)?;
    let (original, length) = (to_bytes(0..bytes / 4), bytes as usize);
    let (from, to) = (device.allocate(length)?, device.allocate(length)?);
    device.write(from, &original)?;
    let shape = Shape::linear(bytes / 16 / THREADS, THREADS);
    let report = device.launch(&module, "copy", shape, &[from.into(), to.into()])?;
    if device.read(to, length)? != original {
        return Err("the copy differs from the original".into());
    }
    Ok(f64::from(2 * bytes) / cycles(&report) as f64 * gigahertz(device.config()))
}

/// Each measurement, with the machine's peak.
fn measure(config: &Config, bytes: u32) -> Result<[(&'static str, f64, f64); 3]> {
    let device = &mut open(config)?;
    let flops = |lanes: usize| (2 * config.sms * lanes) as f64 * gigahertz(config);
    Ok([
        ("GFLOPS in FP32", arithmetic(device, "fp32", 6)?, flops(config.partitions * config.lanes)),
        ("GFLOPS in FP64", arithmetic(device, "fp64", 4)?, flops(config.fp64_lanes)),
        ("GB/s in a copy", copy(device, bytes)?, config.memory_bandwidth as f64 / 1000.0),
    ])
}

/// The measurements of the whole M2070, and last its copy with `memory_ecc`.
fn measure_m2070() -> Result<[(&'static str, f64, f64); 4]> {
    let mut config = Config::m2070();
    let [fp32, fp64, plain] = measure(&config, COPIED_BYTES)?;
    config.memory_ecc = true;
    let with_ecc = ("GB/s with `memory_ecc`", copy(&mut open(&config)?, COPIED_BYTES)?, plain.2);
    Ok([fp32, fp64, plain, with_ecc])
}

pub fn report() -> Result<()> {
    for (what, reached, peak) in measure_m2070()? {
        println!("{reached:6.1} {what}: {:.1}% of {peak:.1}", 100.0 * reached / peak);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use heddle_figures::hold;
    use heddle_tiers::full_test;

    use super::*;

    fn are_near_the_peaks(measured: &[(&str, f64, f64)]) {
        for (&(what, reached, peak), share) in measured.iter().zip([0.9, 0.9, 0.75]) {
            assert!((share * peak..=peak).contains(&reached), "{reached} {what}, of {peak}");
        }
    }

    #[test]
    fn a_seventh_of_the_m2070_comes_near_its_peaks() {
        let mut config = Config::m2070();
        (config.sms, config.l2_slices, config.l2_bytes) = (2, 1, 128 << 10);
        config.memory_bandwidth /= 7;
        are_near_the_peaks(&measure(&config, COPIED_BYTES / 32).unwrap());
    }

    #[full_test]
    fn the_m2070_comes_as_near_its_peaks_as_the_manual_says() {
        let measured = measure_m2070().unwrap();
        are_near_the_peaks(&measured);
        assert!(measured[2].1 >= 0.8 * measured[2].2, "{measured:?}");
        let rows = [
            "| FP32 multiply-adds | {} GFLOPS | {}%",
            "| FP64 multiply-adds | {} GFLOPS | {}%",
            "bytes together | {} GB/s | {}%",
            "| The same with `memory_ecc` | {} GB/s | {}%",
        ];
        for (row, (_, reached, peak)) in rows.into_iter().zip(measured) {
            let figures = [reached, 100.0 * reached / peak].map(|figure| format!("{figure:.1}"));
            hold("docs/chip.md", row, &figures);
        }
    }
}
