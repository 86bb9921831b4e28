//! Checks a plug-in's answers, and copies them into our own types.
//!
//! Each function needs a pointer that is null, or leads to a struct whose size is true and whose
//! pointers are null or lead to what it says.

use coincide_core::backend::{
    DeviceInfo, DeviceKind, Finding, FindingKind, KernelInfo, Mark, Unavailable,
};
use coincide_core::program::Language;

use super::reply::Explanation;
use crate::abi::*;
use crate::codes::{self, Coded};
use crate::record::{array, bytes, read, records, text, texts};
use crate::violation::Violation;

/// Every column is padded to the alignment, so a larger one would only exhaust memory.
const LARGEST_ALIGNMENT: usize = 1 << 20;

pub unsafe fn explanation(error: *const CoincideError) -> Result<Explanation, Violation> {
    // A compiler's log may quote any bytes, and is still worth showing.
    let readable = |bytes| String::from_utf8_lossy(bytes).into_owned();
    // SAFETY: the caller's promise.
    unsafe {
        let error = read(error)?;
        Ok(Explanation {
            message: bytes(error.message).map(readable),
            remedy: bytes(error.remedy).map(readable),
            candidates: texts("candidates", error.candidates, error.candidate_count)?,
            bytes: error.bytes,
        })
    }
}

/// A plug-in that `is_newer` than we are may name languages that we do not know, and never ask for.
pub unsafe fn device(
    raw: *const CoincideDeviceInfo,
    is_newer: bool,
) -> Result<DeviceInfo, Violation> {
    let language = |code| match Language::from_code(code) {
        Err(_) if is_newer => Ok(None),
        known => known.map(Some),
    };
    // SAFETY: the caller's promise.
    let (raw, mut info) = unsafe {
        let raw = read(raw)?;
        let (name, driver) = (text("name", raw.name)?, text("driver", raw.driver)?);
        let mut info = DeviceInfo::new(name, driver, DeviceKind::from_code(raw.kind)?);
        for code in array("languages", raw.languages, raw.language_count)? {
            info.languages.extend(language(code)?);
        }
        let count = raw.missing_compiler_count;
        for missing in records("missing_compilers", raw.missing_compilers, count)? {
            let why =
                Unavailable::new(text("reason", missing.reason)?, text("remedy", missing.remedy)?);
            info.missing_compilers.extend(language(missing.language)?.zip(Some(why)));
        }
        (raw, info)
    };
    if !raw.alignment.is_power_of_two() || raw.alignment > LARGEST_ALIGNMENT {
        return Err(Violation::BadAlignment { given: raw.alignment, largest: LARGEST_ALIGNMENT });
    }
    let limits = [
        ("compute_units", raw.compute_units == 0),
        ("max_group_size", raw.max_group_size.contains(&0)),
        ("max_groups", raw.max_groups.contains(&0)),
        ("max_allocation", raw.max_allocation == 0),
    ];
    if let Some((field, _)) = limits.iter().find(|(_, is_zero)| *is_zero) {
        return Err(Violation::ZeroLimit(field));
    }
    (info.max_group_size, info.max_groups) = (raw.max_group_size, raw.max_groups);
    (info.compute_units, info.local_memory) = (raw.compute_units, raw.local_memory);
    info.max_allocation = raw.max_allocation.min(isize::MAX.unsigned_abs());
    info.alignment = raw.alignment;
    info.pci_address = Some(raw.pci_address).filter(|address| *address != [0; 4]);
    [info.max_total_groups, info.max_global_size] =
        [raw.max_total_groups, raw.max_global_size].map(|limit| (limit > 0).then_some(limit));
    for (bit, has) in codes::capabilities(&mut info) {
        *has = raw.capabilities & bit != 0;
    }
    Ok(info)
}

pub unsafe fn module(raw: *const CoincideModuleInfo) -> Result<(String, bool), Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = read(raw)?;
        Ok((text("options", raw.options)?.to_owned(), raw.from_cache != 0))
    }
}

pub unsafe fn kernel(raw: *const CoincideKernelInfo) -> Result<KernelInfo, Violation> {
    // SAFETY: the caller's promise.
    let (raw, parameters) = unsafe {
        let raw = read(raw)?;
        (raw, records("parameters", raw.parameters, raw.parameter_count)?)
    };
    if raw.max_group_size == 0 {
        return Err(Violation::ZeroLimit("max_group_size"));
    }
    let parameters = parameters.iter().map(|one| codes::parameter(one.kind, one.size));
    Ok(KernelInfo::new(parameters.collect::<Result<_, _>>()?, raw.max_group_size, raw.local_memory))
}

pub unsafe fn mark(raw: *const CoincideMark) -> Result<Mark, Violation> {
    // SAFETY: the caller's promise.
    unsafe { copy_mark(read(raw)?) }
}

unsafe fn copy_mark(raw: CoincideMark) -> Result<Mark, Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        Ok(Mark::new(text("file", raw.file)?, raw.line, raw.column, text("label", raw.label)?))
    }
}

pub unsafe fn finding(raw: *const CoincideFinding) -> Result<Finding, Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = read(raw)?;
        let marks = records("marks", raw.marks, raw.mark_count)?;
        let marks: Result<Vec<_>, _> = marks.into_iter().map(|mark| copy_mark(mark)).collect();
        let (kind, message) = (FindingKind::from_code(raw.kind)?, text("message", raw.message)?);
        let mut finding = Finding::new(kind, message).with_marks(marks?);
        finding.is_note = raw.is_note != 0;
        let name = |field, pointer: *const std::ffi::c_char| {
            (!pointer.is_null()).then(|| text(field, pointer).map(str::to_owned)).transpose()
        };
        finding.kernel = name("kernel", raw.kernel)?;
        finding.variable = name("variable", raw.variable)?;
        Ok(if raw.help.is_null() { finding } else { finding.with_help(text("help", raw.help)?) })
    }
}
