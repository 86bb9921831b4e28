//! Kernels and their arguments.

use coincide_sim::Profile;
use opencl_sys::*;

use super::{counts, release, retain, samplers};
use crate::call::{Answer, Call, Handler};
use crate::model::memory::Memory;
use crate::model::objects::{Handle, Sampler};
use crate::model::programs::{Argument, Kernel, Program, Takes};
use crate::status::{Outcome, failure, require};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreateKernel" => Handler::Gives(Some(2), named),
        "clCreateKernelsInProgram" => Handler::Plain(all),
        "clCloneKernel" => Handler::Gives(Some(1), |call| {
            call.object::<Kernel>(0).cloned().map(|copy| call.create(copy.clone(), [copy.program]))
        }),
        "clRetainKernel" => Handler::Plain(retain::<Kernel>),
        "clReleaseKernel" => Handler::Plain(release::<Kernel>),
        "clSetKernelArg" => Handler::Plain(set_argument),
        "clGetKernelInfo" => Handler::Plain(info),
        "clGetKernelArgInfo" => Handler::Plain(argument_info),
        "clGetKernelWorkGroupInfo" => Handler::Plain(group_info),
        "clGetKernelSubGroupInfo" | "clGetKernelSubGroupInfoKHR" => Handler::Plain(sub_group_info),
        _ => return None,
    })
}

