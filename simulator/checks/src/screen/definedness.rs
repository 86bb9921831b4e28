//! What is undefined in global memory, as the groups of one draft see it.
//!
//! A byte is defined if it was so before the launch, or if the draft has written it. That holds as
//! long as the groups store nothing undefined.

use coincide_engine::machine::{Accessed, Direction};
use coincide_engine::memory::Home;

use crate::slots::grown;
use crate::uninit::{Definedness, Shadow, Shadowed, Taint, bits_of_bytes};

pub struct DraftDefinedness<'a> {
    before: &'a Definedness,
    /// By window, whether the whole object was defined before the launch, and its allocation's shadow.
    objects: Vec<Option<(bool, Option<&'a Shadow>)>>,
    /// Whether undefined bits have reached global memory, or an atomic.
    pub is_spoilt: bool,
}

impl<'a> DraftDefinedness<'a> {
    pub fn new(before: &'a Definedness) -> Self {
        Self { before, objects: Vec::new(), is_spoilt: false }
    }

    #[inline]
    fn object(
        &mut self,
        Accessed { window, object, .. }: &Accessed<'_>,
    ) -> (bool, Option<&'a Shadow>) {
        *grown(&mut self.objects, *window).get_or_insert_with(|| {
            let Home::Device { allocation, .. } = object.home else { return (true, None) };
            let (shadow, range) =
                (self.before.known(allocation), object.offset..object.offset + object.len);
            (shadow.is_some_and(|shadow| shadow.has(range)), shadow)
        })
    }
}

impl Shadowed for DraftDefinedness<'_> {
    fn note_unshadowed(&mut self, _: Home, _: std::ops::Range<usize>) {
        self.is_spoilt |= self.before.in_host_memory.is_some();
    }

    #[inline]
    fn is_defined(&mut self, accessed: &Accessed<'_>) -> bool {
        let (is_whole, shadow) = self.object(accessed);
        if is_whole {
            return true;
        }
        let (hits, drafted) = (&accessed.hits, accessed.drafted.as_ref());
        let was_defined =
            |lane| shadow.is_some_and(|shadow| shadow.has_access(hits.offset(lane), hits.size));
        let is_written =
            |lane| drafted.is_some_and(|it| it.written.has_access(it.hits.offset(lane), hits.size));
        drafted.is_some_and(|it| it.hits.hull().is_some_and(|range| it.written.has(range)))
            || hits.hull().zip(shadow).is_some_and(|(range, shadow)| shadow.has(range))
            || hits.lanes.iter().all(|lane| is_written(lane) || was_defined(lane))
    }

    /// The draft notes what is written.
    #[inline]
    fn define(&mut self, _: &Accessed<'_>) {}

    fn get(&mut self, accessed: &Accessed<'_>, lane: usize, skip: usize, size: usize) -> Taint {
        let before =
            self.object(accessed).1.map(|shadow| shadow.taint(accessed.offset(lane) + skip, size));
        let mut taint = before.unwrap_or(Taint { bits: bits_of_bytes((1 << size) - 1), origin: 0 });
        if let Some(drafted) = accessed.drafted {
            taint.bits &=
                !bits_of_bytes(drafted.written.of_access(drafted.hits.offset(lane) + skip, size));
        }
        self.is_spoilt |=
            taint.bits != 0 && accessed.direction.way(accessed.access) == Direction::Update;
        taint
    }

    fn set(&mut self, _: &Accessed<'_>, _: usize, _: usize, size: usize, taint: Taint) {
        self.is_spoilt |= taint.is_within(size);
    }
}
