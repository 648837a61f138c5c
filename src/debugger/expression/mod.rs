//! Expressions, for `print`, for conditions and for a waveform's trigger.

mod show;
mod syntax;
mod value;

use std::rc::Rc;

use heddle_isa::abi;
use heddle_isa::debug::{Encoding, Member, Type};
pub use show::Format;
pub use syntax::{Expression, Space};
use value::Number;
pub use value::{Data, Ty, Value};

/// How deep base classes and unions with no name are searched for a member.
const DEEPEST_MEMBER: usize = 4;
const NO_MEMORY: &str = "there is no memory here";

/// What gives names and addresses their meaning.
pub trait World {
    fn look_up(&self, name: &str) -> Result<Value, String>;

    /// So many bytes from a generic address.
    fn read(&self, _address: u32, _count: usize) -> Result<Vec<u8>, String> {
        Err(NO_MEMORY.to_owned())
    }

    /// The upper half of a pointer to the device's memory, and where its `__constant__` variables start.
    fn bases(&self) -> (u32, u32) {
        (0, 0)
    }

    fn types(&self) -> &[Type] {
        &[]
    }
}

impl dyn World + '_ {
    pub fn evaluate(&self, expression: &Expression) -> Result<Value, String> {
        match expression {
            &Expression::Integer(bits) => Ok(match bits {
                ..0x8000_0000 => Value::new(Ty::INT, bits),
                0x8000_0000..0x1_0000_0000 => Value::new(Ty::UNSIGNED, bits),
                _ => Value::new(Ty::Number(Encoding::Unsigned, 8), bits),
            }),
            &Expression::Float(value) => Ok(Number::Float(value).encode((Encoding::Float, 8))),
            Expression::Name(name) => self.look_up(name),
            Expression::Member(record, name) => {
                let record = self.evaluate(record)?;
                let record =
                    if let Ty::Pointer(_) = record.ty { self.follow(&record)? } else { record };
                let found = self.member(&record, name, DEEPEST_MEMBER);
                found.unwrap_or_else(|| Err(format!("there is no member `{name}`")))
            }
            Expression::Unary(operator, operand) => self.unary(operator, self.evaluate(operand)?),
            Expression::Binary(operator @ ("&&" | "||"), operands) => {
                let first = self.holds(&operands[0])?;
                let is_decided = first == (*operator == "||");
                Ok(Value::new(Ty::BOOL, if is_decided { first } else { self.holds(&operands[1])? }))
            }
            Expression::Binary(operator, operands) => {
                self.binary(operator, self.evaluate(&operands[0])?, self.evaluate(&operands[1])?)
            }
            &Expression::Cast { space, number, stars, ref operand } => {
                let (value, _) = self.number(&self.evaluate(operand)?)?;
                let start = match space {
                    _ if stars == 0 => return Ok(value.encode(number)),
                    Space::Generic => 0,
                    Space::Shared => abi::SHARED_WINDOW,
                    Space::Local => abi::LOCAL_WINDOW,
                    Space::Constant => self.bases().1,
                };
                let ty = (0..stars)
                    .fold(Ty::Number(number.0, number.1), |it, _| Ty::Pointer(Rc::new(it)));
                Ok(Value::new(ty, (value.integer() as u64).wrapping_add(start.into())))
            }
        }
    }

    pub fn holds(&self, condition: &Expression) -> Result<bool, String> {
        Ok(self.number(&self.evaluate(condition)?)?.0.is_true())
    }

    /// A variable or a member of this type of the source.
    pub fn declared(&self, id: usize, place: impl FnOnce(Ty) -> Value) -> Result<Value, String> {
        let (ty, is_reference) = Ty::of(id, self.types());
        if is_reference { self.follow(&place(ty)) } else { Ok(place(ty)) }
    }

    /// Those of a value of at most 8 bytes.
    fn bits(&self, value: &Value) -> Result<u64, String> {
        let count = value.ty.bytes().min(8);
        Ok(match value.data {
            Data::Bits(bits) => bits as u64 & !u64::MAX.unbounded_shl(8 * count),
            Data::At(address) => self
                .read(address, count as usize)?
                .iter()
                .rfold(0, |all, &it| all << 8 | u64::from(it)),
        })
    }

    /// A value as a number, and that number's type. An array is its address.
    fn number(&self, value: &Value) -> Result<(Number, (Encoding, u32)), String> {
        let ty = match (&value.ty, value.data) {
            (&Ty::Number(encoding, bytes), _) => (encoding, bytes),
            (Ty::Pointer(_), _) => (Encoding::Unsigned, 8),
            (Ty::Array(..), Data::At(_)) => return self.number(&self.unary("&", value.clone())?),
            (&Ty::Source(id, bytes), _) if matches!(self.types()[id], Type::Enumeration(..)) => {
                (Encoding::Signed, bytes)
            }
            _ => return Err("that is not a number; choose a member or an element of it".to_owned()),
        };
        Ok((Number::decode(self.bits(value)?, ty), ty))
    }

    /// What a pointer points at, or an array's first element.
    pub fn follow(&self, pointer: &Value) -> Result<Value, String> {
        let ty = match &pointer.ty {
            Ty::Pointer(ty) | Ty::Array(ty, _) if **ty == Ty::Unknown => {
                return Err(
                    "the type behind this pointer is not known; cast it, as in `*(int*)p`".into()
                );
            }
            Ty::Pointer(ty) | Ty::Array(ty, _) => Ty::clone(ty),
            _ => Ty::INT,
        };
        let address = self.number(pointer)?.0.integer() as u64;
        if ![0, self.bases().0.into()].contains(&(address >> 32)) {
            return Err(format!("{address:#x} is not an address on the device"));
        }
        Ok(Value { ty, data: Data::At(address as u32) })
    }

    fn members(&self, ty: &Ty) -> &[Member] {
        match ty {
            &Ty::Source(id, _) if let Type::Record(_, _, members) = &self.types()[id] => members,
            _ => &[],
        }
    }

    fn member(&self, record: &Value, name: &str, depth: usize) -> Option<Result<Value, String>> {
        if record.ty == Ty::Index {
            let axis = ["x", "y", "z"].iter().position(|axis| *axis == name)?;
            return Some(Ok(record.part(4 * axis as u32, Ty::UNSIGNED)));
        }
        self.members(&record.ty).iter().find_map(|member| match &*member.name {
            "" => self.member(&self.field(record, member).ok()?, name, depth.checked_sub(1)?),
            own => (own == name).then(|| self.field(record, member)),
        })
    }

    fn field(&self, record: &Value, member: &Member) -> Result<Value, String> {
        let word = self.declared(member.ty, |ty| record.part(member.offset, ty))?;
        let Some(bits) = &member.bits else { return Ok(word) };
        let (number, ty) = self.number(&word)?;
        let top = number.integer().unbounded_shl(128_u32.saturating_sub(bits.end));
        let spare = 128_u32.saturating_sub(bits.len() as u32);
        let signed = (ty.0 == Encoding::Signed).then(|| top.unbounded_shr(spare).cast_unsigned());
        Ok(Value::new(word.ty, signed.unwrap_or(top.cast_unsigned().unbounded_shr(spare))))
    }

    fn unary(&self, operator: &str, value: Value) -> Result<Value, String> {
        match (operator, value.data) {
            ("*", _) => self.follow(&value),
            ("&", Data::At(address)) => {
                let pointer = u64::from(self.bases().0) << 32 | u64::from(address);
                Ok(Value::new(Ty::Pointer(Rc::new(value.ty)), pointer))
            }
            ("&", _) => Err("that is not in memory, so it has no address".to_owned()),
            ("!", _) => Ok(Value::new(Ty::BOOL, !self.number(&value)?.0.is_true())),
            ("-", _) => self.binary("*", value, Value::new(Ty::INT, u32::MAX)),
            _ => self.binary("^", value, Value::new(Ty::INT, u32::MAX)),
        }
    }

    fn binary(&self, operator: &str, left: Value, right: Value) -> Result<Value, String> {
        let (b, right_type) = self.number(&right)?;
        if operator == "@" {
            let length = u32::try_from(b.integer()).ok().filter(|&length| length > 0);
            let (Data::At(_), Some(length)) = (left.data, length) else {
                return Err("`@` takes a value in memory and a count, as in `a[0]@8`".to_owned());
            };
            return Ok(Value { ty: Ty::Array(Rc::new(left.ty), length), ..left });
        }
        let (a, left_type) = self.number(&left)?;
        if let ("+" | "-", Ty::Pointer(element) | Ty::Array(element, _)) = (operator, &left.ty) {
            let (a, b, stride) = (a.integer(), b.integer(), i128::from(element.bytes().max(1)));
            let moved =
                |by: i128| Value::new(Ty::Pointer(element.clone()), (a + by * stride) as u64);
            return Ok(match (operator, &right.ty) {
                ("-", Ty::Pointer(_) | Ty::Array(..)) => {
                    Number::Integer((a - b) / stride).encode((Encoding::Signed, 8))
                }
                ("-", _) => moved(-b),
                _ => moved(b),
            });
        }
        arithmetic(operator, [a, b], common_type(operator, left_type, right_type))
    }
}

