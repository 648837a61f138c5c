//! The FMA generator at full speed: FP32 on structured vectors against a soft float, and an 8-bit
//! format against exact arithmetic.

use std::collections::VecDeque;

use heddle_hdl::{Options, Simulator};
use heddle_isa::field::Rounding;
use heddle_testbenches::fma_operands;
use heddle_tiers::sized_test;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rustc_apfloat::ieee::Single;
use rustc_apfloat::{Float, Round};

#[derive(Clone, Copy, Debug)]
struct Vector {
    operands: [u32; 3],
    rounding: Rounding,
}

/// Streams the vectors through a lane of this format, and returns how many it checked.
fn check(
    (exponent_bits, fraction_bits): (usize, usize),
    mut vectors: impl Iterator<Item = Vector>,
    expected: impl Fn(Vector) -> u32,
) -> u64 {
    let design = heddle_rtl::fma_lane(exponent_bits, fraction_bits).unwrap();
    let mut lane = Simulator::new(&design, Options::default()).unwrap();
    let [a, b, c, rounding, valid] = ["a", "b", "c", "rounding", "valid"]
        .map(|it| lane.port(&format!("operands_{it}")).unwrap());
    let [result, result_valid, result_ready] =
        ["result", "result_valid", "result_ready"].map(|it| lane.port(it).unwrap());
    lane.set(result_ready, 1);

    let (mut in_flight, mut checked) = (VecDeque::new(), 0);
    loop {
        let next = vectors.next();
        lane.set(valid, next.is_some().into());
        if let Some(vector) = next {
            for (port, value) in [a, b, c].into_iter().zip(vector.operands) {
                lane.set(port, value.into());
            }
            lane.set(rounding, vector.rounding as u64);
            in_flight.push_back(vector);
        }
        if lane.get(result_valid) == 1 {
            let vector = in_flight.pop_front().unwrap();
            assert_eq!(lane.get(result), u64::from(expected(vector)), "{vector:x?}");
            checked += 1;
        }
        if in_flight.is_empty() {
            return checked;
        }
        lane.step().unwrap();
        assert!(lane.cycle() < checked + 100, "the lane has stopped answering");
    }
}

fn in_every_mode(operands: [u32; 3]) -> impl Iterator<Item = Vector> {
    Rounding::ALL.iter().map(move |&rounding| Vector { operands, rounding })
}

fn soft_float(Vector { operands, rounding }: Vector) -> u32 {
    let [a, b, c] = operands.map(|bits| Single::from_bits(bits.into()));
    let direction = match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    };
    let result = a.mul_add_r(b, c, direction).value;
    if result.is_nan() { 0x7fff_ffff } else { result.to_bits() as u32 }
}

#[sized_test(on_2_million_vectors = 2_000_000, on_100_million_vectors = 100_000_000)]
fn fp32_agrees_with_a_soft_float_in_every_mode(count: usize) {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let vectors = std::iter::repeat_with(|| fma_operands(&mut random)).flat_map(in_every_mode);
    assert_eq!(check((8, 23), vectors.take(count), soft_float), count as u64);
}

/// A format of 4 exponent bits and 3 fraction bits, in which FP64 computes `a * b + c` exactly.
struct Quarter {
    /// The value of each positive encoding, ascending. Infinity's is the power of two that it
    /// takes the place of, which is what rounding compares with.
    ladder: Vec<f64>,
}

impl Quarter {
    const SIGN: u32 = 0x80;
    const INFINITY: u32 = 0x78;
    const NAN: u32 = 0x7f;

    fn new() -> Self {
        let value = |bits: u32| match (bits >> 3, f64::from(bits & 7)) {
            (0, fraction) => fraction / 512.0,
            (exponent, fraction) => (8.0 + fraction) * f64::from(1 << exponent) / 1024.0,
        };
        Self { ladder: (0..=Self::INFINITY).map(value).collect() }
    }

    fn value(&self, bits: u32) -> f64 {
        let magnitude = match bits & !Self::SIGN {
            Self::INFINITY => f64::INFINITY,
            rung => self.ladder.get(rung as usize).copied().unwrap_or(f64::NAN),
        };
        if bits & Self::SIGN == 0 { magnitude } else { -magnitude }
    }

    fn multiply_add(&self, Vector { operands, rounding }: Vector) -> u32 {
        let [a, b, c] = operands.map(|bits| self.value(bits));
        // The host gives an exact zero the sign that every mode but this one does.
        let exact = if rounding == Rounding::Down { -(-a * b - c) } else { a * b + c };
        let sign = if exact.is_sign_negative() { Self::SIGN } else { 0 };
        if !exact.is_finite() {
            return if exact.is_nan() { Self::NAN } else { sign | Self::INFINITY };
        }
        let finite = &self.ladder[..Self::INFINITY as usize];
        let below = finite.partition_point(|&rung| rung <= exact.abs()) - 1;
        let (under, over) =
            (exact.abs() - self.ladder[below], self.ladder[below + 1] - exact.abs());
        let up = match rounding {
            Rounding::Nearest => over < under || over == under && below % 2 == 1,
            Rounding::Zero => false,
            Rounding::Down => sign != 0 && under > 0.0,
            Rounding::Up => sign == 0 && under > 0.0,
        };
        sign | (below as u32 + u32::from(up))
    }
}

/// A stride that is prime to 256 gives each operand every value.
#[sized_test(on_one_input_in_37 = 37, on_every_input = 1)]
fn an_8_bit_format_is_right(stride: usize) {
    let inputs =
        (0..1u32 << 24).step_by(stride).map(|all| [all & 0xff, all >> 8 & 0xff, all >> 16]);
    let quarter = Quarter::new();
    let checked = check((4, 3), inputs.flat_map(in_every_mode), |it| quarter.multiply_add(it));
    assert_eq!(checked, 4 * (1u64 << 24).div_ceil(stride as u64));
}
