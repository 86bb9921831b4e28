//! Building programs, through the disk cache, and reading their kernels' signatures.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs;

use coincide_core::backend::{DeviceError, DeviceInfo, KernelInfo, Parameter, ProgramCache};
use coincide_core::program::{CompileOptions, Headers, Int64Use, Source};
use ocl::core::{
    self, Context, DeviceId, KernelArgAddressQualifier, KernelArgInfo, KernelArgInfoResult,
    KernelInfoResult, KernelWorkGroupInfo, KernelWorkGroupInfoResult, ProgramBuildInfo,
    ProgramInfo, ProgramInfoResult,
};

use crate::devices::ListedDevice;
use crate::options::{driver_settings, first_line, flags, pragma, reads_unknown_files};
use crate::{During, answer};

type Signatures = BTreeMap<String, Vec<Parameter>>;
/// Each kernel's parameters, before the sizes of their types have been measured.
type Declared = BTreeMap<String, Vec<DeclaredParameter>>;

/// What the driver's queries tell about one parameter.
enum DeclaredParameter {
    Known(Parameter),
    /// A value of a type, such as a struct, whose size no query gives.
    Unsized {
        type_name: String,
    },
}

pub struct Kernel(pub core::Kernel);

// SAFETY: only setting arguments is not thread-safe, and the backend does that under a lock.
unsafe impl Sync for Kernel {}

pub struct Program {
    built: core::Program,
    signatures: Signatures,
    pub from_cache: bool,
}

impl Program {
    pub fn build(
        context: &Context,
        device: &ListedDevice,
        source: &Source,
        options: &CompileOptions,
    ) -> Result<Self, DeviceError> {
        let (headers, flags) = (source.headers(options), flags(options));
        let (settings, pragma) = (driver_settings(), pragma(options));
        let key = [pragma, source.text(), headers.hash()].join("\0");
        let compiler = format!("{} {settings:?}", device.info.driver);
        let cache = ProgramCache::entry(&key, &flags, &compiler, &device.info.name)
            .unless(reads_unknown_files(&headers, &settings));
        let text = first_line(pragma, !headers.hash().is_empty()) + source.text();
        let c_string = |text| {
            CString::new(text).map_err(|_| DeviceError::Compile("it holds a NUL byte".into()))
        };
        let (text, flags) = (c_string(text.as_str())?, c_string(flags.as_str())?);
        let build = |program: &core::Program| {
            core::build_program(program, Some(&[device.id]), &flags, None, None)
        };

        if let Some((signatures, binary)) = cache.load()
            && let Ok(signatures) = serde_json::from_str(&signatures)
            && let Ok(built) = core::create_program_with_binary(context, &[device.id], &[&binary])
            && build(&built).is_ok()
        {
            return Ok(Self { built, signatures, from_cache: true });
        }

        let built = core::create_program_with_source(context, std::slice::from_ref(&text))
            .during("load a source")?;
        if let Err(error) = build(&built) {
            let log = core::get_program_build_info(&built, device.id, ProgramBuildInfo::BuildLog);
            return match log.map(|log| log.to_string()) {
                Ok(log) if !log.trim().is_empty() => {
                    let log = with_own_places(log.trim(), source);
                    Err(compile_error(log, &device.info, source.text(), &headers))
                }
                _ => Err(error).during("build a program"),
            };
        }
        let types = read_signatures(&built, device).during("read the kernels' signatures")?;
        let signatures = with_sizes(types, |probes| {
            let probes = CString::new([text.as_bytes(), probes.as_bytes()].concat()).ok()?;
            let program = core::create_program_with_source(context, &[probes]).ok()?;
            build(&program).ok().map(|()| (program, device.id))
        });
        let binaries = core::get_program_info(&built, ProgramInfo::Binaries);
        if let Ok([binary]) = answer!(binaries, ProgramInfoResult::Binaries).as_deref()
            && let Ok(signatures) = serde_json::to_string(&signatures)
            // If a header was saved meanwhile, we do not know which version the driver has read.
            && source.headers(options) == headers
        {
            cache.store(&signatures, binary);
        }
        Ok(Self { built, signatures, from_cache: false })
    }

