//! The instruction table. The encoder, the hardware decoder, the assembler, the disassembler and
//! the reference page all read it.

use crate::field::{
    ARRIVE, ATOMIC, CHANNELS, COMBINE, COMPARE, COMPONENT, COORDINATES, FLUSH, HIGH, LEFT, PRODUCT,
    ROUNDING, SATURATE, SHORT, SHUFFLE, SIGNED, SIZE, SPACE, Span, VOLATILE, VOTE, WIDE, WRAP,
};

/// The part of the SM that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The integer lanes, which also compare and select floats.
    Integer,
    /// The FP32 fused multiply-add lanes.
    Float,
    /// The fewer lanes that convert and count bits.
    Convert,
    /// The load/store unit.
    Memory,
    /// The divergence unit.
    Control,
    /// The FP64 lanes, which a configuration may leave out.
    Double,
    /// The special-function lanes, which a configuration may leave out.
    Special,
    /// What lets the threads of a warp see each other's values.
    Warp,
    /// The load/store unit's atomic operations, which a configuration may leave out.
    Atomic,
    /// The texture unit, which a configuration may leave out.
    Texture,
    /// Lanes for a user's own instructions, which a configuration may add.
    Custom,
    /// The tensor unit, which a configuration may add.
    Tensor,
}

impl Unit {
    /// Whether its instructions go through the load/store unit.
    pub fn accesses_memory(self) -> bool {
        matches!(self, Self::Memory | Self::Atomic | Self::Texture)
    }
}

/// How the 20 bits of an immediate `b` become 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Immediate {
    /// They are sign-extended.
    Integer,
    /// They are the upper bits, with zeros below.
    Float,
    /// As `Float`, and those 32 are the upper word of an FP64 number. So is a constant.
    Double,
}

/// One operand, as assembly writes it. Each names its field in [`crate::field`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// Writes `D`; in a load, as many registers as `SIZE` says.
    D,
    /// Reads `A`.
    A,
    /// Reads an [`crate::Operand`].
    B(Immediate),
    /// Reads `C`; in a store, as many registers as `SIZE` says.
    C,
    /// Writes `PD`.
    Pd,
    /// Writes `PD`. Left out when it is `pt`.
    CarryOut,
    /// Reads `PS`.
    Ps,
    /// Reads `PS`. Left out when it is `pt`.
    OptionalPs,
    /// Reads `PS`. Left out when it is `!pt`.
    CarryIn,
    /// Reads `PQ`.
    Pq,
    /// `[a + offset]`: reads `A`, and adds the signed `B_IMMEDIATE` modulo 2^32.
    Address,
    /// `WORD`.
    Word,
    /// `SHIFT`.
    Shift,
    /// `TRUTH_TABLE`.
    TruthTable,
    /// `SPECIAL`.
    Special,
    /// `TARGET`.
    Target,
    /// `BARRIER`.
    Barrier,
}

/// One row of the table.
#[derive(Debug)]
pub struct Spec {
    /// The assembly name.
    pub mnemonic: &'static str,
    /// Where it executes.
    pub unit: Unit,
    /// Its operands, in assembly order.
    pub slots: &'static [Slot],
    /// Its suffixes, in assembly order.
    pub modifiers: &'static [Span],
    /// What it does.
    pub summary: &'static str,
}

impl Spec {
    /// How an immediate `b` is read, if there is a `b`.
    pub fn immediate(&self) -> Option<Immediate> {
        self.slots.iter().find_map(|slot| match slot {
            Slot::B(immediate) => Some(*immediate),
            _ => None,
        })
    }

    /// Whether the third source may be the constant.
    pub fn swaps(&self) -> bool {
        self.immediate().is_some() && self.slots.contains(&Slot::C) && self.unit != Unit::Tensor
    }

    /// How many sources, from the first, take `-x` and `|x|`.
    pub fn signed_sources(&self) -> usize {
        match self.slots {
            [_, Slot::A, Slot::B(Immediate::Float | Immediate::Double), Slot::C] => 3,
            [_, Slot::A, Slot::B(Immediate::Float | Immediate::Double), ..] => 2,
            _ => 0,
        }
    }
}

impl Opcode {
    /// The instructions of [`Unit::Custom`]. The low bits of each one's encoding are its number.
    pub const CUSTOM: [Self; 4] = [Self::Custom0, Self::Custom1, Self::Custom2, Self::Custom3];

