//! What the catalogue promises of each component: its ports, its parameters, and that it stands alone.

use std::collections::BTreeSet;

use heddle_hdl::{Design, Direction, PortInfo, VerilogOptions};
use heddle_isa::Config;
use heddle_rtl::Component;
use heddle_synth::{Tool, ecp5_area, export, lint, verilog_ports};
use heddle_tiers::full_test;

/// Other people's Verilog connects to these names: each module's inputs, then its outputs.
const PORTS: [(&str, &str, &str); 9] = [
    ("warp_scheduler", "ready started taken", "grant"),
    (
        "register_file",
        "read_N_{valid,base,register,beat} write_N_{valid,mask,data} \
         write_N_place_{base,register,beat}",
        "reply_N_{granted,data} written",
    ),
    (
        "fma32",
        "operands_{valid,a,b,c,rounding,flush,saturate} result_ready",
        "operands_ready result_valid result",
    ),
    ("crossbar", "request_N_{valid,port,payload} port_ready", "granted port_N port_N_valid"),
    (
        "crossbar_1",
        "request_N_{valid,port,payload_0,payload_1,payload_2} port_ready",
        "granted port_N_{valid,0,1,2}",
    ),
    ("crossbar_2", "request_N_{valid,port,payload} port_ready", "granted port_N port_N_valid"),
    (
        "l1_cache",
        "request_{valid,write,uncached,sector,data,strobe,tag} fill_{valid,id,sector,last,data} invalidate \
         response_ready memory_ready",
        "request_ready response_{valid,data,tag} memory_{valid,data,strobe} \
         memory_command_{write,id,sector} event_{hit,miss,merge} idle",
    ),
    (
        "sm",
        "launch_{block_threads,registers,shared_lines,local_words,local_line,code_line} \
         launch_{global_end_line,bank_lines_N} starting clock clock_high sm_number fill_{valid,id,sector,last,data} \
         inspected_warp block_{valid,x,y,z} memory_ready",
        "block_ready fault_{valid,kind,warp,lane,pc,address} idle memory_{valid,data,strobe} \
         memory_command_{write,id,sector} inspection_{state,pc,active,index} \
         inspection_block_{x,y,z} events_{warp,thread}_instructions events_warp_cycles \
         events_divergent_branches events_register_conflicts events_shared_{passes,accesses} \
         events_load_{requests,accesses} events_store_{requests,accesses} \
         events_l1_{hits,misses,merges} events_{instruction,constant}_misses",
    ),
    (
        "gpu",
        "s_axil_{awvalid,awaddr,awprot,wvalid,wdata,wstrb,bready,arvalid,araddr,arprot,rready} \
         m_axi_{awready,wready,bvalid,bresp,bid,arready,rvalid,rresp,rid,rlast,rdata}",
        "s_axil_{awready,wready,bvalid,bresp,arready,rvalid,rdata,rresp} irq \
         m_axi_aw{id,addr,len,size,burst,lock,cache,prot,valid} m_axi_w{data,strb,last,valid} m_axi_bready \
         m_axi_ar{id,addr,len,size,burst,lock,cache,prot,valid} m_axi_rready",
    ),
];

/// A module's Verilog ports, with `N` for the first number in a name, and how many share each name.
pub fn port_families(design: &Design) -> Vec<(PortInfo, usize)> {
    let mut families: Vec<(PortInfo, usize)> = Vec::new();
    for port in verilog_ports(&design.modules()[0]) {
        let mut parts = Vec::from_iter(port.name.split('_'));
        parts.iter_mut().filter(|it| it.parse::<u32>().is_ok()).take(1).for_each(|it| *it = "N");
        let family = PortInfo { name: parts.join("_"), ..port };
        match families.iter_mut().find(|(known, _)| *known == family) {
            Some((_, count)) => *count += 1,
            None => families.push((family, 1)),
        }
    }
    families
}

/// `a_{b,c} d` is `a_b`, `a_c` and `d`.
fn expand(patterns: &str) -> BTreeSet<String> {
    let names = |pattern: &str| {
        let (before, rest) = pattern.split_once('{').unwrap_or((pattern, "}"));
        let (choices, after) = rest.split_once('}').unwrap();
        Vec::from_iter(choices.split(',').map(|choice| [before, choice, after].concat()))
    };
    patterns.split_whitespace().flat_map(names).collect()
}

fn every_size(config: &Config) -> Vec<(String, Design)> {
    let gpu = heddle_rtl::gpu(config).unwrap();
    Component::ALL.iter().flat_map(|component| component.sizes(&gpu)).collect()
}

