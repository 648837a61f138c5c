//! `--config` and `--set`, which every command that builds hardware takes.

use std::path::{Path, PathBuf};

use heddle_gpu::{Config, InputError};
use heddle_runtime::read_text;

#[derive(clap::Args)]
pub struct Machine {
    /// The machine: a preset (tiny, ulx3s, fermi, m2070) or a TOML file [default: fermi]
    #[arg(long, value_name = "NAME|FILE")]
    config: Option<PathBuf>,
    /// Change one key of the configuration; `heddle info` lists them
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

impl Machine {
    /// The same, but from a job's own machine unless `--config` was given.
    pub fn or(&self, config: Option<&Path>) -> Self {
        let config = self.config.as_deref().or(config).map(Path::to_owned);
        Self { config, settings: self.settings.clone() }
    }

    /// The same, but from a preset with these settings unless `--config` was given.
    pub fn or_preset(&self, preset: &str, settings: &[&str]) -> Self {
        let mut machine = self.or(Some(Path::new(preset)));
        if self.config.is_none() {
            machine.settings.splice(..0, settings.iter().map(ToString::to_string));
        }
        machine
    }

    /// Whether `--config` or `--set` was given.
    pub fn is_chosen(&self) -> bool {
        self.config.is_some() || !self.settings.is_empty()
    }

    /// Its keys may still contradict each other.
    pub fn unchecked(&self) -> Result<Config, InputError> {
        let mut config = self.base()?;
        for setting in &self.settings {
            let wrong = |why: &str| InputError::new(format!("--set {setting}: {why}"));
            let (key, value) = setting
                .split_once('=')
                .ok_or_else(|| wrong("write a key, `=` and a value, like `--set lanes=8`"))?;
            config.set(key, value).map_err(|error| wrong(&error.message))?;
        }
        Ok(config)
    }

    pub fn config(&self) -> Result<Config, InputError> {
        let config = self.unchecked()?;
        config.check().map_err(|error| {
            InputError::new(format!("impossible configuration {}: {error}", self.name()))
        })?;
        Ok(config)
    }

    /// The preset or file, and the settings.
    pub fn name(&self) -> String {
        let base = self.source().display();
        match self.settings.as_slice() {
            [] => base.to_string(),
            settings => format!("{base} ({})", settings.join(", ")),
        }
    }

    /// The file that it reads, if `--config` names no preset.
    pub fn file(&self) -> Option<&Path> {
        self.preset().is_none().then_some(self.source())
    }

    fn source(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new("fermi"))
    }

    fn preset(&self) -> Option<Config> {
        Config::preset(self.source().to_str()?)
    }

    fn base(&self) -> Result<Config, InputError> {
        if let Some(preset) = self.preset() {
            return Ok(preset);
        }
        let path = self.source();
        if path.extension().is_none() && !path.exists() {
            let name = path.to_string_lossy();
            let nearest = heddle_isa::nearest(&name, Config::PRESETS.iter().copied());
            return Err(InputError::new(format!(
                "`{name}` is neither a preset nor a file{}; the presets are: {}",
                nearest.map(|each| format!(" (did you mean `{each}`?)")).unwrap_or_default(),
                Config::PRESETS.join(", ")
            )));
        }
        Config::from_toml(&read_text(path)?).map_err(|error| InputError::in_source(path, error))
    }
}
