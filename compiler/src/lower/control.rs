//! Branches, exits and fences.

use heddle_isa::Opcode;
use heddle_isa::field::Compare;

use super::memory::SCOPES;
use super::number::Number;
use super::{Lowered, Lowering};
use crate::ir::Operation;
use crate::ptx::{Expression, Meaning, Type};

/// Branches to the target that `index` picks, by bisection. The first is number `first`.
fn dispatch(index: Number, first: u64, targets: &[usize]) {
    let code = index.code;
    if targets.iter().all(|&target| target == targets[0]) {
        return code.jump(targets[0]);
    }
    let (lower, upper) = targets.split_at(targets.len() / 2);
    let (middle, upper_block) = (first + lower.len() as u64, code.add_block());
    code.branch(index.is(Compare::Ge, middle), upper_block);
    dispatch(index, first, lower);
    code.enter(upper_block);
    dispatch(index, middle, upper);
}

impl<'a> Lowering<'a, '_> {
    fn label_operand(&mut self, index: usize) -> Lowered<&'a str> {
        match self.operand(index)? {
            Expression::Name { name, selector: None, offset: 0 } => Ok(name),
            _ => Err(self.expected("a label")),
        }
    }

    fn labelled_block(&self, name: &str, scope: usize) -> Lowered<usize> {
        match self.context.symbols.look_up(name, scope, self.index) {
            Some(Meaning::Label(statement)) => Ok(self.context.body.labels[&statement]),
            _ => Err(self.error(format!("there is no label `{name}`"))),
        }
    }

    pub(super) fn branch(&mut self) -> Lowered {
        self.modifiers.take("uni");
        let label = self.label_operand(0)?;
        self.code.jump(self.labelled_block(label, self.statement.scope)?);
        Ok(())
    }

    pub(super) fn indexed_branch(&mut self) -> Lowered {
        self.modifiers.require(&["idx"])?;
        self.modifiers.take("uni");
        let index = self.source(0, Type::U32)?;
        let table = self.label_operand(1)?;
        let Some(Meaning::BranchTargets(labels @ [_, ..], scope)) = self.look_up(table) else {
            return Err(self.error(format!("`{table}` is not a list of `.branchtargets`")));
        };
        self.count(labels.len())?;
        let targets = labels.iter().map(|label| self.labelled_block(label, scope));
        dispatch(index, 0, &targets.collect::<Lowered<Vec<_>>>()?);
        Ok(())
    }

    pub(super) fn stop(&mut self) -> Lowered {
        match self.modifiers.opcode {
            "trap" => self.code.push(Operation::of(Opcode::Trap, &[])),
            "ret" => {
                self.modifiers.take("uni");
                if !self.context.symbols.function().is_kernel {
                    self.code.jump(self.context.body.end);
                }
            }
            _ => {}
        }
        self.code.exit();
        Ok(())
    }

    /// A debugger stops at the fence. With none, the launch fails, as it does on a card.
    pub(super) fn breakpoint(&mut self) -> Lowered {
        if !self.context.debug {
            self.code.push(Operation::of(Opcode::Trap, &[]));
            return Ok(());
        }
        self.context.symbols.common.places.breaks.insert(self.statement.position.line);
        self.code.push(Operation::of(Opcode::Fence, &[]));
        Ok(())
    }

    /// PTX allows a sleep to take no time.
    pub(super) fn sleep(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["u32"]])?;
        self.source(0, ty).map(drop)
    }

    pub(super) fn fence(&mut self) -> Lowered {
        let scope = if self.modifiers.opcode == "membar" {
            self.modifiers.require(&["cta", "gl", "sys"])?
        } else {
            self.modifiers.one_of(&["sc", "acq_rel", "acquire", "release"]);
            self.modifiers.require(SCOPES)?
        };
        self.order(scope);
        Ok(())
    }

    /// A fence. An SM performs its accesses in order, so one for a block only keeps them in order here.
    pub(super) fn order(&self, scope: &str) {
        let is_needless = scope == "cta" && !self.context.sanitize;
        self.code.push(Operation::of(if is_needless { Opcode::Nop } else { Opcode::Fence }, &[]));
    }
}
