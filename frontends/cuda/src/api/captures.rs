//! Capturing the work of streams as a graph.

use crate::model::Handle;
use crate::model::graphs::{Capture, CaptureMode};
use crate::model::streams::Frontier;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};
use coincide_frontend::findings::LaneName;

const MODES: [CaptureMode; 3] =
    [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaStreamBeginCapture" | "cuStreamBeginCapture_v2" => {
            |call| begin(call, None, call.unsigned(1))
        }
        "cudaStreamBeginCaptureToGraph" | "cuStreamBeginCaptureToGraph" => |call| {
            let frontier = Frontier {
                graph: call.word(1),
                nodes: call.read_array(call.word(2), call.size(4))?,
            };
            call.model.graphs.graph(frontier.graph)?;
            begin(call, Some(frontier), call.unsigned(5))
        },
        "cudaStreamEndCapture" | "cuStreamEndCapture" => end,
        "cudaStreamIsCapturing" | "cuStreamIsCapturing" => |call| status(call).map(drop),
        "cudaStreamGetCaptureInfo" => {
            |call| status(call)?.map_or(Ok(()), |frontier| call.offer(2, frontier.graph))
        }
        "cudaStreamGetCaptureInfo_v2" | "cuStreamGetCaptureInfo_v2" => |call| information(call, 5),
        "cudaStreamGetCaptureInfo_v3" | "cuStreamGetCaptureInfo_v3" => {
            |call| call.offer(5, 0_u64).and(information(call, 6))
        }
        "cudaStreamUpdateCaptureDependencies" | "cuStreamUpdateCaptureDependencies" => {
            |call| update(call, 2)
        }
        "cudaStreamUpdateCaptureDependencies_v2" | "cuStreamUpdateCaptureDependencies_v2" => {
            |call| update(call, 3)
        }
        "cudaThreadExchangeStreamCaptureMode" | "cuThreadExchangeStreamCaptureMode" => |call| {
            let new = call.read(call.word(0)).and_then(mode)?;
            let old = std::mem::replace(&mut call.own.capture_mode, new);
            call.give(0, old as u32)
        },
        _ => return None,
    })
}

fn mode(number: u32) -> Outcome<CaptureMode> {
    Ok(*MODES.get(number as usize).ok_or(Status::INVALID_VALUE)?)
}

/// The frontier of the stream in the first argument, which it has while it is captured.
fn frontier<'c>(call: &'c mut Caller<'_>) -> Outcome<(Handle, &'c mut Option<Frontier>)> {
    let stream = call.stream(call.word(0))?;
    Ok((stream, &mut call.model.streams.get(stream)?.capture))
}

fn begin(call: &mut Caller<'_>, start: Option<Frontier>, mode_number: u32) -> Outcome {
    let (mode, (stream, earlier)) = (mode(mode_number)?, frontier(call)?);
    Status::ILLEGAL_STATE.unless(earlier.is_none())?;
    let model = &mut *call.model;
    Status::CAPTURE_UNSUPPORTED.unless(model.streams.get(stream)?.lane.name != LaneName::LEGACY)?;
    let start =
        start.unwrap_or_else(|| Frontier { graph: model.create_graph(), nodes: Vec::new() });
    model
        .graphs
        .captures
        .insert(start.graph, Capture { stream, mode, thread: call.own.number, is_spoilt: false });
    model.streams.get(stream)?.capture = Some(start);
    Ok(())
}

fn end(call: &mut Caller<'_>) -> Outcome {
    let (stream, own) = frontier(call)?;
    let Frontier { graph, nodes: mut joined } = own.clone().ok_or(Status::ILLEGAL_STATE)?;
    call.offer(1, 0_u64)?;
    let model = &mut *call.model;
    let capture = model.graphs.captures.get(&graph).ok_or(Status::ILLEGAL_STATE)?;
    Status::CAPTURE_UNMATCHED.unless(capture.stream == stream)?;
    Status::CAPTURE_WRONG_THREAD
        .unless(capture.thread == call.own.number || capture.mode == CaptureMode::Relaxed)?;
    let is_spoilt = model.graphs.captures.remove(&graph).is_some_and(|capture| capture.is_spoilt);
    let frontiers = model
        .streams
        .0
        .values_mut()
        .filter_map(|stream| stream.capture.take_if(|it| it.graph == graph));
    let ends = Vec::from_iter(frontiers.flat_map(|frontier| frontier.nodes));
    // A node that another depends on is joined if that one is.
    joined.extend(model.graphs.graph(graph)?.edges().map(|(from, _)| from));
    let ended = Status::CAPTURE_INVALIDATED
        .unless(!is_spoilt)
        .and(Status::CAPTURE_UNJOINED.unless(ends.iter().all(|end| joined.contains(end))));
    match ended {
        Ok(()) => call.offer(1, graph),
        Err(failure) => model.graphs.destroy(graph).and(Err(failure)),
    }
}

/// Gives the `cudaStreamCaptureStatus`, and returns the frontier if there is one.
fn status(call: &mut Caller<'_>) -> Outcome<Option<Frontier>> {
    let own = frontier(call)?.1.clone();
    let capture = own.as_ref().and_then(|own| call.model.graphs.captures.get(&own.graph));
    call.give(1, capture.map_or(0, |capture| 1 + u32::from(capture.is_spoilt))).map(|()| own)
}

/// The argument with `count_index` takes the number of dependencies.
fn information(call: &mut Caller<'_>, count_index: usize) -> Outcome {
    let Some(Frontier { graph, nodes }) = status(call)? else { return Ok(()) };
    if call.word(4) != 0 {
        let address = call.remote.keep(bytemuck::cast_slice(&nodes))?;
        call.give(4, address)?;
    }
    call.offer(2, graph).and(call.offer(3, graph)).and(call.offer(count_index, nodes.len()))
}

/// The argument with `count_index` is the number of dependencies, and the flags follow it.
fn update(call: &mut Caller<'_>, count_index: usize) -> Outcome {
    const REPLACE: u32 = 1;
    let (given, flags) = (
        call.read_array::<Handle>(call.word(1), call.size(count_index))?,
        call.unsigned(count_index + 1),
    );
    let nodes = &mut frontier(call)?.1.as_mut().ok_or(Status::ILLEGAL_STATE)?.nodes;
    nodes.retain(|node| flags != REPLACE && !given.contains(node));
    nodes.extend(given);
    Ok(())
}
