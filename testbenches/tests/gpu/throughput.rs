//! On `fermi`, what NVIDIA advises is also what is faster.

use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::{Device, Module, Shape};

use crate::support::{count, lockstep};

/// The cycles that 16 warps take for each trip round `body`. `r0` is the thread's number.
fn cycles_a_trip(device: &mut Device, setup: &str, body: &str) -> f64 {
    const TRIPS: u32 = 8;
    let text = format!(
        ".kernel k \n .param trips, u32 \n .shared 8192 \n s2r r0, thread \n mov r2, c[trips] \n {setup}
         again: \n {body} \n iadd r2, r2, -1 \n isetp.ne p0, r2, rz \n @p0 bra again \n exit"
    );
    let module = device.load(&Module::from_assembly("k.hasm", &text).unwrap()).unwrap();
    // The first launch only brings the code into the L2.
    let [_, short, long] = [1, TRIPS, 2 * TRIPS].map(|trips| {
        let report = device.launch(&module, "k", Shape::linear(1, 512), &[trips.into()]);
        count(&report.unwrap_or_else(|error| panic!("{error}")), Counter::Cycles)
    });
    (long - short) as f64 / f64::from(TRIPS)
}

#[test]
fn special_functions_run_beside_multiply_adds() {
    let device = &mut lockstep(&Config::fermi(), None);
    let special = |n| format!("rcp r{}, r0 \n", 4 + n);
    let adds = String::from_iter((8..16).map(|register| format!("ffma r{register}, r0, 2, r1 \n")));
    let [alone, adding, together] =
        [(true, ""), (false, &adds), (true, &adds)].map(|(has_special, adds)| {
            let body = (0..4).map(|n| special(n).repeat(has_special.into()) + adds);
            cycles_a_trip(device, "mov r1, 0", &String::from_iter(body))
        });
    assert!((0.8..1.2).contains(&(alone / adding)), "{alone} and {adding} are not about equal");
    assert!(together <= 1.2 * alone.max(adding), "{together}, against {alone} and {adding}");
}

#[test]
fn shared_atomics_are_faster_on_separate_words() {
    let device = &mut lockstep(&Config::fermi(), None);
    let [one_word, own_words] = ["mov r1, 0", "shl r1, r0, 2"]
        .map(|address| cycles_a_trip(device, address, "atom.shared.add r4, [r1], r0"));
    assert!(one_word >= 3.0 * own_words, "{one_word} against {own_words}");
}

#[test]
fn vectors_move_shared_memory_as_fast_as_words() {
    let device = &mut lockstep(&Config::fermi(), None);
    for access in ["ld.shared.SIZE REGISTER, [r1]", "st.shared.SIZE [r1], REGISTER"] {
        let [words, pairs, quads] = [1usize, 2, 4].map(|words| {
            let clear = String::from_iter((8..24).map(|register| format!("mov r{register}, 0 \n")));
            let setup = format!("{clear} shl r1, r0, {}", 2 + words.ilog2());
            let line = access.replace("SIZE", &format!("b{}", 32 * words)) + "\n";
            let body = (8..24).step_by(words).map(|it| line.replace("REGISTER", &format!("r{it}")));
            cycles_a_trip(device, &setup, &String::from_iter(body))
        });
        assert!(pairs.max(quads) <= 1.1 * words, "`{access}`: {words}, {pairs} and {quads}");
    }
}
