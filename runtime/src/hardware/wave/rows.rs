//! The signals that a layout shows.

use std::collections::HashMap;

use heddle_hdl::{Design, Trace};
use heddle_isa::Config;

use super::INSTRUCTION_CHARACTERS;
use super::layout::{Item, Show};

/// A heading, then signals below some scope.
type Group = (&'static str, &'static [(&'static str, Show)]);

const PARTITION: [Group; 3] = {
    use Show::*;
    [
        (
            "fetch",
            &[
                ("fetch.attempt_valid", Decimal),
                ("fetch.attempt_warp", Decimal),
                ("fetch.attempt_pc", Decimal),
                ("fetch.attempt_word_bits", Disassembled),
                ("fetch.fetched_valid", Decimal),
            ],
        ),
        (
            "issue",
            &[
                ("trace_issue_valid", Decimal),
                ("trace_issue_warp", Decimal),
                ("trace_issue_pc", Decimal),
                ("route.arithmetic_word_bits", Disassembled),
                ("trace_issue_active", Hexadecimal),
                ("trace_issue_executed", Hexadecimal),
                ("at_barrier", Hexadecimal),
            ],
        ),
        (
            "write_back",
            &[
                ("trace_arithmetic_valid", Decimal),
                ("trace_arithmetic_warp", Decimal),
                ("trace_arithmetic_register", Decimal),
                ("trace_arithmetic_beat", Decimal),
                ("trace_arithmetic_mask", Hexadecimal),
                ("trace_arithmetic_data_0", Hexadecimal),
                ("trace_load_valid", Decimal),
                ("trace_load_warp", Decimal),
                ("trace_load_register", Decimal),
                ("trace_load_beat", Decimal),
                ("trace_load_mask", Hexadecimal),
                ("trace_load_data_0", Hexadecimal),
            ],
        ),
    ]
};

const LOAD_STORE_UNIT: Group = {
    use Show::*;
    (
        "access",
        &[
            ("pass_valid", Decimal),
            ("oldest_payload_header_warp", Decimal),
            ("oldest_payload_header_pc", Decimal),
            ("oldest_payload_header_word_bits", Disassembled),
            ("routed_address", Hexadecimal),
            ("pass_served", Hexadecimal),
            ("pass_left", Hexadecimal),
            ("event_l1_hits", Decimal),
            ("event_l1_misses", Decimal),
            ("trace_store_valid", Decimal),
            ("trace_store_data_0", Hexadecimal),
        ],
    )
};

/// The rows of one SM that the waveform holds: its stages, each replaced unit's ports, and then the details.
pub fn items(trace: &Trace, design: &Design, config: &Config, sm: usize) -> Vec<Item> {
    let (top, scope) = (design.name(), trace.scope.trim_end_matches('.'));
    let prefix = if scope.is_empty() { String::new() } else { format!("{scope}.") };
    let mut recorded = design.signals();
    recorded.retain(|it| it.path.starts_with(&prefix));
    let widths: HashMap<_, _> = recorded.iter().map(|it| (&*it.path, it.width)).collect();
    let text_width = if trace.is_fst() { 8 * INSTRUCTION_CHARACTERS } else { 1 };
    let variable = |path: String, show| {
        let width = *widths.get(&*path)?;
        Some(match show {
            Show::Disassembled => Item::Variable(format!("{top}.{path}$label"), text_width, show),
            _ => Item::Variable(format!("{top}.{path}"), width, show),
        })
    };

    let mut items = vec![
        Item::Variable(format!("{top}.clk"), 1, Show::Decimal),
        Item::Variable(format!("{top}.clk$cycle"), 64, Show::Decimal),
    ];
    let mut add = |heading: String, variables: Vec<Item>| {
        items.extend((!variables.is_empty()).then_some(Item::Heading(heading)));
        items.extend(variables);
    };
    let caption = |(name, _): &(String, _)| {
        Item::Variable(format!("{top}.{name}"), text_width, Show::Disassembled)
    };
    add(format!("sm{sm}_stages"), trace.captions.iter().map(caption).collect());
    for (name, instance) in replaced(design, sm, &prefix) {
        let ports =
            design.extract(&name).map(|it| it.modules().remove(0).ports).unwrap_or_default();
        let path = |port: &str| format!("{instance}.{port}").trim_start_matches('.').to_owned();
        let ports = ports.iter().filter_map(|port| variable(path(&port.name), Show::Hexadecimal));
        add(format!("replaced_{name}"), ports.collect());
    }
    let partitions = (0..config.partitions).map(|index| format!("partition{index}"));
    let groups = partitions.flat_map(|unit| PARTITION.map(|group| (unit.clone(), group)));
    for (unit, (heading, signals)) in groups.chain([("load_store_unit".into(), LOAD_STORE_UNIT)]) {
        let signals = signals
            .iter()
            .filter_map(|&(name, show)| variable(format!("sm{sm}.{unit}.{name}"), show));
        add(format!("{unit}_{heading}"), signals.collect());
    }
    items
}

/// Each replaced module, with one instance within `scope`: in this SM, if it has one there.
fn replaced(design: &Design, sm: usize, scope: &str) -> Vec<(String, String)> {
    let first = |name: String| {
        let mut instances = design.instances_of(&name);
        instances.retain(|path| format!("{path}.").starts_with(scope));
        let near =
            instances.iter().find(|path| format!("{path}.").starts_with(&format!("sm{sm}.")));
        Some((name, near.or(instances.first())?.clone()))
    };
    design.replaced().into_iter().filter_map(first).collect()
}
