//! Kernels that are templates. Nothing in a source need instantiate one, and only the compiler
//! can resolve its aliases and default arguments. So a variable is added that points to it.

/// The line of CUDA that instantiates the kernel `name`, such as `scan<Index>`.
pub fn instantiation(name: &str) -> String {
    format!("extern \"C\" {{ __device__ void *{} = (void *)&{name}; }}", variable(name))
}

/// The symbol of the kernel `name`, if `ptx` was compiled with its [`instantiation`].
pub fn symbol<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = ptx.split_once(&format!("{} = ", variable(name)))?;
    Some(rest.split_once(';')?.0)
}

fn variable(name: &str) -> String {
    name.bytes().fold("coincide_instance_".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}
