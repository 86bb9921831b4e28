//! Running one of piglit's programs on one device.

use std::error::Error;
use std::path::Path;

use coincide::backend::{Arg, Parameter};
use coincide::device::{Device, Launch, Module};
use coincide::program::{self, Language, Math, Source};

use crate::format::{Program, Section};

/// Kernels in `bswap.cl` and `constant-load.cl` run past their buffers, into what a driver's
/// allocator would have left there.
const PADDING: usize = 64;

/// For each test of `program`, why it fails, if it does. With no tests, it must just compile.
pub fn run(device: &Device, path: &Path, program: &Program) -> Vec<Result<(), String>> {
    let source =
        Source::from_files(Language::OpenCl, [(&*path.to_string_lossy(), &*program.source)]);
    let mut unit = program::Program::new(vec![source]);
    (unit.options.math, unit.options.include) = (Math::Native, vec![path.with_file_name("")]);
    let options = program.config.get("build_options").unwrap_or_default();
    unit.options.flags = options.split_whitespace().map(str::to_owned).collect();
    let module = device.compile(&unit).map_err(|error| error.to_string());
    if program.tests.is_empty() {
        let loaded = |module| load_every_kernel(&module).map_err(|error| error.to_string());
        return vec![module.and_then(loaded)];
    }
    if program.config.get("need_image_support").is_some() {
        return vec![Err("no backend of coincide has images".into()); program.tests.len()];
    }
    let run = |test| launch(device, module.as_ref()?, test).map_err(|error| error.to_string());
    program.tests.iter().map(run).collect()
}

/// A backend may compile a kernel only when it is asked for. A miss lists those that there are.
fn load_every_kernel(module: &Module) -> Result<(), coincide::Error> {
    use coincide::backend::DeviceError::NoSuchKernel;
    match module.kernel("no_such_kernel") {
        Err(coincide::Error::Device(NoSuchKernel { candidates, .. })) => {
            candidates.iter().try_for_each(|name| module.kernel(name).map(drop))
        }
        other => other.map(drop),
    }
}

fn launch(device: &Device, module: &Module, test: &Section) -> Result<(), Box<dyn Error>> {
    let (kernel, queue) =
        (module.kernel(test.get("kernel_name").ok_or("no kernel")?)?, device.queue()?);
    let (arguments, mut args) = (test.arguments(), Vec::new());
    for (index, [start, end]) in &arguments {
        let data = start.as_ref().or(end.as_ref()).ok_or("no data")?;
        let mut host = device.pinned(data.bytes() + if data.is_buffer { PADDING } else { 0 })?;
        host.bytes_mut().fill(0xcd);
        start.iter().for_each(|start| start.write(host.bytes_mut()));
        args.push(match kernel.info().parameters.get(*index) {
            Some(Parameter::Local) => Arg::Local(data.bytes().max(8)),
            _ if !data.is_buffer => Arg::Value(host.bytes().to_vec()),
            _ => {
                let view = device
                    .allocate("argument", if data.is_null() { 0 } else { host.bytes().len() })?;
                queue.upload(host.into(), 0, &view)?.finish()?;
                Arg::Buffer(view)
            }
        });
    }
    let items = test.sizes("global_size", 1).ok_or("no global size")?;
    let group_size = test.sizes("local_size", 1).unwrap_or([1; 3]);
    let groups = [0, 1, 2].map(|axis| (items[axis] / group_size[axis].max(1)) as u32);
    let mut launch = Launch::new(groups, group_size.map(|size| size as u32), args.clone());
    launch.dimensions = test.dimensions() as u32;
    launch.global_offset = test.sizes("global_offset", 0).unwrap_or([0; 3]);
    queue.launch(&kernel, launch)?;

    for ([_, end], arg) in arguments.values().zip(&args) {
        if let (Some(end), Arg::Buffer(view)) = (end, arg) {
            end.check(queue.download(view, device.pinned(view.len())?, 0)?.finish()?.bytes())?;
        }
    }
    let fault = queue.take_findings().into_iter().find(|finding| !finding.is_note);
    fault.map_or(Ok(()), |finding| Err(finding.message.into()))
}
