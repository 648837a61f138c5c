//! The control port, under any host at all. Each register reads as its own address.

use super::Proof;
use super::ghost::{first_in_first_out, holds_until_taken, same, tally};
use crate::chip::axi_lite::{ControlWrite, FromHost, OKAY, SLVERR, accesses};
use crate::common::*;

pub const PROOF: Proof = Proof {
    name: "axi-lite",
    claim: "keeps AXI4-Lite's handshakes, and performs and answers each access once",
    small: |_| {},
    harness,
};

/// One access is held while the answer to another is on offer.
const UNDER_WAY: usize = 2;

#[hardware]
fn harness(m: &Module, _: &Config) -> String {
    let from = m.input("s_axil", FromHost::shape());
    let closing = m.input("closing", low());
    let (port, to) = accesses(m, from, closing);
    let to = m.output("s_axil", to);
    port.read_data.drive(port.read.value.extend(WORD_BITS));
    let word_address = |address| join(quotient(address, WORD_BYTES), low(), WORD_BYTES);
    let [okay, error] = [OKAY, SLVERR].map(|code| Bits::constant(to.bresp.width(), code));

    let read = &m.group("read");
    let answer = Valid { valid: to.rvalid, value: (to.rdata, to.rresp) };
    let value = (word_address(from.araddr).extend(WORD_BITS), okay);
    let asked = Valid { valid: from.arvalid & to.arready, value };
    holds_until_taken(read, &answer, from.rready);
    let answered = Valid { valid: to.rvalid & from.rready, ..answer };
    let reads = first_in_first_out(read, UNDER_WAY, asked, answered);
    read.assert(
        "is_answered_at_once",
        read.delay("due", reads.any() & !to.rvalid).implies(to.rvalid),
    );
    read.assert("is_taken_when_idle", (reads.none() & !closing).implies(to.arready));

    let write = &m.group("write");
    let (addressed, given) = (from.awvalid & to.awready, from.wvalid & to.wready);
    holds_until_taken(write, &Valid { valid: to.bvalid, value: to.bresp }, from.bready);
    let answered = Valid { valid: to.bvalid & from.bready, value: to.bresp };
    let earned = Valid { valid: given, value: from.wstrb.all().select(okay, error) };
    let data = first_in_first_out(write, UNDER_WAY, earned, answered.clone());
    let addresses = tally(write, "addresses", UNDER_WAY, addressed, answered.valid);
    let whole = data.any() & addresses.any();
    write.assert("is_answered_only_when_whole", to.bvalid.implies(whole));
    write.assert("is_answered_at_once", write.delay("due", whole & !to.bvalid).implies(to.bvalid));
    let takes = addresses.none().implies(to.awready) & data.none().implies(to.wready);
    write.assert("is_taken_when_idle", takes | closing & addresses.none() & data.none());
    let is_idle = reads.none() & addresses.none() & data.none();
    m.assert("closes_exactly_when_idle", port.is_closed.eq(closing & is_idle));
    m.assert(
        "takes_nothing_once_closed",
        port.is_closed.implies(!to.awready & !to.wready & !to.arready),
    );

    let address = write.capture("address", addressed, word_address(from.awaddr));
    let expected = ControlWrite { address, data: write.capture("data", given, from.wdata) };
    let confirms = to.bvalid & to.bresp.eq(okay) & !write.delay("stale", to.bvalid & !from.bready);
    write.assert(
        "has_its_address_and_data",
        port.write.valid.implies(same(&port.write.value, &expected)),
    );
    write.assert(
        "is_performed_once_for_each_okay",
        write.delay("performed", port.write.valid).eq(confirms),
    );
    write.cover("was_refused", to.bvalid & to.bresp.eq(error));
    "full size".to_owned()
}
