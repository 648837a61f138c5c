//! The syntax of PTX. Nothing here knows what an instruction means, so any instruction parses.

mod declaration;
mod expression;
mod function;
mod lexer;
mod link;
mod names;
mod parser;
mod section;
mod types;

use std::collections::HashMap;

use heddle_isa::{InlinedLine, SourceError};
pub use link::link;
pub use names::Meaning;
pub use parser::{parse, parse_from_line};
pub use section::Section;
pub use types::{Kind, StateSpace, Type};

/// A place in the text, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub fn error(self, message: impl Into<String>) -> SourceError {
        SourceError { line: self.line, column: self.column, message: message.into() }
    }
}

/// A whole file.
#[derive(Debug, Default)]
pub struct Unit {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    /// What each name at the top level stands for.
    pub names: HashMap<String, Item>,
    /// Whether `.target` says `debug`, for which ptxas does not optimise.
    pub is_debug: bool,
    /// Whether ptxas may unroll no loop of the file.
    pub keeps_loops: bool,
    /// The paths that `.loc` refers to.
    pub files: HashMap<u32, String>,
    /// What each `.loc` has said, with the file numbers of the PTX.
    pub lines: Vec<InlinedLine>,
    /// By name, without the dot.
    pub sections: HashMap<String, Section>,
}

impl Unit {
    /// Adds to an error in a statement the line of source that the statement came from.
    pub fn locate(&self, mut error: SourceError) -> SourceError {
        let position = Position { line: error.line, column: error.column };
        let mut statements = self.functions.iter().flat_map(|function| &function.statements);
        let source = statements.find(|it| it.position == position).and_then(|it| it.source);
        if let Some(Source { place: (file, line), .. }) = source
            && let Some(path) = self.files.get(&file)
        {
            error.message += &format!("\n  at {path}:{line}");
        }
        error
    }
}

/// An index into [`Unit::variables`] or [`Unit::functions`].
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Variable(usize),
    Function(usize),
}

/// A register, parameter or variable in memory.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub position: Position,
    pub space: StateSpace,
    pub ty: Type,
    /// 1 unless it is a vector.
    pub lanes: u32,
    pub alignment: u64,
    pub bytes: u64,
    /// The `N` of `name<N>`.
    pub range: Option<u32>,
    pub external: bool,
    /// Initial values, each with its index among the scalars of the variable.
    pub initial: Vec<(u64, Expression)>,
}

impl Variable {
    /// The words that it takes as an argument.
    pub fn words(&self) -> usize {
        self.bytes.div_ceil(4) as usize
    }

    /// Whether it is one number of at most 64 bits.
    pub fn is_scalar(&self) -> bool {
        (8..=64).contains(&self.ty.bits) && self.bytes == u64::from(self.ty.bytes())
    }

    /// Fails unless it can be a parameter or a result of a function.
    pub fn check_passable(&self) -> Result<(), SourceError> {
        match self.space {
            StateSpace::Parameter if self.ty != Type::PREDICATE => Ok(()),
            StateSpace::Register if self.is_scalar() => Ok(()),
            _ => Err(self
                .position
                .error(format!("`{}` must be a `.param`, or a `.reg` of 8 to 64 bits", self.name))),
        }
    }
}

/// What a function takes and gives.
#[derive(Debug, Default)]
pub struct Signature {
    pub parameters: Vec<Variable>,
    pub results: Vec<Variable>,
}

impl Signature {
    pub fn parameter_words(&self) -> usize {
        self.parameters.iter().map(Variable::words).sum()
    }

    /// Whether a call that is written for one suits the other.
    pub fn matches(&self, other: &Self) -> bool {
        let alike = |a: &[Variable], b: &[Variable]| {
            a.iter().map(Variable::words).eq(b.iter().map(Variable::words))
        };
        alike(&self.parameters, &other.parameters) && alike(&self.results, &other.results)
    }
}

/// What the compiler knows of the functions of one of its own [libraries](crate::library).
#[derive(Clone, Copy, Debug)]
pub struct Library {
    /// Whether a loop that calls them may be waiting for another thread.
    pub polls: bool,
}

