//! Accesses outside their objects, after their end, or at addresses that their size does not allow.
//!
//! A function's private variables are one object, and so is a struct, so an overrun that stays
//! inside either goes unseen.

use coincide_core::backend::FindingKind;

use crate::report::{Fault, Report, verb};
use coincide_engine::machine::{Direction, Event, Miss, Threads};
use coincide_engine::memory::Object;
use coincide_engine::textures::TexelMiss;
use coincide_ptx::program::{Access, Site};

#[inline(always)]
pub fn see(report: &mut Report<'_>, site: &Site, threads: &Threads, event: &Event<'_>) {
    match *event {
        Event::Missed { access, direction, address, miss } => {
            let sort = if matches!(miss, Miss::Misaligned(_)) { "misaligned" } else { "bounds" };
            if report.is_first(sort, *site, *site) {
                missed(report, (*site, *threads), (access, direction), address, miss);
            }
        }
        Event::MissedTexel(miss) if report.is_first("bounds", *site, *site) => {
            missed_texel(report, (*site, *threads), miss)
        }
        Event::Freed(None) if report.is_first("bounds", *site, *site) => {
            let fault = Fault {
                kind: FindingKind::OutOfBounds,
                problem: "it frees what is no live block from `malloc`",
                action: "freed",
                other: None,
                help: "free each block once, by the address that `malloc` gave",
            };
            report.add(*site, *threads, fault);
        }
        _ => {}
    }
}

#[cold]
fn missed(
    report: &mut Report<'_>,
    (site, threads): (Site, Threads),
    (access, direction): (&Access, Direction),
    address: u64,
    miss: Miss<'_>,
) {
    let (bytes, element) = (access.bytes(), access.element.bytes());
    let moved = if bytes == 1 { "1 byte".to_owned() } else { format!("{bytes} bytes") };
    let (problem, help) = match miss {
        Miss::Nothing if address < 1 << 32 => (
            format!("at {address:#x}, from a null pointer or a number"),
            "check the pointer; an empty buffer is passed as null",
        ),
        Miss::Nothing => (
            format!("at {address:#x}, where there is no such memory"),
            "check the pointer, its address space and the index",
        ),
        Miss::Freed(object) => {
            (format!("of {}, after it was freed", object.title()), "keep memory until its last use")
        }
        Miss::Outside(object) => (
            format!(
                "at {}, and there {}",
                object.describe(address, element),
                size(object, element)
            ),
            "check the index against the size, also in the work-items beyond the data's end",
        ),
        Miss::ReadOnly(object) => (
            format!("at {}, which is constant", object.describe(address, element)),
            "copy the value to a variable first",
        ),
        Miss::Unreachable(object) => (
            format!("at {}, which this device cannot reach", object.describe(address, element)),
            "enable access to another device or to its pool, ask for the device pointer of registered memory, \
             and use a graph's memory only between its allocation and its free",
        ),
        Miss::Misaligned(object) => (
            format!("at {}, which is not aligned to that", object.describe(address, element)),
            "an access must start at a multiple of its size; align the variable, or use narrower accesses",
        ),
    };
    let kind = match miss {
        Miss::Misaligned(_) => FindingKind::Misaligned,
        _ => FindingKind::OutOfBounds,
    };
    let verb = verb(direction);
    let problem = &format!("it {} {moved} {problem}", verb.present);
    let fault = Fault { kind, problem, action: verb.participle, other: None, help };
    if let Some(found) = report.add(site, threads, fault) {
        found.object = miss.object().cloned();
        found.stray_address = found.object.is_none().then_some(address);
    }
}

#[cold]
fn missed_texel(report: &mut Report<'_>, (site, threads): (Site, Threads), miss: TexelMiss) {
    let (problem, help) = match miss {
        TexelMiss::Handle(handle) => (
            format!(
                "it uses {handle:#x} as a texture or a surface, and there is no such object of that kind"
            ),
            "create the object before the launch, and destroy it only afterwards",
        ),
        TexelMiss::Shape => (
            "its fetch does not fit the memory that the texture was made from".into(),
            "read linear memory with `tex1Dfetch`, and an array with the function for its dimensions and layers",
        ),
        TexelMiss::Outside { place: [x, y, z], size: [width, height, depth] } => (
            format!(
                "it uses a surface at ({x}, {y}, {z}), and the surface is {width} bytes wide, {height} high and {depth} deep"
            ),
            "check the coordinates; x counts bytes, and not texels",
        ),
    };
    report.add(
        site,
        threads,
        Fault {
            kind: FindingKind::OutOfBounds,
            problem: &problem,
            action: "used",
            other: None,
            help,
        },
    );
}

fn size(object: &Object, accessed: usize) -> String {
    let (count, unit) = match object.indexed_by(accessed) {
        Some(size) if object.len.is_multiple_of(size) => (object.len / size, "element"),
        _ => (object.len, "byte"),
    };
    if count == 1 { format!("is 1 {unit}") } else { format!("are {count} {unit}s") }
}
