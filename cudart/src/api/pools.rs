//! Memory that is allocated and freed in a stream's order: from pools, and in graphs.
//!
//! A pool only keeps accounts. Its memory comes from the device at once, and goes back when a stream comes to its
//! release.

use std::collections::HashMap;
use std::rc::Rc;

use super::calls::the_device;
use super::graph::Action;
use super::hints::location;
use super::memory::Kind;
use super::work::Work;
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, not_null};

const DEFAULT_POOL: u64 = 0x10;
/// A card's pools take memory in steps of this size.
const STEP: u64 = 32 << 20;
/// Places in [`Pool::attributes`], which are `cudaMemPoolAttr`s. Each of the last two has its peak after it.
const THRESHOLD: usize = 4;
const RESERVED: usize = 5;
const USED: usize = 7;

struct Pool {
    attributes: [u64; 9],
    /// A pool of the host's gives pinned memory.
    kind: Kind,
}

impl Pool {
    fn new(kind: Kind) -> Self {
        Self { attributes: [0, 1, 1, 1, 0, 0, 0, 0, 0], kind }
    }

    fn set(&mut self, attribute: usize, bytes: u64) {
        self.attributes[attribute] = bytes;
        self.attributes[attribute + 1] = self.attributes[attribute + 1].max(bytes);
    }

    fn use_bytes(&mut self, bytes: u64) {
        self.set(USED, bytes);
        self.set(RESERVED, self.attributes[RESERVED].max(bytes.next_multiple_of(STEP)));
    }

    fn trim(&mut self, kept: u64) {
        let reserved = self.attributes[RESERVED];
        self.set(RESERVED, kept.max(self.attributes[USED]).min(reserved).next_multiple_of(STEP));
    }
}

/// Memory that a graph allocates. It keeps its address for as long as a node has a clone of this.
pub type Held = Rc<[u64; 2]>;

pub struct Pools {
    pools: HashMap<u64, Pool>,
    current: u64,
    /// The pool of each allocation that came from one, or none once it has been given up.
    members: HashMap<u64, Option<u64>>,
    /// Each allocation of a graph, and whether the program has freed it.
    in_graphs: HashMap<u64, (Held, bool)>,
}

impl Default for Pools {
    fn default() -> Self {
        let pools = HashMap::from([(DEFAULT_POOL, Pool::new(Kind::Device))]);
        Self { pools, current: DEFAULT_POOL, members: HashMap::new(), in_graphs: HashMap::new() }
    }
}

impl Pools {
    /// What each does when the program waits for the GPU.
    pub fn release(&mut self) {
        self.pools.values_mut().for_each(|pool| pool.trim(pool.attributes[THRESHOLD]));
    }

    /// Whether the program has freed an allocation that is still there.
    pub fn is_given_up(&self, address: u64) -> bool {
        self.members.get(&address) == Some(&None)
            || self.in_graphs.get(&address).is_some_and(|it| it.1)
    }

    /// Says that an allocation is gone.
    pub fn forget(&mut self, address: u64) {
        self.members.remove(&address);
    }

    pub fn pool_of(&self, address: u64) -> Option<u64> {
        *self.members.get(&address)?
    }

    /// Says that a graph has allocated or freed its memory.
    pub fn set_freed(&mut self, address: u64, is_freed: bool) {
        self.in_graphs.entry(address).and_modify(|it| it.1 = is_freed);
    }

    pub fn held(&self, address: u64) -> Called<Held> {
        Ok(self.in_graphs.get(&address).ok_or(Code::INVALID_VALUE)?.0.clone())
    }
}

impl Runtime<'_, '_> {
    fn pool(&mut self, handle: u64) -> Called<&mut Pool> {
        self.context.pools.pools.get_mut(&handle).ok_or(Code::INVALID_VALUE)
    }

    /// Takes an allocation from the program, and says whether it can be released, as a graph's cannot yet.
    pub(super) fn give_up(&mut self, address: u64) -> Called<bool> {
        require(!self.context.pools.is_given_up(address))?;
        let bytes = self.context.memory.allocations.get(&address).ok_or(Code::INVALID_VALUE)?.bytes;
        if self.context.pools.in_graphs.contains_key(&address) {
            self.context.pools.set_freed(address, true);
            self.release_unheld();
            return Ok(false);
        }
        let pool = self.context.pools.members.insert(address, None).flatten();
        if let Some(Ok(pool)) = pool.map(|pool| self.pool(pool)) {
            pool.use_bytes(pool.attributes[USED] - bytes);
        }
        Ok(true)
    }

    pub(super) fn allocate_for_graph(&mut self, bytes: u64) -> Called<Held> {
        let held = Rc::new([self.allocate(not_null(bytes)?, Kind::Device)?, bytes]);
        self.context.pools.in_graphs.insert(held[0], (held.clone(), true));
        Ok(held)
    }

    /// Releases what graphs had allocated, once it is freed and they are gone.
    pub(super) fn release_unheld(&mut self) {
        let is_unheld = |_: &u64, it: &mut (Held, bool)| it.1 && Rc::strong_count(&it.0) == 1;
        let mut unheld =
            Vec::from_iter(self.context.pools.in_graphs.extract_if(is_unheld).map(|it| it.0));
        unheld.sort_unstable();
        for address in unheld {
            self.context.pools.members.insert(address, None);
            self.after_everything(Work::Free(address));
        }
    }

