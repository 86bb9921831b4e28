//! Reads the types, variables and functions from DWARF's tree of entries.

use std::sync::Arc;

use gimli::{
    AttributeValue, DwAt, Dwarf, EndianSlice, Expression, LittleEndian, Operation, Result, Unit,
    UnitOffset,
};
use rustc_hash::FxHashMap;

use super::sections::Sections;
use super::types::{Definition, Field, TypeId};
use super::{DebugInfo, SourceType, SourceVariable};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a, 'u> = gimli::DebuggingInformationEntry<'u, 'u, Bytes<'a>>;

/// An entry may take its attributes from a second one, and that from a third.
const MAX_REFERRALS: usize = 4;

struct Reader<'a, 'u> {
    sections: &'a Sections<'a>,
    dwarf: &'u Dwarf<Bytes<'a>>,
    unit: &'u Unit<Bytes<'a>>,
    types: Vec<Definition>,
    ids: FxHashMap<UnitOffset, TypeId>,
}

/// Where a variable lies.
enum Place<'a> {
    Symbol(&'a str, usize),
    Register(String),
}

pub fn read(sections: &Sections<'_>) -> Result<DebugInfo> {
    let dwarf = Dwarf::load(|id| {
        let bytes = sections.bytes.get(id.name()).map_or(&[][..], Vec::as_slice);
        Ok::<_, gimli::Error>(Bytes::new(bytes, LittleEndian))
    })?;
    let mut header = dwarf.units();
    let header = header.next()?.ok_or(gimli::Error::MissingUnitDie)?;
    // `Dwarf::unit` would look for the line table, which only the assembler makes.
    let unit = Unit {
        abbreviations: dwarf.abbreviations(&header)?,
        header,
        name: None,
        comp_dir: None,
        low_pc: 0,
        str_offsets_base: gimli::DebugStrOffsetsBase(0),
        addr_base: gimli::DebugAddrBase(0),
        loclists_base: gimli::DebugLocListsBase(0),
        rnglists_base: gimli::DebugRngListsBase(0),
        line_program: None,
        dwo_id: None,
    };
    let (types, ids) = Default::default();
    let mut reader = Reader { sections, dwarf: &dwarf, unit: &unit, types, ids };
    reader.read_types()?;
    let types = std::mem::take(&mut reader.types).into();
    reader.read_variables(&types)
}

impl<'a, 'u> Reader<'a, 'u> {
    /// Calls `visit` with each entry, and with what it has returned for the entry's parent.
    fn walk<T: Clone + Default>(
        unit: &'u Unit<Bytes<'a>>,
        mut visit: impl FnMut(&Entry<'a, 'u>, &T) -> Result<T>,
    ) -> Result<()> {
        let (mut cursor, mut parents) = (unit.entries(), Vec::<T>::new());
        while let Some((change, entry)) = cursor.next_dfs()? {
            parents.truncate(parents.len().saturating_add_signed(change - 1));
            parents.push(visit(entry, &parents.last().cloned().unwrap_or_default())?);
        }
        Ok(())
    }