/// The type in which C would work on these two.
fn common_type(operator: &str, left: (Encoding, u32), right: (Encoding, u32)) -> (Encoding, u32) {
    let promote = |ty: (Encoding, u32)| match ty {
        (Encoding::Float, bytes) => (Encoding::Float, bytes.max(4)),
        (_, ..4) => (Encoding::Signed, 4),
        _ => ty,
    };
    let rank = |&(encoding, bytes): &_| {
        (encoding == Encoding::Float, bytes, encoding == Encoding::Unsigned)
    };
    let right = if matches!(operator, "<<" | ">>") { left } else { right };
    std::cmp::max_by_key(promote(left), promote(right), rank)
}

fn arithmetic(operator: &str, operands: [Number; 2], ty: (Encoding, u32)) -> Result<Value, String> {
    let [a, b] = operands.map(|it| match ty.0 {
        Encoding::Float => Number::Float(it.float()),
        _ => Number::decode(it.integer() as u64, ty),
    });
    let truth = |holds: bool| Ok(Value::new(Ty::BOOL, holds));
    let result = match (operator, a, b) {
        ("==", ..) => return truth(a == b),
        ("!=", ..) => return truth(a != b),
        ("<", ..) => return truth(a < b),
        (">", ..) => return truth(a > b),
        ("<=", ..) => return truth(a <= b),
        (">=", ..) => return truth(a >= b),
        (_, Number::Integer(a), Number::Integer(b)) => Number::Integer(match operator {
            "/" | "%" if b == 0 => return Err("that divides by zero".to_owned()),
            "+" => a + b,
            "-" => a - b,
            "*" => a.wrapping_mul(b),
            "/" => a / b,
            "%" => a % b,
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "<<" => a.unbounded_shl(b as u32),
            _ => a.unbounded_shr(b as u32),
        }),
        ("+", ..) => Number::Float(a.float() + b.float()),
        ("-", ..) => Number::Float(a.float() - b.float()),
        ("*", ..) => Number::Float(a.float() * b.float()),
        ("/", ..) => Number::Float(a.float() / b.float()),
        _ => return Err(format!("`{operator}` takes whole numbers")),
    };
    Ok(result.encode(ty))
}
