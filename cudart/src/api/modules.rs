//! Modules, with their kernels and their variables. A program registers one for each source file as it starts, which
//! is read only when one of those is first used. The driver's calls add others.

use std::collections::HashMap;

use heddle_isa::Preference;
use heddle_runtime::{InputError, LoadedModule, Module};

use super::copy::End;
use super::memory::Kind;
use super::work::Work;
use super::{Called, Code, Runtime, require};
use crate::binary::REMEDY;
use crate::fatbin;
use crate::image::Image;

/// The version of the wrapper around a fat binary that stands for several, after a device link.
const LINKED: u32 = 2;
/// More files than any program links.
const MAX_LINKED: usize = 1 << 16;

#[derive(Default)]
struct Registered {
    wrapper: u64,
    /// With the architecture that its PTX is for.
    parsed: Option<Called<(Module, u32)>>,
    loaded: Option<LoadedModule>,
    /// Each `__managed__` variable's name, and where the host keeps a pointer to it, if it does.
    managed: Vec<(String, u64)>,
    /// The handles that the driver has given out for its kernels.
    kernels: HashMap<String, u64>,
}

#[derive(Clone, Default)]
pub struct Kernel {
    pub module: u64,
    pub name: String,
    pub preference: Preference,
    pub max_dynamic_shared: Option<u32>,
    pub percent_shared: Option<i32>,
}

#[derive(Default)]
pub struct Modules {
    /// A handle is a place here, from 1.
    registered: Vec<Option<Registered>>,
    /// By their handles, or by the addresses of their stand-ins in the host.
    kernels: HashMap<u64, Kernel>,
    variables: HashMap<u64, (u64, String)>,
}

impl Runtime<'_, '_> {
    pub(super) fn register_module(&mut self, wrapper: u64) -> u64 {
        self.modules.registered.push(Some(Registered { wrapper, ..Registered::default() }));
        self.modules.registered.len() as u64
    }

    /// Adds a module that is parsed at once. Heddle reads all of PTX's grammar, so an error in that is the program's.
    pub(super) fn add_module(&mut self, image: &Image) -> Called<Result<u64, InputError>> {
        self.check_options(image)?;
        let parsed = image.parse(self.modules.registered.len() as u64 + 1);
        Ok(parsed.map(|parsed| {
            let managed = image.managed_variables().map(|name| (name.to_owned(), 0)).collect();
            self.modules.registered.push(Some(Registered {
                parsed: Some(Ok(parsed)),
                managed,
                ..Registered::default()
            }));
            self.modules.registered.len() as u64
        }))
    }

    pub(super) fn remove_module(&mut self, handle: u64) -> Called {
        let Registered { loaded, kernels, .. } = std::mem::take(self.registered(handle)?);
        self.modules.registered[handle as usize - 1] = None;
        for kernel in kernels.values() {
            self.modules.kernels.remove(kernel);
            self.context.launched.remove(kernel);
        }
        loaded.into_iter().for_each(|loaded| self.after_everything(Work::Unload(loaded)));
        Ok(())
    }

    pub(super) fn free_variables(&mut self, module: &LoadedModule) -> Called {
        module
            .variables()
            .iter()
            .for_each(|(_, start)| _ = self.context.memory.allocations.remove(&start.bits()));
        require(self.device()?.unload(module).is_ok())
    }

