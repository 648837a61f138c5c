//! The data stage: turns a pass into a request to its memory. It is combinational, and never stalls.
//!
//! A pass knows only its threads. Here each of their words gets a [column](crate::pipeline::skew), and each
//! column the bank that its word belongs to. Say a pass serves threads 0 and 1 of four, which store pairs at
//! words 6 and 2 of a row. Columns 0 to 3 then carry thread 0's first word, thread 1's first, thread 0's second
//! and thread 1's second, and a crossbar takes them to banks 6, 2, 7 and 3. A load's words return the same way.

use heddle_isa::field::Size;
use heddle_isa::{Opcode, Slot, Unit, abi};

use super::address::{Checked, window};
use super::coalescer::Pass;
use crate::atomic::Atomic;
use crate::cache::StoreData;
use crate::common::*;
use crate::crossbar::{CrossbarRequest, Sharing, crossbar};
use crate::pipeline::{AccessHeader, ColumnWords, QUARTERS, access_size, extra_words, skew};

/// The part of an access that only this stage needs.
#[derive(Clone, Bundle)]
pub struct Details {
    pub header: AccessHeader,
    pub addresses: Vec<Bits>,
    pub checked: Checked,
    /// The threads whose store is lost, because a later thread stores to the same address.
    pub overwritten: Bits,
    /// The line of device memory at which the warp's local memory begins.
    pub local_line: Bits,
}

/// What travels with a load, to bring each column its word.
#[derive(Clone, Bundle)]
pub struct Tag {
    pub partition: Bits,
    pub slot: Bits,
    pub group: Bits,
    /// The `Size` of each thread's value.
    pub size: Bits,
    pub words: ColumnWords,
    /// A bit for each column, set if it gets a word.
    pub columns: Bits,
    /// For each column, the bank that has its word.
    pub banks: Vec<Bits>,
    /// For each column, the byte of that word at which an 8- or 16-bit value starts.
    pub bytes: Vec<Bits>,
}

/// One word of one thread, in the column that carries it.
#[derive(Clone, Copy, Bundle)]
struct Column {
    /// The pass serves its thread.
    served: Bit,
    overwritten: Bit,
    /// Its row of shared memory.
    row: Bits,
    bank: Bits,
    byte: Bits,
}

/// A pass, as the memories take it. Each uses only a part.
#[derive(Clone, Bundle)]
pub struct Routed {
    /// It sends data: it is a store, an atomic operation or a texture sample.
    pub write: Bit,
    /// For an atomic operation or a texture sample, these are its operands. A sample's start at bank 0.
    pub store: StoreData,
    pub atomic: Option<Valid<Atomic>>,
    /// The first thread's address, in device or constant memory. For a sample it is z.
    pub address: Bits,
    /// For each bank of shared memory.
    pub rows: Vec<Valid<Bits>>,
    pub tag: Tag,
}

/// Puts the words of the pass's threads in their columns.
#[hardware]
fn columns(config: &Config, details: &Details, pass: &Pass, is_local: Bit) -> Vec<Column> {
    let Details { header, addresses, overwritten, .. } = details;
    let row_width = index_width(config.shared_bytes / config.sector_bytes());
    let first_row = join(header.shared_base, low(), config.line_sectors()).resize(row_width);
    let samples = header.word.runs_on(Unit::Texture) & Bits::from(config.has_textures());
    let threads = addresses.iter().enumerate().map(|(n, &address)| {
        let address = if config.moves_vectors() { address } else { word_address(address, pass) };
        let bank = remainder(quotient(address, WORD_BYTES), config.banks);
        Column {
            served: pass.served.bit(n),
            overwritten: overwritten.bit(n),
            row: first_row + quotient(address, config.sector_bytes()).low(row_width),
            bank: is_local.select(number(bank.width(), n % config.banks), bank.gate(!samples)),
            byte: remainder(address, WORD_BYTES).gate(!samples),
        }
    });
    let columns = skew(config, &Vec::from_iter(threads), pass.words).into_iter().enumerate();
    let with_its_word = |(n, column): (usize, Column)| {
        let word = word_in(pass, n).gate(!is_local & Bits::from(config.moves_vectors()));
        Column { bank: column.bank ^ word.resize(column.bank.width()), ..column }
    };
    columns.map(with_its_word).collect()
}

/// The address of the word that a repeated pass moves, in the vector at `address`.
fn word_address(address: Bits, pass: &Pass) -> Bits {
    address | join(pass.repeat, low(), WORD_BYTES).extend(WORD_BITS)
}

/// Which word of a vector a column carries.
fn word_in(pass: &Pass, column: usize) -> Bits {
    pass.words[column * QUARTERS / pass.served.width()]
}

/// Moves an 8- or 16-bit value to its own bytes of a word, and clears the others.
#[hardware]
fn position(size: Bits, byte: Bits, value: Bits) -> StoreData {
    let is = |which| encodes(size, which);
    let (one_byte, two_bytes) = (is(Size::U8) | is(Size::S8), is(Size::U16) | is(Size::S16));
    let whole = StoreData { data: value, strobe: Bits::ones(WORD_BYTES) };
    let narrow = |bytes: usize| StoreData {
        data: value.low(8 * bytes).extend(WORD_BITS)
            << quotient(byte, bytes).append(index_of(8 * bytes)),
        strobe: Bits::ones(bytes).extend(WORD_BYTES) << join(quotient(byte, bytes), low(), bytes),
    };
    first_of([(one_byte, narrow(1)), (two_bytes, narrow(2))], whole)
}

