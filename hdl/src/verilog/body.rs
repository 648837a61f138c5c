//! Puts a module's statements in the order of the Rust, under headings and comments.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{annotated, comment, heading, place, wrap};
use crate::netlist::{Function, Origin, Scope, ScopeId, ScopeKind, Source};

/// A call has a heading if it has this many lines in the module, or if it is the only call of a
/// function with a doc comment, made by the module's own. Helpers would cut their callers to pieces.
const LINES_FOR_A_HEADING: usize = 3;

pub(super) enum Form {
    /// Gives a net a value, and declares it too if nothing has needed it yet.
    Assign { net: String, value: String },
    /// Declares a register. It is moved up if something needs it earlier.
    Declare { net: String, code: String },
    /// Lines that stand apart from those around them, and the nets that they drive.
    Block { code: String, drives: Vec<String> },
}

pub(super) struct Statement {
    pub origin: Origin,
    /// The call that it was written in. A statement with none gives no function a heading.
    pub author: Option<ScopeId>,
    pub docs: Vec<&'static str>,
    /// Other names of the value.
    pub aliases: String,
    pub form: Form,
}

impl Statement {
    pub fn new(origin: Origin, form: Form) -> Self {
        Statement { origin, author: origin.scope, docs: Vec::new(), aliases: String::new(), form }
    }
}

pub(super) struct Wire {
    pub declaration: String,
    /// If an instance's output drives it, what that module says of the port.
    pub docs: Vec<&'static str>,
}

/// The comments of a module, each of which is written once.
pub(super) struct Comments<'a> {
    scopes: &'a [Scope],
    source: &'a Source,
    written: FxHashSet<&'static str>,
}

impl<'a> Comments<'a> {
    pub fn new(scopes: &'a [Scope], source: &'a Source) -> Self {
        Comments { scopes, source, written: source.docs.iter().copied().collect() }
    }

    /// The scopes within the module that lie around `scope`, the outermost first.
    pub fn around(&self, scope: Option<ScopeId>) -> Vec<(ScopeId, ScopeKind)> {
        let chain = Scope::chain(self.scopes, scope);
        let mut inside = Vec::from_iter(chain.take_while(|it| it.0 >= self.source.first_scope));
        inside.reverse();
        inside
    }

