//! Lowers a function only to learn which products reach which sums, in which of ptxas's blocks.
//!
//! Plain arithmetic is lowered as ever, so that the optimiser follows copies, decides known branches
//! and removes dead code, as ptxas has done by the time that it fuses. Every other statement becomes
//! one marker that reads and writes its registers. No call is inlined and no block size is known.

use std::rc::Rc;

use heddle_isa::field::Combine;

use super::{Fusions, rule};
use crate::ir::{Class, Effect, Link, Operand, Operation};
use crate::lower::builder::Builder;
use crate::lower::linkage::Linkage;
use crate::lower::routine::Context;
use crate::lower::symbols::{Common, Symbols};
use crate::lower::{Lowered, Lowering};
use crate::ptx::{Expression, Function, Meaning, StateSpace, Statement, Type};
use crate::{flow, optimise, ssa};

/// The instructions that only compute, and that lower to no branch.
const PLAIN: &[&str] = &[
    "add", "sub", "addc", "subc", "mul", "mad", "madc", "fma", "mul24", "mad24", "min", "max",
    "abs", "neg", "copysign", "testp", "sad", "dp4a", "dp2a", "and", "or", "xor", "not", "cnot",
    "lop3", "shl", "shr", "shf", "popc", "clz", "brev", "bfe", "bfi", "bmsk", "szext", "prmt",
    "set", "setp", "selp", "slct", "mov", "cvt",
];
/// The other instructions that only compute.
const INTRICATE: &[&str] = &[
    "div", "rem", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "bfind", "fns",
    "cvta", "isspacep", "custom0", "custom1", "custom2", "custom3",
];
const CONTROL: &[&str] = &["bra", "brx", "ret", "exit", "trap"];

/// What a marker stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A `mul` that names no rounding.
    Product(Form),
    /// A `mul.rn`, which is never fused, but which ptxas drops if a factor is 1.
    RoundedProduct(Form),
    /// An `add` or `sub` that names no rounding.
    Sum {
        form: Form,
        subtracts: bool,
    },
    Negation(Form),
    Magnitude(Form),
    /// Something that ptxas expands into branches or a call, so that its block ends there.
    Boundary,
    /// A load of a kernel's parameter, or from constant memory.
    ConstantLoad,
    /// Says that the loop around it is not to be unrolled.
    Rolled,
    Other,
}

/// A floating-point statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    pub statement: usize,
    pub ty: Type,
    pub flushes: bool,
}

fn role(index: usize, statement: &Statement) -> Role {
    let words: Vec<&str> = statement.name.split('.').skip(1).filter(|&it| it != "ftz").collect();
    let flushes = statement.name.contains(".ftz");
    let is_float =
        |&ty: &Type| [Type::F32, Type::F64].contains(&ty) || crate::lower::half::is_half(ty);
    let ty = words.iter().find_map(|word| Type::named(word).filter(is_float));
    let form = ty.map(|ty| Form { statement: index, ty, flushes });
    let has = |word| words.contains(&word);
    match (statement.opcode(), form, words.len()) {
        ("mul", Some(form), 1) => Role::Product(form),
        ("mul", Some(form), 2) if has("rn") => Role::RoundedProduct(form),
        ("add" | "sub", Some(form), count) if count == 1 + usize::from(has("sat")) => {
            Role::Sum { form, subtracts: statement.opcode() == "sub" }
        }
        ("neg", Some(form), 1) => Role::Negation(form),
        ("abs", Some(form), 1) => Role::Magnitude(form),
        ("div" | "rcp" | "sqrt", Some(_), _) if !has("approx") && !has("full") => Role::Boundary,
        ("div" | "rem", None, _) if !has("u32") => Role::Boundary,
        ("rsqrt", ..) if has("f64") && !flushes => Role::Boundary,
        ("bfind", ..) if has("s64") || has("u64") => Role::Boundary,
        ("call" | "membar" | "fence", ..) => Role::Boundary,
        _ => Role::Other,
    }
}

/// The pairs that ptxas fuses in the function that `context` is about to lower.
pub fn survey<'a>(context: &Context<'a>) -> Lowered<Fusions<'a>> {
    let function = context.symbols.function();
    let roles = || function.statements.iter().map(|statement| role(0, statement));
    let mut fusions = Fusions::default();
    if roles().any(|it| matches!(it, Role::Product(_)))
        && roles().any(|it| matches!(it, Role::Sum { .. }))
    {
        let (mut code, roles) = outline(context, function)?;
        flow::tidy(&mut code)?;
        ssa::construct(&mut code)?;
        optimise::clean(&mut code)?;
        optimise::optimise(&mut code)?;
        let unrolls = !context.symbols.unit.keeps_loops && !function.keeps_loops;
        for (sum, fusion) in rule::choose(&code, &roles, unrolls) {
            let copies = || [(); 2].map(|()| context.code.variable(sum.ty));
            fusions.factors.entry(fusion.product).or_insert_with(copies);
            fusions.sums.insert(sum.statement, fusion);
        }
    }
    Ok(fusions)
}

