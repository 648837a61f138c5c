//! Streams that add their work to a graph, and the calls that spoil such a capture.

use std::collections::BTreeSet;

use super::Action;
use crate::api::streams::LEGACY;
use crate::api::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct};

/// Values of `cudaStreamCaptureMode`, which says whose calls must not disturb a capture: any thread's, or no one's.
/// Between them is that of the thread that began it.
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

pub struct Capture {
    origin: u64,
    thread: u64,
    mode: u32,
    /// Whether the program made its graph.
    is_borrowed: bool,
    is_spoilt: bool,
}

/// Where a stream is in a capture, or where an event was recorded in one.
#[derive(Clone)]
pub struct Capturing {
    graph: u64,
    /// The nodes that the next waits for.
    after: Vec<u64>,
}

impl Runtime<'_, '_> {
    fn capturing(&self, stream: u64) -> Option<&Capturing> {
        self.context.streams.all.get(&stream)?.capturing.as_ref()
    }

    fn set_capturing(&mut self, stream: u64, capturing: Capturing) {
        self.context.streams.all.entry(stream).or_default().capturing = Some(capturing);
    }

    pub(in crate::api) fn is_capturing(&self, stream: u64) -> bool {
        self.capturing(stream).is_some()
    }

    /// Spoils the captures that `is_hit` picks by their graphs, and then fails with `code` if there were any.
    fn spoil(&mut self, code: Code, is_hit: impl Fn(u64, &Capture) -> bool) -> Called {
        let hit = self.context.graphs.captures.iter_mut().filter(|(graph, it)| is_hit(**graph, it));
        if hit.map(|(_, capture)| capture.is_spoilt = true).count() == 0 {
            Ok(())
        } else {
            Err(code)
        }
    }

    pub(in crate::api) fn spoil_capture_of(&mut self, stream: u64, code: Code) -> Code {
        let own = self.capturing(stream).map(|it| it.graph);
        _ = self.spoil(code, |graph, _| Some(graph) == own);
        code
    }

    /// The host has asked after an event that was recorded in a capture.
    pub(in crate::api) fn spoil_by_event(&mut self, at: &Capturing) -> Code {
        self.spoil(Code::CAPTURED_EVENT, |graph, _| graph == at.graph)
            .err()
            .unwrap_or(Code::INVALID_VALUE)
    }

    /// Fails, for a call that waits for a stream, if that is capturing.
    pub(in crate::api) fn forbid_capture(&mut self, stream: u64) -> Called {
        if self.is_capturing(stream) {
            Err(self.spoil_capture_of(stream, Code::CAPTURE_UNSUPPORTED))
        } else {
            Ok(())
        }
    }

    /// The same for a call that waits for every stream.
    pub(in crate::api) fn forbid_every_capture(&mut self) -> Called {
        if self.patience.has_waited {
            Ok(())
        } else {
            self.spoil(Code::CAPTURE_UNSUPPORTED, |_, _| true)
        }
    }

    /// Fails, for a call such as `cudaMalloc` that a graph would not repeat, unless the modes allow it.
    pub(in crate::api) fn check_safe_in_captures(&mut self) -> Called {
        // A call that is already waiting came before any capture that has begun since.
        if self.patience.has_waited {
            return Ok(());
        }
        let (thread, own) = (self.caller.thread, self.thread().capture_mode);
        self.spoil(Code::CAPTURE_UNSUPPORTED, |_, it| match it.thread == thread {
            true => own != RELAXED && it.mode != RELAXED,
            false => own == GLOBAL && it.mode == GLOBAL,
        })
    }

    /// Fails if a stream's capture is spoilt, or if it is the legacy stream and would have to wait for one.
    pub(in crate::api) fn check_captures(&mut self, stream: u64) -> Called {
        let captures = &self.context.graphs.captures;
        if stream == LEGACY && !captures.is_empty() {
            let blocking = self.context.streams.all.values().filter(|it| it.is_blocking());
            let graphs =
                BTreeSet::from_iter(blocking.filter_map(|it| Some(it.capturing.as_ref()?.graph)));
            return self.spoil(Code::CAPTURE_IMPLICIT, |graph, _| graphs.contains(&graph));
        }
        match self.capturing(stream) {
            Some(at) if captures[&at.graph].is_spoilt => Err(Code::CAPTURE_INVALIDATED),
            _ => Ok(()),
        }
    }

