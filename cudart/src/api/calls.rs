//! Which method answers each call. `a`, `b` and the rest are its arguments, in CUDA's order.

use heddle_isa::Preference;

use super::code::require;
use super::copy::{Direction, End, Extent};
use super::memory::{Kind, location_of};
use super::streams::outside_a_capture;
use super::{Called, Code, Runtime};
use crate::host::Call;

const BARRED: &str =
    "a child that is forked after its parent's first CUDA call has no GPU, as on a card";
const DRIVER: &str =
    "the driver API, which statically linked runtimes and NVIDIA's libraries use too,";

/// `cudaFuncCache`, in the order of its values. The array cannot be split equally.
const PREFERENCES: [Preference; 4] =
    [Preference::None, Preference::Shared, Preference::L1, Preference::None];

pub fn preference(value: u64) -> Called<Preference> {
    PREFERENCES.get(value as u32 as usize).copied().ok_or(Code::INVALID_VALUE)
}

fn the_device(number: u64) -> Called {
    if number as u32 == 0 { Ok(()) } else { Err(Code::INVALID_DEVICE) }
}

impl Runtime<'_> {
    /// The value that a call returns.
    pub(super) fn answer(&mut self, call: &Call) -> Called<u64> {
        let name = call.name.as_str();
        let [a, b, _, d, ..] = call.arguments;
        let last = |code: Option<Code>| u64::from(code.unwrap_or(Code::SUCCESS).0);
        match name {
            _ if self.version == 0 => self.unsupported(DRIVER),
            "cudaGetLastError" => return Ok(last(self.lasting.last_errors.remove(&call.thread))),
            "cudaPeekAtLastError" => {
                return Ok(last(self.lasting.last_errors.get(&call.thread).copied()));
            }
            "cudaGetErrorName" => return self.keep(Code(a as u32).name_and_description().0),
            "cudaGetErrorString" => return self.keep(Code(a as u32).name_and_description().1),
            "__cudaRegisterFatBinary" => return Ok(self.register_module(a)),
            "__cudaInitModule" => {
                return Ok((!self.lasting.is_barred && self.load(a).is_ok()).into());
            }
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

    /// The calls that still work after a fault. The first few work in a barred process too.
    fn query(&mut self, name: &str, arguments: [u64; 10]) -> Called {
        let [a, b, c, ..] = arguments;
        match name {
            "cudaGetDeviceCount" => self.host.write_int(a, 1),
            "cudaDriverGetVersion" => self.host.write_int(a, 13_000),
            "cudaRuntimeGetVersion" => self.host.write_int(a, self.version * 1000),
            "cudaGetDeviceProperties" | "cudaGetDeviceProperties_v2" => {
                the_device(b).and_then(|()| self.properties(a))
            }
            _ if self.lasting.is_barred => {
                self.warn(BARRED.to_owned());
                Err(Code::INITIALIZATION)
            }
            "cudaGetDevice" | "cudaChooseDevice" => self.host.write_int(a, 0),
            "cudaInitDevice" if c & 1 != 0 => the_device(a).and_then(|()| self.set_flags(b as u32)),
            "cudaSetDevice" | "cudaInitDevice" => the_device(a),
            "cudaDeviceGetAttribute" => the_device(c).and_then(|()| self.attribute(a, b as u32)),
            "cudaDeviceCanAccessPeer" => the_device(b | c).and_then(|()| self.host.write_int(a, 0)),
            "cudaDeviceReset" | "cudaThreadExit" => self.reset(),
            // A kernel's handle is the address of its stub, like its symbol.
            "__cudaGetKernel" | "cudaGetKernel" => self.host.write_long(a, b),
            "cudaStreamAddCallback" => {
                self.stream(a).and_then(|_| require(b != 0 && c as u32 == 0))
            }
            _ if self.context.sticky.is_some() => self.synchronise(),
            _ => self.operation(name, arguments),
        }
    }

    fn operation(&mut self, name: &str, arguments: [u64; 10]) -> Called {
        let [a, b, c, d, e, f, ..] = arguments;
        match name {
            "cudaDeviceSynchronize" | "cudaThreadSynchronize" => self.synchronise(),
            "cudaSetDeviceFlags" => self.set_flags(a as u32),
            "cudaGetDeviceFlags" => self.host.write_int(a, self.flags()),
            "cudaDeviceSetLimit" | "cudaThreadSetLimit" => self.set_limit(a as u32, b),
            "cudaDeviceGetLimit" | "cudaThreadGetLimit" => {
                let value = *self.limit(b as u32)?;
                self.host.write_long(a, value)
            }
            "cudaDeviceSetCacheConfig" => preference(a).map(|_| self.context.cache = a as u32),
            "cudaDeviceGetCacheConfig" => self.host.write_int(a, self.context.cache),
            // Hints, which this GPU has no way to take.
            "cudaProfilerStart" | "cudaProfilerStop" => {
                self.device.set_profiler(name == "cudaProfilerStart");
                Ok(())
            }
            "cudaDeviceSetSharedMemConfig" => require(a as u32 <= 2),
            "cudaFuncSetSharedMemConfig" => self.kernel(a).and_then(|_| require(b as u32 <= 2)),
            "cudaStreamAttachMemAsync" => self.attach(a, b, c, d as u32),
            "cudaMemAdvise" if self.version == 12 => self.advise(a, b, c as u32, location_of(d)),
            "cudaMemAdvise" | "cudaMemAdvise_v2" => self.advise(a, b, c as u32, d),
            "cudaMemPrefetchAsync" if self.version == 12 => {
                self.stream(d).and_then(|_| self.prefetch(a, b, location_of(c), 0))
            }
            "cudaMemPrefetchAsync" | "cudaMemPrefetchAsync_v2" => {
                self.stream(e).and_then(|_| self.prefetch(a, b, c, d as u32))
            }

            "cudaLaunchKernel" => self.launch(a, b, c, None),
            "cudaLaunchKernelExC" => self.launch_with_attributes(a, b, c),
            "cudaFuncGetAttributes" => self.kernel_attributes(a, b),
            "cudaFuncSetAttribute" => self.set_kernel_attribute(a, b as u32, c as i32),
            "cudaFuncSetCacheConfig" => self.prefer(a, preference(b)?),
            "cudaFuncGetName" => self.kernel_name(a, b),
            "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" if e as u32 > 1 => {
                Err(Code::INVALID_VALUE)
            }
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
            "cudaMallocManaged" if !matches!(c as u32, 1 | 2) => Err(Code::INVALID_VALUE),
            "cudaMallocManaged" => self.malloc(a, b, Kind::Managed),
            "cudaHostAlloc" if c as u32 > 7 => Err(Code::INVALID_VALUE),
            "cudaMallocHost" | "cudaHostAlloc" => self.malloc(a, b, Kind::Pinned),
            "cudaMallocPitch" => self.malloc_pitch(a, b, c, d),
            "cudaMalloc3D" => self.malloc_3d(a, b, c, d),
            "cudaFreeAsync" if self.stream(b).is_err() => Err(Code::INVALID_HANDLE),
            "cudaFree" | "cudaFreeAsync" => self.free(a, &[Kind::Device, Kind::Managed]),
            "cudaFreeHost" => self.free(a, &[Kind::Pinned]),
            "cudaHostRegister" => self.register_host(a, b, c as u32),
            "cudaHostUnregister" => self.unregister_host(a),
            "cudaHostGetDevicePointer" => self.device_pointer(a, b, c as u32),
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
            "cudaLaunchHostFunc" => {
                require(b != 0).and_then(|()| self.stream(a)).and_then(|_| self.synchronise())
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
            "cudaStreamWaitEvent" => {
                self.stream(a).and_then(|_| self.event(b)).and_then(|_| outside_a_capture(c))
            }
            "cudaEventCreate" => self.create_event(a, 0),
            "cudaEventCreateWithFlags" => self.create_event(a, b as u32),
            "cudaEventDestroy" => self.destroy_event(a),
            "cudaEventRecord" => self.record(a, b),
            "cudaEventRecordWithFlags" => outside_a_capture(c).and_then(|()| self.record(a, b)),
            "cudaEventSynchronize" | "cudaEventQuery" => {
                self.event(a).map(drop).and_then(|()| self.synchronise())
            }
            "cudaEventElapsedTime" | "cudaEventElapsedTime_v2" => self.elapsed(a, b, c),

            "cudaMallocArray" => self.malloc_array(a, b, [c, d, 0], e as u32),
            "cudaMalloc3DArray" => self.malloc_array(a, b, [c, d, f], e as u32),
            "cudaFreeArray" => self.free_array(a),
            "cudaGetChannelDesc" => self.array_format(a, b),
            "cudaCreateTextureObject" => self.create_texture(a, b, c, d),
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
        let has = |parts: [&str; 2]| parts.iter().any(|part| plain.contains(part));
        let needed = [["ToSymbol", "ToArray"], ["From", "ArrayTo"]].map(has);
        self.copy(to, from, extent, Direction::new(kind, needed)?)
    }
}
