//! What each kind of node is made from, and gives back.

use heddle_runtime::Argument;

use super::Action;
use crate::api::copy::{Copy, End, Extent, Fill};
use crate::api::launch::{Launch, Request};
use crate::api::work::Work;
use crate::api::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct, not_null};

/// Each kind of node as the calls name it, by its `cudaGraphNodeType`.
const KINDS: [&str; 12] = [
    "Kernel",
    "Memcpy",
    "Memset",
    "Host",
    "ChildGraph",
    "Empty",
    "EventWait",
    "EventRecord",
    "",
    "",
    "MemAlloc",
    "MemFree",
];
/// Where a `cudaMemAllocNodeParams` has its size, and then its address.
const ALLOCATION: u64 = 104;
/// The `cudaKernelNodeAttrID` that makes a launch cooperative. The others change no result.
const COOPERATIVE: u32 = 2;

/// A `cudaMemcpy3DParms`.
fn describe_copy(
    &Copy { to, from, extent: Extent([width, rows, planes]), kind, .. }: &Copy,
) -> Struct {
    let mut texel = 1;
    let [from, to] = [from, to].map(|end| match end {
        End::Linear { start, strides: [u64::MAX, _] } => [0, 0, 0, 0, start, width, width, 1],
        End::Linear { start, strides: [pitch, plane] } => {
            [0, 0, 0, 0, start, pitch, width, (plane / pitch).max(rows)]
        }
        End::Array { start, layout, from: [x, y, z] } => {
            texel = layout.texel_bytes().into();
            [start.bits(), x / texel, y, z, 0, 0, 0, 0]
        }
    });
    let parameters = Struct::zeros(160).with_longs(0, &from).with_longs(64, &to);
    parameters.with_longs(128, &[width / texel, rows, planes]).with_ints(152, &[kind])
}

impl Runtime<'_, '_> {
    /// The action of a `kind` of node. A copy's `form` says which arguments it has.
    fn action(&mut self, kind: &str, form: &str, arguments: &[u64]) -> Called<Action> {
        let first = arguments[0];
        Ok(Action::Work(match kind {
            "Kernel" => {
                let given = self.host.read(first, 56)?;
                // The driver's newer struct may name a library's kernel instead.
                let kernel = Some(given.long(0)).filter(|&it| it != 0 || self.caller.version > 0);
                let kernel = kernel.map_or_else(|| self.host.read_long(first + 56), Ok)?;
                self.check_launch(Request {
                    extra: given.long(48),
                    ..Request::new(kernel, given.ints(8), given.long(40))
                })?
            }
            "Memcpy" => {
                self.hire_courier()?;
                match form {
                    "" if self.caller.version == 0 => self.driver_copy_3d(first)?,
                    "" => self.transfer_work("Memcpy3D", arguments)?,
                    _ => self.transfer_work(
                        &format!("Memcpy{}", form.trim_start_matches("1D")),
                        arguments,
                    )?,
                }
            }
            "Memset" => {
                let given = self.host.read(first, 40)?;
                let ([start, pitch], [value, bytes], [width, rows]) =
                    (given.longs(0), given.ints(16), given.longs(24));
                let to = if rows == 1 { End::flat(start) } else { End::rows(start, pitch) };
                self.fill(to, (value.into(), bytes), Extent([width, rows, 1]))?
            }
            "Host" => self
                .host
                .read(first, 16)
                .and_then(|it| self.function(it.long(0), it.long(8), None))?,
            "Empty" => Work::Nothing,
            "ChildGraph" => return self.copy_graph(first).map(Action::Child),
            "EventWait" => return self.event(first).map(|_| Action::Wait(first)),
            "EventRecord" => return self.event(first).map(|_| Action::Record(first)),
            "MemAlloc" => {
                let held =
                    self.allocate_for_graph(self.host.read_long(not_null(first)? + ALLOCATION)?)?;
                return self
                    .host
                    .write_long(first + ALLOCATION + 8, held[0])
                    .map(|()| Action::Allocate(held));
            }
            "MemFree" => return self.context.pools.held(first).map(Action::Free),
            _ => return Err(Code::NO_SUCH_CALL),
        }))
    }

    /// The same from a `cudaGraphNodeParams`, which says its kind.
    fn any_action(&mut self, parameters: u64) -> Called<Action> {
        let (number, inner) = (self.host.read(parameters, 4)?.int(0), parameters + 16);
        match KINDS.get(number as usize).copied().unwrap_or_default() {
            "" => self.unsupported(&format!("a node whose `cudaGraphNodeType` is {number}")),
            kind @ ("ChildGraph" | "EventWait" | "EventRecord" | "MemFree") => {
                self.action(kind, "", &[self.host.read_long(inner)?])
            }
            kind => self.action(kind, "", &[if kind == "Memcpy" { inner + 16 } else { inner }]),
        }
    }

