//! `tex` and `tld4`, on texture objects.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Channels, Component, Coordinates, FieldValue};

use super::number::Number;
use super::{Lowered, Lowering};
use crate::ir::{Class, Operand, Operation};
use crate::ptx::{Expression, Type};

/// How an instruction names a place in a texture or a surface.
#[derive(Clone, Copy)]
pub struct Dimensions {
    /// The coordinates along x, y and z.
    pub axes: usize,
    /// The index of a layer comes before those.
    pub has_layers: bool,
}

impl Dimensions {
    pub fn is_deep(self) -> bool {
        self.axes == 3 || self.has_layers
    }
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn dimensions(&mut self) -> Lowered<Dimensions> {
        if let Some(other) = self.modifiers.one_of(&["cube", "acube", "2dms", "a2dms", "grad"]) {
            return Err(self.modifiers.unsupported(other));
        }
        let name = self.modifiers.require(&["1d", "2d", "3d", "a1d", "a2d"])?;
        let axes = if name.contains('1') { 1 } else { 2 + usize::from(name == "3d") };
        Ok(Dimensions { axes, has_layers: name.starts_with('a') })
    }

    /// The handle in operand `index`, and its coordinates: x, y, and z or the layer. Those that it lacks are 0.
    pub(super) fn place(
        &mut self,
        index: usize,
        Dimensions { axes, has_layers }: Dimensions,
        ty: Type,
    ) -> Lowered<(Number<'a>, [Number<'a>; 3])> {
        let (handle, place) = match self.operand(index)? {
            Expression::Address(parts) if parts.len() == 3 => {
                let opcode = self.modifiers.opcode;
                return Err(
                    self.error(format!("`{opcode}` is not supported with a separate sampler"))
                );
            }
            Expression::Address(parts) if parts.len() == 2 => (&parts[0], &parts[1]),
            _ => return Err(self.expected("an object and its coordinates, in brackets")),
        };
        let place = match place {
            Expression::Vector(lanes) => lanes.as_slice(),
            alone => std::slice::from_ref(alone),
        };
        let Some(place) = place.get(..axes + usize::from(has_layers)) else {
            return Err(self.expected("a coordinate for each dimension"));
        };
        let (layer, place) = place.split_at(has_layers.into());
        let mut coordinates = [self.code.literal(0, ty); 3];
        for (coordinate, lane) in coordinates.iter_mut().zip(place) {
            *coordinate = self.read(lane, ty)?;
        }
        if let [layer] = layer {
            coordinates[2] = self.read(layer, Type::U32)?;
        }
        Ok((self.read(handle, Type::U64)?, coordinates))
    }

    fn refuse_extras(&mut self) -> Lowered {
        let unsupported = match self.statement.operands.get(self.operands_used.max(2)) {
            Some(Expression::Vector(_)) => "an offset",
            Some(_) => "a depth comparison",
            None if matches!(self.operand(0)?, Expression::Pair(_)) => "a test of residence",
            None => return Ok(()),
        };
        Err(self.error(format!("`{}` is not supported with {unsupported}", self.modifiers.opcode)))
    }

    /// Appends a sample, and writes its four words.
    fn write_channels(&mut self, mut sample: Operation, ty: Type) -> Lowered {
        for target in self.vector(0, 4)? {
            let channel = self.code.create(Class::Word);
            sample.results.push(channel);
            self.write(&target, self.code.number(channel.into(), ty))?;
        }
        self.code.push(sample);
        Ok(())
    }

    pub(super) fn sample(&mut self) -> Lowered {
        // A texture has one level, so every level of detail is that one.
        if self.modifiers.one_of(&["base", "level"]) == Some("level") {
            self.source(2, Type::F32)?;
        }
        let dimensions = self.dimensions()?;
        self.modifiers.require(&["v4"])?;
        let ty = self.modifiers.ty(&[&["u32", "s32", "f32"]])?;
        let coordinate = self.modifiers.ty(&[&["s32", "f32"]])?;
        self.refuse_extras()?;
        let (handle, [x, y, z]) = self.place(1, dimensions, coordinate)?;

        let mut sources = vec![x.low, y.low, handle.low, handle.high];
        let kind = match (coordinate, dimensions.has_layers) {
            (Type::F32, true) => Coordinates::Index,
            (Type::F32, false) => Coordinates::Float,
            (_, false) if dimensions.axes == 1 => Coordinates::Index,
            _ => Coordinates::Integer,
        };
        if coordinate == Type::F32 && dimensions.has_layers && dimensions.axes == 1 {
            // Unlike a plain texture of one row, a layer of one is sampled along its middle.
            sources[1] = Operand::Immediate(0.5f32.to_bits());
        }
        let opcode = if dimensions.is_deep() { Opcode::Tex3 } else { Opcode::Tex };
        sources.splice(..0, dimensions.is_deep().then_some(z.low));
        let sample = Operation::of(opcode, &sources).with(field::COORDINATES, kind);
        self.write_channels(sample.with(field::CHANNELS, Channels::Four), ty)
    }

    pub(super) fn gather(&mut self) -> Lowered {
        let name = self.modifiers.require(Component::NAMES)?;
        let component = Component::NAMES.iter().position(|&it| it == name).unwrap_or(0);
        if let Some(other) = self.modifiers.one_of(&["a2d", "cube", "acube"]) {
            return Err(self.modifiers.unsupported(other));
        }
        self.modifiers.require(&["2d"])?;
        self.modifiers.require(&["v4"])?;
        let ty = self.modifiers.ty(&[&["u32", "s32", "f32"]])?;
        self.modifiers.require(&["f32"])?;
        self.refuse_extras()?;
        let (handle, [x, y, _]) =
            self.place(1, Dimensions { axes: 2, has_layers: false }, Type::F32)?;
        let gather = Operation::of(Opcode::Tld4, &[x.low, y.low, handle.low, handle.high])
            .with(field::COMPONENT, Component::ALL[component]);
        self.write_channels(gather.with(field::FLUSH, ty == Type::F32), ty)
    }
}
