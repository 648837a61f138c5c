//! `wmma`, whose *fragments* PTX leaves opaque. Here each thread holds what it does on a card.
//!
//! A product is two of the hardware's, each of 16 *left* lines and 8 *right* ones. The left lines are A's rows, and
//! the right ones B's columns. For `m8n32k16` it is the other way round, which gives the transpose of D.

use heddle_isa::field::{self, Special};
use heddle_isa::tensor::QUAD;

use super::convert::{pack, unpack};
use super::memory::Access;
use super::mma::multiply;
use super::number::Number;
use super::{Lowered, Lowering, half};
use crate::ptx::{StateSpace, Type};

const SHAPES: &[[usize; 3]] = &[[16, 16, 16], [32, 8, 16], [8, 32, 16], [16, 16, 8]];
/// The registers of a fragment of FP16 factors, which repeat if there are fewer words.
const HALF_REGISTERS: usize = 8;
/// The elements of C that a thread holds.
const SUMS: usize = 8;

fn bits(ty: &str) -> usize {
    match ty {
        "s8" | "u8" => 8,
        "f16" | "bf16" => 16,
        _ => 32,
    }
}

/// Where a fragment lies in its matrix. A thread has *runs* of neighbouring elements. Each quad has them in
/// the next *line*, and each thread of the quad further along that line.
struct Fragment {
    /// For thread 0, the line of each run and its place in the line.
    runs: Vec<[usize; 2]>,
    /// The elements in a run.
    length: usize,
    /// The lines are the matrix's rows.
    has_rows: bool,
    /// The matrix's rows and columns.
    size: [usize; 2],
}

impl Fragment {
    /// That of matrix `a`, `b`, or else the sums.
    fn new(matrix: &str, [m, n, k]: [usize; 3], ty: &str) -> Self {
        let is_swapped = m < n;
        let (left, right) = if is_swapped { (n, m) } else { (m, n) };
        let (is_factor, length) = (["a", "b"].contains(&matrix), 32 / bits(ty));
        let places = (0..k).step_by(QUAD * length);
        let halves = |first: usize, place| [[first, place], [first + 8, place]];
        let runs = if !is_factor {
            let tiles = (0..left)
                .step_by(16)
                .flat_map(|line| (0..right).step_by(8).map(move |it| (line, it)));
            tiles.flat_map(|(line, place)| halves(line, place)).collect()
        } else if (matrix == "a") != is_swapped {
            (0..left)
                .step_by(16)
                .flat_map(|line| places.clone().flat_map(move |it| halves(line, it)))
                .collect()
        } else {
            (0..right)
                .step_by(8)
                .flat_map(|line| places.clone().map(move |it| [line, it]))
                .collect()
        };
        match matrix {
            "a" => Self { runs, length, has_rows: true, size: [m, k] },
            "b" => Self { runs, length, has_rows: false, size: [k, n] },
            _ => Self { runs, length: 2, has_rows: !is_swapped, size: [m, n] },
        }
    }
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn with_fragments(&mut self) -> Lowered {
        let action = self.modifiers.require(&["load", "store", "mma"])?;
        self.modifiers.require(&["sync"])?;
        // PTX before 6.3 leaves it out.
        self.modifiers.take("aligned");
        let types = self.matrix_types()?;
        let shapes = match types.as_slice() {
            ["f32"] => SHAPES,
            _ if types.contains(&"tf32") => &SHAPES[3..],
            _ => &SHAPES[..3],
        };
        let shape = self.matrix_shape(shapes)?;
        let by_rows = self.modifiers.require(&["row", "col"])? == "row";
        match (action, types.as_slice()) {
            ("mma", &[d, c]) => self.multiply_fragments(shape, [d, "f16", "f16", c]),
            ("mma", &[d, a, b, c]) if a == b && c == d => {
                self.multiply_fragments(shape, [d, a, b, c])
            }
            ("load", &[ty]) => self.load_fragment(shape, ty, by_rows),
            ("store", &[ty @ ("f16" | "f32" | "s32")]) => self.store_fragment(shape, ty, by_rows),
            _ => Err(self.mismatched_types()),
        }
    }

    /// The accesses that move a fragment's elements in order, given the operand that has its address.
    fn accesses(
        &mut self,
        fragment: &Fragment,
        ty: &str,
        by_rows: bool,
        operand: usize,
    ) -> Lowered<Vec<Access<'a>>> {
        let space =
            self.modifiers.one_of(&["global", "shared", "shared::cta"]).and_then(StateSpace::named);
        let (start, bytes) = (self.address(operand, space)?, bits(ty) as u64 / 8);
        let literal = |value: usize| self.code.literal(value as u64, Type::U32);
        let (next, whole) = (literal(1), literal(fragment.size[usize::from(by_rows)]));
        let stride =
            if self.statement.operands.len() > 2 { self.source(2, Type::U32)? } else { whole };
        let is_together = by_rows == fragment.has_rows;
        let [across, along] =
            if is_together { [stride, next] } else { [next, stride] }.map(|it| it * bytes);

