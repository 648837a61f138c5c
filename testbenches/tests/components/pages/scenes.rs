//! The simulation behind each page's diagram. A scene gives only inputs.

use std::path::Path;

use heddle_hdl::{Options, Simulator, Trace};
use heddle_isa::Config;
use heddle_isa::control::Control;
use heddle_isa::field::Product;
use heddle_rtl::Component;
use heddle_runtime::hardware::{RtlEngine, RtlOptions, Wave};
use heddle_runtime::{Device, Module, Shape};

use super::diagram::Show::{Decimal, Float, Hexadecimal, Level, Members};
use super::diagram::When::{After, Always, With};
use super::diagram::{Row, Samples};

/// For each input that is ever driven, its value in each cycle. The last value stays.
type Script = &'static [(&'static str, &'static [u64])];

const SCHEDULER: (Script, &[Row]) = (
    &[
        ("ready", &[0, 0b110, 0b110, 0b100, 0b110, 0b011, 0b011, 0b011, 0b1010, 0b1010, 0]),
        ("started", &[0, 0, 0, 0, 0, 0, 0, 0b010, 0]),
        ("taken", &[0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0]),
    ],
    &[
        ("ready", Members, Always),
        ("started", Members, Always),
        ("grant", Members, Always),
        ("taken", Level, Always),
    ],
);

const REGISTER_FILE: (Script, &[Row]) = (
    &[
        ("write_0_valid", &[1, 1, 1, 0]),
        ("write_0_place_register", &[0, 1, 2]),
        ("write_0_mask", &[0xf]),
        ("write_0_data", &[0xa0, 0xa1, 0xa2]),
        ("read_0_valid", &[0, 0, 0, 1, 1, 0, 1, 0, 0]),
        ("read_0_register", &[0, 0, 0, 0, 0, 0, 1]),
        ("read_1_valid", &[0, 0, 0, 1, 1, 1, 1, 0]),
        ("read_1_register", &[0, 0, 0, 1, 2, 2, 1]),
    ],
    &[
        ("write_0_valid", Level, Always),
        ("write_0_place_register", Decimal, With("write_0_valid")),
        ("write_0_data", Hexadecimal, With("write_0_valid")),
        ("written", Members, Always),
        ("read_0_valid", Level, Always),
        ("read_0_register", Decimal, With("read_0_valid")),
        ("reply_0_granted", Level, Always),
        ("reply_0_data", Hexadecimal, After("reply_0_granted")),
        ("read_1_valid", Level, Always),
        ("read_1_register", Decimal, With("read_1_valid")),
        ("reply_1_granted", Level, Always),
        ("reply_1_data", Hexadecimal, After("reply_1_granted")),
    ],
);

/// Thread 0 has the bytes 2 and 3 of A, 5 of B, and 1 of C.
const TENSOR: (Script, &[Row]) = (
    &[
        ("operands_valid", &[1, 1, 1, 1, 1, 0]),
        ("operands_mode_product", &[Product::U8 as u64]),
        ("operands_left", &[2, 3, 0, 0, 5, 0]),
        ("operands_right", &[0, 1, 0]),
        ("result_ready", &[1; 22]),
    ],
    &[
        ("operands_valid", Level, Always),
        ("operands_left", Decimal, With("operands_valid")),
        ("operands_right", Decimal, With("operands_valid")),
        ("event_tensor_cycles", Level, Always),
        ("result_valid", Level, Always),
        ("result_element", Decimal, With("result_valid")),
        ("result_data", Decimal, With("result_valid")),
        ("result_last", Level, With("result_valid")),
    ],
);

const fn float(value: f32) -> u64 {
    value.to_bits() as u64
}

const FMA: (Script, &[Row]) = (
    &[
        ("operands_valid", &[1, 1, 0, 1, 0]),
        ("operands_a", &[float(2.0), float(1.5), 0, float(-4.0)]),
        ("operands_b", &[float(3.0), float(1.5), 0, float(0.5)]),
        ("operands_c", &[float(1.0), float(0.25), 0, float(2.0)]),
        ("result_ready", &[1, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1, 1]),
    ],
    &[
        ("operands_valid", Level, Always),
        ("operands_ready", Level, Always),
        ("operands_a", Float, With("operands_valid")),
        ("operands_b", Float, With("operands_valid")),
        ("operands_c", Float, With("operands_valid")),
        ("result_valid", Level, Always),
        ("result_ready", Level, Always),
        ("result", Float, With("result_valid")),
    ],
);

const CROSSBAR: (Script, &[Row]) = (
    &[
        ("request_0_valid", &[0, 1, 1, 0, 1, 1, 1, 0]),
        ("request_0_payload", &[0, 10, 11, 0, 12, 13]),
        ("request_1_valid", &[0, 1, 1, 1, 1, 0]),
        ("request_1_port", &[0, 1, 0]),
        ("request_1_payload", &[0, 20, 21, 21, 12]),
        ("port_ready", &[3, 3, 3, 3, 3, 2, 3]),
    ],
    &[
        ("request_0_valid", Level, Always),
        ("request_0_port", Decimal, With("request_0_valid")),
        ("request_0_payload", Decimal, With("request_0_valid")),
        ("request_1_valid", Level, Always),
        ("request_1_port", Decimal, With("request_1_valid")),
        ("request_1_payload", Decimal, With("request_1_valid")),
        ("port_ready", Members, Always),
        ("granted", Members, Always),
        ("port_0_valid", Level, Always),
        ("port_0", Decimal, With("port_0_valid")),
        ("port_1_valid", Level, Always),
        ("port_1", Decimal, With("port_1_valid")),
    ],
);

