//! Which method answers each call. `a`, `b` and the rest are its arguments, in CUDA's order.

use heddle_isa::Preference;

use super::code::require;
use super::copy::{Direction, End, Extent};
use super::memory::Kind;
use super::{Called, Code, Runtime};
use crate::host::Call;

/// `cudaFuncCache`, in the order of its values. The array cannot be split equally.
const PREFERENCES: [Preference; 4] =
    [Preference::None, Preference::Shared, Preference::L1, Preference::None];

fn preference(value: u64) -> Called<Preference> {
    PREFERENCES.get(value as u32 as usize).copied().ok_or(Code::INVALID_VALUE)
}

fn the_device(number: u64) -> Called {
    if number as u32 == 0 { Ok(()) } else { Err(Code::INVALID_DEVICE) }
}

impl Runtime<'_> {
    /// The value that a call returns.
    pub(super) fn answer(&mut self, call: &Call) -> Called<u64> {
        let name = call.name.strip_suffix("_v2").unwrap_or(&call.name);
        let [a, b, _, d, ..] = call.arguments;
        let last = |code: Option<Code>| u64::from(code.unwrap_or(Code::SUCCESS).0);
        match name {
            "cudaGetLastError" => return Ok(last(self.last_errors.remove(&call.thread))),
            "cudaPeekAtLastError" => return Ok(last(self.last_errors.get(&call.thread).copied())),
            "cudaGetErrorName" => return self.keep(Code(a as u32).name_and_description().0),
            "cudaGetErrorString" => return self.keep(Code(a as u32).name_and_description().1),
            "__cudaRegisterFatBinary" => return Ok(self.register_module(a)),
            "__cudaInitModule" => return Ok(self.load(a).is_ok().into()),
            "__cudaRegisterFunction" => self.register_kernel(a, b, d),
            "__cudaRegisterVar" => self.register_variable(a, b, d),
            "__cudaRegisterManagedVar" => self.register_managed(a, b, d),
            // This comes as the program exits, which is its kernels' last chance to be heard.
            "__cudaUnregisterFatBinary" => self.synchronise(),
            "__cudaRegisterFatBinaryEnd" | "__cudaRegisterHostVar" => Ok(()),
            _ => self.query(name, call.arguments),
        }
        .map(|()| Code::SUCCESS.0.into())
    }

    /// The calls that still work after a fault.
    fn query(&mut self, name: &str, arguments: [u64; 10]) -> Called {
        let [a, b, c, ..] = arguments;
        match name {
            "cudaGetDeviceCount" => self.host.write_int(a, 1),
            "cudaGetDevice" | "cudaChooseDevice" => self.host.write_int(a, 0),
            "cudaSetDevice" | "cudaInitDevice" => the_device(a),
            "cudaDriverGetVersion" => self.host.write_int(a, 13_000),
            "cudaRuntimeGetVersion" => self.host.write_int(a, self.version * 1000),
            "cudaGetDeviceProperties" => the_device(b).and_then(|()| self.properties(a)),
            "cudaDeviceGetAttribute" => the_device(c).and_then(|()| self.attribute(a, b as u32)),
            "cudaDeviceCanAccessPeer" => the_device(b | c).and_then(|()| self.host.write_int(a, 0)),
            "cudaDeviceReset" | "cudaThreadExit" => self.reset(),
            // A kernel's handle is the address of its stub, like its symbol.
            "__cudaGetKernel" | "cudaGetKernel" => self.host.write_long(a, b),
            _ if self.context.sticky.is_some() => self.synchronise(),
            _ => self.operation(name, arguments),
        }
    }

    fn operation(&mut self, name: &str, arguments: [u64; 10]) -> Called {
        let [a, b, c, d, e, f, ..] = arguments;
        match name {
            "cudaDeviceSynchronize" | "cudaThreadSynchronize" => self.synchronise(),
            "cudaSetDeviceFlags" => {
                require(a as u32 <= 0xff).map(|()| self.context.flags = a as u32)
            }
            "cudaGetDeviceFlags" => self.host.write_int(a, self.context.flags),
            "cudaDeviceSetLimit" => self.set_limit(a as u32, b),
            "cudaDeviceGetLimit" => self.limit(a, b as u32),
            "cudaDeviceSetCacheConfig" => preference(a).map(|it| self.context.preference = it),
            "cudaDeviceGetCacheConfig" => {
                let value = PREFERENCES.iter().position(|&it| it == self.context.preference);
                self.host.write_int(a, value.unwrap_or(0) as u32)
            }
            // Hints, which this GPU has no way to take.
            "cudaProfilerStart" | "cudaProfilerStop" | "cudaDeviceSetSharedMemConfig" => Ok(()),
            "cudaFuncSetSharedMemConfig" | "cudaStreamAttachMemAsync" => Ok(()),
            "cudaMemAdvise" | "cudaMemPrefetchAsync" => self.require_managed(a),

            "cudaLaunchKernel" => self.launch(a, b, c),
            "cudaLaunchKernelExC" => self.launch_with_attributes(a, b, c),
            "cudaFuncGetAttributes" => self.kernel_attributes(a, b),
            "cudaFuncSetAttribute" => self.set_kernel_attribute(a, b as u32, c as i32),
            "cudaFuncSetCacheConfig" => self.prefer(a, preference(b)?),
            "cudaFuncGetName" => self.kernel_name(a, b),
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => {
                let blocks = self.resident_blocks(b, c as u32, d)?;
                self.host.write_int(a, blocks)
            }
            "cudaOccupancyAvailableDynamicSMemPerBlock" => {
                self.available_shared(a, b, c as u32, d as u32)
            }

            "cudaMalloc" => self.malloc(a, b, Kind::Device),
            "cudaMallocAsync" => self.stream(c).and_then(|_| self.malloc(a, b, Kind::Device)),
            "cudaMallocManaged" => self.malloc(a, b, Kind::Managed),
            "cudaMallocHost" | "cudaHostAlloc" => self.malloc(a, b, Kind::Pinned),
            "cudaMallocPitch" => self.malloc_pitch(a, b, c, d),
            "cudaMalloc3D" => self.malloc_3d(a, b, c, d),
            "cudaFree" | "cudaFreeAsync" => self.free(a, &[Kind::Device, Kind::Managed]),
            "cudaFreeHost" => self.free(a, &[Kind::Pinned]),
            "cudaHostRegister" => self.register_host(a, b),
            "cudaHostUnregister" => self.unregister_host(a),
            "cudaHostGetDevicePointer" => self.device_pointer(a, b),
            "cudaPointerGetAttributes" => self.pointer_attributes(a, b),
            "cudaMemGetInfo" => self.memory_information(a, b),
            "cudaGetSymbolAddress" => self.symbol(b).and_then(|it| self.host.write_long(a, it.0)),
            "cudaGetSymbolSize" => self.symbol(b).and_then(|it| self.host.write_long(a, it.1)),

            "cudaStreamCreate" => self.create_stream(a, 0),
            "cudaStreamCreateWithFlags" | "cudaStreamCreateWithPriority" => {
                self.create_stream(a, b as u32)
            }
            "cudaStreamDestroy" => self.destroy_stream(a),
            "cudaStreamSynchronize" | "cudaStreamQuery" => {
                self.stream(a).and_then(|_| self.synchronise())
            }
            "cudaStreamGetFlags" => self.stream(a).and_then(|flags| self.host.write_int(b, flags)),
            "cudaStreamGetId" => self.stream(a).and_then(|_| self.host.write_long(b, a)),
            "cudaStreamGetPriority" | "cudaStreamGetDevice" | "cudaStreamIsCapturing" => {
                self.stream(a).and_then(|_| self.host.write_int(b, 0))
            }
            "cudaDeviceGetStreamPriorityRange" => [a, b]
                .into_iter()
                .filter(|&it| it != 0)
                .try_for_each(|it| self.host.write_int(it, 0)),
            "cudaStreamWaitEvent" => self.stream(a).and_then(|_| self.event(b)).map(drop),
            "cudaEventCreate" => self.create_event(a, 0),
            "cudaEventCreateWithFlags" => self.create_event(a, b as u32),
            "cudaEventDestroy" => self.destroy_event(a),
            "cudaEventRecord" | "cudaEventRecordWithFlags" => self.record(a, b),
            "cudaEventSynchronize" | "cudaEventQuery" => {
                self.event(a).map(drop).and_then(|()| self.synchronise())
            }
            "cudaEventElapsedTime" => self.elapsed(a, b, c),

            "cudaMallocArray" => self.malloc_array(a, b, [c, d, 0], e as u32),
            "cudaMalloc3DArray" => self.malloc_array(a, b, [c, d, f], e as u32),
            "cudaFreeArray" => self.free_array(a),
            "cudaGetChannelDesc" => self.array_format(a, b),
            "cudaCreateTextureObject" => self.create_texture(a, b, c),
            "cudaDestroyTextureObject" => self.destroy_texture(a),
            _ => self.transfer(name, arguments),
        }
    }

    /// Copies and fills. An `Async` form has the same arguments, and then a stream.
    fn transfer(&mut self, name: &str, arguments: [u64; 10]) -> Called {
        let [a, b, c, d, e, f, g, h, ..] = arguments;
        let plain = name.strip_suffix("Async").unwrap_or(name);
        let stream = match plain {
            "cudaMemcpy3D" => 1,
            "cudaMemset" => 3,
            "cudaMemcpy" => 4,
            "cudaMemcpyToSymbol" | "cudaMemcpyFromSymbol" | "cudaMemcpyPeer" => 5,
            "cudaMemset2D" | "cudaMemset3D" => 5,
            "cudaMemcpyToArray" | "cudaMemcpyFromArray" => 6,
            "cudaMemcpy2D" => 7,
            "cudaMemcpy2DToArray" | "cudaMemcpy2DFromArray" | "cudaMemcpy2DArrayToArray" => 8,
            _ => return self.unsupported(&format!("`{name}`")),
        };
        if plain != name {
            self.stream(arguments[stream])?;
        } else if plain.starts_with("cudaMemcpy") {
            self.synchronise()?;
        }
        let (flat, rows) = (End::flat, End::rows);
        let (line, plane) = (|bytes| Extent([bytes, 1, 1]), |bytes, rows| Extent([bytes, rows, 1]));
        let (to, from, extent, kind) = match plain {
            "cudaMemset" => return self.fill(flat(a), b as u8, line(c)),
            "cudaMemset2D" => return self.fill(rows(a, b), c as u8, plane(d, e)),
            "cudaMemset3D" => return self.fill(End::planes(a, b, h), c as u8, Extent([d, e, g])),
            "cudaMemcpy3D" => return self.copy_3d(a),
            "cudaMemcpy" => (flat(a), flat(b), line(c), d),
            "cudaMemcpyPeer" => {
                the_device(b | d)?;
                (flat(a), flat(c), line(e), Direction::INFERRED)
            }
            "cudaMemcpyToSymbol" => (self.within_symbol(a, d, c)?, flat(b), line(c), e),
            "cudaMemcpyFromSymbol" => (flat(a), self.within_symbol(b, d, c)?, line(c), e),
            "cudaMemcpy2D" => (rows(a, b), rows(c, d), plane(e, f), g),
            "cudaMemcpyToArray" => (self.in_array(a, b, c)?, flat(d), line(e), f),
            "cudaMemcpyFromArray" => (flat(a), self.in_array(b, c, d)?, line(e), f),
            "cudaMemcpy2DToArray" => (self.in_array(a, b, c)?, rows(d, e), plane(f, g), h),
            "cudaMemcpy2DFromArray" => (rows(a, b), self.in_array(c, d, e)?, plane(f, g), h),
            _ => (self.in_array(a, b, c)?, self.in_array(d, e, f)?, plane(g, h), arguments[8]),
        };
        self.copy(to, from, extent, Direction::new(kind)?)
    }
}
