//! Keeps, in an unoptimised build, the facts that clang knows and that PTX would lose: which arithmetic is
//! signed, which arrays are members of structs, how a type is aligned, and which pointers are `restrict`.
//!
//! It rewrites clang's intermediate code so that this has the simulator's own instructions. Only the user's
//! code has source locations there, so the library and our headers stay as they are.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::code::{Call, Numbers, array, in_brackets, items, pointer};

/// Tells builds with these marks from those with earlier ones, in the cache.
pub const VERSION: &str = "marks 5";
/// No instruction of PTX asks for more alignment.
const WIDEST_ACCESS: u64 = 16;

#[derive(Default)]
struct Marker<'a> {
    /// The fields of each struct.
    structs: HashMap<&'a str, Vec<&'a str>>,
    /// The functions that have no source, and the variables that are or hold structs.
    library: HashSet<&'a str>,
    struct_variables: HashSet<&'a str>,
    /// In the current function, the addresses of private variables, and of members that are bounded arrays.
    variables: HashSet<&'a str>,
    members: HashSet<&'a str>,
    /// The source location of the current instruction.
    location: &'a str,
    temporaries: usize,
    marked: String,
}

/// `code` with the marks.
pub fn add(code: &str) -> String {
    let mut marker = Marker::default();
    code.lines().for_each(|line| marker.declare(line));
    for line in code.lines() {
        // The library is inlined with its caller's line, and its branches must not count as that line's own.
        let is_library = line.contains(", !dbg ") && marker.calls_library(line);
        marker.comment(is_library.then_some("library"));
        if marker.mark(line).is_none() {
            // DWARF 2 has no `restrict`, so `volatile` stands for that.
            let line = line.replace("(tag: DW_TAG_volatile_type", "(tag: DW_TAG_const_type");
            marker.marked +=
                &line.replace("(tag: DW_TAG_restrict_type", "(tag: DW_TAG_volatile_type");
            marker.marked.push('\n');
        }
        marker.comment(is_library.then_some("source"));
    }
    marker.marked
}

/// The constraint for an operand of inline assembly, and its bits.
fn register(element: &str) -> (char, u32) {
    match element {
        "float" => ('f', 32),
        "double" => ('d', 64),
        "i64" => ('l', 64),
        _ => ('r', 32),
    }
}

/// A call of inline `assembly` with one result, which has the type `result`.
fn assembly(result: &str, assembly: &str, operands: &[(&str, &str)]) -> String {
    let places = Vec::from_iter((0..=operands.len()).map(|place| format!("${place}"))).join(", ");
    let constraints = String::from_iter(operands.iter().flat_map(|(ty, _)| [',', register(ty).0]));
    let values =
        Vec::from_iter(operands.iter().map(|(ty, value)| format!("{ty} {value}"))).join(", ");
    format!(
        "call {result} asm \"{assembly} {places};\", \"={}{constraints}\"({values})",
        register(result).0
    )
}

impl<'a> Marker<'a> {
    fn declare(&mut self, line: &'a str) {
        if let Some((name, fields)) = line.split_once(" = type ") {
            let fields = fields
                .trim_start_matches('<')
                .strip_prefix('{')
                .and_then(|rest| rest.rsplit_once('}'));
            self.structs.insert(name, fields.map(|(fields, _)| items(fields)).unwrap_or_default());
        } else if line.starts_with('@') && line.contains("%struct.") {
            self.struct_variables.extend(line.split(' ').next());
        } else if line.starts_with("define ") && !line.contains(" !dbg ") {
            self.library.extend(line.split_once(" @").and_then(|(_, rest)| rest.split('(').next()));
        }
    }

    fn calls_library(&self, line: &str) -> bool {
        let callee = line
            .split_once("call ")
            .and_then(|(_, rest)| rest.split_once(" @")?.1.split('(').next());
        callee.is_some_and(|name| self.library.contains(name))
    }

    /// Has a comment with this `word` put into the PTX, if there is one.
    fn comment(&mut self, word: Option<&str>) {
        self.marked.extend(
            word.map(|word| {
                format!("  call void asm sideeffect \"// coincide: {word}\", \"\"()\n")
            }),
        );
    }

    /// Writes an instruction. Returns the name of its result, which is a new one unless it is given.
    fn emit(&mut self, result: Option<&str>, instruction: &str) -> String {
        self.temporaries += 1;
        let result =
            result.map_or_else(|| format!("%coincide.{}", self.temporaries), str::to_owned);
        let _ = writeln!(self.marked, "  {result} = {instruction}, !dbg {}", self.location);
        result
    }

