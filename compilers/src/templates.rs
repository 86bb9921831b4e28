//! Finds the symbols of kernels that are C++ templates.
//!
//! A source need not instantiate its templates, and only the compiler can resolve aliases and
//! default arguments. The source is therefore made to ask for each instance, and the PTX then holds
//! `NAME = SYMBOL;` for it. With nvcc that text is a variable's value, and with NVRTC it is a
//! comment.

const REQUEST: &str = "// coincide instantiates ";

/// The lines of CUDA that instantiate the kernel `name`, such as `scan<Index>`.
pub fn instantiation(name: &str) -> String {
    let pointer =
        format!("extern \"C\" {{ __device__ void *{} = (void *)&{name}; }}", variable(name));
    format!("{REQUEST}{name}\n#ifndef __CUDACC_RTC__\n{pointer}\n#endif")
}

/// The symbol of the kernel `name`, if `ptx` was compiled with its [`instantiation`].
pub fn symbol<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = ptx.split_once(&format!("{} = ", variable(name)))?;
    Some(rest.split_once(';')?.0)
}

/// The names that `source` asks for.
pub(crate) fn requests(source: &str) -> impl Iterator<Item = &str> {
    source.lines().filter_map(|line| line.strip_prefix(REQUEST))
}

/// The line of PTX that [`symbol`] reads.
pub(crate) fn answer(name: &str, symbol: &str) -> String {
    format!("// {} = {symbol};\n", variable(name))
}

fn variable(name: &str) -> String {
    name.bytes().fold("coincide_instance_".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}
