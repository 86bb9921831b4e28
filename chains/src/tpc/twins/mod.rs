//! The twins of the kernels in `kernels-cl/tpc`: sequential Rust functions that compute the same
//! results. The goldens are made with them. Each takes the same parameters as its kernel, in the
//! same order.

// A negated comparison also holds for NaN, which must fail a cut.
#![allow(clippy::neg_cmp_op_on_partial_ord)]

mod afterburner;
pub mod borders;
mod claims;
mod collect;
pub mod electrode;
mod fit;
mod follow;
mod matching;
mod nearby;
mod output;
mod parts;
mod refit;
mod resolve;

use coincide_core::twin::Twin;

pub use fit::Source;

pub fn all() -> Vec<Twin> {
    vec![
        Twin::new("tpc_pack_clusters", refit::pack_clusters),
        Twin::new("tpc_bin_segments", refit::bin_segments),
        Twin::new("tpc_refit", refit::refit),
        Twin::new("tpc_order_parts", refit::order_parts),
        Twin::new("tpc_map_parts", refit::map_parts),
        Twin::new("tpc_unpack", refit::unpack),
        Twin::new("tpc_make_borders", borders::make_borders),
        Twin::new("tpc_order_borders", matching::order_borders),
        Twin::new("tpc_match", matching::sweep),
        Twin::new("tpc_start_components", resolve::start_components),
        Twin::new("tpc_unite", resolve::unite),
        Twin::new("tpc_find_components", resolve::find_components),
        Twin::new("tpc_resolve", resolve::resolve),
        Twin::new("tpc_adopt", collect::adopt),
        Twin::new("tpc_count_clusters", collect::count_clusters),
        Twin::new("tpc_order_clusters", collect::order_clusters),
        Twin::new("tpc_list_clusters", collect::list_clusters),
        Twin::new("tpc_make_electrode_borders", electrode::make_borders),
        Twin::new("tpc_link_back", electrode::link_back),
        Twin::new("tpc_join_sides", electrode::join_sides),
        Twin::new("tpc_copy_clusters", electrode::copy_clusters),
        Twin::new("tpc_order_tracks", claims::order_tracks),
        Twin::new("tpc_rank", claims::rank),
        Twin::new("tpc_bin_spare_clusters", nearby::bin_spare_clusters),
        Twin::new("tpc_list_spare_clusters", nearby::list_spare_clusters),
        Twin::new("tpc_count_turns", fit::count_turns),
        Twin::new("tpc_list_hits", fit::list_hits),
        Twin::new("tpc_fit", fit::fit),
        Twin::new("tpc_claim_nearby", fit::claim_nearby),
        Twin::new("tpc_follow", follow::follow),
        Twin::new("tpc_clear_claims", claims::clear),
        Twin::new("tpc_claim_again", claims::claim_again),
        Twin::new("tpc_name_owners", claims::name_owners),
        Twin::new("tpc_order_loopers", afterburner::order_loopers),
        Twin::new("tpc_flag_loopers", afterburner::flag_loopers),
        Twin::new("tpc_keep_clusters", output::keep_clusters),
        Twin::new("tpc_keep_tracks", output::keep_tracks),
        Twin::new("tpc_write_tracks", output::write_tracks),
    ]
}
