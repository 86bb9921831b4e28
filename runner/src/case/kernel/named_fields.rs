//! Lays out the structs whose fields a case gives by name, from the debug information of its sources.

use std::collections::HashMap;

use coincide_core::device::Device;
use coincide_formats::InputError;
use coincide_formats::names::unknown_name;
use coincide_formats::yaml::{Document, KeyPath};
use coincide_sim::{Profile, Simulator, SourceType, SourceVariable};

use super::arguments::{Argument, MAX_STRUCT_DEPTH, Struct};
use super::definition::{self, Definition, Fields};
use super::layouts::{Holder, Layouts};
use super::names::Names;
use super::numbers::element_type;
use super::sources::KernelSource;
use crate::case::Variant;

const MAX_STRUCT_BYTES: usize = 1 << 24;

/// The structs of a case, as one of its sources declares them.
struct Placer<'a> {
    names: &'a Names<'a>,
    structs: HashMap<Holder, Struct>,
    /// By its name, the type that pointers to an array have.
    pointees: HashMap<&'a str, SourceType>,
}

/// The layout that all `sources` agree on, of those that this machine can compile with debug information.
pub fn lay_out(
    (definition, document): (&Definition, &Document),
    names: &Names<'_>,
    sources: &[KernelSource],
) -> Result<Layouts, InputError> {
    let device = Device::new(Box::new(Simulator::new(Profile::default())));
    let (mut agreed, mut obstacles) = (None, Vec::new());
    for source in sources {
        if let Some(why) = source.obstacle(device.info()) {
            obstacles.push(why);
            continue;
        }
        let mut placer = Placer { names, structs: HashMap::new(), pointees: HashMap::new() };
        if !placer.place_all((definition, document), source, &device)? {
            continue;
        }
        if agreed.as_ref().is_some_and(|earlier| *earlier != placer.structs) {
            return Err(document
                .at("source")
                .error("they lay out a struct differently; give each a case of its own"));
        }
        agreed = Some(placer.structs);
    }
    match agreed {
        Some(structs) => Ok(Layouts::Known(structs)),
        None if !obstacles.is_empty() => Ok(Layouts::Unknown(obstacles.join("; "))),
        None => Err(document
            .at("source")
            .error("it has no debug information, so give each struct's fields as a list")),
    }
}