    /// An attribute of `entry`, or of the declaration that it refers to.
    fn attribute(&self, entry: &Entry<'a, 'u>, name: DwAt) -> Option<AttributeValue<Bytes<'a>>> {
        let origin = |entry: &Entry<'a, 'u>| {
            let mut links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification].into_iter();
            self.unit.entry(self.target(links.find_map(|link| entry.attr_value(link).ok()?)?)?).ok()
        };
        let entries = std::iter::successors(Some(entry.clone()), origin);
        entries.take(MAX_REFERRALS).find_map(|entry| entry.attr_value(name).ok()?)
    }

    fn target(&self, value: AttributeValue<Bytes<'a>>) -> Option<UnitOffset> {
        match value {
            AttributeValue::UnitRef(offset) => Some(offset),
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.unit.header),
            _ => None,
        }
    }

    fn text(&self, entry: &Entry<'a, 'u>, name: DwAt) -> Option<String> {
        let text = self.dwarf.attr_string(self.unit, self.attribute(entry, name)?).ok()?;
        Some(text.to_string_lossy().into_owned())
    }

    fn number(&self, entry: &Entry<'a, 'u>, name: DwAt) -> Option<usize> {
        match self.attribute(entry, name)? {
            AttributeValue::Exprloc(code) => match self.operations(code)[..] {
                [Operation::PlusConstant { value }] => value.try_into().ok(),
                _ => None,
            },
            value => value.udata_value()?.try_into().ok(),
        }
    }

    fn operations(&self, code: Expression<Bytes<'a>>) -> Vec<Operation<Bytes<'a>>> {
        let mut operations = code.operations(self.unit.encoding());
        std::iter::from_fn(|| operations.next().ok()?).collect()
    }

    fn id(&mut self, offset: UnitOffset) -> TypeId {
        *self.ids.entry(offset).or_insert_with(|| {
            self.types.push(Definition::Unknown);
            self.types.len() - 1
        })
    }

    fn type_of(&self, entry: &Entry<'a, 'u>) -> Option<UnitOffset> {
        self.target(self.attribute(entry, gimli::DW_AT_type)?)
    }

    fn read_types(&mut self) -> Result<()> {
        // For each array, the dimension that is its innermost so far.
        let mut innermost = FxHashMap::<TypeId, TypeId>::default();
        Self::walk(self.unit, |entry, parent: &Option<TypeId>| {
            match (entry.tag(), *parent) {
                (gimli::DW_TAG_member | gimli::DW_TAG_inheritance, Some(parent)) => {
                    self.add_field(parent, entry);
                }
                (gimli::DW_TAG_subrange_type, Some(array)) => {
                    let outer = innermost.get(&array).copied();
                    innermost.insert(array, self.add_dimension(array, outer, entry));
                }
                _ => {}
            }
            Ok(self.definition(entry).map(|definition| {
                let id = self.id(entry.offset());
                self.types[id] = definition;
                id
            }))
        })
    }

    fn definition(&mut self, entry: &Entry<'a, 'u>) -> Option<Definition> {
        let (tag, bytes) = (entry.tag(), self.number(entry, gimli::DW_AT_byte_size));
        let is_float = matches!(
            self.attribute(entry, gimli::DW_AT_encoding),
            Some(AttributeValue::Encoding(gimli::DW_ATE_float))
        );
        let mut inner = || self.type_of(entry).map(|offset| self.id(offset));
        Some(match tag {
            gimli::DW_TAG_base_type if is_float => Definition::Float(bytes?),
            gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type => Definition::Scalar(bytes?),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => Definition::Pointer(inner()),
            gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => {
                Definition::Alias { of: inner()?, is_volatile: tag == gimli::DW_TAG_volatile_type }
            }
            gimli::DW_TAG_array_type => {
                Definition::Array { element: inner()?, count: 0, vector_bytes: bytes }
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let is_union = tag == gimli::DW_TAG_union_type;
                Definition::Struct { bytes: bytes?, fields: Vec::new(), is_union }
            }
            _ => return None,
        })
    }

    fn add_field(&mut self, parent: TypeId, entry: &Entry<'a, 'u>) -> Option<()> {
        // A static member has no offset.
        let offset = self.number(entry, gimli::DW_AT_data_member_location)?;
        let ty = self.id(self.type_of(entry)?);
        let is_bit_field = self.attribute(entry, gimli::DW_AT_bit_size).is_some();
        // NVIDIA's compilers make a base class a member with such a name.
        let name = self.text(entry, gimli::DW_AT_name).filter(|name| !name.starts_with("__b_"));
        if let Definition::Struct { fields, .. } = &mut self.types[parent] {
            fields.push(Field { name: name.unwrap_or_default(), offset, ty, is_bit_field });
        }
        Some(())
    }

    /// Gives `array` a dimension, inside the `outer` one if it has any yet. Returns the new one.
    fn add_dimension(
        &mut self,
        array: TypeId,
        outer: Option<TypeId>,
        entry: &Entry<'a, 'u>,
    ) -> TypeId {
        let upper = || self.number(entry, gimli::DW_AT_upper_bound)?.checked_add(1);
        let given = self.number(entry, gimli::DW_AT_count).or_else(upper).unwrap_or(0);
        let row = self.types.len();
        match (outer, &mut self.types[outer.unwrap_or(array)]) {
            (None, Definition::Array { count, .. }) => *count = given,
            (Some(_), Definition::Array { element, .. }) => {
                let element = std::mem::replace(element, row);
                self.types.push(Definition::Array { element, count: given, vector_bytes: None });
                return row;
            }
            _ => {}
        }
        array
    }

    fn read_variables(&self, types: &Arc<[Definition]>) -> Result<DebugInfo> {
        let type_of = |entry: &Entry<'a, 'u>| {
            Some(SourceType::new(types, *self.ids.get(&self.type_of(entry)?)?))
        };
        let mut info = DebugInfo::default();
        // Each entry gets the function that it is in, and whether it is that function's own child.
        Self::walk(self.unit, |entry, (function, is_child): &(Arc<str>, bool)| {
            match entry.tag() {
                gimli::DW_TAG_compile_unit => {
                    let producer = self.text(entry, gimli::DW_AT_producer).unwrap_or_default();
                    info.is_from_nvidia = producer.contains("EDG");
                }
                gimli::DW_TAG_subprogram if entry.attr(gimli::DW_AT_low_pc)?.is_some() => {
                    let names = [gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
                    let name = names.into_iter().find_map(|name| self.text(entry, name));
                    let name = name.unwrap_or_default();
                    info.functions.entry(name.clone()).or_default().result = type_of(entry);
                    return Ok((name.into(), true));
                }
                gimli::DW_TAG_inlined_subroutine => {
                    let label = |name| match entry.attr_value(name) {
                        Ok(Some(AttributeValue::Addr(address))) => self.sections.name_at(address),
                        _ => None,
                    };
                    if let (Some(start), Some(end), Some(function)) = (
                        label(gimli::DW_AT_low_pc),
                        label(gimli::DW_AT_high_pc),
                        info.functions.get_mut(&**function),
                    ) {
                        function.inlined.entry(start.to_owned()).or_default().push(end.to_owned());
                    }
                }
                tag @ (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
                    if let Some(ty) = type_of(entry) =>
                {
                    let name = self.text(entry, gimli::DW_AT_name).unwrap_or_default();
                    let is_parameter = *is_child && tag == gimli::DW_TAG_formal_parameter;
                    let variable = SourceVariable { name, ty };
                    info.add((function, is_parameter), variable, self.places(entry));
                }
                _ => {}
            }
            Ok((function.clone(), false))
        })?;
        Ok(info)
    }

    fn places(&self, entry: &Entry<'a, 'u>) -> Vec<Place<'a>> {
        let codes = match entry.attr_value(gimli::DW_AT_location) {
            Ok(Some(AttributeValue::Exprloc(code))) => vec![code],
            Ok(Some(list))
                if let Ok(Some(mut list)) = self.dwarf.attr_locations(self.unit, list) =>
            {
                std::iter::from_fn(|| Some(list.next().ok()??.data)).collect()
            }
            _ => Vec::new(),
        };
        codes.into_iter().filter_map(|code| self.place(code)).collect()
    }

    fn place(&self, code: Expression<Bytes<'a>>) -> Option<Place<'a>> {
        // A register's number is its name, read as a big-endian integer. That is too wide for gimli.
        if let Some(mut rest) = code.0.slice().strip_prefix(&[gimli::DW_OP_regx.0]) {
            let mut rest = Bytes::new(std::mem::take(&mut rest), LittleEndian);
            let letters = gimli::leb128::read::unsigned(&mut rest).ok()?.to_be_bytes();
            let name = String::from_utf8_lossy(&letters).trim_start_matches('\0').to_owned();
            return rest.is_empty().then_some(Place::Register(name));
        }
        let (address, offset) = match self.operations(code)[..] {
            [Operation::Address { address }] => (address, 0),
            [Operation::Address { address }, Operation::PlusConstant { value }] => (address, value),
            _ => return None,
        };
        Some(Place::Symbol(self.sections.name_at(address)?, offset.try_into().ok()?))
    }
}

impl DebugInfo {
    fn add(
        &mut self,
        (function, is_parameter): (&str, bool),
        variable: SourceVariable,
        places: Vec<Place<'_>>,
    ) {
        let mut function = self.functions.get_mut(function);
        if let (Some(name), Some(ty), Some(function)) =
            (variable.name.strip_prefix("coincide_type_of_"), variable.ty.pointee(), &mut function)
        {
            return function.shared.push(SourceVariable { name: name.to_owned(), ty });
        }
        for place in places {
            match (place, &mut function) {
                (Place::Symbol(name, offset), Some(function))
                    if name.starts_with("__local_depot") =>
                {
                    function.frame.push((offset, variable.clone()));
                }
                // clang respells a name for PTX, but not for DWARF.
                (Place::Symbol(name, 0), _) => {
                    self.symbols.insert(name.replace('.', "_$_"), variable.clone());
                }
                (Place::Register(name), Some(function)) => {
                    function.registers.entry(name).or_default().push(variable.ty.clone());
                }
                _ => {}
            }
        }
        if let Some(function) = function.filter(|_| is_parameter) {
            function.parameters.push(variable);
        }
    }
}
