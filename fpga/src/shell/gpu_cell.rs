//! `heddle_gpu`, as a black box. Its memory port's data is a list of words, because rust-hdl's
//! widths are fixed when Heddle is compiled, and the port's is not.

use super::prelude::*;

#[derive(LogicBlock, Default)]
pub struct GpuCell {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub control: ControlSlave,
    pub memory: MemoryMaster,
    pub wdata: Vec<Signal<Out, Word>>,
    pub wstrb: Vec<Signal<Out, Bits<4>>>,
    pub rdata: Vec<Signal<In, Word>>,
    pub interrupt: Signal<Out, Bit>,
}

impl GpuCell {
    pub fn new(beat_words: usize) -> Self {
        let (wdata, wstrb) = (several(beat_words), several(beat_words));
        Self { wdata, wstrb, rdata: several(beat_words), ..new() }
    }
}

impl Logic for GpuCell {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.control.link_connect_source();
        self.memory.link_connect_source();
        self.wdata.iter_mut().for_each(Signal::connect);
        self.wstrb.iter_mut().for_each(Signal::connect);
        self.interrupt.connect();
    }

    fn hdl(&self) -> Verilog {
        let [wdata, wstrb, rdata] = ["wdata", "wstrb", "rdata"].map(|name| {
            let words = (0..self.wdata.len()).rev().map(|word| format!("{name}${word}"));
            words.collect::<Vec<_>>().join(", ")
        });
        let code = format!(
            "heddle_gpu gpu (
    .clk(clock), .reset(reset), .irq(interrupt),
    .s_axil_awvalid(control$awvalid), .s_axil_awready(control$awready),
    .s_axil_awaddr(control$address), .s_axil_awprot(3'd0),
    .s_axil_wvalid(control$wvalid), .s_axil_wready(control$wready),
    .s_axil_wdata(control$wdata), .s_axil_wstrb(4'hf),
    .s_axil_bvalid(control$bvalid), .s_axil_bready(1'b1),
    .s_axil_arvalid(control$arvalid), .s_axil_arready(control$arready),
    .s_axil_araddr(control$address), .s_axil_arprot(3'd0),
    .s_axil_rvalid(control$rvalid), .s_axil_rready(1'b1), .s_axil_rdata(control$rdata),
    .m_axi_awvalid(memory$awvalid), .m_axi_awready(memory$awready),
    .m_axi_awaddr(memory$awaddr),
    .m_axi_wvalid(memory$wvalid), .m_axi_wready(memory$wready),
    .m_axi_wdata({{{wdata}}}),
    .m_axi_wstrb({{{wstrb}}}),
    .m_axi_bvalid(memory$bvalid), .m_axi_bid(6'd0), .m_axi_bresp(2'd0),
    .m_axi_arvalid(memory$arvalid), .m_axi_arready(memory$arready),
    .m_axi_araddr(memory$araddr), .m_axi_arid(memory$arid),
    .m_axi_rvalid(memory$rvalid), .m_axi_rid(memory$rid), .m_axi_rlast(memory$rlast),
    .m_axi_rdata({{{rdata}}}),
    .m_axi_rresp(2'd0)
);"
        );
        Verilog::Wrapper(Wrapper { code, cores: String::new() })
    }
}