#[test]
fn the_tensor_unit_keeps_its_port_names_and_is_clean_under_lint_alone() {
    let design = Component::Tensor.design(&Config::tiny()).unwrap();
    let pinned = "clk reset operands_{valid,ready,mode_product,mode_saturate,left,right} \
                  result_{valid,ready,element,beat,last,data} event_tensor_cycles";
    let names = port_families(&design).into_iter().map(|(port, _)| port.name);
    assert_eq!(BTreeSet::from_iter(names), expand(pinned));
    lint(&design).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn port_names_stay_as_they_are() {
    for preset in ["tiny", "ulx3s", "fermi"] {
        let sizes = every_size(&Config::preset(preset).unwrap());
        assert_eq!(Vec::from_iter(sizes.iter().map(|it| &it.0)), PORTS.map(|it| it.0));
        for ((name, design), (_, inputs, outputs)) in sizes.iter().zip(PORTS) {
            let inputs = format!("clk reset {inputs}");
            for (direction, pinned) in [(Direction::Input, &*inputs), (Direction::Output, outputs)]
            {
                let ports = port_families(design).into_iter().map(|(port, _)| port);
                let ports = ports.filter(|port| port.direction == direction);
                let (mut names, pinned) =
                    (BTreeSet::from_iter(ports.map(|it| it.name)), expand(pinned));
                // The SM gains ports as it gains units and counters, and so do arrays that have ECC
                // or can borrow.
                let gains = name == "sm"
                    || preset == "fermi" && ["register_file", "l1_cache"].contains(&&**name);
                names.retain(|port| !gains || pinned.contains(port));
                assert_eq!(names, pinned, "`{name}` on {preset}");
            }
        }
    }
}

#[test]
fn a_component_changes_only_with_the_keys_that_it_lists() {
    let verilog = |config: &Config| {
        let gpu = heddle_rtl::gpu(config).unwrap();
        let write = |(_, design): (String, Design)| design.verilog(&VerilogOptions::default());
        let sizes = |it: &Component| Vec::from_iter(it.sizes(&gpu).into_iter().map(write));
        Vec::from_iter(Component::ALL.iter().map(sizes))
    };
    let (tiny, mut tried) = (Config::tiny_tensor(), 0);
    let before = verilog(&tiny);
    for (key, value) in tiny.to_toml().lines().filter_map(|line| line.split_once(" = ")) {
        let others = match value.parse::<usize>() {
            Ok(number) => [2 * number, number / 2, number + 2].map(|it| it.to_string()),
            Err(_) => ["round-robin", "greedy-then-oldest", "two-level"].map(String::from),
        };
        let changed = others.iter().find_map(|other| {
            let mut config = tiny.clone();
            config.set(key, other).and_then(|()| config.check()).ok().map(|()| config)
        });
        let Some(changed) = changed else { continue };
        tried += 1;
        for ((component, before), after) in
            Component::ALL.iter().zip(&before).zip(verilog(&changed))
        {
            let is_listed = component.parameters(&tiny).iter().any(|listed| listed == key);
            assert!(is_listed || *before == after, "`{key}` changes `{}`", component.name());
        }
    }
    assert!(tried >= 20, "only {tried} keys could be changed");
}

#[test]
fn each_component_is_clean_under_verilators_lint_alone() {
    for (name, design) in every_size(&Config::tiny()) {
        lint(&design).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

/// The components of `tiny` whose names are `chosen`, of which there must be `count`.
fn components(count: usize, chosen: impl Fn(&str) -> bool) -> Vec<(String, Design)> {
    let mut all = every_size(&Config::tiny());
    all.retain(|(name, _)| chosen(name));
    assert_eq!(all.len(), count);
    all
}

fn synthesizes((name, design): &(String, Design)) {
    let area = ecp5_area(design).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert!(area.lut4 > 0, "{name}: {area:?}");
}

fn elaborates((name, design): &(String, Design)) {
    let folder = tempfile::tempdir().unwrap();
    let files = export(design, folder.path()).unwrap();
    let script = format!("hierarchy -check -top heddle_{}; proc; check -assert", design.name());
    let mut yosys = Tool::Yosys.command().unwrap();
    yosys.current_dir(&folder).args(["-q", "-p", &script]).args(files);
    let output = yosys.output().unwrap();
    assert!(output.status.success(), "{name}: {output:?}");
}

const SMALL: [&str; 2] = ["warp_scheduler", "crossbar"];

#[test]
fn the_scheduler_and_one_crossbar_synthesize_alone() {
    components(2, |name| SMALL.contains(&name)).iter().for_each(synthesizes);
}

#[test]
fn the_sm_and_its_other_components_elaborate_alone_in_yosys() {
    components(6, |name| !SMALL.contains(&name) && name != "gpu").iter().for_each(elaborates);
}

/// The test of `ulx3s`'s budget synthesizes a whole GPU, and the SM in it.
#[full_test]
fn the_other_components_of_the_sm_synthesize_alone() {
    let is_part = |name: &str| !SMALL.contains(&name) && name != "sm" && name != "gpu";
    components(5, is_part).iter().for_each(synthesizes);
}

#[full_test]
fn the_gpu_elaborates_in_yosys() {
    components(1, |name| name == "gpu").iter().for_each(elaborates);
}
