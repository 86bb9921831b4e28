//! Creating, building, compiling and linking programs.

use std::path::{Component, Path};
use std::sync::Arc;

use coincide_compilers::clang::Clang;
use coincide_core::backend::DeviceError;
use coincide_frontend::Event;
use opencl_sys::*;

use super::{check_notification, program_info, release, retain};
use crate::call::{Call, Handler};
use crate::model::builds::{Executable, Linked, Unit};
use crate::model::objects::{Context, Handle};
use crate::model::options;
use crate::model::programs::{Attempt, Kernel, Program};
use crate::status::{Failure, Outcome, failure, require};

/// The largest source or binary.
const MAX_BYTES: usize = 64 << 20;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreateProgramWithSource" => Handler::Gives(Some(4), with_source),
        "clCreateProgramWithBinary" => Handler::Gives(Some(6), with_binary),
        "clRetainProgram" => Handler::Plain(retain::<Program>),
        "clReleaseProgram" => Handler::Plain(release::<Program>),
        "clBuildProgram" => Handler::Plain(build),
        "clCompileProgram" => Handler::Plain(compile),
        "clLinkProgram" => Handler::Gives(Some(8), link),
        _ => return None,
    })
}

fn bytes_at(call: &mut Call<'_>, address: u64, len: usize) -> Outcome<Vec<u8>> {
    require(len <= MAX_BYTES, CL_OUT_OF_HOST_MEMORY, "a source or a binary may have 64 MiB")?;
    call.read_parts(&[(address, len)])
}

fn with_source(call: &mut Call<'_>) -> Outcome<Handle> {
    let (devices, pieces) =
        (call.object::<Context>(0)?.devices.clone(), call.counted_list(1, CL_INVALID_VALUE)?);
    require(
        !pieces.is_empty() && !pieces.contains(&0),
        CL_INVALID_VALUE,
        "it has no strings, or one is null",
    )?;
    let lengths = if call.word(3) == 0 {
        vec![0; pieces.len()]
    } else {
        call.list::<usize>(3, pieces.len())?
    };
    let mut source = Vec::new();
    for (address, len) in pieces.into_iter().zip(lengths) {
        source.extend(if len == 0 {
            call.remote.read_text(address)?
        } else {
            bytes_at(call, address, len)?
        });
    }
    // Programs often count the NUL at the end.
    let source = Some(String::from_utf8_lossy(&source).trim_end_matches('\0').into());
    Ok(call.create(Program { devices, source, ..Program::default() }, [call.word(0)]))
}

fn with_binary(call: &mut Call<'_>) -> Outcome<Handle> {
    let all = call.object::<Context>(0)?.devices.clone();
    require(call.unsigned(1) > 0, CL_INVALID_VALUE, "it names no device")?;
    let devices = chosen_devices(call, all)?;
    let (lengths, addresses) =
        (call.list::<usize>(3, devices.len())?, call.list::<u64>(4, devices.len())?);
    let (mut statuses, mut loaded) = (Vec::new(), None);
    for (len, address) in lengths.into_iter().zip(addresses) {
        let bytes =
            if len == 0 || address == 0 { None } else { Some(bytes_at(call, address, len)?) };
        let binary = bytes.as_deref().and_then(program_info::decode);
        statuses.push(if bytes.is_none() {
            CL_INVALID_VALUE
        } else if binary.is_none() {
            CL_INVALID_BINARY
        } else {
            CL_SUCCESS
        });
        loaded = loaded.or(binary);
    }
    call.offer(5, &statuses)?;
    let worst = statuses.into_iter().find(|&status| status != CL_SUCCESS);
    let (binary_type, mut units) = loaded.filter(|_| worst.is_none()).ok_or_else(|| {
        failure(
            worst.unwrap_or(CL_INVALID_BINARY),
            "a binary is empty, or is not one of coincide's",
        )
    })?;
    units
        .iter_mut()
        .for_each(|unit| unit.name = call.model.name_source(&unit.text.as_str().into()));
    Ok(call.create(Program { devices, units, binary_type, ..Program::default() }, [call.word(0)]))
}

