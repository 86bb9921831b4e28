//! Finds an RNTuple's header, footer and page lists, and verifies their checksums.

use std::ops::Range;
use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::frames::{Frame, Link, Locator};
use super::schema::Schema;
use crate::root::cursor::Cursor;
use crate::root::error::RootError::{self, Damaged};
use crate::root::records::{Key, Records, unpack};

/// The only epoch of the format that has been released.
const EPOCH: u16 = 1;
/// The bytes of the anchor's length and version, which its checksum leaves out.
const ANCHOR_PREFIX: usize = 6;
const CHECKSUM_BYTES: usize = 8;
/// The flag of a cluster that is divided into shards, which no version has yet.
const SHARDED: u64 = 1 << 56;

#[derive(Clone, Copy)]
enum Kind {
    Header = 1,
    Footer = 2,
    PageList = 3,
}

/// The file, as a store of envelopes and pages.
pub struct Blobs {
    records: Arc<Records>,
    /// Longer blobs are stored in pieces. It is 0 if there is no limit.
    piece_bytes: u64,
}

/// What the header and the footer say.
pub struct Description {
    pub title: String,
    pub schema: Schema,
    pub has_attributes: bool,
    header_checksum: u64,
    page_lists: Vec<Link>,
}

/// Some consecutive entries, whose pages hold no others.
pub struct Cluster {
    pub entries: Range<u64>,
    /// The pages of each column, or `None` if another column stands in for it here. Columns that were
    /// added later are missing.
    pub columns: Vec<Option<Arc<[Page]>>>,
}

#[derive(Clone, Copy)]
pub struct Page {
    pub elements: usize,
    pub has_checksum: bool,
    pub locator: Locator,
}

pub fn open(records: Arc<Records>, key: &Key) -> Result<(Blobs, Description), RootError> {
    let anchor = records.object(key)?;
    let mut fields = Cursor::new(&anchor);
    fields.skip(ANCHOR_PREFIX)?;
    let (epoch, _version) = (fields.u16()?, fields.take(6)?);
    if epoch != EPOCH {
        return Err(RootError::UnknownVersion {
            class: "RNTuple",
            version: epoch,
            known: &[EPOCH],
        });
    }
    let mut link = || {
        let locator = Locator { address: fields.u64()?, len: fields.u64()? };
        Ok::<_, RootError>(Link { locator, len: fields.u64()? })
    };
    let (header, footer) = (link()?, link()?);
    let blobs = Blobs { records, piece_bytes: fields.u64()? };
    verified(&anchor[ANCHOR_PREFIX..], u64::from_be_bytes)?;

    let (header, header_checksum) = blobs.envelope(header, Kind::Header)?;
    let mut header = Frame(&header);
    header.features()?;
    let (_name, title, _writer) = (header.string()?, header.string()?, header.string()?);
    let mut schema = Schema::default();
    schema.extend(&mut header)?;

    let footer = blobs.envelope(footer, Kind::Footer)?.0;
    let mut footer = Frame(&footer);
    footer.features()?;
    require_header(&mut footer, header_checksum)?;
    let mut added_later = footer.record()?;
    if !added_later.0.is_empty() {
        schema.extend(&mut added_later)?;
    }
    let page_lists = footer.records(|mut group| {
        let (_first, _entries, _clusters) = (group.u64()?, group.u64()?, group.u32()?);
        group.link()
    })?;
    let has_attributes = !footer.0.is_empty() && footer.list()?.0 > 0;
    Ok((blobs, Description { title, schema, has_attributes, header_checksum, page_lists }))
}

