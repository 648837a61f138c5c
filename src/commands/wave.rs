//! `--wave`, and the options that narrow it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use heddle_gpu::{InputError, Wave, files};

#[derive(clap::Args)]
pub struct WaveOptions {
    /// Write a waveform of the RTL, as FST if FILE ends in .fst and otherwise as VCD, with layouts
    /// for GTKWave and Surfer beside it
    #[arg(long, value_name = "FILE")]
    wave: Option<PathBuf>,
    /// Record only the cycles from A up to, but not including, B; each launch counts from 0
    #[arg(long, value_name = "A..B", value_parser = cycles, requires = "wave")]
    wave_cycles: Option<Range<u64>>,
    /// Record only this launch, counted from 1
    #[arg(long, value_name = "N", requires = "wave")]
    wave_launch: Option<usize>,
    /// Record only this instance and those within it, such as sm0.partition0
    #[arg(long, value_name = "PATH", requires = "wave")]
    wave_scope: Option<String>,
}

impl WaveOptions {
    /// The waveform asked for, if any. Only a job says how many `launches` there will be.
    pub fn prepare(
        &self,
        launches: Option<usize>,
        inputs: &[&Path],
    ) -> Result<Option<Wave>, InputError> {
        let Some(path) = &self.wave else { return Ok(None) };
        let mut wave = prepare(path, self.wave_cycles.clone(), inputs)?;
        if let Some(scope) = &self.wave_scope {
            // A viewer shows the top module's name first.
            wave.trace.scope = scope.strip_prefix("gpu.").unwrap_or(scope).to_owned();
        }
        if let Some(launch) = self.wave_launch {
            if !(1..=launches.unwrap_or(usize::MAX)).contains(&launch) {
                let range = launches.map_or("they count from 1".to_owned(), |launches| {
                    format!("the job's are 1 to {launches}")
                });
                return Err(InputError::new(format!("--wave-launch {launch}: {range}")));
            }
            wave.launch = Some(launch - 1);
        }
        Ok(Some(wave))
    }
}

/// A waveform, once its folder is there and it is known to overwrite no input.
pub fn prepare(
    path: &Path,
    cycles: Option<Range<u64>>,
    inputs: &[&Path],
) -> Result<Wave, InputError> {
    let mut wave = Wave::new(path);
    wave.trace.cycles = cycles.unwrap_or(wave.trace.cycles);
    wave.files().iter().try_for_each(|file| files::keep_inputs(file, inputs.iter().copied()))?;
    path.parent().map_or(Ok(()), files::create_folder)?;
    Ok(wave)
}

/// Without A it starts at 0; without B it has no end.
pub fn cycles(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str, missing| match text.trim() {
        "" => Some(missing),
        text => text.replace(['_', ','], "").parse().ok(),
    };
    match text.split_once("..").and_then(|(a, b)| Some(number(a, 0)?..number(b, u64::MAX)?)) {
        Some(cycles) if !cycles.is_empty() => Ok(cycles),
        Some(_) => Err("it has no cycles: B is left out, so cycle 7 alone is `7..8`".into()),
        None => Err("write whole numbers with `..` between them, like `1000..1200`".into()),
    }
}
