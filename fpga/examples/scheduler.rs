//! A warp scheduler written in rust-hdl, to run inside the SM:
//!
//! ```sh
//! cargo run -p heddle-fpga --example scheduler > scheduler.v
//! heddle run examples/matmul/job.toml --config tiny --lockstep --replace warp_scheduler=scheduler.v
//! ```

use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

/// The warps of a partition of `tiny`.
pub const WARPS: usize = 8;

/// Stays with the last warp for as long as it is ready, and then takes the next one that is.
///
/// Its public signals are the ports of Heddle's `warp_scheduler`, by name.
#[derive(LogicBlock, Default)]
pub struct Scheduler {
    /// The clock.
    pub clk: Signal<In, Clock>,
    /// The synchronous reset.
    pub reset: Signal<In, Bit>,
    /// The warps that can issue.
    pub ready: Signal<In, Bits<WARPS>>,
    /// The warp that is placed in its slot, which this policy has no use for.
    pub started: Signal<In, Bits<WARPS>>,
    /// Whether the grant is used.
    pub taken: Signal<In, Bit>,
    /// One of the ready warps.
    pub grant: Signal<Out, Bits<WARPS>>,
    /// The warps before the last one that issued.
    passed: DFF<Bits<WARPS>>,
    candidates: Signal<Local, Bits<WARPS>>,
    /// The candidates with the first one cleared, and every warp before it set.
    borrowed: Signal<Local, Bits<WARPS>>,
}

impl Logic for Scheduler {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clk, passed);
        self.candidates.next = self.ready.val() & !self.passed.q.val();
        if !self.candidates.val().any() {
            self.candidates.next = self.ready.val();
        }
        self.borrowed.next = self.candidates.val() - 1;
        self.grant.next = self.candidates.val() & !self.borrowed.val();

        if self.reset.val() {
            self.passed.d.next = 0.into();
        } else if self.taken.val() & self.ready.val().any() {
            self.passed.d.next = self.borrowed.val() & !self.candidates.val();
        }
    }
}

/// The scheduler as Verilog.
pub fn verilog() -> String {
    let mut scheduler = Scheduler::default();
    scheduler.connect_all();
    generate_verilog(&scheduler)
}

fn main() {
    print!("{}", verilog());
}
