//! The prefetcher, which is there to be replaced, and how its requests get into the L1.
//!
//! A prefetch is a load whose answer is dropped. It enters in a cycle in which the kernel has no request, and only
//! for a while after the last of those. So a launch ends, whatever the prefetcher asks for.

use heddle_isa::abi::GLOBAL_START;

use crate::cache::l1::L1Request;
use crate::common::*;

/// The cycles after a kernel's request in which prefetches are taken.
const WINDOW: usize = 31;

/// The instruction that a request comes from.
#[derive(Clone, Copy, Bundle)]
pub struct Origin {
    /// The slot of its warp in the SM.
    pub warp: WarpId,
    /// Its address, counted in instructions.
    pub pc: Bits,
}

#[derive(Clone, Copy, Bundle)]
pub struct Observed {
    /// It is a store or an atomic operation.
    pub write: Bit,
    /// The address, in bytes, that its first thread uses.
    pub address: Bits,
    pub origin: Origin,
}

/// Sees each `request` that the L1 takes from a kernel, and as a `miss` each line that it asks memory for.
/// It may ask for the line at any address to be fetched. An address outside global memory is dropped.
///
/// Heddle's own prefetcher asks for the line after each that is loaded.
#[hardware]
fn prefetcher(parent: &Module, request: Valid<Observed>, miss: Valid<Bits>) -> Stream<Bits> {
    let m = &parent.child("prefetcher", "prefetcher");
    let request = m.input("request", request);
    m.input("miss", miss);

    let next_line = quotient(request.value.address, LINE_BYTES) + 1;
    let loads = request.valid & !request.value.write;
    let last_asked = m.register_of("last_asked", next_line.zeroed());
    last_asked.load_when(loads, next_line);
    let (wanted, _dropped_if_full) =
        m.stream("wanted", loads & next_line.ne(last_asked.value()), next_line);
    let wanted = wanted.queue(m, "wanted", 2).map(|line| line.append(index_of(LINE_BYTES)));
    m.output_stream("prefetch", wanted)
}

pub struct Prefetching {
    /// The top bit of a tag is set in a prefetch.
    pub requests: Stream<L1Request>,
    /// A prefetch may still come.
    pub is_open: Bit,
}

/// Adds prefetches to the kernel's `requests`, in the cycles that are `spare`. Global memory ends at `end_line`.
#[hardware]
pub fn with_prefetches(
    m: &Module,
    config: &Config,
    requests: Stream<L1Request>,
    (observed, miss): (Observed, Valid<Bits>),
    spare: Bit,
    end_line: Bits,
) -> Prefetching {
    let wanted = prefetcher(m, Valid { valid: requests.fires(), value: observed }, miss);
    let wanted = wanted.skid(m, "prefetch");
    let address = wanted.payload;
    let is_global = address.ge(u64::from(GLOBAL_START))
        & quotient(address, LINE_BYTES).extend(end_line.width()).lt(end_line);

    /// The cycles for which prefetches are still taken.
    let window = m.register("window", count_width(WINDOW), 0);
    let is_open = window.value().any();
    window.load_when(is_open, window.value() - 1);
    window.load_when(requests.fires(), number(count_width(WINDOW), WINDOW));

    let demand = requests.payload.clone();
    let prefetching = wanted.valid & is_global & is_open & spare;
    let prefetch = L1Request {
        write: low(),
        uncached: low(),
        sector: quotient(address, config.sector_bytes()),
        ..demand.clone()
    };
    let chosen =
        L1Request { tag: prefetching.append(demand.tag), ..prefetching.select(prefetch, demand) };
    let (merged, is_taken) = m.stream("merged", requests.valid | prefetching, chosen);
    requests.accept(is_taken);
    wanted.accept(prefetching & is_taken | !is_global);
    m.cover("prefetch_was_taken", prefetching & is_taken);
    Prefetching { requests: merged, is_open }
}