    /// Writes what takes the place of `line`. Returns `None` if the line itself is still to be written.
    fn mark(&mut self, line: &'a str) -> Option<()> {
        if line == "}" {
            (self.variables, self.members) = Default::default();
        }
        let line = line.strip_prefix("  ")?;
        self.variables.extend(line.split_once(" = alloca ").map(|(name, _)| name));
        let (line, location) = line.split_once(", !dbg ")?;
        self.location = location.split(',').next()?;
        let (result, instruction) = match line.split_once(" = ") {
            Some((result, instruction)) if line.starts_with('%') => (Some(result), instruction),
            _ => (None, line),
        };
        let (opcode, rest) = instruction.split_once(' ')?;
        let replacement = match opcode {
            "add" | "sub" | "mul" => signed(opcode, rest)?,
            "fptosi" | "fptoui" => {
                let ((from, value), to) = rest
                    .split_once(" to ")
                    .and_then(|(from, to)| Numbers::argument(from).zip(Some(to)))?;
                from.count.is_none().then(|| {
                    self.conversion((from.element, value), (to, opcode == "fptosi"), "rzi")
                })?
            }
            "getelementptr" => self.element(result?, rest)?,
            "call" if let Some(call) = Call::parse(instruction) => {
                self.library_call(&call, instruction)?
            }
            "call" | "store" if let Some(bounded) = self.constant_members(instruction) => bounded,
            "load" | "store" => return self.alignment(rest).and(None),
            _ => return None,
        };
        match result {
            Some(_) => _ = self.emit(result, &replacement),
            None => _ = writeln!(self.marked, "  {replacement}, !dbg {}", self.location),
        }
        Some(())
    }

    /// The instruction that converts one float to an integer type, which may be signed, with a `rounding`.
    fn conversion(
        &mut self,
        (from, value): (&str, &str),
        (to, is_signed): (&str, bool),
        rounding: &str,
    ) -> String {
        let widened =
            (from == "half").then(|| self.emit(None, &format!("fpext half {value} to float")));
        let (from, value) = widened.as_deref().map_or((from, value), |value| ("float", value));
        let sign = if is_signed { 's' } else { 'u' };
        let mnemonic =
            format!("coincide.checked; cvt.{rounding}.{sign}{}.f{}", &to[1..], register(from).1);
        if ["i32", "i64"].contains(&to) {
            return assembly(to, &mnemonic, &[(from, value)]);
        }
        format!(
            "trunc i32 {} to {to}",
            self.emit(None, &assembly("i32", &mnemonic, &[(from, value)]))
        )
    }

