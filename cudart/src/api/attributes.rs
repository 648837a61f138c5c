//! The attributes of a kernel and of a launch. Each has its effect, has none on any result, or is
//! refused by name.

use heddle_isa::{Kernel, Preference};

use super::launch::Request;
use super::properties::max_block_threads;
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct};

/// What a card gives a block, unless the program asks for more; and the most that it gives then.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
const CARD_SHARED_BYTES: u32 = 227 << 10;
const CLUSTERS: &str = "a cluster of more than one block";

/// A `cudaFuncCache`. The array cannot be split equally.
pub fn preference(value: u64) -> Called<Preference> {
    let all = [Preference::None, Preference::Shared, Preference::L1, Preference::None];
    all.get(value as u32 as usize).copied().ok_or(Code::INVALID_VALUE)
}

/// A share of the array for shared memory, in percent, or -1 for no wish.
fn carve_out(percent: i32) -> Called<Preference> {
    match percent {
        -1 => Ok(Preference::None),
        0..50 => Ok(Preference::L1),
        50..=100 => Ok(Preference::Shared),
        _ => Err(Code::INVALID_VALUE),
    }
}

impl Runtime<'_, '_> {
    /// Follows a `cudaLaunchAttribute`, by its `cudaLaunchAttributeID`. Gives the event that it names, if any.
    fn wish(&mut self, attribute: &Struct, request: &mut Request) -> Called<Option<u64>> {
        let [x, y, z] = attribute.ints(8);
        match attribute.int(0) {
            // These steer caches, priorities and overlap, and launches here run one after another.
            0 | 1 | 3 | 5 | 6 | 8..=11 | 16 => {}
            2 => request.is_cooperative = x != 0,
            4 if x > 1 || y > 1 || z > 1 => return self.unsupported(CLUSTERS),
            13 if x != 0 => {
                return self.unsupported("`cudaLaunchAttributeDeviceUpdatableKernelNode`");
            }
            4 | 13 => {}
            7 | 12 => return self.event(attribute.long(8)).map(|_| Some(attribute.long(8))),
            14 => request.preference = Some(carve_out(x as i32)?),
            // A later CUDA may give one of these a meaning.
            number @ ..32 => return self.unsupported(&format!("launch attribute {number}")),
            _ => return Err(Code::INVALID_VALUE),
        }
        Ok(None)
    }

    /// `start` leads to a `cudaLaunchConfig_t` or a `CUlaunchConfig`.
    pub(super) fn launch_with_attributes(
        &mut self,
        start: u64,
        kernel: u64,
        [values, extra]: [u64; 2],
    ) -> Called {
        let ((request, stream), list) =
            (self.read_request(start, kernel, values)?, self.host.read(start + 40, 12)?);
        let (mut request, mut events) = (Request { extra, ..request }, Vec::new());
        for index in 0..u64::from(list.int(8)) {
            let attribute = self.host.read(list.long(0).wrapping_add(72 * index), 20)?;
            events.extend(self.wish(&attribute, &mut request)?);
        }
        self.launch(request, stream)?;
        // The launch has been made, so the call cannot wait for room any more.
        events.iter().for_each(|_| self.lasting.queue.catch_up());
        events.into_iter().try_for_each(|event| self.record(event, stream, 0))
    }

    pub(super) fn max_dynamic_shared(&mut self, handle: u64, kernel: &Kernel) -> Called<u32> {
        let default = DEFAULT_SHARED_BYTES.min(self.lasting.config.shared_bytes as u32);
        Ok(self
            .kernel(handle)?
            .max_dynamic_shared
            .unwrap_or(default.saturating_sub(kernel.shared_bytes)))
    }

    /// By `CUfunction_attribute`. A kernel is compiled to fit its block, so registers do not limit that.
    pub(super) fn function_attributes(&mut self, handle: u64) -> Called<[u32; 10]> {
        let (kernel, registered) = (self.compiled(handle)?, self.kernel(handle)?.clone());
        let (module, architecture) = self.parse(registered.module)?;
        Ok([
            max_block_threads(&self.lasting.config).min(kernel.max_threads.unwrap_or(u32::MAX)),
            kernel.shared_bytes,
            module.data().constant.size,
            kernel.local_bytes,
            kernel.registers,
            architecture,
            self.lasting.config.capability(),
            0,
            self.max_dynamic_shared(handle, &kernel)?,
            registered.percent_shared.unwrap_or(-1) as u32,
        ])
    }

