//! Which method answers each call of the runtime. `a`, `b` and the rest are its arguments, in CUDA's order.

use super::attributes::preference;
use super::launch::Request;
use super::memory::Kind;
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, Call};

const BARRED: &str =
    "a child that is forked after its parent's first CUDA call has no GPU, as on a card";
pub const DRIVER_VERSION: u32 = 13_000;
const BUS_ID: &str = "0000:00:00.0";

pub fn the_device(number: u64) -> Called {
    if number as u32 == 0 { Ok(()) } else { Err(Code::INVALID_DEVICE) }
}

/// A call's name without its `_v2` or the like, and that number, or else 1.
fn revision(name: &str) -> (&str, u32) {
    let split =
        name.rsplit_once("_v").and_then(|(base, number)| Some((base, number.parse().ok()?)));
    split.unwrap_or((name, 1))
}

impl Runtime<'_, '_> {
    /// The value that a call returns.
    pub(super) fn answer(&mut self, call: &Call) -> Called<u64> {
        let [a, b, _, d, ..] = call.arguments;
        let last = |code: Option<Code>| u64::from(code.unwrap_or(Code::SUCCESS).0);
        let (name, revision) = revision(&call.name);
        let result = match name {
            "exit" => self.leave(),
            "cudaGetLastError" => return Ok(last(self.thread().last_error.take())),
            "cudaPeekAtLastError" => return Ok(last(self.thread().last_error)),
            "cudaGetErrorName" => return self.keep(Code(a as u32).name_and_description().0),
            "cudaGetErrorString" => return self.keep(Code(a as u32).name_and_description().1),
            "__cudaRegisterFatBinary" => return Ok(self.register_module(a)),
            "__cudaInitModule" if self.lasting.is_barred => return Ok(0),
            "__cudaInitModule" => match self.load(a) {
                Err(Code::LATER) => Err(Code::LATER),
                loaded => return Ok(loaded.is_ok().into()),
            },
            "__cudaRegisterFunction" => self.register_kernel(a, b, d),
            "__cudaRegisterVar" => self.register_variable(a, b, d),
            "__cudaRegisterManagedVar" => self.register_managed(a, b, d),
            "__cudaRegisterFatBinaryEnd" | "__cudaRegisterHostVar" => Ok(()),
            _ if self.caller.version == 0 => self.driver_call(name, revision, call.arguments),
            _ => self.runtime_call(name, revision, call.arguments),
        };
        let result = match result {
            Err(Code::NO_SUCH_CALL) => self.unsupported(&format!("`{}`", call.name)),
            result => result,
        };
        match result {
            Ok(()) => Ok(Code::SUCCESS.0.into()),
            Err(code @ (Code::LATER | Code::NOT_READY)) => Err(code),
            Err(code) if self.caller.version > 0 => Err(*self.thread().last_error.insert(code)),
            Err(code) if code.in_the_drivers_words().is_none() => Err(Code::INVALID_VALUE),
            Err(code) => Err(code),
        }
    }

    /// As the program exits, what its last thread has submitted is still done, unless that waits for a host function.
    fn leave(&mut self) -> Called {
        let last = self.thread().last_submitted;
        if last.is_some_and(|last| !self.lasting.queue.is_done(last)) && self.device.is_none() {
            return Err(Code::LATER);
        }
        self.print_with(self.host)
    }

    /// Fails if this thread can have no GPU.
    pub(super) fn admit(&mut self) -> Called {
        if self.lasting.is_barred {
            self.voice.warn(BARRED);
            return Err(Code::INITIALIZATION);
        }
        if self.caller.is_host_function { Err(Code::NOT_PERMITTED) } else { Ok(()) }
    }

    fn runtime_call(&mut self, name: &str, revision: u32, arguments: Arguments) -> Called {
        let [a, b, ..] = arguments;
        self.lasting.contexts.is_initialised = true;
        match name {
            "cudaGetDeviceCount" => self.host.write_int(a, 1),
            "cudaDriverGetVersion" => self.host.write_int(a, DRIVER_VERSION),
            "cudaRuntimeGetVersion" => self.host.write_int(a, self.caller.version * 1000),
            "cudaGetDeviceProperties" => the_device(b).and_then(|()| self.properties(a)),
            _ => {
                self.admit()?;
                self.use_primary_context();
                self.about_the_device(name.trim_start_matches("cuda"), revision, arguments)
            }
        }
    }

    /// The calls that still work after a fault. From here on a name lacks its `cuda`, and may be the driver's.
    pub(super) fn about_the_device(
        &mut self,
        name: &str,
        revision: u32,
        arguments: Arguments,
    ) -> Called {
        let [a, b, c, ..] = arguments;
        match name {
            "GetDevice" | "ChooseDevice" => self.host.write_int(a, 0),
            "InitDevice" if c & 1 != 0 => the_device(a).and_then(|()| self.set_flags(b as u32)),
            "SetDevice" | "InitDevice" => the_device(a),
            "SetValidDevices" if b as u32 == 0 => Ok(()),
            "SetValidDevices" => the_device(self.host.read(a, 4)?.int(0).into()),
            "DeviceGetAttribute" => the_device(c).and_then(|()| self.attribute(a, b as u32)),
            "DeviceGetPCIBusId" => {
                the_device(c)?;
                require(self.host.write_string(a, b as u32, BUS_ID)? == BUS_ID.len())
            }
            "DeviceGetByPCIBusId" => {
                match BUS_ID.ends_with(self.host.read_string(b)?.trim_start_matches('0')) {
                    true => self.host.write_int(a, 0),
                    false => Err(Code::INVALID_DEVICE),
                }
            }
            "DeviceCanAccessPeer" => the_device(b | c).and_then(|()| self.host.write_int(a, 0)),
            // A device is not its own peer.
            "DeviceEnablePeerAccess" | "DeviceGetP2PAttribute" => Err(Code::INVALID_DEVICE),
            "DeviceDisablePeerAccess" => the_device(a).and(Err(Code::PEER_NOT_ENABLED)),
            "DeviceReset" | "ThreadExit" => self.reset(),
            // A kernel's handle is the address of its stub, like its symbol.
            "__cudaGetKernel" | "GetKernel" | "GetFuncBySymbol" => self.host.write_long(a, b),
            "StreamAddCallback" => self.stream_call("AddCallback", arguments),
            _ if self.context.sticky.is_some() => self.synchronise(),
            _ => self.operation(name, revision, arguments),
        }
    }

