//! The driver's modules, its libraries, which are the same here, and its linker.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use heddle_runtime::InputError;

use crate::api::{Called, Code, Runtime, require};
use crate::fatbin;
use crate::host::{Arguments, not_null};
use crate::image::Image;

const NO_PTX: &str = "code for NVIDIA's GPUs that has no PTX, such as a cubin or LTO IR,";
/// How nvcc's wrapper around a fat binary begins.
const WRAPPER: &[u8] = b"\xb1CbF";
/// Values of `CUjitInputType`.
const CUBIN: u32 = 0;
const PTX: u32 = 1;
const LIBRARY: u32 = 4;
const MAX_INPUT_BYTES: u64 = 1 << 30;

/// What a list of `CUjit_option`s asks for.
#[derive(Clone, Default)]
struct Wishes {
    /// For ptxas.
    options: String,
    /// The buffer for errors, and the place that has its size and is to get their length.
    log: [u64; 2],
    room: u32,
}

/// A `CUlinkState`.
pub struct Link {
    images: Vec<Image>,
    wishes: Wishes,
}

impl Runtime<'_, '_> {
    fn wishes(&self, count: u64, keys: u64, values: u64) -> Called<Wishes> {
        let mut wishes = Wishes::default();
        for (index, value) in (0..).zip(self.host.read_longs(values, u64::from(count as u32))?) {
            match self.host.read(not_null(keys)? + 4 * index, 4)?.int(0) {
                0 if value as u32 > 0 => {
                    wishes.options += &format!(" --maxrregcount={}", value as u32)
                }
                3 => self.host.offer(value, &[0])?,
                5 => wishes.log[0] = self.host.offer(value, &[0]).map(|()| value)?,
                6 => (wishes.log[1], wishes.room) = (values + 8 * index, value as u32),
                7 => wishes.options += &format!(" --opt-level={}", value as u32),
                11 if value as u32 != 0 => wishes.options += " -g",
                _ => {}
            }
        }
        Ok(wishes)
    }

    /// Tells the program and its user of a mistake in its PTX.
    fn complain(&mut self, wishes: &Wishes, error: &InputError) -> Code {
        if let Ok(length) = self.host.write_string(wishes.log[0], wishes.room, &error.to_string()) {
            _ = self.host.write_long(wishes.log[1], length as u64);
        }
        self.voice.warn(format!("the program's PTX was refused: {error}"));
        Code::INVALID_PTX
    }

    /// The code in a file's bytes, of whatever kind. An archive need not have any.
    fn images(&mut self, bytes: &[u8]) -> Called<Vec<Image>> {
        let is_archive = bytes.starts_with(b"!<arch>");
        if !is_archive && !bytes.starts_with(b"\x7fELF") && fatbin::length(bytes).is_none() {
            return Ok(vec![Image::from_text(bytes)]);
        }
        let images = Vec::from_iter(Image::all_in(bytes, self.lasting.config.capability()));
        if images.is_empty() && !is_archive {
            return self.unsupported(NO_PTX).or(Err(Code::NO_KERNEL_IMAGE));
        }
        Ok(images)
    }

    /// The same for a pointer with no size.
    fn images_at(&mut self, start: u64) -> Called<Vec<Image>> {
        match self.host.read_text(start)? {
            text if text.starts_with(WRAPPER) => self.read_wrapper(start).map(|image| vec![image]),
            text if text.starts_with(&fatbin::MAGIC) => self.images(&self.read_fatbin(start)?),
            text => self.images(&text),
        }
    }

    fn read_file(&self, name: u64) -> Called<Vec<u8>> {
        let path =
            self.lasting.folder.join("cwd").join(OsString::from_vec(self.host.read_text(name)?));
        heddle_runtime::read_bytes(&path).map_err(|_| Code::FILE_NOT_FOUND)
    }

    fn link(&mut self, images: &[Image], wishes: &Wishes) -> Called<Image> {
        require(!images.is_empty())?;
        let image = Image::link(images).map_err(|error| self.complain(wishes, &error))?;
        Ok(Image { options: image.options + &wishes.options, ..image })
    }

    fn load_images(&mut self, out: u64, images: &[Image], wishes: &Wishes) -> Called {
        not_null(out)?;
        let image = self.link(images, wishes)?;
        if !image.ptx.contains(".version") {
            return Err(Code::INVALID_IMAGE);
        }
        let module = self.add_module(&image)?.map_err(|error| self.complain(wishes, &error))?;
        self.host.write_long(out, module)
    }

