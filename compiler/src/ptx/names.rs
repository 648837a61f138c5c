//! Resolves a name through a function's scopes.

use super::{Binding, Function, Item, Signature, Unit, Variable};

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    /// With its number, if it was declared as `name<N>`.
    Variable(&'a Variable, u32),
    Label(usize),
    /// With the scope in which to look for the labels.
    BranchTargets(&'a [String], usize),
    CallTargets(&'a [String]),
    Prototype(&'a Signature),
    Function(usize),
}

impl Unit {
    /// What `name` means to statement `index` of a function, which is in `scope`.
    pub fn look_up<'a>(
        &'a self,
        function: &'a Function,
        name: &str,
        scope: usize,
        index: usize,
    ) -> Option<Meaning<'a>> {
        let scopes = &function.scopes;
        for scope in std::iter::successors(Some(scope), |&scope| scopes[scope].parent) {
            match scopes[scope].names.get(name) {
                Some(Binding::Variable { variable, from }) if *from <= index => {
                    return Some(Meaning::Variable(variable, 0));
                }
                Some(Binding::Label(at)) => return Some(Meaning::Label(*at)),
                Some(Binding::BranchTargets(labels)) => {
                    return Some(Meaning::BranchTargets(labels, scope));
                }
                Some(Binding::CallTargets(names)) => return Some(Meaning::CallTargets(names)),
                Some(Binding::Prototype(signature)) => return Some(Meaning::Prototype(signature)),
                _ => {}
            }
            // The stem of a range may itself end in digits.
            let digits = name.bytes().rev().take(8).take_while(u8::is_ascii_digit).count();
            for (stem, number) in (1..=digits).map(|length| name.split_at(name.len() - length)) {
                if let Some(Binding::Variable { variable, from }) = scopes[scope].ranges.get(stem)
                    && let Ok(number) = number.parse()
                    && *from <= index
                    && Some(number) < variable.range
                {
                    return Some(Meaning::Variable(variable, number));
                }
            }
        }
        Some(match *self.names.get(name)? {
            Item::Variable(index) => Meaning::Variable(&self.variables[index], 0),
            Item::Function(index) => Meaning::Function(index),
        })
    }

    /// What it means at the end of a function's outermost braces.
    pub fn look_up_in_body<'a>(
        &'a self,
        function: &'a Function,
        name: &str,
    ) -> Option<Meaning<'a>> {
        self.look_up(function, name, function.scopes.len().checked_sub(1)?.min(1), usize::MAX)
    }

    /// The variables of the file and of all its functions.
    pub fn all_variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().chain(self.functions.iter().flat_map(Function::variables))
    }
}

impl Function {
    /// The variables that it declares one by one, in no order.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.scopes.iter().flat_map(|scope| scope.names.values()).filter_map(|name| match name {
            Binding::Variable { variable, .. } => Some(variable),
            _ => None,
        })
    }
}