const L1: (Script, &[Row]) = (
    &[
        ("request_valid", &[1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0]),
        ("request_write", &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]),
        ("request_sector", &[8, 9, 8]),
        ("request_tag", &[1, 2, 3]),
        ("request_data", &[0xff]),
        ("request_strobe", &[1]),
        ("fill_valid", &[0, 0, 0, 0, 1, 1, 0]),
        ("fill_sector", &[0, 0, 0, 0, 0, 1]),
        ("fill_last", &[0, 0, 0, 0, 0, 1]),
        ("fill_data", &[0, 0, 0, 0, 0xa8, 0xa9]),
        ("response_ready", &[1]),
        ("memory_ready", &[1]),
    ],
    &[
        ("request_valid", Level, Always),
        ("request_ready", Level, With("request_valid")),
        ("request_write", Decimal, With("request_valid")),
        ("request_sector", Decimal, With("request_valid")),
        ("request_tag", Decimal, With("request_valid")),
        ("event_miss", Level, Always),
        ("event_merge", Level, Always),
        ("event_hit", Level, Always),
        ("memory_valid", Level, Always),
        ("memory_command_write", Decimal, With("memory_valid")),
        ("memory_command_sector", Decimal, With("memory_valid")),
        ("fill_valid", Level, Always),
        ("fill_sector", Decimal, With("fill_valid")),
        ("fill_data", Hexadecimal, With("fill_valid")),
        ("response_valid", Level, Always),
        ("response_tag", Decimal, With("response_valid")),
        ("response_data", Hexadecimal, With("response_valid")),
        ("idle", Level, Always),
    ],
);

const KERNEL: &str = "
    .kernel count
    .param out, ptr
        s2r r0, thread
        iscadd r1, r0, c[out], 2
        st.global [r1], r0
        exit";

const SM: &[Row] = &[
    ("starting", Level, Always),
    ("block_valid", Level, Always),
    ("block_ready", Level, With("block_valid")),
    ("memory_valid", Level, Always),
    ("memory_command_write", Decimal, With("memory_valid")),
    ("memory_command_id", Decimal, With("memory_valid")),
    ("fill_valid", Level, Always),
    ("fill_id", Decimal, With("fill_valid")),
    ("events_warp_instructions", Level, Always),
    ("idle", Level, Always),
];

const GPU: &[Row] = &[
    ("s_axil_awvalid", Level, Always),
    ("s_axil_awaddr", Hexadecimal, With("s_axil_awvalid")),
    ("s_axil_bvalid", Level, Always),
    ("m_axi_arvalid", Level, Always),
    ("m_axi_arid", Decimal, With("m_axi_arvalid")),
    ("m_axi_rvalid", Level, Always),
    ("m_axi_rid", Decimal, With("m_axi_rvalid")),
    ("m_axi_awvalid", Level, Always),
    ("m_axi_wvalid", Level, Always),
    ("m_axi_bvalid", Level, Always),
    ("irq", Level, Always),
];

/// `tiny`, with lines of two sectors and a near memory, so that a diagram is short.
fn config() -> Config {
    let mut config = Config::tiny();
    (config.banks, config.memory_latency) = (16, 8);
    config
}

/// Simulates the component's scene, through a waveform at `wave`, and draws it.
pub fn play(component: Component, wave: &Path) -> String {
    let (script, rows) = match component {
        Component::Scheduler => SCHEDULER,
        Component::RegisterFile => REGISTER_FILE,
        Component::Fma => FMA,
        Component::Tensor => TENSOR,
        Component::Crossbar => CROSSBAR,
        Component::L1 => L1,
        Component::Sm => {
            let samples = launch(wave, &["gpu", "sm0"], SM);
            let start = samples.find(0, "starting", 1);
            return samples
                .draw(start..samples.find(samples.find(start, "idle", 0), "idle", 1) + 2);
        }
        Component::Gpu => {
            let samples = launch(wave, &["gpu"], GPU);
            let start = samples.find(0, "s_axil_awaddr", Control::Start as u64);
            return samples.draw(start..samples.find(start, "irq", 1) + 2);
        }
        other => panic!("{other:?} needs a scene"),
    };
    // The L1 clears its tags after reset.
    const REST: usize = 16;
    let options = Options { trace: Some(Trace::new(wave)), ..Options::default() };
    let mut config = config();
    if component == Component::Tensor {
        (config.lanes, config.tensor_lanes) = (32, 32);
    }
    let mut simulator = Simulator::new(&component.design(&config).unwrap(), options).unwrap();
    (0..REST).for_each(|_| simulator.step().unwrap());
    for cycle in 0..script.iter().map(|(_, values)| values.len()).max().unwrap() {
        for (port, values) in script {
            simulator.set(simulator.port(port).unwrap(), values[cycle.min(values.len() - 1)]);
        }
        simulator.step().unwrap();
    }
    simulator.finish_trace().unwrap();
    let samples = Samples::read(wave, &[component.name()], rows);
    samples.draw(REST..samples.cycles())
}

/// Runs [`KERNEL`] in one warp.
fn launch(wave: &Path, scope: &[&str], rows: &'static [Row]) -> Samples {
    let mut options = RtlOptions::default();
    options.wave = Some(Wave::new(wave));
    let engine = RtlEngine::new(&Component::Gpu.design(&config()).unwrap(), &config(), options);
    let mut device = Device::new(Box::new(engine.unwrap()));
    let module = device.load(&Module::from_assembly("count.hasm", KERNEL).unwrap()).unwrap();
    let out = device.allocate(128).unwrap();
    device.launch(&module, "count", Shape::linear(1, 32), &[out.into()]).unwrap();
    device.close().unwrap();
    Samples::read(wave, scope, rows)
}
