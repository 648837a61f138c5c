//! Writes random PTX kernels as jobs, to be recorded on silicon.
//!
//! `cargo run -p heddle-verif --example ptx_jobs -- FOLDER COUNT` writes seeds 0 to COUNT - 1,
//! each to FOLDER/SEED.

use std::error::Error;
use std::path::Path;

use heddle_isa::Config;
use heddle_verif::ptx::Case;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, count] = arguments.as_slice() else {
        return Err("give a folder and a number of kernels".into());
    };
    for seed in 0..count.parse()? {
        let place = Path::new(folder).join(seed.to_string());
        Case::new(seed, &Config::default()).save(&place, None)?;
    }
    Ok(())
}
