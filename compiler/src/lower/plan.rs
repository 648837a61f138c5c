//! The call graph of a kernel: which functions it reaches, which of them are recursive, and which
//! are inlined.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::slice;

use super::Lowered;
use crate::ir::components;
use crate::limits;
use crate::ptx::{Expression, Function, Item, Meaning, Signature, StateSpace, Statement, Unit};

/// The most instructions in a function that is inlined at several calls. A call costs about 10.
const SMALL: usize = 24;
/// How deep inlined functions nest, which bounds the compiler's own stack.
const DEEPEST: usize = 16;

/// A `call` statement.
pub struct Call<'a> {
    pub results: &'a [Expression],
    pub arguments: &'a [Expression],
    pub signature: &'a Signature,
    /// The operand that picks among the callees, unless the statement names one.
    pub pointer: Option<&'a Expression>,
    pub callees: Vec<usize>,
}

pub struct Plan<'a> {
    unit: &'a Unit,
    pointed_to: OnceCell<BTreeSet<usize>>,
    /// The functions that are not inlined, callees first and the kernel last. Those in one group
    /// call each other.
    pub groups: Vec<Vec<usize>>,
    /// For each function, whether it can call itself.
    pub is_recursive: Vec<bool>,
    /// For each function that is not inlined, its place among those of the groups.
    pub routines: Vec<Option<usize>>,
    /// Whether any function has an `alloca` or its like.
    pub allocates: bool,
}

/// Whether a function takes memory for as long as it runs.
pub fn allocates(function: &Function) -> bool {
    let opcodes = ["alloca", "stacksave", "stackrestore"];
    function.statements.iter().any(|statement| opcodes.contains(&statement.opcode()))
}

/// The parser reads a list of one literal as that literal.
fn list(expression: &Expression) -> Option<&[Expression]> {
    match expression {
        Expression::List(items) => Some(items),
        Expression::Name { .. } => None,
        literal => Some(slice::from_ref(literal)),
    }
}

/// Takes the list that starts the operands, if one does.
fn take_list<'a>(operands: &mut &'a [Expression]) -> &'a [Expression] {
    let items = operands.first().and_then(list);
    *operands = &operands[usize::from(items.is_some())..];
    items.unwrap_or_default()
}

impl<'a> Plan<'a> {
    pub fn new(unit: &'a Unit, kernel: usize, inline: bool) -> Lowered<Self> {
        let count = unit.functions.len();
        let mut plan = Self {
            unit,
            pointed_to: OnceCell::new(),
            groups: Vec::new(),
            is_recursive: vec![false; count],
            routines: vec![None; count],
            allocates: false,
        };
        // A callee comes once for each call.
        let mut callees = vec![Vec::new(); count];
        let (mut calls, mut pending, mut total) = (vec![0; count], vec![kernel], 0);
        // Whether the user's code enters a library there.
        let mut is_entered = vec![false; count];
        while let Some(caller) = pending.pop() {
            let function = &unit.functions[caller];
            plan.allocates |= allocates(function);
            for (index, statement) in function.statements.iter().enumerate() {
                if statement.opcode() != "call" {
                    continue;
                }
                for callee in plan.call(function, index)?.callees {
                    callees[caller].push(callee);
                    calls[callee] += 1;
                    is_entered[callee] |=
                        function.library.is_none() && unit.functions[callee].library.is_some();
                    pending.extend((calls[callee] == 1).then_some(callee));
                    total += 1;
                }
                if total > limits::STATEMENTS {
                    let limit = limits::STATEMENTS;
                    let message =
                        format!("the kernel is too large: it may have at most {limit} calls");
                    return Err(statement.position.error(message));
                }
            }
        }

        let groups = components(&callees, kernel);
        let mut runs_in_recursion = vec![false; count];
        for group in groups.iter().rev() {
            for &caller in group {
                plan.is_recursive[caller] = group.len() > 1 || callees[caller].contains(&caller);
                let inside = plan.is_recursive[caller] || runs_in_recursion[caller];
                callees[caller].iter().for_each(|&callee| runs_in_recursion[callee] |= inside);
            }
        }

        // The instructions and the depth that each function brings to a caller.
        let mut weights = vec![(0, 0); count];
        let mut routines = 0..;
        for group in groups {
            let (index, function) = (group[0], &unit.functions[group[0]]);
            let costs = |statement: &&Statement| !statement.name.contains(".param");
            let own = (function.statements.iter().filter(costs).count(), 1);
            let brought = callees[index].iter().map(|&callee| weights[callee]);
            let (size, depth) = brought.fold(own, |a, b| (a.0 + b.0, a.1.max(b.1 + 1)));
            // Its variables would be on the stack once for each level of the recursion.
            let fills_stack = runs_in_recursion[index]
                && function.variables().any(|variable| variable.space == StateSpace::Local);
            let pays = (calls[index] == 1 || size <= SMALL) && depth <= DEEPEST && !fills_stack;
            if inline && pays && index != kernel && !plan.is_recursive[index] && !is_entered[index]
            {
                weights[index] = (size, depth);
            } else {
                group.iter().for_each(|&member| plan.routines[member] = routines.next());
                plan.groups.push(group);
            }
        }
        Ok(plan)
    }

