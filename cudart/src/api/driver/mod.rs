//! The driver API. Most of its calls are the runtime's under another name, and share all their state with it.

mod contexts;
mod images;
mod memory;
mod modules;

pub use self::contexts::Contexts;
pub use self::modules::Link;
use super::calls::{DRIVER_VERSION, the_device};
use super::launch::Request;
use super::properties::{NAME, UUID};
use super::{Called, Code, Runtime, require};
use crate::host::Arguments;

const EXPORT_TABLES: &str = "`cuGetExportTable`, an interface that NVIDIA does not document, and on which PyTorch, CuPy, \
     NVIDIA's libraries and a statically linked CUDA runtime rely,";

/// The calls that differ from one of the runtime only in their names.
const RENAMED: [(&str, &str); 27] = [
    ("CtxSynchronize", "DeviceSynchronize"),
    ("CtxGetLimit", "DeviceGetLimit"),
    ("CtxSetLimit", "DeviceSetLimit"),
    ("CtxGetCacheConfig", "DeviceGetCacheConfig"),
    ("CtxSetCacheConfig", "DeviceSetCacheConfig"),
    ("CtxGetSharedMemConfig", "DeviceGetSharedMemConfig"),
    ("CtxSetSharedMemConfig", "DeviceSetSharedMemConfig"),
    ("CtxGetStreamPriorityRange", "DeviceGetStreamPriorityRange"),
    ("CtxGetFlags", "GetDeviceFlags"),
    ("CtxSetFlags", "SetDeviceFlags"),
    ("CtxGetDevice", "GetDevice"),
    ("CtxEnablePeerAccess", "DeviceEnablePeerAccess"),
    ("MemAlloc", "Malloc"),
    ("MemAllocManaged", "MallocManaged"),
    ("MemAllocHost", "MallocHost"),
    ("MemAllocPitch", "MallocPitch"),
    ("MemAllocAsync", "MallocAsync"),
    ("MemAllocFromPoolAsync", "MallocFromPoolAsync"),
    ("MemFree", "Free"),
    ("MemFreeHost", "FreeHost"),
    ("MemFreeAsync", "FreeAsync"),
    ("MemHostAlloc", "HostAlloc"),
    ("ArrayDestroy", "FreeArray"),
    ("TexObjectDestroy", "DestroyTextureObject"),
    ("SurfObjectDestroy", "DestroySurfaceObject"),
    ("StreamCreate", "StreamCreateWithFlags"),
    ("EventCreate", "EventCreateWithFlags"),
];
/// How the names begin of the calls that need a current context.
const IN_A_CONTEXT: &str = "MemAlloc MemHost MemGetInfo Memcpy Memset ModuleLoad StreamCreate EventCreate Launch Array \
     CtxSynchronize CtxGetDevice CtxGetLimit CtxSetLimit CtxGetFlags";

impl Runtime<'_, '_> {
    pub(super) fn driver_call(
        &mut self,
        name: &str,
        revision: u32,
        arguments: Arguments,
    ) -> Called {
        let ([a, b, c, ..], name) = (arguments, name.trim_start_matches("cu"));
        match name {
            "DriverGetVersion" => return self.host.write_int(a, DRIVER_VERSION),
            "GetExportTable" => return self.unsupported(EXPORT_TABLES),
            "GetErrorName" | "GetErrorString" => {
                let words = Code(a as u32).in_the_drivers_words();
                let text = words
                    .map(|words| self.keep(if name == "GetErrorName" { words.0 } else { words.1 }));
                let text = text.transpose()?;
                return self.host.write_long(b, text.unwrap_or(0)).and(require(text.is_some()));
            }
            _ => self.admit()?,
        }
        match name {
            "Init" => require(a as u32 == 0).map(|()| self.lasting.contexts.is_initialised = true),
            _ if !self.lasting.contexts.is_initialised => Err(Code::INITIALIZATION),
            "DeviceGetCount" => self.host.write_int(a, 1),
            "DeviceGet" => the_device(b).and_then(|()| self.host.write_int(a, 0)),
            "DeviceGetName" => {
                the_device(c).and_then(|()| self.host.write_string(a, b as u32, NAME)).map(drop)
            }
            "DeviceGetUuid" => the_device(b).and_then(|()| self.host.write(a, UUID)),
            "DeviceTotalMem" => {
                the_device(b).and_then(|()| self.host.write_long(a, self.lasting.total_bytes))
            }
            "DeviceComputeCapability" => {
                the_device(c).and(self.attribute(a, 75)).and(self.attribute(b, 76))
            }
            _ if IN_A_CONTEXT.split_whitespace().any(|start| name.starts_with(start)) => {
                self.current_context()?;
                self.translate(name, revision, arguments)
            }
            _ => self.translate(name, revision, arguments),
        }
    }

    fn translate(&mut self, name: &str, revision: u32, arguments: Arguments) -> Called {
        let [a, b, c, d, .., stream, values, extra, _] = arguments;
        let begins = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if matches!(name, "MemAlloc" | "MemAllocManaged") {
            require(b > 0)?;
        }
        if let Some((_, ours)) = RENAMED.iter().find(|names| names.0 == name) {
            return self.about_the_device(ours, revision, arguments);
        }
        match name {
            "CtxResetPersistingL2Cache" => Ok(()),
            _ if begins(&["Ctx", "DevicePrimaryCtx", "StreamGetCtx"]) => {
                self.context_call(name, revision, arguments)
            }
            _ if self.context.sticky.is_some() && !begins(&["Device"]) => self.synchronise(),
            "LaunchKernel" | "LaunchCooperativeKernel" => {
                let request = Request::new(
                    a,
                    std::array::from_fn(|index| arguments[1 + index] as u32),
                    values,
                );
                let is_cooperative = name != "LaunchKernel";
                self.launch(
                    Request {
                        extra: if is_cooperative { 0 } else { extra },
                        is_cooperative,
                        ..request
                    },
                    stream,
                )
            }
            "LaunchKernelEx" => self.launch_with_attributes(a, b, [c, d]),
            _ if begins(&["Module", "Link"]) => self.module_call(name, arguments),
            _ if begins(&["Array", "TexObject", "SurfObject"]) => self.image_call(name, arguments),
            _ if begins(&["Memcpy", "Memset", "Pointer", "MemGetAddressRange"]) => {
                self.memory_call(name, arguments)
            }
            _ if begins(&["MemHost"]) => {
                self.about_the_device(&name["Mem".len()..], revision, arguments)
            }
            _ => self.about_the_device(name, revision, arguments),
        }
    }
}
