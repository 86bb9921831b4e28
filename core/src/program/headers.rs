//! The files that a compiler may read for a source, found without running one.
//!
//! Compilers differ in where they look first, and we do not evaluate `#if`. So every file that a
//! name could stand for counts, and a new header that hides an old one changes the set too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::CompileOptions;
use super::directives::{Directives, Operand, is_in_word};
use super::flags::Named;

/// A larger file is hashed, but not searched for directives.
const MAX_SCANNED_BYTES: u64 = 64 << 20;
/// How far we look for the files that a computed name may stand for.
const MAX_GUESSED_ENTRIES: usize = 20_000;
const HEADER_EXTENSIONS: [&str; 12] =
    ["h", "hh", "hpp", "hxx", "cuh", "clh", "cl", "cu", "inc", "inl", "icc", "def"];

/// How sure it is that [`Headers`] has every file, from the surest to the least sure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// Every name was found.
    #[default]
    Complete,
    /// Some names are in none of the folders, so a compiler with folders of its own may find them.
    ExceptSystemHeaders,
    /// Some names are known only to a preprocessor.
    Partial,
}

/// The files on disk that compiling a source may read, as they were when this was made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Headers {
    files: Vec<PathBuf>,
    hash: String,
    coverage: Coverage,
}

impl Headers {
    /// Follows the includes of `text`, and those that `options` add.
    pub fn of(text: &str, options: &CompileOptions) -> Self {
        let (directives, named) = (Directives::of(text), Named::by(&options.flags));
        if !asks_for_files(&directives, &named) {
            return Self::default();
        }
        let folders = options.include.iter().chain(&named.folders);
        let folders = folders.filter_map(|folder| in_full(folder)).collect();
        let working_folder = in_full(Path::new(".")).unwrap_or_default();
        let mut search = Search { folders, working_folder, ..Search::default() };
        search.run(directives, named);
        let hash = search.hasher.finalize().to_string();
        Self { files: search.files, hash, coverage: search.coverage }
    }

    /// Their full paths, in an order that depends only on what they hold and where they lie.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// A hash of their paths and contents. It is empty if the source asks for no file.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Whether the compiler may read further files.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }
}

pub(super) fn asks_for_files(directives: &Directives, named: &Named) -> bool {
    !(directives.operands.is_empty() && named.headers.is_empty() && named.files.is_empty())
}

#[derive(Default)]
struct Search {
    folders: Vec<PathBuf>,
    /// NVRTC and pocl look here too.
    working_folder: PathBuf,
    /// Every definition of each macro, since we cannot tell which one holds.
    macros: BTreeMap<String, BTreeSet<String>>,
    /// Names still to look for, each with the folder of the file that has it.
    pending: VecDeque<(PathBuf, String)>,
    /// Likewise, the operands that are not plain names.
    computed: Vec<(PathBuf, Operand)>,
    tried: BTreeSet<(PathBuf, String)>,
    seen: BTreeSet<PathBuf>,
    files: Vec<PathBuf>,
    hasher: blake3::Hasher,
    coverage: Coverage,
}

impl Search {
    fn run(&mut self, mut source: Directives, named: Named) {
        // Relative paths in the flags and in a compiler's line table start from here.
        let here = self.working_folder.clone();
        self.hasher.update(here.as_os_str().as_encoded_bytes());
        source.macros.extend(named.macros);
        source.operands.extend(named.headers.into_iter().map(Operand::Name));
        self.add(source, &here);
        for file in &named.files {
            self.visit(file);
        }
        let expressions = self.follow();
        if !expressions.is_empty() {
            self.guess(&expressions);
            self.follow();
        }
    }

    fn add(&mut self, directives: Directives, folder: &Path) {
        for (name, body) in directives.macros {
            self.macros.entry(name).or_default().insert(body);
        }
        for operand in directives.operands {
            match operand {
                Operand::Name(name) => self.pending.push_back((folder.to_owned(), name)),
                computed => self.computed.push((folder.to_owned(), computed)),
            }
        }
    }

    /// Looks for names until there are no new ones. Returns the expressions that hide further ones.
    fn follow(&mut self) -> Vec<String> {
        loop {
            while let Some((folder, name)) = self.pending.pop_front() {
                self.look_for(folder, name);
            }
            // A header that was read since may have defined a macro anew.
            let (mut expressions, mut is_undefined) = (Vec::new(), false);
            for (folder, operand) in &self.computed {
                for meaning in self.meanings(operand) {
                    match meaning {
                        Operand::Name(name) => self.pending.push_back((folder.clone(), name)),
                        Operand::Macro(_) => is_undefined = true,
                        Operand::Expression(text) => expressions.push(text),
                    }
                }
            }
            self.pending.retain(|wanted| !self.tried.contains(wanted));
            if self.pending.is_empty() {
                if is_undefined || !expressions.is_empty() {
                    self.coverage = Coverage::Partial;
                }
                return expressions;
            }
        }
    }

