//! The arguments of a launch, with the pointers among them found.

use coincide_core::device::cpp_names;
use coincide_core::table::ElementType;
use coincide_sim::direct::Class;
use coincide_sim::direct::capture::{Capture, Origin, Target, Traits};

use super::Omission;

/// One argument.
pub enum Passed {
    /// So many bytes of local memory.
    Local(usize),
    Null,
    /// With the type of the elements that the parameter points to, if the source says that.
    Pointer(Target, Option<ElementType>),
    Number(ElementType, Vec<u8>),
    /// A struct or a vector, and each of its pointers after its offset.
    Bytes(Vec<u8>, Vec<(usize, Target)>),
}

impl Passed {
    pub fn targets(&self) -> Vec<Target> {
        match self {
            Self::Pointer(target, _) => vec![*target],
            Self::Bytes(_, pointers) => pointers.iter().map(|&(_, target)| target).collect(),
            _ => Vec::new(),
        }
    }
}

/// The arguments of a launch. Bytes that the kernel never reads are zero.
pub fn of(capture: &Capture<'_>, traits: &Traits) -> Result<Vec<Passed>, Omission> {
    let (types, local_bytes, is_ptx) = match &capture.description.origin {
        Origin::OpenCl { types, local_bytes, .. } => (types.clone(), &local_bytes[..], false),
        Origin::Ptx(_) => (parameter_types(&cpp_names::full(capture.symbol())), &[][..], true),
    };
    let mut all = Vec::new();
    for (index, (parameter, given)) in capture.arguments().enumerate() {
        let is_read = &traits.reads_parameter[parameter.range.clone()];
        let bytes = Vec::from_iter(
            given.iter().zip(is_read).map(|(&byte, &is_read)| if is_read { byte } else { 0 }),
        );
        let (is_pointer, stray) = (parameter.pointee.is_some(), Omission::StrayPointer(index + 1));
        let pointers = if is_ptx || is_pointer { capture.pointers_in(&bytes) } else { Vec::new() };
        let passed =
            match (local_bytes.get(index).copied().flatten(), parameter.scalar, &pointers[..]) {
                (Some(bytes), ..) => Passed::Local(bytes),
                (_, Some(_), &[(_, target)]) => {
                    Passed::Pointer(target, types.get(index).and_then(|it| pointee(it)))
                }
                _ if is_pointer && bytes.iter().all(|&byte| byte == 0) => Passed::Null,
                _ if is_pointer => return Err(stray),
                (_, Some(ty), _) if !matches!(ty.class, Class::Narrow(_) | Class::Bits) => {
                    Passed::Number(plain_type(ty.class == Class::Float, bytes.len()), bytes)
                }
                _ => Passed::Bytes(bytes, pointers),
            };
        let is_inside = |target: &Target| {
            capture
                .allocation(target.allocation)
                .is_some_and(|it| (0..=it.len as i64).contains(&target.offset))
        };
        if !passed.targets().iter().all(is_inside) {
            return Err(stray);
        }
        all.push(passed);
    }
    Ok(all)
}

/// The type of an element of so many `bytes`, of which nothing more is known. Most wide integers have a sign.
pub fn plain_type(is_float: bool, bytes: usize) -> ElementType {
    match (is_float, bytes) {
        (true, 8) => ElementType::F64,
        (true, _) => ElementType::F32,
        (_, 8) => ElementType::I64,
        (_, 4) => ElementType::I32,
        (_, 2) => ElementType::U16,
        _ => ElementType::U8,
    }
}

/// The types in the last pair of brackets of a C++ `signature`.
fn parameter_types(signature: &str) -> Vec<String> {
    let (mut types, mut depth) = (Vec::<String>::new(), 0);
    for next in signature.chars() {
        depth -= i32::from(")>]}".contains(next));
        match (depth, next, types.last_mut()) {
            (0, '(', _) => types = vec![String::new()],
            (1, ',', _) => types.push(String::new()),
            (1.., _, Some(last)) => last.push(next),
            _ => {}
        }
        depth += i32::from("(<[{".contains(next));
    }
    types
}

/// The element type of a pointer to numbers or to vectors of them, as C++ or OpenCL C writes it.
fn pointee(ty: &str) -> Option<ElementType> {
    let (pointee, _) = ty.split_once('*').filter(|(_, rest)| !rest.contains('*'))?;
    let words = pointee.split_whitespace().filter(|word| !["const", "volatile"].contains(word));
    let name = words
        .take_while(|word| !word.starts_with("__attribute__"))
        .collect::<String>()
        .replace("unsigned", "u");
    Some(match name.trim_end_matches(|next: char| next.is_ascii_digit()) {
        "char" | "signedchar" => ElementType::I8,
        "uchar" | "bool" => ElementType::U8,
        "short" => ElementType::I16,
        "ushort" => ElementType::U16,
        "int" => ElementType::I32,
        "uint" => ElementType::U32,
        "long" | "longlong" => ElementType::I64,
        "ulong" | "ulonglong" => ElementType::U64,
        "float" => ElementType::F32,
        "double" => ElementType::F64,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_gives_the_types_that_its_pointers_lead_to() {
        let signature = "void (anonymous namespace)::k<a<int, b> >(unsigned int const*, pair<int, float*>, float4*, int**, int)";
        let found = Vec::from_iter(parameter_types(signature).iter().map(|ty| pointee(ty)));
        assert_eq!(found, [Some(ElementType::U32), None, Some(ElementType::F32), None, None]);
    }
}
