//! What a port means. Most take that from the comment on their field in the Rust, and the rest from here.

use heddle_hdl::{Direction, PortInfo};

/// A module or `*` for any, a port with `N` for each number in its name, and what that means.
#[rustfmt::skip]
const MEANINGS: &[(&str, &str, &str)] = &[
    ("*", "idle", "Nothing is under way inside it."),
    ("*", "invalidate", "Forget every line. It comes only while `idle` is high."),
    ("*", "flushed", "Since `flush` rose, every line that was changed has been sent to memory."),
    ("*", "result", "The result's bits."),
    ("*", "written", "A bit for each write, set if it is made at this edge."),
    ("*", "lent_data", "The row that was read from the arrays which the L1 has borrowed."),
    ("*", "event_has_room", "The barrier unit can take an event."),
    ("warp_scheduler", "grant", "The one ready warp that it picks, as a set; empty if none is ready."),
    ("crossbar", "granted", "A bit for each request, set if it has reached its port."),
    ("crossbar", "port_N", "The payload of the request that has won this port."),
    ("crossbar", "port_N_N", "The payload of the request that has won this port."),
    ("control_registers", "closing", "The port is to take no more accesses, since a reset is coming."),
    ("counters", "wanted", "The number of the counter that the host is reading."),
    ("read_only_cache", "lookup", "The number of the item to look up: an instruction, or a word of constants."),
    ("memory_collector", "slot", "A free slot, for the next load."),
    ("load_write_back", "next_slot", "A free slot, for the next load."),
    ("l1_cache", "loan", "The row that the borrowed arrays have read."),
    ("atomic_unit", "old", "The words as they were before the operation."),
    ("prefetcher", "miss", "The address of a line that the L1 is asking memory for, be it for a load or for a prefetch."),
    ("prefetcher", "prefetch", "Any address in the line to fetch."),
];

/// `docs` are the comments on the fields that lead to the port, the outermost first.
pub fn meaning(module: &str, port: &PortInfo, docs: &[&str]) -> String {
    let parts =
        port.name.split('_').map(|part| if part.parse::<u32>().is_ok() { "N" } else { part });
    let family = Vec::from_iter(parts).join("_");
    let listed =
        MEANINGS.iter().find(|&&(unit, name, _)| [module, "*"].contains(&unit) && name == family);
    let handshake = match (family.rsplit_once('_'), port.direction) {
        (Some((bundle, "valid")), _) => {
            Some(format!("The other signals of `{bundle}` mean something in this cycle."))
        }
        (Some((bundle, "ready")), Direction::Input) => {
            Some(format!("`{bundle}` is taken, if it is valid."))
        }
        (Some((bundle, "ready")), Direction::Output) => {
            Some(format!("It takes `{bundle}`, if that is valid."))
        }
        _ => None,
    };
    let commented = docs.last().map(|doc| Vec::from_iter(doc.split_whitespace()).join(" "));
    let own = if family.ends_with("_valid") && docs.len() > 1 {
        handshake.or(commented)
    } else {
        commented.or(handshake)
    };
    listed.map(|it| it.2.to_owned()).or(own).unwrap_or_default()
}
