//! A circuit as plain data, which owes nothing to the netlist or its simplifications.

use std::rc::Rc;

use heddle_hdl::Collision;
use num_bigint::BigUint;

/// A position in `Circuit::values`.
pub type Id = usize;

#[derive(Default)]
pub struct Circuit {
    pub inputs: Vec<usize>,
    /// Each comes after its operands.
    pub values: Vec<Value>,
    pub registers: Vec<Register>,
    pub memories: Vec<Memory>,
    pub outputs: Vec<Id>,
}

pub struct Value {
    pub kind: Kind,
    pub width: usize,
    pub operands: Vec<Id>,
}

#[derive(Clone)]
pub enum Kind {
    Constant(BigUint),
    Input(usize),
    Register(usize),
    ClockedRead {
        memory: usize,
        port: usize,
    },
    AsyncRead(usize),
    /// An instance's outputs, packed.
    Child(Rc<Circuit>),
    Slice(usize),
    ShiftLeftBy(usize),
    ShiftRightBy(usize),
    ShiftRightSignedBy(usize),
    Forward,
    /// The operand, held by a variable and given labels.
    Named,
    Not,
    Negate,
    Reverse,
    And,
    Or,
    Xor,
    Add,
    Subtract,
    Multiply,
    WholeProduct,
    WholeProductSigned,
    AddWithCarry,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    LessOrEqual,
    Greater,
    Less,
    LessSigned,
    GreaterSigned,
    Any,
    All,
    Parity,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    BitAt,
    Select,
    Choose,
    Gate,
    Pack,
    Repeat,
    Resize,
    SignExtend,
}

pub struct Register {
    pub width: usize,
    pub reset: Option<BigUint>,
    /// Enables and next values.
    pub loads: Vec<[Id; 2]>,
}

pub struct Memory {
    pub depth: usize,
    pub width: usize,
    pub collision: Collision,
    pub contents: Option<Vec<u64>>,
    /// The enable, address, data and mask.
    pub write: Option<[Id; 4]>,
    /// Enables and addresses.
    pub reads: Vec<[Id; 2]>,
}