impl<'a> Placer<'a> {
    /// Returns whether `source` has debug information.
    fn place_all(
        &mut self,
        (definition, document): (&'a Definition, &Document),
        source: &KernelSource,
        device: &Device,
    ) -> Result<bool, InputError> {
        let variant = Variant::unoptimised_for(source.language);
        let module = source
            .compile(device, variant)
            .map_err(|error| document.at("source").error(error))?
            .module;
        let (mut variables, mut has_any) = (Vec::new(), false);
        for (index, launch) in definition.launches.iter().enumerate() {
            let place = document.at("launches").index(index);
            let kernel = module.kernel(&launch.kernel).map_err(|error| place.error(error))?;
            let (parameters, used) = Simulator::declarations(kernel.handle()).unwrap_or_default();
            has_any |= parameters.iter().any(Option::is_some) || !used.is_empty();
            variables.extend(used);
            // CUDA takes OpenCL's local memory as dynamic shared memory.
            let is_passed = |(_, argument): &(usize, &definition::Argument)| {
                parameters.len() == launch.args.len()
                    || !matches!(argument, definition::Argument::Local(_))
            };
            for ((position, argument), declared) in
                launch.args.iter().enumerate().filter(is_passed).zip(&parameters)
            {
                let (Some(SourceVariable { ty, .. }), place) =
                    (declared, place.key("args").index(position))
                else {
                    continue;
                };
                if argument.has_named_fields() {
                    let laid_out = self.field(argument, ty, &place, 0)?;
                    self.structs.insert(Holder::Argument { launch: index, position }, laid_out);
                } else if let definition::Argument::Array(name) = argument {
                    self.note_pointer(name, ty);
                }
            }
        }
        if has_any {
            self.place_arrays((definition, document), &variables)?;
        }
        Ok(has_any)
    }

    /// The type of one array may be known only from a pointer in another.
    fn place_arrays(
        &mut self,
        (definition, document): (&'a Definition, &Document),
        variables: &[SourceVariable],
    ) -> Result<(), InputError> {
        let lists = [("buffers", &definition.buffers), ("views", &definition.views)];
        let arrays = lists
            .into_iter()
            .flat_map(|(list, arrays)| arrays.iter().map(move |(name, array)| (list, name, array)));
        let mut pending = Vec::from_iter(arrays.filter_map(|(list, name, array)| {
            Some((list, name, array, array.fields.as_ref().filter(|fields| fields.has_names())?))
        }));
        while let Some(next) = pending.iter().enumerate().find_map(|(next, (_, name, array, _))| {
            let symbol = array.symbol.as_ref().and_then(|symbol| symbol.rsplit("::").next());
            let variable = variables.iter().find(|variable| Some(&*variable.name) == symbol);
            Some((
                next,
                variable.map(|it| &it.ty).or(self.pointees.get(&***name))?.innermost_element(),
            ))
        }) {
            let (list, name, _, fields) = pending.remove(next.0);
            let laid_out =
                self.fields(fields, &next.1, &document.at(list).key(name).key("struct"), 1)?;
            self.structs.insert(Holder::Array(name.clone()), laid_out);
        }
        Ok(())
    }

    fn note_pointer(&mut self, array: &'a str, pointer: &SourceType) {
        if let Some(pointee) = pointer.pointee().filter(SourceType::has_parts) {
            self.pointees.entry(array).or_insert(pointee);
        }
    }

    fn fields(
        &mut self,
        given: &'a Fields,
        ty: &SourceType,
        place: &KeyPath<'_>,
        depth: usize,
    ) -> Result<Struct, InputError> {
        let mut whole =
            Struct { bytes: vec![0; ty.bytes().min(MAX_STRUCT_BYTES)], ..Struct::default() };
        if depth > MAX_STRUCT_DEPTH || ty.bytes() > MAX_STRUCT_BYTES {
            return Err(place.error(format!(
                "a struct may have {MAX_STRUCT_BYTES} bytes, and nest {MAX_STRUCT_DEPTH} deep"
            )));
        }
        let given = match (given, ty.elements()) {
            (Fields::Named(given), _) => given,
            (Fields::Listed(items), Some((element, count))) if items.len() == count => {
                for (index, item) in items.iter().enumerate() {
                    whole.put(
                        index * element.bytes(),
                        self.field(item, &element, &place.index(index), depth)?,
                    );
                }
                return Ok(whole);
            }
            (Fields::Listed(_), Some((_, count))) => {
                return Err(place.error(format!("the array has {count} elements")));
            }
            _ if given.has_names() => return Err(place.error("give these fields by name too")),
            _ => {
                let listed = Struct::new(given, self.names, place, depth)?;
                return require_size(listed, ty, place);
            }
        };
        let declared = ty.fields().ok_or_else(|| {
            place.error(
                "the source has no struct here, or one with bit-fields; give a list of numbers",
            )
        })?;
        let (mut end, mut previous) = (0, "");
        let mut taken = Vec::new();
        for (name, value) in given {
            let Some((offset, field)) = declared.iter().find(|(_, field)| field.name == *name)
            else {
                let known = Vec::from_iter(declared.iter().map(|(_, field)| &*field.name));
                return Err(place.key(name).error(unknown_name("field", name, &known)));
            };
            if *offset < end {
                let problem = format!(
                    "in the source it does not come after `{previous}`; give the fields in the order of their declarations"
                );
                return Err(place.key(name).error(problem));
            }
            (end, previous) = (offset + field.ty.bytes(), name);
            taken.push(*offset..end);
            if end > whole.bytes.len() {
                return Err(place
                    .key(name)
                    .error("it lies beyond its struct, so give the fields as a list"));
            }
            whole.put(*offset, self.field(value, &field.ty, &place.key(name), depth)?);
        }
        // One member of a union stands for all.
        let is_missing = |(offset, field): &&(usize, SourceVariable)| {
            field.ty.bytes() > 0 && !taken.iter().any(|range| range.contains(offset))
        };
        match declared.iter().find(is_missing) {
            Some((_, field)) => Err(place.error(format!("the field `{}` is missing", field.name))),
            None => Ok(whole),
        }
    }

    /// The bytes of a value that is `given` for something of the type `ty`.
    fn field(
        &mut self,
        given: &'a definition::Argument,
        ty: &SourceType,
        place: &KeyPath<'_>,
        depth: usize,
    ) -> Result<Struct, InputError> {
        if let definition::Argument::Struct(fields) = given {
            return self.fields(fields, ty, &place.key("struct"), depth + 1);
        }
        let own = Struct::of_field(Argument::new(given, self.names, place, depth)?, place)?;
        let wanted = ty.numbers().map(|(is_float, bytes)| {
            format!("{}-bit {}", 8 * bytes, if is_float { "float" } else { "integer" })
        });
        match given {
            definition::Argument::Array(name) if ty.is_pointer() => self.note_pointer(name, ty),
            definition::Argument::Array(_) => {
                return Err(place.error("it is no pointer in the source, so it cannot be a buffer"));
            }
            definition::Argument::Numbers(..) if ty.is_pointer() && own.bytes != [0; 8] => {
                return Err(place.error(
                    "it is a pointer in the source; give a buffer, or `{u64: 0}` for none",
                ));
            }
            definition::Argument::Numbers(name, _) if let Some(wanted) = wanted => {
                let element = element_type(name, place)?;
                // A half has no type of its own in a case.
                if ty.numbers().is_some_and(|(is_float, bytes)| {
                    (is_float && bytes > 2, bytes) != (element.is_float(), element.size())
                }) {
                    return Err(place.error(format!("it is {name}, and the source has a {wanted}")));
                }
            }
            _ => {}
        }
        require_size(own, ty, place)
    }
}

fn require_size(own: Struct, ty: &SourceType, place: &KeyPath<'_>) -> Result<Struct, InputError> {
    match (own.bytes.len(), ty.bytes()) {
        (given, wanted) if given == wanted => Ok(own),
        (given, wanted) => {
            Err(place.error(format!("it has {given} bytes, and {wanted} in the source")))
        }
    }
}
