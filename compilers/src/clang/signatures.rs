//! The signatures of the kernels in a source in OpenCL C, as clang sees them.
//!
//! clang is asked twice for its syntax tree as JSON. The first tree gives each parameter's name and
//! type. It has no sizes, so for the second we append an `enum` whose values are `sizeof`s.

use std::fs;
use std::io;
use std::process::{Command, Stdio};

use coincide_core::program::CompileOptions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Clang;

const PROBE: &str = "coincide_parameter_probe";
const ADDRESS_SPACES: [&str; 3] = ["__global ", "__local ", "__constant "];

/// A kernel's name and parameters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    name: String,
    parameters: Vec<Parameter>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Parameter {
    name: String,
    /// The type with macros expanded, typedefs kept, and the address space first.
    #[serde(rename = "type")]
    type_name: String,
    kind: Kind,
    /// `None` for a pointer, and for an opaque type such as an image.
    size: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Buffer,
    Local,
    Integer,
    Float,
    Value,
}

/// The signatures of a built-in program, as they are stored beside its shipped PTX.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShippedSignatures {
    /// The hash of the source in OpenCL C that they were read from.
    pub source_hash: String,
    /// One signature for each kernel, in the order of the source.
    pub kernels: Vec<Signature>,
}

/// Why clang has not given the signatures of a source.
#[derive(Debug, thiserror::Error)]
pub enum SignatureError {
    /// clang could not be started.
    #[error("cannot run clang: {0}")]
    CannotRun(#[from] io::Error),
    /// The source does not compile.
    #[error("clang cannot compile it:\n{log}")]
    Rejected {
        /// What clang has printed.
        log: String,
    },
    /// clang has printed a syntax tree in a form that we do not know.
    #[error("cannot read clang's syntax tree: {0}")]
    UnknownTree(#[from] serde_json::Error),
    /// The second tree lacks a value that we asked for.
    #[error("clang gave no size for the type `{0}`")]
    NoSize(String),
}

/// A node of the syntax tree, whose children are read as `Child`. The nesting of the type limits how
/// deep we read, so the bodies of functions are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Node<Child> {
    kind: String,
    name: String,
    r#type: Type,
    /// The value of a constant expression.
    value: serde_json::Value,
    inner: Vec<Child>,
}

#[derive(Default, Deserialize)]
struct Skipped {}

type Leaf = Node<Skipped>;
type Tree = Node<Node<Leaf>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Type {
    qual_type: String,
    /// The type behind a typedef.
    desugared_qual_type: Option<String>,
}

impl Type {
    fn underlying(&self) -> &str {
        self.desugared_qual_type.as_ref().unwrap_or(&self.qual_type)
    }

    /// The kind of a pointer or an opaque type. `None` for a type that has a size.
    fn unsized_kind(&self) -> Option<Kind> {
        let name = self.underlying();
        if name.contains('*') {
            return Some(if name.contains("__local ") { Kind::Local } else { Kind::Buffer });
        }
        // Images and pipes always have an access qualifier.
        let opaque =
            ["__read_only", "__write_only", "__read_write", "pipe", "sampler_t", "queue_t"];
        name.split(' ').any(|word| opaque.contains(&word)).then_some(Kind::Value)
    }

    /// The type as people write it: clang adds `__private`, and puts the address space after `const`.
    fn spelling(&self) -> String {
        let name = self.qual_type.replace("__private ", "").replace("__private", "");
        let space = ADDRESS_SPACES.into_iter().find(|space| name.contains(space));
        let space = space.unwrap_or_default();
        format!("{space}{}", name.replacen(space, "", 1).trim_end())
    }
}

impl Clang {
    /// The signatures of the kernels that `text` defines when it is compiled with `options`.
    pub fn signatures(
        &self,
        text: &str,
        options: &CompileOptions,
    ) -> Result<Vec<Signature>, SignatureError> {
        let unit: Tree = self.syntax_tree(text, options, &[])?;
        let has = |node: &Node<Leaf>, kind| node.inner.iter().any(|child| child.kind == kind);
        let is_kernel = |node: &&Node<Leaf>| {
            (has(node, "OpenCLKernelAttr") || has(node, "DeviceKernelAttr"))
                && has(node, "CompoundStmt")
        };
        let kernels = Vec::from_iter(unit.inner.iter().filter(is_kernel));
        let all = kernels.iter().flat_map(|kernel| parameters_of(kernel));
        let sized = all.map(|node| &node.r#type).filter(|type_| type_.unsized_kind().is_none());
        let mut layouts = self.layouts(text, options, sized)?.into_iter();

        let mut parameter = |node: &Leaf| {
            let type_name = node.r#type.spelling();
            let layout = match node.r#type.unsized_kind() {
                Some(kind) => Some((kind, None)),
                None => layouts.next().flatten().map(|(kind, size)| (kind, Some(size))),
            };
            let (kind, size) = layout.ok_or_else(|| SignatureError::NoSize(type_name.clone()))?;
            Ok(Parameter { name: node.name.clone(), type_name, kind, size })
        };
        let signature = |kernel: &Node<Leaf>| {
            let parameters: Result<_, SignatureError> =
                parameters_of(kernel).map(&mut parameter).collect();
            Ok(Signature { name: kernel.name.clone(), parameters: parameters? })
        };
        kernels.into_iter().map(signature).collect()
    }

    /// The kind and the size in bytes of each of `types`.
    fn layouts<'a>(
        &self,
        text: &str,
        options: &CompileOptions,
        types: impl Iterator<Item = &'a Type>,
    ) -> Result<Vec<Option<(Kind, usize)>>, SignatureError> {
        let values = String::from_iter(types.map(Type::spelling).enumerate().map(|(at, name)| {
            format!(
                "{PROBE}_class{at} = __builtin_classify_type(*({name} *)0), \
                 {PROBE}_size{at} = (int)sizeof({name}),\n"
            )
        }));
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let text = format!("{text}\n\nenum {PROBE} {{\n{values}}};\n");
        let only_probe = ["-Xclang", &format!("-ast-dump-filter={PROBE}")];
        let probe: Tree = self.syntax_tree(&text, options, &only_probe)?;
        let number = |constant: &Node<Leaf>| constant.inner.first()?.value.as_str()?.parse().ok();
        let layout = |[class, size]: &[Node<Leaf>; 2]| {
            // These are GCC's type classes: integer, char, enum and bool, and then real.
            let kind = match number(class) {
                Some(1..=4) => Kind::Integer,
                Some(8) => Kind::Float,
                _ => Kind::Value,
            };
            Some((kind, number(size)?))
        };
        Ok(probe.inner.as_chunks().0.iter().map(layout).collect())
    }

    fn syntax_tree<T: DeserializeOwned>(
        &self,
        text: &str,
        options: &CompileOptions,
        more_flags: &[&str],
    ) -> Result<T, SignatureError> {
        let folder = tempfile::tempdir()?;
        let unit = folder.path().join("unit.cl");
        fs::write(&unit, text)?;
        let mut clang = Command::new(&self.program);
        clang.args(self.flags(options)).args(["-w", "-fsyntax-only", "-Xclang", "-ast-dump=json"]);
        let output = clang.args(more_flags).arg(unit).stdin(Stdio::null()).output()?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            return Err(SignatureError::Rejected { log });
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

fn parameters_of(kernel: &Node<Leaf>) -> impl Iterator<Item = &Leaf> {
    kernel.inner.iter().filter(|child| child.kind == "ParmVarDecl")
}
