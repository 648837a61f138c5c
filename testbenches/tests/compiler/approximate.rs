//! The approximate instructions against PTX's bounds. With `--nocapture`, each prints its worst error.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use heddle_figures::hold;
use heddle_tiers::sized_test;

use crate::rows::apply;

/// What an error is divided by, given the argument and the true result.
type Unit = fn(f64, f64) -> f64;

const ULP: Unit = |_, exact| {
    let power = f64::from_bits(exact.abs().to_bits() >> 52 << 52);
    power.max(f32::MIN_POSITIVE.into()) / f64::from(1 << 23)
};
const RELATIVE: Unit = |_, exact| exact.abs();
const ABSOLUTE: Unit = |_, _| 1.0;

fn wide(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

/// Zero if the result is the one wanted at an end of the range, and infinite if it is not.
fn error(got: f64, exact: f64, unit: f64) -> f64 {
    let rounded = f64::from(exact as f32);
    if got.is_finite() && rounded.is_finite() && exact != 0.0 {
        (got - exact).abs() / unit
    } else if got == rounded || got.is_nan() && exact.is_nan() {
        0.0
    } else {
        f64::INFINITY
    }
}

/// A sample of the numbers up to `limit`, and every `stride`th one in the range `dense`.
fn arguments(limit: f64, dense: RangeInclusive<f32>, stride: usize) -> Vec<[u64; 1]> {
    let sample = (0..=u32::MAX).step_by(100_003).chain((0..512).map(|top| top << 23));
    let [start, end] = [dense.start(), dense.end()].map(|end| end.to_bits());
    let all = (start.min(end)..=start.max(end)).step_by(stride);
    let in_range = |&bits: &u64| limit.is_infinite() || wide(bits).abs() <= limit;
    sample.chain(all).map(u64::from).filter(in_range).map(|bits| [bits]).collect()
}

/// Gives the worst error.
fn check<const N: usize>(
    instruction: &str,
    rows: &[[u64; N]],
    function: impl Fn([f64; N]) -> f64,
    unit: Unit,
    bound: f64,
) -> f64 {
    let errors = rows.iter().zip(apply(instruction, [32; 2], rows)).map(|(row, got)| {
        let (sources, exact) = (row.map(wide), function(row.map(wide)));
        (error(wide(got), exact, unit(sources[0], exact)), sources)
    });
    let (worst, at) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let report = format!("`{instruction}` errs by {worst:.3} = 2^{:.2} at {at:?}", worst.log2());
    println!("{report}");
    assert!(worst <= bound, "{report}");
    worst
}

/// The manual's errors are those of a search that skips nothing. `phrase` has each as `2^-{}` or in ulp.
fn publish(stride: usize, phrase: &str, errors: &[f64]) {
    if stride == 1 {
        let shown = |error: &f64| if phrase.contains("2^-{}") { -error.log2() } else { *error };
        let figures = errors.iter().map(|error| format!("{:.2}", shown(error)));
        hold("docs/arithmetic.md", phrase, &Vec::from_iter(figures));
    }
}

fn everywhere(dense: RangeInclusive<f32>, stride: usize) -> Vec<[u64; 1]> {
    arguments(f64::INFINITY, dense, stride)
}

#[sized_test(on_a_sample = 211, throughout_the_hardest_range_as_the_manual_says = 1)]
fn reciprocals_and_roots_keep_their_bounds(stride: usize) {
    let worst = check("rcp.approx.f32", &everywhere(1.0..=2.0, stride), |[x]| x.recip(), ULP, 1.0);
    publish(stride, "| `rcp.approx` | 1 ulp | {} ulp |", &[worst]);
    let rows = everywhere(1.0..=4.0, stride);
    let worst =
        check("rsqrt.approx.f32", &rows, |[x]| x.sqrt().recip(), RELATIVE, f64::exp2(-22.9));
    publish(stride, "| 2^-22.9, relative | 2^-{} |", &[worst]);
    let worst = check("sqrt.approx.f32", &rows, |[x]| x.sqrt(), RELATIVE, f64::exp2(-23.0));
    publish(stride, "| 2^-23, relative | 2^-{} |", &[worst]);
}

#[sized_test(on_a_sample = 211, throughout_the_hardest_range_as_the_manual_says = 1)]
fn powers_and_logarithms_keep_their_bounds(stride: usize) {
    // From 0.25 down, an argument has bits that the unit drops.
    let rows = [everywhere(0.25..=1.0, stride), everywhere(-0.5..=-0.125, stride)].concat();
    let worst = check("ex2.approx.f32", &rows, |[x]| x.exp2(), ULP, 2.0);
    publish(stride, "| `ex2.approx` | 2 ulp | {} ulp |", &[worst]);
    let unit: Unit = |_, exact| exact.abs().max(1.0);
    let worst = check(
        "lg2.approx.f32",
        &everywhere(0.25..=4.0, stride),
        |[x]| x.log2(),
        unit,
        f64::exp2(-22.0),
    );
    publish(stride, "else relative | 2^-{} |", &[worst]);
}

#[sized_test(on_a_sample = 211, throughout_the_hardest_range_as_the_manual_says = 1)]
fn sines_and_cosines_keep_their_bounds(stride: usize) {
    let worst = |limit, dense, bound| {
        let rows = arguments(limit, dense, stride);
        [
            check("sin.approx.f32", &rows, |[x]| x.sin(), ABSOLUTE, f64::exp2(bound)),
            check("cos.approx.f32", &rows, |[x]| x.cos(), ABSOLUTE, f64::exp2(bound)),
        ]
    };
    publish(stride, "| 2^-20.5, absolute | 2^-{}, 2^-{} |", &worst(2.0 * PI, 1.0..=8.0, -20.5));
    let [sine, cosine] = worst(100.0 * PI, 128.0..=512.0, -14.7);
    publish(stride, "| 2^-14.7, absolute | 2^-{} |", &[sine.max(cosine)]);
}

#[sized_test(on_a_sample = 211, throughout_the_hardest_range_as_the_manual_says = 1)]
fn hyperbolic_tangents_keep_their_bound(stride: usize) {
    // The worst errors lie on both sides of where the method changes.
    let rows = everywhere(1.0 / 256.0..=1.0 / 64.0, stride);
    let worst = check("tanh.approx.f32", &rows, |[x]| x.tanh(), RELATIVE, f64::exp2(-11.0));
    publish(stride, "| 2^-11, relative | 2^-{} |", &[worst]);
}

#[sized_test(on_a_sample = 211, throughout_the_hardest_range_as_the_manual_says = 1)]
fn quick_quotients_keep_their_bound(stride: usize) {
    let divisors = everywhere(1.0..=2.0, stride).into_iter().map(|[b]| b);
    // A quotient just below a power of two has the finest last place.
    let below = |b: u64| b & 0x807f_ffff | 0x3f80_0000;
    let rows =
        divisors.flat_map(|b| [[below(b) - 1, b], [(b * 0x9e37_79b1) >> 7 & 0xffff_ffff, b]]);
    let mut rows: Vec<[u64; 2]> = rows.collect();
    let full = check("div.full.f32", &rows, |[a, b]| a / b, ULP, 2.0);
    rows.retain(|&[_, b]| wide(b).abs() <= f64::exp2(126.0));
    let approximate = check("div.approx.f32", &rows, |[a, b]| a / b, ULP, 2.0);
    publish(stride, "`div.full` | 2 ulp | {} ulp |", &[full.max(approximate)]);
}

#[test]
fn flushing_changes_only_subnormals() {
    let flush = |bits: u64| if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits };
    let rows = everywhere(1.0..=1.0, 1);
    let flushed: Vec<_> = rows.iter().map(|row| row.map(flush)).collect();
    for name in ["rcp", "rsqrt", "sqrt", "ex2", "lg2", "sin", "cos"] {
        let plain = apply(&format!("{name}.approx.f32"), [32; 2], &flushed);
        let results = apply(&format!("{name}.approx.ftz.f32"), [32; 2], &rows);
        for ((row, got), plain) in rows.iter().zip(results).zip(plain) {
            assert_eq!(got, flush(plain), "`{name}` of {row:x?}");
        }
    }
}
