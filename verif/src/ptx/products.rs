//! Products and sums that name no rounding, which ptxas may fuse.
//!
//! Whether it does depends on how many uses a product has, and on what lies between it and its
//! sums. So one statement here makes a few of each, with other statements among them.

use super::control::Scope;
use super::generator::{Class, Generator};
use super::tree::Part;

/// A floating-point type, and the forms for it.
#[derive(Clone, Copy)]
struct Format {
    ty: &'static str,
    class: Class,
    /// Gives any number, which has no short significand to make its products exact.
    any: &'static str,
    /// 1, -1, and a number that is not a power of two.
    constants: &'static str,
}

const SINGLE: Format = Format {
    ty: "f32",
    class: Class::Float,
    any: "(mov.f32 <=>, <f>|cvt.rn.f32.s32 <=>, <R>)",
    constants: "0f(3f800000|bf800000|3dcccccd)",
};
const DOUBLE: Format = Format {
    ty: "f64",
    class: Class::Pair,
    any: "cvt.f64.f32 <td1>, <F>; mul.rn.f64 <=>, <td1>, 0d3ff199999999999a",
    constants: "0x(3ff0000000000000|bff0000000000000|3fb999999999999a)",
};
const HALF: Format = Format {
    ty: "f16",
    class: Class::Half,
    any: "cvt.rn.f16.f32 <=>, <c>",
    constants: "0x(3c00|bc00|2e66)",
};
const HALVES: Format = Format {
    ty: "f16x2",
    class: Class::Word,
    any: "cvt.rn.f16x2.f32 <=>, <c>, <c>",
    constants: "0x(3c003c00|bc00bc00|2e663555)",
};

impl Generator {
    pub fn products(&mut self, scope: &Scope) {
        let double = if self.has_doubles { DOUBLE } else { SINGLE };
        let format = self.dice.pick(&[SINGLE, SINGLE, SINGLE, double, double, HALF, HALVES]);
        let Format { ty, class, .. } = format;
        let (flush, saturate) = match class {
            Class::Pair => ("", ""),
            _ => (self.dice.pick(&["", "", "", ".ftz", "(|.ftz)"]), "(|||||||.sat)"),
        };

        let mut products: Vec<String> = Vec::new();
        let mut steps = Vec::new();
        for _ in 0..=self.dice.below(3) {
            steps.push(self.statement(|this| {
                let [a, b] = [10, 0].map(|chance| this.term(format, &products, chance));
                let form = format!("mul(|||||||.rn){flush}.{ty} <=>, {a}, {b}");
                let mut product = this.compute(class, &form);
                if this.dice.percent(20) {
                    product = this.compute(class, &format!("neg(|{flush}).{ty} <=>, {product}"));
                }
                products.push(product);
            }));
        }
        for _ in 0..=self.dice.below(3) {
            steps.push(self.statement(|this| {
                let [a, b] = [75, 50].map(|chance| this.term(format, &products, chance));
                let sum = this.number(format);
                if this.dice.percent(25) {
                    this.between(scope);
                }
                this.emit(&format!("(add|sub)(|||||||.rn){flush}{saturate}.{ty} {sum}, {a}, {b}"));
                this.perhaps_guard();
                this.add_to_sum(format, &sum);
            }));
        }
        if self.dice.percent(15) {
            let product = self.dice.pick(&products);
            steps.push(self.statement(|this| this.add_to_sum(format, &product)));
        }
        // Shrinking may remove any step. A product that it removes then reads as 0 in every build.
        self.push(Part::Body(steps));
    }

    /// A new register that holds a number.
    fn number(&mut self, format: Format) -> String {
        match self.dice.percent(12) {
            true => self.compute(format.class, &format!("mov.b# <=>, {}", format.constants)),
            false => self.compute(format.class, format.any),
        }
    }

    /// One of the products, with this chance in percent, or else a new number.
    fn term(&mut self, format: Format, products: &[String], chance: u32) -> String {
        match !products.is_empty() && self.dice.percent(chance) {
            true => self.dice.pick(products),
            false => self.number(format),
        }
    }

    /// Makes the output depend on every bit of a number, unless it is a NaN.
    fn add_to_sum(&mut self, format: Format, number: &str) {
        let shown = match format.class {
            Class::Pair => {
                let test = format!("setp.num.f64 <tp1>, {number}, {number}");
                self.compute(Class::Pair, &format!("{test}; selp.b64 <=>, {number}, 7, <tp1>"))
            }
            // Arithmetic on halves has only one NaN.
            _ => number.to_owned(),
        };
        let word = self.as_word(format.class, &shown);
        self.emit(&format!("mad.lo.u32 %sum, %sum, 0x01000193, {word}"));
    }
}
