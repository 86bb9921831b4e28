//! The bytes that a copy or a fill uses.

/// Rows of bytes, in slices. A plain range has one row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    /// The address of the first byte.
    pub start: u64,
    /// The bytes of a row, the rows of a slice, and the slices.
    pub extent: [usize; 3],
    /// The distance between rows, and that between slices.
    pub pitches: [usize; 2],
}

impl Region {
    /// The `len` bytes at `start`.
    pub fn linear(start: u64, len: usize) -> Self {
        Self { start, extent: [len, 1, 1], pitches: [len; 2] }
    }

    /// How many bytes its rows have together.
    pub fn bytes(&self) -> usize {
        self.extent.into_iter().fold(1, usize::saturating_mul)
    }

    /// The distance from its first byte to the end of its last row.
    pub fn reach(&self) -> usize {
        if self.bytes() == 0 {
            return 0;
        }
        let further = self.extent[1..]
            .iter()
            .zip(self.pitches)
            .map(|(count, pitch)| (count - 1).saturating_mul(pitch));
        further.fold(self.extent[0], usize::saturating_add)
    }

    /// Whether each row follows the one before it.
    pub fn is_dense(&self) -> bool {
        let [width, height, depth] = self.extent;
        (height <= 1 || self.pitches[0] == width)
            && (depth <= 1 || self.pitches[1] == width * height)
    }

    /// The address and the length of each row.
    pub fn rows(self) -> impl Iterator<Item = (u64, usize)> {
        let ([width, height, depth], [pitch, slice]) = (self.extent, self.pitches);
        (0..height * depth).map(move |row| {
            (self.start + (row % height * pitch + row / height * slice) as u64, width)
        })
    }

    /// Likewise, but as one row if it is dense.
    pub fn runs(self) -> impl Iterator<Item = (u64, usize)> {
        if self.is_dense() { Self::linear(self.start, self.bytes()) } else { self }.rows()
    }
}
