//! The bytes of the structs whose fields a case gives by name.

use std::collections::HashMap;

use coincide_formats::InputError;
use coincide_formats::yaml::{Document, KeyPath};

use super::arguments::Struct;
use super::definition::{Argument, Definition, Fields};
use super::names::Names;
use super::sources::KernelSource;

/// What has a struct as its value.
#[derive(PartialEq, Eq, Hash)]
pub enum Holder {
    Argument { launch: usize, position: usize },
    Array(String),
}

pub enum Layouts {
    Known(HashMap<Holder, Struct>),
    /// This machine cannot compile the sources with debug information, for this reason.
    Unknown(String),
}

impl Fields {
    /// Whether they go by name, or hold a struct whose fields do.
    pub fn has_names(&self) -> bool {
        match self {
            Self::Listed(fields) => fields.iter().any(Argument::has_named_fields),
            Self::Named(_) => true,
        }
    }
}

impl Argument {
    /// Whether it is a struct that [has names](Fields::has_names).
    pub fn has_named_fields(&self) -> bool {
        matches!(self, Self::Struct(fields) if fields.has_names())
    }
}

impl Layouts {
    /// Compiles `sources`, if the case names any field.
    pub fn find(
        case: (&Definition, &Document),
        names: &Names<'_>,
        sources: &[KernelSource],
    ) -> Result<Self, InputError> {
        let (Definition { buffers, views, launches, .. }, _) = case;
        let in_arrays = buffers
            .values()
            .chain(views.values())
            .flat_map(|array| &array.fields)
            .any(Fields::has_names);
        if !in_arrays
            && !launches.iter().flat_map(|launch| &launch.args).any(Argument::has_named_fields)
        {
            return Ok(Self::Known(HashMap::new()));
        }
        #[cfg(feature = "sim")]
        return super::named_fields::lay_out(case, names, sources);
        #[cfg(not(feature = "sim"))]
        {
            let _ = (names, sources);
            Ok(Self::Unknown("this build of coincide has no simulator".into()))
        }
    }

    /// The struct of a `holder`, which is at `place`. It is empty if the case cannot run here.
    pub fn take(&mut self, holder: &Holder, place: &KeyPath<'_>) -> Result<Struct, InputError> {
        match self {
            Self::Known(structs) => structs.remove(holder).ok_or_else(|| {
                place.error("no kernel takes it as a struct, or as a pointer to one; give its fields as a list")
            }),
            Self::Unknown(_) => Ok(Struct::default()),
        }
    }
}