    fn registered(&mut self, handle: u64) -> Called<&mut Registered> {
        let place = self.modules.registered.get_mut(handle.wrapping_sub(1) as usize);
        place.and_then(Option::as_mut).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn register_kernel(&mut self, module: u64, stub: u64, name: u64) -> Called {
        let name = self.host.read_string(name)?;
        self.modules.kernels.insert(stub, Kernel { module, name, ..Kernel::default() });
        Ok(())
    }

    /// The handle of a module's kernel.
    pub(super) fn find_kernel(&mut self, module: u64, name: String) -> Called<u64> {
        if let Some(&handle) = self.registered(module)?.kernels.get(&name) {
            return Ok(handle);
        } else if !self.parse(module)?.0.kernel_names().contains(&name.as_str()) {
            return Err(Code::NOT_FOUND);
        }
        let handle = self.new_handle();
        self.registered(module)?.kernels.insert(name.clone(), handle);
        self.modules.kernels.insert(handle, Kernel { module, name, ..Kernel::default() });
        Ok(handle)
    }

    pub(super) fn register_variable(&mut self, module: u64, shadow: u64, name: u64) -> Called {
        self.modules.variables.insert(shadow, (module, self.host.read_string(name)?));
        Ok(())
    }

    pub(super) fn register_managed(&mut self, module: u64, pointer: u64, name: u64) -> Called {
        let name = self.host.read_string(name)?;
        self.registered(module)?.managed.push((name, pointer));
        Ok(())
    }

    pub(super) fn kernel(&mut self, handle: u64) -> Called<&mut Kernel> {
        self.modules.kernels.get_mut(&handle).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn read_fatbin(&self, start: u64) -> Called<Vec<u8>> {
        let length = fatbin::length(&self.host.read(start, fatbin::HEADER_BYTES)?.0);
        Ok(self.host.read(start, length.unwrap_or(0))?.0)
    }

    /// The code behind one of nvcc's wrappers.
    pub(super) fn read_wrapper(&mut self, wrapper: u64) -> Called<Image> {
        let wrapper = self.host.read(wrapper, 24)?;
        let mut fatbins = vec![wrapper.long(8)];
        if wrapper.int(4) == LINKED {
            let listed =
                (wrapper.long(16)..).step_by(8).take(MAX_LINKED).map(|it| self.host.read_long(it));
            fatbins = listed.take_while(|it| *it != Ok(0)).collect::<Called<_>>()?;
        }
        let fatbins =
            fatbins.into_iter().map(|start| self.read_fatbin(start)).collect::<Called<Vec<_>>>()?;
        let images = Vec::from_iter(
            fatbins.iter().flat_map(|bytes| Image::all_in(bytes, self.lasting.config.capability())),
        );
        if images.is_empty() {
            let error = InputError::new(format!("a kernel has no PTX; {REMEDY}"));
            return Err(self.voice.refuse(error, Code::NO_KERNEL_IMAGE));
        }
        Image::link(&images).map_err(|error| self.voice.refuse(error, Code::INVALID_PTX))
    }

    fn check_options(&mut self, image: &Image) -> Called {
        let Some(option) = image.unsupported_option() else { return Ok(()) };
        self.unsupported(&format!("a program that is built with ptxas's `{option}`"))
    }

    /// A module, and the architecture that it is for.
    pub(super) fn parse(&mut self, handle: u64) -> Called<(Module, u32)> {
        let Registered { wrapper, ref parsed, .. } = *self.registered(handle)?;
        if let Some(parsed) = parsed {
            return parsed.clone();
        }
        let parsed = self.read_wrapper(wrapper).and_then(|image| {
            self.check_options(&image)?;
            image.parse(handle).map_err(|error| self.voice.refuse(error, Code::INVALID_PTX))
        });
        self.registered(handle)?.parsed.insert(parsed).clone()
    }

    pub(super) fn load(&mut self, handle: u64) -> Called<LoadedModule> {
        if let Some(loaded) = &self.registered(handle)?.loaded {
            return Ok(loaded.clone());
        }
        let (module, _) = self.parse(handle)?;
        let loaded = self.device()?.load(&module);
        let loaded = loaded.map_err(|error| self.voice.refuse(error, Code::MEMORY_ALLOCATION))?;
        let managed = HashMap::<_, _>::from_iter(self.registered(handle)?.managed.clone());
        for (symbol, start) in loaded.variables().into_iter().filter(|(symbol, _)| symbol.size > 0)
        {
            let pointer = managed.get(&symbol.name);
            self.adopt(
                start,
                symbol.size.into(),
                Kind::Variable { is_managed: pointer.is_some() },
            )?;
            if let Some(&pointer) = pointer {
                self.host.offer(pointer, &start.bits().to_le_bytes())?;
                self.modules.variables.insert(start.bits(), (handle, symbol.name));
            }
        }
        Ok(self.registered(handle)?.loaded.insert(loaded).clone())
    }

    /// Follows a reset. The host reaches managed variables with no call, so those come back at once.
    pub(super) fn unload_modules(&mut self) -> Called {
        for handle in 1..=self.modules.registered.len() as u64 {
            if self
                .registered(handle)
                .is_ok_and(|it| it.loaded.take().is_some() && !it.managed.is_empty())
            {
                self.load(handle)?;
            }
        }
        Ok(())
    }

    /// The address and the size of a module's variable.
    pub(super) fn variable(&mut self, module: u64, name: &str) -> Called<(u64, u64)> {
        let (address, bytes) = self.load(module)?.symbol(name).map_err(|_| Code::NOT_FOUND)?;
        Ok((address.bits(), bytes as u64))
    }

    /// The same by the variable's stand-in in the host.
    pub(super) fn symbol(&mut self, shadow: u64) -> Called<(u64, u64)> {
        let (module, name) =
            self.modules.variables.get(&shadow).ok_or(Code::INVALID_SYMBOL)?.clone();
        self.variable(module, &name)
            .map_err(|it| if it == Code::NOT_FOUND { Code::INVALID_SYMBOL } else { it })
    }

    pub(super) fn within_symbol(&mut self, shadow: u64, offset: u64, bytes: u64) -> Called<End> {
        let (address, size) = self.symbol(shadow)?;
        require(offset.saturating_add(bytes) <= size)?;
        Ok(End::flat(address + offset))
    }
}
