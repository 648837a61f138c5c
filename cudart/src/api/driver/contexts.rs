//! The driver's contexts. They all share one address space and one queue, and differ in which memory is theirs.

use std::collections::BTreeSet;

use crate::api::calls::the_device;
use crate::api::memory::Kind;
use crate::api::{Called, Code, Runtime};
use crate::host::{Arguments, not_null};

/// The device's own context, which the runtime uses.
const PRIMARY: u64 = 0x100;
const API_VERSION: u32 = 3020;

#[derive(Default)]
pub struct Contexts {
    /// Whether `cuInit` or the runtime has been called.
    pub is_initialised: bool,
    live: BTreeSet<u64>,
    /// How often the primary one has been retained, and whether the runtime holds it too.
    retained: u64,
    serves_the_runtime: bool,
}

impl Runtime<'_, '_> {
    pub(in crate::api) fn current_context(&mut self) -> Called<u64> {
        let current = self.thread().contexts.last().copied();
        current.filter(|it| self.lasting.contexts.live.contains(it)).ok_or(Code::INVALID_CONTEXT)
    }

    /// What each call of the runtime does first.
    pub(in crate::api) fn use_primary_context(&mut self) {
        if self.current_context().is_err() {
            self.thread().contexts.pop();
            self.thread().contexts.push(PRIMARY);
            self.lasting.contexts.live.insert(PRIMARY);
        }
        self.lasting.contexts.serves_the_runtime = true;
    }

    fn known(&self, context: u64) -> Called<u64> {
        let is_known = context == PRIMARY || self.lasting.contexts.live.contains(&context);
        if is_known { Ok(context) } else { Err(Code::INVALID_CONTEXT) }
    }

    /// Frees a context's memory. The last takes everything else with it, and a fault too.
    fn empty(&mut self, context: u64) -> Called {
        if self.lasting.contexts.live.iter().all(|&other| other == context) {
            return self.reset();
        }
        self.wait_for_everything()?;
        self.device()?;
        let all = self.context.memory.allocations.iter();
        let own =
            all.filter(|(_, it)| it.owner == context && !matches!(it.kind, Kind::Variable { .. }));
        Vec::from_iter(own.map(|(&address, _)| address))
            .into_iter()
            .try_for_each(|it| self.release(it))
    }

    fn release_primary(&mut self) -> Called {
        let Contexts { retained, serves_the_runtime, .. } = self.lasting.contexts;
        if retained == 1 && !serves_the_runtime {
            self.empty(PRIMARY)?;
            self.lasting.contexts.live.remove(&PRIMARY);
        }
        self.lasting.contexts.retained = retained.checked_sub(1).ok_or(Code::INVALID_CONTEXT)?;
        Ok(())
    }

    pub(super) fn context_call(
        &mut self,
        name: &str,
        revision: u32,
        arguments: Arguments,
    ) -> Called {
        let [a, b, c, ..] = arguments;
        match name {
            "DevicePrimaryCtxRetain" => {
                the_device(b).and_then(|()| self.host.write_long(a, PRIMARY))?;
                self.lasting.contexts.retained += 1;
                self.lasting.contexts.live.insert(PRIMARY);
            }
            "DevicePrimaryCtxRelease" => the_device(a).and_then(|()| self.release_primary())?,
            "DevicePrimaryCtxReset" => the_device(a).and_then(|()| self.empty(PRIMARY))?,
            "DevicePrimaryCtxSetFlags" => the_device(a).and_then(|()| self.set_flags(b as u32))?,
            "DevicePrimaryCtxGetState" => {
                the_device(a).and_then(|()| self.host.write_int(b, self.context.flags))?;
                self.host.write_int(c, self.lasting.contexts.live.contains(&PRIMARY).into())?;
            }
            "CtxCreate" => {
                // The later revisions have more arguments before the flags.
                let flags = [1, 1, 3, 2].get(revision as usize - 1).ok_or(Code::NO_SUCH_CALL)?;
                the_device(arguments[flags + 1])
                    .and_then(|()| self.set_flags(arguments[*flags] as u32))?;
                let context = self.give_handle(a)?;
                self.lasting.contexts.live.insert(context);
                self.thread().contexts.push(context);
            }
            "CtxDestroy" if a == PRIMARY => return Err(Code::INVALID_CONTEXT),
            "CtxDestroy" => {
                self.empty(self.known(not_null(a)?)?)?;
                self.lasting.contexts.live.remove(&a);
                self.thread().contexts.pop_if(|current| *current == a);
            }
            "CtxGetCurrent" => {
                let current = self.thread().contexts.last().copied();
                self.host.write_long(a, current.unwrap_or(0))?;
            }
            "CtxSetCurrent" => {
                let context = (a != 0).then(|| self.known(a)).transpose()?;
                self.thread().contexts.pop();
                self.thread().contexts.extend(context);
            }
            "CtxPushCurrent" => {
                self.known(not_null(a)?).map(|context| self.thread().contexts.push(context))?
            }
            "CtxPopCurrent" => {
                let context = self.thread().contexts.pop().ok_or(Code::INVALID_CONTEXT)?;
                self.host.offer(a, &context.to_le_bytes())?;
            }
            "CtxGetApiVersion" => self.host.write_int(b, API_VERSION)?,
            "CtxGetId" => {
                let context = if a == 0 { self.current_context() } else { self.known(a) }?;
                self.host.write_long(b, context)?;
            }
            "StreamGetCtx" => {
                self.resolve(a)?;
                let context = self.current_context().unwrap_or(PRIMARY);
                self.host.write_long(b, context)?;
                self.host.offer(if revision > 1 { c } else { 0 }, &[0; 8])?;
            }
            _ => return Err(Code::NO_SUCH_CALL),
        }
        Ok(())
    }
}
