//! The libraries that coincide stands in for, and the numbers of their entry points.

/// The library with the code that all doors lead to.
pub const CORE_FILE: &str = "libcoincide-client.so";

/// Entry points with this bit in their number only register device code. The program keeps such calls
/// until it makes another, so that a process which never uses the device needs no worker.
pub const REGISTERS: u32 = 1 << 20;
/// The only entry points that OpenCL's door exports. Each passes the address of the dispatch table as its sixth argument.
pub const OPENCL_EXPORTS: [&str; 3] =
    ["clIcdGetPlatformIDsKHR", "clGetExtensionFunctionAddress", "clGetPlatformInfo"];
const INDEX_BITS: u32 = 16;

/// A library that a program may call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Door {
    /// The runtime API of CUDA 12.
    CudaRuntime12,
    /// The runtime API of CUDA 13.
    CudaRuntime13,
    /// CUDA's driver API.
    CudaDriver,
    /// An OpenCL driver, which the standard loader opens.
    OpenCl,
}

impl Door {
    /// All of them.
    pub const ALL: [Self; 4] =
        [Self::CudaRuntime12, Self::CudaRuntime13, Self::CudaDriver, Self::OpenCl];
    /// Those that stand in for NVIDIA's libraries.
    pub const CUDA: [Self; 3] = [Self::CudaRuntime12, Self::CudaRuntime13, Self::CudaDriver];

    /// The name by which programs load it.
    pub const fn file(self) -> &'static str {
        match self {
            Self::CudaRuntime12 => "libcudart.so.12",
            Self::CudaRuntime13 => "libcudart.so.13",
            Self::CudaDriver => "libcuda.so.1",
            Self::OpenCl => "libcoincide-opencl.so",
        }
    }

    /// The number and the name of each of its entry points.
    pub fn entries(self) -> impl Iterator<Item = (u32, &'static str)> {
        let list = match self {
            Self::CudaDriver => include_str!("../names/cuda-driver.txt"),
            Self::OpenCl => include_str!("../names/opencl.txt"),
            _ => include_str!("../names/cuda-runtime.txt"),
        };
        let names =
            list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        ((self as u32) << INDEX_BITS..).zip(names).map(|(number, name)| {
            let registers =
                name.starts_with("__cudaRegister") || name.starts_with("__cudaUnregister");
            (if registers { number | REGISTERS } else { number }, name)
        })
    }
}
