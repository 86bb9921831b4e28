//! What a compiler's flags say about the files that it reads.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
enum Value {
    Folder,
    Header,
    Macro,
    FileOfFlags,
}

/// Those of clang, NVRTC, nvcc and OpenCL. A flag comes before any other that it starts with.
const FLAGS: [(&str, Value); 17] = [
    ("--include-path", Value::Folder),
    ("--include-directory", Value::Folder),
    ("--system-include", Value::Folder),
    ("-isystem", Value::Folder),
    ("-iquote", Value::Folder),
    ("-idirafter", Value::Folder),
    ("-I", Value::Folder),
    ("--pre-include", Value::Header),
    ("--include", Value::Header),
    ("-include", Value::Header),
    ("--imacros", Value::Header),
    ("-imacros", Value::Header),
    ("--define-macro", Value::Macro),
    ("-D", Value::Macro),
    ("--options-file", Value::FileOfFlags),
    ("-optf", Value::FileOfFlags),
    ("@", Value::FileOfFlags),
];

/// These hand what follows them to another part of the compiler.
const FORWARDERS: [&str; 5] =
    ["-Xclang", "-Xpreprocessor", "-Xcompiler", "--compiler-options", "-Wp"];

/// The folders, files and macros that some flags name.
#[derive(Debug, Default)]
pub struct Named {
    pub folders: Vec<PathBuf>,
    /// To be included before the source.
    pub headers: Vec<String>,
    pub macros: Vec<(String, String)>,
    /// Files of further flags, and any other file that a flag names, such as a library.
    pub files: Vec<PathBuf>,
}

impl Named {
    pub fn by(flags: &[String]) -> Self {
        let mut named = Self::default();
        named.add(flags);
        named
    }

    fn add(&mut self, flags: &[String]) {
        let mut words = unwrapped(flags).into_iter();
        while let Some(word) = words.next() {
            let known = |(flag, kind): &(&str, Value)| Some((*kind, word.strip_prefix(flag)?));
            match FLAGS.iter().find_map(known) {
                Some((kind, "")) => self.add_value(kind, words.next().unwrap_or_default()),
                Some((kind, value)) => {
                    self.add_value(kind, value.strip_prefix('=').unwrap_or(value))
                }
                None => {
                    let file = Path::new(word.split_once('=').map_or(word, |(_, value)| value));
                    self.files.extend(file.is_file().then(|| file.to_owned()));
                }
            }
        }
    }

    fn add_value(&mut self, kind: Value, value: &str) {
        // To nvcc, a value with commas is a list.
        let is_list = value.contains(',') && !Path::new(value).exists();
        let values = if is_list { value.split(',').collect() } else { vec![value] };
        for value in values {
            match kind {
                Value::Folder => self.folders.push(value.into()),
                Value::Header => self.headers.push(value.into()),
                Value::Macro => {
                    let (name, body) = value.split_once('=').unwrap_or((value, "1"));
                    self.macros.push((name.into(), body.into()));
                }
                Value::FileOfFlags => self.add_file_of_flags(Path::new(value)),
            }
        }
    }

    fn add_file_of_flags(&mut self, file: &Path) {
        if file.is_file() && !self.files.iter().any(|known| known == file) {
            self.files.push(file.to_owned());
            let text = fs::read_to_string(file).unwrap_or_default();
            self.add(&shlex::split(&text).unwrap_or_default());
        }
    }
}

/// `flags` without the forwarders, and with the lists that those forward taken apart.
fn unwrapped(flags: &[String]) -> Vec<&str> {
    let (mut words, mut flags) = (Vec::new(), flags.iter().map(String::as_str));
    while let Some(flag) = flags.next() {
        let forwarded = match FORWARDERS.iter().find_map(|forwarder| flag.strip_prefix(forwarder)) {
            Some("") => flags.next(),
            Some(joined) => joined.strip_prefix(['=', ',']),
            None => None,
        };
        match forwarded {
            Some(list) if !Path::new(list).exists() => words.extend(list.split([',', ' '])),
            _ => words.push(forwarded.unwrap_or(flag)),
        }
    }
    words
}
