//! The lines that the L1 is fetching, and the loads that wait for them.
//!
//! An *entry* reserves a way from the miss until the last of its waiters is answered. Waiters of
//! all entries share one queue and leave in order. Once a line has arrived, new loads hit it
//! instead of waiting, so nothing ever joins an entry that is draining. One waiter can leave
//! in each cycle, from the cycle after its line's last sector.

use super::{LoadOutcome, sets, ways};
use crate::cache::Fill;
use crate::common::*;

/// Where a line goes.
#[derive(Clone, Copy, Bundle)]
pub struct Destination {
    pub set: Bits,
    /// As a set of one way.
    pub way: Bits,
}

#[derive(Clone, Copy, Bundle)]
pub struct Waiter {
    pub row: Bits,
    pub tag: Bits,
}

/// What the miss queue knows about a requested line and its set.
#[derive(Clone, Bundle)]
pub struct LineStatus {
    pub reserved_ways: Bits,
    /// The line has an entry.
    pub reserved: Bit,
    /// It has, and its data is not all here.
    pub arriving: Bit,
    entries: Bits,
}

/// A request, as the miss queue needs it.
pub struct Miss {
    /// It is a load, whether or not it is taken.
    pub offered: Bit,
    pub outcome: LoadOutcome,
    pub status: LineStatus,
    pub set: Bits,
    pub way: Bits,
    pub row: Bits,
    pub tag: Bits,
}

pub struct MissQueue {
    m: Module,
    busy: Register<Bits>,
    arrived: Register<Bits>,
    destinations: Vec<Register<Destination>>,
    joining: Forward<Valid<Bits>>,
    has_room: Bit,
    /// The entry of each waiter.
    queue: Stream<Bits>,
    /// By their tickets, which they draw in turn.
    waiters: Table<Waiter>,
    oldest_ticket: Register<Bits>,
}

#[hardware]
impl MissQueue {
    /// `row` and `tag` are shapes.
    pub fn new(parent: &Module, config: &Config, row: Bits, tag: Bits) -> Self {
        let m = parent.group("miss");
        let entries = config.l1_misses;
        let destination =
            Destination { set: index_of(sets(config)), way: Bits::zero(ways(config)) };
        let joining = m.forward("joining", Valid::never(index_of(entries)));
        let (joins, has_room) = m.stream("join", joining.value().valid, joining.value().value);
        Self {
            busy: m.register("busy", entries, 0),
            arrived: m.register("arrived", entries, 0),
            destinations: (0..entries)
                .map(|n| m.unreset_register(&format!("destination_{n}"), destination))
                .collect(),
            joining,
            has_room,
            queue: joins.queue(&m, "queue", config.l1_waiters),
            waiters: m.table("waiters", config.l1_waiters, Waiter { row, tag }),
            oldest_ticket: m.register_of("oldest_ticket", index_of(config.l1_waiters)),
            m,
        }
    }

    pub fn idle(&self) -> Bit {
        self.busy.value().none()
    }

    pub fn has_entry(&self) -> Bit {
        !self.busy.value().all()
    }

    /// Whether another load can wait.
    pub fn has_room(&self) -> Bit {
        self.has_room
    }

    /// The entry that the next miss gets.
    pub fn next_entry(&self) -> Bits {
        first_member(!self.busy.value())
    }

    pub fn destination(&self, entry: Bits) -> Destination {
        entry.choose(&self.destinations.iter().map(Register::value).collect::<Vec<_>>())
    }

    /// For the line in way `found` of `set`, or for no line if `found` is empty.
    pub fn status(&self, set: Bits, found: Bits) -> LineStatus {
        let reserved_by = self.destinations.iter().zip(self.busy.value().bits());
        let ways: Vec<_> = reserved_by
            .map(|(to, busy)| to.value().way.gate(busy & to.value().set.eq(set)))
            .collect();
        let entries = those(&ways, |&way| (way & found).any());
        // `found` comes last, so it meets the entries only once they have been merged.
        let arrived = self.arrived.value().bits();
        let arriving_ways =
            union(ways.iter().zip(arrived).map(|(way, arrived)| way.gate(!arrived)));
        let reserved_ways = union(ways);
        LineStatus {
            reserved_ways,
            reserved: (reserved_ways & found).any(),
            arriving: (arriving_ways & found).any(),
            entries,
        }
    }

    /// The oldest waiter, once its line is here.
    pub fn ready_waiter(&self) -> Valid<Waiter> {
        Valid {
            valid: self.queue.valid & self.arrived.value().bit_at(self.queue.payload),
            value: self.waiters.read(self.oldest_ticket.value()),
        }
    }

    /// `answered` takes the [`Self::ready_waiter`].
    pub fn update(self, miss: Miss, fill: &Valid<Fill>, answered: Bit) {
        let m = &self.m;
        let Miss { offered, outcome, status, set, way, row, tag } = miss;
        let count = self.destinations.len();

        let opened = only(outcome.miss, self.next_entry(), count);
        for (destination, opened) in self.destinations.iter().zip(opened.bits()) {
            destination.load_when(opened, Destination { set, way });
        }

        let joins = outcome.miss | outcome.merge;
        let entry = outcome.miss.select(self.next_entry(), first_member(status.entries));
        let (oldest, oldest_ticket) = (self.queue.payload, self.oldest_ticket.value());
        let ticket = m.register_of("next_ticket", oldest_ticket.zeroed());
        ticket.load_when(joins, ticket.value() + 1);
        self.joining.drive(Valid { valid: joins, value: entry });
        // Whether a load joins is known too late in the cycle to enable so wide a table.
        self.waiters.write(offered & self.has_room, ticket.value(), Waiter { row, tag });
        let last_tickets = m.table("last_ticket", count, oldest_ticket);
        last_tickets.write(joins, entry, ticket.value());

        let leaves = self.queue.accept(answered);
        self.oldest_ticket.load_when(leaves, oldest_ticket + 1);
        let closed = only(leaves & last_tickets.read(oldest).eq(oldest_ticket), oldest, count);
        let complete = only(fill.valid & fill.value.last, fill.value.id, count);
        self.busy.load(self.busy.value() & !closed | opened);
        self.arrived.load(self.arrived.value() & !closed | complete);

        let expected = self.busy.value() & !self.arrived.value();
        m.assert("fill_was_asked_for", fill.valid.implies(expected.bit_at(fill.value.id)));
        m.assert("waiter_has_room", joins.implies(self.has_room));
        m.assert(
            "only_open_entries_have_arrived",
            (self.arrived.value() & !self.busy.value()).none(),
        );
        m.assert(
            "entries_stay_open_for_their_waiters",
            self.queue.valid.select(self.busy.value().bit_at(oldest), self.idle()),
        );
        m.cover("merged_as_the_line_arrived", outcome.merge & (status.entries & complete).any());
        m.cover("out_of_entries", !self.has_entry());
        m.cover("out_of_room", !self.has_room);
    }
}
