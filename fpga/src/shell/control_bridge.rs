//! Word accesses as AXI4-Lite transactions, one at a time. An access is ready when it is answered.

use super::prelude::*;

#[derive(LogicBlock, Default)]
pub struct ControlBridge {
    pub clock: Signal<In, Clock>,
    pub reset: Signal<In, Bit>,
    pub bus: Target,
    pub axi: ControlMaster,
    begun: DFF<Bit>,
    awvalid: DFF<Bit>,
    wvalid: DFF<Bit>,
    arvalid: DFF<Bit>,
    /// The request's data comes straight from a block RAM, which is slow.
    wdata: DFF<Word>,
}

impl Logic for ControlBridge {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, begun, awvalid, wvalid, arvalid, wdata);
        self.wdata.d.next = self.bus.data.val();
        self.axi.address.next = self.bus.address.val().get_bits::<12>(0) << 2;
        self.axi.wdata.next = self.wdata.q.val();
        self.axi.awvalid.next = self.awvalid.q.val();
        self.axi.wvalid.next = self.wvalid.q.val();
        self.axi.arvalid.next = self.arvalid.q.val();
        self.bus.ready.next = self.axi.bvalid.val() | self.axi.rvalid.val();
        self.bus.answered.next = self.axi.rvalid.val();
        self.bus.answer.next = self.axi.rdata.val();

        self.begun.d.next = self.bus.valid.val() & !self.bus.ready.val();
        if self.bus.valid.val() & !self.begun.q.val() {
            self.awvalid.d.next = self.bus.write.val();
            self.wvalid.d.next = self.bus.write.val();
            self.arvalid.d.next = !self.bus.write.val();
        } else {
            self.awvalid.d.next = self.awvalid.q.val() & !self.axi.awready.val();
            self.wvalid.d.next = self.wvalid.q.val() & !self.axi.wready.val();
            self.arvalid.d.next = self.arvalid.q.val() & !self.axi.arready.val();
        }
        if self.reset.val() {
            self.awvalid.d.next = false;
            self.wvalid.d.next = false;
            self.arvalid.d.next = false;
        }
    }
}
