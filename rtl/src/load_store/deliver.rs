//! The way back from the memories: gives each thread the word of its bank, and sends the piece to
//! its partition. Combinational. An answer that holds a vector stays for a cycle a word.

use super::Piece;
use super::coalescer::Tag;
use crate::common::*;
use crate::crossbar::crossbar_return;

/// An answer is a sector's data and the tag of its pass. Returns a stream for each partition.
pub fn deliver(m: &Module, config: &Config, answers: Stream<(Bits, Tag)>) -> Vec<Stream<Piece>> {
    let (sector, Tag { partition, slot, word, more_words, group, threads, banks, bytes }) =
        answers.payload.clone();
    let delivered = m.register_of("words_delivered", more_words.zeroed());
    let offset = delivered.value();

    let banks = banks.into_iter().map(|bank| bank | offset.extend(bank.width())).collect();
    let data = crossbar_return(m, "return_crossbar", banks, sector.chunks(WORD_BITS));
    let piece = Piece { slot, word: word | offset, group, threads, bytes, data };
    let (pieces, _) = m.stream("delivery", answers.valid, piece);
    let last = offset.eq(more_words);
    delivered.load_when(pieces.fires(), (offset + 1).gate(!last));
    answers.accept(pieces.fires() & last);

    m.cover("one_answer_served_a_vector", pieces.fires() & offset.any());
    fork(m, "piece", pieces, &one_hot(partition, config.partitions).bits())
}