/// The devices that the second and the third argument name, or else `all` that they could.
fn chosen_devices(call: &mut Call<'_>, all: Vec<Handle>) -> Outcome<Vec<Handle>> {
    let named = call.counted_list(1, CL_INVALID_VALUE)?;
    require(
        named.iter().all(|device| all.contains(device)),
        CL_INVALID_DEVICE,
        "a device is not one of the program's or its context's",
    )?;
    Ok(if named.is_empty() { all } else { named })
}

/// Checks what the first four arguments of a build share with its callback's, which start at `notification`.
fn begin(call: &mut Call<'_>, all: Vec<Handle>, notification: usize) -> Outcome<Attempt> {
    let (devices, options) = (chosen_devices(call, all)?, call.text(call.word(3))?);
    check_notification(call, notification)?;
    if let Err(missing) = Clang::find() {
        call.model.reporter.send(Event::MissingTool(missing.to_string()));
        return Err(Failure { code: CL_COMPILER_NOT_AVAILABLE, reason: None });
    }
    Ok(Attempt { devices, status: CL_BUILD_ERROR, options, log: String::new() })
}

/// Likewise for the program in the first argument.
fn begin_anew(call: &mut Call<'_>, notification: usize) -> Outcome<Attempt> {
    let (handle, all) = (call.word(0), call.object::<Program>(0)?.devices.clone());
    let attempt = begin(call, all, notification)?;
    let is_in_use = call.model.objects.all::<Kernel>().any(|kernel| kernel.program == handle);
    require(!is_in_use, CL_INVALID_OPERATION, "the program has kernels").map(|()| attempt)
}

/// The source of the program in the first argument, with the flags of `attempt`. Bad ones are an error with this `code`.
fn unit(call: &mut Call<'_>, attempt: &Attempt, code: cl_int) -> Outcome<Option<Unit>> {
    let folder = call.working_folder();
    let mut flags = options::for_compiler(&attempt.options, &folder)
        .map_err(|word| failure(code, format!("`{word}` is no option of OpenCL")))?;
    let Some(text) = call.object::<Program>(0)?.source.clone() else { return Ok(None) };
    flags.extend(text.contains("include").then(|| format!("-I{}", folder.display())));
    Ok(Some(Unit {
        name: call.model.name_source(&text),
        text: text.to_string(),
        flags,
        headers: Vec::new(),
    }))
}

fn build(call: &mut Call<'_>) -> Outcome {
    let attempt = begin_anew(call, 4)?;
    let units = match unit(call, &attempt, CL_INVALID_BUILD_OPTIONS)? {
        Some(unit) => vec![unit],
        None => call.object::<Program>(0)?.units.clone(),
    };
    require(
        !units.is_empty(),
        CL_INVALID_OPERATION,
        "the program has neither a source nor a binary",
    )?;
    translate(
        call,
        (call.word(0), 4),
        attempt,
        (units, CL_PROGRAM_BINARY_TYPE_EXECUTABLE),
        CL_BUILD_PROGRAM_FAILURE,
    )
}

fn compile(call: &mut Call<'_>) -> Outcome {
    let (attempt, headers) = (begin_anew(call, 7)?, call.counted_list(4, CL_INVALID_VALUE)?);
    require(
        headers.is_empty() == (call.word(6) == 0),
        CL_INVALID_VALUE,
        "each header needs a name",
    )?;
    let mut own = unit(call, &attempt, CL_INVALID_COMPILER_OPTIONS)?
        .ok_or_else(|| failure(CL_INVALID_OPERATION, "the program has no source"))?;
    for (name, header) in call.list::<u64>(6, headers.len())?.into_iter().zip(headers) {
        let (name, text) = (
            call.text(name)?,
            call.model.objects.get::<Program>(header)?.source.clone().unwrap_or_default(),
        );
        call.model.reporter.send(Event::Source(name.clone(), text.to_string()));
        own.headers.push((name, text.to_string()));
    }
    translate(
        call,
        (call.word(0), 7),
        attempt,
        (vec![own], CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT),
        CL_COMPILE_PROGRAM_FAILURE,
    )
}

