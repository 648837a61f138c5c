//! The way back from the memories: gives each thread the word of its bank, and sends the piece to
//! its partition. Combinational. An answer that holds a vector stays for a cycle a word.
//!
//! Where a piece takes several beats to write, the passes of a load with bank conflicts are joined
//! first, since each would otherwise take them all.

use super::coalescer::Tag;
use crate::common::*;
use crate::crossbar::crossbar_return;
use crate::pipeline::LoadData;

/// Adds to a piece that `joins` the threads that earlier passes have served with the same word.
#[hardware]
fn join_passes(m: &Module, piece: LoadData, joins: Bit, kept: Bit, going: Bit) -> LoadData {
    let words = 1 << piece.word.width();
    let held = m.table("held", words, (piece.threads, piece.data.clone()));
    let word = one_hot(piece.word, words);
    let holding = set_register(m, "holding", word.gate(kept), word.gate(going & joins));

    let (earlier, data) = held.read(piece.word);
    let earlier = earlier.gate(joins & holding.bit_at(piece.word));
    let data = (0..data.len()).map(|n| earlier.bit(n).select(data[n], piece.data[n])).collect();
    let piece = LoadData { threads: piece.threads | earlier, data, ..piece };
    held.write(kept, piece.word, (piece.threads, piece.data.clone()));
    m.cover("joined_the_passes_of_a_load", going & earlier.any());
    piece
}

/// An answer is a sector's data and the tag of its pass. Returns a stream for each partition.
#[hardware]
pub fn deliver(m: &Module, config: &Config, answers: Stream<(Bits, Tag)>) -> Vec<Stream<LoadData>> {
    let (sector, Tag { partition, slot, word, more_words, group, threads, banks, bytes, joins }) =
        answers.payload.clone();
    let delivered = m.register_of("words_delivered", more_words.zeroed());
    let offset = delivered.value();

    let banks = banks.into_iter().map(|bank| bank | offset.extend(bank.width())).collect();
    let data = crossbar_return(m, "return_crossbar", banks, sector.chunks(WORD_BITS));
    let piece = LoadData { slot, word: word | offset, group, threads, bytes, data };
    let kept = joins.as_ref().map_or(low(), |it| answers.valid & it.valid & it.value);
    let going = m.forward("going", low());
    let piece = match joins {
        Some(joins) => join_passes(m, piece, joins.valid, kept, going.value()),
        None => piece,
    };
    let (pieces, _) = m.stream("delivery", answers.valid & !kept, piece);
    going.drive(pieces.fires());
    let last = offset.eq(more_words);
    delivered.load_when(pieces.fires(), (offset + 1).gate(!last));
    answers.accept(pieces.fires() & last | kept);

    m.cover("one_answer_served_a_vector", pieces.fires() & offset.any());
    fork(m, "piece", pieces, &one_hot(partition, config.partitions).bits())
}
