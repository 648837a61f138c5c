//! A launch: its code and its constants go into memory, an engine runs it, and a report is made.

use std::sync::Arc;
use std::time::Instant;

use heddle_isa::abi::{self, launch as bank};
use heddle_isa::{Kernel, Occupancy, Preference, WARP_SIZE};

use super::capture::Capture;
use super::route::{RanOn, Route};
use super::{Argument, Begun, Device, LINE, LoadedModule, Pointer, Report, Shape, report};
use crate::{End, EngineError, Error, InputError, Launch};

/// Kernels can take the address of a parameter, so the launch bank lies among legal addresses.
const LAUNCH_BANK: u32 = abi::GLOBAL_START;
/// What the blocks of a cooperative launch meet at: a word that is not used, and their count.
const WORKSPACE_BYTES: usize = 8;

impl Device {
    /// Machine code for a launch of this shape, whatever its arguments. A launch, which knows them,
    /// runs code that checks fewer pointers.
    pub fn compile(
        &self,
        module: &LoadedModule,
        kernel: &str,
        shape: &Shape,
    ) -> Result<Arc<Kernel>, InputError> {
        let module = module.module.sanitized(self.sanitizer.is_some());
        module.compile_for(kernel, self.config(), shape)
    }

    /// Compiles a kernel for this shape and runs it to its end.
    pub fn launch(
        &mut self,
        module: &LoadedModule,
        kernel: &str,
        shape: Shape,
        arguments: &[Argument],
    ) -> Result<Report, Error> {
        self.launch_with_progress(module, kernel, shape, arguments, &mut |_| {})
    }

    /// As [`launch`](Self::launch); `progress` is told the cycles so far, several times a second.
    pub fn launch_with_progress(
        &mut self,
        module: &LoadedModule,
        kernel: &str,
        shape: Shape,
        arguments: &[Argument],
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        let mut sanitized = module.module.sanitized(self.sanitizer.is_some());
        let mut preference = self.preference;
        if self.is_cooperative {
            sanitized = sanitized.for_all_blocks(self.config(), &shape);
            preference = if preference == Preference::L1 { Preference::None } else { preference };
        }
        let (bounded, parameters) = sanitized.bounded(
            kernel,
            shape.grid,
            arguments,
            (self.config(), self.allocations.high),
        )?;
        let kernel = bounded.compile_for(kernel, self.config(), &shape)?;
        let shared_bytes = kernel.shared_bytes.saturating_add(shape.shared_bytes);
        let large_l1 = self.config().takes_large_l1(
            preference,
            shape.block_threads(),
            kernel.registers,
            shared_bytes,
        );
        let split = self.config().split(large_l1);
        let occupancy = shape.fit(&kernel, &split)?;
        if self.is_cooperative {
            shape.require_resident(&split, occupancy.blocks)?;
        }
        let lent_bytes = self.config().shared_bytes - split.shared_bytes;
        let large_l1 = (self.config().lent_ways() > 0).then_some(large_l1);
        for engine in [&mut self.engine].into_iter().chain(&mut self.routing.stand_in) {
            large_l1.inspect(|&large_l1| engine.split(large_l1));
        }
        let is_chosen = self.routing.is_on && (self.routing.chooses)(&kernel.name);
        let folder = self.routing.capture.as_ref().filter(|_| is_chosen);
        let capture =
            folder.map(|it| Capture::begin(self, it, module, (&kernel, &shape, &parameters)));
        let capture = capture.transpose().map_err(|error| host_failure(&kernel, &error))?;
        let workspace = self.is_cooperative.then(|| self.allocate(WORKSPACE_BYTES)).transpose()?;
        self.fill_launch_bank(module, &shape, &parameters, workspace);
        let launch = self.place(module, &kernel, &shape)?;
        let route = self.find_route(is_chosen, &launch, occupancy.blocks);

        let (path, max_cycles) = (module.module.path().to_owned(), self.max_cycles);
        let variables = if self.witness.is_some() { module.variables() } else { Vec::new() };
        let begun = Begun {
            number: self.launches as usize,
            kernel: kernel.clone(),
            path,
            shape,
            variables,
            launch,
            large_l1,
            max_cycles,
        };
        let grid = match route {
            Route::Whole => Some(shape.grid),
            Route::First(grid, _) => Some(grid),
            Route::Nothing => None,
        };
        if let Some((witness, grid)) = self.witness.as_mut().zip(grid) {
            witness.begin(
                &Begun { launch: Launch { grid, ..begun.launch.clone() }, ..begun.clone() },
                &self.memory,
            );
        }
        let mut result = self.run(begun, &route, (occupancy, lent_bytes), progress);
        match (&mut self.witness, &result) {
            _ if grid.is_none() => self.engine.pass_over(),
            // A failure after the sample is none of the engine's.
            (Some(witness), Err(Error::Stopped(report))) if report.sample().is_some() => {
                witness.end(&Ok(report.on_engine().expect("the engine ran the sample")));
            }
            (witness, _) => witness.iter_mut().for_each(|witness| witness.end(&result)),
        }

        workspace.map(|workspace| self.free(workspace)).transpose()?;
        let job = capture.map(|capture| capture.finish(self, result.is_ok())).transpose();
        let job = job.map_err(|error| host_failure(&kernel, &error))?;
        match &mut result {
            Ok(report) => (report.is_chosen, report.job) = (is_chosen, job),
            Err(Error::Stopped(report)) => (report.is_chosen, report.job) = (is_chosen, job),
            Err(_) => {}
        }
        result
    }

