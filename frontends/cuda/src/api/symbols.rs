//! What a program does before it uses a device: it registers its code, and looks entry points up.

use std::path::Path;

use coincide_client::Door;

use super::without_version;
use crate::model::modules::{Function, Module, Symbol};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// The version of CUDA from which a name stands for each of these. Any other with a suffix is older
/// than CUDA 11.3, which is the first that can look one up.
const INTRODUCED: [(&str, u32); 31] = [
    ("cuCtxCreate_v3", 11_040),
    ("cuCtxCreate_v4", 12_050),
    ("cuCtxGetDevice_v2", 13_000),
    ("cuCtxSynchronize_v2", 13_000),
    ("cuDeviceGetUuid_v2", 11_040),
    ("cuEventElapsedTime_v2", 12_080),
    ("cuGetProcAddress_v2", 12_000),
    ("cuGraphAddDependencies_v2", 12_030),
    ("cuGraphAddKernelNode_v2", 12_000),
    ("cuGraphAddNode_v2", 12_030),
    ("cuGraphExecKernelNodeSetParams_v2", 12_000),
    ("cuGraphExecUpdate_v2", 12_000),
    ("cuGraphGetEdges_v2", 12_030),
    ("cuGraphKernelNodeGetParams_v2", 12_000),
    ("cuGraphKernelNodeSetParams_v2", 12_000),
    ("cuGraphNodeGetDependencies_v2", 12_030),
    ("cuGraphNodeGetDependentNodes_v2", 12_030),
    ("cuGraphRemoveDependencies_v2", 12_030),
    ("cuMemAdvise_v2", 12_020),
    ("cuMemPrefetchAsync_v2", 12_020),
    ("cuMemcpy3DBatchAsync_v2", 13_000),
    ("cuMemcpyBatchAsync_v2", 13_000),
    ("cuStreamBatchMemOp_v2", 11_070),
    ("cuStreamGetCaptureInfo_v2", 11_030),
    ("cuStreamGetCaptureInfo_v3", 12_030),
    ("cuStreamGetCtx_v2", 12_050),
    ("cuStreamUpdateCaptureDependencies_v2", 12_030),
    ("cuStreamWaitValue32_v2", 11_070),
    ("cuStreamWaitValue64_v2", 11_070),
    ("cuStreamWriteValue32_v2", 11_070),
    ("cuStreamWriteValue64_v2", 11_070),
];
/// NVIDIA's compilers ask the driver for a cache, and do without one.
const COMPILERS: [&str; 4] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"];
const CLOSED_LIBRARIES: [&str; 12] = [
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcufile",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvinfer",
    "libnvjpeg",
];

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "__cudaRegisterFatBinary" => |call| {
            let wrapper = call.word(0);
            call.model.fat_binaries.remove(&wrapper);
            call.model
                .modules
                .0
                .insert(wrapper, Module { wrapper: Some(wrapper), ..Module::default() });
            Ok(())
        },
        // The module is loaded only when it is needed, and a host variable needs nothing from us.
        "__cudaRegisterFatBinaryEnd" | "__cudaRegisterHostVar" => |_| Ok(()),
        "__cudaUnregisterFatBinary" => |call| {
            let wrapper = call.word(0);
            call.model.modules.get(wrapper).map(|module| module.wrapper = None)
        },
        "__cudaRegisterFunction" => |call| {
            let (stub, function) =
                (call.word(1), Function::new(call.word(0), Symbol::At(call.word(3))));
            call.model.functions.0.insert(stub, function);
            Ok(())
        },
        "__cudaRegisterVar" => |call| {
            let (twin, variable) = (call.word(1), (call.word(0), call.word(3)));
            call.model.symbols.insert(twin, variable);
            Ok(())
        },
        "__cudaRegisterManagedVar" => |call| {
            let (module, variable) = (call.word(0), (call.word(1), call.word(3)));
            call.model.modules.get(module).map(|module| module.managed.push(variable))
        },
        "__cudaGetKernel" => |call| call.give(0, call.word(1)),
        "cuGetProcAddress" => |call| look_up(call, call.unsigned(2), call.word(3), None),
        "cuGetProcAddress_v2" | "cudaGetDriverEntryPointByVersion" => {
            |call| look_up(call, call.unsigned(2), call.word(3), Some(4))
        }
        "cudaGetDriverEntryPoint" => |call| {
            look_up(
                call,
                if call.entry.door == Door::CudaRuntime12 { 12_000 } else { 13_000 },
                call.word(2),
                Some(3),
            )
        },
        "cuGetExportTable" | "cudaGetExportTable" => refuse_private_interface,
        _ => return None,
    })
}

/// Gives the address of the driver's entry point that a name stands for in a `version` of CUDA.
fn look_up(
    call: &mut Caller<'_>,
    version: u32,
    flags: u64,
    status_index: Option<usize>,
) -> Outcome {
    const PER_THREAD_STREAM: u64 = 2;
    let (name, wants_own_stream) = (
        call.read_text(call.word(0))?,
        flags & PER_THREAD_STREAM != 0 || flags == 0 && call.entry.is_per_thread,
    );
    let parts = |symbol: &'static str| {
        symbol.split_once("_pt").map_or((symbol, false), |(plain, _)| (plain, true))
    };
    let is_offered = |symbol: &&'static str| {
        let (plain, is_per_thread) = parts(symbol);
        without_version(plain) == name
            && (wants_own_stream || !is_per_thread)
            && INTRODUCED.iter().all(|&(late, since)| late != plain || since <= version)
    };
    let symbols = Door::CudaDriver
        .entries()
        .map(|(_, symbol)| symbol)
        .filter(|symbol| symbol.starts_with(&name));
    let address = symbols
        .filter(is_offered)
        .max_by_key(|symbol| parts(symbol))
        .map_or(Ok(0), |symbol| call.remote.look_up(symbol))?;
    call.give(1, address)?;
    match status_index {
        Some(index) => call.offer(index, u32::from(address == 0)),
        None if address == 0 => Err(Status::NOT_FOUND.reported()),
        None => Ok(()),
    }
}

/// Only NVIDIA's own code asks for these tables, which are not documented. The caller says which code.
fn refuse_private_interface(call: &mut Caller<'_>) -> Outcome {
    let id = call.call_id()?;
    let calls = &call.model.reporter.calls;
    let files = Vec::from_iter(
        calls.get(id).frames.iter().filter_map(|&address| Some(&*calls.code_at(address)?.file)),
    );
    let is_among = |file: &Path, names: &[&str]| {
        file.file_name()
            .is_some_and(|file| names.iter().any(|name| file.to_string_lossy().starts_with(name)))
    };
    let caller = calls.file_at(call.return_address).unwrap_or_else(|| "the program".into());
    if files.iter().chain([&&*caller]).any(|file| is_among(file, &COMPILERS)) {
        return Err(Status::NOT_SUPPORTED.reported());
    }
    let message = match is_among(&caller, &CLOSED_LIBRARIES) {
        true => format!(
            "the program calls {}, one of NVIDIA's closed libraries, which work only with NVIDIA's driver; leave the tests that need it out",
            caller.file_name().unwrap_or_default().display()
        ),
        false => format!(
            "{} has the CUDA runtime, or another of NVIDIA's libraries, linked in statically, and that works only with NVIDIA's driver; \
             link it again with `-cudart shared`, for example by setting NVCC_APPEND_FLAGS='-cudart shared', or CMake's \
             `CMAKE_CUDA_RUNTIME_LIBRARY` to `Shared`",
            caller.display()
        ),
    };
    Err(call.refuse(message))
}