    /// A `cudaKernelNodeParams`, whose arguments last as long as the program.
    fn describe_launch(&mut self, Launch { kernel, shape, values, .. }: &Launch) -> Called<Struct> {
        let mut pointers = Vec::new();
        for value in values {
            let Argument::Bytes(bytes) = value else { continue };
            pointers.extend(self.host.keep(bytes)?.to_le_bytes());
        }
        let sizes = [&shape.grid[..], &shape.block, &[shape.shared_bytes]].concat();
        Ok(Struct::zeros(56)
            .with_longs(0, &[*kernel])
            .with_ints(8, &sizes)
            .with_longs(40, &[self.host.keep(&pointers)?]))
    }

    fn describe(&mut self, action: Action, out: u64) -> Called {
        let described = match action {
            Action::Work(Work::Launch(launch)) => self.describe_launch(&launch)?,
            Action::Work(Work::Copy(_)) if self.caller.version == 0 => {
                return Err(Code::NO_SUCH_CALL);
            }
            Action::Work(Work::Copy(copy)) => describe_copy(&copy),
            Action::Work(Work::Fill(Fill {
                to: End::Linear { start, strides },
                value,
                bytes,
                extent,
            })) => {
                let [width, rows, _] = extent.0;
                let place = Struct::zeros(40)
                    .with_longs(0, &[start, if rows == 1 { 0 } else { strides[0] }]);
                place
                    .with_ints(16, &[value, bytes])
                    .with_longs(24, &[width / u64::from(bytes), rows])
            }
            Action::Work(Work::Function(function)) => {
                Struct::zeros(16).with_longs(0, &[function.address, function.data])
            }
            Action::Work(_) => return Err(Code::INVALID_VALUE),
            Action::Child(handle) | Action::Wait(handle) | Action::Record(handle) => {
                return self.host.write_long(out, handle);
            }
            Action::Allocate(held) => Struct::zeros(120)
                .with_ints(0, &[1, 0, 1])
                .with_longs(ALLOCATION as usize, &[held[1], held[0]]),
            Action::Free(held) => return self.host.write_long(out, held[0]),
        };
        self.host.write(out, &described.0)
    }

    /// Gives a node another action of the same kind. A launch stays as cooperative as it was.
    pub(super) fn replace_action(&mut self, handle: u64, action: Action) -> Called {
        let node = self.node(handle)?;
        require(node.action.kind() == action.kind())?;
        let was_cooperative =
            matches!(&node.action, Action::Work(Work::Launch(it)) if it.is_cooperative);
        let old = std::mem::replace(&mut node.action, action);
        self.drop_action(old);
        if was_cooperative { self.set_cooperative(handle, true) } else { Ok(()) }
    }

    fn set_cooperative(&mut self, node: u64, is_cooperative: bool) -> Called {
        let Action::Work(Work::Launch(launch)) = &mut self.node(node)?.action else {
            return Err(Code::INVALID_VALUE);
        };
        std::rc::Rc::make_mut(launch).is_cooperative = is_cooperative;
        Ok(())
    }

    /// The calls that name a kind of node: `Add{kind}Node`, and `{kind}Node` with `Get` or `Set`.
    pub(super) fn parameter_call(
        &mut self,
        name: &str,
        revision: u32,
        arguments: Arguments,
    ) -> Called {
        let ([a, b, c, d, e, f, ..], (before, after)) =
            (arguments, name.split_once("Node").ok_or(Code::NO_SUCH_CALL)?);
        let kind = before.trim_start_matches("Add").trim_start_matches("Exec");
        if before.starts_with("Add") {
            let (count, any) =
                if kind.is_empty() && self.has_edge_data(revision, 2) { (e, f) } else { (d, e) };
            let earlier = self.host.read_longs(c, count)?;
            self.check_members(b, &earlier).and(not_null(a))?;
            let action = if kind.is_empty() {
                self.any_action(any)?
            } else {
                self.action(kind, after, &arguments[4..])?
            };
            return self
                .add_node(b, action, earlier)
                .and_then(|node| self.host.write_long(a, node));
        }
        let (node, rest) = match before.starts_with("Exec") {
            true => (self.in_executable(a, b)?, &arguments[2..]),
            false => (a, &arguments[1..]),
        };
        let action = self.node(node)?.action.clone();
        require(kind.is_empty() || KINDS[action.kind() as usize] == kind)?;
        match (after, action) {
            ("SetAttribute", _) if b as u32 == COOPERATIVE => {
                self.set_cooperative(node, self.host.read(c, 4)?.int(0) != 0)
            }
            ("SetAttribute", _) => Ok(()),
            ("GetAttribute", Action::Work(Work::Launch(launch))) => {
                self.host.write_int(c, (b as u32 == COOPERATIVE && launch.is_cooperative).into())
            }
            ("GetParams" | "GetEvent" | "GetGraph", action) if !kind.is_empty() => {
                self.describe(action, b)
            }
            _ => {
                let form = after
                    .strip_prefix("SetParams")
                    .or(after.strip_prefix("SetEvent"))
                    .ok_or(Code::NO_SUCH_CALL)?;
                let action = if kind.is_empty() {
                    self.any_action(rest[0])?
                } else {
                    self.action(kind, form, rest)?
                };
                self.replace_action(node, action)
            }
        }
    }
}