        let (lane, length) = (self.code.hardware(Special::Lane), fragment.length as u64);
        let own = (lane >> 2).multiply_add(across, (lane & 3).multiply_add(along * length, start));
        let (count, each) = if is_together { (1, length as u32) } else { (length, 1) };
        let element = Type::U32.with_bits(8 * bytes as u32);
        let of_run = |&[line, place]: &[usize; 2]| {
            let address =
                move |index| own + (across * line as u64 + along * (place as u64 + index));
            (0..count).map(move |index| match each * element.bits {
                32 => Access::plain(space, Type::U32, 1, address(index)),
                _ => Access::plain(space, element, each, address(index)),
            })
        };
        Ok(fragment.runs.iter().flat_map(of_run).collect())
    }

    fn load_fragment(&mut self, shape: [usize; 3], ty: &str, by_rows: bool) -> Lowered {
        let matrix = self.modifiers.require(&["a", "b", "c"])?;
        if ty != "f16" && (matrix == "c") != ["f32", "s32"].contains(&ty) {
            return Err(self.mismatched_types());
        }
        let accesses = self.accesses(&Fragment::new(matrix, shape, ty), ty, by_rows, 1)?;
        self.gather_warp();
        let parts = Vec::from_iter(accesses.iter().flat_map(|access| access.load(false)));
        let words = Vec::from_iter(parts.chunks(32 / parts[0].ty.bits as usize).map(pack));
        let copies = if ty == "f16" && matrix != "c" { HALF_REGISTERS / words.len() } else { 1 };
        self.matrix_result(&words.repeat(copies))
    }

    fn store_fragment(&mut self, shape: [usize; 3], ty: &str, by_rows: bool) -> Lowered {
        let fragment = Fragment::new(self.modifiers.require(&["d"])?, shape, ty);
        let accesses = self.accesses(&fragment, ty, by_rows, 0)?;
        let mut parts = self.matrix_words(1, SUMS * bits(ty) / 32, ty)?;
        if accesses.len() > parts.len() {
            let halves = |word| [0, 1].map(|index| unpack(word, index, Type::U32.with_bits(16)));
            parts = parts.into_iter().flat_map(halves).collect();
        }
        self.gather_warp();
        let data = parts.chunks(parts.len() / accesses.len());
        accesses.iter().zip(data).for_each(|(access, lanes)| access.store(lanes));
        Ok(())
    }

    /// As on a card, sums that mix FP16 and FP32 are made in FP32, and TF32 takes two short steps.
    fn multiply_fragments(&mut self, shape: [usize; 3], [d, a, b, c]: [&str; 4]) -> Lowered {
        self.modifiers.require(&["row", "col"])?;
        if c != d && [c, d].iter().any(|it| !["f16", "f32"].contains(it)) {
            return Err(self.mismatched_types());
        }
        let word = self.product_of(if c == d { d } else { "f32" }, [a, b])?;
        let word = word.with(field::SHORT, bits(a) != 16);
        let mut factors = Vec::new();
        for (operand, matrix) in [(1, "a"), (2, "b")] {
            let count = Fragment::new(matrix, shape, a).runs.len();
            let given = if a == "f16" { HALF_REGISTERS } else { count };
            factors.push(self.matrix_words(operand, given, a)?[..count].to_vec());
        }
        factors.rotate_left(usize::from(shape[0] < shape[1]));
        let mut sums = self.matrix_words(3, SUMS * bits(c) / 32, c)?;
        if bits(c) < bits(d) {
            let halves = sums.iter().flat_map(|word| half::lanes(word.cast(Type::F16X2), false));
            sums = halves.map(|it| it.bits()).collect();
        }

        self.gather_warp();
        let (is_square, steps) = (shape[0] == shape[1], 1 + usize::from(a == "tf32"));
        let part = |words: &[Number<'a>], count: usize, index: usize| {
            words.chunks(words.len() / count).nth(index % count).unwrap_or_default().to_vec()
        };
        let tile = |index: usize| {
            let left = part(&factors[0], if is_square { 1 } else { 2 }, index);
            let right = part(&factors[1], if is_square { 2 } else { 1 }, index);
            (0..steps).fold(part(&sums, 2, index), |sums, step| {
                multiply(word, [&part(&left, steps, step), &part(&right, steps, step), &sums])
            })
        };
        let mut words = [tile(0), tile(1)].concat();
        if bits(d) < bits(c) {
            let pair = |pair: &[Number<'a>]| {
                half::join(pair.iter().map(|it| it.real()), Type::F16X2, false)
            };
            words = words.chunks(2).map(pair).collect();
        }
        self.matrix_result(&words)
    }
}
