//! Lists what a ROOT file holds. Dates, UUIDs and addresses are in the keys and directories and not in the
//! objects, so they make no difference to a comparison.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use super::baskets::Stored;
use super::error::RootError;
use super::histogram::Histogram;
use super::records::{Key, Records};
use super::rntuple::Ntuple;
use super::table::OpenTree;
use super::tree::Tree;
use crate::columns::{Digest, Inventory, Member, Object, ReadError};

/// An object of this class holds only the UUID of the process that wrote the file.
const PROCESS_ID: &str = "TProcessID";
/// How an object names the class of its first branch.
const BRANCH_CLASS: &[u8] = b"\xff\xff\xff\xffTBranch";

/// The latest cycle of each tree and RNTuple.
pub fn members(file: File) -> Result<Vec<Member>, ReadError> {
    let records = Arc::new(Records::new(file)?);
    let latest = |(path, cycles): (&String, &Vec<Key>)| member(&records, &cycles[0], path);
    let members = Vec::from_iter(records.keys()?.iter().filter_map(latest));
    if members.is_empty() { Err(RootError::NoTable.into()) } else { Ok(members) }
}

fn is_tree(key: &Key) -> bool {
    ["TTree", "TNtuple", "TNtupleD"].contains(&&*key.class)
}

/// The table behind `key`, if it is one.
fn member(records: &Arc<Records>, key: &Key, path: &str) -> Option<Member> {
    if is_tree(key) {
        let (records, key) = (records.clone(), key.clone());
        return Some(Member::new(path, move || OpenTree::new(records, &key)));
    }
    let (records, own) = (records.clone(), key.clone());
    is_rntuple(key).then(|| Member::new(path, move || Ntuple::new(records, &own)))
}

fn is_rntuple(key: &Key) -> bool {
    key.class.ends_with("::RNTuple")
}

/// Lists every table and object. An earlier cycle is called `NAME;CYCLE`, as in ROOT.
pub fn inventory(file: File) -> Result<Inventory, ReadError> {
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
            if is_rntuple(key)
                && Ntuple::new(records.clone(), key).is_ok_and(|own| own.has_attributes())
            {
                found.objects.push(attachment(&name, "Attributes", Err(RootError::Attributes)));
            }
            match member(&records, key, &name) {
                Some(table) => found.tables.push(table),
                None => add_object(&records, key, name, &mut found),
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

/// A histogram in a version that is not known is compared by its bytes, as any other object is.
fn add_object(records: &Arc<Records>, key: &Key, name: String, found: &mut Inventory) {
    let histogram =
        Histogram::is_class(&key.class).then(|| Histogram::read(records, key).ok()).flatten();
    let (records, key) = (records.clone(), key.clone());
    let Some(Histogram { functions, .. }) = histogram else {
        return found.objects.push(object(records, key, name));
    };
    found.objects.extend(functions.map(|items| attachment(&name, "Functions", Ok(items))));
    found.histograms.push(Member::new(&name, move || Histogram::read(&records, &key)));
}

fn attachments(tree: &Tree, path: &str) -> Vec<Object> {
    match tree.attachments.clone() {
        Ok(lists) => {
            lists.into_iter().map(|(name, items)| attachment(path, name, Ok(items))).collect()
        }
        Err(problem) => vec![attachment(path, "UserInfo", Err(problem))],
    }
}

fn attachment(path: &str, name: &str, bytes: Result<Vec<u8>, RootError>) -> Object {
    Object { name: format!("{path}/{name}"), digest: Box::new(|| Ok(Digest::new("", &*bytes?)?)) }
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
