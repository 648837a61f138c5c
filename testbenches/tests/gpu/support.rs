//! Devices, and the recorded jobs to run on them.

use std::fs;
use std::path::{Path, PathBuf};

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Device, Job, JobReport, Report};
use heddle_verif::{Golden, Lockstep};

pub fn design(config: &Config) -> Design {
    heddle_rtl::gpu(config).unwrap_or_else(|error| panic!("{error}"))
}

pub fn golden(config: &Config) -> Device {
    Device::new(Box::new(Golden::new(config)))
}

pub fn rtl_engine(config: &Config, options: RtlOptions) -> RtlEngine {
    RtlEngine::new(&design(config), config, options).unwrap_or_else(|error| panic!("{error}"))
}

pub fn rtl(config: &Config, options: RtlOptions) -> Device {
    Device::new(Box::new(rtl_engine(config, options)))
}

/// The RTL in lockstep. A seed starts it in a random state, and stresses its memory port.
pub fn lockstep(config: &Config, seed: Option<u64>) -> Device {
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(config)));
    (options.initial_state, options.dram.stress) = (seed, seed);
    rtl(config, options)
}

fn silicon() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("silicon")
}

/// A job recorded on silicon.
pub struct Case {
    /// Its path in the folder of recordings, such as `kernels/scan/job.toml`.
    pub name: String,
    pub job: Job,
}

impl Case {
    pub fn read(name: &str) -> Self {
        let job = Job::read(&silicon().join(name)).unwrap_or_else(|error| panic!("{error}"));
        Self { name: name.to_owned(), job }
    }

    /// Every job that needs no tensor unit.
    pub fn all() -> Vec<Self> {
        let all = Self::in_folders(&["instructions", "kernels", "extended"]);
        assert!(all.len() >= 103 + 28, "only {} jobs were found", all.len());
        all
    }

    pub fn in_folders(kinds: &[&str]) -> Vec<Self> {
        let entries =
            |folder: &Path| fs::read_dir(folder).unwrap().map(|each| each.unwrap().path());
        let mut names: Vec<String> = kinds
            .iter()
            .flat_map(|kind| entries(&silicon().join(kind)))
            .flat_map(|folder| entries(&folder).collect::<Vec<_>>())
            .filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
            .map(|path| path.strip_prefix(silicon()).unwrap().to_string_lossy().replace('\\', "/"))
            .collect();
        names.sort();
        names.iter().map(|name| Self::read(name)).collect()
    }

    /// Runs it, and says what is wrong unless every buffer is as the card wrote it.
    pub fn run(&self, device: &mut Device) -> Result<JobReport, String> {
        let report = self.job.run(device, &mut |_| {}).map_err(|error| error.to_string())?;
        if let Some(failure) = &report.failure {
            return Err(failure.to_string());
        }
        if let Some(wrong) = report.comparisons().find(|each| !each.passed()) {
            return Err(wrong.to_string());
        }
        assert!(report.comparisons().count() > 0, "{} expects nothing", self.name);
        Ok(report)
    }
}

pub fn count(launch: &Report, counter: Counter) -> u64 {
    launch.outcome.counters.get(counter).expect("the engine keeps this counter")
}
