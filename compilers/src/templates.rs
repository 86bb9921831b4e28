//! Kernels that are templates. Nothing in a source need instantiate one, and only the compiler
//! can resolve its aliases and default arguments. So the source asks for each instance, and the
//! PTX answers with `NAME = SYMBOL;`: nvcc as a variable's value, and NVRTC in a comment.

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
