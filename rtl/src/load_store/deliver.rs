//! The way back from the memories: gives each column the word of its bank, and sends them to the load's partition.
//!
//! The memories take turns, one answer a cycle. An answer takes a cycle here, and a partition never refuses it.
//! For `ld.s8` of byte 1 of a word that holds `0x0000_8000`, the column gets `0xffff_ff80`.

use heddle_isa::field::Size;

use super::data::Tag;
use crate::cache::l1::Response;
use crate::common::*;
use crate::crossbar::crossbar_return;
use crate::pipeline::LoadData;

/// Takes an 8- or 16-bit value out of its word, and extends it to 32 bits. A whole word passes unchanged.
#[hardware]
fn extract(size: Bits, byte: Bits, word: Bits) -> Bits {
    let is = |which| encodes(size, which);
    let (one_byte, two_bytes) = (is(Size::U8) | is(Size::S8), is(Size::U16) | is(Size::S16));
    let half = byte.top().choose(&word.chunks(16));
    let byte = byte.bit(0).choose(&half.chunks(8));
    let sign = is(Size::S8) & byte.top() | is(Size::S16) & half.top();
    let second = one_byte.select(sign.repeat(8), half.high(8));
    Bits::pack([byte, second, (one_byte | two_bytes).select(sign.repeat(16), word.high(16))])
}

/// The return path: gives the data for each partition. `shape` is that of the answers' tags.
#[hardware]
pub fn deliver(
    m: &Module,
    config: &Config,
    answers: Vec<Stream<Response>>,
    shape: &Tag,
) -> Vec<Valid<LoadData>> {
    let chosen = arbitrate(m, "memories", answers);
    let Valid { valid, value: answer } =
        Valid { valid: chosen.accept(high()), value: chosen.payload }.then(m, "answer", |it| it);
    let Tag { partition, slot, group, size, words, columns, banks, bytes } =
        shape.with_bits(answer.tag);

    let crossed = crossbar_return(m, "return_crossbar", banks, answer.data.chunks(WORD_BITS));
    let data = crossed.into_iter().zip(bytes).map(|(word, byte)| extract(size, byte, word));
    let loaded = LoadData { slot, group, words, columns, data: data.collect() };
    let partitions = only(valid, partition, config.partitions).bits().into_iter();
    partitions.map(|valid| Valid { valid, value: loaded.clone() }).collect()
}
