//! The interfaces between the shell's blocks.

use rust_hdl_core::prelude::*;

/// Bits in the address of a word, which reach 32 MB.
pub const ADDRESS_BITS: usize = 23;

pub type Word = Bits<32>;
pub type Address = Bits<ADDRESS_BITS>;

/// Declares both ends of an interface, each with what it drives. rust-hdl wants the second one's
/// name as a string too.
macro_rules! interface {
    (
        $(#[$doc:meta])*
        $first:ident $second_name:tt { $($down:ident: $down_type:ty,)* }
        $second:ident { $($up:ident: $up_type:ty,)* }
    ) => {
        $(#[$doc])*
        #[derive(LogicInterface, Default)]
        #[join = $second_name]
        pub struct $first {
            $(pub $down: Signal<Out, $down_type>,)*
            $(pub $up: Signal<In, $up_type>,)*
        }

        /// The other end.
        #[derive(LogicInterface, Default)]
        pub struct $second {
            $(pub $down: Signal<In, $down_type>,)*
            $(pub $up: Signal<Out, $up_type>,)*
        }
    };
}

interface! {
    /// Accesses to words. A request holds until `ready`. Reads are answered in order, in that cycle
    /// or later, and an answer cannot be refused.
    Initiator "Target" {
        valid: Bit,
        write: Bit,
        address: Address,
        data: Word,
        strobes: Bits<4>,
    }
    Target {
        ready: Bit,
        answered: Bit,
        answer: Word,
    }
}

interface! {
    /// Bytes, each of which passes in a cycle with both `valid` and `ready`.
    ByteSource "ByteSink" {
        valid: Bit,
        data: Bits<8>,
    }
    ByteSink {
        ready: Bit,
    }
}

interface! {
    /// The GPU's AXI4-Lite port, without the signals that the shell holds constant.
    ControlMaster "ControlSlave" {
        address: Bits<12>,
        awvalid: Bit,
        wvalid: Bit,
        wdata: Word,
        arvalid: Bit,
    }
    ControlSlave {
        awready: Bit,
        wready: Bit,
        bvalid: Bit,
        arready: Bit,
        rvalid: Bit,
        rdata: Word,
    }
}

interface! {
    /// The GPU's AXI4 port, without its data and the signals that either side holds constant.
    MemoryMaster "MemorySlave" {
        awvalid: Bit,
        awaddr: Word,
        wvalid: Bit,
        arvalid: Bit,
        araddr: Word,
        arid: Bits<6>,
    }
    MemorySlave {
        awready: Bit,
        wready: Bit,
        bvalid: Bit,
        arready: Bit,
        rvalid: Bit,
        rid: Bits<6>,
        rlast: Bit,
    }
}