    /// Adds a node for a stream that is capturing.
    pub(in crate::api) fn capture(&mut self, stream: u64, action: Action) -> Called {
        let Capturing { graph, after } = self.capturing(stream).ok_or(Code::ILLEGAL_STATE)?.clone();
        let after = vec![self.add_node(graph, action, after)?];
        self.set_capturing(stream, Capturing { graph, after });
        Ok(())
    }

    /// Has a stream wait for a place in a capture, which it thereby joins.
    pub(in crate::api) fn join_capture(&mut self, stream: u64, mut at: Capturing) -> Called {
        require(self.context.graphs.captures.contains_key(&at.graph))?;
        if stream == LEGACY {
            return self.spoil(Code::CAPTURE_UNSUPPORTED, |graph, _| graph == at.graph);
        }
        if let Some(own) = self.capturing(stream).cloned() {
            if own.graph != at.graph {
                return self
                    .spoil(Code::CAPTURE_MERGE, |graph, _| [own.graph, at.graph].contains(&graph));
            }
            at.after.retain(|node| !own.after.contains(node));
            at.after.splice(..0, own.after);
        }
        self.set_capturing(stream, at);
        Ok(())
    }

    /// `into` is the program's own graph, and the nodes in it that the work is to follow.
    fn begin_capture(&mut self, handle: u64, mode: u32, into: Option<Capturing>) -> Called {
        let stream = self.resolve(handle)?;
        require(mode <= RELAXED)?;
        if stream == LEGACY {
            return Err(Code::CAPTURE_UNSUPPORTED);
        } else if self.is_capturing(stream) {
            return Err(Code::ILLEGAL_STATE);
        }
        let is_borrowed = into.is_some();
        let at = into.unwrap_or_else(|| Capturing { graph: self.new_graph(), after: Vec::new() });
        self.check_members(at.graph, &at.after)?;
        require(!self.context.graphs.captures.contains_key(&at.graph))?;
        let capture = Capture {
            origin: stream,
            thread: self.caller.thread,
            mode,
            is_borrowed,
            is_spoilt: false,
        };
        self.context.graphs.captures.insert(at.graph, capture);
        self.set_capturing(stream, at);
        Ok(())
    }

    /// Ends a capture in all its streams. Gives the graph, if every stream has joined the first again.
    fn close_capture(&mut self, Capturing { graph, mut after }: Capturing) -> Called<u64> {
        let capture = self.context.graphs.captures.remove(&graph).ok_or(Code::ILLEGAL_STATE)?;
        let streams = self.context.streams.all.values_mut();
        let ends = streams.filter_map(|it| it.capturing.take_if(|at| at.graph == graph));
        let (mut loose, mut seen) =
            (BTreeSet::from_iter(ends.flat_map(|at| at.after)), BTreeSet::new());
        while let Some(node) = after.pop() {
            loose.remove(&node);
            after.extend(
                self.node(node)
                    .into_iter()
                    .filter(|_| seen.insert(node))
                    .flat_map(|it| it.after.clone()),
            );
        }
        if !capture.is_spoilt && loose.is_empty() {
            return Ok(graph);
        } else if !capture.is_borrowed {
            self.drop_graph(graph);
        }
        Err(if capture.is_spoilt { Code::CAPTURE_INVALIDATED } else { Code::CAPTURE_UNJOINED })
    }

    /// Follows the end of a stream.
    pub(in crate::api) fn abandon_capture(&mut self, stream: u64) {
        let Some(at) = self.capturing(stream).cloned() else { return };
        if self.spoil(Code::CAPTURE_INVALIDATED, |_, it| it.origin == stream).is_err() {
            _ = self.close_capture(at);
        }
    }

