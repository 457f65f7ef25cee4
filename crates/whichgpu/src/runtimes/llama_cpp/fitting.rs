//! Keeps llama.cpp to its allocation. By itself it fits a model to what is free each time that it loads.

use super::{options::*, programs::tool_of};
use crate::{
    runtimes::{
        Target,
        allocation::{Hold, Layout},
        invocation::{Invocation, Setting},
        masks::Steering,
    },
    util::size::MIB,
};

fn joined(numbers: impl IntoIterator<Item = u64>, between: &str) -> String {
    numbers.into_iter().map(|it| it.to_string()).collect::<Vec<_>>().join(between)
}

/// The settings that a layout stands for, each with its value.
pub fn settings_of(layout: &Layout) -> impl Iterator<Item = (Setting, String)> + use<> {
    let values = [
        (CONTEXT, layout.context_tokens.map(|it| it.to_string())),
        (GPU_LAYERS, layout.gpu_layers.map(|it| it.to_string())),
        (TENSOR_SPLIT, (layout.split.len() > 1).then(|| joined(layout.split.iter().copied(), ","))),
        (OVERRIDES, layout.overrides.clone()),
    ];
    values.into_iter().filter_map(|(setting, value)| Some((setting, value?)))
}

/// The settings that hold a model, each with its value.
pub fn settings_of_hold(hold: &Hold, invocation: &Invocation) -> Vec<(Setting, String)> {
    match hold {
        Hold::Nothing => Vec::new(),
        Hold::Layout(layout) => settings_of(layout).chain([(FIT, "off".to_owned())]).collect(),
        Hold::Margins(margins) => {
            let wider = |(place, &ours): (usize, &u64)| {
                ours.max(users_margin(invocation, place).unwrap_or(0)).div_ceil(MIB)
            };
            vec![(FIT_TARGET, joined(margins.iter().enumerate().map(wider), ","))]
        }
    }
}

pub fn hold_to_allocation(steering: &mut Steering, target: &Target) {
    let (invocation, allocation) = (target.invocation, target.allocation);
    if tool_of(&invocation.command) == Some("bench") {
        // It reads no variables, and would divide its model by free memory.
        let mebibytes = allocation.portions.iter().map(|it| it.bytes / MIB);
        let is_split =
            mebibytes.clone().filter(|&it| it > 0).count() > 1 && !wishes(invocation).takes_turns;
        if is_split && !invocation.has(TENSOR_SPLIT) {
            steering.settings.appended.extend(["-ts".to_owned(), joined(mebibytes, "/")]);
        }
        return;
    }
    for (setting, value) in settings_of_hold(&allocation.hold, invocation) {
        match invocation.given(setting) {
            // Such as `-ngl auto` or a narrower `-fitt`. The later argument wins.
            Some(given) if given.outranks_our_variables() => {
                steering.settings.appended.extend([setting.names[0].to_owned(), value]);
            }
            _ => steering.set_marked(setting.variables[0], &value),
        }
    }
}
