//! Making a graph executable, bringing that up to date, and launching it.

use std::collections::HashMap;

use super::{Action, Node};
use crate::api::queue::Ticket;
use crate::api::work::Work;
use crate::api::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct, not_null};

/// The flag of instantiation by which a kernel could launch the graph.
const DEVICE_LAUNCH: u64 = 4;
/// Values of `cudaGraphExecUpdateResult`.
const OTHER_SHAPE: u32 = 2;
const OTHER_KIND: u32 = 3;

impl Runtime<'_, '_> {
    fn instantiate(&mut self, out: u64, graph: u64, flags: u64) -> Called {
        require(not_null(out).is_ok() && flags < 16)?;
        if flags & DEVICE_LAUNCH != 0 {
            return self.unsupported("a graph that a kernel may launch");
        }
        self.check_members(graph, &[])?;
        self.graph(graph)?.order().ok_or(Code::INVALID_VALUE)?;
        let executable = self.copy_graph(graph)?;
        self.graph(executable)?.flags = Some(flags);
        self.host.write_long(out, executable)
    }

    fn flags_of(&mut self, executable: u64) -> Called<u64> {
        self.graph(executable)?.flags.ok_or(Code::INVALID_VALUE)
    }

    /// The node of an executable graph that was made from this one.
    pub(super) fn in_executable(&mut self, executable: u64, original: u64) -> Called<u64> {
        self.flags_of(executable)?;
        self.graph(executable)?.copies.get(&original).copied().ok_or(Code::INVALID_VALUE)
    }

    /// Submits a graph's nodes after `start`, and gives their tickets.
    fn submit_graph(&mut self, graph: u64, start: &[Ticket]) -> Called<Vec<Ticket>> {
        let (order, mut tickets) =
            (self.graph(graph)?.order().ok_or(Code::INVALID_VALUE)?, HashMap::new());
        for &handle in &order {
            let Node { action, after, is_enabled } = self.node(handle)?.clone();
            let mut after =
                Vec::from_iter(after.iter().map(|node| tickets[node]).chain(start.iter().copied()));
            let mut work = Work::Nothing;
            match action {
                _ if !is_enabled => {}
                Action::Work(own) => work = own,
                Action::Child(child) => after.extend(self.submit_graph(child, &after)?),
                Action::Wait(event) => after.extend(self.ticket_of(event)),
                Action::Record(event) => {
                    after =
                        vec![self.stamp(event, |runtime, stamp| {
                            runtime.lasting.queue.submit(stamp, after)
                        })];
                }
                Action::Allocate(held) => self.context.pools.set_freed(held[0], false),
                Action::Free(held) => self.context.pools.set_freed(held[0], true),
            }
            tickets.insert(handle, self.lasting.queue.submit(work, after));
        }
        Ok(order.iter().map(|node| tickets[node]).collect())
    }

    fn launch_graph(&mut self, executable: u64, handle: u64) -> Called {
        self.flags_of(executable)?;
        let stream = self.open(handle)?;
        if self.is_capturing(stream) {
            return Err(self.spoil_capture_of(stream, Code::CAPTURE_UNSUPPORTED));
        }
        // Launches of one executable graph never overlap, even in different streams.
        let earlier = Vec::from_iter(self.graph(executable)?.last_launch);
        let start = self.submit(stream, Work::Nothing, &earlier);
        let tickets = self.submit_graph(executable, &[start])?;
        self.graph(executable)?.last_launch = Some(self.submit(stream, Work::Nothing, &tickets));
        Ok(())
    }

    /// Gives each node of an executable graph the action of its partner in another graph of the same shape. If that
    /// cannot be done, gives the reason and the node.
    fn update(&mut self, executable: u64, graph: u64) -> Called<(u32, u64)> {
        self.flags_of(executable)?;
        let (old, new) = (self.graph(executable)?.nodes.clone(), self.graph(graph)?.nodes.clone());
        if old.len() != new.len() {
            return Ok((OTHER_SHAPE, 0));
        }
        let partners = HashMap::<_, _>::from_iter(new.keys().copied().zip(old.keys().copied()));
        for ((&handle, new), old) in new.iter().zip(old.values()) {
            if !new.after.iter().map(|node| &partners[node]).eq(&old.after) {
                return Ok((OTHER_SHAPE, handle));
            } else if new.action.kind() != old.action.kind() {
                return Ok((OTHER_KIND, handle));
            }
        }
        for (handle, Node { action, .. }) in new {
            let action = if let Action::Child(child) = action {
                Action::Child(self.copy_graph(child)?)
            } else {
                action
            };
            self.replace_action(partners[&handle], action)?;
        }
        Ok((0, 0))
    }

    pub(super) fn executable_call(
        &mut self,
        name: &str,
        revision: u32,
        [a, b, c, d, ..]: Arguments,
    ) -> Called {
        let is_driver = self.caller.version == 0;
        match name {
            "Instantiate" => self.instantiate(a, b, if is_driver { 0 } else { c }),
            "InstantiateWithFlags" => self.instantiate(a, b, c),
            "InstantiateWithParams" => {
                let made = self.instantiate(a, b, self.host.read_long(c)?);
                self.host
                    .write_long(c + 16, 0)
                    .and(self.host.write_int(c + 24, made.is_err().into()))
                    .and(made)
            }
            "ExecGetFlags" => self.flags_of(a).and_then(|flags| self.host.write_long(b, flags)),
            "Upload" => self.flags_of(a).and(self.resolve(b)).map(drop),
            "Launch" => self.launch_graph(a, b),
            "ExecUpdate" => {
                let (result, node) = self.update(a, b)?;
                match is_driver && revision == 1 {
                    true => self
                        .host
                        .offer(c, &node.to_le_bytes())
                        .and(self.host.offer(d, &result.to_le_bytes()))?,
                    false => self.host.offer(
                        c,
                        &Struct::zeros(24).with_ints(0, &[result]).with_longs(8, &[node]).0,
                    )?,
                }
                if result == 0 { Ok(()) } else { Err(Code::UPDATE_FAILURE) }
            }
            "NodeSetEnabled" | "NodeGetEnabled" => {
                let node = self.in_executable(a, b).and_then(|node| self.node(node))?;
                // Only a launch, a copy or a fill can be turned off.
                require(node.action.kind() <= 2)?;
                if name == "NodeSetEnabled" {
                    node.is_enabled = c as u32 != 0;
                    return Ok(());
                }
                let is_enabled = node.is_enabled;
                self.host.write_int(c, is_enabled.into())
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
