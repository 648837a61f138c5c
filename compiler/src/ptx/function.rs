//! Parses a kernel or function: its signature, directives, scopes and statements.

use heddle_isa::InlinedLine;

use super::lexer::Token;
use super::parser::{Parsed, Parser, duplicate};
use super::{
    Binding, Expression, Function, Position, Scope, Signature, Source, StateSpace, Statement, Unit,
    Variable,
};

impl Function {
    fn bind(&mut self, scope: usize, name: &str, at: Position, binding: Binding) -> Parsed<()> {
        let scope = &mut self.scopes[scope];
        let table = match &binding {
            Binding::Variable { variable, .. } if variable.range.is_some() => &mut scope.ranges,
            _ => &mut scope.names,
        };
        table.insert(name.to_owned(), binding).map_or(Ok(()), |_| Err(duplicate(name, at)))
    }

    fn declare(&mut self, scope: usize, variable: Variable) -> Parsed<()> {
        let (name, position) = (variable.name.clone(), variable.position);
        let from = self.statements.len();
        self.bind(scope, &name, position, Binding::Variable { variable, from })
    }
}

impl Parser<'_> {
    pub fn function(&mut self, unit: &mut Unit) -> Parsed<Function> {
        let is_kernel = self.token == Token::Dotted("entry");
        self.advance()?;
        if self.eat_token(Token::Dotted("attribute"))? {
            self.skip_group("(", ")")?;
        }
        let results = if is_kernel { Vec::new() } else { self.parameters()? };
        let mut function = Function {
            position: self.position,
            name: self.name()?.to_owned(),
            is_kernel,
            signature: Signature { parameters: self.parameters()?, results },
            scopes: vec![Scope::default()],
            ..Function::default()
        };
        self.directives(&mut function)?;
        if self.token == Token::Mark("{") {
            let Signature { parameters, results } = &function.signature;
            for parameter in [results.clone(), parameters.clone()].concat() {
                function.declare(0, parameter)?;
            }
            function.is_defined = true;
            self.source = None;
            self.scope(unit, &mut function, 0)?;
        } else if !self.eat(";")? && !self.is_at_an_item() {
            // CUDA 3 wrote no semicolon after a prototype.
            return Err(self.expected("`{` or `;`"));
        }
        Ok(function)
    }

    fn directives(&mut self, function: &mut Function) -> Parsed<()> {
        let (mut explicit, mut is_sized) = (None, false);
        let no_clusters = |at: Position, what: &str| {
            Some(at.error(format!("{what} is not supported: each block is a cluster of its own")))
        };
        while let Token::Dotted(directive) = self.token
            && !self.is_at_an_item()
        {
            let position = self.position;
            if directive == "pragma" {
                function.keeps_loops |= self.pragma()?;
                continue;
            }
            self.advance()?;
            match directive {
                "maxntid" | "reqntid" => {
                    let sizes = self.commas(Self::number)?;
                    if sizes.len() > 3 || sizes.contains(&0) {
                        return Err(
                            position.error("a block has one to three sizes, none of them 0")
                        );
                    }
                    function.max_threads = sizes.iter().copied().reduce(u32::saturating_mul);
                    if directive == "reqntid" {
                        let size = |axis| sizes.get(axis).copied().unwrap_or(1);
                        function.required_block = Some(std::array::from_fn(size));
                    }
                }
                "maxnreg" => function.max_registers = Some(self.number()?),
                // The second is the first's name before PTX 2.0.
                "minnctapersm" | "maxnctapersm" => function.min_blocks = self.number()?,
                "reqnctapercluster" => {
                    is_sized = true;
                    if self.commas(Self::number)?.iter().any(|&size| size != 1) {
                        let what = "`__cluster_dims__` above 1 (`.reqnctapercluster`)";
                        function.refusal = no_clusters(position, what);
                    }
                }
                "explicitcluster" => explicit = Some(position),
                "blocksareclusters" => {
                    let what = "`__block_size__` (`.blocksareclusters`)";
                    function.refusal = function.refusal.take().or(no_clusters(position, what));
                }
                // A cluster of one block is under every ceiling, and the others only say which
                // registers NVIDIA's calls keep.
                "maxclusterrank" | "abi_preserve" | "abi_preserve_control" => drop(self.number()?),
                "noreturn" => {}
                _ => {
                    let message = format!("`.{directive}` is not a directive of a function");
                    return Err(position.error(message));
                }
            }
        }
        if let Some(position) = explicit.filter(|_| !is_sized) {
            let what = "`__cluster_dims__` with no sizes (`.explicitcluster`)";
            function.refusal = no_clusters(position, what);
        }
        Ok(())
    }

    fn scope(&mut self, unit: &mut Unit, function: &mut Function, parent: usize) -> Parsed<()> {
        let scope = function.scopes.len();
        function.scopes.push(Scope { parent: Some(parent), ..Scope::default() });
        self.expect("{")?;
        while !self.eat("}")? {
            match self.token {
                Token::Mark("{") => self.nested(|parser| parser.scope(unit, function, scope))?,
                Token::Mark(";") => self.advance()?,
                Token::Dotted("loc") => self.location()?,
                Token::Dotted("file") => self.file(unit)?,
                Token::Dotted("pragma") => {
                    let next = function.statements.len();
                    function.kept_loops.extend(self.pragma()?.then_some(next));
                }
                Token::Dotted(word) if word == "extern" || StateSpace::named(word).is_some() => {
                    let external = self.linkage()? == super::link::Linkage::External;
                    for variable in self.variables(external)? {
                        function.declare(scope, variable)?;
                    }
                }
                Token::Name(_) if self.peek()? == Token::Mark(":") => {
                    self.label(function, scope)?
                }
                Token::Name(_) | Token::Mark("@") => {
                    function.statements.push(self.statement(scope)?);
                }
                _ => return Err(self.expected("an instruction, a declaration or `}`")),
            }
        }
        Ok(())
    }

    fn label(&mut self, function: &mut Function, scope: usize) -> Parsed<()> {
        let position = self.position;
        let name = self.name()?;
        self.expect(":")?;
        let binding = if self.eat_token(Token::Dotted("branchtargets"))? {
            Binding::BranchTargets(self.commas_until(";", |parser| Ok(parser.name()?.to_owned()))?)
        } else if self.eat_token(Token::Dotted("calltargets"))? {
            Binding::CallTargets(self.commas_until(";", |parser| Ok(parser.name()?.to_owned()))?)
        } else if self.eat_token(Token::Dotted("callprototype"))? {
            let results = self.parameters()?;
            self.name()?;
            let parameters = self.parameters()?;
            self.directives(&mut Function::default())?;
            self.expect(";")?;
            Binding::Prototype(Signature { parameters, results })
        } else {
            Binding::Label(function.statements.len())
        };
        function.bind(scope, name, position, binding)
    }

    fn statement(&mut self, scope: usize) -> Parsed<Statement> {
        let mut guard = None;
        if self.eat("@")? {
            let negated = self.eat("!")?;
            let name = Expression::Name { name: self.name()?.into(), selector: None, offset: 0 };
            guard = Some(if negated { Expression::Not(Box::new(name)) } else { name });
        }
        let position = self.position;
        let mut name = self.name()?.to_owned();
        while let Token::Dotted(modifier) = self.token {
            name.extend([".", modifier]);
            self.advance()?;
        }
        let operands = self.commas_until(";", Self::expression)?;
        Ok(Statement { position, source: self.source, scope, guard, name, operands })
    }

    /// `.loc file line column`, perhaps with `, function_name label, inlined_at file line column`.
    pub fn location(&mut self) -> Parsed<()> {
        self.advance()?;
        let here = [self.number()?, self.number()?, self.number()?];
        let mut caller = None;
        while self.eat(",")? {
            if self.eat_token(Token::Name("inlined_at"))? {
                let call = [self.number()?, self.number()?, self.number()?];
                let known = self.sources.get(&call).copied();
                caller = Some(known.unwrap_or_else(|| self.add_source(call, None)));
            } else if self.eat_token(Token::Name("function_name"))? {
                self.advance()?;
                if self.eat("+")? {
                    self.count()?;
                }
            } else {
                return Err(self.expected("`function_name` or `inlined_at`"));
            }
        }
        let source = self.add_source(here, caller);
        // Line 0 marks code that comes from no one line.
        self.source = Some(source).filter(|it| it.place.1 != 0).or(self.source);
        Ok(())
    }

    fn add_source(
        &mut self,
        position @ [file, line, _]: [u32; 3],
        caller: Option<Source>,
    ) -> Source {
        // In an error, a line of a header tells the user less than their own line that called it.
        let place = caller.map(|it| it.place).filter(|outer| outer.0 != file);
        let source = Source { place: place.unwrap_or((file, line)), line: self.lines.len() as u32 };
        self.lines.push(InlinedLine { source: (file, line), caller: caller.map(|it| it.line) });
        self.sources.insert(position, source);
        source
    }
}
