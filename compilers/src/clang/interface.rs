//! What an OpenCL driver tells a program about its kernels. clang has that in the metadata of its intermediate code.

use std::collections::HashMap;

use coincide_core::backend::DeviceError;
use coincide_core::program::CompileOptions;
use serde::{Deserialize, Serialize};

use super::code::items;
use super::{Clang, NO_PASSES};
use crate::tool;

/// The kernels of a source, and the compiler's warnings about it.
#[derive(Serialize, Deserialize)]
pub struct Interface {
    /// In the order of the source.
    pub kernels: Vec<KernelInterface>,
    /// As the compiler has printed them.
    pub warnings: String,
}

/// One kernel.
#[derive(Serialize, Deserialize)]
pub struct KernelInterface {
    /// Its name.
    pub name: String,
    /// Its parameters.
    pub parameters: Vec<ParameterInterface>,
    /// The size of group that it requires.
    pub group_size: Option<[u32; 3]>,
    /// Its attributes, as the source could spell them.
    pub attributes: Vec<String>,
}

/// One parameter of a kernel.
#[derive(Serialize, Deserialize)]
pub struct ParameterInterface {
    /// Its name.
    pub name: String,
    /// Its type, without qualifiers.
    pub type_name: String,
    /// The type behind any `typedef`.
    pub base_type: String,
    /// Those qualifiers, with spaces between.
    pub qualifiers: String,
    /// `none`, or how an image may be used.
    pub access: String,
    /// 0 for private memory, 1 for global, 2 for constant and 3 for local.
    pub space: u32,
}

impl Clang {
    /// The interface of `text`, if it compiles.
    pub fn interface(
        &self,
        text: &str,
        options: &CompileOptions,
    ) -> Result<Interface, DeviceError> {
        let more = ["-emit-llvm", "-cl-kernel-arg-info", "-g0", NO_PASSES[0], NO_PASSES[1]];
        let flags = [Self::own_flags(options), more.map(str::to_owned).into()].concat();
        let damaged = |error: serde_json::Error| {
            DeviceError::Driver(format!("a cached build is damaged: {error}"))
        };
        let built = self.cached((text, options), &flags, || {
            let (code, warnings) = tool::run_with_log(&self.program, &flags, "unit.cl", text)?;
            serde_json::to_string(&Interface { kernels: kernels(&code), warnings }).map_err(damaged)
        })?;
        serde_json::from_str(&built.ptx).map_err(damaged)
    }
}

fn kernels(code: &str) -> Vec<KernelInterface> {
    let nodes = HashMap::<_, _>::from_iter(code.lines().filter_map(|line| {
        let (name, contents) = line.strip_prefix('!')?.split_once(" = !{")?;
        Some((name, contents.strip_suffix('}')?))
    }));
    let kernel = |line: &str| {
        let name = line
            .strip_prefix("define ")?
            .split_once("spir_kernel ")?
            .1
            .split_once('@')?
            .1
            .split('(')
            .next()?;
        let node = |key: &str| {
            nodes.get(line.split_once(&format!(" !{key} !"))?.1.split(' ').next()?).copied()
        };
        let texts =
            |key| Vec::from_iter(node(key).unwrap_or_default().split('"').skip(1).step_by(2));
        let numbers = |key| {
            Some(Vec::from_iter(
                node(key)?
                    .split(", ")
                    .filter_map(|it| it.strip_prefix("i32 ")?.parse::<u32>().ok()),
            ))
        };
        let columns = [
            "kernel_arg_name",
            "kernel_arg_type",
            "kernel_arg_base_type",
            "kernel_arg_type_qual",
            "kernel_arg_access_qual",
        ]
        .map(texts);
        let parameter = |(index, space): (usize, u32)| {
            let [name, type_name, base_type, qualifiers, access] = columns
                .each_ref()
                .map(|column| column.get(index).copied().unwrap_or_default().to_owned());
            ParameterInterface { name, type_name, base_type, qualifiers, access, space }
        };
        let sizes = |key| <[u32; 3]>::try_from(numbers(key)?).ok();
        let sized = ["reqd_work_group_size", "work_group_size_hint"]
            .map(|key| sizes(key).map(|[x, y, z]| format!("{key}({x},{y},{z})")));
        Some(KernelInterface {
            name: name.trim_matches('"').to_owned(),
            parameters: numbers("kernel_arg_addr_space")?
                .into_iter()
                .enumerate()
                .map(parameter)
                .collect(),
            group_size: sizes("reqd_work_group_size"),
            attributes: sized
                .into_iter()
                .chain([node("vec_type_hint").and_then(type_hint)])
                .flatten()
                .collect(),
        })
    };
    code.lines().filter_map(kernel).collect()
}

/// The attribute for a node such as `<4 x i32> undef, i32 0`, whose last number says whether the type is signed.
fn type_hint(node: &str) -> Option<String> {
    let [value, is_signed] = items(node)[..] else { return None };
    let ty = value.rsplit_once(' ')?.0.trim_matches(['<', '>']);
    let (count, element) = ty.split_once(" x ").unwrap_or(("", ty));
    let integers = [("i8", "char"), ("i16", "short"), ("i32", "int"), ("i64", "long")];
    let integer = integers.into_iter().find(|(own, _)| *own == element).map(|(_, name)| name);
    let sign = if integer.is_some() && is_signed == "i32 0" { "u" } else { "" };
    Some(format!("vec_type_hint({sign}{}{count})", integer.unwrap_or(element)))
}