    /// By its `cudaFuncAttribute`.
    fn set_kernel_attribute(&mut self, handle: u64, attribute: u32, value: i32) -> Called {
        self.kernel(handle)?;
        match attribute {
            8 => self.limit_dynamic_shared(handle, value as u32),
            9 => {
                let (preference, kernel) = (carve_out(value)?, self.kernel(handle)?);
                (kernel.preference, kernel.percent_shared) = (preference, Some(value));
                Ok(())
            }
            10 if value != 0 => self.unsupported("`cudaFuncAttributeClusterDimMustBeSet`"),
            11..=13 if value > 1 => self.unsupported(CLUSTERS),
            // What is left of the clusters' attributes holds for a cluster of one block.
            10..=15 => require(value >= 0),
            _ => Err(Code::INVALID_VALUE),
        }
    }

    fn limit_dynamic_shared(&mut self, handle: u64, bytes: u32) -> Called {
        let kernel = self.compiled(handle)?;
        require(kernel.shared_bytes.saturating_add(bytes) <= CARD_SHARED_BYTES)?;
        let spare = (self.lasting.config.shared_bytes as u32).saturating_sub(kernel.shared_bytes);
        if bytes > spare {
            self.voice.decline(format!(
                "kernel `{}` asks for {bytes} bytes of dynamic shared memory, and this machine has {spare} for it; \
                 raise `shared_bytes` in the configuration",
                kernel.name
            ));
            return Err(Code::INVALID_VALUE);
        }
        self.kernel(handle).map(|kernel| kernel.max_dynamic_shared = Some(bytes))
    }

    /// The calls whose names begin with `cudaFunc` or `cuFunc`.
    pub(super) fn function_call(&mut self, name: &str, [a, b, c, d, ..]: Arguments) -> Called {
        match name {
            "GetAttributes" => {
                let [threads, shared, constant, local, rest @ ..] = self.function_attributes(b)?;
                let sizes =
                    Struct::zeros(144).with_longs(0, &[shared, constant, local].map(u64::from));
                self.host.write(a, &sizes.with_ints(24, &[threads]).with_ints(28, &rest).0)
            }
            "GetAttribute" => {
                require((b as u32) < 16)?;
                let value = self.function_attributes(c)?.get(b as u32 as usize).copied();
                self.host.write_int(a, value.unwrap_or(0))
            }
            "SetAttribute" => self.set_kernel_attribute(a, b as u32, c as i32),
            "SetCacheConfig" => {
                preference(b).and_then(|it| self.kernel(a).map(|kernel| kernel.preference = it))
            }
            "SetSharedMemConfig" => self.kernel(a).and_then(|_| require(b as u32 <= 2)),
            "GetName" => {
                let name = self.kernel(b)?.name.clone();
                self.keep(name).and_then(|name| self.host.write_long(a, name))
            }
            "GetParamCount" => {
                self.compiled(a).and_then(|it| self.host.write_long(b, it.parameters.len() as u64))
            }
            "GetParamInfo" => {
                let kernel = self.compiled(a)?;
                let parameter = kernel.parameters.get(b as usize).ok_or(Code::INVALID_VALUE)?;
                self.host.offer(c, &u64::from(parameter.offset).to_le_bytes())?;
                self.host.offer(d, &u64::from(parameter.size).to_le_bytes())
            }
            "GetModule" => {
                self.kernel(b).map(|it| it.module).and_then(|it| self.host.write_long(a, it))
            }
            "IsLoaded" => self.kernel(b).map(drop).and_then(|()| self.host.write_int(a, 1)),
            "Load" => self.compiled(a).map(drop),
            _ => Err(Code::NO_SUCH_CALL),
        }
    }

    /// The calls whose names begin with `cudaOccupancy` or `cuOccupancy`.
    pub(super) fn occupancy_call(
        &mut self,
        name: &str,
        [a, b, c, d, e, f, ..]: Arguments,
    ) -> Called {
        match name.trim_end_matches("WithFlags") {
            "MaxActiveBlocksPerMultiprocessor" => {
                require(!name.ends_with("Flags") || e as u32 <= 1)?;
                let blocks = self.resident_blocks(b, c as u32, d)?;
                self.host.write_int(a, blocks)
            }
            "AvailableDynamicSMemPerBlock" => self.available_shared(a, b, c as u32, d as u32),
            "MaxPotentialBlockSize" if d != 0 => {
                self.unsupported("a function that gives a block's shared memory")
            }
            "MaxPotentialBlockSize" => {
                let [blocks, threads] = self.best_block(c, e, f as u32)?;
                self.host.write_int(a, blocks).and_then(|()| self.host.write_int(b, threads))
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
