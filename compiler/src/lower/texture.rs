//! `tex`, on texture objects of one and two dimensions.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Channels, Coordinates};

use super::{Lowered, Lowering};
use crate::ir::{Class, Operand, Operation};
use crate::ptx::{Expression, Type};

impl Lowering<'_, '_> {
    pub(super) fn sample(&mut self) -> Lowered {
        // A texture has one level, so every level of detail is that one.
        if self.modifiers.one_of(&["base", "level"]) == Some("level") {
            self.source(2, Type::F32)?;
        }
        if let Some(other) =
            self.modifiers.one_of(&["3d", "a1d", "a2d", "cube", "acube", "2dms", "a2dms", "grad"])
        {
            return Err(self.modifiers.unsupported(other));
        }
        let dimensions = if self.modifiers.require(&["1d", "2d"])? == "1d" { 1 } else { 2 };
        self.modifiers.require(&["v4"])?;
        let ty = self.modifiers.ty(&[&["u32", "s32", "f32"]])?;
        let coordinate = self.modifiers.ty(&[&["s32", "f32"]])?;
        let unsupported = match self.statement.operands.get(self.operands_used.max(2)) {
            Some(Expression::Vector(_)) => Some("an offset"),
            Some(_) => Some("a depth comparison"),
            None => {
                matches!(self.operand(0)?, Expression::Pair(_)).then_some("a test of residence")
            }
        };
        if let Some(what) = unsupported {
            return Err(self.error(format!("`tex` is not supported with {what}")));
        }
        let (handle, place) = match self.operand(1)? {
            Expression::Address(parts) if parts.len() == 3 => {
                return Err(self.error("`tex` is not supported with a separate sampler"));
            }
            Expression::Address(parts) if parts.len() == 2 => (&parts[0], &parts[1]),
            _ => return Err(self.expected("a texture object and its coordinates, in brackets")),
        };
        let place = match place {
            Expression::Vector(lanes) => lanes.as_slice(),
            alone => std::slice::from_ref(alone),
        };
        let Some(place) = place.get(..dimensions) else {
            return Err(self.expected("two coordinates"));
        };

        let mut sources = vec![Operand::ZERO; 2];
        for (source, lane) in sources.iter_mut().zip(place) {
            *source = self.read(lane, coordinate)?.low;
        }
        sources.extend(self.read(handle, Type::U64)?.words());
        let kind = match (coordinate, dimensions) {
            (Type::F32, _) => Coordinates::Float,
            (_, 1) => Coordinates::Index,
            _ => Coordinates::Integer,
        };
        let sample = Operation::of(Opcode::Tex, &sources).with(field::COORDINATES, kind);
        let mut sample = sample.with(field::CHANNELS, Channels::Four);
        for target in self.vector(0, 4)? {
            let channel = self.code.create(Class::Word);
            sample.results.push(channel);
            self.write(&target, self.code.number(channel.into(), ty))?;
        }
        self.code.push(sample);
        Ok(())
    }
}
