//! The parser's cursor, and the top level of a file.

use std::collections::HashMap;

use heddle_isa::{InlinedLine, SourceError};

use super::lexer::{Lexer, Token};
use super::link::{Linkage, Piece, PieceKind};
use super::{Function, Item, Position, Source, StateSpace, Unit, Variable};
use crate::limits;

pub type Parsed<T> = Result<T, SourceError>;

pub struct Parser<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub position: Position,
    depth: usize,
    /// What the latest `.loc` has said.
    pub source: Option<Source>,
    /// For each file, line and column, what the latest `.loc` that named it has said.
    pub sources: HashMap<[u32; 3], Source>,
    /// Becomes [`Unit::lines`].
    pub lines: Vec<InlinedLine>,
}

/// Parses a file.
pub fn parse(text: &str) -> Parsed<Unit> {
    parse_from_line(text, 1)
}

pub fn parse_from_line(text: &str, line: u32) -> Parsed<Unit> {
    read(text, line, drop)
}

/// What stands at the top level of a file.
pub fn outline(text: &str) -> Parsed<Vec<Piece>> {
    let mut pieces = Vec::new();
    read(text, 1, |piece| pieces.push(piece)).map(|_| pieces)
}

fn read(text: &str, line: u32, mut note: impl FnMut(Piece)) -> Parsed<Unit> {
    if text.len() > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 20;
        return Err(Position::default().error(format!("a PTX file may be at most {limit} MiB")));
    }
    let mut lexer = Lexer::new(text, line);
    let (token, position) = lexer.next()?;
    let (sources, lines) = Default::default();
    let mut parser = Parser { lexer, token, position, depth: 0, source: None, sources, lines };
    if parser.token != Token::Dotted("version") {
        return Err(parser.expected("`.version`, with which PTX begins"));
    }
    let mut unit = Unit::default();
    while parser.token != Token::End {
        let (start, position) = (parser.lexer.last_token().start, parser.position);
        let kind = parser.item(&mut unit)?;
        note(Piece { bytes: start..parser.lexer.last_token().start, position, kind });
    }
    Ok(Unit { lines: parser.lines, ..unit })
}

impl<'a> Parser<'a> {
    pub fn advance(&mut self) -> Parsed<()> {
        (self.token, self.position) = self.lexer.next()?;
        Ok(())
    }

