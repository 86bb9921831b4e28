//! ROOT's TTrees. `docs/architecture.md` says why no crate reads them for us.

mod baskets;
mod cursor;
mod records;
mod tree;

use std::fs::File;
use std::sync::Arc;

use super::columns::{Blocks, Columns, Field, Member, in_blocks};
use baskets::Values;
use cursor::{Cursor, damaged};
use records::{Key, Records};
use tree::{Leaf, Length, Tree};

pub fn members(file: File, shown: &str) -> Result<Vec<Member>, String> {
    let records = Arc::new(Records::new(file).map_err(|error| error.to_string())?);
    let mut members = Vec::new();
    for (path, key) in records.keys()? {
        let records = records.clone();
        if ["TTree", "TNtuple", "TNtupleD"].contains(&&*key.class) {
            members.push(Member::new(&path, move || OpenTree::new(records, &key)));
        } else if key.class.ends_with("RNTuple") {
            let refusal = refuse_rntuple(shown, &path);
            members.push(Member::new(&path, || Err::<OpenTree, _>(refusal)));
        }
    }
    if members.is_empty() { Err("it has no TTree".into()) } else { Ok(members) }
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
        let blame = |name: &str, problem| format!("branch `{name}`: {problem}");
        let mut readers = Vec::new();
        for leaf in picked.iter().map(|&position| &self.tree.leaves[position]) {
            readers.push((
                leaf.name.clone(),
                self.values(leaf).map_err(|problem| blame(&leaf.name, problem))?,
            ));
        }
        Ok(in_blocks(self.tree.entries, move |entries| {
            let read = |(name, values): &mut (String, Values)| {
                values.read(&self.records, entries).map_err(|problem| blame(name, problem))
            };
            readers.iter_mut().map(read).collect()
        }))
    }
}
