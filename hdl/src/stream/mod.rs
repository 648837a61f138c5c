//! Valid/ready streams. A payload moves at each edge where both `valid` and `ready` are set.

mod arbiter;
mod buffer;

pub use arbiter::{arbitrate, round_robin};

use crate::build::CallSite;
use crate::names::join;
use crate::{Bit, Bundle, Forward, Module};

/// The consumer's end of a stream. It must be consumed exactly once.
#[derive(Clone, Debug)]
pub struct Stream<T> {
    /// Whether a payload is on offer.
    pub valid: Bit,
    /// What is on offer.
    pub payload: T,
    ready: Forward<Bit>,
}

/// The producer's end of a stream that was used before its producer was described.
#[derive(Debug)]
#[must_use]
pub struct StreamSource<T> {
    offer: Forward<(Bit, T)>,
    ready: Bit,
}

impl Module {
    /// A stream that offers `payload` while `valid`, and the ready bit that its consumer drives.
    #[track_caller]
    pub fn stream<T: Bundle>(&self, name: &str, valid: Bit, payload: T) -> (Stream<T>, Bit) {
        let _site = CallSite::enter();
        let valid = self.wire(&join(name, "valid"), valid.require_bit("a stream's valid"));
        let ready = self.forward(&join(name, "ready"), Bit::zero(1));
        (Stream { valid, payload: self.wire(name, payload), ready }, ready.value())
    }

    /// A stream to consume now, and the source to connect to its producer later.
    #[track_caller]
    pub fn forward_stream<T: Bundle>(&self, name: &str, shape: T) -> (Stream<T>, StreamSource<T>) {
        let _site = CallSite::enter();
        let offer = self.forward(&join(name, "valid"), Bit::zero(1)).and(self.forward(name, shape));
        let (valid, payload) = offer.value();
        let (stream, ready) = self.stream(name, valid, payload);
        (stream, StreamSource { offer, ready })
    }

    /// Takes a stream of the parent through ports, and returns the view from inside.
    #[track_caller]
    pub fn input_stream<T: Bundle>(&self, name: &str, outer: Stream<T>) -> Stream<T> {
        let _site = CallSite::enter();
        let (inner, ready) = self.stream_ports(name, outer.valid, outer.payload);
        outer.ready.drive(ready);
        inner
    }

    /// Makes the ports of a stream that enters the top module.
    #[track_caller]
    pub fn input_stream_port<T: Bundle>(&self, name: &str, shape: T) -> Stream<T> {
        let _site = CallSite::enter();
        self.require_top("input_stream_port");
        self.stream_ports(name, Bit::zero(1), shape).0
    }

    fn stream_ports<T: Bundle>(&self, name: &str, valid: Bit, payload: T) -> (Stream<T>, Bit) {
        let valid = self.input(&join(name, "valid"), valid);
        let (inner, ready) = self.stream(name, valid, self.input(name, payload));
        (inner, self.output(&join(name, "ready"), ready))
    }

    /// Sends a stream out through ports, and returns the view from the parent.
    ///
    /// The top module has no parent; there, drop the result.
    #[track_caller]
    pub fn output_stream<T: Bundle>(&self, name: &str, inner: Stream<T>) -> Stream<T> {
        let _site = CallSite::enter();
        let valid = self.output(&join(name, "valid"), inner.valid);
        let payload = self.output(name, inner.payload);
        let ready_name = join(name, "ready");
        let ready = self.outside().map(|outside| outside.forward(&ready_name, Bit::zero(1)));
        let inner_ready = self.input(&ready_name, ready.map_or(Bit::zero(1), |it| it.value()));
        if !self.is_twin() {
            inner.ready.drive(inner_ready);
        }
        Stream { valid, payload, ready: ready.unwrap_or(inner.ready) }
    }
}

impl<T> Stream<T> {
    /// Consumes the stream, taking a payload whenever `ready`. Returns whether one moves.
    #[track_caller]
    pub fn accept(&self, ready: Bit) -> Bit {
        self.ready.drive(ready);
        self.fires()
    }

    /// Whether a payload moves at this edge. Watching does not consume the stream.
    #[track_caller]
    pub fn fires(&self) -> Bit {
        self.valid & self.ready.value()
    }

    pub(crate) fn ready(&self) -> Bit {
        self.ready.value()
    }

    /// The same handshake with another payload.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Stream<U> {
        Stream { valid: self.valid, payload: change(self.payload), ready: self.ready }
    }
}

impl<T: Bundle> StreamSource<T> {
    /// Feeds the forward stream from `producer`.
    #[track_caller]
    pub fn connect(self, producer: Stream<T>) {
        producer.ready.drive(self.ready);
        self.offer.drive((producer.valid, producer.payload));
    }
}
