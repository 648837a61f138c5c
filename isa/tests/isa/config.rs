//! Presets, configuration files, settings and occupancy.

use heddle_isa::{Config, ConfigFile, Resource, SchedulerPolicy};

use crate::check;
use crate::random::AnyMachine;

fn presets() -> impl Iterator<Item = (&'static str, Config)> {
    Config::PRESETS.iter().map(|&name| (name, Config::preset(name).unwrap()))
}

#[test]
fn each_presets_file_spells_it_out() {
    for (name, config) in presets() {
        let text = crate::read(&format!("configs/{name}.toml"));
        assert!(
            text.ends_with(&config.to_toml()),
            "configs/{name}.toml should end:\n{}",
            config.to_toml()
        );
        assert_eq!(Config::from_toml(&text), Ok(config));
    }
}

#[test]
fn g80_has_the_peak_that_the_manual_gives_it() {
    let Config { sms, partitions, lanes, clock_mhz, .. } = Config::g80();
    let gigaflops = (2 * sms * partitions * lanes * clock_mhz) as f64 / 1000.0;
    assert!(
        crate::read("docs/configuration.md").contains(&format!("a peak of {gigaflops:.1} GFLOPS"))
    );
}

#[test]
fn the_manual_has_every_key_with_each_presets_value() {
    let manual = crate::read("docs/configuration.md");
    let tables: Vec<toml::Table> =
        presets().map(|(_, config)| config.to_toml().parse().unwrap()).collect();
    for key in tables[0].keys() {
        let values: String = tables.iter().map(|table| format!(" {} |", table[key])).collect();
        let row = manual.lines().find(|line| line.starts_with(&format!("| `{key}` |")));
        assert!(row.is_some_and(|row| row.ends_with(&values.replace('"', ""))), "`{key}`:{values}");
    }
}

#[test]
fn any_machine_survives_its_file_over_any_base() {
    fn property(machine: AnyMachine) {
        let config = machine.config();
        let bases = Config::PRESETS.iter().map(|name| format!("base = '{name}'\n"));
        for base in bases.chain([String::new()]) {
            assert_eq!(Config::from_toml(&(base + &config.to_toml())).as_ref(), Ok(&config));
        }
    }
    check(50, property as fn(_));
}

#[test]
fn a_file_changes_its_base_wherever_that_is_named() {
    let mut expected = Config::tiny();
    expected.set("warps", " 0x10").unwrap();
    expected.set("scheduler", "round-robin").unwrap();
    assert_eq!((expected.warps, expected.scheduler), (16, SchedulerPolicy::RoundRobin));
    let text = "\u{feff}warps = 16 # größer\r\nbase = 'tiny'\r\nscheduler = \"round-robin\"\r\n";
    assert_eq!(Config::from_toml(text), Ok(expected));
    assert_eq!(Config::from_toml(""), Ok(Config::fermi()));
}

#[test]
fn mistakes_are_named_at_their_line() {
    for (line, expected) in [
        ("lane = 8", "2:1: unknown configuration key `lane`; did you mean `lanes`?"),
        ("base = \"Tiny\"", "2:1: unknown preset `Tiny`; did you mean `tiny`?"),
        ("lanes = 12", "2:1: `lanes` cannot be 12: it must be a power of two from 2 to 32"),
        ("warps = -1", "2:1: `warps` cannot be -1: it must be a whole number"),
        ("l1_bytes = \"16K\"", "2:1: `l1_bytes` cannot be \"16K\": it must be a whole number"),
        (
            "l1_ways = 3",
            "`l1_bytes` cannot be 16384: it must be 384 (a line for each of `l1_ways`)",
        ),
        (
            "scheduler = \"oldest\"",
            "2:1: `scheduler` cannot be \"oldest\": unknown variant `oldest`, expected one of `round-robin`",
        ),
        ("lanes 8", "2:7: this is not valid TOML: "),
    ] {
        let error = Config::from_toml(&format!("sms = 1\n{line}")).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{line}: {error}");
    }
}

#[test]
fn no_number_may_be_huge_nor_zero_unless_it_leaves_a_unit_out() {
    let keys: toml::Table = Config::fermi().to_toml().parse().unwrap();
    for key in keys.keys() {
        let optional = [
            "fp64_lanes",
            "sfu_lanes",
            "custom_lanes",
            "tensor_lanes",
            "atomics_in_flight",
            "l1_bytes",
            "l2_bytes",
            "memory_bandwidth",
            "small_shared_bytes",
            "texture_cache_bytes",
            "data_share_bytes",
            "memory_row_cycles",
            "lane_latency",
            "shared_latency",
            "l1_latency",
            "link_latency",
        ];
        let optional = optional.contains(&key.as_str());
        for value in [if optional { "-3" } else { "0" }, "4294967295"] {
            let mut config = Config::fermi();
            assert_eq!(config.set(key, value).and_then(|()| config.check()).unwrap_err().key, *key);
        }
    }
}

