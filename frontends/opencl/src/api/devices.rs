//! The devices, whose limits are those of the profile.

use coincide_sim::Profile;
use opencl_sys::*;

use super::platform::{self, version, versioned};
use crate::call::{Answer, Call, Handler};
use crate::model::memory::ALIGNMENT;
use crate::model::objects::Handle;
use crate::status::{Outcome, require};

pub const QUEUE_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
/// The most pixels along an axis of a 1D or a 2D image, and of a 3D one.
pub const MAX_2D_SIDE: usize = 16384;
pub const MAX_3D_SIDE: usize = 2048;
pub const MAX_LAYERS: usize = 2048;
pub const MAX_BUFFER_PIXELS: usize = 1 << 27;
const EXTENSIONS: [&str; 10] = [
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_3d_image_writes",
    "cl_khr_fp16",
    "cl_khr_subgroups",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
];
const FEATURES: [&str; 7] = [
    "__opencl_c_images",
    "__opencl_c_read_write_images",
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_subgroups",
];

pub fn handler(name: &str) -> Option<Handler> {
    Some(Handler::Plain(match name {
        "clGetDeviceIDs" => ids,
        "clGetDeviceInfo" => info,
        "clRetainDevice" | "clReleaseDevice" => |call| check(call, call.word(0)),
        _ => return None,
    }))
}

pub fn check(call: &Call<'_>, handle: Handle) -> Outcome {
    require(call.model.devices.contains(&handle), CL_INVALID_DEVICE, "that is no device")
}

pub fn profile_name(profile: &Profile) -> &'static str {
    if profile.i64 { "FULL_PROFILE" } else { "EMBEDDED_PROFILE" }
}

/// The largest memory object. Like most GPUs, it has the least that the specification allows.
pub fn max_allocation(profile: &Profile) -> usize {
    profile.global_memory.div_ceil(4).min(profile.describe_hardware().max_allocation)
}

/// The devices that are of some `types`.
pub fn of_type(call: &Call<'_>, types: cl_device_type) -> Outcome<Vec<Handle>> {
    require(
        types == CL_DEVICE_TYPE_ALL || (1..2 * CL_DEVICE_TYPE_CUSTOM).contains(&types),
        CL_INVALID_DEVICE_TYPE,
        "the type of device is not known",
    )?;
    require(
        types & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT) != 0,
        CL_DEVICE_NOT_FOUND,
        "the simulated devices are GPUs",
    )?;
    Ok(call
        .model
        .devices
        .iter()
        .copied()
        .take(if types & CL_DEVICE_TYPE_GPU == 0 { 1 } else { usize::MAX })
        .collect())
}

fn ids(call: &mut Call<'_>) -> Outcome {
    platform::check(call, call.word(0))?;
    require(
        (call.word(3) != 0 && call.unsigned(2) != 0) || (call.word(3) == 0 && call.word(4) != 0),
        CL_INVALID_VALUE,
        "it asks for nothing",
    )?;
    call.offer(4, &[0_u32])?;
    let devices = of_type(call, call.word(1))?;
    call.answer_list(2, &devices)
}

fn info(call: &mut Call<'_>) -> Outcome {
    check(call, call.word(0))?;
    let (profile, query) = (&call.model.settings.profile, call.unsigned(1));
    let answer = match query {
        CL_DEVICE_PLATFORM => Some(Answer::of(call.model.platform)),
        _ => small_number(profile, query)
            .map(Answer::of)
            .or(large_number(profile, query).map(Answer::of))
            .or_else(|| description(profile, query)),
    };
    answer.map_or_else(Answer::unknown, |answer| call.answer(2, answer))
}