fn link(call: &mut Call<'_>) -> Outcome<Handle> {
    let all = call.object::<Context>(0)?.devices.clone();
    let (attempt, inputs, mut units) =
        (begin(call, all, 6)?, call.counted_list(4, CL_INVALID_VALUE)?, Vec::new());
    require(!inputs.is_empty(), CL_INVALID_VALUE, "it names no program")?;
    let is_library = options::asks_for_library(&attempt.options).map_err(|word| {
        failure(CL_INVALID_LINKER_OPTIONS, format!("`{word}` is no option of a linker"))
    })?;
    for input in inputs {
        let input = call.model.objects.get::<Program>(input)?;
        let is_compiled = [CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_LIBRARY]
            .contains(&input.binary_type);
        require(
            is_compiled,
            CL_INVALID_OPERATION,
            "one of its programs is neither a compiled object nor a library",
        )?;
        units.extend(input.units.iter().cloned());
    }
    // Even if linking fails, the program can ask for the log.
    call.result = call
        .create(Program { devices: attempt.devices.clone(), ..Program::default() }, [call.word(0)]);
    let kind =
        if is_library { CL_PROGRAM_BINARY_TYPE_LIBRARY } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE };
    translate(call, (call.result, 6), attempt, (units, kind), CL_LINK_PROGRAM_FAILURE)
        .map(|()| call.result)
}

/// Makes a program a binary of this `kind`, and then calls the callback in the argument `notification`. If the sources are at
/// fault, that is an error with this `code`.
fn translate(
    call: &mut Call<'_>,
    (handle, notification): (Handle, usize),
    mut attempt: Attempt,
    (units, kind): (Vec<Unit>, cl_program_binary_type),
    code: cl_int,
) -> Outcome {
    let is_plain = |name: &String| {
        Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    if let Some((name, _)) =
        units.iter().flat_map(|unit| &unit.headers).find(|(name, _)| !is_plain(name))
    {
        return Err(call.refuse(format!("the program names a header `{name}`, and coincide supports neither `..` nor a leading `/` there")));
    }
    let profile = call.model.settings.profile.clone();
    let built = call.unlocked(|| match kind {
        CL_PROGRAM_BINARY_TYPE_EXECUTABLE => Executable::new(units.clone(), &profile)
            .map(|(built, log)| (Some(Arc::new(built)), log)),
        CL_PROGRAM_BINARY_TYPE_LIBRARY => {
            Linked::new(&units, true, &profile).map(|_| (None, String::new()))
        }
        _ => units[0].interface(&profile).map(|interface| (None, interface.warnings)),
    });
    let program = call.model.objects.get_mut::<Program>(handle)?;
    let outcome = match built {
        Ok((executable, log)) => {
            (attempt.status, attempt.log) = (CL_BUILD_SUCCESS, log);
            program.allowances.clear();
            (program.units, program.binary_type, program.executable) =
                (units, kind, executable.clone());
            Ok(executable)
        }
        Err(error) => {
            attempt.log =
                if let DeviceError::Compile(log) = error { log } else { error.to_string() };
            (program.binary_type, program.executable) = (CL_PROGRAM_BINARY_TYPE_NONE, None);
            Err(attempt
                .log
                .lines()
                .find(|line| line.contains("error"))
                .or(attempt.log.lines().next())
                .unwrap_or_default()
                .to_owned())
        }
    };
    program.attempt = Some(attempt);
    if let Ok(Some(executable)) =
        outcome.as_ref().map(|built| built.clone().filter(|_| profile.counts_coverage))
    {
        call.model.all_code.push(executable);
    }
    if call.word(notification) != 0 {
        call.call_back((call.word(notification), [handle, call.word(notification + 1), 0]));
    }
    outcome.map(drop).map_err(|first| failure(code, format!("the compiler says \"{first}\"")))
}
