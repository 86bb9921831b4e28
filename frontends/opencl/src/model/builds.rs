//! Compiles and links a program's sources.

use std::io;
use std::sync::{Arc, OnceLock};
use std::{fs, thread};

use coincide_compilers::clang::{Interface, KernelInterface};
use coincide_core::backend::DeviceError;
use coincide_core::program::{Language, Source};
use coincide_sim::Profile;
use coincide_sim::direct::capture::OpenClUnit;
use coincide_sim::direct::{self, Code};
use serde::{Deserialize, Serialize};

use super::options::compile_options;

/// What a driver defines, beyond what the compiler and the simulator do.
const MACROS: &str =
    "#undef __OPENCL_VERSION__\n#define __OPENCL_VERSION__ 300\n#define __IMAGE_SUPPORT__ 1\n";

/// One source, with all that goes into compiling it. A binary is a list of these.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unit {
    /// What findings call it.
    pub name: String,
    pub text: String,
    pub flags: Vec<String>,
    /// The name and the text of each header that the program has given.
    pub headers: Vec<(String, String)>,
}

/// Linked code, and the addresses of its variables once a launch has needed them.
pub struct Linked {
    pub code: Arc<Code>,
    pub variables: OnceLock<Arc<[u64]>>,
}

pub struct Executable {
    units: Vec<Unit>,
    /// Those, as an interceptor gets them.
    described: OnceLock<Arc<[OpenClUnit]>>,
    pub kernels: Vec<KernelInterface>,
    /// The build that the program's options ask for.
    pub own: Linked,
    unoptimised: OnceLock<Result<Linked, DeviceError>>,
}

/// A compiler allows a byte order mark only at the start of its input, where other lines go.
fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

impl Unit {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    /// What `work` makes of the text and the options that the simulator's compiler needs.
    fn compile<T>(
        &self,
        optimise: bool,
        work: impl FnOnce(&str, &coincide_core::program::CompileOptions) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let failed = |error: io::Error| {
            DeviceError::Compile(format!("its headers cannot be written: {error}"))
        };
        let mut options = compile_options(&self.flags, optimise);
        let folder =
            (!self.headers.is_empty()).then(tempfile::tempdir).transpose().map_err(failed)?;
        if let Some(folder) = &folder {
            // Of two headers with one name, the first counts.
            for (name, text) in self.headers.iter().rev() {
                let (path, source) = (
                    folder.path().join(name),
                    Source::from_files(Language::OpenCl, [(&**name, without_mark(text))]),
                );
                fs::create_dir_all(path.with_file_name(""))
                    .and_then(|()| fs::write(&path, source.text()))
                    .map_err(failed)?;
            }
            options.include.insert(0, folder.path().into());
        }
        work(
            &(MACROS.to_owned()
                + Source::from_files(Language::OpenCl, [(&*self.name, without_mark(&self.text))])
                    .text()),
            &options,
        )
    }

    pub fn interface(&self, profile: &Profile) -> Result<Interface, DeviceError> {
        self.compile(true, |text, options| direct::opencl_interface(text, options, profile))
    }
}

impl Linked {
    pub fn new(units: &[Unit], optimise: bool, profile: &Profile) -> Result<Self, DeviceError> {
        let build = |unit: &Unit| {
            unit.compile(optimise, |text, options| {
                Ok(direct::build_opencl(text, options, profile)?.ptx)
            })
        };
        let is_open = |unit: &Unit| {
            direct::has_open_maths(&unit.text, &compile_options(&unit.flags, optimise))
        };
        let modules = units.iter().map(build).collect::<Result<_, _>>()?;
        Ok(Self {
            code: direct::link_opencl(modules, (optimise, units.iter().any(is_open)), profile)?
                .into(),
            variables: OnceLock::new(),
        })
    }

    pub fn kernel(&self, name: &str) -> Result<Arc<direct::Kernel>, DeviceError> {
        let index =
            self.code.outline.kernels().find(|(_, own)| *own == name).map(|(index, _)| index);
        self.code.kernel(
            index.ok_or_else(|| {
                DeviceError::Compile(format!("the compiler has left `{name}` out"))
            })?,
        )
    }
}

impl Executable {
    /// Returns the compiler's warnings too.
    pub fn new(units: Vec<Unit>, profile: &Profile) -> Result<(Self, String), DeviceError> {
        let optimise = !units.iter().all(|unit| unit.has_flag("-cl-opt-disable"));
        let (interfaces, own) = thread::scope(|scope| {
            let interfaces = scope.spawn(|| {
                units.iter().map(|unit| unit.interface(profile)).collect::<Result<Vec<_>, _>>()
            });
            let own = Linked::new(&units, optimise, profile);
            (interfaces.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
        });
        let (kernels, warnings): (Vec<_>, String) =
            interfaces?.into_iter().map(|it| (it.kernels, it.warnings)).unzip();
        let (own, kernels) = (own?, Vec::from_iter(kernels.into_iter().flatten()));
        // A function that nothing defines shows only when a kernel that calls it is decoded.
        kernels.iter().try_for_each(|kernel| own.kernel(&kernel.name).map(drop))?;
        let (described, unoptimised) = Default::default();
        Ok((Self { units, described, kernels, own, unoptimised }, warnings))
    }

    /// The unoptimised build, which the first call makes. There is none if that is the program's own, or if kernels
    /// can change its variables, which a trial would not share.
    pub fn unoptimised(&self, profile: &Profile) -> Option<&Result<Linked, DeviceError>> {
        let is_needed = !self.units.iter().all(|unit| unit.has_flag("-cl-opt-disable"))
            && (self.own.code.outline.variables.iter().all(|variable| variable.is_constant)
                || self.units.iter().all(|unit| !unit.has_flag("-cl-std=CL2.0")));
        is_needed.then(|| self.unoptimised.get_or_init(|| Linked::new(&self.units, false, profile)))
    }

    /// Its sources, as an interceptor gets them.
    pub fn described(&self) -> Arc<[OpenClUnit]> {
        let describe = |Unit { text, flags, headers, .. }: &Unit| OpenClUnit {
            text: without_mark(text).to_owned(),
            flags: flags.iter().filter(|flag| !flag.starts_with("-I")).cloned().collect(),
            folders: compile_options(flags, true).include,
            headers: headers.clone(),
        };
        self.described.get_or_init(|| self.units.iter().map(describe).collect()).clone()
    }

    /// The build whose lines count as coverage.
    pub fn covered(&self, profile: &Profile) -> &Code {
        &self.unoptimised(profile).and_then(|built| built.as_ref().ok()).unwrap_or(&self.own).code
    }
}
