//! Follows the description as it runs: which function it is in, and under which comment.

use super::CallSite;
use crate::netlist::{Note, Origin, Rank, Scope, ScopeId, ScopeKind, Source};

/// Where the description is.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub scope: Option<ScopeId>,
    /// The `Module` that the variable `m` holds, by its position in the builder.
    pub module: Option<usize>,
}

#[derive(Default)]
pub(super) struct Provenance {
    pub scopes: Vec<Scope>,
    pub position: Position,
    time: u32,
}

impl Provenance {
    pub fn depth(&self) -> u32 {
        self.position.scope.map_or(0, |id| self.scopes[id as usize].depth)
    }

    pub fn enter(&mut self, kind: ScopeKind) {
        let depth = self.depth() + u32::from(matches!(kind, ScopeKind::Call { .. }));
        let parent = self.position.scope.replace(self.scopes.len() as ScopeId);
        self.scopes.push(Scope { parent, depth, kind });
    }

    /// The origin of what is being made.
    pub fn now(&mut self) -> Origin {
        self.time += 1;
        Origin { line: CallSite::current(), scope: self.position.scope, time: self.time }
    }

    /// The note for a name that is given by a call, as a port's is.
    pub fn note(&mut self) -> Note {
        let rank = Rank { is_altered: false, is_indirect: true, depth: self.depth() };
        Note { origin: self.now(), rank, ..Note::default() }
    }

    /// The source of a module that is made now. Its comment is that of the statement that makes
    /// it, or else that of the function, which speaks only for its first module.
    pub fn new_module(&mut self) -> Source {
        let origin = self.now();
        let first_scope = self.scopes.len() as ScopeId;
        Source { docs: self.claim_docs(origin), origin, first_scope, ..Source::default() }
    }

    /// `elaborate` makes the top module, so the function that gives it a port may speak for it.
    pub fn describe_top(&mut self, top: &mut Source) {
        if top.docs.is_empty() {
            let origin = self.now();
            top.docs = self.claim_docs(origin);
            if !top.docs.is_empty() {
                top.origin = origin;
            }
        }
    }

    fn claim_docs(&mut self, origin: Origin) -> Vec<&'static str> {
        let is_call = |(_, kind): &(ScopeId, ScopeKind)| matches!(kind, ScopeKind::Call { .. });
        let call = Scope::chain(&self.scopes, origin.scope).find(is_call);
        let (Some((id, _)), Some(here)) = (call, origin.line) else { return Vec::new() };
        let remark = Scope::chain(&self.scopes, origin.scope).next();
        let ScopeKind::Call { function, line, makes_module } = &mut self.scopes[id as usize].kind
        else {
            unreachable!("the scope was found as a call")
        };
        // A function with no attribute runs within the scope of its caller.
        let lines = line.line()..=line.line() + function.lines;
        if here.file() != line.file() || !lines.contains(&here.line()) {
            return Vec::new();
        }
        let docs = match remark {
            Some((_, ScopeKind::Remark(doc))) => vec![doc],
            _ if makes_module.is_some_and(|first| first != here) => Vec::new(),
            _ => {
                *makes_module = Some(here);
                vec![function.file_doc, function.doc]
            }
        };
        docs.into_iter().filter(|doc| !doc.is_empty()).collect()
    }
}
