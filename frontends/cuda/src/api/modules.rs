//! Modules and libraries that the program loads itself, and the driver's linker.

use std::fs;
use std::path::Path;

use coincide_compilers::ptxas::limit_registers;

use crate::model::Handle;
use crate::model::modules::{Function, Link, Module, Symbol};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler, MODULE_SEPARATOR};

/// `CU_MODULE_LAZY_LOADING`.
const LAZY: u32 = 2;

/// `CU_JIT_MAX_REGISTERS`, which is the only option of the just-in-time compiler that matters here.
const MAX_REGISTERS: u32 = 0;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cuModuleLoadData" | "cuModuleLoadFatBinary" => |call| load_data(call, None),
        "cuModuleLoadDataEx" => {
            |call| register_limit(call, 2, 3).and_then(|limit| load_data(call, limit))
        }
        "cuLibraryLoadData" | "cudaLibraryLoadData" => {
            |call| register_limit(call, 4, 2).and_then(|limit| load_data(call, limit))
        }
        "cuModuleLoad" | "cuLibraryLoadFromFile" | "cudaLibraryLoadFromFile" => {
            |call| in_file(call, 1).and_then(|modules| load(call, modules))
        }
        "cuModuleUnload" | "cuLibraryUnload" | "cudaLibraryUnload" => unload,
        "cuModuleGetFunction" | "cuLibraryGetKernel" | "cudaLibraryGetKernel" => function,
        "cuModuleGetGlobal_v2" | "cuLibraryGetGlobal" | "cudaLibraryGetGlobal" => |call| {
            let (address, size) =
                call.read_text(call.word(3)).and_then(|name| call.variable(call.word(2), &name))?;
            call.offer(0, address).and(call.offer(1, size))
        },
        "cuLibraryGetModule" => {
            |call| call.code(call.word(1)).and_then(|_| call.give(0, call.word(1)))
        }
        "cuFuncGetModule" | "cuKernelGetLibrary" => {
            |call| call.kernel(call.word(1)).and_then(|kernel| call.give(0, kernel.module))
        }
        "cuModuleGetLoadingMode" => |call| call.give(0, LAZY),
        // The host is about to use a managed variable of this module.
        "__cudaInitModule" => |call| {
            let context = call.context()?;
            call.variables(call.word(0), context).map(|_| call.result = Some(1))
        },

        "cuLinkCreate_v2" => |call| {
            let (link, registers) = (call.model.new_handle(), register_limit(call, 0, 1)?);
            call.model.links.0.insert(link, Link { registers, ..Link::default() });
            call.give(3, link)
        },
        "cuLinkAddData_v2" => |call| {
            let modules = call
                .read_parts(&[(call.word(2), call.size(3))])
                .and_then(|image| call.modules_in(&image))?;
            add_to_link(call, modules)
        },
        "cuLinkAddFile_v2" => {
            |call| in_file(call, 2).and_then(|modules| add_to_link(call, modules))
        }
        "cuLinkComplete" => complete_link,
        "cuLinkDestroy" => |call| {
            let link = call.word(0);
            call.model
                .links
                .remove(link)
                .map(|link| link.results.into_iter().for_each(|result| call.unshare(result)))
        },
        _ => return None,
    })
}

/// The PTX of the file that the argument with `index` names.
fn in_file(call: &mut Caller<'_>, index: usize) -> Outcome<Vec<String>> {
    let name = call.read_text(call.word(index))?;
    let path = Path::new(&format!("/proc/{}/cwd", call.process_id())).join(&name);
    let image = fs::read(path).map_err(|error| {
        Status::FILE_NOT_FOUND.because(format!("{name} cannot be read: {error}"))
    })?;
    call.modules_in(&image)
}

/// The limit on registers among some options, given the indices of their count and of their names. Their
/// values follow those.
fn register_limit(call: &mut Caller<'_>, count: usize, names: usize) -> Outcome<Option<u32>> {
    let count = call.unsigned(count) as usize;
    let place = call
        .read_array::<u32>(call.word(names), count)?
        .into_iter()
        .position(|name| name == MAX_REGISTERS);
    place.map(|place| call.read(call.word(names + 1) + 8 * place as u64)).transpose()
}

fn limited(mut modules: Vec<String>, registers: Option<u32>) -> Vec<String> {
    if let Some(registers) = registers.filter(|&count| count > 0) {
        modules.iter_mut().for_each(|ptx| limit_registers(ptx, registers));
    }
    modules
}

fn load_data(call: &mut Caller<'_>, registers: Option<u32>) -> Outcome {
    call.modules_at(call.word(1)).and_then(|modules| load(call, limited(modules, registers)))
}

fn load(call: &mut Caller<'_>, modules: Vec<String>) -> Outcome {
    let (code, module) = (call.link(modules)?, call.model.new_handle());
    call.give(0, module)?;
    call.model.modules.0.insert(module, Module { code: Some(Ok(code)), ..Module::default() });
    Ok(())
}

fn unload(call: &mut Caller<'_>) -> Outcome {
    let handle = call.word(0);
    let Module { functions, variables, .. } = call.model.modules.remove(handle)?;
    functions.values().for_each(|function| _ = call.model.functions.0.remove(function));
    for (context, addresses) in variables.into_iter().filter(|(_, addresses)| !addresses.is_empty())
    {
        call.wait_for_context(context)?;
        addresses.iter().try_for_each(|&address| call.release(address))?;
    }
    Ok(())
}

fn function(call: &mut Caller<'_>) -> Outcome {
    let (module, symbol): (Handle, _) = (call.word(1), call.read_text(call.word(2))?);
    if !call.code(module)?.kernels.contains_key(&symbol) {
        return Err(Status::NOT_FOUND.because(format!("the module has no kernel `{symbol}`")));
    }
    let model = &mut *call.model;
    let fresh = model.new_handle();
    let function = *model.modules.get(module)?.functions.entry(symbol.clone()).or_insert(fresh);
    model
        .functions
        .0
        .entry(function)
        .or_insert_with(|| Function::new(module, Symbol::Known(symbol)));
    call.give(0, function)
}

fn add_to_link(call: &mut Caller<'_>, modules: Vec<String>) -> Outcome {
    let link = call.word(0);
    call.model.links.get(link).map(|link| link.modules.extend(limited(modules, link.registers)))
}

/// In place of machine code, the result is text that [`load`] takes apart again.
fn complete_link(call: &mut Caller<'_>) -> Outcome {
    let link = call.word(0);
    let modules = call.model.links.get(link)?.modules.clone();
    let text = modules.join(MODULE_SEPARATOR) + "\0";
    call.link(modules)?;
    let (address, mut shared) = call.share(text.len())?;
    shared.mapping.bytes_mut().copy_from_slice(text.as_bytes());
    call.model.links.get(link)?.results.push((address, shared));
    call.offer(1, address).and(call.offer(2, text.len()))
}