    fn add_to_link(&mut self, link: u64, kind: u32, bytes: &[u8]) -> Called {
        let wishes = self.lasting.links.get(&link).ok_or(Code::INVALID_HANDLE)?.wishes.clone();
        let images = if kind <= LIBRARY { self.images(bytes)? } else { self.unsupported(NO_PTX)? };
        for image in images.iter().filter(|_| matches!(kind, CUBIN | PTX)) {
            image
                .parse(self.lasting.links[&link].images.len() as u64 + 1)
                .map_err(|it| self.complain(&wishes, &it))?;
        }
        self.lasting.links.entry(link).and_modify(|link| link.images.extend(images));
        Ok(())
    }

    fn complete_link(&mut self, link: u64, out: u64, out_size: u64) -> Called {
        let Link { images, wishes } = self.lasting.links.get(&link).ok_or(Code::INVALID_HANDLE)?;
        let text = self.link(&images.clone(), &wishes.clone())?.to_text();
        self.host.write_long(out, self.host.keep(text.as_bytes())?)?;
        self.host.offer(out_size, &(text.len() as u64 + 1).to_le_bytes())
    }

    fn list_kernels(&mut self, out: u64, most: u32, module: u64) -> Called {
        let names =
            Vec::from_iter(self.parse(module)?.0.kernel_names().into_iter().map(str::to_owned));
        let handles =
            names.into_iter().take(most as usize).map(|name| self.find_kernel(module, name));
        let handles = handles.collect::<Called<Vec<_>>>()?;
        self.host.write_longs(out, &handles)
    }

    /// The calls whose names begin with `Module`, `Library`, `Kernel` or `Link`.
    pub(in crate::api) fn module_call(&mut self, name: &str, arguments: Arguments) -> Called {
        let ([a, b, c, d, e, ..], none) = (arguments, Wishes::default());
        match name {
            "ModuleLoadData" | "ModuleLoadFatBinary" => {
                self.images_at(b).and_then(|it| self.load_images(a, &it, &none))
            }
            "ModuleLoadDataEx" => {
                self.images_at(b).and_then(|it| self.load_images(a, &it, &self.wishes(c, d, e)?))
            }
            "LibraryLoadData" => {
                self.images_at(b).and_then(|it| self.load_images(a, &it, &self.wishes(e, c, d)?))
            }
            "ModuleLoad" => {
                self.images(&self.read_file(b)?).and_then(|it| self.load_images(a, &it, &none))
            }
            "LibraryLoadFromFile" => self
                .images(&self.read_file(b)?)
                .and_then(|it| self.load_images(a, &it, &self.wishes(e, c, d)?)),
            "ModuleUnload" | "LibraryUnload" => self.remove_module(a),
            "ModuleGetFunction" | "LibraryGetKernel" => self
                .find_kernel(b, self.host.read_string(c)?)
                .and_then(|it| self.host.write_long(a, it)),
            "ModuleGetGlobal" | "LibraryGetGlobal" | "LibraryGetManaged" => {
                let (address, bytes) = self.variable(c, &self.host.read_string(d)?)?;
                self.host
                    .offer(a, &address.to_le_bytes())
                    .and(self.host.offer(b, &bytes.to_le_bytes()))
            }
            "ModuleGetFunctionCount" | "LibraryGetKernelCount" => self
                .parse(b)
                .and_then(|it| self.host.write_int(a, it.0.kernel_names().len() as u32)),
            "ModuleEnumerateFunctions" | "LibraryEnumerateKernels" => {
                self.list_kernels(a, b as u32, c)
            }
            // Modules are loaded lazily.
            "ModuleGetLoadingMode" => self.host.write_int(a, 2),
            "LibraryGetModule" => self.parse(b).and_then(|_| self.host.write_long(a, b)),

            "KernelGetFunction" => {
                self.kernel(b).map(drop).and_then(|()| self.host.write_long(a, b))
            }
            "KernelGetLibrary" => self.function_call("GetModule", arguments),
            "KernelSetAttribute" => {
                self.function_call("SetAttribute", [c, a, b, 0, 0, 0, 0, 0, 0, 0, 0, 0])
            }
            "KernelSetAttributeForDevice" => self.function_call("SetAttribute", arguments),
            _ if name.starts_with("Kernel") => {
                self.function_call(&name["Kernel".len()..], arguments)
            }

            "LinkCreate" => {
                let link = Link { images: Vec::new(), wishes: self.wishes(a, b, c)? };
                self.give_handle(d).map(|handle| _ = self.lasting.links.insert(handle, link))
            }
            "LinkAddData" => {
                require(d <= MAX_INPUT_BYTES)?;
                self.add_to_link(a, b as u32, &self.host.read(c, d as usize)?.0)
            }
            "LinkAddFile" => self.add_to_link(a, b as u32, &self.read_file(c)?),
            "LinkComplete" => self.complete_link(a, b, c),
            "LinkDestroy" => self.lasting.links.remove(&a).map(drop).ok_or(Code::INVALID_HANDLE),
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