/// A kernel or a device function.
#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub position: Position,
    pub is_kernel: bool,
    /// Whether it has a body.
    pub is_defined: bool,
    pub library: Option<Library>,
    pub signature: Signature,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub max_registers: Option<u32>,
    /// How many blocks of `max_threads` an SM should hold; 0 if it does not say.
    pub min_blocks: u32,
    /// Why it cannot be compiled, if a directive is not supported. The file's other kernels still can.
    pub refusal: Option<SourceError>,
    /// Whether ptxas may unroll none of its loops.
    pub keeps_loops: bool,
    /// In order, the statements that follow a `.pragma "nounroll"`.
    pub kept_loops: Vec<usize>,
    /// The first holds the parameters, and the second is the body.
    pub scopes: Vec<Scope>,
    pub statements: Vec<Statement>,
}

/// The names declared between one pair of braces.
#[derive(Debug, Default)]
pub struct Scope {
    pub parent: Option<usize>,
    pub names: HashMap<String, Binding>,
    /// The declarations of the form `name<N>`, by `name`.
    pub ranges: HashMap<String, Binding>,
}

/// What a name inside a function stands for.
#[derive(Debug)]
pub enum Binding {
    /// It can be used from statement `from` on.
    Variable { variable: Variable, from: usize },
    /// The index of the statement that follows.
    Label(usize),
    /// The labels of a `.branchtargets`.
    BranchTargets(Vec<String>),
    /// The functions of a `.calltargets`.
    CallTargets(Vec<String>),
    /// A `.callprototype`.
    Prototype(Signature),
}

/// Where in the source a statement came from.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    /// The file number and line: the innermost of its chain of calls that is in the kernel's own file.
    pub place: (u32, u32),
    /// The innermost line in any file: an index into [`Unit::lines`].
    pub line: u32,
}

/// One instruction.
#[derive(Debug)]
pub struct Statement {
    pub position: Position,
    pub source: Option<Source>,
    pub scope: usize,
    pub guard: Option<Expression>,
    /// The opcode and its modifiers, as in `ld.global.f32`.
    pub name: String,
    pub operands: Vec<Expression>,
}

impl Statement {
    pub fn opcode(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

/// An operand or initial value, with its constant arithmetic done.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Integer {
        bits: u64,
        unsigned: bool,
    },
    Double(f64),
    /// The bits of a `0f` literal.
    Single(u32),
    /// `name`, `name.selector` or `name + offset`.
    Name {
        name: String,
        selector: Option<String>,
        offset: i64,
    },
    /// `name[index]`.
    Element {
        name: String,
        index: Box<Expression>,
    },
    /// `generic(name) + offset`.
    Generic {
        name: String,
        offset: i64,
    },
    /// `0xff00(pointer)`: one byte of an address.
    Byte {
        index: u32,
        of: Box<Expression>,
    },
    /// `!name`.
    Not(Box<Expression>),
    /// `-name`.
    Negated(Box<Expression>),
    /// `d|p`.
    Pair(Box<[Expression; 2]>),
    /// `{a, b}`.
    Vector(Vec<Expression>),
    /// `[a]`, or a texture and its coordinates.
    Address(Vec<Expression>),
    /// `(a, b)`: the arguments of a call.
    List(Vec<Expression>),
}

impl Expression {
    /// The bits of a literal as a value of type `ty`, if it can be one.
    pub fn literal(&self, ty: Type) -> Option<u64> {
        let floats = matches!(ty.kind, Kind::Float | Kind::Bits);
        match (self, ty.bits) {
            (&Self::Integer { bits, .. }, _) if ty.kind != Kind::Float => Some(bits),
            (&Self::Integer { bits, .. }, 32) => Some((bits as i64 as f32).to_bits().into()),
            (&Self::Integer { bits, .. }, 64) => Some((bits as i64 as f64).to_bits()),
            (&Self::Single(bits), 32) if floats => Some(bits.into()),
            (&Self::Single(bits), 64) if floats => Some(f64::from(f32::from_bits(bits)).to_bits()),
            (&Self::Double(value), 32) if floats => Some((value as f32).to_bits().into()),
            (&Self::Double(value), 64) if floats => Some(value.to_bits()),
            _ => None,
        }
    }
}
