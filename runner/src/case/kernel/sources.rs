//! A case's source files, and how they are compiled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use coincide_compilers::nvcc::Nvcc;
use coincide_compilers::{Build, debug_source, templates};
use coincide_core::Error;
use coincide_core::backend::{DeviceError, DeviceInfo};
use coincide_core::device::{Device, Module};
use coincide_core::program::{CompileOptions, Headers, Language, Math, Program, Source};
use coincide_formats::InputError;
use coincide_formats::text;
use coincide_formats::yaml::{Document, KeyPath};

use super::definition::{self, Compiler, Definition};
use crate::case::{CaseLocation, Variant};
use crate::store;

/// The size limit for a source file.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// One of the case's sources, with all that goes into compiling it.
pub struct KernelSource {
    /// The path of the source file.
    pub file: PathBuf,
    /// Its language, which its extension gives.
    pub language: Language,
    /// The `#define` lines. They go into the text, because drivers disagree on how flags are
    /// quoted.
    defines: String,
    text: Arc<str>,
    /// The kernels that the case launches.
    kernels: Vec<String>,
    /// Those of them that are templates.
    instances: Vec<String>,
    /// The options that the case compiles it with.
    pub options: CompileOptions,
    is_for_nvcc: bool,
}

/// A compiled source.
pub struct Built {
    pub module: Module,
    pub flags: String,
    pub from_cache: bool,
}

pub fn read_all(
    definition: &Definition,
    document: &Document,
    location: &CaseLocation,
) -> Result<Vec<KernelSource>, InputError> {
    let (defines, mut sources) = (defines(definition, document)?, Vec::<KernelSource>::new());
    let hashes = definition.recorded.iter().flat_map(|recorded| &recorded.hashes);
    let recorded =
        hashes.map(|(name, hash)| Ok((&**name, recorded_text(location.beside(name), hash)?)));
    let recorded = recorded.collect::<Result<BTreeMap<_, _>, InputError>>()?;
    for (index, name) in definition.source.0.iter().enumerate() {
        let (file, place) = (location.beside(name), document.at("source").index(index));
        let language = match file.extension().and_then(|extension| extension.to_str()) {
            Some("cl") => Language::OpenCl,
            Some("cu") => Language::Cuda,
            Some("ptx") => Language::Ptx,
            _ => return Err(place.error(format!("`{name}` must end in .cl, .cu or .ptx"))),
        };
        if sources.iter().any(|source| source.language == language) {
            return Err(place.error(format!("there is a source in {language} already")));
        }
        let text = match recorded.get(&**name) {
            Some(text) => text.clone(),
            None => {
                let shown = file.display().to_string();
                let bytes = coincide_formats::read(&file, MAX_SOURCE_BYTES);
                let bytes = bytes.map_err(|error| place.error(format!("{shown}: {error}")))?;
                text::decode(&bytes, &shown)?.into()
            }
        };
        let mut kernels: Vec<_> =
            definition.launches.iter().map(|launch| launch.kernel.clone()).collect();
        kernels.sort();
        kernels.dedup();
        let is_template = |name: &&String| language == Language::Cuda && is_instance(name);
        let instances = kernels.iter().filter(is_template).cloned().collect();
        let is_for_nvcc = language == Language::Cuda && definition.compiler == Some(Compiler::Nvcc);
        let searched = if language == Language::Ptx { "" } else { &text };
        let options = options(definition, document, location, &file, searched)?;
        let text = match &options.include[..] {
            [] => text,
            folders => with_full_includes(&text, folders).into(),
        };
        let defines = defines.clone();
        sources.push(KernelSource {
            file,
            language,
            defines,
            text,
            kernels,
            instances,
            options,
            is_for_nvcc,
        });
    }
    check_keys_apply(definition, document, &sources)?;
    Ok(sources)
}

/// The text of a recording's `file`, which must have this `hash`. Thousands of cases may share it.
fn recorded_text(file: PathBuf, hash: &str) -> Result<Arc<str>, InputError> {
    static KNOWN: Mutex<BTreeMap<(PathBuf, String), Arc<str>>> = Mutex::new(BTreeMap::new());
    let (mut known, key) =
        (KNOWN.lock().unwrap_or_else(PoisonError::into_inner), (file, hash.to_owned()));
    if let Some(text) = known.get(&key) {
        return Ok(text.clone());
    }
    let text = String::from_utf8_lossy(&store::read_checked(&key.0, hash)?).into();
    Ok(known.entry(key).or_insert(text).clone())
}