/// The store crossbar: takes each column's word to its bank. Columns that meet in a bank write different bytes
/// of it, so an OR merges them. Only those that are `in_memory` have strobes.
#[hardware]
fn store_crossbar(
    config: &Config,
    size: Bits,
    columns: &[Column],
    in_memory: Bits,
    data: &[Bits],
) -> StoreData {
    let words =
        columns.iter().zip(data).zip(in_memory.bits()).map(|((column, &value), in_memory)| {
            let StoreData { data, strobe } = position(size, column.byte, value);
            StoreData { data, strobe: strobe.gate(in_memory) }
        });
    let words: Vec<_> = words.collect();
    let banks = Vec::from_iter(columns.iter().map(|column| column.bank));
    let writing = those(columns, |column| column.served & !column.overwritten);
    let merged = partition_by(writing, &banks, config.banks).into_iter().map(|writers| {
        one_hot_select(&Vec::from_iter(writers.bits().into_iter().zip(words.iter().copied())))
    });
    let merged: Vec<_> = merged.collect();
    StoreData { data: those(&merged, |it| it.data), strobe: those(&merged, |it| it.strobe) }
}

/// The line at which a warp's local memory begins. Word `n` of it is one line, with a word for each thread.
pub fn local_line(launch: &Launch, warp: WarpId) -> Bits {
    launch.local_line + warp.bits.multiply(launch.local_words).resize(launch.local_line.width())
}

/// The number in its warp of the pass's first thread.
fn first_thread(config: &Config, header: &AccessHeader, pass: &Pass) -> Bits {
    join(header.group, pass.first, config.memory_lanes()).resize(log2(WARP_SIZE))
}

/// The fault of an access whose check has failed. Its passes go to no memory.
#[hardware]
pub fn fault(config: &Config, details: &Details, pass: &Valid<Pass>) -> Valid<Fault> {
    let Details { header, addresses, checked, .. } = details;
    let fault = Fault {
        kind: checked.fault.value,
        warp: header.warp,
        lane: first_thread(config, header, &pass.value),
        pc: header.pc.extend(abi::PC_BITS),
        address: pass.value.first.choose(addresses) - window(header.word),
    };
    Valid { valid: pass.valid.select(checked.fault.valid, low()), value: fault }
}

/// Stage 4, data: work out the pass's address or rows, and move its `data` from the columns to the banks.
#[hardware]
pub fn route(m: &Module, config: &Config, details: &Details, pass: &Pass, data: &[Bits]) -> Routed {
    let Details { header, addresses, checked, local_line, .. } = details;
    let (word, is_local) = (header.word, (pass.served & checked.local).any());
    let columns = columns(config, details, pass, is_local);
    // An atomic operation can have more words of operands than it changes and returns.
    let in_memory = those(columns.iter().enumerate(), |(n, column)| {
        column.served & (word_in(pass, n) & !extra_words(word)).none()
    });

    let requests = columns.iter().zip(in_memory.bits());
    let requests =
        requests.map(|(it, valid)| CrossbarRequest { valid, port: it.bank, payload: it.row });
    let every_bank = Bits::ones(config.banks);
    let rows =
        crossbar(m, "shared_crossbar", Sharing::Broadcast, requests.collect(), every_bank).ports;

    let generic = word_address(pass.first.choose(addresses), pass);
    let local_word = quotient(generic.low(abi::WINDOW_BITS), WORD_BYTES).resize(local_line.width());
    let thread = first_thread(config, header, pass);
    let in_local = Bits::pack([index_of(WORD_BYTES), thread, *local_line + local_word]);
    let is_deep = word.is(Opcode::Tex3) & Bits::from(config.has_textures());
    let width = if config.has_textures() { WORD_BITS } else { config.address_bits };
    let in_device =
        is_deep.select(generic.low(width), generic.low(config.address_bits).extend(width));
    Routed {
        write: word.uses(&[Slot::C]),
        store: store_crossbar(config, access_size(word), &columns, in_memory, data),
        atomic: config
            .has_atomics()
            .then(|| Valid { valid: word.is(Opcode::Atom), value: Atomic::of(word) }),
        address: is_local.select(in_local.extend(width), in_device),
        rows,
        tag: Tag {
            partition: remainder(header.warp.bits, config.partitions),
            slot: header.slot,
            group: header.group,
            size: access_size(word),
            words: pass.words,
            columns: in_memory,
            banks: columns.iter().map(|column| column.bank).collect(),
            bytes: columns.iter().map(|column| column.byte).collect(),
        },
    }
}

impl Tag {
    pub fn shape(config: &Config) -> Self {
        let columns = config.memory_lanes();
        Self {
            partition: index_of(config.partitions),
            slot: index_of(config.loads_in_flight),
            group: index_of(WARP_SIZE / columns),
            size: Bits::zero(heddle_isa::field::SIZE.span.width),
            words: [index_of(QUARTERS); QUARTERS],
            columns: Bits::zero(columns),
            banks: vec![index_of(config.banks); columns],
            bytes: vec![index_of(WORD_BYTES); columns],
        }
    }
}
