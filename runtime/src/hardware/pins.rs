//! The ports of `heddle_gpu`, whatever simulates it.

use crate::EngineError;

macro_rules! ports {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $port:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $port, "`.")] $variant,)*
        }

        impl $name {
            /// Every one, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The port's name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $port,)*
                }
            }
        }
    };
}

ports! {
    /// An input of 32 bits or fewer.
    Input {
        ControlWriteAddress "s_axil_awaddr",
        ControlWriteAddressValid "s_axil_awvalid",
        ControlWriteData "s_axil_wdata",
        ControlWriteStrobes "s_axil_wstrb",
        ControlWriteDataValid "s_axil_wvalid",
        ControlResponseReady "s_axil_bready",
        ControlReadAddress "s_axil_araddr",
        ControlReadAddressValid "s_axil_arvalid",
        ControlReadDataReady "s_axil_rready",
        WriteAddressReady "m_axi_awready",
        WriteDataReady "m_axi_wready",
        ResponseId "m_axi_bid",
        ResponseCode "m_axi_bresp",
        ResponseValid "m_axi_bvalid",
        ReadAddressReady "m_axi_arready",
        ReadDataId "m_axi_rid",
        ReadDataCode "m_axi_rresp",
        ReadDataLast "m_axi_rlast",
        ReadDataValid "m_axi_rvalid",
    }
}

ports! {
    /// An output of 32 bits or fewer.
    Output {
        Interrupt "irq",
        ControlWriteAddressReady "s_axil_awready",
        ControlWriteDataReady "s_axil_wready",
        ControlResponseCode "s_axil_bresp",
        ControlResponseValid "s_axil_bvalid",
        ControlReadAddressReady "s_axil_arready",
        ControlReadData "s_axil_rdata",
        ControlReadDataCode "s_axil_rresp",
        ControlReadDataValid "s_axil_rvalid",
        WriteId "m_axi_awid",
        WriteAddress "m_axi_awaddr",
        WriteLength "m_axi_awlen",
        WriteSize "m_axi_awsize",
        WriteBurst "m_axi_awburst",
        WriteAddressValid "m_axi_awvalid",
        WriteDataLast "m_axi_wlast",
        WriteDataValid "m_axi_wvalid",
        ResponseReady "m_axi_bready",
        ReadId "m_axi_arid",
        ReadAddress "m_axi_araddr",
        ReadLength "m_axi_arlen",
        ReadSize "m_axi_arsize",
        ReadBurst "m_axi_arburst",
        ReadAddressValid "m_axi_arvalid",
        ReadDataReady "m_axi_rready",
    }
}

/// The name of the memory port's read data.
pub const READ_DATA: &str = "m_axi_rdata";
/// The name of the memory port's write data.
pub const WRITE_DATA: &str = "m_axi_wdata";
/// The name of the memory port's write strobes.
pub const WRITE_STROBES: &str = "m_axi_wstrb";

/// The bytes in the widest memory port.
pub const MAX_BEAT_BYTES: usize = 128;

/// The data of one transfer on the memory port, with zeros above the port's width.
pub type Beat = [u8; MAX_BEAT_BYTES];

/// A simulation of `heddle_gpu`, as synchronous logic outside it sees it.
///
/// Inputs start at zero, and keep their values until they are set again. Outputs read as they
/// were just before the last clock edge, so that a simulator evaluates its logic once a cycle.
pub trait Pins {
    /// Drives an input.
    fn set(&mut self, input: Input, value: u32);

    /// Drives [`READ_DATA`].
    fn set_read_data(&mut self, beat: &Beat);

    /// An output at the last edge. A channel's payload may be stale unless its valid was high.
    fn get(&self, output: Output) -> u32;

    /// [`WRITE_DATA`] and [`WRITE_STROBES`] at the last edge.
    fn write_data(&self) -> (Beat, u128);

    /// One clock edge. `cycle` counts from the start of the launch, and is for messages.
    fn clock(&mut self, cycle: u64) -> Result<(), EngineError>;

    /// One clock edge with `reset` high.
    fn reset(&mut self);

    /// Whether a one-bit output was high at the last edge.
    #[inline]
    fn is_high(&self, output: Output) -> bool {
        self.get(output) != 0
    }
}
