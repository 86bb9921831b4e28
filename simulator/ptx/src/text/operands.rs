//! Parsing numbers, operands and initial values.

use super::lexer::{Cursor, Kind};
use super::syntax::{Initial, Number, Operand};
use super::{SyntaxError, refuse};

impl<'a> Cursor<'a> {
    fn number(&mut self) -> Result<Number, SyntaxError> {
        let (line, is_negative) = (self.line(), self.eat("-"));
        let text = self.take_kind(Kind::Number, "a number")?;
        Ok(match literal(text) {
            None => refuse!(line, "`{text:.60}` is not a number of at most 64 bits"),
            Some(number) if !is_negative => number,
            Some(Number::Integer(value)) => Number::Integer(value.wrapping_neg()),
            Some(Number::Single(bits)) => Number::Single(bits ^ 1 << 31),
            Some(Number::Double(value)) => Number::Double(-value),
        })
    }

    fn integer(&mut self) -> Result<u64, SyntaxError> {
        let line = self.line();
        match self.number()? {
            Number::Integer(value) => Ok(value),
            _ => refuse!(line, "expected a whole number"),
        }
    }

    /// A size or an index.
    pub fn count(&mut self) -> Result<u32, SyntaxError> {
        let (line, value) = (self.line(), self.integer()?);
        match u32::try_from(value) {
            Ok(count) => Ok(count),
            Err(_) => refuse!(line, "{} is not between 0 and {}", value as i64, u32::MAX),
        }
    }

    /// The sum of any terms such as `+4`, `+-8`, `-8` or `+4*2`.
    pub fn displacement(&mut self) -> Result<i64, SyntaxError> {
        let mut sum = 0_u64;
        while self.eat("+") || self.peek() == "-" {
            let mut term = self.integer()?;
            while self.eat("*") {
                term = term.wrapping_mul(self.integer()?);
            }
            sum = sum.wrapping_add(term);
        }
        Ok(sum as i64)
    }

    pub fn operand(&mut self) -> Result<Operand<'a>, SyntaxError> {
        if self.eat("{") {
            self.list("}", Self::single_operand).map(Operand::Vector)
        } else if self.eat("(") {
            self.list(")", Self::single_operand).map(Operand::List)
        } else if self.eat("[") {
            let base = (self.kind() == Kind::Name).then(|| self.take());
            if let Some(handle) = base.filter(|_| self.eat(",")) {
                let coordinates = match self.eat("{") {
                    true => self.list("}", Self::single_operand)?,
                    false => vec![self.single_operand()?],
                };
                self.expect("]")?;
                return Ok(Operand::Texel(handle, coordinates));
            }
            let start = if base.is_some() { 0 } else { self.integer()? as i64 };
            let offset = start.wrapping_add(self.displacement()?);
            self.expect("]")?;
            Ok(Operand::Address { base, offset })
        } else {
            self.single_operand()
        }
    }

    fn single_operand(&mut self) -> Result<Operand<'a>, SyntaxError> {
        if self.peek() == "-" && self.next_kind() == Kind::Name {
            self.take();
            return self.dotted_name().map(Operand::Minus);
        }
        if self.kind() == Kind::Number || self.peek() == "-" {
            return self.number().map(Operand::Number);
        }
        if self.eat("!") {
            return self.name().map(Operand::Not);
        }
        if self.kind() != Kind::Name {
            return Err(self.expected("an operand"));
        }
        Ok(match (self.dotted_name()?, self.peek()) {
            ("WARP_SZ", _) => Operand::Number(Number::Integer(32)),
            (name, "+" | "-") => Operand::Displaced(name, self.displacement()?),
            (name, "|") => {
                self.take();
                Operand::Pair(name, self.name()?)
            }
            (name, _) => Operand::Name(name),
        })
    }

    /// One initial value: a number, `name+4`, `generic(name)+4`, or one of those in `0xff00(...)`.
    pub fn initial(&mut self) -> Result<Initial<'a>, SyntaxError> {
        if self.kind() == Kind::Name {
            return self.initial_address(u64::MAX);
        }
        match self.number()? {
            Number::Integer(mask) if mask != 0 && self.eat("(") => {
                let address = self.initial_address(mask)?;
                self.expect(")")?;
                Ok(address)
            }
            number => Ok(Initial::Number(number)),
        }
    }

    fn initial_address(&mut self, mask: u64) -> Result<Initial<'a>, SyntaxError> {
        let mut name = self.name()?;
        if name == "generic" && self.eat("(") {
            name = self.name()?;
            self.expect(")")?;
        }
        Ok(Initial::Address { name, offset: self.displacement()?, mask })
    }
}

fn literal(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()
    };
    Some(match text.split_at_checked(2) {
        Some(("0f" | "0F", digits)) if digits.len() == 8 => {
            Number::Single(u32::from_str_radix(digits, 16).ok()?)
        }
        Some(("0d" | "0D", digits)) if digits.len() == 16 => {
            Number::Double(f64::from_bits(u64::from_str_radix(digits, 16).ok()?))
        }
        Some(("0x" | "0X", digits)) => Number::Integer(integer(digits, 16)?),
        Some(("0b" | "0B", digits)) => Number::Integer(integer(digits, 2)?),
        _ if text.contains(['.', 'e', 'E']) => Number::Double(text.parse().ok()?),
        _ => Number::Integer(integer(text, if text.starts_with('0') { 8 } else { 10 })?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_have_their_bases() {
        for (text, value) in [("0", 0), ("017", 15), ("0x1eU", 30), ("0b101", 5), ("10U", 10)] {
            assert_eq!(literal(text), Some(Number::Integer(value)), "{text}");
        }
        assert_eq!(literal("0f3F800000"), Some(Number::Single(1.0_f32.to_bits())));
        assert_eq!(literal("0dC000000000000000"), Some(Number::Double(-2.0)));
        assert_eq!(literal("1.5e-3"), Some(Number::Double(0.0015)));
        for bad in ["09", "0f3F80", "18446744073709551616", "12abc"] {
            assert_eq!(literal(bad), None, "{bad}");
        }
    }
}
