//! What a program registers as it starts: a module for each source file, its kernels and its
//! variables. A module is read only when one of those is first used.

use std::collections::HashMap;

use heddle_isa::Preference;
use heddle_runtime::{InputError, LoadedModule, Module, Pointer};

use super::code::require;
use super::copy::End;
use super::{Called, Code, Event, Runtime};
use crate::binary::FLAGS;
use crate::fatbin;

/// The version of the wrapper around a fat binary that was linked from several, by `-rdc=true`.
const LINKED: u32 = 2;

#[derive(Default)]
struct Registered {
    wrapper: u64,
    /// With the architecture that its PTX is for.
    parsed: Option<Called<(Module, u32)>>,
    loaded: Option<LoadedModule>,
    /// Each `__managed__` variable's name, and where the host keeps a pointer to it.
    managed: Vec<(String, u64)>,
}

#[derive(Clone)]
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
    registered: Vec<Registered>,
    /// By the addresses of their stand-ins in the host.
    kernels: HashMap<u64, Kernel>,
    variables: HashMap<u64, (u64, String)>,
}

impl Runtime<'_> {
    pub(super) fn register_module(&mut self, wrapper: u64) -> u64 {
        self.modules.registered.push(Registered { wrapper, ..Registered::default() });
        self.modules.registered.len() as u64
    }

    fn registered(&mut self, handle: u64) -> Called<&mut Registered> {
        self.modules.registered.get_mut(handle.wrapping_sub(1) as usize).ok_or(Code::INVALID_HANDLE)
    }

    pub(super) fn register_kernel(&mut self, module: u64, stub: u64, name: u64) -> Called {
        let name = self.host.read_string(name)?;
        let kernel = Kernel {
            module,
            name,
            preference: Preference::None,
            max_dynamic_shared: None,
            percent_shared: None,
        };
        self.modules.kernels.insert(stub, kernel);
        Ok(())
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

    pub(super) fn kernel(&mut self, stub: u64) -> Called<&mut Kernel> {
        self.modules.kernels.get_mut(&stub).ok_or(Code::INVALID_HANDLE)
    }

    /// Tells the user of something that Heddle cannot run, and gives the program's error.
    pub(super) fn refuse(&mut self, error: InputError, code: Code) -> Code {
        if self.said.insert(error.to_string()) {
            (self.listener)(Event::Launched(Err(error.into())));
        }
        code
    }

    fn read_module(&mut self, handle: u64) -> Called<(Module, u32)> {
        let wrapper = self.registered(handle)?.wrapper;
        let wrapper = self.host.read(wrapper, 16)?;
        let start = wrapper.long(8);
        let length = fatbin::length(&self.host.read(start, fatbin::HEADER_BYTES)?.0);
        let bytes = self.host.read(start, length.unwrap_or(0))?.0;
        let Some(entry) = fatbin::best_ptx(&bytes) else {
            let also = if wrapper.int(4) == LINKED { ", and without `-rdc=true`" } else { "" };
            let flags = FLAGS.join(" ");
            let message = format!("a kernel has no PTX; rebuild with `nvcc {flags}`{also}");
            return Err(self.refuse(InputError::new(message), Code::NO_KERNEL_IMAGE));
        };
        if let Some(option) = entry.unsupported_option() {
            return self.unsupported(&format!("a program that is built with ptxas's `{option}`"));
        }
        let name = format!("(PTX of module {handle})");
        let damaged = || InputError::new(format!("{name} is damaged, or too large"));
        let module = entry.text().ok_or_else(damaged).and_then(|it| Module::from_ptx(&name, &it));
        let module = module.map(|it| it.with_max_registers(entry.max_registers()));
        let module = module.map_err(|error| self.refuse(error, Code::INVALID_PTX))?;
        Ok((module.with_fmad(entry.fmad()), entry.architecture() as u32))
    }

    /// A module, and the architecture that it is for.
    pub(super) fn parse(&mut self, handle: u64) -> Called<(Module, u32)> {
        if let Some(parsed) = &self.registered(handle)?.parsed {
            return parsed.clone();
        }
        let parsed = self.read_module(handle);
        self.registered(handle)?.parsed.insert(parsed).clone()
    }

    pub(super) fn load(&mut self, handle: u64) -> Called<LoadedModule> {
        if let Some(loaded) = &self.registered(handle)?.loaded {
            return Ok(loaded.clone());
        }
        let (module, _) = self.parse(handle)?;
        let loaded = self.device.load(&module);
        let loaded = loaded.map_err(|error| self.refuse(error, Code::MEMORY_ALLOCATION))?;
        for (name, pointer) in self.registered(handle)?.managed.clone() {
            let (address, bytes) = loaded.symbol(&name).map_err(|_| Code::INVALID_SYMBOL)?;
            self.host.expose(address.bits(), bytes)?;
            self.host.write_long(pointer, address.bits())?;
            self.modules.variables.insert(address.bits(), (handle, name));
        }
        Ok(self.registered(handle)?.loaded.insert(loaded).clone())
    }

    /// Follows a reset. The host reaches managed variables with no call, so those come back at once.
    pub(super) fn unload_modules(&mut self) -> Called {
        for handle in 1..=self.modules.registered.len() as u64 {
            let module = self.registered(handle)?;
            if module.loaded.take().is_some() && !module.managed.is_empty() {
                self.load(handle)?;
            }
        }
        Ok(())
    }

    /// Whether an address lies in a `__managed__` variable.
    pub(super) fn is_managed_variable(&self, address: u64) -> bool {
        self.managed_variables()
            .any(|(start, bytes)| address.wrapping_sub(start.bits()) < bytes as u64)
    }

    /// The start and the size of each `__managed__` variable that has been loaded.
    pub(super) fn managed_variables(&self) -> impl Iterator<Item = (Pointer, usize)> {
        self.modules.registered.iter().flat_map(|module| {
            module.managed.iter().filter_map(|(name, _)| module.loaded.as_ref()?.symbol(name).ok())
        })
    }

    /// A variable's address and size.
    pub(super) fn symbol(&mut self, shadow: u64) -> Called<(u64, u64)> {
        let (module, name) =
            self.modules.variables.get(&shadow).ok_or(Code::INVALID_SYMBOL)?.clone();
        let (address, bytes) =
            self.load(module)?.symbol(&name).map_err(|_| Code::INVALID_SYMBOL)?;
        Ok((address.bits(), bytes as u64))
    }

    pub(super) fn within_symbol(&mut self, shadow: u64, offset: u64, bytes: u64) -> Called<End> {
        let (address, size) = self.symbol(shadow)?;
        require(offset.saturating_add(bytes) <= size)?;
        Ok(End::flat(address + offset))
    }
}
