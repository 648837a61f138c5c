//! The SM and the GPU against the golden model, on the kernels that `heddle fuzz` runs.

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::hardware::RtlOptions;

use super::{Failure, Passed, Run};
use crate::fuzz::Rig;

/// How far apart the first kernels of two benches with neighbouring seeds are.
const KERNELS_PER_SEED: u64 = 1000;

/// The waveform and the cover points are those of the first instance of the module `name`.
pub fn check(gpu: &Design, name: &str, config: &Config, run: &Run) -> Result<Passed, Failure> {
    let scope = gpu.instances_of(name).swap_remove(0);
    let mut options = RtlOptions::default();
    (options.covers, options.wave) = (true, run.wave.clone());
    options.wave.iter_mut().for_each(|wave| wave.trace.scope.clone_from(&scope));
    let mut rig = Rig::with_options(gpu, config, options).map_err(Failure::of_host)?;

    let (mut kernels, mut cycles, mut failure) = (0, 0, None);
    while cycles < run.cycles && failure.is_none() {
        let kernel = run.seed.wrapping_mul(KERNELS_PER_SEED).wrapping_add(kernels);
        match rig.run_seed(kernel) {
            // A replaced GPU's counter may be broken, and the bench must end all the same.
            Ok(report) => {
                cycles += report.outcome.counters.get(Counter::Cycles).unwrap_or(0).max(1)
            }
            Err(wrong) => {
                let (seed, next) = (run.seed, kernel.saturating_add(1));
                failure = Some(Failure::new(format!(
                    "`{name}`, seed {seed}: {wrong}\n\
                     `heddle fuzz --seeds {kernel}..{next}` on the same machine saves it as a job"
                )));
            }
        }
        kernels += 1;
    }
    let mut covers = rig.covers();
    let within = format!("{}.{scope}", gpu.name());
    covers.retain(|cover| format!("{}.", cover.path).starts_with(&within));
    rig.close().map_err(Failure::of_host)?;
    failure.map_or(Ok(Passed { cycles, kernels: Some(kernels), covers }), Err)
}
