//! A small design with the GPU's ports, to test what lies outside them.
//!
//! A launch copies `grid_x` beats from the code's address to local memory's, and inverts them.

use heddle_hdl::prelude::*;
use heddle_isa::Config;
use heddle_isa::control::{Control, Counter, IDENTITY};

/// The `grid_y` that makes an assertion fail.
pub const UNLUCKY: u32 = 13;

pub fn copier(config: &Config) -> Design {
    elaborate("gpu", |m| {
        let done = m.register("done", 1, 0);
        let cycles = m.register("cycles", 32, 0);
        let (written, value) = control_writes(m);
        let held = |name, register| m.capture(name, written(register), value);
        let start = written(Control::Start);
        m.assert("lucky", !written(Control::GridY) | value.ne(u64::from(UNLUCKY)));

        let source = held("source", Control::CodeAddress);
        let target = held("target", Control::LocalAddress);
        let finished = copy(m, config, start, source, target, held("count", Control::GridX));
        done.load_when(finished | written(Control::Acknowledge), finished);
        cycles.load_when(!done.value(), start.select(Bits::zero(32), cycles.value() + 1));
        m.output("irq", done.value());
        control_reads(m, cycles.value());
    })
    .unwrap()
}

fn input(m: &Module, name: &str, width: usize) -> Bits {
    m.input(name, Bits::zero(width))
}

fn control_writes(m: &Module) -> (impl Fn(Control) -> Bit, Bits) {
    let address = input(m, "s_axil_awaddr", 12);
    input(m, "s_axil_wstrb", 4);
    let answering = m.register("answering_write", 1, 0);
    let idle = !answering.value();
    let taken = idle & input(m, "s_axil_awvalid", 1) & input(m, "s_axil_wvalid", 1);
    answering.load(taken | answering.value() & !input(m, "s_axil_bready", 1));
    m.output("s_axil_awready", idle);
    m.output("s_axil_wready", idle);
    m.output("s_axil_bvalid", answering.value());
    m.output("s_axil_bresp", Bits::zero(2));
    (move |register| taken & address.eq(register as u64), input(m, "s_axil_wdata", 32))
}

fn control_reads(m: &Module, cycles: Bits) {
    let address = input(m, "s_axil_araddr", 12);
    let answering = m.register("answering_read", 1, 0);
    let taken = !answering.value() & input(m, "s_axil_arvalid", 1);
    answering.load(taken | answering.value() & !input(m, "s_axil_rready", 1));
    let value = Bits::constant(32, IDENTITY.into()).gate(address.eq(Control::Identity as u64))
        | cycles.gate(address.eq(u64::from(Counter::Cycles.address())));
    m.output("s_axil_arready", !answering.value());
    m.output("s_axil_rvalid", answering.value());
    m.output("s_axil_rdata", m.capture("read_value", taken, value));
    m.output("s_axil_rresp", Bits::zero(2));
}

/// High in the cycle of the last write's response.
fn copy(m: &Module, config: &Config, start: Bit, source: Bits, target: Bits, count: Bits) -> Bit {
    let beat_bytes = 4 * config.banks;
    let size = beat_bytes.ilog2() as usize;
    let arrived = input(m, "m_axi_rvalid", 1);
    let answered = input(m, "m_axi_bvalid", 1);
    let copied = m.register("copied", 32, 0);
    copied.load_when(start | answered, start.select(Bits::zero(32), copied.value() + 1));
    let finished = answered & count.eq(copied.value() + 1);

    for (channel, offer) in [("ar", start | answered & !finished), ("aw", arrived), ("w", arrived)]
    {
        let valid = m.register(&format!("{channel}_valid"), 1, 0);
        valid.load(offer | valid.value() & !input(m, &format!("m_axi_{channel}ready"), 1));
        m.output(&format!("m_axi_{channel}valid"), valid.value());
    }
    for (channel, base) in [("ar", source), ("aw", target)] {
        m.output(&format!("m_axi_{channel}addr"), base + (copied.value() << size));
        for (name, width, value) in
            [("id", 6, 0), ("len", 8, 0), ("size", 3, size), ("burst", 2, 1)]
        {
            m.output(&format!("m_axi_{channel}{name}"), Bits::constant(width, value as u64));
        }
    }
    let data = m.capture("data", arrived, input(m, "m_axi_rdata", 8 * beat_bytes));
    m.output("m_axi_wdata", !data);
    m.output("m_axi_wstrb", Bits::ones(beat_bytes));
    for name in ["wlast", "rready", "bready"] {
        m.output(&format!("m_axi_{name}"), Bits::ones(1));
    }
    for (name, width) in [("rid", 6), ("rresp", 2), ("rlast", 1), ("bid", 6), ("bresp", 2)] {
        input(m, &format!("m_axi_{name}"), width);
    }
    finished
}