fn is_instance(kernel: &str) -> bool {
    kernel.trim_end().ends_with('>') && !kernel.contains(['\n', ';'])
}

fn check_keys_apply(
    definition: &Definition,
    document: &Document,
    sources: &[KernelSource],
) -> Result<(), InputError> {
    let has = |language| sources.iter().any(|source| source.language == language);
    if sources.is_empty() {
        return Err(document.at("source").error("name a .cl, .cu or .ptx file"));
    }
    if definition.compiler.is_some() && !has(Language::Cuda) {
        return Err(document.at("compiler").error("it is for a .cu source, and there is none"));
    }
    let for_a_compiler = [
        ("math", definition.math.is_some()),
        ("defines", !definition.defines.is_empty()),
        ("include", !definition.include.0.is_empty()),
        ("options", !definition.options.0.is_empty()),
    ];
    match for_a_compiler.into_iter().find(|(_, is_given)| *is_given) {
        Some((key, _)) if sources.len() == 1 && has(Language::Ptx) => {
            Err(document.at(key).error("a .ptx source runs as it was compiled, so leave this out"))
        }
        _ => Ok(()),
    }
}

fn defines(definition: &Definition, document: &Document) -> Result<String, InputError> {
    let line = |(name, value): (&String, &String)| {
        let (place, value) = (document.at("defines").key(name), value.trim());
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
        if !is_name {
            return Err(place.error("a macro's name has letters, digits and underscores"));
        }
        if value.contains(char::is_control) || value.ends_with('\\') {
            return Err(place.error("a macro's value must be one line"));
        }
        Ok(format!("#define {name} {value}\n"))
    };
    definition.defines.iter().map(line).collect()
}

fn options(
    definition: &Definition,
    document: &Document,
    location: &CaseLocation,
    file: &Path,
    text: &str,
) -> Result<CompileOptions, InputError> {
    let mut options = CompileOptions::default();
    options.math = match definition.math {
        None | Some(definition::Math::Strict) => Math::Strict,
        Some(definition::Math::Native) => Math::Native,
        Some(definition::Math::Fast) => Math::Fast,
    };
    for (index, words) in definition.options.0.iter().enumerate() {
        let unclosed = || document.at("options").index(index).error("a quote is not closed");
        options.flags.extend(shlex::split(words).ok_or_else(unclosed)?);
    }
    if options.reads_files(text) {
        options.include.push(folder(&file.with_file_name(""), &document.at("source"))?);
    }
    for (index, name) in definition.include.0.iter().enumerate() {
        options.include.push(folder(&location.beside(name), &document.at("include").index(index))?);
    }
    Ok(options)
}

/// `text` with the full path in each `#include "..."` that one of `folders` has. NVRTC and pocl
/// would look in the working folder first.
fn with_full_includes(text: &str, folders: &[PathBuf]) -> String {
    let in_full = |line: &str| {
        let (directive, rest) = line.split_once('"')?;
        let (name, rest) = rest.split_once('"')?;
        let is_include = directive.split_whitespace().collect::<String>() == "#include";
        let mut files = folders.iter().filter(|_| is_include).map(|folder| folder.join(name));
        Some(format!("{directive}\"{}\"{rest}", files.find(|file| file.is_file())?.display()))
    };
    text.split_inclusive('\n').map(|line| in_full(line).unwrap_or_else(|| line.into())).collect()
}

/// A folder's absolute path. A driver may compile in a working folder of its own.
fn folder(path: &Path, place: &KeyPath<'_>) -> Result<PathBuf, InputError> {
    let found = Path::new(".").join(path).canonicalize().ok().filter(|found| found.is_dir());
    found.ok_or_else(|| place.error(format!("there is no folder {}", path.display())))
}

impl KernelSource {
    /// The source, and the headers that it may include.
    pub fn files(&self) -> Vec<PathBuf> {
        [std::slice::from_ref(&self.file), self.headers(&self.options).files()].concat()
    }

