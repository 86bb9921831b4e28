//! Finds two `extern __shared__` arrays that are used as if they were separate. All of them start at one address.
//!
//! A kernel may use that memory under one name and later under another, and may pass values from one name to the
//! other. The fault is a read of what an array was given, after a store through another has replaced it unseen.

use coincide_core::backend::FindingKind;
use coincide_engine::machine::{Accessed, Direction, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::Site;

use crate::report::{Fault, Report};
use crate::slots::grown;

/// Each `u8` is the index of an array.
#[derive(Default, Clone, Copy)]
struct Byte {
    writer: Option<u8>,
    /// The last other array through which that value has been read.
    reader: Option<u8>,
    /// The array whose value was replaced, and the place of the store that did it.
    loser: Option<(u8, u32)>,
}

/// By group slot, the bytes of the dynamic shared memory.
#[derive(Default)]
pub struct DynamicArrays(Vec<Vec<Byte>>);

impl DynamicArrays {
    pub fn reset(&mut self, group_slot: usize) {
        grown(&mut self.0, group_slot).clear();
    }

    pub fn check(
        &mut self,
        report: &mut Report<'_>,
        (site, threads): (Site, Threads),
        accessed: &Accessed<'_>,
        array: u8,
    ) {
        if accessed.object.home != Home::Shared {
            return;
        }
        let (bytes, place) = (&mut self.0[threads.group_slot], report.place(site));
        for lane in threads.lanes.iter() {
            for offset in (accessed.offset(lane)..).take(accessed.hits.size) {
                let byte = grown(bytes, offset);
                if accessed.direction != Direction::Write {
                    if let (Some((loser, store)), Some(writer)) = (byte.loser, byte.writer)
                        && loser == array
                    {
                        overlap(
                            report,
                            (site, threads.lane(lane)),
                            (accessed, offset),
                            [array, writer],
                            store,
                        );
                    }
                    byte.reader =
                        Some(array).filter(|_| byte.writer != Some(array)).or(byte.reader);
                }
                if accessed.direction != Direction::Read && byte.writer != Some(array) {
                    let loser = byte
                        .writer
                        .filter(|_| byte.reader != Some(array))
                        .map(|loser| (loser, place));
                    *byte = Byte { writer: Some(array), reader: None, loser };
                }
            }
        }
    }
}

#[cold]
fn overlap(
    report: &mut Report<'_>,
    (site, thread): (Site, Threads),
    (accessed, offset): (&Accessed<'_>, usize),
    arrays: [u8; 2],
    store: u32,
) {
    if report.is_first("overlap", site, site) {
        let [own, other] = arrays.map(|index| {
            coincide_core::device::cpp_names::short(
                &report.grid.program().dynamic_arrays[usize::from(index)],
            )
        });
        let (index, store) = (offset / accessed.access.element.bytes(), report.places.get(store));
        let fault = Fault {
            kind: FindingKind::Aliasing,
            problem: &format!(
                "it reads local `{own}[{index}]`, which a store to `{other}` has overwritten at {}",
                store.shown
            ),
            action: "read",
            other: store.mark(format!("written as `{other}`")),
            help: "every `extern __shared__` array starts at the same address; declare one, and give the others offsets in it",
        };
        report.add(site, thread, fault);
    }
}