/// The answers that are a `cl_uint`.
fn small_number(profile: &Profile, query: cl_device_info) -> Option<u32> {
    Some(match query {
        CL_DEVICE_MAX_COMPUTE_UNITS => profile.multiprocessors.unwrap_or(profile.resident_groups),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => 3,
        CL_DEVICE_MAX_CLOCK_FREQUENCY => 1000,
        CL_DEVICE_ADDRESS_BITS
        | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
        | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => 64,
        CL_DEVICE_MAX_READ_IMAGE_ARGS
        | CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE
        | CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => 128,
        CL_DEVICE_MAX_SAMPLERS => 16,
        CL_DEVICE_MAX_CONSTANT_ARGS => 8,
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => 8 * ALIGNMENT as u32,
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => CL_READ_WRITE_CACHE,
        CL_DEVICE_LOCAL_MEM_TYPE => CL_LOCAL,
        CL_DEVICE_NUMERIC_VERSION => version(3, 0),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => profile.max_group_size.div_ceil(profile.sub_group_width),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            profile.f64.into()
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG => {
            profile.i64.into()
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
        | CL_DEVICE_REFERENCE_COUNT
        | CL_DEVICE_IMAGE_SUPPORT
        | CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_AVAILABLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => 1,
        CL_DEVICE_VENDOR_ID
        | CL_DEVICE_ERROR_CORRECTION_SUPPORT
        | CL_DEVICE_HOST_UNIFIED_MEMORY
        | CL_DEVICE_PARTITION_MAX_SUB_DEVICES
        | CL_DEVICE_IMAGE_PITCH_ALIGNMENT
        | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT
        | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE..=CL_DEVICE_MAX_ON_DEVICE_EVENTS
        | CL_DEVICE_MAX_PIPE_ARGS..=CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT
        | CL_DEVICE_PIPE_SUPPORT => 0,
        _ => return None,
    })
}

/// The answers that have 64 bits.
fn large_number(profile: &Profile, query: cl_device_info) -> Option<u64> {
    const ROUNDS: u64 = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    const EXACT: u64 = ROUNDS | CL_FP_DENORM | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    const ATOMICS: u64 = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
        | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | CL_DEVICE_ATOMIC_SCOPE_DEVICE;
    Some(match query {
        CL_DEVICE_TYPE => CL_DEVICE_TYPE_GPU,
        CL_DEVICE_MAX_WORK_GROUP_SIZE => profile.max_group_size.into(),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => profile.sub_group_width.into(),
        CL_DEVICE_GLOBAL_MEM_SIZE => profile.global_memory as u64,
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => max_allocation(profile) as u64,
        CL_DEVICE_LOCAL_MEM_SIZE => profile.local_memory as u64,
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => MAX_2D_SIDE as u64,
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => MAX_3D_SIDE as u64,
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => MAX_LAYERS as u64,
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => MAX_BUFFER_PIXELS as u64,
        CL_DEVICE_MAX_PARAMETER_SIZE => 1024,
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => 64 << 10,
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE | CL_DEVICE_PRINTF_BUFFER_SIZE => 1 << 20,
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => 1,
        CL_DEVICE_SINGLE_FP_CONFIG => {
            ROUNDS
                | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                | if profile.denormals { CL_FP_DENORM } else { 0 }
        }
        CL_DEVICE_HALF_FP_CONFIG => ROUNDS | CL_FP_DENORM,
        CL_DEVICE_DOUBLE_FP_CONFIG => EXACT * u64::from(profile.f64),
        CL_DEVICE_EXECUTION_CAPABILITIES => CL_EXEC_KERNEL,
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => QUEUE_FLAGS,
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => ATOMICS,
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM,
        CL_DEVICE_PARENT_DEVICE
        | CL_DEVICE_PARTITION_PROPERTIES
        | CL_DEVICE_PARTITION_AFFINITY_DOMAIN
        | CL_DEVICE_PARTITION_TYPE
        | CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE
        | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
        | CL_DEVICE_SVM_CAPABILITIES
        | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => 0,
        _ => return None,
    })
}

/// The answers that are texts or lists.
fn description(profile: &Profile, query: cl_device_info) -> Option<Answer> {
    let with = |always: &[&'static str], of_doubles: &'static str, of_longs: &[&'static str]| {
        let further = profile
            .f64
            .then_some(of_doubles)
            .into_iter()
            .chain(of_longs.iter().copied().filter(|_| profile.i64));
        Vec::from_iter(always.iter().copied().chain(further))
    };
    let extensions = with(
        &EXTENSIONS,
        "cl_khr_fp64",
        &["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"],
    );
    Some(match query {
        CL_DEVICE_NAME => Answer::text(&profile.name),
        CL_DEVICE_VENDOR => Answer::text("coincide"),
        CL_DRIVER_VERSION => Answer::text(env!("CARGO_PKG_VERSION")),
        CL_DEVICE_PROFILE => Answer::text(profile_name(profile)),
        CL_DEVICE_VERSION => Answer::text(platform::VERSION),
        CL_DEVICE_OPENCL_C_VERSION => Answer::text("OpenCL C 1.2 coincide"),
        // It has passed none.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => Answer::text("v0000-01-01-00"),
        CL_DEVICE_BUILT_IN_KERNELS | CL_DEVICE_IL_VERSION => Answer::text(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION | CL_DEVICE_ILS_WITH_VERSION => versioned([]),
        CL_DEVICE_EXTENSIONS => Answer::text(&extensions.join(" ")),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            versioned(extensions.into_iter().map(|name| (name, version(1, 0))))
        }
        CL_DEVICE_OPENCL_C_FEATURES => versioned(
            with(&FEATURES, "__opencl_c_fp64", &["__opencl_c_int64"])
                .into_iter()
                .map(|name| (name, version(3, 0))),
        ),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => versioned(
            [(1, 0), (1, 1), (1, 2), (3, 0)]
                .map(|(major, minor)| ("OpenCL C", version(major, minor))),
        ),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => {
            Answer::list(&profile.describe_hardware().max_group_size.map(u64::from))
        }
        _ => return None,
    })
}