    /// What a compiler reads of it. PTX may be long, and needs no search for headers or features.
    fn text_to_compile(&self) -> &str {
        if self.language == Language::Ptx { "" } else { &self.text }
    }

    /// Whether `other` is the same code with the same options, wherever the two lie.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.file.file_name(), &self.options.flags)
            == (other.file.file_name(), &other.options.flags)
    }

    fn headers(&self, options: &CompileOptions) -> Headers {
        let files = [("defines", &*self.defines), ("source", self.text_to_compile())];
        Source::from_files(self.language, files).headers(options)
    }

    /// Why `device` cannot run this source, if it cannot.
    pub fn obstacle(&self, device: &DeviceInfo) -> Option<String> {
        let language = if self.is_for_nvcc { Language::Ptx } else { self.language };
        let mut program =
            Program::new(vec![Source::from_files(language, [("", self.text_to_compile())])]);
        program.options = self.options.clone();
        match device.source_for(&program) {
            Err(why) => Some(why.to_string()),
            Ok(_) if self.is_for_nvcc => Nvcc::find().err().map(|why| why.to_string()),
            Ok(_) => None,
        }
    }

    /// Compiles the source for `device`, with the case's options as `variant` changes them.
    pub fn compile(&self, device: &Device, variant: Variant) -> Result<Built, Error> {
        let options = &variant.apply(&self.options);
        match self.compile_with(device, options, &self.instances) {
            // Either the source is wrong, or a name is, and then the kernels are worth listing.
            Err(Error::Device(DeviceError::Compile(mut log))) if !self.instances.is_empty() => {
                let module = self.compile_with(device, options, &[])?.module;
                let missing = self.instances.iter().find_map(|name| module.kernel(name).err());
                log.extend(missing.map(|error| format!("\nas it stands, {error}")));
                Err(DeviceError::Compile(log).into())
            }
            outcome => outcome.and_then(|built| self.with_kernels(built)),
        }
    }

    /// Asks for the case's kernels, since a backend may compile each one only then. Any other
    /// problem with a kernel is left to be reported at the launch that names it.
    fn with_kernels(&self, built: Built) -> Result<Built, Error> {
        for name in &self.kernels {
            if let Err(error @ Error::Device(DeviceError::Compile(_))) = built.module.kernel(name) {
                return Err(error);
            }
        }
        Ok(built)
    }

    fn compile_with(
        &self,
        device: &Device,
        options: &CompileOptions,
        instances: &[String],
    ) -> Result<Built, Error> {
        let path = self.file.display().to_string();
        let instances: Vec<_> =
            instances.iter().map(|name| templates::instantiation(name)).collect();
        let instances = instances.join("\n");
        // A plug-in, or the driver behind it, may know a program by its text alone.
        let defines = match self.headers(options).hash() {
            "" => self.defines.clone(),
            hash => format!("{}// Its headers have the hash {hash}.\n", self.defines),
        };
        let files = [("defines", &*defines), (&path, &*self.text), ("kernel names", &instances)];
        let is_wanted = |(name, text): &(&str, &str)| {
            *name == path || !text.is_empty() && self.language != Language::Ptx
        };
        let source = Source::from_files(self.language, files.into_iter().filter(is_wanted));

        if !self.is_for_nvcc {
            let mut program = Program::new(vec![source]);
            program.options = options.clone();
            let module = device.compile(&program)?;
            let (flags, from_cache) = (module.compile_options().to_owned(), module.is_from_cache());
            return Ok(Built { module, flags, from_cache });
        }
        let nvcc = Nvcc::find().map_err(|why| Error::Unsupported(why.to_string()))?;
        let Build { ptx, flags, from_cache, .. } =
            debug_source::build(source.text(), options, |text| nvcc.build(text, options))?;
        // The PTX gets no path, because there is no file of it that a user could look at.
        let mut program = Program::new(vec![Source::from_files(Language::Ptx, [("", &*ptx)])]);
        program.options.optimise = options.optimise;
        let module = device.compile(&program)?;
        Ok(Built { module, flags: format!("nvcc {flags}"), from_cache })
    }
}
