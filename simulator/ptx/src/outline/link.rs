//! Joins the names of several modules, as a linker does for `nvcc -rdc=true`.

use rustc_hash::FxHashMap;

use super::{Outline, Symbol};
use crate::error::{NameProblem, SiteError};
use crate::text::syntax::Linkage;

/// A definition that other modules can use.
pub struct Export<'a> {
    pub name: &'a str,
    pub line: u32,
    pub linkage: Linkage,
    pub module: usize,
    pub symbol: Symbol,
}

impl Outline {
    /// Chooses one of the `exports` for each name, and makes every module use it.
    pub(super) fn resolve(&mut self, exports: &[Export<'_>]) -> Result<(), SiteError> {
        let mut chosen = FxHashMap::<&str, &Export<'_>>::default();
        for export in exports {
            let known = chosen.entry(export.name).or_insert(export);
            if export.module != known.module
                && [export.linkage, known.linkage] == [Linkage::Visible; 2]
            {
                return Err(SiteError::at(export.line, NameProblem::DefinedTwice.of(export.name)));
            }
            if self.claim(export) > self.claim(known) {
                *known = export;
            }
        }
        for export in exports {
            let symbols = &mut self.modules[export.module].symbols;
            symbols.insert(export.name.to_owned(), chosen[export.name].symbol);
            if let Symbol::Variable(index) = export.symbol {
                self.variables[index].is_replaced = chosen[export.name].symbol != export.symbol;
            }
        }
        for (name, symbol) in self.modules.iter_mut().flat_map(|module| &mut module.symbols) {
            // An `.extern .shared` array that nothing defines is the dynamic shared memory.
            let is_open =
                matches!(symbol, Symbol::Undefined | Symbol::Builtin(_) | Symbol::Shared(0));
            if let Some(export) = chosen.get(name.as_str()).filter(|_| is_open) {
                *symbol = export.symbol;
            }
        }
        Ok(())
    }

    /// Of several definitions of a name, the first with the greatest claim is used.
    fn claim(&self, export: &Export<'_>) -> usize {
        match (export.linkage, export.symbol) {
            (Linkage::Visible, _) => usize::MAX,
            (Linkage::Common, Symbol::Variable(index)) => self.variables[index].bytes,
            _ => 0,
        }
    }
}
