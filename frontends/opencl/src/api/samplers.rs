//! Samplers.

use opencl_sys::*;

use super::{counts, release, retain};
use crate::call::{Answer, Call, Handler};
use crate::model::objects::{Context, Handle, Sampler};
use crate::status::{Outcome, failure, require};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreateSampler" => Handler::Gives(Some(4), |call| {
            create(call, [1, 2, 3].map(|index| call.unsigned(index)), Vec::new())
        }),
        "clCreateSamplerWithProperties" => Handler::Gives(Some(2), with_properties),
        "clRetainSampler" => Handler::Plain(retain::<Sampler>),
        "clReleaseSampler" => Handler::Plain(release::<Sampler>),
        "clGetSamplerInfo" => Handler::Plain(info),
        _ => return None,
    })
}

/// The number that its flags make in OpenCL C.
pub fn bits(sampler: &Sampler) -> u64 {
    (u32::from(sampler.is_normalised)
        | (sampler.addressing - CL_ADDRESS_NONE) << 1
        | 0x10 << (sampler.filter - CL_FILTER_NEAREST))
        .into()
}

fn with_properties(call: &mut Call<'_>) -> Outcome<Handle> {
    let properties =
        call.properties(1).map_err(|_| failure(CL_INVALID_VALUE, "a property is given twice"))?;
    let mut values = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST];
    for &[key, value] in properties.as_chunks().0 {
        let place = values.get_mut(key.wrapping_sub(CL_SAMPLER_NORMALIZED_COORDS.into()) as usize);
        *place.ok_or_else(|| failure(CL_INVALID_VALUE, "a property is not known"))? = value as u32;
    }
    create(call, values, properties)
}

fn create(
    call: &mut Call<'_>,
    [is_normalised, addressing, filter]: [u32; 3],
    properties: Vec<u64>,
) -> Outcome<Handle> {
    call.object::<Context>(0)?;
    let is_known = (CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT).contains(&addressing)
        && (CL_FILTER_NEAREST..=CL_FILTER_LINEAR).contains(&filter);
    require(is_known && is_normalised <= 1, CL_INVALID_VALUE, "one of its modes is not known")?;
    Ok(call.create(
        Sampler { is_normalised: is_normalised == 1, addressing, filter, properties },
        [call.word(0)],
    ))
}

fn info(call: &mut Call<'_>) -> Outcome {
    let ((references, context), sampler) = (counts::<Sampler>(call)?, call.object::<Sampler>(0)?);
    let answer = match call.unsigned(1) {
        CL_SAMPLER_REFERENCE_COUNT => Answer::of(references),
        CL_SAMPLER_CONTEXT => Answer::of(context),
        CL_SAMPLER_NORMALIZED_COORDS => Answer::truth(sampler.is_normalised),
        CL_SAMPLER_ADDRESSING_MODE => Answer::of(sampler.addressing),
        CL_SAMPLER_FILTER_MODE => Answer::of(sampler.filter),
        CL_SAMPLER_PROPERTIES => Answer::list(&sampler.properties),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}
