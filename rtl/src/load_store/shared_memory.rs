//! Shared memory: banks a word wide, each with its own row address.
//!
//! A load answers in the next cycle. It stalls only while the last answer is refused.

use crate::cache::l1::Response;
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct Request {
    pub write: Bit,
    pub rows: Vec<Bits>,
    pub data: Bits,
    pub strobe: Bits,
    pub tag: Bits,
}

pub fn shared_memory(
    parent: &Module,
    config: &Config,
    request: Stream<Request>,
) -> Stream<Response> {
    let m = &parent.child("shared_memory", "shared_memory");
    let request = m.input_stream("request", request);
    let Request { write, rows, data, strobe, tag } = request.payload.clone();

    let (load, has_room) = m.stream("load", request.valid & !write, tag);
    request.accept(write | has_room);
    let (data, strobes) = (data.chunks(WORD_BITS), strobe.chunks(WORD_BYTES));
    let depth = config.shared_bytes / config.sector_bytes();
    let data = Bits::pack(rows.iter().enumerate().map(|(n, &row)| {
        let bank = m.memory(&format!("bank{n}"), depth, WORD_BITS, Collision::Unused);
        // A bank that no thread wants has no meaningful row.
        bank.write_masked(request.valid & write & strobes[n].any(), row, data[n], strobes[n]);
        bank.read(load.fires(), row)
    }));
    m.output_stream("response", load.stage(m, "answer").map(|tag| Response { data, tag }))
}
