//! The codes that calls return. The two APIs use the same numbers for nearly all of them.

use std::borrow::Cow;

use coincide_client::Gone;

/// A `cudaError_t` or a `CUresult`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Status(pub u32);

macro_rules! statuses {
    ($($constant:ident = $code:literal, $runtime:literal, $driver:literal, $meaning:literal;)*) => {
        impl Status {
            $(pub const $constant: Self = Self($code);)*

            /// Its names in the runtime API and in the driver API, and what it means.
            pub fn words(self) -> Option<[&'static str; 3]> {
                match self {
                    $(Self::$constant => Some([concat!("cuda", $runtime), concat!("CUDA_", $driver), $meaning]),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    SUCCESS = 0, "Success", "SUCCESS", "no error";
    INVALID_VALUE = 1, "ErrorInvalidValue", "ERROR_INVALID_VALUE", "invalid argument";
    OUT_OF_MEMORY = 2, "ErrorMemoryAllocation", "ERROR_OUT_OF_MEMORY", "out of memory";
    NOT_INITIALISED = 3, "ErrorInitializationError", "ERROR_NOT_INITIALIZED", "initialization error";
    UNLOADING = 4, "ErrorCudartUnloading", "ERROR_DEINITIALIZED", "driver shutting down";
    INVALID_CONFIGURATION = 9, "ErrorInvalidConfiguration", "ERROR_INVALID_VALUE", "invalid configuration argument";
    INVALID_PITCH = 12, "ErrorInvalidPitchValue", "ERROR_INVALID_VALUE", "invalid pitch argument";
    INVALID_SYMBOL = 13, "ErrorInvalidSymbol", "ERROR_NOT_FOUND", "invalid device symbol";
    INVALID_CHANNELS = 20, "ErrorInvalidChannelDescriptor", "ERROR_INVALID_VALUE", "invalid channel descriptor";
    INVALID_DIRECTION = 21, "ErrorInvalidMemcpyDirection", "ERROR_INVALID_VALUE", "invalid copy direction for memcpy";
    INVALID_FILTER = 26, "ErrorInvalidFilterSetting", "ERROR_INVALID_VALUE", "only floats can be filtered";
    INVALID_NORMALISING = 27, "ErrorInvalidNormSetting", "ERROR_INVALID_VALUE", "the format cannot be read as a normalised float";
    MISSING_CONFIGURATION = 52, "ErrorMissingConfiguration", "ERROR_INVALID_VALUE", "the launch has no configuration";
    INVALID_FUNCTION = 98, "ErrorInvalidDeviceFunction", "ERROR_INVALID_HANDLE", "invalid device function";
    NO_DEVICE = 100, "ErrorNoDevice", "ERROR_NO_DEVICE", "no CUDA-capable device is detected";
    INVALID_DEVICE = 101, "ErrorInvalidDevice", "ERROR_INVALID_DEVICE", "invalid device ordinal";
    INVALID_IMAGE = 200, "ErrorInvalidKernelImage", "ERROR_INVALID_IMAGE", "device kernel image is invalid";
    INVALID_CONTEXT = 201, "ErrorDeviceUninitialized", "ERROR_INVALID_CONTEXT", "invalid device context";
    NO_IMAGE = 209, "ErrorNoKernelImageForDevice", "ERROR_NO_BINARY_FOR_GPU", "the binary has no code for the device";
    PEER_UNSUPPORTED = 217, "ErrorPeerAccessUnsupported", "ERROR_PEER_ACCESS_UNSUPPORTED", "these two devices cannot access each other";
    INVALID_PTX = 218, "ErrorInvalidPtx", "ERROR_INVALID_PTX", "the PTX cannot be loaded";
    FILE_NOT_FOUND = 301, "ErrorFileNotFound", "ERROR_FILE_NOT_FOUND", "file not found";
    INVALID_HANDLE = 400, "ErrorInvalidResourceHandle", "ERROR_INVALID_HANDLE", "invalid resource handle";
    ILLEGAL_STATE = 401, "ErrorIllegalState", "ERROR_ILLEGAL_STATE", "the present state does not allow the operation";
    NOT_FOUND = 500, "ErrorSymbolNotFound", "ERROR_NOT_FOUND", "named symbol not found";
    NOT_READY = 600, "ErrorNotReady", "ERROR_NOT_READY", "device not ready";
    ILLEGAL_ADDRESS = 700, "ErrorIllegalAddress", "ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered";
    OUT_OF_RESOURCES = 701, "ErrorLaunchOutOfResources", "ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch";
    TIMEOUT = 702, "ErrorLaunchTimeout", "ERROR_LAUNCH_TIMEOUT", "the launch would never have ended";
    PEER_ALREADY_ENABLED = 704, "ErrorPeerAccessAlreadyEnabled", "ERROR_PEER_ACCESS_ALREADY_ENABLED", "peer access is already enabled";
    PEER_NOT_ENABLED = 705, "ErrorPeerAccessNotEnabled", "ERROR_PEER_ACCESS_NOT_ENABLED", "peer access has not been enabled";
    CONTEXT_DESTROYED = 709, "ErrorContextIsDestroyed", "ERROR_CONTEXT_IS_DESTROYED", "context is destroyed";
    ASSERT = 710, "ErrorAssert", "ERROR_ASSERT", "device-side assert triggered";
    ALREADY_REGISTERED = 712, "ErrorHostMemoryAlreadyRegistered", "ERROR_HOST_MEMORY_ALREADY_REGISTERED", "some of the memory is registered already";
    NOT_REGISTERED = 713, "ErrorHostMemoryNotRegistered", "ERROR_HOST_MEMORY_NOT_REGISTERED", "the memory is not registered";
    LAUNCH_FAILED = 719, "ErrorLaunchFailure", "ERROR_LAUNCH_FAILED", "unspecified launch failure";
    COOPERATIVE_TOO_LARGE = 720, "ErrorCooperativeLaunchTooLarge", "ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch";
    NOT_PERMITTED = 800, "ErrorNotPermitted", "ERROR_NOT_PERMITTED", "operation not permitted";
    NOT_SUPPORTED = 801, "ErrorNotSupported", "ERROR_NOT_SUPPORTED", "operation not supported";
    CAPTURE_UNSUPPORTED = 900, "ErrorStreamCaptureUnsupported", "ERROR_STREAM_CAPTURE_UNSUPPORTED", "a capture does not allow the operation";
    CAPTURE_INVALIDATED = 901, "ErrorStreamCaptureInvalidated", "ERROR_STREAM_CAPTURE_INVALIDATED", "an earlier error has spoilt the capture";
    CAPTURE_MERGE = 902, "ErrorStreamCaptureMerge", "ERROR_STREAM_CAPTURE_MERGE", "the operation would join two captures";
    CAPTURE_UNMATCHED = 903, "ErrorStreamCaptureUnmatched", "ERROR_STREAM_CAPTURE_UNMATCHED", "the capture began on another stream";
    CAPTURE_UNJOINED = 904, "ErrorStreamCaptureUnjoined", "ERROR_STREAM_CAPTURE_UNJOINED", "the capture has work that is not joined";
    CAPTURE_ISOLATION = 905, "ErrorStreamCaptureIsolation", "ERROR_STREAM_CAPTURE_ISOLATION", "a capture cannot depend on work outside it";
    CAPTURE_IMPLICIT = 906, "ErrorStreamCaptureImplicit", "ERROR_STREAM_CAPTURE_IMPLICIT", "the legacy stream would depend on a capture";
    CAPTURED_EVENT = 907, "ErrorCapturedEvent", "ERROR_CAPTURED_EVENT", "the event was last recorded in a capture";
    CAPTURE_WRONG_THREAD = 908, "ErrorStreamCaptureWrongThread", "ERROR_STREAM_CAPTURE_WRONG_THREAD", "the capture began on another thread";
    UPDATE_FAILED = 910, "ErrorGraphExecUpdateFailure", "ERROR_GRAPH_EXEC_UPDATE_FAILURE", "the graph differs too much for an update";
    UNKNOWN = 999, "ErrorUnknown", "ERROR_UNKNOWN", "unknown error";
}

impl Status {
    /// What the driver API returns in its place.
    pub fn for_driver(self) -> Self {
        match self {
            Self::INVALID_CONFIGURATION
            | Self::INVALID_PITCH
            | Self::INVALID_DIRECTION
            | Self::INVALID_CHANNELS => Self::INVALID_VALUE,
            Self::INVALID_SYMBOL => Self::NOT_FOUND,
            Self::INVALID_FUNCTION => Self::INVALID_HANDLE,
            other => other,
        }
    }

    /// A failure, with a clause that says what was wrong.
    pub fn because(self, reason: impl Into<Cow<'static, str>>) -> Failure {
        Failure { reason: Some(reason.into()), ..self.into() }
    }

    /// A failure that the user has been told of already.
    pub fn reported(self) -> Failure {
        Failure { is_reported: true, ..self.into() }
    }

    /// Fails with this status unless the call `is_right`.
    pub fn unless(self, is_right: bool) -> Outcome {
        if is_right { Ok(()) } else { Err(self.into()) }
    }
}

/// Why a call has failed.
#[derive(Debug, Clone)]
pub struct Failure {
    pub status: Status,
    pub reason: Option<Cow<'static, str>>,
    pub is_reported: bool,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self { status, reason: None, is_reported: false }
    }
}

impl From<Gone> for Failure {
    fn from(_: Gone) -> Self {
        Status::UNLOADING.reported()
    }
}
