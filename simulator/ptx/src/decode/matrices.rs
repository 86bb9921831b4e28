//! Decoding the instructions of the tensor cores. Those that move matrices become shuffles, and each
//! lane's own loads and stores.

use super::builder::Builder;
use super::instructions::{Size, exactly, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier, Opcode};
use crate::program::{
    Access, CompoundKind, End, Exchange, ExchangeKind, Flow, Formula, Fragment, Op, Product, Reg,
    Rule,
};
use crate::text::syntax::Operand;
use crate::types::{Class, Format, Space, Type};

/// A row of `ldmatrix`, and the most that a GPU moves for a lane at once.
const ROW_BYTES: usize = 16;
/// `wmma` fills so many registers with an A or a B in `f16`, by repeating it.
const REPEATED_REGISTERS: usize = 8;
const HALF: Type = Type { class: Class::Narrow(Format::Half), bits: 16 };

/// The type of the registers that hold `fragment`.
fn register_type(fragment: &Fragment) -> Type {
    if fragment.element.bits == 64 { fragment.element } else { Type::U32 }
}

/// How many registers `form` lists for an A or a B.
fn listed_registers(form: &Form, fragment: &Fragment) -> usize {
    if (form.opcode, fragment.element) == (Opcode::Wmma, HALF) {
        REPEATED_REGISTERS
    } else {
        fragment.registers()
    }
}