    /// Submits work that belongs to no stream.
    pub(super) fn after_everything(&mut self, work: Work) {
        let everything = self.lasting.queue.unfinished();
        self.lasting.queue.submit(work, everything);
    }

    fn malloc_in(&mut self, out: u64, bytes: u64, handle: u64, stream: u64) -> Called {
        let (kind, stream) = (self.pool(handle)?.kind, self.open(stream)?);
        not_null(out)?;
        if self.is_capturing(stream) && bytes > 0 {
            let held = self.allocate_for_graph(bytes)?;
            self.host.write_long(out, held[0])?;
            return self.capture(stream, Action::Allocate(held));
        }
        let (start, pool) = (self.allocate(bytes, kind)?, self.pool(handle)?);
        pool.use_bytes(pool.attributes[USED] + bytes);
        self.context.pools.members.insert(start, Some(handle));
        self.host.write_long(out, start)
    }

    fn free_in(&mut self, address: u64, stream: u64) -> Called {
        let stream = self.open(stream)?;
        let is_pooled = self.context.pools.pool_of(address).is_some();
        match self.context.memory.kind(address) {
            _ if address == 0 => Ok(()),
            _ if self.is_capturing(stream) => {
                self.capture(stream, Action::Free(self.context.pools.held(address)?))
            }
            Some(kind) if is_pooled || matches!(kind, Kind::Device | Kind::Managed) => {
                if self.give_up(address)? {
                    self.submit(stream, Work::Free(address), &[]);
                }
                Ok(())
            }
            _ => Err(Code::INVALID_VALUE),
        }
    }

    /// `properties` leads to a `cudaMemPoolProps`.
    fn create_pool(&mut self, out: u64, properties: u64) -> Called {
        let properties = self.host.read(properties, 16)?;
        let kind = match (
            properties.int(0),
            location(properties.long(8)).map_err(|_| Code::INVALID_VALUE)?,
        ) {
            (1, 0) => Kind::Device,
            (1, _) => Kind::Pinned(0),
            (2, _) => Kind::Managed,
            _ => return Err(Code::INVALID_VALUE),
        };
        if properties.int(4) != 0 {
            return self.unsupported("a memory pool that other processes can share");
        }
        let handle = self.give_handle(out)?;
        self.context.pools.pools.insert(handle, Pool::new(kind));
        Ok(())
    }

    fn set_pool_attribute(&mut self, handle: u64, attribute: usize, value: u64) -> Called {
        let value = if attribute < THRESHOLD {
            self.host.read(value, 4)?.int(0).into()
        } else {
            self.host.read_long(value)?
        };
        let attributes = &mut self.pool(handle)?.attributes;
        attributes[attribute.min(USED + 1)] = match attribute {
            1..=THRESHOLD => value,
            // A peak can only be reset.
            6 | 8 if value == 0 => attributes[attribute - 1],
            _ => return Err(Code::INVALID_VALUE),
        };
        Ok(())
    }

    pub(super) fn pool_call(&mut self, name: &str, [a, b, c, d, ..]: Arguments) -> Called {
        let (current, attribute) = (self.context.pools.current, b as u32 as usize);
        match name {
            "MallocAsync" => self.malloc_in(a, b, current, c),
            "MallocFromPoolAsync" => self.malloc_in(a, b, c, d),
            "FreeAsync" => self.free_in(a, b),
            "DeviceGraphMemTrim" => the_device(a),
            "DeviceGetDefaultMemPool" => {
                the_device(b).and_then(|()| self.host.write_long(a, DEFAULT_POOL))
            }
            "DeviceGetMemPool" => the_device(b).and_then(|()| self.host.write_long(a, current)),
            "MemGetDefaultMemPool" | "MemGetMemPool"
                if location(self.host.read_long(b)?)? == 0 && c as u32 == 1 =>
            {
                self.host
                    .write_long(a, if name == "MemGetMemPool" { current } else { DEFAULT_POOL })
            }
            "DeviceSetMemPool" => {
                the_device(a).and(self.pool(b)).map(drop).map(|()| self.context.pools.current = b)
            }
            "MemPoolCreate" => self.create_pool(a, b),
            "MemPoolDestroy" => {
                require(a != DEFAULT_POOL && self.context.pools.pools.remove(&a).is_some())?;
                self.context.pools.current = if current == a { DEFAULT_POOL } else { current };
                Ok(())
            }
            "MemPoolTrimTo" => self.pool(a).map(|pool| pool.trim(b)),
            "MemPoolSetAttribute" => self.set_pool_attribute(a, attribute, c),
            "MemPoolGetAttribute" => {
                let value = *self
                    .pool(a)?
                    .attributes
                    .get(attribute)
                    .filter(|_| attribute > 0)
                    .ok_or(Code::INVALID_VALUE)?;
                self.host
                    .write(c, &value.to_le_bytes()[..if attribute < THRESHOLD { 4 } else { 8 }])
            }
            // The only device can read and write every pool.
            "MemPoolSetAccess" => self.pool(a).map(drop),
            "MemPoolGetAccess" => self.pool(b).map(drop).and_then(|()| self.host.write_int(a, 3)),
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}