    fn operation(&mut self, name: &str, revision: u32, arguments: Arguments) -> Called {
        let [a, b, c, d, ..] = arguments;
        match name {
            "DeviceSynchronize" | "ThreadSynchronize" => {
                self.forbid_every_capture().and_then(|()| self.wait_for_everything())
            }
            "SetDeviceFlags" => self.set_flags(a as u32),
            "GetDeviceFlags" => self.host.write_int(a, self.flags()),
            "DeviceSetLimit" | "ThreadSetLimit" => self.set_limit(a as u32, b),
            "DeviceGetLimit" | "ThreadGetLimit" => {
                let value = *self.limit(b as u32)?;
                self.host.write_long(a, value)
            }
            "DeviceSetCacheConfig" | "ThreadSetCacheConfig" => {
                preference(a).map(|_| self.context.cache = a as u32)
            }
            "DeviceGetCacheConfig" | "ThreadGetCacheConfig" => {
                self.host.write_int(a, self.context.cache)
            }
            "DeviceSetSharedMemConfig" => require(a as u32 <= 2),
            "DeviceGetSharedMemConfig" => self.host.write_int(a, 1),
            "DeviceGetStreamPriorityRange" => {
                self.host.offer(a, &[0; 4]).and(self.host.offer(b, &[0; 4]))
            }
            "CtxResetPersistingL2Cache" => Ok(()),
            "ProfilerStart" | "ProfilerStop" => {
                self.device().map(|it| it.set_profiler(name == "ProfilerStart"))
            }

            "LaunchKernel" | "LaunchCooperativeKernel" => {
                let (request, stream) = self.read_request(a, b, c)?;
                self.launch(Request { is_cooperative: name != "LaunchKernel", ..request }, stream)
            }
            "LaunchKernelExC" => self.launch_with_attributes(a, b, [c, 0]),
            "LaunchHostFunc" => self.function(b, c, None).and_then(|work| self.enqueue(a, work)),

            "Malloc" => self.malloc(a, b, Kind::Device),
            "MallocManaged" if !matches!(c as u32, 1 | 2) => Err(Code::INVALID_VALUE),
            "MallocManaged" => self.malloc(a, b, Kind::Managed),
            "MallocHost" => self.malloc(a, b, Kind::Pinned(0)),
            "HostAlloc" => {
                require(c as u32 <= 7).and_then(|()| self.malloc(a, b, Kind::Pinned(c as u32)))
            }
            "MallocPitch" => self.malloc_pitch(a, b, c, d),
            "Malloc3D" => self.malloc_3d(a, b, c, d),
            "Free" => self.free(a, |kind| matches!(kind, Kind::Device | Kind::Managed)),
            "FreeHost" => self.free(a, |kind| matches!(kind, Kind::Pinned(_))),
            "HostRegister" => self.register_host(a, b, c as u32),
            "HostUnregister" => self.unregister_host(a),
            "HostGetDevicePointer" => self.device_pointer(a, b, c as u32),
            "HostGetFlags" => self.host_flags(a, b),
            "PointerGetAttributes" => self.pointer_attributes(a, b),
            "MemGetInfo" => self.memory_information(a, b),
            "GetSymbolAddress" => self.symbol(b).and_then(|it| self.host.write_long(a, it.0)),
            "GetSymbolSize" => self.symbol(b).and_then(|it| self.host.write_long(a, it.1)),
            _ => self.by_area(name, revision, arguments),
        }
    }

    fn by_area(&mut self, name: &str, revision: u32, arguments: Arguments) -> Called {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let without = |area: &str| &name[area.len()..];
        match name {
            _ if has(&["Captur"]) => self.capture_call(name, revision, arguments),
            _ if has(&["Pool", "MallocAsync", "FreeAsync", "GraphMemTrim"]) => {
                self.pool_call(name, arguments)
            }
            _ if has(&["Advise", "Prefetch", "MemRange"]) => {
                self.hint_call(name, revision, arguments)
            }
            _ if name.starts_with("Graph") => {
                self.graph_call(without("Graph"), revision, arguments)
            }
            _ if name.starts_with("Stream") => self.stream_call(without("Stream"), arguments),
            _ if name.starts_with("Event") => self.event_call(without("Event"), arguments),
            _ if name.starts_with("Func") => self.function_call(without("Func"), arguments),
            _ if name.starts_with("Occupancy") => {
                self.occupancy_call(without("Occupancy"), arguments)
            }
            _ if name.starts_with("Library") || name.starts_with("Kernel") => {
                self.module_call(name, arguments)
            }
            _ if has(&["Memcpy", "Memset"]) => self.transfer(name, arguments),
            _ if has(&["TextureObject", "SurfaceObject"]) => self.texture_call(name, arguments),
            _ => self.array_call(name, arguments),
        }
    }
}
