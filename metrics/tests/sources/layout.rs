//! Our copies of Level Zero's structs and constants, as assertions for a C compiler.

#[allow(dead_code)]
#[path = "../../src/level_zero/types.rs"]
mod types;

use std::mem::offset_of;

use types::*;

pub fn structs_and_constants_are_those_of_the_headers() {
    let mut claims = Vec::new();
    macro_rules! same {
        ($ours:ident = $theirs:ident: $($field:ident = $their_field:ident),+) => {
            let theirs = stringify!($theirs);
            claims.push(format!("sizeof({theirs}) == {}", size_of::<$ours>()));
            claims.push(format!("_Alignof({theirs}) == {}", align_of::<$ours>()));
            $(let (field, offset) = (stringify!($their_field), offset_of!($ours, $field));
            claims.push(format!("offsetof({theirs}, {field}) == {offset}"));)+
        };
    }
    same!(Header = ze_base_desc_t: structure = stype, next = pNext);
    same!(ContextDescription = ze_context_desc_t: flags = flags);
    same!(PciProperties = ze_pci_ext_properties_t: address = address, speed = maxSpeed);
    same!(DeviceProperties = ze_device_properties_t: ticks_per_second = timerResolution,
        timestamp_bits = timestampValidBits, name = name);
    same!(GroupProperties = zet_metric_group_properties_t: name = name, description = description,
        sampling = samplingType, metric_count = metricCount);
    same!(MetricProperties = zet_metric_properties_t: name = name, metric_type = metricType,
        value_type = resultType, unit = resultUnits);
    same!(StreamerDescription = zet_metric_streamer_desc_t: notify_every = notifyEveryNReports,
        period_ns = samplingPeriod);
    same!(TypedValue = zet_typed_value_t: value_type = type, value = value);

    // Constants have their C names, so each line that defines one is a claim.
    let lines = include_str!("../../src/level_zero/types.rs").lines();
    let constants =
        lines.filter_map(|line| line.strip_prefix("pub const ")?.split_once(": u32 = "));
    let structs = claims.len();
    claims.extend(
        constants.map(|(name, value)| format!("{name} == {}", value.replace(['_', ';'], ""))),
    );
    assert!(claims.len() > structs);

    let assertions = claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n"));
    let text = format!("#include <level_zero/zet_api.h>\n{}", String::from_iter(assertions));
    crate::compile(tempfile::tempdir().unwrap().path(), "layout.so", &[&text]);
}
