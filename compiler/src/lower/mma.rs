//! `mma`, whose registers lie as the hardware's do.

use heddle_isa::field::{self, Product};
use heddle_isa::tensor::{DEPTH, QUAD};
use heddle_isa::{Instruction, Opcode, Slot};

use super::number::Number;
use super::{Lowered, Lowering};
use crate::ir::{Class, Operand, Operation};
use crate::ptx::Type;

/// The types that PTX has for matrices. Those from `f64` on are not supported.
const TYPES: &[&str] =
    &["f16", "f32", "s32", "bf16", "tf32", "s8", "u8", "f64", "s4", "u4", "b1", "e4m3", "e5m2"];

/// The hardware's instruction for the types of the sums and of A and B, if it has one.
pub fn product(sums: &str, factors: [&str; 2]) -> Option<Instruction> {
    let product = match (sums, factors) {
        ("f32", ["f16", "f16"]) => Product::F16,
        ("f16", ["f16", "f16"]) => Product::Packed,
        ("f32", ["bf16", "bf16"]) => Product::Bf16,
        ("f32", ["tf32", "tf32"]) => Product::Tf32,
        ("s32", ["u8", "u8"]) => Product::U8,
        ("s32", ["s8", "u8"]) => Product::S8U8,
        ("s32", ["u8", "s8"]) => Product::U8S8,
        ("s32", ["s8", "s8"]) => Product::S8,
        _ => return None,
    };
    Some(Instruction::new(Opcode::Mma).with(field::PRODUCT, product))
}

/// Appends the hardware's instruction, and gives the words of D.
pub fn multiply<'a>(word: Instruction, operands: [&[Number<'a>]; 3]) -> Vec<Number<'a>> {
    let (code, sources) = (operands[0][0].code, operands.concat());
    let mut operation = Operation::new(word, &Vec::from_iter(sources.iter().map(|it| it.low)));
    operation.results = operands[2].iter().map(|_| code.create(Class::Word)).collect();
    let sums =
        operation.results.iter().map(|&it| code.number(Operand::from(it), Type::U32)).collect();
    code.push(operation);
    sums
}

impl<'a> Lowering<'a, '_> {
    /// Takes all the types, in order.
    pub(super) fn matrix_types(&mut self) -> Lowered<Vec<&'a str>> {
        let types = Vec::from_iter(std::iter::from_fn(|| self.modifiers.one_of(TYPES)));
        let mut lacking = TYPES.iter().skip_while(|&&it| it != "f64");
        lacking
            .find(|it| types.contains(it))
            .map_or(Ok(types), |it| Err(self.modifiers.unsupported(it)))
    }

    /// Takes a shape such as `m16n8k8`, which must be one of these.
    pub(super) fn matrix_shape(&mut self, allowed: &[[usize; 3]]) -> Lowered<[usize; 3]> {
        let names = Vec::from_iter(allowed.iter().map(|[m, n, k]| format!("m{m}n{n}k{k}")));
        let found = self.modifiers.find(|word| names.iter().position(|it| it == word));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        found.map(|index| allowed[index]).ok_or_else(|| self.modifiers.missing(&names))
    }

    /// The instruction for these types, with any `.satfinite`.
    pub(super) fn product_of(&mut self, sums: &str, factors: [&str; 2]) -> Lowered<Instruction> {
        let word = product(sums, factors).ok_or_else(|| self.mismatched_types())?;
        Ok(word.with(field::SATURATE, sums == "s32" && self.modifiers.take("satfinite")))
    }

    pub(super) fn mismatched_types(&self) -> heddle_isa::SourceError {
        self.error(format!(
            "`{}` has types that cannot be multiplied together",
            self.statement.name
        ))
    }

    /// Operand `index`, which is so many words. `ty` is that of a literal among them.
    pub(super) fn matrix_words(
        &mut self,
        index: usize,
        count: usize,
        ty: &str,
    ) -> Lowered<Vec<Number<'a>>> {
        let ty = if ty == "f32" { Type::F32 } else { Type::U32 };
        let lanes = self.vector(index, count as u32)?;
        lanes.iter().map(|lane| Ok(self.read(lane, ty)?.cast(Type::U32))).collect()
    }

    /// Writes the words of operand 0.
    pub(super) fn matrix_result(&mut self, words: &[Number<'a>]) -> Lowered {
        let targets = self.vector(0, words.len() as u32)?;
        targets.iter().zip(words).try_for_each(|(target, &word)| self.write(target, word))
    }

    pub(super) fn multiply_matrices(&mut self) -> Lowered {
        if let Some(sparse) = self.modifiers.one_of(&["sp", "sp::ordered_metadata"]) {
            return Err(self.modifiers.unsupported(sparse));
        }
        self.modifiers.require(&["sync"])?;
        self.modifiers.require(&["aligned"])?;
        let &[d, a, b, c] = self.matrix_types()?.as_slice() else {
            return Err(self.mismatched_types());
        };
        let word = self.product_of(d, [a, b])?;
        self.gather_warp();
        if a == "f16" && c != "s32" && ["f16", d].contains(&c) && self.modifiers.take("m8n8k4") {
            return self.multiply_as_volta(d, c);
        }
        if c != d {
            return Err(self.mismatched_types());
        }
        self.modifiers.require(&["row"])?;
        self.modifiers.require(&["col"])?;
        let [short, long] = [QUAD, DEPTH].map(|words| words * word.get(field::PRODUCT).factors());
        let shapes = [[16, 8, short], [16, 8, long], [8, 8, short]];
        let [rows, _, depth] = self.matrix_shape(&shapes[..2 + usize::from(d == "s32")])?;
        let word = word.with(field::SHORT, depth == short);

        // With only eight rows, the others are zeros.
        let zero = self.code.literal(0, Type::U32);
        let [left, sums] = [Slot::A, Slot::C].map(|slot| word.registers_in(slot));
        let mut a = self.matrix_words(1, left * rows / 16, a)?;
        let b = self.matrix_words(2, left / 2, b)?;
        let mut c = self.matrix_words(3, sums * rows / 16, c)?;
        a.resize(left, zero);
        c.resize(sums, zero);
        self.matrix_result(&multiply(word, [&a, &b, &c])[..sums * rows / 16])
    }
}