    /// Those of `docs` that are new.
    pub fn write(&mut self, docs: &[&'static str]) -> String {
        docs.iter().filter(|doc| self.written.insert(doc)).map(|doc| comment("  ", doc)).collect()
    }

    /// The new ones among the comments of the statements around `scope`, and among `docs`.
    pub fn above(&mut self, scope: Option<ScopeId>, docs: &[&'static str]) -> String {
        let remarks = self.around(scope).into_iter().filter_map(|(_, kind)| kind.remark());
        self.write(&Vec::from_iter(remarks)) + &self.write(docs)
    }
}

struct Body<'a> {
    comments: Comments<'a>,
    /// The wires that have yet to be declared, by their names.
    undeclared: FxHashMap<String, Wire>,
    registers: FxHashMap<&'a str, &'a Statement>,
    /// The calls that have a heading.
    stages: FxHashSet<ScopeId>,
    /// The stages that the last statement lay in.
    open: Vec<(ScopeId, &'static Function)>,
    begun: FxHashSet<ScopeId>,
    text: String,
}

/// `wires` has each wire that is not a port.
pub(super) fn write(
    comments: Comments,
    wires: FxHashMap<String, Wire>,
    mut statements: Vec<Statement>,
) -> String {
    statements.sort_by_key(|statement| statement.origin.time);
    let registers = statements.iter().filter_map(|statement| match &statement.form {
        Form::Declare { net, .. } => Some((&**net, statement)),
        _ => None,
    });
    let mut body = Body {
        stages: stages(&comments, &statements),
        comments,
        undeclared: wires,
        registers: registers.collect(),
        open: Vec::new(),
        begun: FxHashSet::default(),
        text: "\n".to_owned(),
    };
    statements.iter().for_each(|statement| body.statement(statement));
    body.text.trim_end().to_owned() + "\n"
}

fn stages(comments: &Comments, statements: &[Statement]) -> FxHashSet<ScopeId> {
    let mut calls = FxHashMap::<*const Function, FxHashMap<ScopeId, BTreeSet<_>>>::default();
    for statement in statements {
        for (id, kind) in comments.around(statement.author) {
            if let ScopeKind::Call { function, makes_module: None, .. } = kind {
                let lines = calls.entry(function).or_default().entry(id).or_default();
                lines.insert(statement.origin.line.map(|it| (it.file(), it.line())));
            }
        }
    }
    let is_stage = |id: ScopeId| {
        let mut calls = comments.around(Some(id)).into_iter().filter_map(|(id, kind)| match kind {
            ScopeKind::Call { function, makes_module: None, .. } => Some((id, function)),
            _ => None,
        });
        calls
            .next()
            .is_some_and(|(outermost, function)| outermost == id && !function.doc.is_empty())
    };
    let stages = calls.values().flat_map(|calls| {
        calls.iter().filter(|(id, lines)| {
            lines.len() >= LINES_FOR_A_HEADING || calls.len() == 1 && is_stage(**id)
        })
    });
    stages.map(|(&id, _)| id).collect()
}

impl Body<'_> {
    /// Adds text after a blank line.
    fn paragraph(&mut self, text: &str) {
        if !text.is_empty() && !self.text.ends_with("\n\n") && self.text != "\n" {
            self.text.push('\n');
        }
        self.text += text;
    }

    fn statement(&mut self, statement: &Statement) {
        let Statement { origin, docs, form, .. } = statement;
        let (code, drives) = match form {
            Form::Assign { value, .. } => (&**value, &[][..]),
            Form::Declare { net, .. } if self.registers.remove(&**net).is_none() => return,
            Form::Declare { .. } => ("", &[][..]),
            Form::Block { code, drives } => (&**code, &drives[..]),
        };
        self.headings(origin.scope);
        self.declare_what_comes_later(code, drives);
        let mut above = self.comments.above(origin.scope, docs);
        for wire in drives.iter().filter_map(|net| self.undeclared.remove(net)) {
            above +=
                &(self.comments.write(&wire.docs) + &wrap(&format!("  {};", wire.declaration)));
        }
        if let Form::Block { .. } = form {
            let code = self.code(statement);
            self.paragraph(&(above + &code + "\n"));
        } else {
            self.paragraph(&above);
            let code = self.code(statement);
            self.text += &code;
        }
    }

    fn code(&mut self, Statement { origin, aliases, form, .. }: &Statement) -> String {
        let note = origin.line.map(place).into_iter().chain([aliases.clone()]);
        let note = Vec::from_iter(note.filter(|it| !it.is_empty())).join(", ");
        match form {
            Form::Assign { net, value } => {
                let wire = self.undeclared.remove(net);
                let left = wire.map_or_else(|| format!("assign {net}"), |it| it.declaration);
                annotated(&format!("  {left} = {value};"), &note)
            }
            Form::Declare { code, .. } | Form::Block { code, .. } => annotated(code, &note),
        }
    }

    /// Verilog wants a net declared before it is read, even if a later statement drives it.
    fn declare_what_comes_later(&mut self, code: &str, drives: &[String]) {
        // With these marks, a port in a connection and the digits of a number are no net's name.
        let words = code.split(|it: char| !it.is_ascii_alphanumeric() && !"_.'".contains(it));
        for word in words {
            if let Some(register) = self.registers.remove(word) {
                let above = self.comments.above(register.origin.scope, &register.docs);
                self.paragraph(&above);
                let code = self.code(register);
                self.text += &code;
            } else if !drives.iter().any(|it| it == word)
                && let Some(Wire { declaration, docs }) = self.undeclared.remove(word)
            {
                let above = self.comments.write(&docs);
                self.paragraph(&above);
                self.text += &annotated(&format!("  {declaration};"), "driven below");
            }
        }
    }

    /// Says so if `scope` lies in another stage than the last statement did. Calls of one function
    /// that follow each other share a heading.
    fn headings(&mut self, scope: Option<ScopeId>) {
        let around = self.comments.around(scope);
        let stage = |&(id, kind): &(ScopeId, ScopeKind)| match kind {
            ScopeKind::Call { function, .. } if self.stages.contains(&id) => Some((id, function)),
            _ => None,
        };
        let stages = Vec::from_iter(around.iter().filter_map(stage));
        let same = |(a, b): &(&(_, &Function), &(_, &Function))| std::ptr::eq(a.1, b.1);
        let shared = stages.iter().zip(&self.open).take_while(same).count();
        if shared == stages.len() && shared < self.open.len() {
            let name = stages.last().map_or(self.comments.source.name.clone(), |it| it.1.title());
            self.paragraph(&heading(&format!("{name}, continued")));
        }
        for &(id, function) in &stages[shared..] {
            let Scope { parent, kind, .. } = self.comments.scopes[id as usize];
            let title = match kind {
                ScopeKind::Call { line, .. } if !self.begun.contains(&id) => {
                    format!("{} ({})", function.title(), place(line))
                }
                _ => format!("{}, continued", function.title()),
            };
            let text = heading(&title) + &self.comments.above(parent, &[function.doc]);
            self.paragraph(&text);
        }
        self.begun.extend(stages.iter().map(|it| it.0));
        self.open = stages;
    }
}