    /// Whether `d` is a pair of registers, lower word first, from an even one.
    pub fn writes_pair(self) -> bool {
        self.spec().unit == Unit::Double && !matches!(self, Self::D2f | Self::D2i | Self::Dsetp)
    }

    /// Whether every source register is a pair.
    pub fn reads_pairs(self) -> bool {
        self.spec().unit == Unit::Double && !matches!(self, Self::F2d | Self::I2d)
    }
}

const B: Slot = Slot::B(Immediate::Integer);
const FLOAT_B: Slot = Slot::B(Immediate::Float);
const DOUBLE_B: Slot = Slot::B(Immediate::Double);

macro_rules! instructions {
    ($($code:literal $name:ident $mnemonic:literal $unit:ident
        [$($slot:expr),*] [$($modifier:ident),*] $summary:literal;)*) => {
        /// Which instruction a word is. Encodings never change, and 0 is never legal.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode {
            $(#[doc = $summary] $name = $code,)*
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &'static [Self] = &[$(Self::$name),*];

            /// The opcode with this encoding.
            pub fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// Its row of the table.
            pub fn spec(self) -> &'static Spec {
                use Slot::{
                    A, Address, Barrier, C, CarryIn, CarryOut, D, OptionalPs, Pd, Pq, Ps, Shift,
                    Special, Target, TruthTable, Word,
                };
                match self {
                    $(Self::$name => &Spec {
                        mnemonic: $mnemonic,
                        unit: Unit::$unit,
                        slots: &[$($slot),*],
                        modifiers: &[$($modifier.span),*],
                        summary: $summary,
                    },)*
                }
            }
        }
    };
}

