//! `--wave`, and the options that narrow it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use heddle_gpu::{Config, Device, InputError, Simulation, Trigger, Wave, When, files};
use serde_json::json;

use super::progress;
use super::reply::Reply;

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
    /// Record only the cycles around an event: `failure`, FILE:LINE, pc=N, or a condition on signals
    #[arg(long, value_name = "EVENT", requires = "wave")]
    pub wave_when: Option<When>,
    /// How many cycles before that event
    #[arg(long, value_name = "N", default_value_t = 200, requires = "wave_when")]
    wave_before: u64,
    /// How many cycles after it
    #[arg(long, value_name = "N", default_value_t = 50, requires = "wave_when")]
    wave_after: u64,
}

/// A waveform that waits for its event.
pub struct Awaited(Trigger, String);

impl Awaited {
    pub fn open(&self, simulation: &Simulation, config: &Config) -> Result<Device, InputError> {
        self.0.open(simulation, config)
    }

    /// Writes the waveform once the run is over, and says so.
    pub fn write(&self, simulation: &Simulation, reply: &mut Reply) {
        let _spinner = progress::spinner("running again, for the waveform");
        let (text, json) = match self.0.write(simulation) {
            Err(error) => return reply.refuse(&error),
            Ok(None) => (
                "the event of --wave-when never came, so no waveform was written\n".to_owned(),
                json!(null),
            ),
            Ok(Some(fired)) => {
                let (launch, cycle) = (fired.launch + 1, fired.cycle);
                let text =
                    format!("the waveform is of cycle {cycle} of launch {launch}; {}\n", self.1);
                (text, json!({ "launch": launch, "cycle": cycle }))
            }
        };
        reply.preface(&text, "wave_event", json);
    }
}

impl WaveOptions {
    /// Gives a simulation the waveform asked for, unless that waits for an event. Only a job says how many
    /// `launches` there will be.
    pub fn prepare(
        &self,
        simulation: &mut Simulation,
        launches: Option<usize>,
        inputs: &[&Path],
    ) -> Result<Option<Awaited>, InputError> {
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
        let Some(when) = self.wave_when.clone() else {
            simulation.wave = Some(wave);
            return Ok(None);
        };
        let advice = files::wave_advice(&wave);
        Ok(Some(Awaited(Trigger::new(when, wave, self.wave_before, self.wave_after), advice)))
    }
}

/// A waveform of these cycles, or of all.
pub fn prepare(
    path: &Path,
    cycles: Option<Range<u64>>,
    inputs: &[&Path],
) -> Result<Wave, InputError> {
    let mut wave = files::prepare_wave(path, inputs)?;
    wave.trace.cycles = cycles.unwrap_or(wave.trace.cycles);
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
