//! Stream buffers and arbiters, under random stalls.

use std::collections::VecDeque;

use heddle_hdl::Options;
use heddle_hdl::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Bench;

type Buffer = fn(&Module, Stream<Bits>) -> Stream<Bits>;

/// Each buffer, with its capacity.
pub const BUFFERS: [(Buffer, usize); 7] = [
    (|m, stream| stream.stage(m, "stage"), 1),
    (|m, stream| stream.skid(m, "skid"), 2),
    (|m, stream| stream.queue(m, "queue", 1), 1),
    (|m, stream| stream.queue(m, "queue", 2), 2),
    (|m, stream| stream.queue(m, "queue", 5), 5),
    (|m, stream| stream.queue(m, "queue", 64), 64),
    (|m, stream| stream.queue(m, "queue", 70), 70),
];

/// The buffer in a child module, fed through a forward stream.
pub fn wrap(buffer: Buffer) -> Design {
    let design = elaborate("top", |m| {
        let (stream, source) = m.forward_stream("early", Bits::zero(16));
        let child = m.child("child", "child");
        let output = child.output_stream("out", buffer(&child, child.input_stream("in", stream)));
        m.output_stream("out", output);
        source.connect(m.input_stream_port("in", Bits::zero(16)));
    });
    design.unwrap()
}

#[test]
fn buffers_fill_up_and_lose_copy_and_reorder_nothing() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (buffer, capacity) in BUFFERS {
        let mut bench = Bench::with(&wrap(buffer), Options { seed: Some(1), ..Options::default() });
        let (mut held, mut fullest) = (VecDeque::new(), 0);
        for cycle in 0..3000u64 {
            let pressure = [0.9, 0.1, 0.5][cycle as usize / 200 % 3];
            let (offer, take) = (random.random_bool(pressure), random.random_bool(1.0 - pressure));
            bench.set("in", cycle);
            bench.set("in_valid", offer);
            bench.set("out_ready", take);
            assert_eq!(
                (bench.get("out_valid") == 1).then(|| bench.get("out")),
                held.front().copied()
            );
            if take {
                held.pop_front();
            }
            held.extend((offer && bench.get("in_ready") == 1).then_some(cycle));
            fullest = fullest.max(held.len());
            bench.step();
        }
        assert_eq!(fullest, capacity);
    }
}

#[test]
fn buffers_pass_a_payload_every_cycle_but_for_a_queue_of_one() {
    let moved = BUFFERS.map(|(buffer, _)| {
        let mut bench = Bench::new(&wrap(buffer));
        bench.set("in_valid", true);
        bench.set("out_ready", true);
        let cycle = |_| {
            bench.step();
            bench.get("out_valid")
        };
        (0..100).map(cycle).sum::<u64>()
    });
    assert_eq!(moved, [100, 100, 50, 100, 100, 100, 100]);
}

#[test]
fn arbiter_takes_turns_and_holds_its_choice_while_stalled() {
    const INPUTS: usize = 5;
    let design = elaborate("top", |m| {
        let input = |index| {
            m.input_stream_port(&format!("in{index}"), ()).map(|()| Bits::constant(3, index))
        };
        m.output_stream("out", arbitrate(m, "arbiter", (0..INPUTS as u64).map(input).collect()));
    });
    let (mut bench, mut random) = (Bench::new(&design.unwrap()), ChaCha8Rng::seed_from_u64(2));
    let (mut waiting, mut last, mut stalled) = ([false; INPUTS], INPUTS - 1, None);
    for _ in 0..2000 {
        for (index, waits) in waiting.iter_mut().enumerate() {
            *waits |= random.random_bool(0.12);
            bench.set(&format!("in{index}_valid"), *waits);
        }
        let ready = random.random_bool(0.6);
        bench.set("out_ready", ready);
        let next =
            stalled.or((1..=INPUTS).map(|step| (last + step) % INPUTS).find(|&it| waiting[it]));
        assert_eq!((bench.get("out_valid") == 1).then(|| bench.get("out") as usize), next);
        let served = (0..INPUTS).filter(|index| bench.get(&format!("in{index}_ready")) == 1);
        assert_eq!(served.collect::<Vec<_>>(), Vec::from_iter(next.filter(|_| ready)));
        stalled = next.filter(|_| !ready);
        if let (Some(index), true) = (next, ready) {
            (waiting[index], last) = (false, index);
        }
        bench.step();
    }
}
