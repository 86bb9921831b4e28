//! Tells whether the program throws away the code that a call returns.
//!
//! The code comes back in the register `eax`. So this follows the program's own host instructions
//! from the return address, until they read that register or overwrite it. Where it cannot tell, the
//! code counts as used.

use iced_x86::{Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, OpAccess, Register};

/// The most instructions that are followed, on all paths together.
const MAX_INSTRUCTIONS: usize = 200;
const LONGEST_INSTRUCTION: usize = 15;

/// `frames` are the return addresses of the call. `code` gives at most so many bytes at an address.
pub fn is_discarded(frames: &[u64], mut code: impl FnMut(u64, usize) -> Vec<u8>) -> bool {
    let Some(&first) = frames.first() else { return false };
    let (mut paths, mut seen, mut factory) =
        (vec![(first, 0)], Vec::new(), InstructionInfoFactory::new());
    while let Some((address, depth)) = paths.pop() {
        if seen.contains(&(address, depth)) {
            continue;
        }
        seen.push((address, depth));
        let instruction = Decoder::with_ip(
            64,
            &code(address, LONGEST_INSTRUCTION),
            address,
            DecoderOptions::NONE,
        )
        .decode();
        let uses = factory.info(&instruction).used_registers().iter();
        let uses =
            Vec::from_iter(uses.filter(|used| used.register().full_register() == Register::RAX));
        if instruction.is_invalid()
            || seen.len() > MAX_INSTRUCTIONS
            || uses.iter().any(|used| used.access() != OpAccess::Write)
        {
            return false;
        }
        if !uses.is_empty() {
            continue;
        }
        let (next, target) =
            ((instruction.next_ip(), depth), (instruction.near_branch_target(), depth));
        match instruction.flow_control() {
            FlowControl::Next => paths.push(next),
            FlowControl::UnconditionalBranch => paths.push(target),
            FlowControl::ConditionalBranch => paths.extend([next, target]),
            // No function keeps the register for its caller, and none takes an argument in it. A jump
            // through a fixed address is a call of another library's function, in place of a return.
            FlowControl::Call | FlowControl::IndirectCall => {}
            FlowControl::IndirectBranch if instruction.is_ip_rel_memory_operand() => {}
            FlowControl::Return if depth + 1 < frames.len() => {
                paths.push((frames[depth + 1], depth + 1))
            }
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each piece is the code that one frame returns to.
    fn discards(pieces: &[&[u8]]) -> bool {
        let frames = Vec::from_iter((0..pieces.len() as u64).map(|frame| frame << 8));
        is_discarded(&frames, |address, _| {
            pieces[address as usize >> 8][address as usize & 0xff..].to_vec()
        })
    }

    const TEST: &[u8] = &[0x85, 0xc0];
    const CLEAR: &[u8] = &[0x31, 0xc0];
    const RETURN: &[u8] = &[0xc9, 0xc3];

    #[test]
    fn a_code_that_is_overwritten_or_left_to_a_call_is_discarded() {
        assert!(
            discards(&[CLEAR])
                && discards(&[&[0x90, 0xe8, 0, 0, 0, 0]])
                && discards(&[RETURN, CLEAR])
        );
    }

    #[test]
    fn a_code_that_is_tested_or_stored_on_any_path_is_used() {
        assert!(
            !discards(&[TEST]) && !discards(&[&[0x89, 0x45, 0xfc]]) && !discards(&[RETURN, TEST])
        );
        assert!(!discards(&[&[&[0x74, 2], CLEAR, TEST].concat()]));
    }

    #[test]
    fn a_code_that_cannot_be_followed_counts_as_used() {
        assert!(!discards(&[RETURN]) && !discards(&[&[]]) && !discards(&[&[0xff, 0xe2]]));
    }
}
