//! Shadow memory, which costs nothing for the lines of 256 bytes that are never touched.

use std::ops::Range;

pub const LINE_BYTES: usize = 256;
pub const WORD_BYTES: usize = 4;
pub const LINE_WORDS: usize = LINE_BYTES / WORD_BYTES;

/// What is known of a line before anything has touched it.
pub trait Blank {
    fn blank() -> Self;
}

impl<T: Copy + Default, const N: usize> Blank for [T; N] {
    fn blank() -> Self {
        [T::default(); N]
    }
}

impl<T> Blank for Box<[T]> {
    fn blank() -> Self {
        Self::default()
    }
}

/// A `T` for each line of some memory.
pub struct Lines<T> {
    /// For each line, 1 more than its place in `touched`, or 0. The system maps it as it is used.
    places: Vec<u32>,
    touched: Vec<(u32, T)>,
}

impl<T> Default for Lines<T> {
    fn default() -> Self {
        Self { places: Vec::new(), touched: Vec::new() }
    }
}

impl<T: Blank> Lines<T> {
    pub fn new(bytes: usize) -> Self {
        Self { places: vec![0; bytes.div_ceil(LINE_BYTES)], touched: Vec::new() }
    }

    /// Makes it blank, and for at least this many bytes.
    pub fn reset(&mut self, bytes: usize) {
        self.touched.drain(..).for_each(|(line, _)| self.places[line as usize] = 0);
        if self.places.len() * LINE_BYTES < bytes {
            *self = Self::new(bytes);
        }
    }

    /// That of the line with the byte at `offset`.
    #[inline]
    pub fn get(&self, offset: usize) -> Option<&T> {
        let place = (self.places[offset / LINE_BYTES] as usize).wrapping_sub(1);
        self.touched.get(place).map(|(_, line)| line)
    }

    pub fn get_mut(&mut self, offset: usize) -> Option<&mut T> {
        let place = (self.places[offset / LINE_BYTES] as usize).wrapping_sub(1);
        self.touched.get_mut(place).map(|(_, line)| line)
    }

    #[inline(always)]
    pub fn touch(&mut self, offset: usize) -> &mut T {
        let line = offset / LINE_BYTES;
        if self.places[line] == 0 {
            self.add(line);
        }
        &mut self.touched[self.places[line] as usize - 1].1
    }

    #[cold]
    fn add(&mut self, line: usize) {
        self.touched.push((line as u32, T::blank()));
        self.places[line] = self.touched.len() as u32;
    }

    /// Each touched line with its number, in order.
    pub fn into_sorted(mut self) -> Vec<(u32, T)> {
        self.touched.sort_unstable_by_key(|(line, _)| *line);
        self.touched.shrink_to_fit();
        self.touched
    }
}

impl<T: Copy + Default> Lines<[T; LINE_WORDS]> {
    /// For a shadow with a value for each word, that of the word with the byte at `offset`.
    #[inline]
    pub fn word(&self, offset: usize) -> T {
        self.get(offset).map(|line| line[word_in_line(offset)]).unwrap_or_default()
    }

    /// Sets those of the words of one access.
    #[inline]
    pub fn set_words(&mut self, offset: usize, bytes: usize, value: T) {
        self.touch(offset)[word_in_line(offset)..][..bytes.div_ceil(WORD_BYTES)].fill(value);
    }

    pub fn clear_words(&mut self, range: Range<usize>) {
        for part in by_line(range) {
            if let Some(line) = self.get_mut(part.start) {
                line[word_in_line(part.start)..=word_in_line(part.end - 1)].fill(T::default());
            }
        }
    }
}

#[inline]
pub fn word_in_line(offset: usize) -> usize {
    offset % LINE_BYTES / WORD_BYTES
}

/// The parts of `range` that lie in one line each.
pub fn by_line(mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = range.start..(range.start + 1).next_multiple_of(LINE_BYTES).min(range.end);
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}