impl<'a> Builder<'a, '_> {
    pub fn matrix(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        match form.opcode {
            Opcode::Ldmatrix | Opcode::Stmatrix => self.move_rows(form, operands),
            Opcode::Movmatrix => self.transpose(operands),
            _ if form.has(Modifier::Load) || form.has(Modifier::Store) => {
                self.move_fragment(form, operands)
            }
            _ => self.product(form, operands),
        }
    }

    /// Waits for the whole warp, in which each of `uniform` must have one value.
    fn converge(&mut self, uniform: Vec<Reg>) {
        let all = self.word(u32::MAX as usize);
        self.exchange_in_warp(ExchangeKind::Converge, [all; 3]);
        self.compound(CompoundKind::WholeWarp, uniform, Vec::new());
    }

    fn exchange_in_warp(&mut self, kind: ExchangeKind, inputs: [Reg; 3]) -> Reg {
        let (members, result, flag) =
            (self.word(u32::MAX as usize), self.register(Type::U32), self.register(Type::PRED));
        self.split(|next| End::Exchange(Exchange { kind, members, inputs, result, flag }, next));
        result
    }

    /// The `value` of the lane `source + skip`.
    fn shuffle(&mut self, value: Reg, source: Reg, skip: usize) -> Reg {
        let inputs = [value, self.apply_with("add.u32", source, skip), self.word(31)];
        self.exchange_in_warp(ExchangeKind::ShuffleFrom, inputs)
    }

    /// Each lane's group of four, and its place in that.
    fn group_and_place(&mut self) -> [Reg; 2] {
        let lane = self.lane();
        [self.apply_with("shr.u32", lane, 2), self.apply_with("and.b32", lane, 3)]
    }

    /// Makes `access` with so many `bytes` if it is misaligned, so that it is reported as on a GPU.
    fn require_alignment(&mut self, access: Access, bytes: usize) {
        let low = if access.base.is_wide {
            self.apply("cvt.u32.u64", &[access.base])
        } else {
            access.base
        };
        let rest = self.apply_with("and.b32", low, bytes - 1);
        let is_misaligned = self.apply_with("setp.ne.u32", rest, 0);
        let targets = Vec::from_iter((0..bytes / 4).map(|_| self.register(Type::U32)));
        let access = Access { element: Type::U32, count: targets.len(), ..access };
        self.when(is_misaligned, |this| this.emit(Op::Load(access, targets)));
    }

    /// Loads or stores the parts of `reg`, each with its own access.
    fn move_parts(&mut self, is_load: bool, reg: Reg, accesses: &[Access]) {
        if let &[access] = accesses {
            return self.emit(if is_load {
                Op::Load(access, vec![reg])
            } else {
                Op::Store(access, vec![reg])
            });
        }
        let (part, mut parts) = (accesses[0].element, Vec::new());
        for (place, &access) in (0..).zip(accesses) {
            let own = *parts.push_mut(self.register(Type::U32));
            if !is_load {
                self.compute(
                    own,
                    &[reg],
                    Flow::new(Rule::Routes(1), part),
                    Formula::Unpack(place * part.bits),
                );
            }
            self.move_parts(is_load, own, &[access]);
        }
        if is_load {
            self.compute(reg, &parts, Flow::new(Rule::Routes(4), Type::U32), Formula::Pack(part));
        }
    }

    /// `ldmatrix` and `stmatrix`, for which each lane gives the address of one row of eight halves.
    fn move_rows(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ([first, second], is_load) = (exactly(operands)?, form.opcode == Opcode::Ldmatrix);
        let count =
            if form.has(Modifier::X4) { 4 } else { 1 + usize::from(form.has(Modifier::X2)) };
        let (registers, access) = match is_load {
            true => (self.targets(first, count, Type::U32)?, self.access(form, second)?),
            false => (self.sources(second, count, Type::U32)?, self.access(form, first)?),
        };
        let (row, lane) = (self.shared_address(access), self.lane());
        self.converge(Vec::new());
        let has_row = self.apply_with("setp.lt.u32", lane, 8 * count);
        self.when(has_row, |this| {
            this.require_alignment(Access::plain(Space::Shared, row, Type::U32), ROW_BYTES)
        });
        let [group, place] = self.group_and_place();
        let (parts, source, column) = match form.has(Modifier::Trans) {
            true => (2, self.apply_with("shl.b32", place, 1), self.apply_with("shl.b32", group, 1)),
            false => (1, group, self.apply_with("shl.b32", place, 2)),
        };
        for (matrix, reg) in registers.into_iter().enumerate() {
            let accesses = Vec::from_iter((0..parts).map(|part| {
                let start = self.shuffle(row, source, 8 * matrix + part);
                let base = self.apply("add.u32", &[start, column]);
                Access::plain(Space::Shared, base, Type { bits: 32 / parts as u32, ..Type::U32 })
            }));
            self.move_parts(is_load, reg, &accesses);
        }
        Ok(())
    }

    /// `movmatrix`.
    fn transpose(&mut self, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let [output, input] = exactly(operands)?;
        let input = self.source(input, Type::U32, Size::Exact)?;
        self.converge(Vec::new());
        let [group, place] = self.group_and_place();
        let (row, column) =
            (self.apply_with("shl.b32", place, 3), self.apply_with("shr.u32", group, 1));
        let source = self.apply("add.u32", &[row, column]);
        let [low, high] = [0, 4].map(|skip| self.shuffle(input, source, skip));
        let inputs = [self.apply_with("and.b32", group, 1), self.word(0x2222), self.word(0x5410)];
        let halves = self.apply("mad.lo.u32", &inputs);
        let (output, result) = (
            self.destination(output, Type::U32, Size::Exact)?,
            self.apply("prmt.b32", &[low, high, halves]),
        );
        self.copy(output, result, Type::U32);
        Ok(())
    }

    /// `wmma.load` and `wmma.store`.
    fn move_fragment(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ([first, second] | [first, second, _]) = operands else {
            return Err(wrong_count(3, operands));
        };
        let (role, is_load) = (form.which(&[Modifier::A, Modifier::B]), form.has(Modifier::Load));
        let fragment = match role {
            Some(Modifier::A) => Fragment::left(form.shape(), form.ty()),
            Some(_) => Fragment::right(form.shape(), form.ty()),
            None => Fragment::sum(form.shape(), form.ty()),
        };
        let (count, ty) = (
            role.map_or(fragment.registers(), |_| listed_registers(form, &fragment)),
            register_type(&fragment),
        );
        let (registers, access) = match is_load {
            true => (self.targets(first, count, ty)?, self.access(form, second)?),
            false => (self.sources(second, count, ty)?, self.access(form, first)?),
        };
        // The axis along which the elements follow each other in memory.
        let (inner, bits) = (usize::from(form.has(Modifier::Row)), fragment.element.bits as usize);
        let stride = match operands.get(2) {
            Some(stride) => self.source(stride, Type::U32, Size::Exact)?,
            None => self.word(fragment.size[inner]),
        };
        let start = self.generic_address(access);
        self.converge(vec![start, stride]);
        let pitch = match bits {
            ..8 => self.apply_with("div.u32", stride, 8 / bits),
            _ => self.apply_with("mul.lo.u32", stride, bits / 8),
        };
        let at_line = |this: &mut Self, base, line| {
            let base = this.apply("mad.wide.u32", &[line, pitch, base]);
            Access::plain(access.space, base, ty)
        };
        let alignment =
            (fragment.registers() * ty.bytes()).min(fragment.size[inner] * bits / 8).min(ROW_BYTES);
        let [group, place] = self.group_and_place();
        let line_start = at_line(self, start, group);
        self.require_alignment(line_start, alignment);

        let along = self.apply_with("mul.lo.u32", place, fragment.run);
        let is_contiguous = fragment.run_axis == inner;
        let (line, column) = if is_contiguous { (group, along) } else { (along, group) };
        let column_bits = self.apply_with("mul.lo.u32", column, bits);
        let inputs = [
            self.apply_with("shr.u32", column_bits, 3),
            self.word(1),
            at_line(self, start, line).base,
        ];
        let own = self.apply("mad.wide.u32", &inputs);
        let (whole, part) = (fragment.per_register(), Type { bits: bits as u32, ..Type::U32 });
        for (&reg, places) in registers.iter().zip(fragment.elements.chunks(whole)) {
            let (places, element) = if is_contiguous { (&places[..1], ty) } else { (places, part) };
            let accesses = Vec::from_iter(places.iter().map(|place| {
                let line = self.word(place[1 - inner]);
                Access {
                    offset: (place[inner] * bits / 8) as i64,
                    element,
                    ..at_line(self, own, line)
                }
            }));
            self.move_parts(is_load, reg, &accesses);
        }
        for (&repeat, &reg) in registers[fragment.registers()..].iter().zip(&registers) {
            self.copy(repeat, reg, ty);
        }
        Ok(())
    }

    fn product(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ([d, a, b, c], shape) = (exactly(operands)?, form.shape());
        let (left, right) =
            if let &[_, left, right, _] = form.types() { (left, right) } else { (HALF, HALF) };
        let operands = [
            Fragment::left(shape, left),
            Fragment::right(shape, right),
            Fragment::sum(shape, form.source_ty()),
        ];
        let (result, mut inputs) = (Fragment::sum(shape, form.ty()), Vec::new());
        for (index, (operand, fragment)) in [a, b, c].into_iter().zip(&operands).enumerate() {
            let count =
                if index < 2 { listed_registers(form, fragment) } else { fragment.registers() };
            inputs.extend(
                &self.sources(operand, count, register_type(fragment))?[..fragment.registers()],
            );
        }
        let outputs = self.targets(d, result.registers(), register_type(&result))?;
        self.converge(Vec::new());
        self.compound(
            CompoundKind::Product(Product { form: form.clone(), operands, result }.into()),
            inputs,
            outputs,
        );
        Ok(())
    }
}
