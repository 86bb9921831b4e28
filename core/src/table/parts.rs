//! Taking tables apart and putting them together, with their related tables.

use std::ops::Range;

use super::{Layout, MAX_ROWS, Schema, Table, Values, layout};
use crate::Error;
use crate::backend::{HeapMemory, HostMemory};
use crate::device::Device;
use crate::error::require;

impl Table {
    /// A copy of some consecutive events.
    pub fn select(&self, events: Range<usize>) -> Result<Self, Error> {
        require!(
            events.start <= events.end && events.end <= self.events(),
            "table `{}` has no events {events:?}",
            self.schema().name
        );
        let offsets = &self.offsets()[events.start..=events.end];
        let (first, end) = (offsets[0] as usize, offsets[events.len()] as usize);
        let columns = self.columns().map(|Values { column, bytes }| {
            &bytes[first * column.element.size()..end * column.element.size()]
        });
        let offsets: Vec<u32> = offsets.iter().map(|offset| offset - offsets[0]).collect();
        let related = self.related.iter().map(|table| table.select(events.clone()));
        Self::new(self.schema().clone(), &offsets, &columns.collect::<Vec<_>>())?
            .with_related(related.collect::<Result<_, _>>()?)
    }

    /// Some consecutive events, which share this table's block. Their offsets are pinned for `device`.
    pub(crate) fn window(&self, events: Range<usize>, device: &Device) -> Result<Self, Error> {
        let offsets = &self.offsets()[events.start..=events.end];
        let (first, end) = (offsets[0] as usize, offsets[events.len()] as usize);
        let mut own = device.pinned(size_of_val(offsets))?;
        for (own, offset) in
            bytemuck::cast_slice_mut::<_, u32>(own.bytes_mut()).iter_mut().zip(offsets)
        {
            *own = offset - offsets[0];
        }
        let places =
            self.schema().columns.iter().zip(&self.layout.columns).map(|(column, place)| {
                place.start + first * column.element.size()
                    ..place.start + end * column.element.size()
            });
        let (columns, schema) = (places.collect(), self.layout.schema.clone());
        let related = self.related.iter().map(|table| table.window(events.clone(), device));
        Ok(Self {
            layout: Layout {
                schema,
                events: events.len(),
                columns,
                capacity: end - first,
                ..self.layout
            },
            block: self.block.clone(),
            own_offsets: Some(own.into()),
            related: related.collect::<Result<_, _>>()?,
        })
    }

    /// The events of all `parts` in turn, with the columns and related tables of `schema`, which
    /// each must have.
    pub fn concat(schema: &Schema, parts: &[&Self]) -> Result<Self, Error> {
        let (name, mut offsets) = (&schema.name, vec![0_u32]);
        for part in parts {
            let before = offsets[offsets.len() - 1];
            require!(
                before as usize + part.rows() <= MAX_ROWS,
                "table `{name}` would have more than {MAX_ROWS} rows"
            );
            offsets.extend(part.offsets()[1..].iter().map(|offset| before + offset));
        }
        let (events, rows) = (offsets.len() - 1, offsets[offsets.len() - 1] as usize);
        let layout = Layout::new(schema.clone().into(), events, rows, layout::LEAST_ALIGNMENT)?;
        let mut block = Box::new(HeapMemory::zeroed(layout.bytes)?);
        block.bytes_mut()[layout.offsets()].copy_from_slice(bytemuck::cast_slice(&offsets));
        for (wanted, place) in schema.columns.iter().zip(&layout.columns) {
            let mut start = place.start;
            for part in parts {
                let is_it = |values: &Values<'_>| {
                    (&values.column.name, values.column.element) == (&wanted.name, wanted.element)
                };
                let missing = || {
                    Error::Invalid(format!("a part of `{name}` lacks the column `{}`", wanted.name))
                };
                let bytes = part.columns().find(is_it).ok_or_else(missing)?.bytes;
                block.bytes_mut()[start..][..bytes.len()].copy_from_slice(bytes);
                start += bytes.len();
            }
        }
        let related = schema.related.iter().map(|schema| {
            let parts = parts.iter().map(|part| part.find(&schema.name));
            Self::concat(schema, &parts.collect::<Result<Vec<_>, _>>()?)
        });
        Self::from_block(layout, block)?.with_related(related.collect::<Result<_, _>>()?)
    }

    /// The related table `name`.
    pub fn find(&self, name: &str) -> Result<&Self, Error> {
        let found = self.related.iter().find(|table| table.schema().name == name);
        found.ok_or_else(|| {
            Error::Invalid(format!("`{}` needs a related table `{name}`", self.schema().name))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_related_rows_when_they_are_parted_and_joined() {
        let table = |name, offsets, values: &[u8]| {
            Table::builder(name, "row", offsets).column("n", values).build().unwrap()
        };
        let (main, other) =
            (table("main", &[0, 1, 1, 3], &[1, 2, 3]), table("other", &[0, 0, 2, 3], &[7, 8, 9]));
        let schema = main.schema().clone().with_related([other.schema().clone()]);
        let whole = main.with_related(vec![other]).unwrap();
        let swapped =
            Table::concat(&schema, &[&whole.select(2..3).unwrap(), &whole.select(0..2).unwrap()])
                .unwrap();
        let contents: Vec<_> = swapped
            .all()
            .map(|table| (table.offsets(), table.column::<u8>("n").unwrap()))
            .collect();
        assert_eq!(contents, [(&[0, 2, 3, 3][..], &[2, 3, 1][..]), (&[0, 1, 1, 3], &[9, 7, 8])]);
        assert!(whole.clone().with_related(vec![whole.select(0..1).unwrap()]).is_err());
    }
}
