//! What a stream can be asked to do, and doing it.

use std::cell::Cell;
use std::rc::Rc;

use heddle_runtime::LoadedModule;

use super::copy::{Copy, Fill};
use super::events::Time;
use super::launch::Launch;
use super::{Called, Code, Runtime};
use crate::host::not_null;

#[derive(Clone)]
pub enum Work {
    /// It only joins what comes before it.
    Nothing,
    Launch(Rc<Launch>),
    Copy(Rc<Copy>),
    Fill(Fill),
    /// Notes the time, for an event.
    Stamp(Rc<Cell<Time>>),
    Function(Function),
    /// Frees the allocation at this address.
    Free(u64),
    Unload(LoadedModule),
}

/// A function of the host's.
#[derive(Clone, Copy)]
pub struct Function {
    pub address: u64,
    pub data: u64,
    /// That of a callback, which is given its stream and the GPU's error too.
    pub stream: Option<u64>,
}

impl Runtime<'_, '_> {
    pub(super) fn function(
        &mut self,
        address: u64,
        data: u64,
        stream: Option<u64>,
    ) -> Called<Work> {
        let function = Function { address: not_null(address)?, data, stream };
        if self.lasting.invoker.is_none() {
            self.lasting.invoker = Some(self.host.start_helper()?.into());
        }
        Ok(Work::Function(function))
    }

    /// Makes sure that work can reach the program's own memory.
    pub(super) fn hire_courier(&mut self) -> Called {
        if self.lasting.courier.is_none() {
            self.lasting.courier = Some(self.host.start_helper()?.into());
        }
        Ok(())
    }

    /// Starts a host function. After a fault only a callback is run.
    pub(super) fn invoke(&mut self, Function { address, data, stream }: Function) {
        let invoker = self.lasting.invoker.clone().expect("it was started with the work");
        let arguments = match (stream, self.context.fault) {
            (Some(stream), fault) => [stream, fault.unwrap_or(Code::SUCCESS).0.into(), data],
            (None, None) => [data, 0, 0],
            (None, Some(_)) => return self.lasting.queue.take_return(),
        };
        if self.print_with(&invoker).and_then(|()| invoker.invoke(address, arguments)).is_err() {
            self.lasting.queue.take_return();
        }
    }

    /// Does work that takes no time to speak of. Its memory may have been freed since it was submitted.
    pub(super) fn perform(&mut self, work: Work) {
        let done = match work {
            _ if self.context.fault.is_some() => Ok(()),
            Work::Copy(copy) => self.perform_copy(&copy),
            Work::Fill(fill) => self.perform_fill(fill),
            Work::Stamp(time) => {
                time.set(self.lasting.time);
                Ok(())
            }
            Work::Free(address) => self.release(address),
            Work::Unload(module) => self.free_variables(&module),
            Work::Nothing | Work::Launch(_) | Work::Function(_) => Ok(()),
        };
        if done.is_err() && !self.host.is_interrupted() {
            self.voice.warn("a copy or a fill in a stream found that its memory had been freed");
            self.context.fault = Some(Code::ILLEGAL_ADDRESS);
        }
    }
}
