//! The machine's OpenCL devices, listed once.

use std::ffi::CString;
use std::sync::LazyLock;

use coincide_core::backend::{DeviceInfo, DeviceKind, Unavailable};
use coincide_core::program::Language;
use ocl::core::{
    self, Context, ContextProperties, DeviceFpConfig, DeviceId, DeviceInfo as Query,
    DeviceInfoResult as Answer, DeviceType, OpenclVersion, PlatformId, PlatformInfo,
};

use crate::options::EXACT_DIVISION;
use crate::{answer, loader, pocl};

pub struct ListedDevice {
    pub platform: PlatformId,
    pub id: DeviceId,
    pub version: OpenclVersion,
    pub info: DeviceInfo,
}

pub fn all() -> Result<&'static [ListedDevice], Unavailable> {
    static DEVICES: LazyLock<Result<Vec<ListedDevice>, Unavailable>> = LazyLock::new(list);
    DEVICES.as_deref().map_err(Clone::clone)
}

fn list() -> Result<Vec<ListedDevice>, Unavailable> {
    const INSTALL_DRIVER: &str =
        "install your device's driver, or pocl for the CPU (Debian, Ubuntu: pocl-opencl-icd)";
    if !loader::is_present() {
        return Err(Unavailable::new(
            format!("the OpenCL loader {} was not found", loader::LIBRARY_NAME),
            "install it and a driver (Debian, Ubuntu: ocl-icd-libopencl1 and pocl-opencl-icd)",
        ));
    }
    if !loader::has_platforms() {
        return Err(Unavailable::new("the OpenCL loader has no driver", INSTALL_DRIVER));
    }
    let mut devices = Vec::new();
    for platform in core::get_platform_ids().unwrap_or_default() {
        // A platform without devices reports an error, and must not hide the others.
        let ids = core::get_device_ids(platform, Some(DeviceType::ALL), None).unwrap_or_default();
        let described = ids.into_iter().filter_map(|id| describe(platform, id).ok());
        devices.extend(described.filter(|device| device.version >= OpenclVersion::new(1, 2)));
    }
    if devices.is_empty() {
        let reason = "no OpenCL driver offers a device of version 1.2 or later";
        return Err(Unavailable::new(reason, INSTALL_DRIVER));
    }
    Ok(devices)
}

fn describe(platform: PlatformId, id: DeviceId) -> core::Result<ListedDevice> {
    macro_rules! ask {
        ($name:ident) => {
            answer!(core::get_device_info(id, Query::$name), Answer::$name)
        };
    }
    let bytes = |size: u64| usize::try_from(size).unwrap_or(usize::MAX);

    let platform_name = core::get_platform_info(platform, PlatformInfo::Name)?.to_string();
    // Users know the Portable Computing Language by its short name, and select it so.
    let platform_name = platform_name.replace("Portable Computing Language", "pocl");
    let driver = format!("{} {}", platform_name.trim(), ask!(DriverVersion)?.trim());
    let is_cpu = ask!(Type)?.contains(DeviceType::CPU);
    let kind = if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu };
    let float = ask!(SingleFpConfig)?;

    let mut info = DeviceInfo::new(ask!(Name)?.trim(), driver, kind);
    info.languages = vec![Language::OpenCl];
    info.compute_units = ask!(MaxComputeUnits)?;
    for (limit, size) in info.max_group_size.iter_mut().zip(ask!(MaxWorkItemSizes)?) {
        *limit = u32::try_from(size).unwrap_or(u32::MAX);
    }
    info.local_memory = bytes(ask!(LocalMemSize)?);
    info.max_allocation = bytes(ask!(MaxMemAllocSize)?);
    info.alignment = bytes((ask!(MemBaseAddrAlign)? / 8).into()).max(8);
    info.denormals = float.contains(DeviceFpConfig::DENORM);
    info.exact_division = float.contains(DeviceFpConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT)
        || accepts_exact_division(platform, id).is_ok();
    info.f64 = ask!(DoubleFpConfig).is_ok_and(|double| !double.is_empty());
    let extensions = ask!(Extensions).unwrap_or_default();
    info.lacks_int64 = lacks_int64(&ask!(Profile)?, &extensions);
    info.max_global_size = (ask!(AddressBits)? == 32).then_some(u32::MAX.into());
    info.max_total_groups = pocl::max_total_groups(&info.driver);
    info.pci_address = pci_address(id, &extensions);
    Ok(ListedDevice { platform, id, version: id.version()?, info })
}

/// Tests for correctly rounded division by building a kernel that asks for it. OpenCL requires such
/// a build to fail on a device that cannot do it. Some drivers accept the flag without listing the
/// capability, as Intel's driver for CPUs does.
fn accepts_exact_division(platform: PlatformId, id: DeviceId) -> core::Result<()> {
    let context = create_context(platform, id)?;
    let source = c"__kernel void divide(__global float *x) { x[0] /= x[1]; }";
    let probe = core::create_program_with_source(&context, &[source.into()])?;
    core::build_program(&probe, Some(&[id]), &CString::new(EXACT_DIVISION)?, None, None)
}

/// The full profile always has 64-bit integers. The embedded profile needs an extension for them.
fn lacks_int64(profile: &str, extensions: &str) -> bool {
    profile.trim() == "EMBEDDED_PROFILE"
        && !extensions.split_whitespace().any(|offered| offered == "cles_khr_int64")
}

fn pci_address(id: DeviceId, extensions: &str) -> Option<[u32; 4]> {
    const PCI_BUS_INFO_KHR: u32 = 0x410f;
    const PCI_BUS_ID_NV: u32 = 0x4008;
    const PCI_SLOT_ID_NV: u32 = 0x4009;
    const PCI_DOMAIN_ID_NV: u32 = 0x400a;
    let words = |extension: &str, query| {
        extensions.split_whitespace().find(|offered| *offered == extension)?;
        let bytes = core::get_device_info_raw(id, query).ok()?;
        Some(Vec::from_iter(bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word))))
    };
    let nvidia = |query| words("cl_nv_device_attribute_query", query)?.first().copied();
    let standard = words("cl_khr_pci_bus_info", PCI_BUS_INFO_KHR);
    standard.and_then(|address| address.try_into().ok()).or_else(|| {
        // Old drivers do not tell the domain.
        let domain = nvidia(PCI_DOMAIN_ID_NV).unwrap_or(0);
        Some([domain, nvidia(PCI_BUS_ID_NV)?, nvidia(PCI_SLOT_ID_NV)?, 0])
    })
}

pub fn create_context(platform: PlatformId, id: DeviceId) -> core::Result<Context> {
    core::create_context(Some(&ContextProperties::new().platform(platform)), &[id], None, None)
}

#[cfg(test)]
mod tests {
    use super::lacks_int64;

    #[test]
    fn only_the_embedded_profile_without_the_extension_lacks_64_bit_integers() {
        assert!(lacks_int64("EMBEDDED_PROFILE", "cl_khr_fp16"));
        assert!(!lacks_int64("EMBEDDED_PROFILE", "cl_khr_fp16 cles_khr_int64"));
        assert!(!lacks_int64("FULL_PROFILE", ""));
    }
}