#[test]
fn occupancy_names_the_resource_that_runs_out() {
    let fit = |threads, registers, shared| {
        let occupancy = Config::fermi().occupancy(threads, registers, shared);
        (occupancy.blocks, occupancy.warps, occupancy.limit)
    };
    assert_eq!(fit(256, 20, 0), (6, 48, Resource::Warps));
    assert_eq!(fit(33, 0, 0), (8, 16, Resource::Blocks));
    assert_eq!(fit(256, 21, 0), (5, 40, Resource::Registers));
    assert_eq!(fit(1024, 33, 0), (0, 0, Resource::Registers));
    assert_eq!(fit(32, 8, 16_385), (2, 2, Resource::SharedMemory));
    assert_eq!(fit(u32::MAX, u32::MAX, u32::MAX).0, 0);
}

/// The first resource that `n` blocks overrun, by the table in `docs/configuration.md`.
fn overrun(config: &Config, n: u32, [threads, registers, shared]: [u32; 3]) -> Option<Resource> {
    let (n, w) = (n as usize, threads.div_ceil(32) as usize);
    let r = registers.next_multiple_of(if config.lanes == 32 { 8 } else { 2 }) as usize;
    let s = shared.next_multiple_of(128) as usize;
    let in_a_partition = (n * w).div_ceil(config.partitions) * 32 * r;
    let rules = [
        (Resource::Warps, n * w <= config.warps),
        (Resource::Blocks, n <= config.blocks),
        (Resource::Registers, in_a_partition <= config.registers / config.partitions),
        (Resource::SharedMemory, n * s <= config.shared_bytes),
    ];
    rules.into_iter().find(|&(_, holds)| !holds).map(|(resource, _)| resource)
}

/// A block's threads, their registers and its shared memory. Small blocks are common.
fn block((threads, registers, shared, halvings): (u16, u8, u16, u8)) -> [u32; 3] {
    let [threads, shared] = [threads % 1024, shared].map(|it| u32::from(it >> (halvings % 6)));
    [threads + 1, u32::from(registers % 64), shared]
}

#[test]
fn occupancy_is_the_most_blocks_that_the_manuals_rules_allow() {
    fn property(machine: AnyMachine, blocks: Vec<(u16, u8, u16, u8)>) {
        let config = machine.config();
        for block @ [threads, registers, shared] in blocks.into_iter().map(block) {
            let found = config.occupancy(threads, registers, shared);
            assert_eq!(overrun(&config, found.blocks, block), None);
            assert_eq!(overrun(&config, found.blocks + 1, block), Some(found.limit));
            assert_eq!(found.warps, found.blocks * threads.div_ceil(32));
        }
    }
    check(200, property as fn(_, _));
}

#[test]
fn the_register_limit_is_the_most_that_fits() {
    fn property(machine: AnyMachine, blocks: Vec<(u16, u8, u16, u8)>) {
        let config = machine.config();
        for [threads, ..] in blocks.into_iter().map(block) {
            for count in 1..=config.occupancy(threads, 0, 0).blocks {
                let fits = |registers| config.occupancy(threads, registers, 0).blocks >= count;
                let limit = config.register_limit(threads, count);
                assert!(
                    fits(limit) && (limit == config.thread_registers() || !fits(limit + 1)),
                    "{count} blocks"
                );
            }
        }
    }
    check(100, property as fn(_, _));
}

#[test]
fn deleting_a_line_from_a_file_with_no_base_changes_only_that_key_to_fermis() {
    let [whole, fermi] = [Config::ulx3s(), Config::fermi()].map(|config| config.to_toml());
    assert_eq!(ConfigFile::parse(&whole).unwrap().inherited, [""; 0]);
    for (deleted, default) in whole.lines().zip(fermi.lines()) {
        let text = |instead| {
            Vec::from_iter(whole.lines().map(|it| if it == deleted { instead } else { it }))
                .join("\n")
        };
        let file = ConfigFile::parse(&text("")).unwrap();
        assert_eq!(file.config.to_toml().trim_end(), text(default));
        assert_eq!((file.base, file.inherited), (None, vec![default.to_owned()]));
    }
}

#[test]
fn an_impossible_key_that_the_file_does_not_set_is_traced_to_its_preset() {
    let error = Config::from_toml("l2_ways = 3").unwrap_err().to_string();
    assert!(error.starts_with("`l2_bytes` cannot be") && error.ends_with("takes it from `fermi`"));
}
