//! Names memory as the source does, such as `ws->hist.bins[17]`, where debug information allows that.

use coincide_engine::machine::Accessed;
use coincide_engine::memory::{Home, Object};
use coincide_ptx::address::{self, Region};
use coincide_ptx::debug::{SourceType, SourceVariable};
use coincide_ptx::types::Space;

use crate::report::Report;

/// A variable, or what a pointer leads to.
#[derive(Clone)]
pub struct Named {
    /// What the source writes for it.
    path: String,
    /// The type of the variable, or of each thing that the pointer leads to.
    ty: SourceType,
    is_pointer: bool,
    start: u64,
}

impl Named {
    fn variable(SourceVariable { name, ty }: &SourceVariable, start: u64) -> Self {
        Self { path: name.clone(), ty: ty.clone(), is_pointer: false, start }
    }

    /// The ever smaller parts of it that have the byte at `address`, each with that byte's offset in it.
    fn parts(&self, address: u64) -> Option<Vec<(String, SourceType, usize)>> {
        let offset = address.wrapping_sub(self.start) as i64;
        let element = self.ty.elements().filter(|_| !self.is_pointer).map(|(element, _)| element);
        let (ty, is_indexed) =
            (element.as_ref().unwrap_or(&self.ty), self.is_pointer || element.is_some());
        let size = i64::try_from(ty.bytes()).ok().filter(|&size| size > 0)?;
        let index = if ty.is_open_ended() && offset >= 0 && element.is_none() {
            0
        } else {
            offset.div_euclid(size)
        };
        let (within, inner) =
            ((offset - index * size) as usize, ty.parts_at((offset - index * size) as usize));
        let has_arrow = self.is_pointer && index == 0 && ty.has_parts() && ty.elements().is_none();
        let mut path = match index {
            _ if is_indexed && !has_arrow => format!("{}[{index}]", self.path),
            0 => self.path.clone(),
            _ => return None,
        };
        let mut parts = vec![(path.clone(), ty.clone(), within)];
        for (step, ty, offset) in inner {
            let is_first = has_arrow && path.len() == self.path.len();
            path += &if is_first { step.replacen('.', "->", 1) } else { step };
            parts.push((path.clone(), ty, offset));
        }
        Some(parts)
    }

    /// What messages call its part at `address`, which lies in `object` or near it.
    pub fn describe(&self, object: &Object, address: u64) -> Option<String> {
        let (path, _, byte) = self.parts(address)?.pop()?;
        let title = object.title_of(&path);
        Some(if byte == 0 { title } else { format!("byte {byte} of {title}") })
    }

    /// What the source calls it.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// If it is an array, the number of its elements.
    pub fn count(&self) -> Option<usize> {
        Some(self.ty.elements()?.1)
    }

    /// The array in it that has so many `bytes` from `start` on.
    pub fn array_at(&self, start: u64, bytes: usize) -> Option<Self> {
        let is_it = |(_, ty, offset): &(_, SourceType, usize)| {
            *offset == 0 && ty.bytes() == bytes && ty.elements().is_some()
        };
        let (path, ty, _) = self.parts(start)?.into_iter().find(is_it)?;
        Some(Self { path, ty, is_pointer: false, start })
    }
}

impl Report<'_> {
    /// What messages call the part of `object` at `address`, where values of `accessed` bytes are moved.
    pub fn describe(&self, object: &Object, address: u64, accessed: usize) -> String {
        let named = self.named(object, address).and_then(|named| named.describe(object, address));
        named.unwrap_or_else(|| object.describe(address, accessed))
    }

    /// Likewise for the place of a lane's access.
    pub fn describe_lane(&self, accessed: &Accessed<'_>, lane: usize) -> String {
        self.describe(
            accessed.object,
            accessed.hits.addresses[lane],
            accessed.access.element.bytes(),
        )
    }

    /// What the source has at `address` in `object`, if that says more than the object's own name.
    pub fn named(&self, object: &Object, address: u64) -> Option<Named> {
        let program = Some(self.grid.program()).filter(|program| program.has_debug_info)?;
        let declared = match (object.home, Region::of(object.start)) {
            (Home::Private(storage), _) => {
                let offset = usize::try_from(address.wrapping_sub(object.start)).ok()?;
                let mut variables = self.function_in(storage)?.private_variables.iter();
                let has_it = |(start, it): &&(usize, SourceVariable)| {
                    offset.checked_sub(*start).is_some_and(|within| within < it.ty.bytes())
                };
                let (start, variable) = variables.find(has_it)?;
                return Some(Named::variable(variable, object.start + *start as u64));
            }
            (_, Region::Shared(0)) if program.dynamic_arrays.len() > 1 => return None,
            (_, Region::Shared(slot)) => program.shared.get(slot).and_then(|it| it.source.as_ref()),
            _ => {
                let is_it = |(index, _): &&(usize, _)| self.grid.variables[*index] == object.start;
                program.variables.iter().find(is_it).map(|(_, variable)| variable)
            }
        };
        let named = match declared {
            Some(variable) => Named::variable(variable, object.start),
            None => self.argument_into(object, address)?,
        };
        let inner = if named.is_pointer {
            Some(named.ty.clone())
        } else {
            named.ty.elements().map(|it| it.0)
        };
        (inner.as_ref().unwrap_or(&named.ty).has_parts() || !object.has_identifier())
            .then_some(named)
    }

    /// Of the pointers into `object` among the kernel's arguments, the last that is not beyond `address`.
    fn argument_into(&self, object: &Object, address: u64) -> Option<Named> {
        let program = self.grid.program();
        let parameters =
            program.functions[0].source_parameters.iter().zip(&program.kernel.parameters);
        let mut found = Vec::new();
        for (source, declared) in parameters {
            let Some(SourceVariable { name, ty }) = source else { continue };
            for (offset, pointer) in ty.pointers() {
                let bytes = self.grid.parameters[declared.range.clone()]
                    .get(offset..)
                    .and_then(<[u8]>::first_chunk);
                let space = declared.pointee.unwrap_or(Space::Generic);
                let start = bytes.map(|bytes| address::generic(space, u64::from_le_bytes(*bytes)));
                if let Some((start, pointee)) =
                    start.filter(|&start| object.contains(start)).zip(pointer.pointee())
                {
                    let path =
                        ty.parts_at(offset).fold(name.clone(), |path, (step, ..)| path + &step);
                    found.push(Named { path, ty: pointee, is_pointer: true, start });
                }
            }
        }
        found.into_iter().min_by_key(|named| address.wrapping_sub(named.start))
    }
}