instructions! {
    0x01 Mov "mov" Integer [D, B] [] "`d = b`.";
    0x02 Movi "movi" Integer [D, Word] [] "`d = word`.";
    0x03 S2r "s2r" Integer [D, Special] [] "Reads a special register.";
    0x04 Sel "sel" Integer [D, A, B, Ps] [] "`d = ps ? a : b`.";
    0x05 Iadd "iadd" Integer [D, CarryOut, A, B, CarryIn] [] "`d = a + b + ps`; `pd` is the carry.";
    0x06 Isub "isub" Integer [D, CarryOut, A, B, CarryIn] [] "`d = a - b - ps`; `pd` is the borrow.";
    0x07 Irsub "irsub" Integer [D, CarryOut, A, B, CarryIn] []
        "`d = b - a - ps`; `pd` is the borrow.";
    0x08 Iscadd "iscadd" Integer [D, A, B, Shift] [] "`d = (a << shift) + b`.";
    0x09 Imad "imad" Integer [D, CarryOut, A, B, C, CarryIn] [HIGH, SIGNED]
        "`d` = the low or high word of `a * b`, plus `c + ps`; `pd` is the carry of that sum.";
    0x0a Imin "imin" Integer [D, A, B] [SIGNED] "The lesser integer.";
    0x0b Imax "imax" Integer [D, A, B] [SIGNED] "The greater integer.";
    0x0c Lop3 "lop3" Integer [D, A, B, C, TruthTable] [] "Any bitwise function of `a`, `b` and `c`.";
    0x0d Shl "shl" Integer [D, A, B] [] "`d = a << min(b, 32)`, with `b` unsigned.";
    0x0e Shr "shr" Integer [D, A, B] [SIGNED] "`d = a >> min(b, 32)`, with `b` unsigned.";
    0x0f Shf "shf" Integer [D, A, B, C] [LEFT, WRAP]
        "Shifts the 64 bits `c:a` by `b`, and keeps the low word, or the high one after `.left`.";
    0x10 Isetp "isetp" Integer [Pd, A, B, OptionalPs] [COMPARE, SIGNED, COMBINE]
        "Compares integers, and combines the result with `ps`.";
    0x11 Psetp "psetp" Integer [Pd, Pq, OptionalPs] [COMBINE] "Combines `pq` with `ps`.";
    0x12 Fsetp "fsetp" Integer [Pd, A, FLOAT_B, OptionalPs] [COMPARE, FLUSH, COMBINE]
        "Compares floats, and combines the result with `ps`.";
    0x13 Fmin "fmin" Integer [D, A, FLOAT_B] [FLUSH]
        "The lesser float, with -0 below +0. A NaN gives the other source; two give `0x7fffffff`.";
    0x14 Fmax "fmax" Integer [D, A, FLOAT_B] [FLUSH] "The greater float, as `fmin`.";
    0x15 Nop "nop" Integer [] [] "Nothing.";
    0x16 Adr "adr" Integer [D, Target] [] "`d = target`: a return address or a function, for `brx`.";

    0x20 Fadd "fadd" Float [D, A, FLOAT_B] [ROUNDING, FLUSH, SATURATE]
        "`d = a + b`. Every NaN result is `0x7fffffff`.";
    0x21 Fmul "fmul" Float [D, A, FLOAT_B] [ROUNDING, FLUSH, SATURATE] "`d = a * b`.";
    0x22 Ffma "ffma" Float [D, A, FLOAT_B, C] [ROUNDING, FLUSH, SATURATE]
        "`d = a * b + c`, rounded once.";

    0x28 Rcp "rcp" Special [D, FLOAT_B] [] "`1 / b`, within 1 ulp. In these lanes subnormals are zeros, and NaN is `0x7fffffff`.";
    0x29 Rsq "rsq" Special [D, FLOAT_B] [] "`1 / sqrt(b)`, with a relative error below 2^-23.";
    0x2a Ex2 "ex2" Special [D, FLOAT_B] [] "`2^b`, within 2 ulp.";
    0x2b Lg2 "lg2" Special [D, FLOAT_B] [] "`log2(b)`, within 2^-22, or beyond 1 with that relative error.";
    0x2c Sin "sin" Special [D, FLOAT_B] [] "The sine of `b` whole turns, within 2^-22.";
    0x2d Cos "cos" Special [D, FLOAT_B] [] "The cosine of `b` whole turns, within 2^-22.";
    0x2e Sqrt "sqrt" Special [D, FLOAT_B] [] "The square root, with a relative error below 2^-23: the same bits as NVIDIA's `sqrt.approx.ftz.f32`.";

    0x30 I2f "i2f" Convert [D, B] [SIGNED, ROUNDING] "Integer to FP32.";
    0x31 F2i "f2i" Convert [D, FLOAT_B] [SIGNED, ROUNDING, FLUSH]
        "FP32 to the integer in range nearest its rounded value. NaN gives 0.";
    0x32 Frnd "frnd" Convert [D, FLOAT_B] [ROUNDING, FLUSH]
        "Rounds FP32 to a whole number, and keeps its sign. NaN gives `0x7fffffff`.";
    0x33 F2h "f2h" Convert [D, FLOAT_B] [ROUNDING, FLUSH]
        "FP32 to FP16, with zeros above. NaN gives `0x7fff`.";
    0x34 H2f "h2f" Convert [D, B] [] "The FP16 in the low half to FP32. NaN gives `0x7fffffff`.";
    0x35 Popc "popc" Convert [D, B] [] "Counts ones.";
    0x36 Clz "clz" Convert [D, B] [] "Counts leading zeros.";
    0x37 Brev "brev" Convert [D, B] [] "Reverses the bits.";
    0x38 Prmt "prmt" Convert [D, A, B, C] []
        "Nibble n of `b` picks byte n from the eight of `c:a`; its top bit spreads that byte's sign.";

    0x3c Custom0 "custom0" Custom [D, A, B, C] []
        "Whatever the module `custom_lane` makes of `a`, `b` and `c`, with a `function` of 0. Heddle's own adds all four.";
    0x3d Custom1 "custom1" Custom [D, A, B, C] [] "The same, with a `function` of 1.";
    0x3e Custom2 "custom2" Custom [D, A, B, C] [] "The same, with 2.";
    0x3f Custom3 "custom3" Custom [D, A, B, C] [] "The same, with 3.";

    0x40 Dadd "dadd" Double [D, A, DOUBLE_B] [ROUNDING]
        "`d = a + b`. In these lanes a NaN result is the first NaN among `b`, `c` and `a`, made quiet and with its own sign; or else `0xfff8000000000000`.";
    0x41 Dmul "dmul" Double [D, A, DOUBLE_B] [ROUNDING] "`d = a * b`.";
    0x42 Dfma "dfma" Double [D, A, DOUBLE_B, C] [ROUNDING] "`d = a * b + c`, rounded once.";
    0x43 Dsetp "dsetp" Double [Pd, A, DOUBLE_B, OptionalPs] [COMPARE, COMBINE]
        "Compares, and combines the result with `ps`.";
    0x44 Dmin "dmin" Double [D, A, DOUBLE_B] []
        "The lesser, with -0 below +0. One NaN gives the other source.";
    0x45 Dmax "dmax" Double [D, A, DOUBLE_B] [] "The greater, as `dmin`.";
    0x46 Drnd "drnd" Double [D, A] [ROUNDING] "Rounds to a whole number, and keeps its sign.";
    0x47 F2d "f2d" Double [D, A] [] "FP32, in one register, to FP64. A NaN keeps its payload.";
    0x48 D2f "d2f" Double [D, A] [ROUNDING]
        "FP64 to FP32, in one register. A NaN keeps the top of its payload.";
    0x49 I2d "i2d" Double [D, A] [SIGNED] "A 32-bit integer, in one register, to FP64.";
    0x4a L2d "l2d" Double [D, A] [SIGNED, ROUNDING] "A 64-bit integer to FP64.";
    0x4b D2i "d2i" Double [D, A] [SIGNED, ROUNDING]
        "FP64 to the nearest 32-bit integer in range, in one register. NaN gives the top bit alone.";
    0x4c D2l "d2l" Double [D, A] [SIGNED, ROUNDING] "FP64 to a 64-bit integer, as `d2i`.";

    0x50 Ld "ld" Memory [D, Address] [SPACE, SIZE, VOLATILE] "Loads.";
    0x51 St "st" Memory [Address, C] [SPACE, SIZE, VOLATILE]
        "Stores. Where threads store to one byte, the highest wins.";
    0x52 Ldc "ldc" Memory [D, Address] [SIZE] "Loads from constant memory at `bank << 16 | offset`.";
    0x53 Fence "fence" Memory [] []
        "Every SM sees this SM's earlier accesses before its later ones, and its later loads find nothing stale.";
    0x54 Atom "atom" Atomic [D, Address, C] [SPACE, ATOMIC, WIDE, VOLATILE]
        "Changes a value in shared or global memory in one step; `d` is what it was. Threads that name one value take turns.";
    0x55 Tex "tex" Texture [D, C] [COORDINATES, CHANNELS]
        "Samples a texture. `c` is four registers: x, y, and the two halves of the handle.";
    0x56 Tex3 "tex3" Texture [D, A, C] [COORDINATES, CHANNELS]
        "The same for a volume or for layers, where `a` is z.";
    0x57 Tld4 "tld4" Texture [D, C] [COMPONENT, FLUSH]
        "Gathers one channel of the four texels that a filter would blend, from the lower left round to the upper left.";

    0x60 Shfl "shfl" Warp [D, CarryOut, A, B, C] [SHUFFLE]
        "`d` = the `a` of the thread that `b` and `c` name, or 0 if it does not execute; `pd` is whether it is in range.";
    0x61 Vote "vote" Warp [D, Pd, Ps] [VOTE]
        "`d` = the set of the executing threads in which `ps` holds; `pd` is their verdict.";

    0x68 Mma "mma" Tensor [D, A, B, C] [PRODUCT, SHORT, SATURATE]
        "`d = a * b + c`, for matrices that lie across the warp. `b` must be registers. A thread that does not execute gives zeros.";

    0x70 Bra "bra" Control [Target] [] "Branches.";
    0x71 Exit "exit" Control [] [] "Ends the thread.";
    0x72 Bar "bar" Control [Barrier] []
        "Waits until every thread of the block that has not exited waits at this barrier.";
    0x73 Yield "yield" Control [] []
        "Stands aside until every other runnable thread of the warp has yielded too.";
    0x74 Trap "trap" Control [] [] "Stops the launch with a fault.";
    0x75 Overflow "overflow" Control [] [] "Stops the launch with a stack-overflow fault.";
    0x76 Brx "brx" Control [A] []
        "The executing threads whose `a` is the same as the first one's branch there. The others go on.";
    0x77 Barn "barn" Control [B, CarryIn] [ARRIVE]
        "Waits at the barrier that the first executing thread's `b` describes; each thread's `ps` adds to its tally.";
}
