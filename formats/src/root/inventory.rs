//! Lists what a ROOT file holds. Dates, UUIDs and addresses are in the keys and directories and not in the
//! objects, so they make no difference to a comparison.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use super::baskets::Stored;
use super::error::RootError;
use super::records::{Key, Records};
use super::table::OpenTree;
use super::tree::Tree;
use crate::columns::{Digest, Inventory, Member, Object, ReadError};

/// An object of this class holds only the UUID of the process that wrote the file.
const PROCESS_ID: &str = "TProcessID";
/// How an object names the class of its first branch.
const BRANCH_CLASS: &[u8] = b"\xff\xff\xff\xffTBranch";

/// The latest cycle of each tree.
pub fn members(file: File, shown: &str) -> Result<Vec<Member>, ReadError> {
    let records = Arc::new(Records::new(file)?);
    let latest = |(path, cycles): (&String, &Vec<Key>)| member(&records, &cycles[0], path, shown);
    let members = Vec::from_iter(records.keys()?.iter().filter_map(latest));
    if members.is_empty() { Err(RootError::NoTree.into()) } else { Ok(members) }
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

fn refuse_rntuple(file: &str, name: &str) -> RootError {
    let script = "import sys, uproot, awkward; \
                  awkward.to_parquet(uproot.open(sys.argv[1])[sys.argv[2]].arrays(), sys.argv[3])";
    let words = ["python3", "-c", script, file, name, &format!("{file}.parquet")];
    let command = shlex::try_join(words).unwrap_or_default();
    RootError::RNTuple { name: name.to_owned(), command }
}

/// Lists every table and object. An earlier cycle is called `NAME;CYCLE`, as in ROOT.
pub fn inventory(file: File, shown: &str) -> Result<Inventory, ReadError> {
    let records = Arc::new(Records::new(file)?);
    // A tree that cannot be read is refused once it is compared, so that it can be left out.
    let tree = |key: &Key| is_tree(key).then(|| OpenTree::new(records.clone(), key).ok()).flatten();
    let mut found = Inventory::default();
    for (path, cycles) in records.keys()? {
        let latest = tree(&cycles[0]);
        for (age, key) in cycles.iter().enumerate().filter(|(_, key)| key.class != PROCESS_ID) {
            let earlier = if age > 0 { tree(key) } else { None };
            if let (Some(earlier), Some(latest)) = (&earlier, &latest)
                && is_snapshot(&earlier.tree, &latest.tree)
            {
                continue;
            }
            let name = if age > 0 { format!("{path};{}", key.cycle) } else { path.clone() };
            if let Some(own) = if age > 0 { &earlier } else { &latest } {
                found.objects.extend(attachments(&own.tree, &name));
            }
            match member(&records, key, &name, shown) {
                Some(table) => found.tables.push(table),
                None => found.objects.push(object(records.clone(), key.clone(), name)),
            }
        }
    }
    Ok(found)
}

/// Whether `earlier` is only the state in which ROOT saved `latest` while it was being filled.
fn is_snapshot(earlier: &Tree, latest: &Tree) -> bool {
    let addresses = |tree: &Tree| -> HashSet<u64> {
        tree.leaves
            .iter()
            .flat_map(|leaf| leaf.baskets.iter())
            .filter_map(Stored::address)
            .collect()
    };
    let own = addresses(earlier);
    own.is_subset(&addresses(latest)) && (earlier.entries == 0 || !own.is_empty())
}

fn attachments(tree: &Tree, path: &str) -> Vec<Object> {
    let object = |name: &str, bytes: Result<Vec<u8>, RootError>| Object {
        name: format!("{path}/{name}"),
        digest: Box::new(|| Ok(Digest::new("", &*bytes?)?)),
    };
    match tree.attachments.clone() {
        Ok(lists) => lists.into_iter().map(|(name, items)| object(name, Ok(items))).collect(),
        Err(problem) => vec![object("UserInfo", Err(problem))],
    }
}

fn object(records: Arc<Records>, key: Key, name: String) -> Object {
    let digest = move || {
        let bytes = records.object(&key)?;
        if bytes.windows(BRANCH_CLASS.len()).any(|window| window == BRANCH_CLASS) {
            return Err(RootError::NestedTree { class: key.class }.into());
        }
        Ok(Digest::new(&key.class, &*bytes)?)
    };
    Object { name, digest: Box::new(digest) }
}
