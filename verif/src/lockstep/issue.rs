//! Checks an issued instruction's pc and masks, executes it, and notes what it is owed.

use heddle_isa::tensor::QUAD;
use heddle_isa::{Immediate, Predicate, Register, Slot, WARP_SIZE, field};
use heddle_runtime::Launch;
use heddle_runtime::trace::Mismatch;

use super::Checker;
use super::blocks::Block;
use super::finish::Faults;
use super::memories::Device;
use super::order::Origin;
use super::report::{Site, lane_list, mismatch};
use super::shadow::{PredicateWrite, Shadow, Source, Write, occupant};
use super::stores::Store;
use crate::evaluate::evaluate_texture;
use crate::model::{Access, Action, Decoded, Lanes, Opening, lanes, vector};

/// Ends a mismatch that is the fault of the kernel, and says nothing of the hardware.
pub(crate) const CANNOT_FOLLOW: &str = "the model cannot follow";

impl Checker {
    pub(super) fn issue(
        &mut self,
        slot: u32,
        pc: u32,
        active: u32,
        executed: u32,
    ) -> Result<(), Mismatch> {
        let shadow = occupant(&mut self.slots, slot, "issues an instruction")?;
        let (launch, block) = (&self.launch, self.blocks.of(shadow));
        if shadow.warp.threads.exited() {
            return Err(mismatch(format!("{} issues pc {pc} after it has exited", shadow.name())));
        }
        let (model_pc, model_active) = shadow.warp.threads.position();
        let decoded = self.code.fetch(model_pc, launch, &self.device.memory);
        let site = shadow.site(model_pc, decoded.word);
        if let Some((number, awaited)) = block.barriers.awaited_by(shadow.warp.index) {
            return Err(site.mismatch(format!(
                "it passes a barrier, number {number}, that awaits {awaited} of the block's warps"
            )));
        }
        if pc != model_pc {
            return Err(site.mismatch(format!(
                "this is next, for the threads {model_active:#010x}, but the hardware issues pc \
                 {pc} for {active:#010x}"
            )));
        }
        site.masks("the active threads differ", u32::MAX, active, model_active)?;
        if decoded.action == Action::Illegal {
            return Err(site.mismatch("it is illegal, but the hardware issues it"));
        }
        shadow.settle_for(&site)?;
        let decided = shadow.known_condition(decoded.guard) | !active;
        let guard = active & shadow.warp.condition(decoded.guard);
        site.masks("the guard differs", decided, executed, guard)?;

        self.warp_instructions += 1;
        self.thread_instructions += u64::from(active.count_ones());
        let volatile = matches!(decoded.action, Action::Load(Access { space: Some(_), .. }))
            && decoded.word.get(field::VOLATILE);
        let origin = Origin {
            horizon: if volatile { self.warp_instructions } else { shadow.fenced },
            block: shadow.block,
            issue: self.warp_instructions,
            past: shadow.past.clone(),
            thread: shadow.warp.thread(0),
        };
        let constant =
            decoded.constant_address(launch).map_or(Some(0), |at| self.device.constant(at));
        let issued = Issued { decoded, site, executed, constant, origin, launch };
        match decoded.action {
            Action::Compute | Action::ComputeDouble => issued.compute(shadow),
            Action::Multiply => issued.multiply(shadow),
            Action::Load(access) => issued.load(shadow, access, &mut self.faults),
            Action::Store(access) => {
                self.stores.extend(issued.store(shadow, access, &mut self.faults))
            }
            Action::Atomic(access) => {
                self.stores.extend(issued.atomic(shadow, access, &mut self.faults))
            }
            Action::Sample => issued.sample(shadow, &self.device),
            Action::Fence if executed != 0 => shadow.fenced = self.warp_instructions,
            Action::Fence => {}
            Action::Illegal => unreachable!("it was refused above"),
            Action::Fault(kind) => {
                let faults = lanes(executed).map(|lane| (site, shadow.warp.fault(kind, lane, 0)));
                self.faults.due.extend(faults);
            }
            Action::Control => {
                let taken = issued.control(shadow, &mut self.faults)?;
                self.divergent_branches += u64::from(taken != 0 && taken != active);
                if shadow.warp.threads.active() == 0
                    && let Some(opening) = issued.stop(shadow, block, &mut self.faults)
                {
                    let warps = self.slots.iter_mut().flatten();
                    block.open(&opening, warps.filter(|each| each.block == issued.origin.block));
                }
                return self.faults.check_not_overdue();
            }
        }
        shadow.warp.threads.advance();
        self.faults.check_not_overdue()
    }
}

