//! Turns a kernel's PTX into operations on words and flags.
//!
//! To add an instruction, give it a row in [`Lowering::instruction`] and a method that takes its
//! modifiers, reads its operands and writes its result. A modifier or operand that the method did
//! not take is an error.

mod approximate;
mod asynchronous;
mod atomic;
mod barrier;
mod bits;
mod builder;
mod call;
mod compare;
mod control;
mod convert;
mod divide;
mod double;
mod float;
mod fragments;
mod fuse;
mod half;
mod integer;
mod linkage;
mod matrix;
mod memory;
mod mma;
mod modifiers;
mod number;
mod operands;
mod plan;
mod quotient;
mod real;
mod root;
mod routine;
mod sources;
mod special;
mod surface;
mod symbols;
mod texture;
mod video;
mod volta;
mod warp;

use builder::Builder;
use heddle_isa::SourceError;
use modifiers::Modifiers;
use routine::Context;
pub use routine::{Program, Routine, lower, reaches};
pub use symbols::{Common, Places};

use crate::ir::{Operand, Value};
use crate::limits;
use crate::ptx::{Expression, Statement};

type Lowered<T = ()> = Result<T, SourceError>;

/// The lowering of one statement.
struct Lowering<'a, 'c> {
    context: &'c mut Context<'a>,
    code: &'a Builder,
    statement: &'a Statement,
    index: usize,
    modifiers: Modifiers<'a>,
    /// How many operands the instruction has looked for.
    operands_used: usize,
    /// Results, which reach their registers once every source has been read.
    writes: Vec<(Value, Operand)>,
}

impl<'a> Lowering<'a, '_> {
    fn error(&self, message: impl Into<String>) -> SourceError {
        self.statement.position.error(message)
    }

    /// Counts `more` toward the kernel's size.
    fn count(&mut self, more: usize) -> Lowered {
        self.context.symbols.common.size += more;
        let (limit, what) = if self.context.symbols.common.size > limits::STATEMENTS {
            (limits::STATEMENTS, "instructions")
        } else if self.code.operations() > limits::OPERATIONS {
            (limits::OPERATIONS, "operations once its instructions are expanded")
        } else {
            return Ok(());
        };
        Err(self.error(format!("the kernel is too large: it may have at most {limit} {what}")))
    }

    fn operand(&mut self, index: usize) -> Lowered<&'a Expression> {
        self.operands_used = self.operands_used.max(index + 1);
        let missing = || self.error(format!("`{}` needs more operands", self.statement.name));
        self.statement.operands.get(index).ok_or_else(missing)
    }

    /// Fails if the instruction has left a modifier or an operand.
    fn finish(&self) -> Lowered {
        self.modifiers.finish()?;
        if self.statement.operands.len() > self.operands_used {
            let (name, count) = (&self.statement.name, self.operands_used);
            return Err(self.error(format!("`{name}` takes {count} operands")));
        }
        Ok(())
    }

    fn instruction(&mut self) -> Lowered {
        let opcode = self.modifiers.opcode;
        let float = self.modifiers.has_float_type();
        match opcode {
            "add" | "sub" | "mul" | "mad" | "fma" if float => self.float_arithmetic(),
            "min" | "max" if float => self.float_extreme(),
            "abs" | "neg" if float => self.float_sign(),
            "div" if float => self.float_divide(),
            "rcp" => self.float_divide(),
            "sqrt" => self.square_root(),
            "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => self.approximate(),
            "copysign" => self.copy_sign(),
            "testp" => self.classify(),

            "add" | "sub" | "addc" | "subc" => self.add(),
            "mul" | "mad" | "madc" => self.multiply(),
            "mul24" | "mad24" => self.multiply_24(),
            "div" | "rem" => self.divide(),
            "min" | "max" => self.extreme(),
            "abs" | "neg" => self.sign(),
            "sad" => self.absolute_difference(),
            "dp4a" | "dp2a" => self.dot_product(),

            "and" | "or" | "xor" | "not" | "cnot" => self.logic(),
            "lop3" => self.truth_table(),
            "shl" | "shr" => self.shift(),
            "shf" => self.funnel_shift(),
            "popc" | "clz" | "brev" => self.whole_word(),
            "bfind" => self.find_top_bit(),
            "fns" => self.find_nth_bit(),
            "bfe" => self.extract_field(),
            "bfi" => self.insert_field(),
            "bmsk" | "szext" => self.mask(),
            "prmt" => self.permute(),
            "custom0" | "custom1" | "custom2" | "custom3" => self.custom(),

            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => {
                self.video()
            }
            "vmad" => self.video_multiply(),
            "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" | "vadd4"
            | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => self.video_lanes(),

            "set" | "setp" => self.set(),
            "selp" | "slct" => self.select(),
            "mov" => self.mov(),
            "cvt" => self.convert(),

            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "cvta" => self.convert_address(),
            "isspacep" => self.test_space(),
            "prefetch" | "prefetchu" => self.prefetch(),
            "createpolicy" => self.cache_policy(),
            "cp" => self.copy_asynchronously(),

            "ldmatrix" => self.load_matrices(),
            "movmatrix" => self.transpose_matrix(),
            "mma" => self.multiply_matrices(),
            "wmma" => self.with_fragments(),

            "bra" => self.branch(),
            "brx" => self.indexed_branch(),
            "ret" | "exit" | "trap" => self.stop(),
            "bar" | "barrier" => self.barrier(),
            "mbarrier" => self.barrier_in_memory(),
            "membar" | "fence" => self.fence(),
            "brkpt" => self.breakpoint(),
            "nanosleep" => self.sleep(),
            "call" => self.call(),
            "alloca" | "stacksave" | "stackrestore" => self.allocate(),

            "shfl" => self.shuffle(),
            "vote" => self.vote(),
            "match" => self.match_values(),
            "redux" => self.reduce(),
            "activemask" => self.active_mask(),

            "atom" | "red" => self.atomic(),
            "tex" => self.sample(),
            "tld4" => self.gather(),
            "suld" | "sust" => self.surface(),
            _ => {
                Err(self.error(format!("`{}` is not a supported instruction", self.statement.name)))
            }
        }
    }
}