    pub fn kernel(
        &self,
        device: &ListedDevice,
        name: &str,
    ) -> Result<(Kernel, KernelInfo), DeviceError> {
        let parameters = (self.signatures.get(name))
            .ok_or_else(|| DeviceError::no_such_kernel(name, self.signatures.keys()))?;
        let kernel = core::create_kernel(&self.built, name).during("create a kernel")?;
        macro_rules! ask {
            ($name:ident) => {{
                let reply = core::get_kernel_work_group_info(
                    &kernel,
                    device.id,
                    KernelWorkGroupInfo::$name,
                );
                answer!(reply, KernelWorkGroupInfoResult::$name).during("read a kernel's limits")?
            }};
        }
        let info = KernelInfo::new(
            parameters.clone(),
            ask!(WorkGroupSize).try_into().unwrap_or(u32::MAX),
            ask!(LocalMemSize).try_into().unwrap_or(usize::MAX),
        );
        Ok((Kernel(kernel), info))
    }
}

/// Classifies a failed build. If the device lacks 64-bit integers and the source or its headers
/// name them, the program is unsupported and not faulty.
fn compile_error(log: String, device: &DeviceInfo, text: &str, headers: &Headers) -> DeviceError {
    let names_them = |text: &str| Int64Use::of(text) != Int64Use::Never;
    let mut included = headers.files().iter().filter_map(|file| fs::read(file).ok());
    if device.lacks_int64
        && (names_them(text) || included.any(|bytes| names_them(&String::from_utf8_lossy(&bytes))))
    {
        return DeviceError::Unsupported(format!("{}; its compiler says: {log}", Int64Use::REASON));
    }
    DeviceError::Compile(log)
}

