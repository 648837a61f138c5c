//! The stage before the memories: moves each stored byte from its thread to its bank, and turns a
//! local address into a device address. It takes a cycle, and stalls once two passes are waiting.

use heddle_isa::abi;

use super::coalescer::{Pass, Tag, Target, store_bytes};
use super::shared_memory::SharedRequest;
use crate::atomic::Atomic;
use crate::cache::StoreData;
use crate::cache::l1::L1Request;
use crate::common::*;
use crate::texture::TextureRequest;

#[derive(Clone, Bundle)]
pub struct Routed {
    pub target: Enum<Target>,
    pub store: Bit,
    pub uncached: Bit,
    /// Its operands are the data.
    pub atomic: Option<Valid<Atomic>>,
    pub coordinates: Option<Bits>,
    /// In device or constant memory.
    pub address: Bits,
    pub rows: Vec<Valid<Bits>>,
    pub data: Bits,
    pub strobe: Bits,
    pub tag: Tag,
}

/// The part of a pass that decides whether a memory takes it.
#[derive(Clone, Bundle)]
struct Heading {
    target: Enum<Target>,
    store: Bit,
    uncached: Bit,
    address: Bits,
}

/// The rest of a pass, but for a store's data.
#[derive(Clone, Bundle)]
struct Details {
    rows: Vec<Valid<Bits>>,
    tag: Tag,
    atomic: Option<Valid<Atomic>>,
    coordinates: Option<Bits>,
}

#[hardware]
impl Routed {
    pub fn for_l1(self, config: &Config) -> L1Request {
        let Self { store, uncached, address, data, strobe, tag, .. } = self;
        let sector = quotient(address, config.sector_bytes());
        L1Request { write: store, uncached, sector, data, strobe, tag: tag.to_bits() }
    }

    pub fn for_texture_unit(self) -> TextureRequest {
        let words = self.data.chunks(WORD_BITS);
        TextureRequest {
            kind: self.coordinates.expect("there is a texture unit"),
            coordinates: [words[0], words[1]],
            handle: words[3].append(words[2]),
            tag: self.tag.to_bits(),
        }
    }

    pub fn for_shared_memory(self) -> SharedRequest {
        let Self { store, atomic, rows, data, strobe, tag, .. } = self;
        SharedRequest { write: store, atomic, rows, data, strobe, tag: tag.to_bits() }
    }
}

/// Word `n` of a warp's local memory is one line, with a word for each thread.
#[hardware]
fn local_address(config: &Config, launch: &Launch, pass: &Pass) -> Bits {
    let word = quotient(pass.address.low(abi::WINDOW_BITS), WORD_BYTES);
    let warp_start = pass.warp.bits.multiply(launch.local_words).resize(LINE_NUMBER_BITS);
    let line = launch.local_line + warp_start + word.extend(LINE_NUMBER_BITS);
    let thread = join(pass.tag.group, pass.leader, config.memory_lanes()).resize(log2(WARP_SIZE));
    Bits::pack([index_of(WORD_BYTES), thread, line])
}

/// A sector's data and its byte strobes. Of several threads that write a byte, the last wins.
#[hardware]
fn gather(config: &Config, pass: &Pass) -> (Bits, Bits) {
    let bytes = store_bytes(pass.size);
    let [one_byte, two_bytes] = [0, 1].map(|n| bytes.bit(n));
    let in_bank = partition_by(pass.tag.threads, &pass.tag.banks, config.banks);

    let positions = (0..WORD_BYTES).map(|position| {
        let writing = those(&pass.tag.bytes, |first| {
            let agrees = |bit| first.bit(bit).eq((position as u64 >> bit) & 1);
            (one_byte | two_bytes).implies(agrees(1)) & one_byte.implies(agrees(0))
        });
        let last_first = pass.data.iter().rev().map(|word| {
            let byte = word.chunks(8);
            first_of([(one_byte, byte[0]), (two_bytes, byte[position % 2])], byte[position])
        });
        (writing, last_first.collect::<Vec<_>>())
    });
    let positions: Vec<_> = positions.collect();

    let (data, strobe): (Vec<_>, Vec<_>) = in_bank
        .iter()
        .flat_map(|&threads| {
            positions.iter().map(move |(writing, last_first)| {
                let writers = threads & *writing;
                let last = writers.leading_zeros().low(log2(writers.width()));
                (last.choose(last_first), writers.any())
            })
        })
        .unzip();
    (Bits::pack(data), Bits::pack(strobe))
}

/// Whether a memory takes a pass is known late in the cycle. So all that is wide waits in queues,
/// where leaving moves only a pointer.
#[hardware]
pub fn route(m: &Module, config: &Config, launch: &Launch, passes: Stream<Pass>) -> Stream<Routed> {
    const DEPTH: usize = 2;
    let (pass, entering) = (passes.payload.clone(), passes.fires());
    let (mut data, strobe) = gather(config, &pass);
    if let Some(Valid { valid, value: operands }) = pass.operands {
        let mut parts = data.chunks(operands.width());
        parts[0] = valid.select(operands, parts[0]);
        data = Bits::pack(parts);
    }
    let stores = Valid { valid: entering & pass.store, value: StoreData { data, strobe } };
    let stores = stores.queue(m, "stores", DEPTH);
    let address = pass.local.select(local_address(config, launch, &pass), pass.address);
    let Pass { target, store, uncached, rows, tag, atomic, coordinates, .. } = pass;
    let routed = passes.map(|_| Heading { target, store, uncached, address }).skid(m, "routed");
    let details = Valid { valid: entering, value: Details { rows, tag, atomic, coordinates } }
        .queue(m, "details", DEPTH);

    details.accept(routed.fires());
    stores.accept(routed.fires() & routed.payload.store);
    let Details { rows, tag, atomic, coordinates } = details.payload;
    let StoreData { data, strobe } = stores.payload;
    routed.map(|Heading { target, store, uncached, address }| Routed {
        target,
        store,
        uncached,
        atomic,
        coordinates,
        address,
        rows,
        data,
        strobe,
        tag,
    })
}
