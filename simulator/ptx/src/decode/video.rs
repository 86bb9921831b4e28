//! Decoding the video instructions, whose operands can name their own parts.

use super::builder::Builder;
use super::instructions::{Size, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier, Opcode};
use crate::program::{Flow, Formula, Rule, Selection, Video};
use crate::text::syntax::Operand;
use crate::types::Type;

const WRONG_PART: DecodeError =
    DecodeError::OperandForm("an operand names parts that it cannot have here");

/// How many parts a video instruction works on at once, if `opcode` is one.
pub fn width(opcode: Opcode) -> Option<usize> {
    use Opcode::*;
    match opcode {
        Vadd | Vsub | Vabsdiff | Vmin | Vmax | Vshl | Vshr | Vmad | Vset => Some(1),
        Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => Some(2),
        Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => Some(4),
        _ => None,
    }
}

/// The operand without its sign and its suffix, and that suffix.
fn split<'a>(operand: &Operand<'a>) -> (Operand<'a>, Option<&'a str>) {
    match *operand {
        Operand::Name(name) | Operand::Minus(name) => match name.split_once('.') {
            Some((register, suffix)) => (Operand::Name(register), Some(suffix)),
            None => (Operand::Name(name), None),
        },
        ref other => (other.clone(), None),
    }
}

/// What a `suffix` selects among so many `words`. Without one, that is all of the word with `index`.
fn selection(
    suffix: Option<&str>,
    width: usize,
    (index, words): (u32, u32),
) -> Result<Selection, DecodeError> {
    let count = width as u32;
    let Some(suffix) = suffix else {
        return Ok(Selection {
            bits: 32 / count,
            parts: (index * count..(index + 1) * count).collect(),
        });
    };
    let (bits, digits) = match (suffix.split_at_checked(1), width) {
        (Some(("b", digits)), 1 | 4) => (8, digits),
        (Some(("h", digits)), 1 | 2) => (16, digits),
        _ => return Err(WRONG_PART),
    };
    let part = |digit: char| digit.to_digit(10).filter(|part| part * bits < 32 * words);
    let parts: Vec<u32> =
        digits.chars().rev().map(part).collect::<Option<_>>().ok_or(WRONG_PART)?;
    (1..=width).contains(&parts.len()).then_some(Selection { bits, parts }).ok_or(WRONG_PART)
}

impl<'a> Builder<'a, '_> {
    pub fn video(
        &mut self,
        form: &Form,
        width: usize,
        operands: &[Operand<'a>],
    ) -> Result<(), DecodeError> {
        let ([d, a, b] | [d, a, b, _]) = operands else { return Err(wrong_count(4, operands)) };
        let [d, a, b] = [d, a, b].map(split);
        let is_combined = form.which(&[Modifier::Add, Modifier::Min, Modifier::Max]).is_some();
        let has_c = width > 1 || is_combined || d.1.is_some() || form.opcode == Opcode::Vmad;
        if operands.len() != 3 + usize::from(has_c) {
            return Err(wrong_count(3 + usize::from(has_c), operands));
        }
        let is_negated = |index: usize| matches!(operands.get(index), Some(Operand::Minus(_)));
        if (0..4).any(is_negated) && (form.opcode != Opcode::Vmad || is_negated(0)) {
            return Err(DecodeError::OperandForm("only the sources of `vmad` can be negated"));
        }
        // One part at a time comes from its own operand, and several from either.
        let words = if width == 1 { 1 } else { 2 };
        let read = [selection(a.1, width, (0, words))?, selection(b.1, width, (words - 1, words))?];
        if read.iter().any(|selection| selection.parts.len() != width) {
            return Err(WRONG_PART);
        }
        let (written, negations) =
            (selection(d.1, width, (0, 1))?, [is_negated(1) != is_negated(2), is_negated(3)]);
        if width == 1 && (d.1 == Some("h1") || d.1.is_some() && form.has(Modifier::Sat)) {
            // A GPU does not compute these as the manual says.
            return Err(DecodeError::Unsupported);
        }
        let c = operands.get(3).map(|c| split(c).0);
        let inputs = [a.0, b.0]
            .into_iter()
            .chain(c)
            .map(|source| self.source(&source, Type::U32, Size::Exact));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let (output, video) = (
            self.destination(&d.0, Type::U32, Size::Exact)?,
            Video { form: form.clone(), width, written, read, negations },
        );
        self.compute(
            output,
            &inputs,
            Flow::new(Rule::Selects, Type::U32),
            Formula::Video(video.into()),
        );
        Ok(())
    }
}
