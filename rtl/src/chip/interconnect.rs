//! The crossbar between the SMs and the slices, and the slices' shared way to memory.
//!
//! Lines are dealt out to the slices in turn. With two slices, line 7 of device memory is line 3 of slice 1.
//! In each cycle a slice takes one request, and an SM takes one sector of an answer. If two SMs want the same
//! slice, they take turns, and the other stalls. A request crosses within the cycle, and an answer takes one.
//!
//! So a request has its position in the slice's order as soon as it leaves [its link](super::links).
//! Each slice reads memory under an AXI id of its own, which keeps its answers in order.
//!
//! The data share is one more slice, with addresses of its own. Its array holds them all, so nothing leaves it
//! during a launch, and the host reaches it through memory as it does any buffer.

use heddle_isa::abi::DATA_SHARE;
use heddle_isa::control::FaultKind;

use super::control_registers::Coherence;
use crate::cache::slice::{Answer, ChipRequest, Upkeep, slice};
use crate::cache::{Command, Fill, MemoryRequest};
use crate::common::*;

pub struct Interconnect {
    /// For each SM, the data that comes back to it.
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

/// For slice `n`: its instance's name, the configuration that it is built from, and its ECC fault.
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

/// The slice that a sector belongs to, one-hot, and the sector's number within that slice.
#[hardware]
fn locate(config: &Config, sector: Bits) -> (Bits, Bits) {
    let (slices, sectors) = (config.l2_slices, config.line_sectors());
    let line = quotient(sector, sectors);
    let (within, home) = if slices.is_power_of_two() {
        (quotient(line, slices), remainder(line, slices))
    } else {
        // With this many bits, a rounded-up reciprocal divides every line number exactly.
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

/// The reverse of [`locate`]: a sector's number in device memory, from its number in slice `home`.
#[hardware]
fn device_sector(config: &Config, home: usize, sector: Bits) -> Bits {
    if home == config.l2_slices {
        return sector;
    }
    let within = quotient(sector, config.line_sectors()).extend(config.line_number_bits());
    join(within * config.l2_slices as u64 + home as u64, sector, config.line_sectors())
}

/// Sends each of the `sources` to the target that it names, one-hot. Rivals for a target take turns.
#[hardware]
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

/// The crossbar's module, between the time when the requests cross it and the time when the answers do.
struct ChipCrossbar {
    m: Module,
}

#[hardware]
impl ChipCrossbar {
    /// Takes each SM's requests to the slices that own their lines, and the slices' answers back.
    fn new(
        parent: &Module,
        config: &Config,
        requests: Vec<Stream<ChipRequest>>,
    ) -> (Self, Vec<Stream<ChipRequest>>) {
        let m = &parent.child("chip_crossbar", "crossbar");
        let addressed = requests.into_iter().enumerate().map(|(n, request)| {
            let mut request = m.input_stream(&format!("sm{n}_request"), request);
            let command = &mut request.payload.request.command;
            let (home_slice, within_slice) = locate(config, command.sector);
            command.sector = within_slice;
            (home_slice, request)
        });
        let crossed = switch(m, "request", addressed.collect(), slice_count(config));
        let output = |(n, request)| m.output_stream(&format!("slice{n}_request"), request);
        (Self { m: *m }, crossed.into_iter().enumerate().map(output).collect())
    }

    /// The answers: each SM takes one sector a cycle, and never refuses it.
    fn answer(self, config: &Config, answers: Vec<Stream<Answer<Bits>>>) -> Vec<Valid<Fill>> {
        let m = &self.m;
        let addressed = answers.into_iter().enumerate().map(|(n, answer)| {
            let answer = m.input_stream(&format!("slice{n}_answer"), answer);
            (one_hot(answer.payload.to, config.sms), answer.map(|it| it.fill))
        });
        let crossed = switch(m, "response", addressed.collect(), config.sms);
        let output = |(n, answer): (usize, Stream<Fill>)| {
            let taken = Valid { valid: answer.accept(high()), value: answer.payload };
            m.output(&format!("sm{n}_fill"), taken.then(m, &format!("fill{n}"), |fill| fill))
        };
        crossed.into_iter().enumerate().map(output).collect()
    }
}

/// Marks the requests of SM `n` that must reach memory, because the host may be using their addresses. Those are
/// the volatile ones, and stores of part of a word, whose other bytes the L2 must not write back.
#[hardware]
fn for_slice(
    config: &Config,
    n: usize,
    coherence: &Coherence,
    mut request: MemoryRequest,
) -> ChipRequest {
    let line = quotient(request.command.sector, config.line_sectors());
    let host_sees_it = line.ge(coherence.host_start_line) & line.lt(coherence.host_end_line);
    let splits_a_word =
        any_of(request.strobe.chunks(WORD_BYTES).into_iter().map(|it| it.any() & !it.all()));
    let volatile = request.volatile.take().expect("it comes from an SM");
    let through =
        host_sees_it.select(volatile | request.command.write.select(splits_a_word, low()), low());
    ChipRequest { sm: number(index_width(config.sms), n), request, through, purge: low() }
}

/// Between launches no SM sends anything, so the host's purges take the way of the first.
#[hardware]
fn with_host_purges(
    m: &Module,
    config: &Config,
    from_sm: Stream<ChipRequest>,
    purge: Valid<Bits>,
) -> Stream<ChipRequest> {
    let waiting = m.register("purge_waiting", 1, 0);
    let line = m.capture("purged_line", purge.valid, purge.value);
    let mut request = from_sm.payload.clone();
    let sector = &mut request.request.command.sector;
    *sector = waiting.value().select(join(line, low(), config.line_sectors()), *sector);
    let request = ChipRequest {
        through: request.through & !waiting.value(),
        purge: waiting.value(),
        ..request
    };
    let (requests, ready) = m.stream("first_request", from_sm.valid | waiting.value(), request);
    from_sm.accept(ready & !waiting.value());
    waiting.load(purge.valid | waiting.value() & !ready);
    requests
}

/// A request of slice `n`, as memory sees it: with that slice's id, and a sector of device memory.
#[hardware]
fn for_memory(config: &Config, n: usize, request: MemoryRequest) -> MemoryRequest {
    let id = number(index_width(slice_count(config)), n);
    let sector = device_sector(config, n, request.command.sector);
    MemoryRequest { command: Command { id, sector, ..request.command }, ..request }
}

/// The crossbar and the slices. `fill` comes from memory. `closing` says that no more requests will come
/// in this launch, so the slices are flushed as soon as they are idle.
#[hardware]
pub fn interconnect(
    m: &Module,
    config: &Config,
    mut requests: Vec<Stream<MemoryRequest>>,
    fill: Valid<Fill>,
    coherence: &Coherence,
    closing: Bit,
) -> Interconnect {
    if is_direct(config) {
        let (memory, events) = (
            requests.remove(0).map(|it| MemoryRequest { volatile: None, ..it }),
            Events::default(),
        );
        return Interconnect { fills: vec![fill], memory, events, finished: closing };
    }
    let marked = requests
        .into_iter()
        .enumerate()
        .map(|(n, it)| it.map(|it| for_slice(config, n, coherence, it)));
    let mut marked: Vec<_> = marked.collect();
    if config.l2_bytes + config.data_share_bytes > 0 {
        marked[0] = with_host_purges(m, config, marked[0].clone(), coherence.purge.clone());
    }
    let (crossbar, requests) = ChipCrossbar::new(m, config, marked);

    /// The slices are writing their dirty lines back, at the end of a launch.
    let flush = m.register("flush", 1, 0);
    let build = |(n, request)| {
        let is_own = fill.valid & fill.value.id.eq(n as u64);
        let own_fill = Valid { valid: is_own, value: Fill { id: low(), ..fill.value.clone() } };
        let (name, own_config, damaged) = role(config, n);
        slice(
            m,
            &name,
            (&own_config, damaged),
            request,
            (own_fill, Upkeep { invalidate: coherence.invalidate, flush: flush.value() }),
        )
    };
    let slices: Vec<_> = requests.into_iter().enumerate().map(build).collect();
    let all_idle = all_of(slices.iter().map(|it| it.idle));
    let all_flushed = all_of(slices.iter().map(|it| it.flushed));
    flush.load(closing & (all_idle | flush.value()));

    let (mut answers, mut transfers, mut events) = (vec![], vec![], Events::default());
    for (n, it) in slices.into_iter().enumerate() {
        answers.push(it.response);
        transfers.push(it.memory.map(|request| for_memory(config, n, request)));
        events.include(it.events);
    }
    Interconnect {
        fills: crossbar.answer(config, answers),
        memory: arbitrate(m, "slices", transfers),
        events,
        finished: flush.value() & all_flushed & all_idle,
    }
}
