//! Lists the machine's CUDA devices, without creating a context on any of them.

use coincide_compilers::nvrtc::Nvrtc;
use coincide_core::backend::{DeviceInfo, DeviceKind, Unavailable};
use coincide_core::program::Language;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{DriverError, result, sys};

pub fn check_library() -> Result<(), Unavailable> {
    // SAFETY: loading runs the initialisers of NVIDIA's own library, which is trusted.
    if !unsafe { sys::is_culib_present() } {
        return Err(Unavailable::new(
            "the NVIDIA driver's libcuda.so.1 was not found",
            "install the driver, on a machine with an NVIDIA GPU",
        ));
    }
    Ok(())
}

/// Whether the driver is that of `coincide run`, which takes no machine code.
pub fn is_simulated() -> bool {
    std::env::var_os("COINCIDE_RUN").is_some()
}

pub fn list() -> Result<Vec<DeviceInfo>, Unavailable> {
    check_library()?;
    let listed = result::init()
        .and_then(|()| result::device::get_count())
        .and_then(|count| (0..count).map(describe).collect::<Result<Vec<_>, _>>());
    let reason = match listed {
        Ok(devices) if !devices.is_empty() => return Ok(devices),
        Ok(_) => "the NVIDIA driver offers no device".to_owned(),
        Err(error) => format!("the NVIDIA driver offers no device ({:?})", error.0),
    };
    Err(Unavailable::new(reason, "check `nvidia-smi` and CUDA_VISIBLE_DEVICES"))
}

fn describe(ordinal: i32) -> Result<DeviceInfo, DriverError> {
    let device = result::device::get(ordinal)?;
    let ask = |attribute| {
        // SAFETY: the driver has just returned `device`.
        unsafe { result::device::get_attribute(device, attribute) }.map(i32::unsigned_abs)
    };
    let mut version = 0;
    // SAFETY: `version` outlives the call.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
    let driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);

    let mut info = DeviceInfo::new(result::device::get_name(device)?, driver, DeviceKind::Gpu);
    let capability = 10 * ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let compiler = Nvrtc::find()
        .and_then(|nvrtc| nvrtc.check_gpu(capability.cast_signed()).map(|()| nvrtc.version()));
    add_languages(&mut info, compiler);
    info.addresses = true;
    info.graphs = version >= crate::graph::LEAST_DRIVER;
    info.compute_units = ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    info.max_group_size = [
        ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
        ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
        ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
    ];
    info.max_groups = [
        ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
    ];
    info.local_memory = ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?
        .max(ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
        as usize;
    info.cooperative_launches = ask(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0;
    let place = [
        CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
        CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
        CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
    ];
    if let [Ok(domain), Ok(bus), Ok(slot)] = place.map(ask) {
        info.pci_address = Some([domain, bus, slot, 0]);
    }
    // SAFETY: the driver has just returned `device`.
    info.max_allocation = unsafe { result::device::total_mem(device) }?;
    Ok(info)
}

/// Without a `compiler` for this GPU, the built-in kernels run from their shipped PTX.
fn add_languages(info: &mut DeviceInfo, compiler: Result<String, Unavailable>) {
    match compiler {
        Ok(version) => {
            info.driver += &format!(", {version}");
            info.languages.push(Language::Cuda);
        }
        Err(why) => info.missing_compilers.push((Language::Cuda, why)),
    }
    info.languages.push(Language::Ptx);
}

#[cfg(test)]
mod tests {
    use coincide_core::program::{Program, Source};

    use super::*;

    #[test]
    fn a_gpu_that_nvrtc_cannot_target_takes_ptx_and_says_why_it_takes_no_cuda() {
        let chosen = |compiler, offered: &[Language]| {
            let mut info = DeviceInfo::new("V100", "CUDA 13.0", DeviceKind::Gpu);
            add_languages(&mut info, compiler);
            let sources = offered.iter().map(|language| Source::from_files(*language, []));
            let program = Program::new(sources.collect());
            info.source_for(&program).map(Source::language).map_err(|why| why.to_string())
        };
        let both = [Language::Cuda, Language::Ptx];
        let too_new = || Err(Unavailable::new("too new", "go back"));
        assert_eq!(chosen(Ok("NVRTC 12.0".into()), &both), Ok(Language::Cuda));
        assert_eq!(chosen(too_new(), &both), Ok(Language::Ptx));
        assert_eq!(chosen(too_new(), &[Language::Cuda]), Err("too new; go back".into()));
    }
}
