//! Heddle's components as blocks for a rust-hdl design; `docs/rust-hdl.md` is the guide.
//!
//! A block steps the component's netlist in rust-hdl's simulator, where a failed assertion panics,
//! and exports that netlist's Verilog. It starts as it is after reset.
//!
//! A signal has its port's name, and numbered ports are lists. A signal may be wider than its port:
//! the spare bits of an input are ignored, and those of an output are zero.

mod netlist;

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_rtl::Component;
use heddle_runtime::InputError;
use rust_hdl_core::prelude::*;

use self::netlist::{Netlist, Wire, Wires};

/// Declares a block. Each field stands for the port of its name, or for the ports after its `=`.
macro_rules! component_block {
    (
        $(#[$doc:meta])*
        $name:ident $(<$($width:ident),*>)? { $($field:ident: $type:ty $(= $pattern:literal)?,)* }
    ) => {
        $(#[$doc])*
        #[derive(LogicBlock)]
        pub struct $name$(<$(const $width: usize),*>)? {
            /// The clock.
            pub clock: Signal<In, Clock>,
            /// The synchronous reset.
            pub reset: Signal<In, Bit>,
            $(
                #[doc = concat!("Port `", component_block!(@port $field $($pattern)?), "`.")]
                pub $field: $type,
            )*
            _netlist: Netlist,
        }

        impl$(<$(const $width: usize),*>)? $name$(<$($width),*>)? {
            fn around(design: Design) -> Result<Self, InputError> {
                let mut netlist = Netlist::new(design)?;
                $(
                    let port = component_block!(@port $field $($pattern)?);
                    let $field = netlist.connect(stringify!($field), port)?;
                )*
                assert!(netlist.connects_every_port(), "a port of the component has no signal");
                let (clock, reset) = Default::default();
                Ok(Self { clock, reset, $($field,)* _netlist: netlist })
            }
        }

        impl$(<$(const $width: usize),*>)? Logic for $name$(<$($width),*>)? {
            fn update(&mut self) {
                let mut wires: Vec<_> = [$(self.$field.wires()),*].into_iter().flatten().collect();
                self._netlist.update(&self.clock, self.reset.val(), &mut wires);
            }

            fn connect(&mut self) {
                [$(self.$field.wires()),*].into_iter().flatten().for_each(connect_if_output);
            }

            fn hdl(&self) -> Verilog {
                self._netlist.verilog()
            }
        }
    };
    (@port $field:ident) => { stringify!($field) };
    (@port $field:ident $pattern:literal) => { $pattern };
}

fn connect_if_output(wire: &mut dyn Wire) {
    if wire.direction() == heddle_hdl::Direction::Output {
        wire.connect();
    }
}

fn design(component: Component, config: &Config) -> Result<Design, InputError> {
    config.check().map_err(|error| InputError::new(error.to_string()))?;
    // A block's signals are the same for every machine, and these two would add some.
    let mut config = config.clone();
    (config.ecc, config.small_shared_bytes) = (false, 0);
    component.design(&config).map_err(|error| InputError::new(error.to_string()))
}

component_block! {
    /// The warp scheduler, for up to `WARPS` warps.
    WarpScheduler<WARPS> {
        ready: Signal<In, Bits<WARPS>>,
        started: Signal<In, Bits<WARPS>>,
        taken: Signal<In, Bit>,
        grant: Signal<Out, Bits<WARPS>>,
    }
}

impl<const WARPS: usize> WarpScheduler<WARPS> {
    /// The scheduler of one partition of this machine.
    pub fn new(config: &Config) -> Result<Self, InputError> {
        Self::around(design(Component::Scheduler, config)?)
    }
}

component_block! {
    /// The banked register file, with rows of up to `BITS` bits: 32 for each lane.
    RegisterFile<BITS> {
        read_valid: Vec<Signal<In, Bit>> = "read_#_valid",
        read_base: Vec<Signal<In, Bits<16>>> = "read_#_base",
        read_register: Vec<Signal<In, Bits<6>>> = "read_#_register",
        read_beat: Vec<Signal<In, Bits<4>>> = "read_#_beat",
        write_valid: Vec<Signal<In, Bit>> = "write_#_valid",
        write_place_base: Vec<Signal<In, Bits<16>>> = "write_#_place_base",
        write_place_register: Vec<Signal<In, Bits<6>>> = "write_#_place_register",
        write_place_beat: Vec<Signal<In, Bits<4>>> = "write_#_place_beat",
        write_mask: Vec<Signal<In, Bits<32>>> = "write_#_mask",
        write_data: Vec<Signal<In, Bits<BITS>>> = "write_#_data",
        reply_granted: Vec<Signal<Out, Bit>> = "reply_#_granted",
        reply_data: Vec<Signal<Out, Bits<BITS>>> = "reply_#_data",
        written: Signal<Out, Bits<8>>,
    }
}

impl<const BITS: usize> RegisterFile<BITS> {
    /// The register file of one partition of this machine.
    pub fn new(config: &Config) -> Result<Self, InputError> {
        Self::around(design(Component::RegisterFile, config)?)
    }
}

component_block! {
    /// One lane of FP32 fused multiply-add.
    Fma {
        operands_valid: Signal<In, Bit>,
        operands_ready: Signal<Out, Bit>,
        operands_a: Signal<In, Bits<32>>,
        operands_b: Signal<In, Bits<32>>,
        operands_c: Signal<In, Bits<32>>,
        operands_rounding: Signal<In, Bits<2>>,
        operands_flush: Signal<In, Bit>,
        operands_saturate: Signal<In, Bit>,
        result_valid: Signal<Out, Bit>,
        result_ready: Signal<In, Bit>,
        result: Signal<Out, Bits<32>>,
    }
}

impl Fma {
    /// The lane, which is the same in every machine.
    pub fn new() -> Result<Self, InputError> {
        Self::around(design(Component::Fma, &Config::tiny())?)
    }
}

component_block! {
    /// The tensor unit, with beats of up to `BITS` bits.
    TensorUnit<BITS> {
        operands_valid: Signal<In, Bit>,
        operands_ready: Signal<Out, Bit>,
        operands_mode_product: Signal<In, Bits<3>>,
        operands_mode_saturate: Signal<In, Bit>,
        operands_left: Signal<In, Bits<BITS>>,
        operands_right: Signal<In, Bits<BITS>>,
        result_valid: Signal<Out, Bit>,
        result_ready: Signal<In, Bit>,
        result_element: Signal<Out, Bits<2>>,
        result_beat: Signal<Out, Bits<3>>,
        result_last: Signal<Out, Bit>,
        result_data: Signal<Out, Bits<BITS>>,
        event_tensor_cycles: Signal<Out, Bit>,
    }
}

impl<const BITS: usize> TensorUnit<BITS> {
    /// That of one of this machine's partitions, or the smallest if it has none.
    pub fn new(config: &Config) -> Result<Self, InputError> {
        Self::around(design(Component::Tensor, config)?)
    }
}

component_block! {
    /// The crossbar, with payloads of up to `BITS` bits.
    Crossbar<BITS> {
        request_valid: Vec<Signal<In, Bit>> = "request_#_valid",
        request_port: Vec<Signal<In, Bits<5>>> = "request_#_port",
        request_payload: Vec<Signal<In, Bits<BITS>>> = "request_#_payload",
        port_ready: Signal<In, Bits<32>>,
        granted: Signal<Out, Bits<32>>,
        port_valid: Vec<Signal<Out, Bit>> = "port_#_valid",
        port: Vec<Signal<Out, Bits<BITS>>> = "port_#",
    }
}

impl<const BITS: usize> Crossbar<BITS> {
    /// The crossbar from this machine's register readers to its banks.
    pub fn new(config: &Config) -> Result<Self, InputError> {
        Self::around(design(Component::Crossbar, config)?)
    }
}

component_block! {
    /// The L1 data cache, with sectors of up to `BITS` bits and tags of up to `TAG_BITS`.
    L1Cache<BITS, TAG_BITS> {
        request_valid: Signal<In, Bit>,
        request_ready: Signal<Out, Bit>,
        request_write: Signal<In, Bit>,
        request_uncached: Signal<In, Bit>,
        request_sector: Signal<In, Bits<32>>,
        request_data: Signal<In, Bits<BITS>>,
        request_strobe: Signal<In, Bits<128>>,
        request_tag: Signal<In, Bits<TAG_BITS>>,
        response_valid: Signal<Out, Bit>,
        response_ready: Signal<In, Bit>,
        response_data: Signal<Out, Bits<BITS>>,
        response_tag: Signal<Out, Bits<TAG_BITS>>,
        memory_valid: Signal<Out, Bit>,
        memory_ready: Signal<In, Bit>,
        memory_command_write: Signal<Out, Bit>,
        memory_command_id: Signal<Out, Bits<5>>,
        memory_command_sector: Signal<Out, Bits<32>>,
        memory_data: Signal<Out, Bits<BITS>>,
        memory_strobe: Signal<Out, Bits<128>>,
        fill_valid: Signal<In, Bit>,
        fill_id: Signal<In, Bits<5>>,
        fill_sector: Signal<In, Bits<3>>,
        fill_last: Signal<In, Bit>,
        fill_data: Signal<In, Bits<BITS>>,
        invalidate: Signal<In, Bit>,
        event_hit: Signal<Out, Bit>,
        event_miss: Signal<Out, Bit>,
        event_merge: Signal<Out, Bit>,
        idle: Signal<Out, Bit>,
    }
}

impl<const BITS: usize, const TAG_BITS: usize> L1Cache<BITS, TAG_BITS> {
    /// The cache of this machine.
    pub fn new(config: &Config) -> Result<Self, InputError> {
        Self::around(design(Component::L1, config)?)
    }
}
