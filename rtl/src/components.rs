//! The catalogue of the parts of the GPU that stand alone, whose port names are stable.

use heddle_hdl::{Design, Error};
use heddle_isa::Config;

/// A part of the GPU that can be taken out, or replaced. `docs/components/` has a page for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Component {
    /// The warp scheduler.
    Scheduler,
    /// The banked register file.
    RegisterFile,
    /// One FP32 fused multiply-add lane.
    Fma,
    /// The tensor unit, which only some machines have.
    Tensor,
    /// The crossbar, which the GPU has in several sizes.
    Crossbar,
    /// The L1 data cache.
    L1,
    /// A streaming multiprocessor.
    Sm,
    /// The whole GPU.
    Gpu,
}

impl Component {
    /// Every component.
    pub const ALL: &[Self] = &[
        Self::Scheduler,
        Self::RegisterFile,
        Self::Fma,
        Self::Tensor,
        Self::Crossbar,
        Self::L1,
        Self::Sm,
        Self::Gpu,
    ];

    /// The component with this [`Component::name`].
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|component| component.name() == name)
    }

    /// Its module's name, which in Verilog follows a prefix.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scheduler => "warp_scheduler",
            Self::RegisterFile => "register_file",
            Self::Fma => "fma32",
            Self::Tensor => "tensor_unit",
            Self::Crossbar => "crossbar",
            Self::L1 => "l1_cache",
            Self::Sm => "sm",
            Self::Gpu => "gpu",
        }
    }

    /// What it does, in a line.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Scheduler => "picks one of a partition's ready warps each cycle",
            Self::RegisterFile => "a partition's registers, in four banks behind crossbars",
            Self::Fma => "one lane of IEEE 754 FP32 fused multiply-add",
            Self::Tensor => "multiplies a warp's matrices of FP16, BF16, TF32 or bytes",
            Self::Crossbar => "gives each port to the first requester that wants it",
            Self::L1 => "a set-associative, write-through data cache that misses do not block",
            Self::Sm => "a streaming multiprocessor, which takes blocks and runs their warps",
            Self::Gpu => "the whole GPU, with an AXI4-Lite control port and an AXI4 memory port",
        }
    }

    /// The keys of [`Config`] that can change it.
    pub fn parameters(self, config: &Config) -> Vec<String> {
        let only = |keys: &[&str]| keys.iter().map(|&key| key.to_owned()).collect();
        let all_but = |left_out: &[&str]| {
            let text = config.to_toml();
            let keys = text.lines().filter_map(|line| Some(line.split_once(" = ")?.0));
            keys.filter(|key| !left_out.iter().any(|start| key.starts_with(start)))
                .map(str::to_owned)
                .collect()
        };
        match self {
            Self::Scheduler => only(&["partitions", "warps", "scheduler"]),
            Self::RegisterFile => only(&[
                "partitions",
                "lanes",
                "tensor_lanes",
                "registers",
                "register_bits",
                "compact",
                "ecc",
            ]),
            Self::Fma => only(&["fma_stages"]),
            Self::Tensor => only(&["lanes", "tensor_lanes"]),
            Self::Crossbar => only(&[
                "partitions",
                "lanes",
                "tensor_lanes",
                "registers",
                "register_bits",
                "compact",
                "shared_bytes",
                "banks",
            ]),
            Self::L1 => only(&[
                "partitions",
                "lanes",
                "loads_in_flight",
                "banks",
                "l1_bytes",
                "l1_ways",
                "l1_misses",
                "l1_waiters",
                "prefetcher",
                "shared_bytes",
                "small_shared_bytes",
                "ecc",
                "address_bits",
            ]),
            Self::Sm => all_but(&[
                "l2_",
                "data_share",
                "counters",
                "port_bits",
                "writes_in_flight",
                "memory_",
            ]),
            Self::Gpu => all_but(&["memory_"]),
        }
    }

    /// The fewest cycles from a request to its answer, unless a kernel decides that.
    pub fn latency(self, config: &Config) -> Option<usize> {
        match self {
            Self::Scheduler | Self::Crossbar => Some(0),
            Self::RegisterFile => Some(1),
            Self::L1 => Some(2),
            Self::Fma => Some(config.fma_stages),
            Self::Tensor => Some(crate::tensor::latency(&self.host(config))),
            Self::Sm | Self::Gpu => None,
        }
    }

    /// What [`Component::latency`] lies between.
    pub fn timing(self) -> &'static str {
        match self {
            Self::Scheduler => "from `ready` to `grant`",
            Self::RegisterFile => "from a read's grant to its data",
            Self::Fma => "from operands to result, at one a cycle",
            Self::Tensor => "from a product's last operands to its first result",
            Self::Crossbar => "from a request to its port",
            Self::L1 => "from a load that hits to its response; a miss waits for memory",
            Self::Sm => "from the first block to `idle`",
            Self::Gpu => "from the write of `start` to `irq`",
        }
    }

    /// Those that a machine has.
    pub fn of(config: &Config) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|it| it.host(config) == *config).collect()
    }

    /// The nearest machine that has it. One without a tensor unit is given the smallest.
    pub fn host(self, config: &Config) -> Config {
        let mut host = config.clone();
        if self == Self::Tensor && config.tensor_lanes == 0 {
            (host.tensor_lanes, host.lanes) = (1, config.lanes.max(heddle_isa::tensor::QUAD));
        }
        host
    }

    /// Builds it for a configuration that has passed [`Config::check`], in its first size.
    pub fn design(self, config: &Config) -> Result<Design, Error> {
        Ok(crate::gpu(&self.host(config))?.extract(self.name()).expect("its host has it"))
    }

    /// Each different definition of it in `gpu`, with the name that [`Design::extract`] knows it
    /// by: its own for the first, then `NAME_1` and so on.
    pub fn sizes(self, gpu: &Design) -> Vec<(String, Design)> {
        let later = (1..).map(|number| format!("{}_{number}", self.name()));
        let names = [self.name().to_owned()].into_iter().chain(later);
        names.map_while(|name| gpu.extract(&name).map(|design| (name, design))).collect()
    }
}
