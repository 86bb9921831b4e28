//! Converts Rust enumerations to the C interface's numbers and back, with one table for each.

use coincide_core::backend::{
    DeviceInfo, DeviceKind, FindingKind, MetricKind, Parameter, Schedule,
};
use coincide_core::program::{Language, Math};

use crate::abi::*;
use crate::violation::Violation;

pub trait Coded: Copy + PartialEq + 'static {
    /// The enumeration's name in C.
    const NAME: &str;
    const CODES: &[(u32, Self)];

    /// `None` for a value that cannot cross the interface, such as the language Rust.
    fn code(self) -> Option<u32> {
        Self::CODES.iter().find(|(_, value)| *value == self).map(|(code, _)| *code)
    }

    fn from_code(code: u32) -> Result<Self, Violation> {
        let known = Self::CODES.iter().find(|(known, _)| *known == code);
        known
            .map(|(_, value)| *value)
            .ok_or(Violation::UnknownCode { code, enumeration: Self::NAME })
    }
}

macro_rules! coded {
    ($rust:ident = $c:ident: $($ours:ident = $theirs:ident),+) => {
        impl Coded for $rust {
            const NAME: &str = stringify!($c);
            const CODES: &[(u32, Self)] = &[$(($c::$theirs as u32, Self::$ours)),+];
        }
    };
}

coded!(Language = CoincideLanguage: OpenCl = Opencl, Cuda = Cuda, Ptx = Ptx, PortablePtx = PortablePtx);
coded!(Math = CoincideMath: Strict = Strict, Native = Native, Fast = Fast);
coded!(DeviceKind = CoincideDeviceKind: Cpu = Cpu, Gpu = Gpu, Simulator = Simulator);
coded!(FindingKind = CoincideFindingKind:
    Mismatch = Mismatch, Race = Race, OutOfBounds = OutOfBounds, Misaligned = Misaligned,
    Uninitialized = Uninitialized, BarrierDivergence = BarrierDivergence,
    OrderDependence = OrderDependence, Hang = Hang
);
coded!(CoincideStatus = CoincideStatus:
    Ok = Ok, Failed = Failed, OutOfMemory = OutOfMemory, CompileError = CompileError,
    NoSuchKernel = NoSuchKernel, NoSuchVariable = NoSuchVariable, Unsupported = Unsupported,
    Unavailable = Unavailable, BadInput = BadInput
);
coded!(CoincideArgumentKind = CoincideArgumentKind:
    Buffer = Buffer, Address = Address, Local = Local, Value = Value
);
coded!(CoincideParameterKind = CoincideParameterKind:
    Buffer = Buffer, Local = Local, Integer = Integer, Float = Float, Value = Value,
    BufferOrValue = BufferOrValue
);
coded!(CoincideSchedule = CoincideSchedule: Forward = Forward, Reverse = Reverse, Seeded = Seeded);
coded!(MetricKind = CoincideMetricKind: Count = Count, Level = Level);
coded!(CoincideValueType = CoincideValueType: Missing = Missing, Integer = Integer, Real = Real);

/// Each capability's bit, and its field.
pub fn capabilities(info: &mut DeviceInfo) -> [(u64, &mut bool); 6] {
    [
        (CoincideCapability::Denormals as u64, &mut info.denormals),
        (CoincideCapability::ExactDivision as u64, &mut info.exact_division),
        (CoincideCapability::F64 as u64, &mut info.f64),
        (CoincideCapability::SlicesAnyKernel as u64, &mut info.slices_any_kernel),
        (CoincideCapability::Addresses as u64, &mut info.addresses),
        (CoincideCapability::LacksInt64 as u64, &mut info.lacks_int64),
    ]
}

/// A parameter's kind and size.
pub fn of_parameter(parameter: Parameter) -> Option<(CoincideParameterKind, usize)> {
    Some(match parameter {
        Parameter::Buffer => (CoincideParameterKind::Buffer, 0),
        Parameter::Local => (CoincideParameterKind::Local, 0),
        Parameter::Integer(size) => (CoincideParameterKind::Integer, size),
        Parameter::Float(size) => (CoincideParameterKind::Float, size),
        Parameter::Value(size) => (CoincideParameterKind::Value, size.unwrap_or(0)),
        Parameter::BufferOrValue => (CoincideParameterKind::BufferOrValue, 0),
        _ => return None,
    })
}

pub fn parameter(kind: u32, size: usize) -> Result<Parameter, Violation> {
    Ok(match CoincideParameterKind::from_code(kind)? {
        CoincideParameterKind::Integer | CoincideParameterKind::Float if size == 0 => {
            return Err(Violation::NumberWithoutSize);
        }
        CoincideParameterKind::Buffer => Parameter::Buffer,
        CoincideParameterKind::Local => Parameter::Local,
        CoincideParameterKind::Integer => Parameter::Integer(size),
        CoincideParameterKind::Float => Parameter::Float(size),
        CoincideParameterKind::Value => Parameter::Value((size > 0).then_some(size)),
        CoincideParameterKind::BufferOrValue => Parameter::BufferOrValue,
    })
}

/// A schedule's kind and seed.
pub fn of_schedule(schedule: Schedule) -> Option<(CoincideSchedule, u64)> {
    Some(match schedule {
        Schedule::Forward => (CoincideSchedule::Forward, 0),
        Schedule::Reverse => (CoincideSchedule::Reverse, 0),
        Schedule::Seeded(seed) => (CoincideSchedule::Seeded, seed),
        _ => return None,
    })
}

pub fn schedule(kind: u32, seed: u64) -> Result<Schedule, Violation> {
    Ok(match CoincideSchedule::from_code(kind)? {
        CoincideSchedule::Forward => Schedule::Forward,
        CoincideSchedule::Reverse => Schedule::Reverse,
        CoincideSchedule::Seeded => Schedule::Seeded(seed),
    })
}
