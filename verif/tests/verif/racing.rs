//! Which values lockstep lets a load return when other threads store to its address.

use heddle_runtime::trace::Event;

use crate::rig::{DATA, Rig, fires, issue, start, store, write};

/// A block of two threads, a writer in lane 0 and a reader in lane 1, and its trace so far.
///
/// Every line but `bar` belongs to one of them. The word at `DATA` starts as zero.
struct Race {
    code: Vec<String>,
    events: Vec<Event>,
}

const WRITER: usize = 0;
const READER: usize = 1;

impl Race {
    fn new() -> Self {
        let events = vec![
            start(0, 0, 0, 3),
            issue(0, 0, 3),
            write(0, 0, &[(0, 0), (1, 1)]),
            issue(0, 1, 3),
            Event::Predicate { warp: 0, predicate: 0, value: 2 },
        ];
        Self { code: vec!["s2r r0, lane".into(), "isetp.ne p0, r0, 0".into()], events }
    }

    fn issue(mut self, executed: u32, text: &str) -> Self {
        let guard = ["", "@!p0", "@p0", ""][executed as usize];
        self.events.push(Event::Issue { warp: 0, pc: self.code.len() as u32, active: 3, executed });
        self.code.push(format!("{guard} {text}"));
        self
    }

    fn then(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    fn barrier(self) -> Self {
        self.issue(3, "bar 0")
    }

    fn issue_store(self, lane: usize, suffix: &str, offset: u32, value: u32) -> Self {
        self.issue(1 << lane, &format!("mov r0, {value}"))
            .then(write(0, 0, &[(lane, value)]))
            .issue(1 << lane, &format!("st.{suffix} [DATA + {offset}], r0"))
    }

    fn store(self, lane: usize, value: u32) -> Self {
        self.issue_store(lane, "b32", 0, value).then(store(0, 4, &[(lane, DATA, value)]))
    }

    fn store_byte(self, offset: u32, value: u32) -> Self {
        let performed = store(0, 1, &[(WRITER, DATA + offset, value)]);
        self.issue_store(WRITER, "u8", offset, value).then(performed)
    }

    fn issue_load(self, register: u32) -> Self {
        self.issue(1 << READER, &format!("ld r{register}, [DATA]"))
    }

    fn returns(self, register: u32, value: u32) -> Self {
        self.then(write(0, register, &[(READER, value)]))
    }

    fn load(self, value: u32) -> Self {
        self.issue_load(1).returns(1, value)
    }

    fn check(self) -> Result<(), String> {
        Rig::new(&self.code.join(";"), 1, 2).follow(&self.events)
    }
}

/// The values from 0 to 4 with which a race passes.
fn allowed(race: impl Fn(u32) -> Race) -> Vec<u32> {
    (0..5).filter(|&value| race(value).check().is_ok()).collect()
}

fn one_then_two() -> Race {
    Race::new().store(WRITER, 1).store(WRITER, 2)
}

#[test]
fn a_racing_load_returns_any_value_that_the_byte_has_held() {
    assert_eq!(allowed(|value| Race::new().load(value)), [0]);
    assert_eq!(allowed(|value| one_then_two().load(value)), [0, 1, 2]);
    assert_eq!(
        allowed(|value| one_then_two().issue_store(WRITER, "b32", 0, 3).load(value)),
        [0, 1, 2]
    );
}

#[test]
fn a_thread_never_sees_an_older_value_than_it_has_seen_or_stored() {
    assert_eq!(allowed(|value| one_then_two().load(1).load(value)), [1, 2]);
    assert_eq!(
        allowed(|value| one_then_two().store(READER, 3).store(WRITER, 4).load(value)),
        [3, 4]
    );
}

#[test]
fn loads_that_return_out_of_order_still_read_in_order() {
    let overtaken =
        |value| one_then_two().issue_load(1).issue_load(2).returns(2, 1).returns(1, value);
    assert_eq!(allowed(overtaken), [0, 1]);
}

#[test]
fn a_barrier_orders_the_stores_before_it() {
    assert_eq!(allowed(|value| one_then_two().barrier().load(value)), [2]);
    assert_eq!(allowed(|value| one_then_two().barrier().store(WRITER, 3).load(value)), [2, 3]);
}

#[test]
fn a_load_in_flight_does_not_see_the_stores_that_follow_it() {
    let flying = || Race::new().store(WRITER, 1).barrier().issue_load(1);
    assert_eq!(allowed(|value| flying().store(READER, 2).returns(1, value)), [1]);
    assert_eq!(allowed(|value| flying().barrier().store(WRITER, 2).returns(1, value)), [1]);
}

#[test]
fn nothing_overtakes_a_store_that_precedes_it() {
    let pending = |lane| Race::new().issue_store(lane, "u8", 2, 1);
    assert_eq!(pending(WRITER).load(0).check(), Ok(()));
    fires(pending(READER).load(0).check(), "ahead of thread 1's earlier");
    fires(pending(WRITER).barrier().load(0).check(), "ahead of thread 0's earlier");
    fires(pending(WRITER).barrier().store(READER, 2).check(), "ahead of thread 0's earlier");
}

#[test]
fn each_byte_of_a_word_races_on_its_own() {
    let race = |value| Race::new().store_byte(0, 1).barrier().store_byte(1, 2).load(value).check();
    assert_eq!([race(0x001), race(0x201)], [Ok(()), Ok(())]);
    fires(race(0x200), "model 0x00000201");
}

#[test]
fn forgetting_old_values_raises_no_false_alarm_and_spares_other_bytes() {
    let busy = || {
        (1..200)
            .fold(Race::new().store_byte(0, 7).barrier(), |race, value| race.store_byte(1, value))
    };
    assert_eq!(busy().load(0x0307).load(0x0407).load(0xc707).check(), Ok(()));
    fires(busy().load(0xc700).check(), "r1 differs");
    fires(busy().barrier().load(0x0307).check(), "model 0x0000c707");
}
