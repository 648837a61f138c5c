//! Making a [`Config`] from a preset, a TOML file or `key=value` settings, and checking it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use toml::{Spanned, Table, Value};

use crate::source::unknown;
use crate::{Config, SourceError, abi, tensor};

/// The longest configuration file, in bytes.
const MAX_FILE_BYTES: usize = 64 * 1024;
/// The key that names the preset from which a file starts.
const BASE: &str = "base";

/// A setting that is unknown or impossible.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    /// The key at fault.
    pub key: String,
    /// What is wrong and what would be right. It names the key.
    pub message: String,
}

/// What a configuration file says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfigFile {
    /// The machine.
    pub config: Config,
    /// The preset that its `base` names. A file with none starts from [`Config::DEFAULT_PRESET`].
    pub base: Option<String>,
    /// The keys that it does not set, each as `key = value` with the preset's value.
    pub inherited: Vec<String>,
}

impl ConfigFile {
    /// Reads and checks the text of a file.
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        if text.len() > MAX_FILE_BYTES {
            let message = format!("a configuration file is at most {MAX_FILE_BYTES} bytes long");
            return Err(SourceError::new(0, 0, message));
        }
        let entries: BTreeMap<Spanned<String>, Value> =
            toml::from_str(text).map_err(|error| SourceError::in_toml(text, &error))?;
        let base = entries.get(BASE).map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
        let preset = base.as_deref().unwrap_or(Config::DEFAULT_PRESET);
        let locate = |key: &str, message: String| match entries.get_key_value(key) {
            Some((key, _)) => SourceError::at(text, key.span().start, message),
            None => SourceError::new(0, 0, format!("{message}; the file takes it from `{preset}`")),
        };

        let mut config = Config::preset(preset).ok_or_else(|| {
            locate(BASE, unknown("preset", preset, Config::PRESETS.iter().copied()))
        })?;
        entries
            .iter()
            .filter(|(key, _)| key.get_ref() != BASE)
            .try_for_each(|(key, value)| config.assign(key.get_ref(), value.clone(), &[BASE]))
            .and_then(|()| config.check())
            .map_err(|error| locate(&error.key, error.message))?;
        let is_set =
            |line: &str| line.split_once(" = ").is_some_and(|(key, _)| entries.contains_key(key));
        let inherited = config.to_toml().lines().filter(|it| !is_set(it)).map(Into::into).collect();
        Ok(Self { config, base, inherited })
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::fermi()
    }
}

impl Config {
    /// The names that [`Config::preset`] knows, smallest machine first.
    pub const PRESETS: &[&str] =
        &["pico", "tiny", "tiny-tensor", "ulx3s", "fermi", "tensor", "g80", "m2070", "gtx480"];

    /// The preset of a command that names no machine, and of a file that names no `base`.
    pub const DEFAULT_PRESET: &str = "fermi";

    /// The preset with this name.
    pub fn preset(name: &str) -> Option<Self> {
        match name {
            "pico" => Some(Self::pico()),
            "tiny" => Some(Self::tiny()),
            "ulx3s" => Some(Self::ulx3s()),
            "fermi" => Some(Self::fermi()),
            "tiny-tensor" => Some(Self::tiny_tensor()),
            "tensor" => Some(Self::tensor()),
            "g80" => Some(Self::g80()),
            "m2070" => Some(Self::m2070()),
            "gtx480" => Some(Self::gtx480()),
            _ => None,
        }
    }

    /// Reads and checks a file: any keys, over the preset that `base` names or else `fermi`.
    pub fn from_toml(text: &str) -> Result<Self, SourceError> {
        ConfigFile::parse(text).map(|file| file.config)
    }