/// The names of the kernels of the program in the first argument.
fn names(call: &Call<'_>) -> Outcome<Vec<String>> {
    let executable =
        call.object::<Program>(0)?.executable.as_ref().ok_or_else(|| {
            failure(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built")
        })?;
    Ok(executable.kernels.iter().map(|kernel| kernel.name.clone()).collect())
}

fn create(call: &mut Call<'_>, index: usize) -> Outcome<Handle> {
    let (program, executable) = (call.word(0), call.object::<Program>(0)?.executable.clone());
    let executable = executable
        .ok_or_else(|| failure(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built"))?;
    let interface = &executable.kernels[index];
    let code = executable
        .own
        .kernel(&interface.name)
        .map_err(|error| failure(CL_OUT_OF_RESOURCES, error.to_string()))?;
    let arguments = vec![None; interface.parameters.len()];
    Ok(call.create(Kernel { program, executable, index, code, arguments }, [program]))
}

fn named(call: &mut Call<'_>) -> Outcome<Handle> {
    let names = names(call)?;
    require(call.word(1) != 0, CL_INVALID_VALUE, "its name is null")?;
    let wanted = call.text(call.word(1))?;
    let index = names.iter().position(|name| *name == wanted);
    create(
        call,
        index.ok_or_else(|| {
            failure(CL_INVALID_KERNEL_NAME, format!("the program has no kernel `{wanted}`"))
        })?,
    )
}

fn all(call: &mut Call<'_>) -> Outcome {
    let count = names(call)?.len();
    if call.word(2) != 0 {
        require(
            call.unsigned(1) as usize >= count,
            CL_INVALID_VALUE,
            "it has no room for all kernels",
        )?;
        let kernels = (0..count).map(|index| create(call, index)).collect::<Outcome<Vec<_>>>()?;
        call.offer(2, &kernels)?;
    }
    call.offer(3, &[count as u32])
}

fn set_argument(call: &mut Call<'_>) -> Outcome {
    let (handle, context, index, size) =
        (call.word(0), call.context_of::<Kernel>(0)?, call.unsigned(1) as usize, call.size(2));
    let (kernel, is_null) = (call.object::<Kernel>(0)?, call.word(3) == 0);
    let parameter = kernel.interface().parameters.get(index).ok_or_else(|| {
        failure(CL_INVALID_ARG_INDEX, format!("the kernel has no argument {index}"))
    })?;
    let (takes, wanted) =
        (Takes::of(parameter), kernel.code.program().kernel.parameters[index].range.len());
    let forbidden = match &*parameter.access {
        "read_only" => CL_MEM_WRITE_ONLY,
        "write_only" => CL_MEM_READ_ONLY,
        _ => CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
    };
    require(
        takes == Takes::Buffer || is_null == (takes == Takes::Local),
        CL_INVALID_ARG_VALUE,
        "the value must be null for local memory, and can otherwise be null only for a buffer",
    )?;
    if if takes == Takes::Local { size == 0 } else { size != wanted } {
        let reason = format!(
            "it gives {size} bytes for the `{}` called `{}`",
            parameter.type_name, parameter.name
        );
        return Err(failure(CL_INVALID_ARG_SIZE, reason));
    }
    let given = if is_null || takes == Takes::Value { 0 } else { call.value::<Handle>(3)? };
    let argument = match takes {
        Takes::Value => Argument::Bytes(call.list(3, size)?),
        Takes::Local => Argument::Local(size),
        Takes::Sampler => Argument::Bytes(
            samplers::bits(call.model.objects.get::<Sampler>(given)?).to_le_bytes().into(),
        ),
        Takes::Buffer if given == 0 => Argument::Bytes(vec![0; size]),
        Takes::Buffer | Takes::Image(_) => {
            let memory = call
                .model
                .objects
                .get_in::<Memory>(given, context)
                .map_err(|own| crate::status::Failure { code: CL_INVALID_MEM_OBJECT, ..own })?;
            require(
                memory.image.as_ref().map_or(Takes::Buffer, |image| Takes::Image(image.kind))
                    == takes,
                CL_INVALID_MEM_OBJECT,
                "the memory object is of another type than the parameter",
            )?;
            require(
                takes == Takes::Buffer || memory.flags & forbidden == 0,
                CL_INVALID_ARG_VALUE,
                "the image's flags forbid what the parameter's qualifier asks for",
            )?;
            Argument::Memory(given)
        }
    };
    call.model.objects.get_mut::<Kernel>(handle)?.arguments[index] = Some(argument);
    Ok(())
}

fn info(call: &mut Call<'_>) -> Outcome {
    let ((references, context), kernel) = (counts::<Kernel>(call)?, call.object::<Kernel>(0)?);
    let answer = match call.unsigned(1) {
        CL_KERNEL_FUNCTION_NAME => Answer::text(&kernel.interface().name),
        CL_KERNEL_NUM_ARGS => Answer::of(kernel.arguments.len() as u32),
        CL_KERNEL_REFERENCE_COUNT => Answer::of(references),
        CL_KERNEL_CONTEXT => Answer::of(context),
        CL_KERNEL_PROGRAM => Answer::of(kernel.program),
        CL_KERNEL_ATTRIBUTES => Answer::text(&kernel.interface().attributes.join(" ")),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}

fn argument_info(call: &mut Call<'_>) -> Outcome {
    let kernel = call.object::<Kernel>(0)?;
    let parameter = kernel
        .interface()
        .parameters
        .get(call.unsigned(1) as usize)
        .ok_or_else(|| failure(CL_INVALID_ARG_INDEX, "the kernel has no such argument"))?;
    let qualifier =
        |(word, bit): (&str, u32)| if parameter.qualifiers.contains(word) { bit } else { 0 };
    let answer = match call.unsigned(2) {
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => Answer::of(match parameter.space {
            1 => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            2 => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            3 => CL_KERNEL_ARG_ADDRESS_LOCAL,
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => Answer::of(match &*parameter.access {
            "read_only" => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            "write_only" => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            "read_write" => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_NAME => Answer::text(&parameter.type_name),
        CL_KERNEL_ARG_TYPE_QUALIFIER => Answer::of(
            [
                ("const", CL_KERNEL_ARG_TYPE_CONST),
                ("restrict", CL_KERNEL_ARG_TYPE_RESTRICT),
                ("volatile", CL_KERNEL_ARG_TYPE_VOLATILE),
            ]
            .map(qualifier)
            .into_iter()
            .map(u64::from)
            .sum::<u64>(),
        ),
        CL_KERNEL_ARG_NAME => Answer::text(&parameter.name),
        _ => return Answer::unknown(),
    };
    let is_kept = call
        .model
        .objects
        .get::<Program>(kernel.program)?
        .units
        .iter()
        .any(|unit| unit.has_flag("-cl-kernel-arg-info"));
    require(
        is_kept,
        CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
        "the program was not built with `-cl-kernel-arg-info`",
    )?;
    call.answer(3, answer)
}

/// The kernel in the first argument, if the second is one of its devices. That may be null if it has only one.
fn on_device<'a>(call: &'a Call<'_>) -> Outcome<(&'a Kernel, &'a Profile)> {
    let kernel = call.object::<Kernel>(0)?;
    let devices = &call.model.objects.get::<Program>(kernel.program)?.devices;
    require(
        devices.contains(&call.word(1)) || call.word(1) == 0 && devices.len() == 1,
        CL_INVALID_DEVICE,
        "the device is not one of the kernel's",
    )?;
    Ok((kernel, &call.model.settings.profile))
}

fn group_info(call: &mut Call<'_>) -> Outcome {
    let (kernel, profile) = on_device(call)?;
    let answer = match call.unsigned(2) {
        CL_KERNEL_WORK_GROUP_SIZE => Answer::of(u64::from(profile.max_group_size)),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            Answer::of(kernel.interface().group_size.unwrap_or_default().map(u64::from))
        }
        CL_KERNEL_LOCAL_MEM_SIZE => Answer::of(kernel.local_bytes()),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            Answer::of(u64::from(profile.sub_group_width))
        }
        CL_KERNEL_PRIVATE_MEM_SIZE => Answer::of(kernel.code.stack_bytes),
        _ => return Answer::unknown(),
    };
    call.answer(3, answer)
}

fn sub_group_info(call: &mut Call<'_>) -> Outcome {
    let (_, profile) = on_device(call)?;
    let (width, most, query) =
        (profile.sub_group_width as usize, profile.max_group_size as usize, call.unsigned(2));
    let mut product = |most_sizes: usize| {
        let count = call.size(3) / size_of::<usize>();
        require(
            (1..=most_sizes).contains(&count) && call.size(3).is_multiple_of(size_of::<usize>()),
            CL_INVALID_VALUE,
            "its input has the wrong size",
        )?;
        Outcome::Ok(call.list::<usize>(4, count)?.into_iter().fold(1, usize::saturating_mul))
    };
    let answer = match query {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => Answer::of(product(3)?.min(width)),
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => Answer::of(product(3)?.div_ceil(width)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let size =
                Some(product(1)?.saturating_mul(width)).filter(|size| (1..=most).contains(size));
            Answer::list(
                &size.map_or([0; 3], |size| [size, 1, 1])
                    [..(call.size(5) / size_of::<usize>()).clamp(1, 3)],
            )
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => Answer::of(most.div_ceil(width)),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => Answer::of(0_usize),
        _ => return Answer::unknown(),
    };
    call.answer(5, answer)
}
