//! `--config` and `--set`, which every command that builds hardware takes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use heddle_gpu::{Config, InputError};
use heddle_isa::ConfigFile;
use heddle_runtime::read_text;

use super::progress;

#[derive(clap::Args)]
pub struct Machine {
    /// The machine: a preset (pico, tiny, tiny-tensor, ulx3s, fermi, tensor, g80, m2070, gtx480) or a TOML file [default: fermi]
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

    /// Whether `--config` or `--set` was given.
    pub fn is_chosen(&self) -> bool {
        self.config.is_some() || !self.settings.is_empty()
    }

    /// Its keys may still contradict each other.
    pub fn unchecked(&self) -> Result<Config, InputError> {
        self.with_base().map(|(config, _)| config)
    }

    /// The unchecked machine, and the preset from which it starts.
    fn with_base(&self) -> Result<(Config, String), InputError> {
        let (mut config, base) = self.start()?;
        for setting in &self.settings {
            let wrong = |why: &str| InputError::new(format!("--set {setting}: {why}"));
            let (key, value) = setting
                .split_once('=')
                .ok_or_else(|| wrong("write a key, `=` and a value, like `--set lanes=8`"))?;
            config.set(key, value).map_err(|error| wrong(&error.message))?;
        }
        Ok((config, base))
    }

    pub fn config(&self) -> Result<Config, InputError> {
        self.config_and_base().map(|(config, _)| config)
    }

    /// The machine, and the preset from which it starts.
    pub fn config_and_base(&self) -> Result<(Config, String), InputError> {
        let (config, base) = self.with_base()?;
        config.check().map_err(|error| {
            InputError::new(format!("impossible configuration {}: {error}", self.name()))
        })?;
        Ok((config, base))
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
        self.config.as_deref().unwrap_or(Path::new(Config::DEFAULT_PRESET))
    }

    fn preset(&self) -> Option<Config> {
        Config::preset(self.source().to_str()?)
    }

    /// What `--config` names, and the preset from which that starts.
    fn start(&self) -> Result<(Config, String), InputError> {
        let path = self.source();
        if let Some(preset) = self.preset() {
            return Ok((preset, path.display().to_string()));
        }
        if path.extension().is_none() && !path.exists() {
            let name = path.to_string_lossy();
            let nearest = heddle_isa::nearest(&name, Config::PRESETS.iter().copied());
            return Err(InputError::new(format!(
                "`{name}` is neither a preset nor a file{}; the presets are: {}",
                nearest.map(|each| format!(" (did you mean `{each}`?)")).unwrap_or_default(),
                Config::PRESETS.join(", ")
            )));
        }
        let file = ConfigFile::parse(&read_text(path)?)
            .map_err(|error| InputError::in_source(path, error))?;
        if file.base.is_none() && !file.inherited.is_empty() {
            name_inherited(path, &file.inherited);
        }
        Ok((file.config, file.base.unwrap_or(Config::DEFAULT_PRESET.into())))
    }
}

/// Says what a file with no `base` leaves to the default, once however many jobs name the file.
fn name_inherited(path: &Path, inherited: &[String]) {
    static NAMED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if NAMED.lock().expect("adding a path does not panic").insert(path.to_owned()) {
        let (path, preset, keys) = (path.display(), Config::DEFAULT_PRESET, inherited.join(", "));
        progress::note(&format!(
            "{path} has no `base`, so it takes these keys from `{preset}`: {keys}\n  \
             Write `base = \"{preset}\"` if that is what you mean. To leave a unit out, set its key \
             to 0."
        ));
    }
}