    /// Adds the function that an expression is the address of.
    fn note_function(&self, expression: &Expression, functions: &mut BTreeSet<usize>) {
        match expression {
            Expression::Name { name, .. } | Expression::Generic { name, .. } => {
                if let Some(&Item::Function(index)) = self.unit.names.get(name) {
                    functions.insert(index);
                }
            }
            Expression::Byte { of, .. } => self.note_function(of, functions),
            _ => {}
        }
    }

    /// The functions whose address is taken anywhere, since one kernel may leave it for another.
    fn pointed_to(&self) -> &BTreeSet<usize> {
        self.pointed_to.get_or_init(|| {
            let statements = self.unit.functions.iter().flat_map(|each| &each.statements);
            let operands =
                statements.filter(|each| each.opcode() != "call").flat_map(|each| &each.operands);
            let initial = self.unit.all_variables().flat_map(|variable| &variable.initial);
            let mut functions = BTreeSet::new();
            for expression in operands.chain(initial.map(|(_, value)| value)) {
                self.note_function(expression, &mut functions);
            }
            functions
        })
    }

    /// Takes apart statement `index` of a function.
    pub fn call(&self, function: &'a Function, index: usize) -> Lowered<Call<'a>> {
        let (unit, statement) = (self.unit, &function.statements[index]);
        let error = |message: String| statement.position.error(message);
        let meaning = |expression: &Expression| match expression {
            Expression::Name { name, selector: None, offset: 0 } => {
                let meaning = unit.look_up(function, name, statement.scope, index);
                meaning.ok_or_else(|| error(format!("`{name}` is not declared")))
            }
            _ => Err(error("a call takes `(results), function, (arguments)`".into())),
        };
        let mut operands = statement.operands.as_slice();
        let results = take_list(&mut operands);
        let target = operands.split_off_first();
        let target = target.ok_or_else(|| error("a call needs a function".into()))?;
        let arguments = take_list(&mut operands);

        let mut listed = BTreeSet::new();
        let prototype = match (meaning(target)?, operands) {
            (Meaning::Function(callee), []) => {
                let Function { name, signature, is_defined, is_kernel, .. } =
                    &unit.functions[callee];
                return match (is_defined, is_kernel) {
                    (true, false) => Ok(Call {
                        // Numba gives a result to every function that it links with, and reads none from a `void` one.
                        results: if signature.results.is_empty() { &[] } else { results },
                        arguments,
                        signature,
                        pointer: None,
                        callees: vec![callee],
                    }),
                    (_, true) => {
                        Err(error(format!("`{name}` is a kernel, which cannot be called")))
                    }
                    _ if name.starts_with("__cudaCDP") || name.starts_with("cudaLaunchDevice") => {
                        Err(error(format!(
                            "the call of `{name}` is not supported: a kernel cannot launch kernels or call the runtime"
                        )))
                    }
                    (false, _) => Err(error(format!(
                        "the call of `{name}` is not supported: it needs a body in this file"
                    ))),
                };
            }
            (_, [choices]) => match meaning(choices)? {
                Meaning::Prototype(signature) => Some(signature),
                Meaning::CallTargets(names) => {
                    listed.extend(names.iter().filter_map(|name| match unit.names.get(name) {
                        Some(&Item::Function(callee)) => Some(callee),
                        _ => None,
                    }));
                    None
                }
                Meaning::Variable(table, _) => {
                    table
                        .initial
                        .iter()
                        .for_each(|(_, each)| self.note_function(each, &mut listed));
                    None
                }
                _ => None,
            },
            _ => None,
        };
        let signature = prototype.or(listed.first().map(|&first| &unit.functions[first].signature));
        let signature = signature.ok_or_else(|| {
            error("a call through a pointer must end in a prototype or a list of functions".into())
        })?;
        let fits = |&callee: &usize| {
            let callee = &unit.functions[callee];
            callee.is_defined && !callee.is_kernel && callee.signature.matches(signature)
        };
        let candidates = if prototype.is_some() { self.pointed_to() } else { &listed };
        let callees = candidates.iter().copied().filter(fits).collect();
        Ok(Call { results, arguments, signature, pointer: Some(target), callees })
    }
}
