//! ROOT's TTrees. `docs/architecture.md` says why no crate reads them for us.

mod baskets;
mod cursor;
mod inventory;
mod records;
mod tree;

use std::cell::RefCell;
use std::fs::File;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::columns::{Array, Blocks, Columns, Field, Member, in_blocks};
use baskets::Values;
use cursor::{Cursor, damaged};
pub use inventory::inventory;
use records::{Key, Records};
use tree::{Leaf, Length, Tree};

/// The latest cycle of each tree.
pub fn members(file: File, shown: &str) -> Result<Vec<Member>, String> {
    let records = Arc::new(Records::new(file).map_err(|error| error.to_string())?);
    let latest = |(path, cycles): (&String, &Vec<Key>)| member(&records, &cycles[0], path, shown);
    let members = Vec::from_iter(records.keys()?.iter().filter_map(latest));
    if members.is_empty() { Err("it has no TTree".into()) } else { Ok(members) }
}

fn is_tree(key: &Key) -> bool {
    ["TTree", "TNtuple", "TNtupleD"].contains(&&*key.class)
}

/// The table behind `key`, if it is one.
fn member(records: &Arc<Records>, key: &Key, path: &str, shown: &str) -> Option<Member> {
    if is_tree(key) {
        let (records, key) = (records.clone(), key.clone());
        return Some(Member::new(path, move || OpenTree::new(records, &key)));
    }
    let refusal = key.class.ends_with("RNTuple").then(|| refuse_rntuple(shown, path))?;
    Some(Member::new(path, || Err::<OpenTree, _>(refusal)))
}

fn in_branch(name: &str, problem: String) -> String {
    format!("branch `{name}`: {problem}")
}

fn refuse_rntuple(file: &str, name: &str) -> String {
    let script = "import sys, uproot, awkward; \
                  awkward.to_parquet(uproot.open(sys.argv[1])[sys.argv[2]].arrays(), sys.argv[3])";
    let words = ["python3", "-c", script, file, name, &format!("{file}.parquet")];
    let command = shlex::try_join(words).unwrap_or_default();
    format!("`{name}` is an RNTuple, and only TTrees are read; convert it with\n  {command}")
}

struct OpenTree {
    records: Arc<Records>,
    tree: Tree,
}

impl OpenTree {
    fn new(records: Arc<Records>, key: &Key) -> Result<Self, String> {
        let tree = Tree::read(Cursor::behind_key(&records.object(key)?, key.len), &key.class)?;
        Ok(Self { records, tree })
    }

    fn values(&self, leaf: &Leaf) -> Result<Values, String> {
        let (layout, mut counter) = (leaf.layout.clone()?, None);
        if let Length::Counted(identity) = layout.length {
            let is_it = |other: &&Leaf| {
                other.identity == identity
                    && other.layout.as_ref().is_ok_and(|its| its.length == Length::One)
            };
            let found = self.tree.leaves.iter().find(is_it);
            counter = Some(self.values(found.ok_or_else(|| damaged("its counter is missing"))?)?);
        }
        Ok(Values::new(layout, leaf.baskets.clone(), counter))
    }
}

impl Columns for OpenTree {
    fn fields(&self) -> Vec<Field> {
        let field = |leaf: &Leaf| {
            let is_list = leaf.layout.clone().map(|layout| layout.length != Length::One);
            Field { name: leaf.name.clone(), is_list }
        };
        self.tree.leaves.iter().map(field).collect()
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String> {
        let mut readers = Vec::new();
        for leaf in picked.iter().map(|&position| &self.tree.leaves[position]) {
            let values = self.values(leaf).map_err(|problem| in_branch(&leaf.name, problem))?;
            readers.push((leaf.name.clone(), values));
        }
        let shared = Rc::new((RefCell::new(readers), self.records));
        let at_end = shared.clone();
        let blocks = in_blocks(self.tree.entries, move |entries| {
            let read = |(name, values): &mut (String, Values)| {
                values.read(&shared.1, entries).map_err(|problem| in_branch(name, problem))
            };
            shared.0.borrow_mut().iter_mut().map(read).collect()
        });
        let surplus = iter::once_with(move || {
            at_end.0.borrow_mut().iter_mut().find_map(|(name, values)| {
                Some(Err(in_branch(name, values.finish(&at_end.1).err()?)))
            })
        });
        Ok(Box::new(blocks.chain(surplus.flatten())))
    }

    fn read_whole(self: Box<Self>, picked: &[usize]) -> Result<Vec<Array>, String> {
        let read = |leaf: &Leaf| {
            if leaf.layout.is_err() {
                return baskets::spell(&leaf.baskets, &self.records);
            }
            let mut values = self.values(leaf)?;
            let array = values.read(&self.records, self.tree.entries as usize)?;
            values.finish(&self.records).map(|()| array)
        };
        let leaves = picked.iter().map(|&position| &self.tree.leaves[position]);
        leaves.map(|leaf| read(leaf).map_err(|problem| in_branch(&leaf.name, problem))).collect()
    }

    fn encoding(&self, field: usize) -> Option<String> {
        let Leaf { layout, declaration, .. } = &self.tree.leaves[field];
        layout.as_ref().err().map(|what| format!("{what} in ROOT's {declaration}"))
    }
}
