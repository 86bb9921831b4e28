//! The special registers.

/// A special register. The number in a variant is an axis, unless it says otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Special {
    /// `%tid`.
    Thread(usize),
    /// `%ntid`.
    GroupSize(usize),
    /// `%ctaid`.
    Group(usize),
    /// `%nctaid`.
    Groups(usize),
    /// `%laneid`.
    Lane,
    /// `%warpid`.
    Warp,
    /// `%lanemask_lt` and its kin.
    LaneMask {
        /// Whether it has the lanes below a lane's own.
        below: bool,
        /// Whether it has the lane itself.
        own: bool,
        /// Whether it has those above.
        above: bool,
    },
    /// The result of `activemask`.
    ActiveLanes,
    /// The count of instructions so far, without this many low bits.
    Clock(u32),
    /// `%dynamic_smem_size`.
    DynamicSharedBytes,
    /// The address of a cooperative launch's barrier, without this many low bits, and otherwise 0.
    GridBarrier(u32),
    /// One that always has this value.
    Constant(u64),
    /// OpenCL's global offset. This and the next two are the simulator's own.
    GlobalOffset(usize),
    /// OpenCL's `get_work_dim`.
    Dimensions,
    /// The width of an OpenCL sub-group.
    SubGroupWidth,
}

impl Special {
    pub(crate) fn named(name: &str) -> Option<Self> {
        if let Some((vector, axis)) = name.split_once('.') {
            let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
            return Some(match vector {
                "%tid" => Self::Thread(axis),
                "%ntid" => Self::GroupSize(axis),
                "%ctaid" => Self::Group(axis),
                "%nctaid" => Self::Groups(axis),
                "%coincide_global_offset" => Self::GlobalOffset(axis),
                _ => return None,
            });
        }
        let mask = |below, own, above| Self::LaneMask { below, own, above };
        Some(match name {
            "%laneid" => Self::Lane,
            "%warpid" => Self::Warp,
            "%lanemask_lt" => mask(true, false, false),
            "%lanemask_le" => mask(true, true, false),
            "%lanemask_eq" => mask(false, true, false),
            "%lanemask_ge" => mask(false, true, true),
            "%lanemask_gt" => mask(false, false, true),
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Self::Clock(0),
            "%clock_hi" | "%globaltimer_hi" => Self::Clock(32),
            "%dynamic_smem_size" => Self::DynamicSharedBytes,
            "%coincide_dimensions" => Self::Dimensions,
            "%coincide_sub_group_width" => Self::SubGroupWidth,
            "%nwarpid" => Self::Constant(64),
            "%nsmid" => Self::Constant(1),
            "%smid" => Self::Constant(0),
            // The header of cooperative groups reads these two.
            "%envreg1" => Self::GridBarrier(32),
            "%envreg2" => Self::GridBarrier(0),
            _ => return None,
        })
    }
}
