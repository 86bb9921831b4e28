//! Decoding the instructions that read textures, and those that read and write surfaces.

use super::builder::Builder;
use super::instructions::{Size, exactly};
use super::transfers::vector_length;
use crate::error::DecodeError;
use crate::forms::{Form, Modifier, Opcode};
use crate::program::{Access, Boundary, CompoundKind, Fetch, Geometry, Op, Reg};
use crate::text::syntax::Operand;
use crate::types::{Space, Type};

impl Geometry {
    fn of(form: &Form) -> Self {
        use Modifier::{A1d, A2d, Acube, Cube, Plane, Volume};
        let named = form.which(&[Plane, Volume, A1d, A2d, Cube, Acube]);
        let axes = match named {
            None | Some(A1d) => 1,
            Some(Plane | A2d) => 2,
            _ => 3,
        };
        Self {
            is_layered: matches!(named, Some(A1d | A2d | Acube)),
            axes,
            is_cube: matches!(named, Some(Cube | Acube)),
        }
    }
}

impl<'a> Builder<'a, '_> {
    pub fn fetch(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        // Every texture has one level of detail, so it does not matter which is asked for.
        let (results, texel) = match (operands, form.has(Modifier::Level)) {
            ([results, texel], false) | ([results, texel, _], true) => (results, texel),
            _ => {
                return Err(DecodeError::OperandForm(
                    "the simulator supports no offset and no comparison of depths",
                ));
            }
        };
        let channel =
            [Modifier::G, Modifier::B, Modifier::A].iter().position(|&name| form.has(name));
        let fetch = Fetch {
            geometry: Geometry::of(form),
            is_indexed: !form.source_ty().is_float(),
            gathered_channel: (form.opcode == Opcode::Tld4)
                .then_some(channel.map_or(0, |it| it + 1)),
        };
        let inputs = self.texel(texel, fetch.geometry, form.source_ty())?;
        let outputs = [self.targets(results, 4, Type::U32)?, self.staging()].concat();
        self.compound(CompoundKind::Fetch(fetch), inputs, outputs);
        Ok(())
    }

    pub fn surface(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ([first, second], is_load) = (exactly(operands)?, form.opcode == Opcode::Suld);
        let (values, texel) = if is_load { (first, second) } else { (second, first) };
        let (geometry, ty, count) = (Geometry::of(form), form.ty(), vector_length(form));
        let boundary = match form.which(&[Modifier::Clamp, Modifier::Zero]) {
            Some(Modifier::Clamp) => Boundary::Clamp,
            Some(_) => Boundary::Zero,
            None => Boundary::Trap,
        };
        let (address, is_inside) = (self.register(Type::U64), self.register(Type::PRED));
        let (access, inputs) = (
            Access { count, ..Access::plain(Space::Global, address, ty) },
            self.texel(texel, geometry, Type::U32)?,
        );
        let kind = CompoundKind::LocateTexel { geometry, bytes: access.bytes(), boundary };
        self.compound(kind, inputs, vec![address, is_inside]);
        let op = if is_load {
            let (targets, zero) = (self.targets(values, count, ty)?, self.word(0));
            targets.iter().for_each(|&target| self.copy(target, zero, ty));
            Op::Load(access, targets)
        } else {
            Op::Store(access, self.sources(values, count, ty)?)
        };
        self.when(is_inside, |this| this.emit(op));
        Ok(())
    }

    /// The handle and the coordinates in `operand`. Three coordinates are padded to four.
    fn texel(
        &mut self,
        operand: &Operand<'a>,
        geometry: Geometry,
        ty: Type,
    ) -> Result<Vec<Reg>, DecodeError> {
        let count = usize::from(geometry.is_layered) + geometry.axes;
        let (handle, coordinates) = match operand {
            Operand::Texel(handle, given) if (count..=4).contains(&given.len()) => (handle, given),
            _ => {
                return Err(DecodeError::OperandForm(
                    "it takes a handle and its coordinates, in square brackets",
                ));
            }
        };
        let mut inputs = vec![self.declared_register(handle, Type::U64, Size::Exact)?];
        for (index, coordinate) in coordinates[..count].iter().enumerate() {
            let is_layer = geometry.is_layered && index == 0;
            inputs.push(self.source(
                coordinate,
                if is_layer { Type::U32 } else { ty },
                Size::Exact,
            )?);
        }
        Ok(inputs)
    }
}
