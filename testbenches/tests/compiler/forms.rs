//! PTX instructions, each with its meaning worked out from the manual in exact arithmetic.

/// A register's width, and whether an instruction reads it as signed. A predicate has one bit.
#[derive(Clone, Copy)]
pub struct Type {
    pub bits: u32,
    pub signed: bool,
}

impl Type {
    pub fn decode(self, bits: u64) -> i128 {
        let top = i128::from(bits) << (128 - self.bits);
        if self.signed {
            top >> (128 - self.bits)
        } else {
            (top as u128 >> (128 - self.bits)) as i128
        }
    }
}

pub type Meaning = Box<dyn Fn(&[i128]) -> i128>;

pub struct Form {
    /// The opcode and modifiers.
    pub name: String,
    /// The result's type, and then the sources'.
    pub types: Vec<Type>,
    /// The result, before it is cut to its width.
    pub meaning: Meaning,
}

const P: Type = Type { bits: 1, signed: false };
const W: Type = Type { bits: 32, signed: false };

#[derive(Default)]
struct Forms(Vec<Form>);

impl Forms {
    fn add(&mut self, name: &str, types: &[Type], meaning: impl Fn(&[i128]) -> i128 + 'static) {
        self.0.push(Form { name: name.into(), types: types.into(), meaning: Box::new(meaning) });
    }

    fn arithmetic(&mut self, t: Type) {
        let bits = t.bits;
        let suffix = format!("{}{bits}", if t.signed { 's' } else { 'u' });
        let name = |opcode: &str| format!("{opcode}.{suffix}");
        let shift = move |amount: i128| amount.min(bits.into());
        self.add(&name("mov"), &[t, t], |x| x[0]);
        self.add(&name("add"), &[t, t, t], |x| x[0] + x[1]);
        self.add(&name("sub"), &[t, t, t], |x| x[0] - x[1]);
        self.add(&name("mul.lo"), &[t, t, t], |x| x[0].wrapping_mul(x[1]));
        self.add(&name("mul.hi"), &[t, t, t], move |x| x[0].wrapping_mul(x[1]) >> bits);
        self.add(&name("mad.lo"), &[t, t, t, t], |x| x[0].wrapping_mul(x[1]).wrapping_add(x[2]));
        self.add(&name("div"), &[t, t, t], |x| x[0].checked_div(x[1]).unwrap_or(-1));
        self.add(&name("rem"), &[t, t, t], |x| x[0].checked_rem(x[1]).unwrap_or(-1));
        self.add(&name("min"), &[t, t, t], |x| x[0].min(x[1]));
        self.add(&name("max"), &[t, t, t], |x| x[0].max(x[1]));
        self.add(&name("shr"), &[t, t, W], move |x| x[0] >> shift(x[1]));
        self.add(&name("selp"), &[t, t, t, P], |x| if x[2] != 0 { x[0] } else { x[1] });
        self.add(&name("setp.lt"), &[P, t, t], |x| (x[0] < x[1]).into());
        self.add(&name("setp.eq"), &[P, t, t], |x| (x[0] == x[1]).into());
        self.add(&name("setp.ge.or"), &[P, t, t, P], |x| i128::from(x[0] >= x[1]) | x[2]);
        self.add(&name("setp.ne.and"), &[P, t, t, P], |x| i128::from(x[0] != x[1]) & x[2]);
        if bits < 64 {
            let wide = Type { bits: 2 * bits, ..t };
            self.add(&name("mul.wide"), &[wide, t, t], |x| x[0] * x[1]);
            self.add(&name("mad.wide"), &[wide, t, t, wide], |x| x[0] * x[1] + x[2]);
        }
        for to in [16, 32, 64] {
            self.add(&name(&format!("cvt.u{to}")), &[Type { bits: to, ..t }, t], |x| x[0]);
        }
        if t.signed {
            self.add(&name("abs"), &[t, t], |x| x[0].abs());
            self.add(&name("neg"), &[t, t], |x| -x[0]);
            self.add(&format!("cvt.s{bits}.s8"), &[t, t], |x| (x[0] as i8).into());
        } else {
            self.add(&format!("shl.b{bits}"), &[t, t, W], move |x| x[0] << shift(x[1]));
        }
    }

    fn logic(&mut self, t: Type) {
        let suffix = if t.bits == 1 { "pred".into() } else { format!("b{}", t.bits) };
        self.add(&format!("and.{suffix}"), &[t, t, t], |x| x[0] & x[1]);
        self.add(&format!("or.{suffix}"), &[t, t, t], |x| x[0] | x[1]);
        self.add(&format!("xor.{suffix}"), &[t, t, t], |x| x[0] ^ x[1]);
        self.add(&format!("not.{suffix}"), &[t, t], |x| !x[0]);
        self.add(&format!("mov.{suffix}"), &[t, t], |x| x[0]);
    }

    fn floats(&mut self) {
        let f = |bits: i128| f32::from_bits(bits as u32);
        let bits = |value: f32| if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() };
        self.add("neg.f32", &[W, W], move |x| bits(-f(x[0])));
        self.add("abs.f32", &[W, W], move |x| bits(f(x[0]).abs()));
        self.add("add.f32", &[W, W, W], move |x| bits(f(x[0]) + f(x[1])));
        self.add("sub.f32", &[W, W, W], move |x| bits(f(x[0]) - f(x[1])));
        self.add("mul.f32", &[W, W, W], move |x| bits(f(x[0]) * f(x[1])));
        self.add("setp.le.f32", &[P, W, W], move |x| (f(x[0]) <= f(x[1])).into());
    }
}

pub fn all() -> Vec<Form> {
    let mut forms = Forms::default();
    for bits in [16, 32, 64] {
        forms.arithmetic(Type { bits, signed: false });
        forms.arithmetic(Type { bits, signed: true });
    }
    for bits in [1, 16, 32, 64] {
        forms.logic(Type { bits, signed: false });
    }
    forms.floats();
    forms.add("shf.l.wrap.b32", &[W, W, W, W], |x| (x[1] << 32 | x[0]) << (x[2] % 32) >> 32);
    forms.add("shf.r.clamp.b32", &[W, W, W, W], |x| (x[1] << 32 | x[0]) >> x[2].min(32));
    forms.add("popc.b32", &[W, W], |x| x[0].count_ones().into());
    forms.0
}
