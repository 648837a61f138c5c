//! The crossbar between the SMs and the slices, and the slices' shared way to memory.
//!
//! Lines are dealt out to the slices in turn. A slice takes one request a cycle, and an SM one
//! sector; whoever loses waits. A request's place in the order is settled when it leaves its SM, so
//! a fence needs no acknowledgement. Each slice reads under an AXI id of its own, which keeps its
//! answers in order.
//!
//! The data share is one more slice, with addresses of its own. Its array holds them all, so nothing
//! leaves it during a launch, and the host reaches it through memory as it does any buffer.

use heddle_isa::abi::DATA_SHARE;
use heddle_isa::control::FaultKind;

use crate::cache::slice::slice;
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

pub struct Interconnect {
    /// For each SM.
    pub fills: Vec<Valid<Fill>>,
    pub memory: Stream<MemoryRequest>,
    pub events: Events,
    /// Nothing is under way, and after a flush nothing is dirty.
    pub finished: Bit,
}

/// One SM with neither an L2 nor atomics needs no slice, and has the AXI port to itself.
fn is_direct(config: &Config) -> bool {
    config.sms == 1 && config.l2_bytes + config.data_share_bytes == 0 && !config.has_atomics()
}

fn slice_count(config: &Config) -> usize {
    config.l2_slices + usize::from(config.data_share_bytes > 0)
}

/// The name of a slice, the machine as it sees it, and its fault when its data is damaged.
fn role(config: &Config, n: usize) -> (String, Config, FaultKind) {
    let mut own = config.clone();
    if n < config.l2_slices {
        return (format!("slice{n}"), own, FaultKind::L2Error);
    }
    (own.l2_bytes, own.l2_slices, own.l2_ways) = (config.data_share_bytes, 1, 1);
    ("data_share".into(), own, FaultKind::DataShareError)
}

/// How many ids the AXI port's reads use.
pub fn memory_ids(config: &Config) -> usize {
    if is_direct(config) { crate::sm::ids(config) } else { slice_count(config) }
}

/// The set of a sector's slice, and its number there.
fn locate(config: &Config, sector: Bits) -> (Bits, Bits) {
    let (slices, sectors) = (config.l2_slices, config.line_sectors());
    let line = quotient(sector, sectors);
    let (within, home) = if slices.is_power_of_two() {
        (quotient(line, slices), remainder(line, slices))
    } else {
        // With so many bits, a rounded-up reciprocal divides every line number exactly.
        let shift = line.width() + index_width(slices);
        let reciprocal = Bits::constant(shift, (1u64 << shift).div_ceil(slices as u64));
        let within = line.multiply(reciprocal).high(line.width());
        let home = (line - within * slices as u64).low(index_width(slices));
        (within.low(line.width() - log2(slices)), home)
    };
    let dealt = (one_hot(home, slices), join(within, sector, sectors));
    if config.data_share_bytes == 0 {
        return dealt;
    }
    let shared = (line - u64::from(DATA_SHARE) / LINE_BYTES as u64)
        .lt((config.data_share_bytes / LINE_BYTES) as u64);
    (shared.append(dealt.0.gate(!shared)), shared.select(sector, dealt.1.extend(sector.width())))
}

/// The reverse, for slice `home`.
fn device_sector(config: &Config, home: usize, sector: Bits) -> Bits {
    if home == config.l2_slices {
        return sector;
    }
    let within = quotient(sector, config.line_sectors()).extend(LINE_NUMBER_BITS);
    join(within * config.l2_slices as u64 + home as u64, sector, config.line_sectors())
}

/// Gives each of the `sources` to the one of `count` targets that its set names.
fn switch<T: Bundle>(
    m: &Module,
    name: &str,
    sources: Vec<(Bits, Stream<T>)>,
    count: usize,
) -> Vec<Stream<T>> {
    let mut offers: Vec<Vec<_>> = (0..count).map(|_| Vec::new()).collect();
    for (n, (target, source)) in sources.into_iter().enumerate() {
        let branches = fork(m, &format!("{name}_from{n}_to"), source, &target.bits());
        offers.iter_mut().zip(branches).for_each(|(offers, branch)| offers.push(branch));
    }
    let merge = |(n, offers)| arbitrate(m, &format!("{name}_to{n}"), offers);
    offers.into_iter().enumerate().map(merge).collect()
}

/// `fill` comes from memory. `closing` says that no request will come until the launch has ended.
pub fn interconnect(
    m: &Module,
    config: &Config,
    mut requests: Vec<Stream<MemoryRequest>>,
    fill: Valid<Fill>,
    closing: Bit,
) -> Interconnect {
    if is_direct(config) {
        let (memory, events) = (requests.remove(0), Events::default());
        return Interconnect { fills: vec![fill], memory, events, finished: closing };
    }
    let requests = requests.into_iter().enumerate().map(|(sm, request)| {
        let (home, sector) = locate(config, request.payload.command.sector);
        let request =
            request.map(|it| MemoryRequest { command: Command { sector, ..it.command }, ..it });
        (home, request.map(|request| (number(index_width(config.sms), sm), request)))
    });
    let requests = switch(m, "request", requests.collect(), slice_count(config));

    let flush = m.register("flush", 1, 0);
    let (mut responses, mut transfers, mut events) = (vec![], vec![], Events::default());
    let (mut idle, mut flushed) = (high(), high());
    for (n, request) in requests.into_iter().enumerate() {
        let own = Fill { id: low(), ..fill.value.clone() };
        let fill = Valid { valid: fill.valid & fill.value.id.eq(n as u64), value: own };
        let (name, own, damaged) = role(config, n);
        let it = slice(m, &name, (&own, damaged), request, (fill, flush.value()));
        responses.push((one_hot(it.response.payload.0, config.sms), it.response.map(|it| it.1)));
        transfers.push(it.memory.map(|it| {
            let id = number(index_width(slice_count(config)), n);
            let sector = device_sector(config, n, it.command.sector);
            MemoryRequest { command: Command { id, sector, ..it.command }, ..it }
        }));
        events.include(it.events);
        (idle, flushed) = (idle & it.idle, flushed & it.flushed);
    }
    flush.load(closing & (idle | flush.value()));

    let fills =
        switch(m, "response", responses, config.sms).into_iter().enumerate().map(|(n, it)| {
            let fill = Valid { valid: it.accept(high()), value: it.payload };
            fill.then(m, &format!("fill{n}"), |fill| fill)
        });
    Interconnect {
        fills: fills.collect(),
        memory: arbitrate(m, "slices", transfers),
        events,
        finished: flush.value() & flushed & idle,
    }
}