    fn run(
        &mut self,
        Begun { kernel, path, shape, launch, max_cycles, .. }: Begun,
        route: &Route,
        (occupancy, lent_bytes): (Occupancy, usize),
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        let started = Instant::now();
        self.sanitizer.iter_mut().for_each(|it| it.start(&kernel, &path, shape, &launch));
        let outcome = self.follow(route, &launch, progress);
        let elapsed = started.elapsed();
        self.memory.resize(launch.global_end);
        let printed = self.take_printed();
        // A warp that was stopped may hold the heap's lock, and have changed half of a list.
        if !outcome.as_ref().is_ok_and(|(outcome, _)| outcome.end == End::Completed) {
            self.empty_heap();
        }

        let (mut outcome, ran_on) = outcome.map_err(|error| {
            let place = match &error {
                EngineError::Mismatch { mismatch, .. } | EngineError::Hang { mismatch, .. } => {
                    mismatch.pc
                }
                _ => None,
            };
            let place = place.map(|pc| report::place(&kernel, &path, pc)).unwrap_or_default();
            Error::Engine { kernel: kernel.name.clone(), error, place }
        })?;
        let max_cycles = if ran_on == RanOn::Engine { max_cycles } else { self.stand_ins_limit() };
        self.launches += 1;
        if let End::CycleLimit(warps) = &mut outcome.end {
            // Fetch runs ahead of issue, even past the end of the code, where no line is known.
            let last = kernel.code.len().saturating_sub(1) as u32;
            warps.iter_mut().for_each(|warp| warp.pc = warp.pc.min(last));
        }
        if let Some(fault) = printed.fault(&shape) {
            outcome.end = End::Fault(fault);
        }
        let report = Report {
            kernel,
            shape,
            occupancy,
            lent_bytes,
            outcome,
            ran_on,
            is_chosen: true,
            job: None,
            printed,
            elapsed,
            launch,
            path,
            max_cycles: (!self.stop.is_set()).then_some(max_cycles),
        };
        self.clock = self.clock.saturating_add(report.time());
        match report.outcome.end {
            End::Completed => Ok(report),
            _ => Err(Error::Stopped(Box::new(report))),
        }
    }

