//! The names of the warp scheduler's policies.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const CUSTOM: &str = "custom:";

/// How a partition picks among its ready warps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SchedulerPolicy {
    /// The next ready warp after the last one issued.
    RoundRobin,
    /// The last warp issued while it is ready, else the oldest.
    GreedyThenOldest,
    /// `custom:NAME`: the policy in `rtl/src/scheduler/NAME.rs`. Only the RTL knows which exist, so
    /// that adding one rebuilds little.
    Custom(&'static str),
    /// Round-robin within a group of warps, until all of those stall.
    TwoLevel,
}

impl Serialize for SchedulerPolicy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::RoundRobin => serializer.serialize_str("round-robin"),
            Self::GreedyThenOldest => serializer.serialize_str("greedy-then-oldest"),
            Self::TwoLevel => serializer.serialize_str("two-level"),
            Self::Custom(name) => serializer.collect_str(&format_args!("{CUSTOM}{name}")),
        }
    }
}

impl<'de> Deserialize<'de> for SchedulerPolicy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const NAMES: &[&str] = &["round-robin", "greedy-then-oldest", "two-level", "custom:NAME"];
        let text = String::deserialize(deserializer)?;
        match (text.as_str(), text.strip_prefix(CUSTOM)) {
            ("round-robin", _) => Ok(Self::RoundRobin),
            ("greedy-then-oldest", _) => Ok(Self::GreedyThenOldest),
            ("two-level", _) => Ok(Self::TwoLevel),
            // A few bytes are leaked, so that a policy stays `Copy`.
            (_, Some(name)) => Ok(Self::Custom(name.to_owned().leak())),
            (other, None) => Err(de::Error::unknown_variant(other, NAMES)),
        }
    }
}
