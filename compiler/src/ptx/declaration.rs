//! Parses the declarations of registers, parameters and variables, with their initial values.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Expression, Kind, StateSpace, Type, Variable};
use crate::limits;

impl Parser<'_> {
    /// `.space .type a, b[4] = {...};`
    pub fn variables(&mut self, external: bool) -> Parsed<Vec<Variable>> {
        let template = Variable { external, ..self.attributes()? };
        self.commas_until(";", |parser| parser.declarator(&template))
    }

    /// `(.param .type a, ...)`, if there is such a list.
    pub fn parameters(&mut self) -> Parsed<Vec<Variable>> {
        if !self.eat("(")? {
            return Ok(Vec::new());
        }
        self.commas_until(")", |parser| {
            let template = parser.attributes()?;
            parser.declarator(&template)
        })
    }

    /// Everything before the name.
    fn attributes(&mut self) -> Parsed<Variable> {
        let position = self.position;
        let space = match self.token {
            Token::Dotted(word) => StateSpace::named(word),
            _ => None,
        };
        let space = space.ok_or_else(|| self.expected("a state space such as `.param`"))?;
        self.advance()?;
        let (mut ty, mut lanes, mut alignment, mut pointee) = (None, 1, 1, false);
        while let Token::Dotted(word) = self.token {
            let position = self.position;
            self.advance()?;
            match word {
                "align" => {
                    let bytes = self.count()?;
                    if !bytes.is_power_of_two() || bytes > limits::VARIABLE_BYTES {
                        return Err(position.error("an alignment must be a power of two"));
                    }
                    // After `.ptr` it describes what the parameter points to.
                    alignment = if pointee { alignment } else { bytes };
                }
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "v8" => lanes = 8,
                "attribute" => self.skip_group("(", ")")?,
                "ptr" => pointee = true,
                _ if pointee && StateSpace::named(word).is_some() => {}
                _ if ty.is_none() && Type::named(word).is_some() => ty = Type::named(word),
                _ => return Err(position.error(format!("`.{word}` is not a type or attribute"))),
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type such as `.b32`"))?;
        let bytes = u64::from(ty.bytes() * lanes);
        Ok(Variable {
            name: String::new(),
            position,
            space,
            ty,
            lanes,
            alignment: alignment.max(bytes),
            bytes,
            range: None,
            external: false,
            initial: Vec::new(),
        })
    }

    /// The name and everything after it.
    fn declarator(&mut self, template: &Variable) -> Parsed<Variable> {
        let position = self.position;
        let mut variable = Variable { name: self.name()?.to_owned(), position, ..template.clone() };
        if self.eat("<")? {
            let count = self.count()?;
            if count > limits::REGISTER_RANGE {
                let limit = limits::REGISTER_RANGE;
                return Err(position.error(format!("at most {limit} registers can be declared")));
            }
            variable.range = Some(count as u32);
            self.expect(">")?;
        }

        // 0 stands for `[]`.
        let mut extents = Vec::new();
        while extents.len() < limits::NESTING && self.eat("[")? {
            extents.push(if self.token == Token::Mark("]") { 0 } else { self.constant()? });
            self.expect("]")?;
        }
        if variable.lanes > 1 {
            extents.push(variable.lanes.into());
        }
        if self.eat("=")? {
            if variable.ty.kind == Kind::Opaque {
                self.skip_group("{", "}")?;
            } else if !matches!(variable.space, StateSpace::Global | StateSpace::Constant) {
                return Err(
                    position.error("only `.global` and `.const` variables have initial values")
                );
            } else {
                let given = self.initialiser(&extents, 0, &mut variable.initial)?;
                if extents.first() == Some(&0) {
                    extents[0] = given.div_ceil(product(&extents[1..]).max(1));
                }
            }
        }

        variable.bytes = product(&extents).saturating_mul(variable.ty.bytes().into());
        if variable.bytes > limits::VARIABLE_BYTES {
            let (name, limit) = (&variable.name, limits::VARIABLE_BYTES >> 20);
            return Err(position.error(format!("`{name}` is larger than the limit of {limit} MiB")));
        }
        Ok(variable)
    }

    /// Reads the values of the sub-array that starts at scalar `start`, and gives the number of
    /// scalars that they span.
    fn initialiser(
        &mut self,
        extents: &[u64],
        start: u64,
        values: &mut Vec<(u64, Expression)>,
    ) -> Parsed<u64> {
        let Some((&extent, inner)) = extents.split_first() else {
            values.push((start, self.expression()?));
            return Ok(1);
        };
        let stride = product(inner);
        let is_open = extent == 0 && stride > 0 && start == 0;
        let room = if is_open { limits::VARIABLE_BYTES } else { extent.saturating_mul(stride) };
        let mut used = 0u64;
        self.expect("{")?;
        self.commas_until("}", |parser| {
            if used >= room {
                return Err(parser.position.error("there are more values than the array holds"));
            }
            let at = start.saturating_add(used);
            if parser.token == Token::Mark("{") && !inner.is_empty() {
                parser.nested(|parser| parser.initialiser(inner, at, values))?;
                used = used.saturating_add(stride);
            } else {
                used += parser.initialiser(&[], at, values)?;
            }
            Ok(())
        })?;
        Ok(used)
    }
}

fn product(extents: &[u64]) -> u64 {
    extents.iter().fold(1, |product, &extent| product.saturating_mul(extent))
}