    /// The instruction that gives a `result`, of which `each` makes an element from those of `operands`.
    fn by_element(
        &mut self,
        result: Numbers<'_>,
        operands: &[(Numbers<'_>, &str)],
        each: impl Fn(&mut Self, &[(&str, &str)]) -> String,
    ) -> String {
        let Some(count) = result.count else {
            return each(
                self,
                &Vec::from_iter(operands.iter().map(|&(ty, value)| (ty.element, value))),
            );
        };
        let mut vector = "poison".to_owned();
        for index in 0..count {
            let extract = |(ty, value): &(Numbers<'_>, &str)| {
                self.emit(None, &format!("extractelement {ty} {value}, i32 {index}"))
            };
            let values = Vec::from_iter(operands.iter().map(extract));
            let element = each(
                self,
                &Vec::from_iter(
                    operands.iter().zip(&values).map(|((ty, _), value)| (ty.element, &**value)),
                ),
            );
            let element = self.emit(None, &element);
            vector = self.emit(
                None,
                &format!(
                    "insertelement {result} {vector}, {} {element}, i32 {index}",
                    result.element
                ),
            );
        }
        format!("bitcast {result} {vector} to {result}")
    }

    fn library_call(&mut self, call: &Call<'_>, instruction: &str) -> Option<String> {
        let (name, result) =
            (call.name().filter(|_| self.library.contains(call.function))?, call.result);
        let (first, _) = *call.arguments.first()?;
        if let Some(target) = name
            .strip_prefix("convert_")
            .filter(|_| first.is_float() && !result.is_float() && !name.contains("_sat"))
        {
            let roundings = [("_rte", "rni"), ("_rtn", "rmi"), ("_rtp", "rpi")];
            let rounding = roundings
                .into_iter()
                .find(|(suffix, _)| name.ends_with(suffix))
                .map_or("rzi", |(_, own)| own);
            let to = (result.element, !target.starts_with('u'));
            return Some(self.by_element(result, &call.arguments, |this, given| {
                this.conversion(given[0], to, rounding)
            }));
        }
        if call.arguments.len() > 3 || call.arguments.iter().any(|(ty, _)| *ty != result) {
            return None;
        }
        let (mnemonic, computed) = match (name, result.element) {
            // In a mangled name, `j` is `uint`.
            ("mul24" | "mad24", _) => (
                format!(
                    "coincide.checked; {name}.lo.{}32",
                    if call.function.contains('j') { 'u' } else { 's' }
                ),
                None,
            ),
            (_, "float" | "double") => (
                format!("coincide.result.f{}", register(result.element).1),
                Some(self.emit(None, instruction)),
            ),
            _ => return None,
        };
        let operands = Vec::from_iter(
            computed.iter().map(|value| (result, &**value)).chain(call.arguments.iter().copied()),
        );
        Some(
            self.by_element(result, &operands, |_, given| {
                assembly(result.element, &mnemonic, given)
            }),
        )
    }

    /// If a `getelementptr` with these operands gives the address of an array that ends where its type says,
    /// and is a member of a struct, that array's type.
    fn bounded_member(&self, operands: &[&str]) -> Option<&'a str> {
        let [ty, _, "i32 0", field] = operands else { return None };
        let field = field.strip_prefix("i32 ")?.parse().ok()?;
        let (own, later) = self
            .structs
            .get(ty)
            .filter(|_| ty.starts_with("%struct."))?
            .get(field..)?
            .split_first()?;
        // clang may add an array of bytes as padding.
        let is_last =
            later.iter().all(|field| array(field).is_some_and(|(_, element)| element == "i8"));
        (array(own)?.0 > u64::from(is_last)).then_some(own)
    }

    /// Marks `address`, which has a pointer type, as that of an array of the type `ty`. Returns its new name.
    fn bound(&mut self, (pointer, address): (&str, &str), ty: &str) -> String {
        let innermost =
            std::iter::successors(Some(ty), |ty| Some(array(ty)?.1)).last().unwrap_or(ty);
        let size =
            |ty: &str| format!("i64 ptrtoint (ptr getelementptr ({ty}, ptr null, i32 1) to i64)");
        let operands = format!("{pointer} {address}, {}, {}", size(ty), size(innermost));
        self.emit(
            None,
            &format!(
                "call {pointer} asm \"coincide.member $0, $1, $2, $3;\", \"=l,l,n,n\"({operands})"
            ),
        )
    }

    /// The replacement for a `getelementptr` that indexes a bounded array, or moves a pointer by bytes.
    fn element(&mut self, result: &'a str, operands: &'a str) -> Option<String> {
        let operands = items(operands.strip_prefix("inbounds ")?);
        if self.bounded_member(&operands).is_some() {
            self.members.insert(result);
        }
        if let ["i8", base, _] = operands[..] {
            let (pointer, moved) = (
                pointer(base)?.0,
                self.emit(None, &format!("getelementptr {}", operands.join(", "))),
            );
            return Some(format!(
                "call {pointer} asm \"coincide.rebased $0, $1;\", \"=l,l\"({pointer} {moved})"
            ));
        }
        let [ty, base, "i64 0", index] = operands[..] else { return None };
        let (count, (pointer, address)) =
            (array(ty).filter(|(count, _)| *count > 0)?.0, pointer(base)?);
        // clang folds the way to a member of a variable that has a fixed address.
        let is_fixed =
            address.split([' ', ',', ')']).any(|word| self.struct_variables.contains(word));
        let literal = index.strip_prefix("i64 ").and_then(|index| index.parse::<i64>().ok());
        let is_beyond =
            self.variables.contains(address) && literal.is_some_and(|index| index as u64 >= count);
        let address = (self.members.contains(address) || is_fixed || is_beyond)
            .then(|| self.bound((pointer, address), ty))?;
        Some(format!("getelementptr {ty}, {pointer} {address}, i64 0, {index}"))
    }

    /// The replacement for an instruction that passes on the fixed address of a bounded member.
    fn constant_members(&mut self, instruction: &str) -> Option<String> {
        const START: &str = "getelementptr inbounds (";
        let mut bounded = instruction.to_owned();
        for (at, _) in instruction.match_indices(START) {
            let inner = in_brackets(&instruction[at + START.len()..])?;
            let (whole, operands) = (format!("{START}{inner})"), items(inner));
            let is_nested = instruction[..at].matches('(').count()
                > instruction[..at].matches(')').count()
                    + usize::from(instruction.starts_with("call"));
            if let Some(ty) = self.bounded_member(&operands).filter(|_| !is_nested) {
                let address = self.bound((pointer(operands[1])?.0, &whole), ty);
                bounded = bounded.replace(&whole, &address);
            }
        }
        (bounded != instruction).then_some(bounded)
    }

    /// Marks the address of a load or a store whose type asks for much alignment.
    fn alignment(&mut self, operands: &str) -> Option<()> {
        let [_, address, alignment] = items(operands)[..] else { return None };
        let alignment: u64 = alignment.strip_prefix("align ")?.parse().ok()?;
        if alignment > WIDEST_ACCESS && !self.variables.contains(pointer(address)?.1) {
            let mark = format!(
                "call void asm sideeffect \"coincide.aligned $0, {alignment};\", \"l\"({address})"
            );
            let _ = writeln!(self.marked, "  {mark}, !dbg {}", self.location);
        }
        Some(())
    }
}

/// The replacement for a sum, a difference or a product that must not overflow.
fn signed(opcode: &str, rest: &str) -> Option<String> {
    let (ty, operands) =
        rest.strip_prefix("nsw ")?.split_once(' ').filter(|(ty, _)| ["i32", "i64"].contains(ty))?;
    let [first, second] = items(operands)[..] else { return None };
    let mnemonic = format!(
        "coincide.checked; {opcode}{}.s{}",
        if opcode == "mul" { ".lo" } else { "" },
        &ty[1..]
    );
    Some(assembly(ty, &mnemonic, &[(ty, first), (ty, second)]))
}