    /// The token after the current one.
    pub fn peek(&self) -> Parsed<Token<'a>> {
        Ok(self.lexer.clone().next()?.0)
    }

    pub fn expected(&self, what: &str) -> SourceError {
        self.position.error(format!("expected {what}, found {}", self.token))
    }

    pub fn eat_token(&mut self, token: Token) -> Parsed<bool> {
        let found = self.token == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub fn eat(&mut self, mark: &'static str) -> Parsed<bool> {
        self.eat_token(Token::Mark(mark))
    }

    pub fn expect(&mut self, mark: &'static str) -> Parsed<()> {
        if self.eat(mark)? { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.expected("a name")) };
        self.advance()?;
        Ok(name)
    }

    fn text(&mut self) -> Parsed<&'a str> {
        let Token::Text(text) = self.token else { return Err(self.expected("a string")) };
        self.advance()?;
        Ok(text)
    }

    /// One or more items with commas between.
    pub fn commas<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items with commas between, and then `close`.
    pub fn commas_until<T>(
        &mut self,
        close: &'static str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let items = if self.token == Token::Mark(close) { Vec::new() } else { self.commas(item)? };
        if self.eat(close)? { Ok(items) } else { Err(self.expected(&format!("`,` or `{close}`"))) }
    }

    /// Every recursion of the parser goes through here, which bounds its stack.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == limits::NESTING {
            let message = format!("this is nested more than {} deep", limits::NESTING);
            return Err(self.position.error(message));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Skips from `open` to the `close` that matches it.
    pub fn skip_group(&mut self, open: &'static str, close: &'static str) -> Parsed<()> {
        self.expect(open)?;
        while !self.eat(close)? {
            match self.token {
                Token::End => return Err(self.expected(&format!("`{close}`"))),
                Token::Mark(mark) if mark == open => self.nested(|p| p.skip_group(open, close))?,
                _ => self.advance()?,
            }
        }
        Ok(())
    }

    /// Whether a `.pragma` says `nounroll`. Its other strings are hints to NVIDIA's assembler that
    /// change no result.
    pub fn pragma(&mut self) -> Parsed<bool> {
        self.advance()?;
        Ok(self.commas_until(";", Self::text)?.contains(&"nounroll"))
    }

    pub fn file(&mut self, unit: &mut Unit) -> Parsed<()> {
        self.advance()?;
        let number = self.number()?;
        let mut path = self.text()?.to_owned();
        // Clang may give the folder and the name apart.
        if let Token::Text(_) = self.token {
            path = format!("{path}/{}", self.text()?);
        }
        while self.eat(",")? {
            self.count()?;
        }
        unit.files.insert(number, super::lexer::unescape(&path));
        Ok(())
    }

    fn item(&mut self, unit: &mut Unit) -> Parsed<PieceKind> {
        let position = self.position;
        match self.token {
            Token::Dotted("version") => {
                self.advance()?;
                let Token::Number(_) = self.token else { return Err(self.expected("a version")) };
                self.advance()
            }
            Token::Dotted("target") => {
                self.advance()?;
                let options = self.commas(Self::name)?;
                unit.is_debug |= options.contains(&"debug");
                match options.into_iter().find_map(unsupported_target) {
                    Some(message) => Err(position.error(message)),
                    None => Ok(()),
                }
            }
            Token::Dotted("address_size") => {
                self.advance()?;
                match self.count()? {
                    64 => Ok(()),
                    _ => Err(position.error("addresses must be 64 bits; compile with `-m64`")),
                }
            }
            Token::Dotted("file") => self.file(unit),
            Token::Dotted("loc") => self.location(),
            Token::Dotted("pragma") => self.pragma().map(|it| unit.keeps_loops |= it),
            Token::Dotted("section") => return self.section(unit).map(|()| PieceKind::Section),
            Token::Dotted("alias") => {
                self.advance()?;
                let alias = self.name()?;
                self.expect(",")?;
                let original = self.name()?;
                let Some(&item @ Item::Function(_)) = unit.names.get(original) else {
                    return Err(position.error(format!("`{original}` is not a function")));
                };
                unit.names.insert(alias.to_owned(), item);
                self.expect(";")
            }
            Token::Mark(";") => self.advance(),
            _ => return self.definition(unit),
        }
        .map(|()| PieceKind::Other)
    }

    fn definition(&mut self, unit: &mut Unit) -> Parsed<PieceKind> {
        let linkage = self.linkage()?;
        let (names, is_defined) = match self.token {
            Token::Dotted("entry" | "func") => {
                let function = self.function(unit)?;
                let piece = (vec![function.name.clone()], function.is_defined);
                unit.add_function(function).map(|()| piece)?
            }
            Token::Dotted(space) if StateSpace::named(space).is_some() => {
                let variables = self.variables(linkage == Linkage::External)?;
                let names = variables.iter().map(|each| each.name.clone()).collect();
                variables.into_iter().try_for_each(|each| unit.add_variable(each))?;
                (names, linkage != Linkage::External)
            }
            _ => return Err(self.expected("a kernel, a function or a variable")),
        };
        Ok(if is_defined { PieceKind::Definition } else { PieceKind::Declaration }(names, linkage))
    }

    pub fn linkage(&mut self) -> Parsed<Linkage> {
        let mut linkage = Linkage::Private;
        while let Token::Dotted(word @ ("extern" | "visible" | "weak" | "common")) = self.token {
            linkage = match word {
                _ if linkage == Linkage::External => linkage,
                "extern" => Linkage::External,
                "visible" => Linkage::Visible,
                _ => Linkage::Weak,
            };
            self.advance()?;
        }
        Ok(linkage)
    }

    /// Whether something begins here that stands at the top level of a file.
    pub fn is_at_an_item(&self) -> bool {
        let Token::Dotted(word) = self.token else { return self.token == Token::End };
        let starts =
            ["entry", "func", "extern", "visible", "weak", "common", "file", "section", "alias"];
        starts.contains(&word) || StateSpace::named(word).is_some()
    }
}

/// What is wrong with a word of `.target`, if it could change a result.
fn unsupported_target(word: &str) -> Option<String> {
    match word.strip_prefix("sm_").or(word.strip_prefix("compute_")) {
        Some("10" | "11" | "12" | "13") => Some(format!(
            "the target `{word}` is not supported, since its FP32 arithmetic is not IEEE's; compile \
             for `sm_20` or later"
        )),
        Some(_) => None,
        // The modes concern only texture and sampler references, which are refused where they are used.
        None if ["debug", "texmode_unified", "texmode_independent"].contains(&word) => None,
        None => Some(format!("`{word}` is not supported")),
    }
}

pub fn duplicate(name: &str, position: Position) -> SourceError {
    position.error(format!("`{name}` is defined twice"))
}

/// A definition takes the place of a declaration.
impl Unit {
    pub fn add_function(&mut self, function: Function) -> Parsed<()> {
        match self.names.get(&function.name) {
            None => {
                self.names.insert(function.name.clone(), Item::Function(self.functions.len()));
                self.functions.push(function);
            }
            Some(Item::Function(_)) if !function.is_defined => {}
            Some(&Item::Function(index)) if !self.functions[index].is_defined => {
                self.functions[index] = function;
            }
            Some(_) => return Err(duplicate(&function.name, function.position)),
        }
        Ok(())
    }

    pub fn add_variable(&mut self, variable: Variable) -> Parsed<()> {
        match self.names.get(&variable.name) {
            None => {
                self.names.insert(variable.name.clone(), Item::Variable(self.variables.len()));
                self.variables.push(variable);
            }
            Some(Item::Variable(_)) if variable.external => {}
            Some(&Item::Variable(index)) if self.variables[index].external => {
                self.variables[index] = variable;
            }
            Some(_) => return Err(duplicate(&variable.name, variable.position)),
        }
        Ok(())
    }
}
