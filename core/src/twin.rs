//! A twin is the reference version of a kernel, written in plain, sequential, safe Rust.
//!
//! A twin computes the result of a whole launch, and does not imitate threads. It is an ordinary
//! function that takes the kernel's arguments: `&[T]` for a buffer that it reads, `&mut [T]` for a
//! buffer that it writes, and `T` for a number.
//!
//! ```
//! use coincide_core::twin::Twin;
//!
//! fn scale(values: &mut [f32], factor: f32) {
//!     values.iter_mut().for_each(|value| *value *= factor);
//! }
//!
//! assert_eq!(Twin::new("scale", scale).parameters().len(), 2);
//! ```

use std::fmt;
use std::sync::Arc;

use crate::element::Element;

/// How a twin uses one of its parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A buffer that it only reads.
    Read,
    /// A buffer that it may write.
    Write,
    /// A number of this many bytes.
    Value(usize),
}

/// The bytes behind one argument of a twin.
#[derive(Debug)]
pub enum TwinArg<'a> {
    /// For [`Access::Read`] and [`Access::Value`].
    Shared(&'a [u8]),
    /// For [`Access::Write`].
    Exclusive(&'a mut [u8]),
}

type Body = dyn Fn(Vec<TwinArg<'_>>) -> Result<(), usize> + Send + Sync;

/// One kernel's definition in Rust.
#[derive(Clone)]
pub struct Twin {
    name: String,
    parameters: Vec<Access>,
    body: Arc<Body>,
}

impl Twin {
    /// Makes `function`, of up to 24 parameters, the twin of the kernel `name`.
    pub fn new<Parameters>(name: &str, function: impl TwinFunction<Parameters>) -> Self {
        function.into_twin(name.to_owned())
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How each parameter is used.
    pub fn parameters(&self) -> &[Access] {
        &self.parameters
    }

    /// Runs the twin. If an argument does not fit its type, the error is its position, from 1.
    pub fn call(&self, args: Vec<TwinArg<'_>>) -> Result<(), usize> {
        (self.body)(args)
    }
}

impl fmt::Debug for Twin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Twin({})", self.name)
    }
}

/// A function whose parameters are all `&[T]`, `&mut [T]` or `T` for some [`Element`] `T`.
pub trait TwinFunction<Parameters> {
    #[doc(hidden)]
    fn into_twin(self, name: String) -> Twin;
}

mod sealed {
    pub trait TwinParameter {
        const ACCESS: super::Access;
        type Borrowed<'a>;
        fn from_arg(arg: super::TwinArg<'_>) -> Option<Self::Borrowed<'_>>;
    }
}
use sealed::TwinParameter;

impl<T: Element> TwinParameter for &[T] {
    const ACCESS: Access = Access::Read;
    type Borrowed<'a> = &'a [T];

    fn from_arg(arg: TwinArg<'_>) -> Option<&[T]> {
        match arg {
            TwinArg::Shared([]) => Some(&[]),
            TwinArg::Shared(bytes) => bytemuck::try_cast_slice(bytes).ok(),
            TwinArg::Exclusive(_) => None,
        }
    }
}

impl<T: Element> TwinParameter for &mut [T] {
    const ACCESS: Access = Access::Write;
    type Borrowed<'a> = &'a mut [T];

    fn from_arg(arg: TwinArg<'_>) -> Option<&mut [T]> {
        match arg {
            TwinArg::Exclusive([]) => Some(&mut []),
            TwinArg::Exclusive(bytes) => bytemuck::try_cast_slice_mut(bytes).ok(),
            TwinArg::Shared(_) => None,
        }
    }
}

impl<T: Element> TwinParameter for T {
    const ACCESS: Access = Access::Value(size_of::<T>());
    type Borrowed<'a> = T;

    fn from_arg(arg: TwinArg<'_>) -> Option<T> {
        match arg {
            TwinArg::Shared(bytes) => bytemuck::try_pod_read_unaligned(bytes).ok(),
            TwinArg::Exclusive(_) => None,
        }
    }
}

/// Implements [`TwinFunction`] for the given number of parameters and every smaller one.
macro_rules! twin_functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        twin_functions!(@one $first $($rest)*);
        twin_functions!($($rest)*);
    };
    (@one $($parameter:ident)+) => {
        // The first bound lets the compiler infer the parameters; the second is the one called.
        impl<Function, $($parameter: TwinParameter),+> TwinFunction<($($parameter,)+)> for Function
        where
            Function: Fn($($parameter),+) + Fn($($parameter::Borrowed<'_>),+),
            Function: Send + Sync + 'static,
        {
            fn into_twin(self, name: String) -> Twin {
                #[allow(clippy::too_many_arguments, non_snake_case)]
                fn call<$($parameter),+>(function: impl Fn($($parameter),+), $($parameter: $parameter),+) {
                    function($($parameter),+)
                }
                let body = move |args: Vec<TwinArg<'_>>| {
                    let mut args = args.into_iter();
                    let mut position = 0_usize;
                    call(&self, $({
                        position += 1;
                        args.next().and_then($parameter::from_arg).ok_or(position)?
                    }),+);
                    Ok(())
                };
                Twin { name, parameters: vec![$($parameter::ACCESS),+], body: Arc::new(body) }
            }
        }
    };
}
twin_functions!(A B C D E F G H I J K L M N O P Q R S T U V W X);
