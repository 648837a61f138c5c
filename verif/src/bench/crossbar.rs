//! The crossbar, with ports that refuse. Requesters hold a request until it is granted, so a lost
//! or copied one shows.

use heddle_isa::Config;
use rand::Rng;

use super::harness::{Bench, Checked, expect_words};

#[derive(Clone)]
struct Request {
    port: usize,
    /// A value for each leaf of the payload.
    payload: Vec<Vec<u8>>,
}

pub fn check(bench: &mut Bench, _: &Config) -> Checked {
    let requesters = bench.count(|n| format!("request_{n}_valid"));
    let ports = bench.width("port_ready");
    // A crossbar of bare addresses broadcasts; one that carries data as well does not.
    let broadcasts = bench.has("request_0_payload");
    let leaves: Vec<_> = match broadcasts {
        true => vec![String::new()],
        false => (0..bench.count(|n| format!("request_0_payload_{n}")))
            .map(|n| format!("_{n}"))
            .collect(),
    };
    let random_payload = |bench: &mut Bench| -> Vec<_> {
        leaves.iter().map(|leaf| bench.random_for(&format!("request_0_payload{leaf}"))).collect()
    };
    let popular = [random_payload(bench), random_payload(bench)];
    let mut waiting: Vec<Option<Request>> = vec![None; requesters];

    while bench.stimulating() || waiting.iter().any(Option::is_some) {
        for (n, slot) in waiting.iter_mut().enumerate() {
            if slot.is_none() && bench.stimulating() && bench.sometimes("request") {
                let choices = if bench.sometimes("crowd") { 2 } else { ports };
                let port = bench.random.random_range(0..choices);
                let payload = match bench.sometimes("popular") {
                    true => popular[bench.random.random_range(0..popular.len())].clone(),
                    false => random_payload(bench),
                };
                bench.set(&format!("request_{n}_port"), port as u64);
                for (leaf, value) in leaves.iter().zip(&payload) {
                    bench.set_bytes(&format!("request_{n}_payload{leaf}"), value);
                }
                *slot = Some(Request { port, payload });
            }
            bench.set(&format!("request_{n}_valid"), slot.is_some());
        }
        let ready =
            (0..ports).fold(0, |set, port| set | u64::from(bench.sometimes("ready")) << port);
        bench.set("port_ready", ready);

        let mut granted = 0;
        for port in 0..ports {
            let rivals =
                waiting.iter().enumerate().filter_map(|(n, slot)| Some((n, slot.as_ref()?)));
            let rivals: Vec<_> = rivals.filter(|(_, request)| request.port == port).collect();
            bench.expect(&format!("port_{port}_valid"), !rivals.is_empty())?;
            let Some(&(first, winner)) = rivals.first() else { continue };
            let payload: Vec<_> =
                leaves.iter().map(|leaf| bench.get_bytes(&format!("port_{port}{leaf}"))).collect();
            for ((leaf, got), expected) in leaves.iter().zip(&payload).zip(&winner.payload) {
                expect_words(
                    format_args!("`port_{port}{leaf}`, which request {first} has won,"),
                    got,
                    expected,
                )?;
            }
            for (n, request) in rivals {
                let served = n == first || broadcasts && request.payload == payload;
                granted |= (u64::from(served) & ready >> port) << n;
            }
        }
        bench.expect("granted", granted)?;

        for (n, slot) in waiting.iter_mut().enumerate() {
            slot.take_if(|_| granted >> n & 1 == 1);
        }
        bench.step()?;
        bench.expect_progress()?;
    }
    Ok(())
}