    /// Every key and its value, as [`Config::from_toml`] reads them.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a configuration is a flat table")
    }

    /// Changes one key. The value is spelled as in a file, and a name needs no quotes. Keys limit
    /// each other, so call [`Config::check`] after the last change.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        let value = value.trim();
        self.assign(key.trim(), value.parse().unwrap_or_else(|_| value.into()), &[])
    }

    fn assign(&mut self, key: &str, value: Value, other_keys: &[&str]) -> Result<(), ConfigError> {
        let error = |message| ConfigError { key: key.to_owned(), message };
        let mut table = Table::try_from(&*self).expect("a configuration is a flat table");
        let Some(entry) = table.get_mut(key) else {
            let keys = table.keys().map(String::as_str).chain(other_keys.iter().copied());
            return Err(error(unknown("configuration key", key, keys)));
        };
        let wrong = |why: &str| error(format!("`{key}` cannot be {value}: {}", why.trim_end()));
        match (&*entry, &value) {
            (Value::Integer(_), Value::Integer(0..)) | (Value::String(_), Value::String(_)) => {}
            (Value::Boolean(_), Value::Boolean(_)) => {}
            (Value::Boolean(_), _) => return Err(wrong("it must be true or false")),
            (Value::Integer(_), _) => return Err(wrong("it must be a whole number, such as 16")),
            (example, _) => return Err(wrong(&format!("it must be a name, such as {example}"))),
        }
        *entry = value.clone();
        *self = table.try_into().map_err(|error: toml::de::Error| wrong(error.message()))?;
        Ok(())
    }

    /// Whether this machine can be built. The rules are in the fields' documentation.
    pub fn check(&self) -> Result<(), ConfigError> {
        macro_rules! key {
            ($field:ident) => {
                Key { name: stringify!($field), value: self.$field }
            };
        }
        key!(sms).within(1..=32)?;
        key!(partitions).power_of_two(1..=4)?;
        key!(lanes).power_of_two(2..=32)?;
        key!(convert_lanes).power_of_two(1..=32)?;
        key!(fp64_lanes).none_or_power_of_two(1..=64)?;
        key!(sfu_lanes).none_or_power_of_two(1..=64)?;
        key!(custom_lanes).none_or_power_of_two(1..=32)?;
        key!(tensor_lanes).none_or_power_of_two(1..=32)?;
        let rule = format!("0 while `lanes` is {}, since that unit needs at least 4", self.lanes);
        key!(tensor_lanes).require(self.tensor_lanes == 0 || self.lanes >= tensor::QUAD, rule)?;
        key!(fma_stages).within(3..=16)?;
        key!(warps).multiple(self.partitions, " (`partitions`)", 64)?;
        key!(blocks).within(1..=32)?;
        key!(registers).multiple(256 * self.partitions, " (256 for each partition)", 65_536)?;
        key!(register_bits).require(matches!(self.register_bits, 6 | 8), "6 or 8".into())?;
        key!(instruction_buffer).within(1..=4)?;
        key!(scoreboard_entries).within(2..=16)?;
        key!(loads_in_flight).within(2..=64)?;
        key!(pc_bits).within(10..=abi::PC_BITS)?;
        key!(instruction_cache_bytes).power_of_two(512..=65_536)?;
        key!(constant_cache_bytes).power_of_two(512..=65_536)?;
        key!(shared_bytes).multiple(1024, "", 98_304)?;
        key!(banks).power_of_two(1..=32)?;
        key!(l1_ways).within(1..=8)?;
        key!(l1_bytes).cache(self.l1_ways, "`l1_ways`", 131_072)?;
        key!(l1_misses).within(2..=64)?;
        key!(l1_waiters).power_of_two(2..=64)?;
        let whole =
            self.small_shared_bytes.is_multiple_of(1024) && self.small_shared_bytes <= 98_304;
        key!(small_shared_bytes).require(whole, "a multiple of 1024, up to 98304".into())?;
        key!(texture_cache_bytes).none_or_power_of_two(512..=65_536)?;
        key!(atomics_in_flight).none_or_power_of_two(2..=32)?;
        for unit in [key!(texture_cache_bytes), key!(atomics_in_flight)] {
            let rule =
                format!("0 while `banks` is {}, since that unit needs at least 4", self.banks);
            unit.require(unit.value == 0 || self.moves_vectors(), rule)?;
        }
        key!(atomic_lanes).power_of_two(1..=32)?;
        key!(lane_latency).within(0..=60)?;
        key!(shared_latency).within(0..=200)?;
        key!(l1_latency).within(0..=200)?;
        key!(link_latency).within(0..=1000)?;
        key!(clock_mhz).within(16..=10_000)?;
        key!(l2_slices).within(1..=8)?;
        key!(l2_ways).within(1..=8)?;
        key!(l2_bytes).cache(self.l2_slices * self.l2_ways, "`l2_ways` in each slice", 4 << 20)?;
        key!(l2_misses).power_of_two(2..=64)?;
        key!(data_share_bytes).none_or_power_of_two(256..=65_536)?;
        key!(address_bits).within(20..=32)?;
        key!(port_bits).power_of_two(32..=1024)?;
        key!(writes_in_flight).power_of_two(2..=256)?;
        key!(memory_bytes).multiple(1 << 20, " (1 MiB)", 3 << 30)?;
        let bandwidth = matches!(self.memory_bandwidth, 0 | 1000..=1_000_000);
        key!(memory_bandwidth).require(bandwidth, "0, or from 1000 to 1000000".into())?;
        key!(memory_row_cycles).within(0..=1000)?;
        key!(memory_latency).within(1..=100_000)
    }
}

/// A number that is being checked.
struct Key {
    name: &'static str,
    value: usize,
}

impl Key {
    fn require(&self, holds: bool, rule: String) -> Result<(), ConfigError> {
        let Self { name, value } = *self;
        let message = format!("`{name}` cannot be {value}: it must be {rule}");
        if holds { Ok(()) } else { Err(ConfigError { key: name.to_owned(), message }) }
    }

    fn within(&self, range: RangeInclusive<usize>) -> Result<(), ConfigError> {
        let rule = format!("from {} to {}", range.start(), range.end());
        self.require(range.contains(&self.value), rule)
    }

    fn power_of_two(&self, range: RangeInclusive<usize>) -> Result<(), ConfigError> {
        let rule = format!("a power of two from {} to {}", range.start(), range.end());
        self.require(self.value.is_power_of_two() && range.contains(&self.value), rule)
    }

    fn none_or_power_of_two(&self, range: RangeInclusive<usize>) -> Result<(), ConfigError> {
        let holds = self.value == 0 || self.power_of_two(range.clone()).is_ok();
        self.require(
            holds,
            format!("0, or a power of two from {} to {}", range.start(), range.end()),
        )
    }

    /// The size of a cache that has so many `lines` for each number of a set.
    fn cache(&self, lines: usize, reason: &str, most: usize) -> Result<(), ConfigError> {
        let unit = abi::LINE_BYTES * lines;
        let whole = self.value.is_multiple_of(unit) && (self.value / unit).is_power_of_two();
        let rule =
            format!("{unit} (a line for each of {reason}) times 2, 4, 8..., up to {most}; or 0");
        self.require(self.value == 0 || whole && (2 * unit..=most).contains(&self.value), rule)
    }

    fn multiple(&self, unit: usize, reason: &str, most: usize) -> Result<(), ConfigError> {
        let rule = format!("a multiple of {unit}{reason}, from {unit} to {most}");
        self.require(self.value.is_multiple_of(unit) && (unit..=most).contains(&self.value), rule)
    }
}