    /// All that `operand` may expand to. A macro stays only if nothing defines it.
    fn meanings(&self, operand: &Operand) -> Vec<Operand> {
        let (mut meanings, mut expanded) = (Vec::new(), BTreeSet::new());
        let mut pending = vec![operand.clone()];
        while let Some(operand) = pending.pop() {
            match &operand {
                Operand::Macro(name) if self.macros.contains_key(name) => {
                    if expanded.insert(name.clone()) {
                        pending.extend(self.macros[name].iter().map(|body| self.operand_of(body)));
                    }
                }
                _ => meanings.push(operand),
            }
        }
        meanings
    }

    fn operand_of(&self, body: &str) -> Operand {
        // In a macro, the words between angle brackets are expanded in their turn.
        let mut words = body.split(|letter| !is_in_word(letter));
        if body.starts_with('<') && words.any(|word| self.macros.contains_key(word)) {
            return Operand::Expression(body.to_owned());
        }
        Operand::at(body)
    }

    fn look_for(&mut self, own_folder: PathBuf, name: String) {
        if !self.tried.insert((own_folder.clone(), name.clone())) {
            return;
        }
        let places = [&own_folder].into_iter().chain(&self.folders).chain([&self.working_folder]);
        let candidates: Vec<PathBuf> = places.map(|folder| folder.join(&name)).collect();
        let mut is_found = false;
        for candidate in candidates {
            is_found |= self.visit(&candidate);
        }
        if !is_found {
            self.coverage = self.coverage.max(Coverage::ExceptSystemHeaders);
        }
    }

    /// Takes in the file at `path`, and returns whether there is one.
    fn visit(&mut self, path: &Path) -> bool {
        // A link keeps its own name, since its neighbours are those of the link.
        let place = path.parent().zip(path.file_name()).filter(|_| path.is_file());
        let Some((folder, name)) = place.and_then(|(folder, name)| Some((in_full(folder)?, name)))
        else {
            self.hasher.update(&[0]);
            return false;
        };
        let file = folder.join(name);
        self.hasher.update(blake3::hash(file.as_os_str().as_encoded_bytes()).as_bytes());
        if self.seen.insert(file.clone()) {
            match self.read(&file) {
                Ok(Some(text)) => self.add(Directives::of(&text), &folder),
                Ok(None) | Err(_) => self.coverage = Coverage::Partial,
            }
            self.files.push(file);
        }
        true
    }

    /// Hashes a file, and returns its text if we can search that.
    fn read(&mut self, path: &Path) -> io::Result<Option<String>> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        let length = file.by_ref().take(MAX_SCANNED_BYTES).read_to_end(&mut start)?;
        let hash = blake3::Hasher::new().update(&start).update_reader(file)?.finalize();
        self.hasher.update(hash.as_bytes());
        let is_searchable = (length as u64) < MAX_SCANNED_BYTES && !start.contains(&0);
        Ok(is_searchable.then(|| String::from_utf8_lossy(&start).into_owned()))
    }

    /// Takes in whatever `expressions` could name: the files below the searched folders that have
    /// the extension of a header, or one that an expression or a macro mentions.
    fn guess(&mut self, expressions: &[String]) {
        let texts = expressions.iter().chain(self.macros.values().flatten());
        let endings = texts.flat_map(|text| text.split('.').skip(1));
        let mentioned = endings.filter_map(|ending| ending.split(|next| !is_in_word(next)).next());
        let extensions: BTreeSet<String> =
            mentioned.chain(HEADER_EXTENSIONS).map(str::to_owned).collect();
        let own_folders = self.computed.iter().map(|(folder, _)| folder);
        let own_folders = own_folders.filter(|folder| **folder != self.working_folder);
        let mut folders: VecDeque<PathBuf> =
            self.folders.iter().chain(own_folders).cloned().collect();
        let (mut listed, mut count) = (BTreeSet::new(), 0);
        while let Some(folder) = folders.pop_front().filter(|_| count < MAX_GUESSED_ENTRIES) {
            if !listed.insert(folder.clone()) {
                continue;
            }
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let shown =
                entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            for path in shown.map(|entry| entry.path()).collect::<BTreeSet<_>>() {
                count += 1;
                if path.is_dir() {
                    folders.extend(in_full(&path));
                } else if path
                    .extension()
                    .is_some_and(|own| extensions.contains(&*own.to_string_lossy()))
                {
                    self.visit(&path);
                }
            }
        }
    }
}

fn in_full(folder: &Path) -> Option<PathBuf> {
    Path::new(".").join(folder).canonicalize().ok()
}