struct Issued<'a> {
    decoded: &'a Decoded,
    site: Site,
    executed: u32,
    /// The value of its constant operand, unless a store has left that in doubt.
    constant: Option<u32>,
    /// Lane 0's.
    origin: Origin,
    launch: &'a Launch,
}

/// What the executing threads of a load or store address.
struct Addresses {
    lanes: Lanes,
    /// The threads whose addresses are defined and legal.
    legal: u32,
    /// The threads whose addresses are undefined.
    undefined: u32,
}

impl Issued<'_> {
    /// Moves the threads, and gives those that branch.
    fn control(&self, shadow: &mut Shadow, faults: &mut Faults) -> Result<u32, Mismatch> {
        let Self { decoded, site, executed, constant, .. } = *self;
        let first = executed & executed.wrapping_neg();
        let known_b = constant.map_or(0, |_| shadow.known_b(decoded));
        let undefined = executed & !shadow.known(decoded.a) | first & !known_b;
        if undefined != 0 {
            let lanes = lane_list(undefined);
            let what = format!("its operand is undefined in {lanes}, so {CANNOT_FOLLOW}");
            return Err(site.mismatch(what));
        }
        shadow.vote_undefined |= executed & !shadow.known_condition(decoded.ps) != 0;
        Ok(shadow.warp.control(decoded, executed, constant.unwrap_or(0)).unwrap_or_else(|fault| {
            faults.due.push((site, fault));
            0
        }))
    }

    /// Has a warp with no active thread left arrive or exit, and gives the barrier that opens.
    fn stop(&self, shadow: &mut Shadow, block: &mut Block, faults: &mut Faults) -> Option<Opening> {
        let barrier = shadow.warp.arrival.map(|arrival| arrival.number);
        if let Some(number) = barrier {
            block.tally_undefined |=
                u32::from(std::mem::take(&mut shadow.vote_undefined)) << number;
        }
        block.handovers.stop(&self.origin, barrier);
        block.barriers.stop(&mut shadow.warp).unwrap_or_else(|deadlock| {
            faults.due.push((self.site, deadlock));
            None
        })
    }

    fn compute(&self, shadow: &mut Shadow) {
        let Self { decoded, site, executed, constant, .. } = *self;
        let known = constant.map_or(0, |value| shadow.known_results(decoded, executed, value));
        let constant = constant.unwrap_or(0);
        let (words, value) = if decoded.action == Action::ComputeDouble {
            shadow.warp.compute_double(decoded, executed, constant)
        } else {
            let (lanes, value) = shadow.warp.compute(decoded, executed, constant, 0);
            ([lanes; 2], value)
        };

        self.owe(shadow, |word, write| Write { known, lanes: words[word], ..write });
        if decoded.pd != Predicate::TRUE {
            let write = PredicateWrite { site, predicate: decoded.pd, executed, known, value };
            shadow.predicate_writes.push(write);
        }
    }

    /// A sum is defined if its row of A is, its column of B, and its own element of C.
    fn multiply(&self, shadow: &mut Shadow) {
        let Self { decoded, executed, .. } = *self;
        let known = |first, slot| {
            let each =
                (0..decoded.word.registers_in(slot)).map(|word| shadow.known(vector(first, word)));
            each.fold(u32::MAX, |all, it| all & (it | !executed))
        };
        let (rows, sums) = (known(decoded.a, Slot::A), known(decoded.c, Slot::C));
        let columns = known(decoded.word.get(field::B_REGISTER), Slot::B(Immediate::Integer));
        let has_quad = |mask: u32, quad: usize| lanes(!mask).all(|lane| lane / QUAD != quad);
        let is_known = |&lane: &usize| {
            has_quad(rows, lane / QUAD)
                && [0, 1].iter().all(|odd| has_quad(columns, lane % QUAD * 2 + odd))
        };
        let known = lanes(executed & sums).filter(is_known).fold(0, |all, lane| all | 1 << lane);
        let words = shadow.warp.multiply(decoded, executed);
        self.owe(shadow, |word, write| Write { known, lanes: words[word], ..write });
    }

    fn addresses(&self, shadow: &Shadow, access: Access, faults: &mut Faults) -> Addresses {
        let addresses = shadow.warp.register(self.decoded.a).map(|base| access.address(base));
        let undefined = self.executed & !shadow.known(self.decoded.a);
        faults.allow(&self.site, undefined);
        let mut legal = self.executed & !undefined;
        for lane in lanes(legal) {
            if let Err(kind) = access.resolve(addresses[lane], self.launch) {
                faults.due.push((self.site, shadow.warp.fault(kind, lane, addresses[lane])));
                legal &= !(1 << lane);
            }
        }
        Addresses { lanes: addresses, legal, undefined }
    }

    fn load(&self, shadow: &mut Shadow, access: Access, faults: &mut Faults) {
        let Addresses { lanes, legal, undefined } = self.addresses(shadow, access, faults);
        // Once one thread faults, the hardware owes the others nothing.
        let optional = if legal | undefined == self.executed { 0 } else { u32::MAX };
        let source = |word| Source::Loaded(access, word, self.origin.clone());
        self.owe(shadow, |word, write| Write {
            optional,
            known: legal,
            source: source(word),
            lanes,
            ..write
        });
    }

    fn store(&self, shadow: &Shadow, access: Access, faults: &mut Faults) -> Option<Store> {
        let Addresses { lanes: addresses, legal, undefined } =
            self.addresses(shadow, access, faults);
        let mut store = Store {
            is_atomic: false,
            site: self.site,
            origin: self.origin.clone(),
            bytes: access.word_bytes() as u32,
            executed: legal | undefined,
            known_addresses: legal,
            addresses: addresses.map(|address| {
                access.resolve(address, self.launch).map_or(0, |place| place.generic())
            }),
            owed: [0; 4],
            known_data: [0; 4],
            data: [[0; WARP_SIZE]; 4],
        };
        for word in 0..self.decoded.word.registers_in(Slot::C) {
            let register = vector(self.decoded.c, word);
            store.owed[word] = store.executed;
            store.known_data[word] = shadow.known(register);
            store.data[word] = *shadow.warp.register(register);
        }
        (store.executed != 0).then_some(store)
    }

    fn atomic(&self, shadow: &mut Shadow, access: Access, faults: &mut Faults) -> Option<Store> {
        let store = self.store(shadow, access, faults);
        let willing = store.as_ref().map_or(0, |store| store.executed);
        let optional = if willing == self.executed { 0 } else { u32::MAX };
        let source = |word| Source::Exchanged { issue: self.origin.issue, word, performed: 0 };
        self.owe(shadow, |word, write| Write { optional, source: source(word), ..write });
        let bytes = access.size.bytes() as u32;
        store.map(|store| Store { is_atomic: true, bytes, owed: [willing, 0, 0, 0], ..store })
    }

    fn sample(&self, shadow: &mut Shadow, device: &Device) {
        let decoded = self.decoded;
        let defined =
            decoded.word.registers_read().fold(self.executed, |all, it| all & shadow.known(it));
        let (mut known, mut samples, read) = (0, [[0; 4]; WARP_SIZE], |at| device.constant(at));
        for lane in lanes(defined) {
            let (operands, z) =
                (shadow.warp.operands(decoded, lane), shadow.warp.register(decoded.a)[lane]);
            if let Some(sample) = evaluate_texture(decoded.word, operands, z, read) {
                (samples[lane], known) = (sample, known | 1 << lane);
            }
        }
        self.owe(shadow, |word, write| Write { known, lanes: samples.map(|it| it[word]), ..write });
    }

    /// Owes each word of `d` what `describe` makes of a write that cannot be checked.
    fn owe(&self, shadow: &mut Shadow, describe: impl Fn(usize, Write) -> Write) {
        let Self { decoded, site, executed: owed, .. } = *self;
        if decoded.d != Register::ZERO && owed != 0 {
            shadow.writes.extend((0..decoded.word.registers_in(Slot::D)).map(|word| {
                let (register, source) = (vector(decoded.d, word), Source::Computed);
                describe(
                    word,
                    Write {
                        site,
                        register,
                        owed,
                        optional: 0,
                        known: 0,
                        source,
                        lanes: [0; WARP_SIZE],
                    },
                )
            }));
        }
    }
}