/// The function with its markers, and the role of each.
fn outline(real: &Context, function: &Function) -> Lowered<(crate::ir::Function, Vec<Role>)> {
    let code = Builder::new(real.code.location(), Rc::new(Linkage::new(0, 0, 0)));
    let mut common = Common::default();
    let (unit, layout) = (real.symbols.unit, real.symbols.layout);
    let symbols = Symbols::new(unit, layout, function, &code, &mut common);
    let mut context = real.surveying(&code, symbols);

    let (body, words) = (code.add_block(), function.signature.parameter_words());
    let mut entry = context.marker(Role::Other, &[]);
    entry.results = (0..words).map(|_| code.create(Class::Word)).collect();
    let arguments: Vec<Operand> = entry.results.iter().map(|&word| word.into()).collect();
    code.push(entry);
    code.jump(body);
    code.enter(body);
    let results = context.function(&arguments)?;
    if !results.is_empty() {
        code.push(Operation { effect: Effect::Pinned, ..context.marker(Role::Other, &results) });
    }
    let roles = context.roles.unwrap_or_default();
    Ok((code.finish(), roles))
}

impl Context<'_> {
    /// The optimiser removes a marker if nothing reads it, but never merges or moves one.
    fn marker(&mut self, role: Role, sources: &[Operand]) -> Operation {
        let roles = self.roles.get_or_insert_default();
        roles.push(role);
        let marker = Operation::linking(Link::Marker(roles.len() - 1), sources);
        Operation { effect: Effect::Convergent, ..marker }
    }
}

impl Lowering<'_, '_> {
    /// Whether ptxas turns its guard into a choice between the new result and the old, and not
    /// into a branch.
    pub(in crate::lower) fn is_guarded_by_selection(&self) -> bool {
        let opcode = self.modifiers.opcode;
        (PLAIN.contains(&opcode) || INTRICATE.contains(&opcode)) && !self.modifiers.has("cc")
    }

    /// Makes the statement's writes keep the old values where `guard` fails.
    pub(in crate::lower) fn select_writes(&mut self, guard: Operand) {
        let code = self.code;
        for (register, new) in &mut self.writes {
            let old = Operand::from(*register);
            *new = match code.class(*register) {
                Class::Word => {
                    code.number(old, Type::U32).unless(guard, code.number(*new, Type::U32)).low
                }
                Class::Flag => {
                    let [taken, kept] = [(guard, *new), (!guard, old)]
                        .map(|(when, flag)| code.combine(Combine::And, when, flag));
                    code.combine(Combine::Or, taken, kept)
                }
            };
        }
    }

    /// In a survey, takes the place of [`Self::instruction`].
    pub(in crate::lower) fn outline(&mut self) -> Lowered {
        let opcode = self.modifiers.opcode;
        if self.context.symbols.function().kept_loops.binary_search(&self.index).is_ok() {
            let marker = self.context.marker(Role::Rolled, &[]);
            self.code.push(Operation { effect: Effect::Pinned, ..marker });
        }
        match role(self.index, self.statement) {
            role @ (Role::Product(form) | Role::RoundedProduct(form) | Role::Sum { form, .. }) => {
                self.mark_arithmetic::<2>(role, form.ty)
            }
            role @ (Role::Negation(form) | Role::Magnitude(form)) => {
                self.mark_arithmetic::<1>(role, form.ty)
            }
            _ if PLAIN.contains(&opcode) || CONTROL.contains(&opcode) => self.instruction(),
            role => {
                self.mark(if self.loads_a_constant() { Role::ConstantLoad } else { role });
                Ok(())
            }
        }
    }

    fn loads_a_constant(&self) -> bool {
        let [_, Expression::Address(address)] = &*self.statement.operands else { return false };
        let function = self.context.symbols.function();
        // A kernel's other `.param` variables are the results of its calls.
        let is_a_result = matches!(&**address, [Expression::Name { name, .. }]
            if matches!(self.look_up(name), Some(Meaning::Variable(variable, _))
                if variable.space == StateSpace::Parameter
                    && function.signature.parameters.iter().all(|it| it.position != variable.position)));
        let is_parameter = self.statement.name.contains(".param") && function.is_kernel;
        self.modifiers.opcode == "ld"
            && (self.modifiers.has("const") || is_parameter && !is_a_result)
    }

    fn mark_arithmetic<const N: usize>(&mut self, role: Role, ty: Type) -> Lowered {
        let words: Vec<_> = self.sources::<N>(ty)?.iter().flat_map(|it| it.words()).collect();
        let marker = self.context.marker(role, &words);
        self.result(self.code.compute(marker, ty), ty)
    }

    fn mark(&mut self, role: Role) {
        let (opcode, operands) = (self.modifiers.opcode, &self.statement.operands);
        let gives = match (opcode, operands.first()) {
            (_, None | Some(Expression::Address(_))) | ("nanosleep" | "stackrestore", _) => false,
            ("call", first) => matches!(first, Some(Expression::List(_))),
            ("bar" | "barrier", _) => self.modifiers.has("red"),
            _ => true,
        };
        let (written, read) = operands.split_at(gives.into());
        let sources: Vec<Operand> = self.registers(read).into_iter().map(Operand::from).collect();
        let mut marker = self.context.marker(role, &sources);
        for register in self.registers(written) {
            let result = self.code.create(self.code.class(register));
            marker.results.push(result);
            self.writes.push((register, result.into()));
        }

        let is_ordered = ["volatile", "relaxed", "acquire"].iter().any(|it| self.modifiers.has(it));
        // ptxas has made a call of most divisions and roots before it looks for dead code.
        let is_call = role == Role::Boundary && opcode != "bfind" && !self.modifiers.has("s32");
        let only_reads = INTRICATE.contains(&opcode) || ["ld", "ldu", "tex"].contains(&opcode);
        if is_ordered || is_call || !only_reads {
            marker.effect = Effect::Pinned;
        }
        self.code.push(marker);
    }
}
