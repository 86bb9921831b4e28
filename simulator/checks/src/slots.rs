//! Lists that are indexed by the small numbers which the engine hands out.

/// The entry at `index`, for which the list grows if it must.
#[inline]
pub fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