    fn end_capture(&mut self, handle: u64, out: u64) -> Called {
        let stream = self.resolve(handle)?;
        self.host.offer(out, &[0; 8])?;
        let at = self.capturing(stream).ok_or(Code::ILLEGAL_STATE)?.clone();
        let Capture { origin, thread, mode, .. } = self.context.graphs.captures[&at.graph];
        if origin != stream {
            return Err(self.spoil_capture_of(stream, Code::CAPTURE_UNMATCHED));
        } else if mode != RELAXED && thread != self.caller.thread {
            self.spoil_capture_of(stream, Code::CAPTURE_WRONG_THREAD);
            return self.close_capture(at).map(drop).or(Err(Code::CAPTURE_WRONG_THREAD));
        }
        self.close_capture(at).and_then(|graph| self.host.offer(out, &graph.to_le_bytes()))
    }

    /// Gives a `cudaStreamCaptureStatus`; and in a capture its number, its graph, its last nodes, the data of their
    /// edges, and how many they are.
    fn describe_capture(&mut self, handle: u64, status: u64, outs: [u64; 5]) -> Called {
        let stream = self.resolve(handle)?;
        let mut blocking = self.context.streams.all.values().filter(|it| it.is_blocking());
        if stream == LEGACY && blocking.any(|it| it.capturing.is_some()) {
            return Err(Code::CAPTURE_IMPLICIT);
        }
        let Some(Capturing { graph, after }) = self.capturing(stream).cloned() else {
            return self.host.write_int(status, 0);
        };
        self.host
            .write_int(status, 1 + u32::from(self.context.graphs.captures[&graph].is_spoilt))?;
        let zeros = Struct::zeros(8 * after.len());
        let mut keep = |out: u64, list: Struct| if out == 0 { Ok(0) } else { self.keep(list.0) };
        let lists = [keep(outs[2], zeros.clone().with_longs(0, &after))?, keep(outs[3], zeros)?];
        let values = [graph, graph, lists[0], lists[1], after.len() as u64];
        outs.into_iter()
            .zip(values)
            .try_for_each(|(out, value)| self.host.offer(out, &value.to_le_bytes()))
    }

    fn follow_in_capture(&mut self, handle: u64, nodes: Vec<u64>, replaces: u32) -> Called {
        let stream = self.resolve(handle)?;
        let graph = self.capturing(stream).ok_or(Code::ILLEGAL_STATE)?.graph;
        require(replaces <= 1).and(self.check_members(graph, &nodes))?;
        if replaces == 1 {
            self.set_capturing(stream, Capturing { graph, after: Vec::new() });
        }
        self.join_capture(stream, Capturing { graph, after: nodes })
    }

    pub(in crate::api) fn capture_call(
        &mut self,
        name: &str,
        revision: u32,
        arguments: Arguments,
    ) -> Called {
        let ([a, b, c, d, e, f, g, ..], is_first) =
            (arguments, revision == 1 && self.caller.version == 0);
        match name {
            "StreamBeginCapture" => {
                self.begin_capture(a, if is_first { GLOBAL } else { b as u32 }, None)
            }
            "StreamBeginCaptureToGraph" => self.begin_capture(
                a,
                f as u32,
                Some(Capturing { graph: b, after: self.host.read_longs(c, e)? }),
            ),
            "StreamEndCapture" => self.end_capture(a, b),
            "StreamIsCapturing" => self.describe_capture(a, b, [0; 5]),
            "StreamGetCaptureInfo" if self.has_edge_data(revision, 3) => {
                self.describe_capture(a, b, [c, d, e, f, g])
            }
            "StreamGetCaptureInfo" if revision == 2 => self.describe_capture(a, b, [c, d, e, 0, f]),
            "StreamGetCaptureInfo" => self.describe_capture(a, b, [c, 0, 0, 0, 0]),
            "StreamUpdateCaptureDependencies" => {
                let (count, flags) = if self.has_edge_data(revision, 2) { (d, e) } else { (c, d) };
                self.follow_in_capture(a, self.host.read_longs(b, count)?, flags as u32)
            }
            "ThreadExchangeStreamCaptureMode" => {
                let mode = self.host.read(a, 4)?.int(0);
                require(mode <= RELAXED)?;
                let old = std::mem::replace(&mut self.thread().capture_mode, mode);
                self.host.write_int(a, old)
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