    fn fill_launch_bank(
        &mut self,
        module: &LoadedModule,
        shape: &Shape,
        parameters: &[u8],
        workspace: Option<Pointer>,
    ) {
        let [x, y, _] = shape.block;
        let entries: [(u16, &[u32]); 11] = [
            (bank::BLOCK_SIZE, &shape.block),
            (bank::GRID_SIZE, &shape.grid),
            (bank::ROW_RECIPROCAL, &[bank::reciprocal(x)]),
            (bank::PLANE_RECIPROCAL, &[bank::reciprocal(x * y)]),
            (bank::POINTER_HIGH, &[self.allocations.high]),
            (bank::DYNAMIC_SHARED, &[shape.shared_bytes]),
            (bank::GLOBAL_SEGMENT, &[module.global.address()]),
            (bank::CONSTANT_SEGMENT, &[module.constant.address()]),
            (bank::LAUNCH_SEGMENT, &[LAUNCH_BANK]),
            (bank::SMS, &[self.config().sms as u32]),
            (bank::WARPS, &[self.config().warps as u32]),
        ];
        for (offset, words) in entries {
            self.memory.write(LAUNCH_BANK + u32::from(offset), &word_bytes(words));
        }
        let pairs = [
            (bank::WORKSPACE, workspace.map_or(0, Pointer::bits)),
            (bank::PERIOD, bank::period(self.config().clock_mhz)),
            (bank::CLOCK, self.clock),
            (bank::GRID_ID, self.launches + 1),
        ];
        for (offset, value) in pairs {
            self.memory.write(LAUNCH_BANK + u32::from(offset), &value.to_le_bytes());
        }
        self.memory.write(LAUNCH_BANK + u32::from(bank::PARAMETERS), parameters);
    }

    /// Puts the kernel's code, literals and local memory after the last allocation.
    fn place(
        &mut self,
        module: &LoadedModule,
        kernel: &Kernel,
        shape: &Shape,
    ) -> Result<Launch, InputError> {
        let code: Vec<u8> =
            kernel.code.iter().flat_map(|each| each.to_bytes(self.config())).collect();
        let literals = word_bytes(&kernel.literals);
        let local_bytes = u64::from(kernel.local_bytes).next_multiple_of(16);
        let all_local_bytes =
            local_bytes * (WARP_SIZE * self.config().warps * self.config().sms) as u64;

        let spare = self.config().spare_bytes() as u64;
        let after =
            |start: u64, bytes: usize| (start + bytes as u64).next_multiple_of(LINE) + spare;
        let global_end = self.memory.size();
        let code_address = u64::from(global_end);
        let literal_address = after(code_address, code.len());
        let local_address = after(literal_address, literals.len());
        let end = local_address + all_local_bytes;
        self.check_room(end, end - code_address, "code and local memory")?;
        self.memory.resize(end as u32);
        self.memory.write(code_address as u32, &code);
        self.memory.write(literal_address as u32, &literals);

        let mut banks = [0; abi::BANKS];
        banks[usize::from(abi::LAUNCH_BANK)] = LAUNCH_BANK;
        banks[usize::from(abi::USER_BANK)] = module.constant.address();
        banks[usize::from(abi::LITERAL_BANK)] = literal_address as u32;
        Ok(Launch {
            grid: shape.grid,
            block_threads: shape.block_threads(),
            registers: kernel.registers,
            shared_bytes: (kernel.shared_bytes + shape.shared_bytes)
                .next_multiple_of(abi::SHARED_UNIT as u32),
            local_bytes: local_bytes as u32,
            local_address: local_address as u32,
            code_address: code_address as u32,
            global_end,
            banks,
        })
    }
}

fn host_failure(kernel: &Kernel, error: &InputError) -> Error {
    Error::Engine {
        kernel: kernel.name.clone(),
        error: EngineError::Host(error.to_string()),
        place: String::new(),
    }
}

fn word_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