impl Description {
    /// All clusters, in the order of their entries.
    pub fn clusters(&self, blobs: &Blobs) -> Result<Vec<Cluster>, RootError> {
        let mut clusters = Vec::new();
        for &link in &self.page_lists {
            let list = blobs.envelope(link, Kind::PageList)?.0;
            let mut list = Frame(&list);
            require_header(&mut list, self.header_checksum)?;
            let spans = list.records(|mut summary| match (summary.u64()?, summary.u64()?) {
                (_, len) if len & SHARDED != 0 => {
                    Err(RootError::UnknownFeatures { flags: SHARDED })
                }
                (first, len) => Ok(first..first.saturating_add(len % SHARDED)),
            })?;
            let (_, mut locations) = list.list()?;
            for entries in spans {
                let (columns, mut lists) = locations.list()?;
                let columns = (0..columns).map(|_| pages(&mut lists)).collect::<Result<_, _>>()?;
                clusters.push(Cluster { entries, columns });
            }
        }
        clusters.sort_by_key(|cluster| (cluster.entries.start, cluster.entries.end));
        let follows = |end, next: &Cluster| (next.entries.start == end).then_some(next.entries.end);
        clusters
            .iter()
            .try_fold(0, follows)
            .ok_or(Damaged("its clusters do not follow each other"))?;
        Ok(clusters)
    }
}

fn pages(lists: &mut Frame<'_>) -> Result<Option<Arc<[Page]>>, RootError> {
    let (len, mut list) = lists.list()?;
    let page = |_| {
        let elements = list.i32()?;
        let (elements, has_checksum) = (elements.unsigned_abs() as usize, elements < 0);
        Ok(Page { elements, has_checksum, locator: list.locator()? })
    };
    let pages = (0..len).map(page).collect::<Result<_, RootError>>()?;
    Ok((list.i64()? >= 0).then_some(pages))
}

fn require_header(envelope: &mut Frame<'_>, checksum: u64) -> Result<(), RootError> {
    (envelope.u64()? == checksum)
        .then_some(())
        .ok_or(Damaged("an envelope belongs to another header"))
}

/// Splits `bytes` into contents and their checksum, which must fit.
fn verified(
    bytes: &[u8],
    read: fn([u8; CHECKSUM_BYTES]) -> u64,
) -> Result<(&[u8], u64), RootError> {
    let parts = bytes.split_last_chunk().map(|(contents, &sum)| (contents, read(sum)));
    parts
        .filter(|&(contents, sum)| XxHash3_64::oneshot(contents) == sum)
        .ok_or(Damaged("a checksum is wrong"))
}

impl Blobs {
    /// The decompressed bytes of a page, which must be `len`.
    pub fn page(&self, page: &Page, len: u64) -> Result<Vec<u8>, RootError> {
        if !page.has_checksum {
            return exactly(&self.stored(page.locator)?, len);
        }
        let with_checksum = page.locator.len.saturating_add(CHECKSUM_BYTES as u64);
        let stored = self.stored(Locator { len: with_checksum, ..page.locator })?;
        exactly(verified(&stored, u64::from_le_bytes)?.0, len)
    }

    /// The contents of an envelope, and its checksum.
    fn envelope(&self, link: Link, kind: Kind) -> Result<(Vec<u8>, u64), RootError> {
        let bytes = exactly(&self.stored(link.locator)?, link.len)?;
        let (contents, checksum) = verified(&bytes, u64::from_le_bytes)?;
        let mut contents = Frame(contents);
        if contents.u64()? != link.len << 16 | kind as u64 {
            return Err(Damaged("an envelope is not where its link says"));
        }
        Ok((contents.0.to_vec(), checksum))
    }

    /// The first piece of a long blob ends with the addresses of the others.
    fn stored(&self, Locator { address, len }: Locator) -> Result<Vec<u8>, RootError> {
        let piece = self.piece_bytes;
        if piece == 0 || len <= piece {
            return self.records.range(address, len);
        }
        self.records.require_range(0, len)?;
        let whole = len.div_ceil(piece);
        let others = whole - 1 + u64::from(8 * (whole - 1) > whole * piece - len);
        let mut bytes = self.records.range(address, piece)?;
        let end = piece.checked_sub(8 * others).ok_or(Damaged("a blob has too many pieces"))?;
        for &address in bytes.split_off(end as usize).as_chunks().0 {
            let rest = len - bytes.len() as u64;
            bytes.extend(self.records.range(u64::from_le_bytes(address), rest.min(piece))?);
        }
        Ok(bytes)
    }
}

fn exactly(stored: &[u8], len: u64) -> Result<Vec<u8>, RootError> {
    if stored.len() as u64 > len {
        return Err(Damaged("a page or an envelope has the wrong length"));
    }
    unpack(stored, len)
}