/// NVIDIA's compiler ignores `#line`, and reports a place in the whole unit as `<kernel>:LINE:`.
fn with_own_places(log: &str, source: &Source) -> String {
    let translate = |message: &str| {
        let (line, rest) = message.strip_prefix("<kernel>:")?.split_once(':')?;
        let (path, line) = source.place(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(format!("{path}:{line}:{rest}"))
    };
    let messages =
        log.lines().map(|message| translate(message).unwrap_or_else(|| message.to_owned()));
    messages.collect::<Vec<_>>().join("\n")
}

fn read_signatures(program: &core::Program, device: &ListedDevice) -> core::Result<Declared> {
    let names = core::get_program_info(program, ProgramInfo::KernelNames);
    let names = answer!(names, ProgramInfoResult::KernelNames)?;
    let mut signatures = Declared::new();
    for name in names.split(';').filter(|name| !name.is_empty()) {
        let kernel = core::create_kernel(program, name)?;
        let count = core::get_kernel_info(&kernel, core::KernelInfo::NumArgs);
        let parameters = (0..answer!(count, KernelInfoResult::NumArgs)?)
            .map(|index| read_parameter(&kernel, index, device));
        signatures.insert(name.to_owned(), parameters.collect::<core::Result<_>>()?);
    }
    Ok(signatures)
}

fn read_parameter(
    kernel: &core::Kernel,
    index: u32,
    device: &ListedDevice,
) -> core::Result<DeclaredParameter> {
    let ask = |query| core::get_kernel_arg_info(kernel, index, query, Some(&[device.version]));
    let space =
        answer!(ask(KernelArgInfo::AddressQualifier), KernelArgInfoResult::AddressQualifier)?;
    Ok(match space {
        KernelArgAddressQualifier::Global | KernelArgAddressQualifier::Constant => {
            DeclaredParameter::Known(Parameter::Buffer)
        }
        KernelArgAddressQualifier::Local => DeclaredParameter::Known(Parameter::Local),
        KernelArgAddressQualifier::Private => {
            let type_name = answer!(ask(KernelArgInfo::TypeName), KernelArgInfoResult::TypeName)?;
            by_value(&type_name)
                .map_or(DeclaredParameter::Unsized { type_name }, DeclaredParameter::Known)
        }
    })
}

/// A built-in scalar type.
fn by_value(type_name: &str) -> Option<Parameter> {
    Some(match type_name {
        "char" | "uchar" => Parameter::Integer(1),
        "short" | "ushort" => Parameter::Integer(2),
        "int" | "uint" => Parameter::Integer(4),
        "long" | "ulong" => Parameter::Integer(8),
        "float" => Parameter::Float(4),
        "double" => Parameter::Float(8),
        _ => return None,
    })
}

/// Measures the types whose size no query gives, because pocl does not check a struct argument's
/// size. `build` compiles the source again, with one extra kernel for each such type, whose
/// required group size is the type's `sizeof`. If that build fails, the check is left to the
/// driver.
fn with_sizes(
    declared: Declared,
    build: impl FnOnce(String) -> Option<(core::Program, DeviceId)>,
) -> Signatures {
    let types: BTreeSet<&String> = declared
        .values()
        .flatten()
        .filter_map(|parameter| match parameter {
            DeclaredParameter::Known(_) => None,
            DeclaredParameter::Unsized { type_name } => Some(type_name),
        })
        .collect();
    let probe = |(index, name)| {
        format!(
            "\n\n__kernel __attribute__((reqd_work_group_size(sizeof({name}), 1, 1))) void coincide_size_{index}(int unused) {{}}"
        )
    };
    let built =
        if types.is_empty() { None } else { build(types.iter().enumerate().map(probe).collect()) };
    let size = |name: &String| {
        let ((program, device), index) =
            (built.as_ref()?, types.iter().position(|known| *known == name)?);
        let kernel = core::create_kernel(program, format!("coincide_size_{index}")).ok()?;
        let reply = core::get_kernel_work_group_info(
            &kernel,
            device,
            KernelWorkGroupInfo::CompileWorkGroupSize,
        );
        let [size, ..] = answer!(reply, KernelWorkGroupInfoResult::CompileWorkGroupSize).ok()?;
        Some(size).filter(|&size| size > 0)
    };
    let sized = |parameter: &DeclaredParameter| match parameter {
        DeclaredParameter::Known(known) => *known,
        DeclaredParameter::Unsized { type_name } => Parameter::Value(size(type_name)),
    };
    declared
        .iter()
        .map(|(kernel, parameters)| (kernel.clone(), parameters.iter().map(sized).collect()))
        .collect()
}

#[cfg(test)]
mod tests {
    use coincide_core::backend::DeviceKind;
    use coincide_core::program::Language;

    use super::*;

    #[test]
    fn a_compile_error_is_a_skip_only_if_missing_64_bit_integers_may_explain_it() {
        let is_skip = |lacks_int64, text| {
            let mut device = DeviceInfo::new("small", "1.0", DeviceKind::Gpu);
            device.lacks_int64 = lacks_int64;
            let error = compile_error("no".into(), &device, text, &Headers::default());
            matches!(error, DeviceError::Unsupported(_))
        };
        let wide = "#if WIDE\nlong x;\n#endif";
        assert!(is_skip(true, wide) && !is_skip(true, "int x") && !is_skip(false, wide));
    }

    #[test]
    fn a_place_in_the_unit_becomes_a_place_in_its_file() {
        let source = Source::from_files(Language::OpenCl, [("a.cl", "one"), ("b.cl", "one\ntwo")]);
        let unit = first_line("", true) + source.text();
        let line = |word| 1 + unit.lines().position(|line| line == word).unwrap();
        let log = format!(
            "<kernel>:{}:1: error: two\n^\n<kernel>:{}:2: note: one",
            line("two"),
            line("one")
        );
        assert_eq!(with_own_places(&log, &source), "b.cl:2:1: error: two\n^\na.cl:1:2: note: one");
    }
}
