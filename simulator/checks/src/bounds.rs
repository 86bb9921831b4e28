//! Accesses outside their objects, after their end, or at addresses that their size does not allow.
//!
//! The bounds of the parts of an object, such as the arrays in a struct, are left to `pointers`.

use coincide_core::backend::{FindingKind, Permission};

use crate::report::{Fault, Report, variable, verb};
use coincide_engine::machine::{Accessed, Direction, Event, Miss, Threads};
use coincide_engine::memory::Object;
use coincide_engine::textures::TexelMiss;
use coincide_ptx::address::Region;
use coincide_ptx::program::{Access, Site};
use coincide_ptx::types::Space;

const INDEX_HELP: &str =
    "check the index against the size, also in the work-items beyond the data's end";
/// Where an access lies that goes into a call that has ended.
pub const RETURNED: &str = "in a variable of a call that has returned, or of another work-item";
pub const RETURNED_HELP: &str =
    "a function's variables end with it; return the value, or let the caller provide the memory";

#[inline(always)]
pub fn see(report: &mut Report<'_>, site: &Site, threads: &Threads, event: &Event<'_>) {
    match *event {
        Event::Missed { access, direction, address, miss } => {
            let sort = if matches!(miss, Miss::Misaligned(_)) { "misaligned" } else { "bounds" };
            if report.is_first_in(sort, [*site; 2], miss.object()) {
                missed(report, (*site, *threads), (access, direction), address, miss);
            }
        }
        Event::Access(accessed)
            if accessed.object.is_restricted() && !accessed.access.is_only_written_back =>
        {
            check_permission(report, (*site, *threads), accessed);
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
    let moved = byte_count(bytes);
    let place = |object: &Object| report.describe(object, address, element);
    let (problem, help) = match miss {
        Miss::Nothing
            if matches!(
                (Region::of(address), access.space),
                (Region::Private(_), Space::Local | Space::Generic)
            ) =>
        {
            (RETURNED.to_owned(), RETURNED_HELP)
        }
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
        Miss::Outside(object) if report.named(object, address).is_some() => (
            format!("at {}, beyond the {} bytes of {}", place(object), object.len, object.title()),
            INDEX_HELP,
        ),
        Miss::Outside(object) => {
            (format!("at {}, and there {}", place(object), size(object, element)), INDEX_HELP)
        }
        Miss::ReadOnly(object) => (
            format!("at {}, which is constant", place(object)),
            "copy the value to a variable first",
        ),
        Miss::Unreachable(object) => (
            format!("at {}, which this device cannot reach", place(object)),
            "enable access to another device or to its pool, ask for the device pointer of registered memory, \
             and use a graph's memory only between its allocation and its free",
        ),
        Miss::Misaligned(object) => (
            format!("at {}, which is not aligned to that", place(object)),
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
    match miss.object() {
        Some(object) => report
            .add_at(site, threads, fault, (object, address))
            .into_iter()
            .for_each(|found| found.finding.variable = variable(object).map(str::to_owned)),
        None => report
            .add(site, threads, fault)
            .into_iter()
            .for_each(|found| found.stray_address = Some(address)),
    }
}

#[cold]
fn check_permission(
    report: &mut Report<'_>,
    (site, threads): (Site, Threads),
    accessed: &Accessed<'_>,
) {
    let use_another = "create the buffer for both reading and writing, or use another one";
    let (kind, promise, help) = match (accessed.object.permission, accessed.direction) {
        (Permission::ReadOnly, Direction::Write | Direction::Update) => {
            (FindingKind::OutOfBounds, "which is read-only", use_another)
        }
        (Permission::WriteOnly, Direction::Read | Direction::Update) => {
            (FindingKind::OutOfBounds, "which is write-only", use_another)
        }
        (_, Direction::Write | Direction::Update) if accessed.object.is_lent => (
            FindingKind::ApiError,
            "while that is mapped for reading",
            "unmap it before the launch, or make the launch wait for that",
        ),
        _ => return,
    };
    if report.is_first("bounds", site, site) {
        let (verb, lane) = (verb(accessed.direction), threads.first_lane());
        let problem =
            &format!("it {} {}, {promise}", verb.present, report.describe_lane(accessed, lane));
        let fault = Fault { kind, problem, action: verb.participle, other: None, help };
        report.add_at(site, threads, fault, (accessed.object, accessed.hits.addresses[lane]));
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
    counted(count, unit)
}

/// Such as "4 bytes".
pub fn byte_count(bytes: usize) -> String {
    if bytes == 1 { "1 byte".to_owned() } else { format!("{bytes} bytes") }
}

/// Continues "there".
pub fn counted(count: usize, unit: &str) -> String {
    if count == 1 { format!("is 1 {unit}") } else { format!("are {count} {unit}s") }
}
