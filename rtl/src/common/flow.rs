//! Flow control by credits, and long delays.
//!
//! A `ready` signal must cross every stalled stage within one cycle, which makes a slow path. A *credit*
//! stands for a free entry of a queue further on. The sender spends one as it sends, and gets it back when
//! that entry leaves the queue. So the stages in between never stall, and the sender asks only a register.

use super::*;

/// A count of the free entries of a queue, kept by its sender.
pub struct Credits {
    spent: Register<Bits>,
    count: usize,
}

impl Credits {
    #[track_caller]
    pub fn new(m: &Module, name: &str, count: usize) -> Self {
        Self { spent: m.register(&format!("{name}_spent"), count_width(count), 0), count }
    }

    /// Whether one is left.
    #[track_caller]
    pub fn any(&self) -> Bit {
        self.spent.value().ne(self.count as u64)
    }

    /// Whether any has yet to come back.
    #[track_caller]
    pub fn outstanding(&self) -> Bit {
        self.spent.value().any()
    }

    #[track_caller]
    pub fn update(&self, spending: Bit, returning: Bit) {
        count_up_and_down(&self.spent, spending, returning);
    }
}

/// Adds one for `up`, and takes one away for `down`.
#[track_caller]
pub fn count_up_and_down(counter: &Register<Bits>, up: Bit, down: Bit) {
    let count = counter.value();
    counter.load_when(up ^ down, up.select(count + 1, count - 1));
}

/// A bit, so many `cycles` later.
#[track_caller]
fn shifted(m: &Module, name: &str, bit: Bit, cycles: usize) -> Bit {
    if cycles == 0 {
        return bit;
    }
    let line = m.register(name, cycles, 0);
    line.load(line.value().append(bit).low(cycles));
    line.value().top()
}

/// A value, so many `cycles` later. Only its valid bit goes through a register in each cycle. The value
/// waits in a RAM, which is smaller than that many registers, and quicker to simulate.
#[hardware]
pub fn delay_line<T: Bundle>(m: &Module, name: &str, from: Valid<T>, cycles: usize) -> Valid<T> {
    if cycles == 0 {
        return from;
    }
    let m = &m.group(name);
    let arriving = shifted(m, "under_way", from.valid, cycles);
    let queue = from.queue(m, "values", cycles + 1);
    queue.accept(arriving);
    Valid { valid: arriving, value: queue.payload }
}

/// The far end of a [`link`].
pub struct Link<T> {
    pub arriving: Stream<T>,
    /// Something has been sent, and its credit has not come back.
    pub outstanding: Bit,
}

/// A stream over a distance. A payload takes `there` cycles to arrive, and once it has been taken its credit
/// takes `back` cycles to return. There are enough credits to send in every cycle.
#[hardware]
pub fn link<T: Bundle>(
    m: &Module,
    name: &str,
    from: Stream<T>,
    there: usize,
    back: usize,
) -> Link<T> {
    if there == 0 {
        return Link { arriving: from, outstanding: low() };
    }
    let m = &m.group(name);
    let depth = there + back + 1;
    let credits = Credits::new(m, "credits", depth);
    let sending = from.accept(credits.any());
    let queue = Valid { valid: sending, value: from.payload }.queue(m, "payloads", depth);

    /// How many of the queue's payloads have been there for long enough to have arrived.
    let arrived = m.register("arrived", count_width(depth), 0);
    let arriving = fork(m, "arriving", queue, &[arrived.value().any()]).remove(0);
    count_up_and_down(&arrived, shifted(m, "under_way", sending, there - 1), arriving.fires());
    credits.update(sending, shifted(m, "returning", arriving.fires(), back));
    Link { arriving, outstanding: credits.outstanding() }
}
